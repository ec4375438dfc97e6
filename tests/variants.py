"""Keeps the suite short by leaving out the longest tests, and some repeats on other stores.

A test's id decides, so every run has the same variants. `EVERY_VARIANT=1` runs them all.
"""

import os
import re
import zlib

IS_EVERY_VARIANT = bool(os.environ.get("EVERY_VARIANT"))

#: These differ from the two default drivers only in how a statement is sent.
_OTHER_DRIVERS = (
    "aiosqlite",
    "sqlite-engine",
    "sqlite-async-engine",
    "postgres-engine",
    "postgres-async-engine",
)
#: The conformance suite shows that stores behave alike, so one in this many other tests repeats.
_ONE_IN = {"postgres": 3, "mysql": 3, "s3": 6}
_STORE_FIXTURES = ("url", "any_url", "shared_url")
_ALWAYS = ("tests/backends/", "tests/stored/")
#: Each takes many seconds, and most have a quicker sibling on another store.
_LONG = re.compile(
    r"""Test(S3Store|MariaDb|MinimalStore|PostgresBehindPgBouncer)::.*agrees_with_(a|the)_model
    | Test(MariaDb|MinimalStore|PostgresBehindPgBouncer)::test_eight_processes
    | TestSqlStore::test_(eight_processes|.*agrees_with).*(engine|aiosqlite)
    | under_each_fault\[(s3|mysql)
    | test_a_crash_after_any_request\[redact
    | test_a_thousand_proposals_whose_callback
    | passes_axe_and_fits_the_screen\[light
    | follow_a_tightened_rule\[s3
    | test_both_write_and_each_reads_the_other\[s3-old
    | test_the_programs_of_the_first_manual
    | test_all_of_each_limit_is_taken""",
    re.VERBOSE,
)


def is_wanted(item):
    if IS_EVERY_VARIANT:
        return True
    if _LONG.search(item.nodeid):
        return False
    given = item.callspec.params if hasattr(item, "callspec") else {}
    if item.path.name == "test_conformance.py":
        pick = zlib.crc32(item.originalname.encode())
        if "PgBouncer" in item.nodeid:
            return pick % 3 == 0
        driver = given.get("store_on_each_driver")
        return driver not in _OTHER_DRIVERS or driver == _OTHER_DRIVERS[pick % len(_OTHER_DRIVERS)]
    store = next((given[name] for name in _STORE_FIXTURES if name in given), None)
    if item.nodeid.startswith(_ALWAYS) or not isinstance(store, str):
        return True
    return zlib.crc32(item.nodeid.encode()) % _ONE_IN.get(store, 1) == 0

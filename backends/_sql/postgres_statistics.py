"""Keeps the statistics of Postgres's planner useful, and free of erased ids and names.

The planner needs its samples, so they are taken again after an erasure. Only a table's owner may
do that, so a trigger does it with the owner's rights for any role that may write.
"""

import logging

from vfs.backends._sql import postgres_risks, tables
from vfs.backends._sql.dialect import Dialect, Run

_log = logging.getLogger("vfs.backends")

# The lock waits for an ANALYZE that began before the erasure. An empty table would keep its old
# samples, so it holds a row of zeros for a moment, which no other transaction sees.
_FUNCTION = """CREATE FUNCTION {analyze}() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE short_name text; target regclass; zeros json; filler tid;
BEGIN
    FOREACH short_name IN ARRAY TG_ARGV LOOP
        target = format('%I.%I', TG_TABLE_SCHEMA, short_name);
        EXECUTE format('LOCK %s IN SHARE UPDATE EXCLUSIVE MODE', target);
        SELECT json_object_agg(attname, 0) INTO zeros FROM pg_attribute
        WHERE attrelid = target AND attnum > 0 AND NOT attisdropped;
        CONTINUE WHEN NOT EXISTS (
            SELECT FROM pg_stats WHERE schemaname = TG_TABLE_SCHEMA AND tablename = short_name);
        EXECUTE format('INSERT INTO %1$s SELECT * FROM json_populate_record(CAST(NULL AS %1$s), $1)
            WHERE NOT EXISTS (SELECT FROM %1$s) RETURNING ctid', target) INTO filler USING zeros;
        EXECUTE format('ANALYZE %s', target);
        EXECUTE format('DELETE FROM %s WHERE ctid = $1', target) USING filler;
    END LOOP;
    RETURN NULL;
END $$"""
_TRIGGER = """CREATE TRIGGER vfs_analyze AFTER UPDATE ON {meta}
FOR EACH ROW WHEN (NEW.key = 'analyze') EXECUTE FUNCTION {analyze}(
    'vfs_spaces', 'vfs_commits', 'vfs_entries', 'vfs_changes', 'vfs_read_counts',
    'vfs_grep_pages', 'vfs_derived')"""


def add_trigger(dialect: Dialect) -> list[str]:
    if dialect.name != "postgresql":
        return []
    return [
        _FUNCTION,
        "REVOKE ALL ON FUNCTION {analyze}() FROM PUBLIC",
        postgres_risks.revoke("FUNCTION {analyze}()"),
        _TRIGGER,
        "INSERT INTO {meta} (key, value) VALUES ('analyze', '')",
    ]


def estimate_spaces(dialect: Dialect) -> list[str]:
    """Have the planner take any space for a hundredth of a table, whatever the true number.

    It takes every space to be of average size. Among a few, it would scan a whole table for a small
    one. Among thousands, it would expect one row of a large one, and read them all to find a path.
    """
    if dialect.name != "postgresql":
        return []
    return [
        f"ALTER TABLE {{{name}}} ALTER space SET (n_distinct = 100)" for name in tables.BY_SPACE
    ]


def refresh(run: Run) -> None:
    if not run("UPDATE {meta} SET value = '' WHERE key = 'analyze' RETURNING key"):
        _log.warning(
            "Erased ids and names may remain in pg_stats. Have the tables' owner run ANALYZE, "
            "and `vfs init` so that later erasures reach them."
        )

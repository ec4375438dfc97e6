"""The only code that rewrites history: redact, anonymise, purge and prune."""

import itertools
import secrets
from collections.abc import Collection
from typing import Any

from vfs.backends._sql import commits, derived, grep_index
from vfs.backends._sql.database import UNBOUNDED, Connection, Database, inside
from vfs.store import ANONYMOUS, Author, Change, Commit, Erasure, Reach, Space
from vfs.store._erasure import WholeErasure

_IN_SCOPE = "space = :space AND path >= :root AND path < :high AND (path = :root OR path > :low)"
_MADE_IN_SCOPE = f"{_IN_SCOPE} AND version >= :above AND version < :below"
_HOLDING_NOW = f"""
    SELECT {{text:path}} FROM {{entries}}
    WHERE {_MADE_IN_SCOPE} AND {{contains:content, :needle}}"""
_HELD_BEFORE = f"""
    SELECT {{text:path}}, version FROM {{changes}} WHERE {_IN_SCOPE}
    AND version > :above AND version <= :below AND {{contains:replaced, :needle}}"""
_THE_FILE = "space = :space AND path = :path"
_CURRENT = f"SELECT version, kind, content FROM {{entries}} WHERE {_THE_FILE}"
_REPLACED = f"SELECT replaced FROM {{changes}} WHERE {_THE_FILE} AND version = :version"
_SET_REPLACED = f"""
    UPDATE {{changes}} SET replaced = :content WHERE {_THE_FILE} AND version = :version"""
_SET_SIZE = f"UPDATE {{changes}} SET size = :size WHERE {_THE_FILE} AND version = :version"
# The versions that are prefixes of the content which the change `below` replaced.
_PREFIXES = f"""
    SELECT version, size FROM {{changes}}
    WHERE {_THE_FILE} AND version < :below AND version >= coalesce(
        (SELECT max(version) FROM {{changes}}
         WHERE {_THE_FILE} AND version < :below AND replaced IS NOT NULL), 0)"""
_REASONS = f"""
    SELECT version, reason, {{text:path}} FROM {{commits}} JOIN {{changes}} USING (space, version)
    WHERE {_MADE_IN_SCOPE} AND {{contains:reason, :text}}"""
_SET_REASON = "UPDATE {commits} SET reason = :reason WHERE space = :space AND version = :version"
_NAMED = f"""
    SELECT {{text:path}} FROM {{changes}}
    WHERE {_IN_SCOPE} AND {{contains:path, :text}} GROUP BY path"""
_ANY_USED = "SELECT 1 FROM {changes} WHERE space = :space AND {one_of:path, :paths} LIMIT 1"
_VERSIONS = f"SELECT version FROM {{changes}} WHERE {_IN_SCOPE}"
_RENAMES = (
    f"UPDATE {{entries}} SET path = :renamed WHERE {_THE_FILE}",
    f"UPDATE {{changes}} SET path = :renamed WHERE {_THE_FILE}",
    "UPDATE {changes} SET other_path = :renamed WHERE space = :space AND other_path = :path",
    f"UPDATE {{read_counts}} SET path = :renamed WHERE {_THE_FILE}",
)
_COUNT_ERASURE = "UPDATE {spaces} SET erasures = erasures + 1 WHERE id = :space"

_BY_PERSON = "space = :space AND org = :org AND (:everyone OR user_id = :user OR actor = :user)"
_APPROVED_BY_PERSON = """
    space = :space AND org = :org AND approved_by IS NOT NULL
    AND (:everyone OR approved_by = :user)"""
_COUNT_OF_PERSON = f"SELECT count(*) FROM {{commits}} WHERE {_BY_PERSON} OR {_APPROVED_BY_PERSON}"
_ANONYMISE_ENTRIES = f"""
    UPDATE {{entries}} SET actor = :actor
    WHERE space = :space AND version IN (SELECT version FROM {{commits}} WHERE {_BY_PERSON})"""
_ANONYMISE_APPROVALS = f"UPDATE {{commits}} SET approved_by = :actor WHERE {_APPROVED_BY_PERSON}"
_ANONYMISE_COMMITS = f"""
    UPDATE {{commits}} SET actor = :actor, user_id = '', conversation = NULL, reason = NULL,
        org = CASE WHEN :everyone THEN '' ELSE org END,
        agent = CASE WHEN :everyone THEN '' ELSE agent END
    WHERE {_BY_PERSON}"""

_LAST_BEFORE = "SELECT max(version) FROM {commits} WHERE space = :space AND at < :before"
_SUPERSEDED = """
    SELECT {text:path}, version, action FROM {changes} old
    WHERE space = :space AND version <= :version
    AND (action = 'delete' OR EXISTS (
        SELECT 1 FROM {changes} later WHERE later.space = :space AND later.path = old.path
        AND later.version > old.version AND later.version <= :version))"""
_DROP_CHANGES = f"DELETE FROM {{changes}} WHERE {_THE_FILE} AND version <= :version"
_DROP_REPLACED = """
    UPDATE {changes} SET replaced = NULL
    WHERE space = :space AND version <= :version AND replaced IS NOT NULL"""
_DROP_EMPTY_COMMITS = """
    DELETE FROM {commits} WHERE space = :space AND version <= :version AND NOT EXISTS (
        SELECT 1 FROM {changes} c WHERE c.space = :space AND c.version = vfs_commits.version)"""
_DROP_ORPHAN_READS = """
    DELETE FROM {read_counts} WHERE space = :space AND NOT EXISTS (
        SELECT 1 FROM {changes} c WHERE c.space = :space AND c.path = vfs_read_counts.path)"""
_SET_PRUNED = """
    UPDATE {spaces} SET pruned_before = :before, pruned_through = :version, erasures = erasures + 1
    WHERE id = :space"""


def redact(
    database: Database,
    connection: Connection,
    space: Space,
    reaches: Collection[Reach],
    erasure: Erasure,
    author: Author,
    at: int,
) -> list[str]:
    if (head := commits.lock(database, connection, space)) is None:
        return []
    scopes = [
        {"space": head.id, "root": root, "above": since, "below": until or UNBOUNDED} | inside(root)
        for root, since, until in sorted(reaches, key=lambda reach: reach.path)
    ]
    searches = [{**scope, "needle": needle} for scope in scopes for needle in erasure.needles]
    before = {tuple(row) for search in searches for row in connection.run(_HELD_BEFORE, search)}
    now = {row[0] for search in searches for row in connection.run(_HOLDING_NOW, search)}

    found = set()
    for path, version in before:
        key = {"space": head.id, "path": path, "version": version}
        old = connection.run(_REPLACED, key)[0][0]
        if (content := _erase(connection, key, version, old, erasure)) is not None:
            connection.run(_SET_REPLACED, {**key, "content": content})
            found.add(path)
    changes, expected = [], {}
    for path in sorted(now):
        key = {"space": head.id, "path": path}
        version, kind, old = connection.run(_CURRENT, key)[0]
        if (content := _erase(connection, key, UNBOUNDED, old, erasure)) is not None:
            changes.append(Change(path, "redact", kind, content, extends=True))
            expected[path] = version
    if changes:
        commits.apply(
            connection, space, head, Commit(changes, expected, author, at, secrets.randbits(63))
        )

    found.update(expected)
    for scope in scopes:
        found |= _erase_reasons(connection, scope, erasure)
    renamed: dict[str, str] = {}
    for scope in scopes:
        if not isinstance(erasure, WholeErasure) or _is_sole_user(connection, scope, reaches):
            renamed |= _erase_names(connection, scope, erasure, erasure.number or head.erasures + 1)
    found.update(renamed.values())
    if found or erasure.changed_records:
        grep_index.drop(connection, head.id)
        derived.drop_redacted(connection, head.id, {*found, *renamed}, erasure.text)
        connection.run(_COUNT_ERASURE, {"space": head.id})
    return sorted(found)


def _erase(
    connection: Connection, key: dict[str, Any], below: int, content: bytes, erasure: Erasure
) -> bytes | None:
    """Erase from one stored content, and resize the older versions that are prefixes of it.

    Returns `None` if it only looked as if it held the text.
    """
    prefixes = connection.run(_PREFIXES, {**key, "below": below})
    erased, sizes = erasure.apply_to_prefixes(bytes(content), [size for _, size in prefixes])
    if erased == content:
        return None
    resized = zip(prefixes, sizes, strict=True)
    connection.run_many(
        _SET_SIZE, [{**key, "version": v, "size": size} for (v, _), size in resized]
    )
    return erased


def _erase_reasons(connection: Connection, scope: dict[str, Any], erasure: Erasure) -> set[str]:
    rows = [row for s in erasure.spellings for row in connection.run(_REASONS, scope | {"text": s})]
    erased = {v: new for v, reason, _ in rows if (new := erasure.apply_to_text(reason)) != reason}
    connection.run_many(
        _SET_REASON, [scope | {"version": v, "reason": reason} for v, reason in erased.items()]
    )
    return {path for version, _, path in rows if version in erased}


def _erase_names(
    connection: Connection, scope: dict[str, Any], erasure: Erasure, first_number: int
) -> dict[str, str]:
    """Rename with the first number that is free, so that two names never become one."""
    named = {p for s in erasure.spellings for (p,) in connection.run(_NAMED, scope | {"text": s})}
    for number in itertools.count(first_number):
        renamed = {path: erasure.apply_to_path(path, scope["root"], number) for path in named}
        renamed = {old: new for old, new in renamed.items() if new != old}
        if not renamed or not connection.run(_ANY_USED, scope | {"paths": [*renamed.values()]}):
            break
    rows = [scope | {"path": old, "renamed": new} for old, new in renamed.items()]
    for statement in _RENAMES:
        connection.run_many(statement, rows)
    return renamed


def _is_sole_user(
    connection: Connection, scope: dict[str, Any], reaches: Collection[Reach]
) -> bool:
    """Whether no other file, and no folder, ever had the name of the file that is being erased."""
    own = [range(r.since, r.until or UNBOUNDED) for r in reaches if r.path == scope["root"]]
    versions = connection.run(_VERSIONS, scope)
    return all(any(version in span for span in own) for (version,) in versions)


def anonymise(
    database: Database, connection: Connection, space: Space, org: str, user: str | None
) -> int:
    if (head := commits.lock(database, connection, space)) is None:
        return 0
    person = {"space": head.id, "org": org, "user": user or "", "actor": ANONYMOUS}
    person["everyone"] = not user
    if count := int(connection.run(_COUNT_OF_PERSON, person)[0][0]):
        for step in (_ANONYMISE_ENTRIES, _ANONYMISE_APPROVALS, _ANONYMISE_COMMITS, _COUNT_ERASURE):
            connection.run(step, person)
    return count


def purge(database: Database, connection: Connection, space: Space) -> int:
    """Return the time of the space's last commit, or 0.

    The purge is noted as no earlier, or a backup that has that commit would take it for a loss.
    """
    if (head := commits.lock(database, connection, space)) is None:
        return 0
    commits.clear(connection, head)
    connection.run("DELETE FROM {spaces} WHERE id = :space", {"space": head.id})
    return head.at


def prune(database: Database, connection: Connection, space: Space, before: int) -> int:
    if (head := commits.lock(database, connection, space)) is None:
        return 0
    cutoff = {"space": head.id, "before": before}
    if (version := connection.run(_LAST_BEFORE, cutoff)[0][0]) is None:
        return 0
    cutoff["version"] = version
    dropped = sorted(map(tuple, connection.run(_SUPERSEDED, cutoff)))
    newest = {path: {"space": head.id, "path": path, "version": v} for path, v, _ in dropped}
    connection.run_many(_DROP_CHANGES, [*newest.values()])
    connection.run(_DROP_REPLACED, cutoff)
    connection.run(_DROP_EMPTY_COMMITS, cutoff)
    if dropped:
        connection.run(_DROP_ORPHAN_READS, cutoff)
        derived.drop_pruned(connection, head.id)
        connection.run(_SET_PRUNED, cutoff)
    return sum(action != "delete" for _, _, action in dropped)

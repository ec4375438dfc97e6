"""The SQL behind each method that `Store.ask` takes."""

import functools
import json
from collections.abc import Collection, Sequence

from vfs._base import paths as path_rules
from vfs.backends._sql.database import (
    IS_OWNER,
    SPACE,
    SPACE_ID,
    UNBOUNDED,
    for_paths,
    inside,
    owner,
)
from vfs.backends._sql.dialect import Dialect, Row
from vfs.backends._sql.forms import with_suffix
from vfs.backends._sql.grep_index import GrepIndex
from vfs.backends._sql.selects import Select, Steps
from vfs.store import WHOLE, Author, Entry, Revision, Space, SpaceInfo

_DETAILS = "kind, size, version, at, actor"
_ENTRY = f"{{text:path}}, {_DETAILS}"
_SPAN = "substr(content, :start, :length)"
_INSIDE = f"space = {SPACE_ID} AND path > :low AND path < :high"
_READ = f"SELECT {_ENTRY}, {_SPAN} FROM {{entries}} WHERE space = {SPACE_ID}"
_LIST = f"SELECT {_ENTRY} FROM {{entries}} WHERE {_INSIDE} AND {{contains:path, :containing}}"
_FIND = f"""
    SELECT {_ENTRY}, {_SPAN} FROM (
        SELECT path, {_DETAILS}, content FROM {{entries}}
        WHERE {_INSIDE} AND {{contains_any:path, :texts}}
        ORDER BY at DESC, path LIMIT :limit) newest"""
_REVISIONS = """
    SELECT {text:path}, c.version, action, kind, size, {text:other_path}, at,
           actor, org, agent, user_id, conversation, reason, approved_by"""
SPACES = f"""
    SELECT {SPACE}, version, at, size, pruned_before, pruned_through, erasures, origin
    FROM {{spaces}}"""


class Questions:
    """Each method takes what the store's method of that name does."""

    def __init__(self, dialect: Dialect, index: GrepIndex) -> None:
        self._dialect = dialect
        self._index = index

    def read(
        self, space: Space, paths: Collection[str], span: tuple[int, int] = WHOLE
    ) -> Steps[Sequence[Entry]]:
        given = owner(space, start=span[0] + 1, length=span[1])
        (rows,) = yield [Select(*for_paths(_READ, given, paths), "tiiiitb")]
        return [_entry(row) for row in rows]

    def list(
        self,
        space: Space,
        folder: str,
        recursive: bool = False,
        containing: str = "",
        named: str = "",
        after: str = "",
        limit: int | None = None,
    ) -> Steps[Sequence[Entry]]:
        given = owner(space, containing=containing, limit=limit or UNBOUNDED, **inside(folder))
        given.update(low=max(given["low"], after), depth=path_rules.depth(folder) + 1, named=named)
        statement = (
            _LIST
            + ("" if recursive else " AND depth = :depth")
            + (self._dialect.and_is_named if named else "")
            + " ORDER BY path LIMIT :limit"
        )
        (rows,) = yield [Select(statement, given, "tiiiit")]
        return sorted(Entry(*row) for row in rows)

    def find(
        self,
        space: Space,
        folder: str,
        texts: Collection[str] = ("",),
        span: tuple[int, int] = WHOLE,
        limit: int | None = None,
        holding: bytes = b"",
    ) -> Steps[Sequence[Entry]]:
        given = owner(space, limit=limit or UNBOUNDED, **inside(folder))
        given.update(start=span[0] + 1, length=span[1], needle=holding)
        given["texts"] = json.dumps(list(texts), ensure_ascii=False)
        statement = _FIND + (" WHERE {contains:content, :needle}" if holding else "")
        (rows,) = yield [Select(statement, given, "tiiiitb")]
        return sorted(map(_entry, rows), key=lambda entry: (-entry.at, entry.path))

    def candidates(
        self, space: Space, folder: str, needles: Sequence[Sequence[str]]
    ) -> Steps[Sequence[str]]:
        if (found := (yield from self._index.candidates(space, needles))) is None:
            listed = yield from self.list(space, folder, recursive=True)
            return [entry.path for entry in listed if not entry.is_folder]
        prefix = path_rules.prefix(folder)
        return sorted(path for path in found if path.startswith(prefix))

    def log(
        self,
        space: Space,
        path: str,
        recursive: bool = False,
        conversation: str | None = None,
        after: int | None = None,
        above: int = 0,
        below: int | None = None,
        limit: int | None = None,
    ) -> Steps[Sequence[Revision]]:
        statement = _log(recursive, bool(limit), conversation is not None, after is not None)
        given = owner(space, path=path, conversation=conversation, **inside(path))
        given.update(
            after_time=-1 if after is None else after,
            above=above,
            below=UNBOUNDED if below is None else min(below, UNBOUNDED),
            limit=limit or UNBOUNDED,
        )
        (rows,) = yield [Select(statement, given, "titiitittttttt")]
        found = (Revision._make((*row[:7], Author(*row[7:]))) for row in rows)
        return sorted(found, key=lambda revision: (-revision.version, revision.path))

    def describe_all(self, spaces: Sequence[Space]) -> Steps[Sequence[SpaceInfo]]:
        if not spaces:
            return []
        given = {f"{k}{n}": v for n, space in enumerate(spaces) for k, v in owner(space).items()}
        (rows,) = yield [Select(_several_spaces(len(spaces)), given, "tttttiiiiiit")]
        found = {info.space: info for info in map(space_info, rows)}
        return [found[space] for space in spaces if space in found]


def space_info(row: Row) -> SpaceInfo:
    return SpaceInfo(Space(*row[:5]), *row[5:])


def _entry(row: Row) -> Entry:
    return Entry._make((*row[:6], bytes(row[6] or b"")))


@functools.cache
def _several_spaces(count: int) -> str:
    owners = (with_suffix(IS_OWNER, str(number)) for number in range(count))
    return " UNION ALL ".join(f"{SPACES} WHERE {is_owner}" for is_owner in owners)


@functools.cache
def _log(recursive: bool, is_paged: bool, by_conversation: bool, by_time: bool) -> str:
    """Choose the page's changes first, and ask each one's commit by key and not through a join.

    Planners expect one row of most ranges, and then join every change with every commit.
    """
    same_commit = "m.space = c.space AND m.version = c.version"
    versions = "version > :above AND version < :below"
    wanted = "at > :after_time"
    if by_conversation:  # The sum keeps a planner on the index of conversations.
        versions = versions.replace("version", "version + 0")
        wanted += " AND conversation = :conversation"
    if by_conversation or (by_time and recursive):
        span = f"FROM {{commits}} WHERE space = {SPACE_ID} AND {versions} AND {wanted}"
        first, last = (f"(SELECT {pick}(version + 0) {span})" for pick in ("min", "max"))
        versions = f"version >= {first} AND version <= {last}"
    changes = f"FROM {{changes}} c WHERE space = {SPACE_ID} AND {versions} AND "
    changes += "path > :low AND path < :high" if recursive else "path = :path"
    if by_conversation or by_time:
        changes += f" AND (SELECT {wanted} FROM {{commits}} m WHERE {same_commit})"
    if recursive and is_paged:  # An index gives the version at which the page ends with no sort.
        end = f"SELECT version {changes} ORDER BY version DESC LIMIT 1 OFFSET :limit"
        changes += f" AND version >= coalesce(({end}), 0)"
    newest = "ORDER BY c.version DESC, path LIMIT :limit"
    page = f"SELECT space, path, version, action, kind, size, other_path {changes} {newest}"
    return f"{_REVISIONS} FROM ({page}) c JOIN {{commits}} m ON {same_commit}"

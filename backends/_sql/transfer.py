"""A space's commits as a stream, out of one database and into another."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from vfs.backends._sql import commits
from vfs.backends._sql.database import SPACE_ID, Database, Session, owner
from vfs.backends._sql.dialect import Row
from vfs.errors import ConflictError, StoreError
from vfs.store import Author, Change, Delta, Piece, ReadCount, Space, SpaceInfo

Query = Callable[[str, Mapping[str, Any]], Sequence[Row]]

_PAGE = 200
_INLINE_BYTES = 2**16
_PIECE_BYTES = 2**23

#: Of the change `c`. A version is a prefix of the next content that was replaced, or of today's.
CONTENT_OR_LONGER = """coalesce(
    (SELECT replaced FROM {changes} later
     WHERE later.space = c.space AND later.path = c.path AND later.version > c.version
       AND replaced IS NOT NULL ORDER BY later.version LIMIT 1),
    (SELECT content FROM {entries} e WHERE e.space = c.space AND e.path = c.path))"""
_CHANGES = f"""
    SELECT c.version, at, token, actor, org, agent, user_id, conversation, reason, approved_by,
           path, action, kind, size, other_path,
           CASE WHEN replaced IS NULL AND action IN ('append', 'update', 'redact') THEN
               (SELECT size FROM {{changes}} p WHERE p.space = c.space AND p.path = c.path
                AND p.version < c.version ORDER BY p.version DESC LIMIT 1) END,
           (SELECT version FROM {{entries}} e WHERE e.space = c.space AND e.path = c.path),
           CASE WHEN size BETWEEN 1 AND {_INLINE_BYTES}
                THEN substr({CONTENT_OR_LONGER}, 1, CAST(size AS integer)) END
    FROM {{changes}} c JOIN {{commits}} m ON m.space = c.space AND m.version = c.version
    WHERE c.space = {SPACE_ID} AND (c.version, path) > (:version, :path) AND c.version <= :through
    ORDER BY c.version, path LIMIT {_PAGE}"""
_PART = f"""
    SELECT substr({CONTENT_OR_LONGER}, :start, :length) FROM {{changes}} c
    WHERE space = {SPACE_ID} AND path = :path AND version = :version"""
_CONTENT = "SELECT content FROM {entries} WHERE space = :space AND path = :path"
_SET_HEAD = """
    UPDATE {spaces} SET version = :version, at = :at, size = :size WHERE id = :space"""
_SET_MARKS = """
    UPDATE {spaces} SET pruned_before = :before, pruned_through = :through, erasures = :erasures,
                        origin = :origin WHERE id = :space"""
_READ_COUNTS = f"SELECT path, reads, at FROM {{read_counts}} WHERE space = {SPACE_ID} ORDER BY path"
_DROP_READS = "DELETE FROM {read_counts} WHERE space = :space"
_ADD_READS = f"""
    INSERT INTO {{read_counts}} AS r (space, path, reads, at)
    SELECT id, :path, :reads, :at FROM {{spaces}} s WHERE id = {SPACE_ID}
    AND EXISTS (SELECT 1 FROM {{changes}} c WHERE c.space = s.id AND c.path = :path)
    ON CONFLICT (space, path) DO UPDATE SET reads = r.reads + excluded.reads,
        at = CASE WHEN excluded.at > r.at THEN excluded.at ELSE r.at END"""
_SET_READS = (
    "INSERT INTO {read_counts} (space, path, reads, at) VALUES (:space, :path, :reads, :at)"
)


def export(query: Query, space: Space, above: int, through: int) -> Iterator[Piece]:
    given = owner(space, version=above + 1, path="", through=through)
    while rows := query(_CHANGES, given):
        for _, group in groupby(rows, key=lambda row: row[0]):
            yield from _pieces(query, space, list(group))
        if len(rows) < _PAGE:
            return
        given.update(version=rows[-1][0], path=rows[-1][10])


def _pieces(query: Query, space: Space, rows: list[Row]) -> Iterator[Piece]:
    version, at, token = rows[0][:3]
    author = Author(*rows[0][3:10])
    deltas: list[Delta] = []
    size = 0
    for row in rows:
        deltas.append(_delta(query, space, version, row[10:]))
        size += len(deltas[-1].data)
        if size > _PIECE_BYTES or row is rows[-1]:
            yield Piece(version, at, token, author, deltas)
            deltas, size = [], 0


def _delta(query: Query, space: Space, version: int, row: Row) -> Delta:
    path, action, kind, size, other_path, kept, current_version, content = row
    if not space.keeps_history_of(path):
        kept = None
        if current_version != version:
            return Delta(path, action, kind, size, other_path)
    start = kept or 0
    if content is None and size > start:
        found = query(
            _PART, owner(space, path=path, version=version, start=start + 1, length=size - start)
        )
        data = bytes(found[0][0] or b"") if found else b""
    else:
        data = bytes(content or b"")[start:]
    if start + len(data) != size and space.keeps_history_of(path):
        raise StoreError(f"Version {version} of {path} is damaged, or was erased while being read.")
    return Delta(path, action, kind, size, other_path, kept is not None, data)


def ingest(
    database: Database,
    session: Session,
    space: Space,
    pieces: Iterable[Piece],
    *,
    onto: int | None = None,
    replace: bool = False,
    info: SpaceInfo | None = None,
) -> None:
    head = commits.lock_or_add(database, session, space)
    if onto is not None and head.version != onto:
        raise ConflictError("The target was written to during the copy.")
    if replace:
        commits.clear(session, head)
        head = head._replace(version=0, at=0, size=0)
    for piece in pieces:
        growth = _write(session, space, head, piece)
        head = head._replace(version=piece.version, at=piece.at, size=head.size + growth)
    key = {"space": head.id}
    if info is not None:
        head = head._replace(version=max(head.version, info.version), at=max(head.at, info.at))
        marks = {"before": info.pruned_before, "through": info.pruned_through}
        session.run(_SET_MARKS, {**key, **marks, "erasures": info.erasures, "origin": info.origin})
    session.run(_SET_HEAD, {**key, **head._asdict()})


def _write(session: Session, space: Space, head: commits.Head, piece: Piece) -> int:
    stamp = commits.stamp(piece.author, piece.at, piece.token)
    stamp.update(space=head.id, version=piece.version)
    if piece.version != head.version:  # a large commit comes in several pieces
        session.run(commits.ADD_COMMIT, stamp)
    sizes = commits.current_sizes(session, head, [delta.path for delta in piece.deltas])
    rows = []
    for delta in piece.deltas:
        content = delta.data
        if delta.extends:
            stored = session.run(_CONTENT, {"space": head.id, "path": delta.path})
            content = bytes(stored[0][0]) + content
        change = Change(
            delta.path, delta.action, delta.kind, content, delta.other_path, delta.extends
        )
        row = commits.columns(space, change, exists=delta.path in sizes)
        # A version whose content was not kept still has its size.
        rows.append({**stamp, **row, "size": delta.size})
    commits.write_rows(session, rows, sizes)
    return sum(delta.size for delta in piece.deltas) - sum(sizes.values())


def read_counts(query: Query, space: Space) -> list[ReadCount]:
    return [ReadCount(*row) for row in query(_READ_COUNTS, owner(space))]


def add_reads(session: Session, space: Space, counts: Iterable[ReadCount]) -> None:
    """A path that is no longer in history, as after a redaction, is not put back."""
    session.run_many(_ADD_READS, [owner(space, **count._asdict()) for count in sorted(counts)])


def set_reads(
    database: Database, session: Session, space: Space, counts: Iterable[ReadCount]
) -> None:
    key = {"space": commits.lock_or_add(database, session, space).id}
    session.run(_DROP_READS, key)
    session.run_many(_SET_READS, [{**key, **count._asdict()} for count in counts])

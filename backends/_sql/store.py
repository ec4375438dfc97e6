"""The SQL store: its construction and its reads."""

import json
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy

from vfs.backends._sql import (
    commits,
    derived,
    erasures,
    proposals,
    schema,
    selects,
    tables,
    transfer,
)
from vfs.backends._sql.database import (
    IS_OWNER,
    SPACE_ID,
    UNBOUNDED,
    Connection,
    Database,
    owner,
)
from vfs.backends._sql.dialect import Dialect
from vfs.backends._sql.grep_index import GrepIndex
from vfs.backends._sql.options import SqlOptions, parse_url
from vfs.backends._sql.questions import SPACES, Questions, space_info
from vfs.errors import ConfigurationError
from vfs.store import (
    WHOLE,
    Author,
    Commit,
    Derived,
    Entry,
    Erasure,
    Piece,
    ProposalQuery,
    Question,
    Reach,
    ReadCount,
    Revision,
    Risk,
    Rows,
    Space,
    SpaceInfo,
    Store,
)
from vfs.store._format import require_known

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncEngine

_log = logging.getLogger("vfs.backends")

_READ_VERSION = f"""
    SELECT size, substr({transfer.CONTENT_OR_LONGER}, 1, {{integer:size}})
    FROM {{changes}} c WHERE space = {SPACE_ID} AND path = :path AND version = :version
    AND kind <> 0 AND action <> 'delete'"""
# Subqueries, since a planner that is given a join may walk the space's whole history.
_OF_WANTED = f"""
    FROM {{changes}} c WHERE space = {SPACE_ID} AND c.path = wanted.path
    AND c.version = wanted.version AND kind <> 0 AND action <> 'delete'"""
_READ_VERSIONS = f"""
    SELECT {{text:wanted.path}}, (SELECT size {_OF_WANTED}),
           (SELECT substr({transfer.CONTENT_OR_LONGER}, 1, {{integer:size}}) {_OF_WANTED})"""
_ADDED_BYTES = f"""
    SELECT sum(size - CASE WHEN action IN ('append', 'redact') THEN coalesce(
        (SELECT size FROM {{changes}} p WHERE p.space = c.space AND p.path = c.path
         AND p.version < c.version ORDER BY p.version DESC LIMIT 1), 0) ELSE 0 END)
    FROM {{changes}} c WHERE space = {SPACE_ID} AND version > :above AND version <= :through
    AND substr(path, 1, 1) = '/' AND action <> 'delete'"""
_NOTE_PURGE = """
    INSERT INTO {purges} (digest, at) VALUES (:digest, :at) {or_update:digest} at = :at"""
_PURGED_AT = "SELECT at FROM {purges} WHERE digest = :digest"
_RAISE_FORMAT = """
    UPDATE {meta} SET value = :value
    WHERE CASE WHEN {column:key} = 'format' THEN {integer:value} < :version END"""


class SqlStore(Store):
    """A store in SQLite, Postgres or MySQL, on a URL or an application's SQLAlchemy engine.

    `schema` names a Postgres schema for the tables. `timeout`, in seconds, bounds each wait for a
    connection, a lock or an answer. All three can also be parameters of the URL.

    `password` is called for each new connection, which suits a token that expires.
    """

    def __init__(
        self,
        target: "str | sqlalchemy.URL | sqlalchemy.Engine | AsyncEngine",
        *,
        schema: str | None = None,
        pool_size: int | None = None,
        timeout: float | None = None,
        password: Callable[[], str] | None = None,
    ) -> None:
        given = {"schema": schema, "pool_size": pool_size, "timeout": timeout, "password": password}
        self._given = {name: value for name, value in given.items() if value is not None}
        is_url = isinstance(target, str | sqlalchemy.URL)
        self._target = target if isinstance(target, str | sqlalchemy.URL) else target.url
        url, from_url = parse_url(self._target)
        options = SqlOptions(**{**from_url, **self._given})
        dialect = self._dialect_for(url)(url, options, on_engine=not is_url)
        if password and not (is_url and dialect.is_server):
            raise ConfigurationError("password is for a server's URL, not for an engine or a file.")
        self._database = Database(dialect, None if is_url else target)
        self._index = GrepIndex(self._database, self.read)
        self._questions = Questions(dialect, self._index)

    def _dialect_for(self, url: sqlalchemy.URL) -> type[Dialect]:
        name = url.get_backend_name().lower()
        if name == "sqlite":
            from vfs.backends._sql.sqlite import Sqlite

            return Sqlite
        if name in ("postgres", "postgresql"):
            from vfs.backends._sql.postgres import Postgres

            return Postgres
        if name in ("mysql", "mariadb"):
            from vfs.backends._sql.mysql import MySql

            return MySql
        raise ConfigurationError(f"SqlStore works with SQLite, Postgres and MySQL, not {name}.")

    def __reduce__(self) -> tuple[Any, ...]:
        """An engine cannot travel to another process, so its URL does."""
        return _reopen, (self._target, self._given)

    @property
    def url(self) -> str:
        schema = self._database.dialect.options.schema
        separator = "&" if "?" in self._database.url else "?"
        return self._database.url + (f"{separator}schema={schema}" if schema else "")

    @property
    def _local_folder(self) -> Path | None:
        return self._database.dialect.local_folder()

    def read(
        self, space: Space, paths: Collection[str], span: tuple[int, int] = WHOLE
    ) -> Sequence[Entry]:
        return selects.answer(self._database, self._questions.read(space, paths, span))

    def list(
        self,
        space: Space,
        folder: str,
        *,
        recursive: bool = False,
        containing: str = "",
        named: str = "",
        after: str = "",
        limit: int | None = None,
    ) -> Sequence[Entry]:
        steps = self._questions.list(space, folder, recursive, containing, named, after, limit)
        return selects.answer(self._database, steps)

    def find(
        self,
        space: Space,
        folder: str,
        texts: Collection[str] = ("",),
        span: tuple[int, int] = WHOLE,
        *,
        limit: int | None = None,
        holding: bytes = b"",
    ) -> Sequence[Entry]:
        if self._is_subclassed:
            return super().find(space, folder, texts, span, limit=limit, holding=holding)
        steps = self._questions.find(space, folder, texts, span, limit, holding)
        return selects.answer(self._database, steps)

    def candidates(
        self, space: Space, folder: str, needles: Sequence[Sequence[str]]
    ) -> Sequence[str]:
        return selects.answer(self._database, self._questions.candidates(space, folder, needles))

    def ask(self, questions: Sequence[Question]) -> Sequence[Any]:
        if self._is_subclassed or not self._database.dialect.is_server:
            return super().ask(questions)
        return selects.answer_all(self._database, [q.put_to(self._questions) for q in questions])

    @property
    def _is_subclassed(self) -> bool:
        """A subclass may have overridden the reading methods, which must then not be bypassed."""
        return type(self) is not SqlStore

    def commit(self, space: Space, commit: Commit) -> int:
        return commits.write(self._database, space, commit)

    def log(
        self,
        space: Space,
        path: str,
        *,
        recursive: bool = False,
        conversation: str | None = None,
        after: int | None = None,
        above: int = 0,
        below: int | None = None,
        limit: int | None = None,
    ) -> Sequence[Revision]:
        steps = self._questions.log(
            space, path, recursive, conversation, after, above, below, limit
        )
        return selects.answer(self._database, steps)

    def added_bytes(self, space: Space, above: int, through: int) -> int:
        rows = self._database.query(_ADDED_BYTES, owner(space, above=above, through=through))
        return int(rows[0][0] or 0)

    def read_version(self, space: Space, path: str, version: int) -> bytes | None:
        if not space.keeps_history_of(path) or not 0 < version < UNBOUNDED:
            return None
        rows = self._database.query(_READ_VERSION, owner(space, path=path, version=version))
        return bytes(rows[0][1] or b"") if rows else None

    def read_versions(self, space: Space, versions: Mapping[str, int]) -> Mapping[str, bytes]:
        kept = [
            (p, v) for p, v in versions.items() if space.keeps_history_of(p) and 0 < v < UNBOUNDED
        ]
        statement = f"{_READ_VERSIONS} FROM ({self._database.dialect.json_pairs}) wanted"
        given = owner(space, pairs=json.dumps(kept, ensure_ascii=False))
        rows = self._database.query(statement, given) if kept else []
        return {path: bytes(content or b"") for path, size, content in rows if size is not None}

    def spaces(self, org: str | None = None) -> Sequence[SpaceInfo]:
        statement = SPACES if org is None else f"{SPACES} WHERE org = :org"
        return sorted(map(space_info, self._database.query(statement, {"org": org})))

    def describe(self, space: Space) -> SpaceInfo | None:
        return describe_in(self._database.query, space)

    def describe_all(self, spaces: Sequence[Space]) -> Sequence[SpaceInfo]:
        return selects.answer(self._database, self._questions.describe_all(spaces))

    def find_proposals(
        self, query: ProposalQuery, *, after: str = "", limit: int | None = None, length: int = 0
    ) -> Sequence[tuple[Space, Entry]]:
        return proposals.find(self._database, query, after, limit, length)

    def count_proposals(self, query: ProposalQuery) -> int | None:
        return proposals.count(self._database, query)

    def spaces_naming(self, org: str, user: str | None) -> Sequence[Space]:
        return proposals.spaces_naming(self._database, org, user)

    def redact(
        self, space: Space, reaches: Collection[Reach], erasure: Erasure, author: Author, at: int
    ) -> Sequence[str]:
        database = self._database
        return database.write(
            lambda connection: erasures.redact(
                database, connection, space, reaches, erasure, author, at
            )
        )

    def anonymise(self, space: Space, org: str, user: str | None) -> int:
        database = self._database
        return database.write(lambda s: erasures.anonymise(database, s, space, org, user))

    def purge(self, space: Space, at: int) -> None:
        def work(connection: Connection) -> None:
            noted = max(at, erasures.purge(self._database, connection, space))
            connection.run(_NOTE_PURGE, {"digest": space.digest(), "at": noted})

        self._database.write(work)

    def epoch(self, space: Space) -> int:
        return self._database.retrying(lambda connection: commits.epoch(connection, space))

    def purged_at(self, space: Space) -> int:
        rows = self._database.query(_PURGED_AT, {"digest": space.digest()})
        return int(rows[0][0]) if rows else 0

    def prune(self, space: Space, before: int) -> int:
        return self._database.write(lambda s: erasures.prune(self._database, s, space, before))

    def note_reads(self, space: Space, counts: Sequence[ReadCount]) -> None:
        # A lost connection is not retried: counting twice would be worse than losing a batch.
        self._database.write_once(lambda c: transfer.add_reads(c, space, counts), repeatable=True)

    def read_counts(self, space: Space) -> Sequence[ReadCount]:
        return transfer.read_counts(self._database.query, space)

    def read_derived(self, space: Space, keys: Collection[str]) -> Mapping[str, bytes]:
        return derived.read(self._database, space, keys)

    def derived_keys(self, space: Space, folder: str) -> Sequence[str]:
        return derived.keys(self._database, space, folder)

    def save_derived(
        self, seen: SpaceInfo, rows: Sequence[Derived], drop: Collection[str] = ()
    ) -> None:
        derived.save(self._database, seen, rows, drop)

    def identity(self) -> tuple[str, int]:
        meta = {row[0]: row[1] for row in self._database.query(tables.META)}
        return meta["id"], int(meta["format"])

    def export(self, space: Space, above: int, through: int) -> Iterator[Piece]:
        return transfer.export(self._database.query, space, above, through)

    def ingest(
        self,
        info: SpaceInfo,
        pieces: Iterable[Piece],
        reads: Sequence[ReadCount] | None,
        *,
        onto: int,
        replace: bool,
    ) -> None:
        database, space = self._database, info.space

        def work(connection: Connection) -> None:
            transfer.ingest(
                database, connection, space, pieces, onto=onto, replace=replace, info=info
            )
            if reads is not None:
                transfer.set_reads(database, connection, space, reads)

        database.write_once(work)

    def select(self, sql: str) -> Rows:
        return self._database.retrying(lambda connection: connection.select(sql))

    def damage(self) -> Sequence[str]:
        return self._database.retrying(
            lambda connection: self._database.dialect.damage(connection.run)
        )

    def risks(self) -> Sequence[Risk]:
        database = self._database
        found = database.retrying(lambda connection: database.dialect.risks(connection.run))
        fix = "Have the tables' owner run `vfs init`, or the script that `vfs init --sql` prints."
        lacking = (Risk(f"The store lacks the upgrade {n!r}.", fix) for n in database.steps_put_off)
        return [*found, *lacking]

    def scrub(self, spaces: Collection[Space]) -> None:
        database = self._database
        database.write(lambda connection: database.dialect.scrub_statistics(connection.run))
        database.retrying(lambda connection: database.dialect.scrub(connection.run))

    def stored_format(self) -> int:
        return self.identity()[1]

    def raise_format(self, version: int) -> None:
        require_known(version)
        given = {"version": version, "value": str(version)}
        self._database.write(lambda connection: connection.run(_RAISE_FORMAT, given))

    def is_set_up(self) -> bool:
        database = self._database
        return database.peek(lambda connection: schema.read_meta(database, connection)) is not None

    def setup(self) -> None:
        database = self._database
        database.steps_put_off.clear()
        database.retrying(lambda connection: schema.ensure(database, connection, tune=False))
        for problem in database.steps_put_off.values():
            _log.warning("%s", problem)

    def setup_script(self) -> str:
        return schema.script(self._database)

    def close(self) -> None:
        self._database.close()


def describe_in(query: transfer.Query, space: Space) -> SpaceInfo | None:
    rows = query(f"{SPACES} WHERE {IS_OWNER}", owner(space))
    return space_info(rows[0]) if rows else None


def _reopen(target: str | sqlalchemy.URL, given: dict[str, Any]) -> SqlStore:
    return SqlStore(target, **given)

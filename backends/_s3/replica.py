"""The local SQLite copy that answers reads. It is only a cache, and any process may share it."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar, cast
from urllib.parse import quote

import sqlalchemy

from vfs.backends._s3 import objects
from vfs.backends._s3.objects import Header, Pack
from vfs.backends._sql import commits, erasures, transfer
from vfs.backends._sql.database import SPACE_ID, Connection, owner
from vfs.backends._sql.dialect import Dialect, Run
from vfs.backends._sql.sqlite import Sqlite
from vfs.backends._sql.store import SqlStore, describe_in
from vfs.errors import ConfigurationError, StoreError, StoreUnavailableError
from vfs.store import Piece, Space

T = TypeVar("T")

_LAYOUT = 2  # releases share a replica while this is equal, and it takes the SQL steps
_UNUSED_SECONDS = 30 * 86400
_SUPERSEDED_SECONDS = 900  # One that is in use is touched every five minutes.

_POSITION = "SELECT slot, id, etag, epoch, is_held, space FROM vfs_positions WHERE log = :log"
_SET_POSITION = """
    INSERT INTO vfs_positions (log, slot, id, etag, epoch, is_held, space, download)
    VALUES (:log, :slot, :id, :etag, :epoch, :is_held, :space, :size)
    ON CONFLICT (log) DO UPDATE SET slot = :slot, id = :id, etag = :etag, epoch = :epoch,
        is_held = :is_held, space = :space, download = download + :size"""
_START = "SELECT start_version, start_slot, epoch FROM vfs_positions WHERE log = :log"
_SET_START = """
    UPDATE vfs_positions SET start_version = :version, start_slot = :slot WHERE log = :log"""
_FILES = "SELECT files_version, files_size FROM vfs_positions WHERE log = :log"
_SET_FILES = """
    UPDATE vfs_positions SET files_version = :version, files_size = :size, download = :size
    WHERE log = :log"""
_DOWNLOAD = "SELECT download FROM vfs_positions WHERE log = :log"
_SET_DOWNLOAD = "UPDATE vfs_positions SET download = :size WHERE log = :log"
_WRITING_ORGS = f"SELECT DISTINCT org FROM {{commits}} WHERE space = {SPACE_ID}"
_RESET_HEAD = "UPDATE {spaces} SET version = 0, at = 0, size = 0 WHERE id = :space"


class Position(NamedTuple):
    """How far the replica has followed one log."""

    slot: int = 0
    id: str = ""
    etag: str = ""
    epoch: int = 0  # the slot of the latest snapshot, before which all has been erased
    is_held: bool = False
    space: Space | None = None


class Start(NamedTuple):
    """Where the replica took a space's current files. Up to there, it lacks the history."""

    version: int = 0
    slot: int = 0
    epoch: int = 0


class BrokenReplicaError(StoreError):
    """Throwing the replica away is the cure."""


class _RollbackError(Exception):
    pass


class _ReplicaFile(Sqlite):
    connections_opened = 0

    def after_tables(self) -> list[str]:
        # `download` is the bytes that a new machine would fetch, as far as this one knows.
        columns = """log TEXT PRIMARY KEY, slot, id, etag, epoch, is_held, space, download,
            start_version DEFAULT 0, start_slot DEFAULT 0,
            files_version DEFAULT 0, files_size DEFAULT 0"""
        return [*super().after_tables(), f"CREATE TABLE vfs_positions ({columns})"]

    def tune(self, run: Run) -> None:
        self.connections_opened += 1
        super().tune(run)
        run("PRAGMA synchronous = NORMAL")  # what a crash loses is fetched again

    def explain(self, error: BaseException) -> tuple[type[StoreError], str]:
        kind, advice = super().explain(error)
        is_full = getattr(error, "sqlite_errorname", "") == "SQLITE_FULL"
        return (kind if kind is StoreUnavailableError or is_full else BrokenReplicaError), advice


class Replica(SqlStore):
    def __init__(self, cache: Path | None, of: str, timeout: float) -> None:
        """`of` names the endpoint, bucket and prefix. With no `cache`, it ends with the process."""
        name = hashlib.sha256(of.encode()).hexdigest()[:32]
        self._folder = cache and cache / f"replica-{_LAYOUT}-{name}"
        file = self._folder and quote((self._folder / "replica.db").as_posix())
        super().__init__(f"sqlite:///{file}?mkdir=true" if file else "sqlite://", timeout=timeout)
        self.database = self._database

    def _dialect_for(self, url: sqlalchemy.URL) -> type[Dialect]:
        return _ReplicaFile

    @property
    def _file(self) -> _ReplicaFile:
        return cast(_ReplicaFile, self.database.dialect)

    @property
    def connections_opened(self) -> int:
        return self._file.connections_opened

    def claim_folder(self) -> None:
        """Make sure that it is private, and delete other replicas that have long been unused."""
        if (folder := self._folder) is None:
            return
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if hasattr(os, "getuid") and folder.lstat().st_uid != os.getuid():
                raise PermissionError("it belongs to another user")
            folder.chmod(0o700)
            os.utime(folder)
        except OSError as error:
            raise ConfigurationError(
                f"Cannot keep the replica in {folder}: {error}. Give ?cache= a folder, or none."
            ) from None
        for other in folder.parent.glob(f"replica-*-{'?' * 32}"):
            # Another release's replica of this store would keep what we erase.
            is_superseded = other.name[-32:] == folder.name[-32:]
            seconds = _SUPERSEDED_SECONDS if is_superseded else _UNUSED_SECONDS
            with suppress(OSError):
                if other.stat().st_mtime < time.time() - seconds:
                    shutil.rmtree(other)

    def destroy(self) -> None:
        self.close()
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self._file.file}{suffix}").unlink(missing_ok=True)

    def position(self, log: str, connection: Connection | None = None) -> Position:
        rows = (connection.run if connection else self.database.query)(_POSITION, {"log": log})
        if not rows:
            return Position()
        *fields, space = rows[0]
        return Position._make([*fields, space and Space(*json.loads(space))])

    def start(self, log: str, connection: Connection | None = None) -> Start:
        rows = (connection.run if connection else self.database.query)(_START, {"log": log})
        return Start(*rows[0]) if rows and rows[0][0] else Start()

    def download_and_size(self, log: str) -> tuple[int, int]:
        """Return the bytes that a new machine would fetch, and those of the current entries."""
        space = self.position(log).space
        info = self.describe(space) if space else None
        rows = self.database.query(_DOWNLOAD, {"log": log})
        return (rows[0][0], info.size) if rows and info else (0, 0)

    def note_files(self, log: str, version: int, size: int) -> None:
        """Note that the bucket has the current files of that version."""
        given = {"log": log, "version": version, "size": size}
        self.database.write(lambda connection: connection.run(_SET_FILES, given))

    def note_packs(self, log: str, packs: Iterable[Pack]) -> None:
        """Note that a new machine will read these packs in place of the slots."""

        def work(connection: Connection) -> None:
            for version, size in connection.run(_FILES, {"log": log}):
                size += sum(pack.size for pack in packs if pack.through > version)
                connection.run(_SET_DOWNLOAD, {"log": log, "size": size})

        self.database.write(work)

    def writing_orgs(self, space: Space) -> list[str]:
        return [org for (org,) in self.database.query(_WRITING_ORGS, owner(space))]

    def epochs(self) -> dict[str, int]:
        return {
            row[0]: row[1] for row in self.database.query("SELECT log, epoch FROM vfs_positions")
        }

    def rehearse(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in a transaction that is then rolled back."""
        results: list[T] = []

        def attempt(connection: Connection) -> None:
            results.append(work(connection))
            raise _RollbackError

        with suppress(_RollbackError):
            self.database.write_once(attempt)
        return results[0]

    def at_one_moment(self, read: Callable[[Connection], T]) -> T:
        """Run `read` on an unchanging view, which keeps no writer waiting."""

        def work(connection: Connection) -> T:
            connection.run("BEGIN")
            try:
                return read(connection)
            finally:
                connection.run("ROLLBACK")

        return self.database.once(work)

    def fill_in(self, log: str, start: Start, skipped: Iterable[Piece]) -> None:
        """Replay the space from its first commit. What was derived from it stays good."""
        database = self.database

        def work(connection: Connection) -> None:
            space = self.position(log, connection).space
            if space is None or self.start(log, connection) != start:
                return
            head = commits.lock_or_add(database, connection, space)
            info = describe_in(connection.run, space)
            later = transfer.export(connection.run, space, start.version, head.version)
            later = objects.decode(log, objects.encode(Header("pack"), later))[1]
            for table in ("commits", "entries", "changes"):
                connection.run(f"DELETE FROM {{{table}}} WHERE space = :space", {"space": head.id})
            connection.run(_RESET_HEAD, {"space": head.id})
            transfer.ingest(database, connection, space, chain(skipped, later), info=info)
            connection.run(_SET_START, {"log": log, "version": 0, "slot": 0})

        database.write_once(work)

    def advance(
        self,
        log: str,
        old: Position,
        new: Position,
        header: Header,
        pieces: Iterable[Piece],
        size: int = 0,
        *,
        lacks_history: bool = False,
    ) -> None:
        """Apply `size` bytes of the bucket, unless another process has moved the replica on."""
        database = self.database

        def work(connection: Connection) -> None:
            if self.position(log, connection) != old:
                return
            if header.kind == "snapshot" and old.space is not None:
                erasures.purge(database, connection, old.space)
            if (space := new.space) is not None and header.kind in ("commits", "snapshot"):
                transfer.ingest(database, connection, space, pieces, info=header.info)
                if header.reads is not None:
                    transfer.set_reads(database, connection, space, header.reads)
            elif space is not None and header.kind == "reads":
                transfer.add_reads(connection, space, header.reads or ())
            given = {
                **new._asdict(),
                "log": log,
                "space": space and json.dumps(space),
                "size": size,
            }
            connection.run(_SET_POSITION, given)
            if header.kind == "snapshot":
                version = header.info.version if header.info and lacks_history else 0
                connection.run(_SET_START, {**given, "version": version})
                connection.run(
                    _SET_FILES, {**given, "version": version, "size": size * lacks_history}
                )
                connection.run(_SET_DOWNLOAD, given)

        database.write_once(work)
        if header.kind == "snapshot" and old.space is not None:
            with suppress(StoreUnavailableError):
                self.scrub([old.space])

"""The S3 store. Reads follow the log and ask the replica; writes go through `slots`."""

import secrets
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from vfs.backends._s3 import checkpoints, format_file, history, objects, slots
from vfs.backends._s3.bucket import in_parallel
from vfs.backends._s3.log import Log
from vfs.backends._s3.objects import DamagedObjectError, Header
from vfs.backends._s3.replica import Replica
from vfs.backends._s3.replicated import TRIES, ReplicatedStore, blaming_the_disk
from vfs.backends._s3.risks import risks_of
from vfs.backends._s3.verify import damage_in
from vfs.backends._sql import erasures
from vfs.backends._sql.database import Connection
from vfs.errors import ConflictError, StoreError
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
)
from vfs.store._format import require_known
from vfs.store._operation import one_operation

T = TypeVar("T")


class _UnknownSpace(Space):
    """Stands for a log that is too damaged to say whose it is. Any use of it raises that error."""

    def digest(self) -> str:  # type: ignore[override]
        return self.name


class S3Store(ReplicatedStore):
    """`s3://bucket/prefix`, with the parameters `endpoint_url`, `region`, `cache` and `timeout`.

    `client` is a boto3 client to use instead of the default one. It should not retry by itself.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return S3Store, (self._url,)

    # Reading

    def read(
        self, space: Space, paths: Collection[str], span: tuple[int, int] = WHOLE
    ) -> Sequence[Entry]:
        return self._read(space, lambda replica: replica.read(space, paths, span))

    def list(self, space: Space, folder: str, **options: Any) -> Sequence[Entry]:
        return self._read(space, lambda replica: replica.list(space, folder, **options))

    def find(self, space: Space, *arguments: Any, **options: Any) -> Sequence[Entry]:
        return self._read(space, lambda replica: replica.find(space, *arguments, **options))

    @one_operation
    def ask(self, questions: Sequence[Question]) -> Sequence[Any]:
        spaces = dict.fromkeys(space for question in questions for space in question._spaces)
        self._ask([*map(self._log, spaces)], lambda replica: None)  # All are asked side by side.
        return super().ask(questions)

    def candidates(
        self, space: Space, folder: str, needles: Sequence[Sequence[str]]
    ) -> Sequence[str]:
        return self._read(space, lambda replica: replica.candidates(space, folder, needles))

    def log(self, space: Space, path: str, **options: Any) -> Sequence[Revision]:
        def is_whole(found: Sequence[Revision], start: int) -> bool:
            if options.get("above", 0) >= start:
                return True
            if not found or len(found) != options.get("limit"):
                return False
            # The current files come with their own latest changes, and with the space's.
            is_latest = (
                len(found) == 1
                and options.get("conversation") is None
                and (options.get("below") or start + 1) > start
                and (path == "/" or not options.get("recursive"))
            )
            return is_latest or found[-1].version > start

        return self._read_history(
            space, lambda replica: replica.log(space, path, **options), is_whole
        )

    def added_bytes(self, space: Space, above: int, through: int) -> int:
        return self._read_history(
            space,
            lambda replica: replica.added_bytes(space, above, through),
            lambda _, start: above >= start,
        )

    def read_version(self, space: Space, path: str, version: int) -> bytes | None:
        return self.read_versions(space, {path: version}).get(path)

    def read_versions(self, space: Space, versions: Mapping[str, int]) -> Mapping[str, bytes]:
        def is_whole(found: Mapping[str, bytes], start: int) -> bool:
            return not any(0 < v <= start for path, v in versions.items() if path not in found)

        return self._read_history(
            space, lambda replica: replica.read_versions(space, versions), is_whole
        )

    def describe(self, space: Space) -> SpaceInfo | None:
        return self._read(space, lambda replica: replica.describe(space))

    def describe_all(self, spaces: Sequence[Space]) -> Sequence[SpaceInfo]:
        return self._ask([*map(self._log, spaces)], lambda replica: replica.describe_all(spaces))

    def read_counts(self, space: Space) -> Sequence[ReadCount]:
        return self._read(space, lambda replica: replica.read_counts(space))

    def read_derived(self, space: Space, keys: Collection[str]) -> Mapping[str, bytes]:
        return self._read(space, lambda replica: replica.read_derived(space, keys))

    def derived_keys(self, space: Space, folder: str) -> Sequence[str]:
        return self._read(space, lambda replica: replica.derived_keys(space, folder))

    def save_derived(
        self, seen: SpaceInfo, rows: Sequence[Derived], drop: Collection[str] = ()
    ) -> None:
        """Keep the rows in the replica alone, and not in the bucket."""
        self._open()
        self._recheck_format()
        self._read(seen.space, lambda replica: replica.save_derived(seen, rows, drop))

    def export(self, space: Space, above: int, through: int) -> Iterator[Piece]:
        log = self._log(space)
        yield from self._read_history(
            space,
            lambda replica: replica.export(space, above, through),
            lambda _, start: above >= start,
        )
        if log.position().slot < log.reached or log.start().version > above:
            raise StoreError("The replica was deleted during the copy. Run it again.")

    @one_operation
    def spaces(self, org: str | None = None) -> Sequence[SpaceInfo]:
        logs = self._all_logs() if org is None else self._logs_of(org)
        return self._ask(logs, lambda replica: replica.spaces(org))

    @one_operation
    def find_proposals(self, query: ProposalQuery, **options: Any) -> Sequence[tuple[Space, Entry]]:
        return self._ask(self._logs_in(query), lambda r: r.find_proposals(query, **options))

    @one_operation
    def count_proposals(self, query: ProposalQuery) -> int | None:
        return self._ask(self._logs_in(query), lambda replica: replica.count_proposals(query))

    @one_operation
    def spaces_naming(self, org: str, user: str | None) -> Sequence[Space]:
        """Those whose logs are damaged come last, so that a purge does all that it can."""
        own = self._logs_of(org, "")
        visited, unread = self._orgs.visited_by(org), self._orgs.unread()

        def fetch(log: Log) -> None:
            history.fetch(log)
            if log.name in unread:
                if (space := log.position().space) is not None:
                    self._orgs.add_guests(space, log.replica.writing_orgs(space))
                self._orgs.mark_read(log.name)

        def space_if_damaged(log: Log) -> Space | None:
            try:
                self._ask([log], lambda replica: fetch(log))
            except DamagedObjectError:
                if log in own or log.name in visited:
                    return log.position().space or _UnknownSpace("", name=log.name)
            return None

        logs = {*own, *map(self._named, visited | unread)}
        damaged = [*filter(None, in_parallel(space_if_damaged, logs))]
        whole = [log for log in own if log.name not in {space.digest() for space in damaged}]
        found = self._ask(whole, lambda replica: replica.spaces_naming(org, user))
        return [space for space in found if space not in damaged] + damaged

    def select(self, sql: str) -> Rows:
        def ask(replica: Replica) -> Rows:
            in_parallel(history.fetch, logs)
            return replica.select(sql)

        return self._ask(logs := self._all_logs(), ask)

    def identity(self) -> tuple[str, int]:
        self._open()
        found = self._check_format()
        return found.id, found.version

    def stored_format(self) -> int:
        began = time.monotonic()
        self._open()  # which reads the format, if this is the first call
        return self._format if self._format_read_at >= began else self._check_format().version

    def is_set_up(self) -> bool:
        self._renew()
        return format_file.read(self._bucket) is not None

    def damage(self) -> Sequence[str]:
        logs = self._all_logs()
        if self._mending(self._open().damage):
            self._open().destroy()  # it is only a cache
        return [problem for log in logs for problem in damage_in(log)]

    def risks(self) -> Sequence[Risk]:
        self._renew()
        return risks_of(self._bucket)

    # Writing

    def commit(self, space: Space, commit: Commit) -> int:
        log = self._log(space, writing=True)
        epochs = {self._log(each): epoch for each, epoch in (commit.epochs or {}).items()}
        presumed = self._end_presumption(log)
        self._enrol(log, space)
        self._orgs.add_guests(space, [commit.author.org])
        return self._mending(lambda: slots.commit(log, space, commit, epochs, presumed))

    def epoch(self, space: Space) -> int:
        log = self._log(space)
        return self._ask([log], lambda replica: log.position().epoch)

    def note_reads(self, space: Space, counts: Sequence[ReadCount]) -> None:
        log = self._log(space, writing=True)
        with log.lock:
            for _ in range(TRIES):
                # A name that was redacted or purged since it was read must not enter the log again.
                known = self._ask(
                    [log], lambda r: [c for c in counts if r.log(space, c.path, limit=1)]
                )
                header = Header("reads", secrets.token_hex(16), reads=known)
                at = log.position()
                if (
                    not known
                    or not at.slot
                    or at.is_held
                    or slots.append(log, at, header, objects.encode(header))
                ):
                    return

    def ingest(
        self,
        info: SpaceInfo,
        pieces: Iterable[Piece],
        reads: Sequence[ReadCount] | None,
        *,
        onto: int,
        replace: bool,
    ) -> None:
        log = self._log(info.space, writing=True)
        header = Header(
            "commits", secrets.token_hex(16), info.space, info, None if reads is None else [*reads]
        )
        with log.lock, blaming_the_disk():
            at, now = self._ask(
                [log], lambda replica: (log.position(), replica.describe(info.space))
            )
            self._enrol(log, info.space)
            pieces = self._noting_guests(info.space, pieces)
            is_ours = (now.version if now else 0) == onto and (
                slots.replace(log, at, header._replace(kind="snapshot"), pieces)
                if replace
                else slots.append(log, at, header, objects.encode(header, pieces))
            )
        if not is_ours:
            raise ConflictError("The target was written to during the copy.")

    def _noting_guests(self, space: Space, pieces: Iterable[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            self._orgs.add_guests(space, [piece.author.org])
            yield piece

    def _erase(self, space: Space, work: Callable[..., T], *arguments: Any, **how: bool) -> T:
        log = self._log(space, writing=True)

        def on_replica(connection: Connection) -> T:
            return work(log.replica.database, connection, space, *arguments)

        return self._mending(partial(slots.erase, log, on_replica, **how))

    def redact(
        self, space: Space, reaches: Collection[Reach], erasure: Erasure, author: Author, at: int
    ) -> Sequence[str]:
        return self._erase(space, erasures.redact, reaches, erasure, author, at, fence=True)

    def anonymise(self, space: Space, org: str, user: str | None) -> int:
        return self._erase(space, erasures.anonymise, org, user)

    def purged_at(self, space: Space) -> int:
        self._open()
        found = self._bucket.get(f"purged/{space.digest()}")
        return int(found.body.read()) if found else 0

    def purge(self, space: Space, at: int) -> None:
        def note(time: int) -> None:
            self._bucket.put(f"purged/{space.digest()}", b"%d" % time)

        def work(*arguments: Any) -> None:
            if (last := erasures.purge(*arguments)) > at:
                note(last)

        self._open(writing=True)
        note(at)
        self._orgs.add(space)  # Afterwards, its log no longer says whose it is.
        self._erase(space, work, needs_history=False)

    def prune(self, space: Space, before: int) -> int:
        return self._erase(space, erasures.prune, before)

    def scrub(self, spaces: Collection[Space]) -> None:
        """Old slots hold what the tables no longer do, such as a dropped proposal."""
        for space in spaces:
            log = self._log(space, writing=True)
            self._mending(partial(slots.erase, log, lambda connection: None, always=True))
        # A purge that was cut short has left a space with no name, which no caller can ask for.
        replica = self._open(writing=True)
        if epochs := {name: epoch for name, epoch in replica.epochs().items() if epoch}:
            done = checkpoints.erased_epochs(self._bucket.keys(checkpoints.ERASED))
            for name in (name for name, epoch in epochs.items() if epoch > done.get(name, 0)):
                checkpoints.scrub(self._named(name))

    def raise_format(self, version: int) -> None:
        require_known(version)
        if self.stored_format() >= version:
            return
        self._open(writing=True)
        while (found := self._check_format()).version < version:
            format_file.replace(self._bucket, found, version)

    def setup(self) -> None:
        self._open(writing=True)

    def close(self) -> None:
        self._renew()
        if self._replica is not None:
            self._replica.close()

"""Opening a bucket, and bringing its replica up to date before each question."""

import math
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from vfs.backends._s3 import checkpoints, format_file, history, org_index
from vfs.backends._s3.bucket import Bucket, in_parallel
from vfs.backends._s3.log import Log
from vfs.backends._s3.probe import check_conditional_writes
from vfs.backends._s3.replica import BrokenReplicaError, Position, Replica
from vfs.errors import ConfigurationError, StoreError, VfsError
from vfs.store import (
    ProposalQuery,
    Space,
    Store,
    operation_began,
)
from vfs.store._format import FIRST_FORMAT

T = TypeVar("T")

_RECHECK_SECONDS = 300.0
_RECHECK_FORMAT_SECONDS = 1.0  # while writing
TRIES = 3

#: The logs that the running change reads without asking the bucket, and where each was.
_presumed: ContextVar[dict[Log, Position]] = ContextVar("vfs_presumed")


@contextmanager
def blaming_the_disk() -> Iterator[None]:
    """The bucket's errors are ours already, so any other is from a temporary file."""
    try:
        yield
    except OSError as error:
        if isinstance(error, VfsError):
            raise
        raise StoreError(
            f"Cannot use this machine's disk: {error}. Free some space, or set TMPDIR."
        ) from None


class ReplicatedStore(Store):
    """The half of `S3Store` that keeps the connection, the logs and the replica."""

    def __init__(self, url: str, *, client: Any = None) -> None:
        parts = urlsplit(url)
        options = dict(parse_qsl(parts.query))
        unknown = options.keys() - {"endpoint_url", "region", "cache", "timeout"}
        if unknown or not parts.netloc or "@" in parts.netloc + options.get("endpoint_url", ""):
            raise ConfigurationError(
                "An S3 URL is s3://bucket/prefix, with at most endpoint_url, region, cache and "
                "timeout. Credentials come from boto3's usual places."
            )
        if parts.netloc.endswith(("--x-s3", "--xa-s3")):
            raise ConfigurationError(
                f"{parts.netloc} is a directory bucket, which cannot list keys in order "
                "(StartAfter). Use a general purpose bucket."
            )
        try:
            self._timeout = float(options.get("timeout", 30))
        except ValueError:
            self._timeout = math.nan
        if not 0 < self._timeout < math.inf:
            raise ConfigurationError("timeout in the URL must be a number of seconds above 0.")
        self._name, self._options, self._client = parts.netloc, options, client
        self._prefix = "".join(f"{s}/" for s in unquote(parts.path).split("/") if s)
        query = f"?{urlencode(options, safe=':/')}" if options else ""
        self._url = f"s3://{parts.netloc}{parts.path.rstrip('/')}{query}"
        self._pid = 0
        self._renew()

    def _renew(self) -> None:
        """Locks and sockets do not survive a fork."""
        if self._pid == os.getpid():
            return
        given = {
            "endpoint_url": self._options.get("endpoint_url"),
            "region_name": self._options.get("region"),
        }
        settings = {name: value for name, value in given.items() if value}
        self._bucket = Bucket(
            self._url, self._name, self._prefix, settings, self._timeout, self._client
        )
        self._lock = threading.RLock()
        self._logs: dict[str, Log] = {}
        self._orgs = org_index.OrgIndex(self._bucket)
        self._replica: Replica | None = None
        self._id: str | None = None
        self._shared_until = float("inf")  # with the first release
        self._checked_at = self._format_read_at = -float("inf")
        self._may_write = False
        self._pid = os.getpid()

    @property
    def url(self) -> str:
        return self._url

    def _open(self, *, writing: bool = False) -> Replica:
        self._renew()
        is_due = time.monotonic() - self._checked_at > _RECHECK_SECONDS
        if self._replica is None or is_due or (writing and not self._may_write):
            with self._lock:
                if time.monotonic() - self._checked_at > _RECHECK_SECONDS:
                    self._check_format()
                    self._replica = self._replica or self._new_replica()
                    self._replica.claim_folder()
                    self._mending(self._hear_of_erasures)
                    self._checked_at = time.monotonic()
                if writing and not self._may_write:
                    check_conditional_writes(self._bucket, race=False)
                    self._may_write = True
        if writing:
            self._recheck_format()
        assert self._replica is not None
        return self._replica

    def _check_format(self) -> format_file.FormatFile:
        began = time.monotonic()
        while (found := format_file.read(self._bucket)) is None:
            check_conditional_writes(self._bucket, race=True)
            self._may_write = True
            format_file.create(self._bucket)
        self._format, self._format_read_at = found.version, began
        if self._id not in (None, found.id):  # The bucket was emptied.
            self._orgs, self._shared_until = org_index.OrgIndex(self._bucket), float("inf")
        self._id = found.id
        if found.version > FIRST_FORMAT:  # Its running processes take a while to notice.
            self._shared_until = min(self._shared_until, began + 2 * _RECHECK_SECONDS)
        return found

    def _recheck_format(self) -> None:
        if time.monotonic() - self._format_read_at > _RECHECK_FORMAT_SECONDS:
            self._check_format()

    @property
    def _local_folder(self) -> Path | None:
        import platformdirs

        cache = self._options.get("cache") or str(platformdirs.user_cache_path("vfs"))
        return None if cache == "none" else Path(cache).expanduser().absolute()

    def _new_replica(self) -> Replica:
        of = f"{self._bucket.client.meta.endpoint_url} {self._name} {self._prefix}"
        return Replica(self._local_folder, of, self._timeout)

    def _hear_of_erasures(self) -> None:
        """A purged space is never read again, so its log alone would not tell this replica."""
        assert self._replica is not None
        if held := self._replica.epochs():
            for name, epoch in checkpoints.erased_epochs(
                self._bucket.keys(checkpoints.ERASED)
            ).items():
                if epoch > held.get(name, epoch):
                    self._named(name).catch_up()

    def _named(self, name: str) -> Log:
        assert self._replica is not None
        return self._logs.get(name) or self._logs.setdefault(
            name, Log(self._bucket, self._replica, name)
        )

    def _log(self, space: Space, *, writing: bool = False) -> Log:
        self._open(writing=writing)
        return self._named(space.digest())

    def _enrol(self, log: Log, space: Space) -> None:
        """Put a space in its org's index before its first slot, so that no crash leaves it out."""
        if self._mending(log.position).space is None:
            self._orgs.add(space)

    def _mending(self, work: Callable[[], T]) -> T:
        with blaming_the_disk():
            for _ in range(TRIES):
                try:
                    return work()
                except BrokenReplicaError:
                    assert self._replica is not None
                    self._replica.destroy()
                    for log in list(self._logs.values()):
                        log.distrust()
            return work()

    def _ask(self, logs: Sequence[Log], question: Callable[[Replica], T]) -> T:
        replica, began = self._open(), operation_began()

        def attempt() -> T:
            while True:
                presumed = _presumed.get({})
                due = (log for log in logs if not log.is_current(began))
                asked = (log for log in due if log not in presumed or not log.is_trusted)
                in_parallel(lambda log: log.follow(began), asked)
                # A deleted replica starts again from nothing, and must not answer until it has
                # caught up. Only a new connection can lead to a new file.
                opened = replica.connections_opened
                if behind := [log for log in logs if log.reached > log.position().slot]:
                    for log in behind:
                        log.distrust()
                    continue
                answer = question(replica)
                if replica.connections_opened == opened:
                    return answer

        return self._mending(attempt)

    def _read(self, space: Space, question: Callable[[Replica], T]) -> T:
        return self._ask([self._log(space)], question)

    def _read_history(
        self, space: Space, question: Callable[[Replica], T], is_whole: Callable[[T, int], bool]
    ) -> T:
        """`is_whole` says whether an answer stands, if history is missing up to that version."""
        log = self._log(space)

        def ask(replica: Replica) -> T:
            while True:
                start, answer = log.start(), question(replica)
                if start == log.start() and (not start.version or is_whole(answer, start.version)):
                    return answer
                history.fetch(log)

        return self._ask([log], ask)

    def _all_logs(self) -> Sequence[Log]:
        replica = self._open()
        return self._named_together(
            org_index.all_names(self._bucket), self._mending(replica.epochs)
        )

    def _logs_of(self, *orgs: str) -> Sequence[Log]:
        replica = self._open()
        listed = self._orgs.owned_by(orgs, is_shared=time.monotonic() < self._shared_until)
        held = self._mending(lambda: [i.space.digest() for o in orgs for i in replica.spaces(o)])
        return self._named_together(listed, held)

    def _logs_in(self, query: ProposalQuery) -> Sequence[Log]:
        if query.space is not None:
            return [self._log(query.space)]
        return self._all_logs() if query.org is None else self._logs_of(query.org, "")

    def _named_together(self, listed: Collection[str], held: Collection[str]) -> Sequence[Log]:
        """A log that only the replica knows may be from before the bucket was emptied."""
        for name in {*held} - {*listed}:
            self._named(name).distrust()
        return [self._named(name) for name in sorted({*listed, *held})]

    def _optimistically(self, space: Space, change: Callable[[], T]) -> T:
        """Winning the next slot proves that the replica was current, so a PUT is enough."""
        log = self._log(space)
        if not log.is_trusted:
            return change()
        at = self._mending(log.position)
        token = _presumed.set(presumed := {log: at})

        def was_misled() -> bool:
            """A change that came to no commit has proved nothing."""
            return (
                presumed.pop(log, None) is not None
                and self._ask([log], lambda _: log.position()) != at
            )

        try:
            result = change()
        except VfsError:
            if not was_misled():
                raise
        else:
            if not was_misled():
                return result
        finally:
            _presumed.reset(token)
        return change()

    def _end_presumption(self, log: Log) -> Position | None:
        """Return where the running change took the log to be without asking, if it did."""
        return _presumed.get({}).pop(log, None)

"""Adding to a log: commits, and snapshots that erase."""

import itertools
import logging
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import IO, TypeVar

from vfs.backends._s3 import checkpoints, current_files, history, objects
from vfs.backends._s3.bucket import Object, back_off
from vfs.backends._s3.log import Log
from vfs.backends._s3.objects import Header, Pack
from vfs.backends._s3.replica import Position
from vfs.backends._sql import commits, transfer
from vfs.backends._sql.database import Connection
from vfs.errors import ConflictError, StoreUnavailableError
from vfs.store import Commit, Delta, Piece, Space, operation_began

T = TypeVar("T")

_log = logging.getLogger("vfs.backends")

_HOLD_SECONDS = 20.0
_SNAPSHOT_TRIES = 8


def commit(
    log: Log, space: Space, change: Commit, epochs: Mapping[Log, int], presumed: Position | None
) -> int:
    """The replica checks the preconditions, and the slot proves that it was not out of date.

    A change that was made from a `presumed` position, without asking, takes only the next slot.
    """

    def rehearse(connection: Connection) -> tuple[Position, Piece]:
        head = commits.lock_or_add(log.replica.database, connection, space)
        sizes = commits.current_sizes(connection, head, change.expected)
        version = commits.apply(connection, space, head, change)
        deltas = []
        for c in sorted(change.changes):
            extends = c.extends and space.keeps_history_of(c.path)
            data = c.content[sizes[c.path] :] if extends else c.content
            deltas.append(
                Delta(c.path, c.action, c.kind, len(c.content), c.other_path, extends, data)
            )
        piece = Piece(version, max(change.at, head.at + 1), change.token, change.author, deltas)
        return log.replica.position(log.name, connection), piece

    deadline = time.monotonic() + log.bucket.timeout
    with _holding({log, *epochs}):
        if presumed is None or not log.is_trusted or change.max_bytes is not None:
            log.follow(operation_began())
        epoch = epochs.get(log, log.position().epoch)
        for attempt in itertools.count():
            _wait_while_held(log)
            if log.position().slot < log.reached:  # the replica was deleted
                log.catch_up()
            at, piece = log.replica.rehearse(rehearse)
            if presumed not in (None, at):
                raise ConflictError("The space was changed by someone else in the meantime.")
            others = (other for other in epochs if other is not log)
            if at.epoch != epoch or any(_latest_epoch(other) != epochs[other] for other in others):
                raise commits.erased_meanwhile()
            header = Header("commits", secrets.token_hex(16), space)
            if append(log, at, header, objects.encode(header, [piece])):
                return piece.version
            if attempt and time.monotonic() > deadline:  # One slow loss is not a busy space.
                break
            back_off(attempt - 3)
            log.catch_up()
    raise StoreUnavailableError(f"Other writers kept {log.bucket.url} too busy. Try again.")


@contextmanager
def _holding(logs: Iterable[Log]) -> Iterator[None]:
    """Every thread takes the locks in one order, so that no two wait for each other."""
    with ExitStack() as stack:
        for log in sorted(logs, key=lambda log: log.name):
            stack.enter_context(log.lock)
        yield


def _latest_epoch(log: Log) -> int:
    log.catch_up()
    return log.position().epoch


def append(log: Log, at: Position, header: Header, body: IO[bytes]) -> bool:
    """Return whether the slot after `at` became ours. A later failure must not hide that."""
    if (etag := log.claim(at, header, body)) is None:
        return False
    log.reached = at.slot + 1
    try:
        if header.kind == "snapshot":
            log.catch_up()
        else:
            slot = Object(body, etag, body.seek(0, 2))
            log.apply(at, header, objects.decode(log.key(log.reached), body)[1], slot)
            if log.reached % checkpoints.CHECKPOINT_SLOTS == 0:
                checkpoints.write_checkpoint(log)
        if header.kind != "hold":
            current_files.save_if_due(log)
    except OSError as error:  # the store's, or the local disk's
        log.distrust()
        _log.info("A commit is saved, and the upkeep after it was put off: %s", error)
    return True


def _wait_while_held(log: Log) -> None:
    held, deadline = log.position(), time.monotonic() + min(_HOLD_SECONDS, log.bucket.timeout / 2)
    while held.is_held and log.position() == held and time.monotonic() < deadline:
        time.sleep(0.05)
        log.catch_up()


def erase(
    log: Log,
    work: Callable[[Connection], T],
    *,
    always: bool = False,
    fence: bool = False,
    needs_history: bool = True,
) -> T:
    """Rehearse an erasure on the replica, and commit what it leaves as a snapshot.

    The log never holds the erased text or a description of it, and a crash leaves all or nothing.
    With `fence`, a slot is taken even if nothing changes. A writer that is about to copy the text
    here from another space then loses its slot, and checks that space's epoch again.
    """

    def rehearse(
        connection: Connection,
    ) -> tuple[T, Position, Header | None, list[tuple[Pack, IO[bytes]]]] | None:
        if needs_history and log.replica.start(log.name, connection).version:
            return None
        before = checkpoints.snapshot_of(log, connection)[1]
        result = work(connection)
        at, after = checkpoints.snapshot_of(log, connection)
        if after == before and not (always and at.slot > at.epoch):
            return result, at, None, []
        if (info := after.info) is None:
            return result, at, after, []
        pieces = transfer.export(connection.run, info.space, 0, info.version)
        return result, at, after, [checkpoints.new_pack(pieces, at.slot + 1, info.version, at.slot)]

    with log.lock:
        for attempt in range(_SNAPSHOT_TRIES):
            log.catch_up()
            if needs_history:
                history.fetch(log)
            if attempt:  # a snapshot is slow to make, and would never win against busy writers
                _hold(log)
            if (rehearsed := log.replica.rehearse(rehearse)) is None:
                continue  # The replica was deleted, and has started again.
            result, at, header, packs = rehearsed
            if at.slot < log.reached:
                continue
            if _snapshot(log, at, header, packs) if header else not fence or _fence(log, at):
                if log.position().epoch:
                    checkpoints.scrub(log)
                return result
    raise StoreUnavailableError(f"Other writers kept {log.bucket.url} too busy. Run it again.")


def replace(log: Log, at: Position, header: Header, pieces: Iterable[Piece]) -> bool:
    assert header.info is not None
    pack = checkpoints.new_pack(pieces, at.slot + 1, header.info.version, 1)
    if is_ours := _snapshot(log, at, header, [pack]):
        checkpoints.scrub(log)
    return is_ours


def _snapshot(log: Log, at: Position, header: Header, packs: list[tuple[Pack, IO[bytes]]]) -> bool:
    for pack, body in packs:
        log.bucket.put(log.folder + pack.key, body)
    header = header._replace(id=secrets.token_hex(16), packs=tuple(pack for pack, _ in packs))
    if append(log, at, header, objects.encode(header)):
        log.catch_up()
        return True
    for pack, _ in packs:
        log.bucket.delete(log.folder + pack.key)
    return False


def _fence(log: Log, at: Position) -> bool:
    header = Header("nothing", secrets.token_hex(16))
    return append(log, at, header, objects.encode(header))


def _hold(log: Log) -> None:
    deadline = time.monotonic() + log.bucket.timeout
    header = Header("hold", secrets.token_hex(16))
    while (
        not append(log, log.position(), header, objects.encode(header))
        and time.monotonic() < deadline
    ):
        log.catch_up()

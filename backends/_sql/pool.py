"""A small connection pool that is emptied before the process forks.

SQLAlchemy's pools can only forget connections after a fork. That is too late for SQLite, whose
child would believe that it holds the parent's file locks.

Threads that must wait are served in the order that they came, so that under load none starves.
A server admits few clients, so a process keeps few idle connections to servers, and not for long.
"""

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from vfs.backends._sql.dialect import RawConnection
from vfs.errors import StoreUnavailableError

_IDLE_SECONDS = 60.0
_MOST_IDLE = 20  # in all other pools together, when one has to connect


class _Idle(NamedTuple):
    connection: RawConnection
    since: float


class Pool:
    def __init__(
        self, connect: Callable[[], RawConnection], size: int, timeout: float, *, to_server: bool
    ) -> None:
        self._to_server = to_server
        self._connect = connect
        self._size = size
        self._timeout = timeout
        self._idle: list[_Idle] = []  # the longest idle first
        self._reset()
        weakref.finalize(self, _close_all, self._idle)
        with _forking:
            _pools.add(self)

    def _reset(self) -> None:
        self._lock = threading.RLock()
        self._drained = threading.Condition(self._lock)
        self._waiting: deque[threading.Event] = deque()
        self._busy = 0
        self._paused = False

    def take(self) -> RawConnection:
        if self._to_server:
            # The sweeper misses these while the process is frozen, as a serverless one is.
            self._close_idle(time.monotonic() - _IDLE_SECONDS)
            if not self._idle:
                _close_spare()
        self._take_place()
        with self._lock:
            connection = self._idle.pop().connection if self._idle else None
        try:
            if connection is not None and not connection.is_current():
                _close(connection)
                self.clear()
                connection = None
            return connection or self._connect()
        except BaseException:
            self._release(None)
            raise

    def give_back(self, connection: RawConnection, *, usable: bool) -> None:
        if not usable:
            _close(connection)
        self._release(connection if usable else None)
        if self._to_server:
            _sweeper.schedule()

    def clear(self) -> None:
        with self._lock:
            _close_all(self._idle)

    def most_stale(self) -> int:
        """Return how many bad connections can come in a row. Here the first clears the rest."""
        return 1

    def _close_idle(self, since: float) -> None:
        """Close the connections that have been idle since that time or longer."""
        with self._lock:
            while self._idle and self._idle[0].since <= since:
                _close(self._idle.pop(0).connection)

    def _take_place(self) -> None:
        with self._lock:
            if self._has_room():  # and so nobody is waiting
                self._busy += 1
                return
            self._waiting.append(admitted := threading.Event())
        try:
            if not admitted.wait(self._timeout):
                raise StoreUnavailableError(
                    f"All {self._size} connections stayed busy for {self._timeout:g} s. "
                    "Raise pool_size or timeout."
                )
        except BaseException:
            with self._lock:
                if admitted.is_set():
                    self._release(None)
                else:
                    self._waiting.remove(admitted)
            raise

    def _has_room(self) -> bool:
        return self._busy < self._size and not self._paused

    def _admit(self) -> None:
        while self._waiting and self._has_room():
            self._busy += 1
            self._waiting.popleft().set()

    def _release(self, connection: RawConnection | None) -> None:
        with self._lock:
            self._busy -= 1
            if connection is not None:
                self._idle.append(_Idle(connection, time.monotonic()))
            if self._paused:
                self._drained.notify_all()
            self._admit()

    def _pause(self) -> None:
        with self._lock:
            self._paused = True
            self._drained.wait_for(lambda: self._busy == 0, self._timeout)
            _close_all(self._idle)

    def _resume(self) -> None:
        with self._lock:
            self._paused = False
            self._admit()


def _close(connection: RawConnection) -> None:
    with suppress(Exception):
        connection.close()


def _close_all(idle: list[_Idle]) -> None:
    while idle:
        _close(idle.pop().connection)


def _close_spare() -> bool:
    """Close what has been idle too long or is too much, and return whether any may remain."""
    if not _forking.acquire(blocking=False):  # A fork may be waiting for this very thread.
        return True
    try:
        pools = [pool for pool in _pools if pool._to_server]
        times = sorted(idle.since for pool in pools for idle in pool._idle.copy())
        since = max([time.monotonic() - _IDLE_SECONDS, *times[:-_MOST_IDLE]])
        for pool in pools:
            pool._close_idle(since)
        return any(pool._idle for pool in pools)
    finally:
        _forking.release()


class _Sweeper:
    """Has a thread only while some connection is idle. Two at once would do no harm."""

    def __init__(self) -> None:
        self._timer: threading.Timer | None = None

    def schedule(self) -> None:
        if self._timer is None:
            self._timer = timer = threading.Timer(_IDLE_SECONDS, self._sweep)
            timer.daemon = True
            with suppress(RuntimeError):  # No thread can start while Python is exiting.
                timer.start()

    def forget(self) -> None:
        self._timer = None

    def _sweep(self) -> None:
        self.forget()
        if _close_spare():
            self.schedule()


_sweeper = _Sweeper()
_pools: weakref.WeakSet[Pool] = weakref.WeakSet()
_forking = threading.Lock()


def _before_fork() -> None:
    _forking.acquire()
    for pool in _pools:
        pool._pause()


def _after_fork(action: Callable[[Pool], None]) -> None:
    _sweeper.forget()  # Nothing is idle now, and a child lacks the thread.
    for pool in _pools:
        action(pool)
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(Pool._resume),
        after_in_child=lambda: _after_fork(Pool._reset),
    )

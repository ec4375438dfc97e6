"""Three processes that follow the writers: a feed reader, a webhook's worker and its receiver."""

import multiprocessing
import os
import socket
import threading
import time
from collections.abc import MutableSequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

import vfs
from tests.receiver import Receiver
from vfs._feed import events
from vfs.errors import ConflictError, StoreError

ROLES = ("reader", "worker", "receiver")
_POLL_SECONDS = 0.3

Event = dict[str, Any]


class Times(NamedTuple):
    """Shared by all processes, so that gc can keep the history that a follower has yet to read."""

    began: MutableSequence[float]  # each writer's current call
    heard: MutableSequence[float]  # the reader and the worker have passed on all before this

    @classmethod
    def shared(cls, writers: int) -> "Times":
        now = time.monotonic()
        return cls(*(multiprocessing.RawArray("d", [now] * count) for count in (writers, 2)))


class Followers:
    """The reader's cursor and the receiver's socket are kept here, so they outlast each kill."""

    def __init__(self, url: str, environment: dict[str, str], times: Times, skips: bool) -> None:
        self._common, self._times = (url, environment, times, skips), times
        self._socket = socket.create_server(("127.0.0.1", 0))
        self._admin = admin = vfs.admin(url)
        self._cursor = admin.changes(None).cursor
        address = f"http://127.0.0.1:{self._socket.getsockname()[1]}/"
        _, self._secret = admin.webhooks.add(address, org=None)
        admin.store.close()  # or it would hold files that the checker reads as raw bytes
        self._running: dict[str, tuple[BaseProcess, threading.Thread]] = {}
        self.heard: dict[str, list[Event]] = {"reader": [], "receiver": []}
        self.crashes: list[str] = []  # which a restart would otherwise hide

    def restart(self, role: str) -> None:
        self._kill(role)
        context = multiprocessing.get_context("forkserver")
        ours, theirs = context.Pipe(duplex=False)
        work, *arguments = {
            "reader": (_read, *self._common, self._cursor),
            "worker": (_deliver, *self._common),
            "receiver": (_receive, self._socket, self._secret),
        }[role]
        (process := context.Process(target=work, args=(theirs, *arguments))).start()
        theirs.close()
        (listener := threading.Thread(target=self._listen, args=(role, ours))).start()
        self._running[role] = process, listener

    def catch_up(self, patience: float) -> list[str]:
        """Call it once the writers have stopped."""
        now = time.monotonic()
        self._times.began[:] = [now] * len(self._times.began)
        while min(self._times.heard) < now:
            dead = [role for role, (process, _) in self._running.items() if not process.is_alive()]
            if dead or time.monotonic() > now + patience:
                return [f"never caught up: {dead} crashed, {self._admin.webhooks.list()}"]
            time.sleep(0.02)
        return []

    def stop(self) -> None:
        for role in ROLES:
            self._kill(role)
        self._socket.close()

    def _kill(self, role: str) -> None:
        if role in self._running:
            process, listener = self._running.pop(role)
            if not process.is_alive():
                self.crashes.append(f"the {role} crashed, and its traceback is above")
            process.kill()
            process.join()
            listener.join()

    def _listen(self, role: str, log: Connection) -> None:
        with log, suppress(EOFError, OSError):  # the second, if it was killed as it wrote
            while True:
                heard, cursor = log.recv()
                self.heard[role] += heard
                self._cursor = cursor or self._cursor


def _open(url: str, environment: dict[str, str], skips: bool) -> vfs.Admin:
    os.environ.update(environment)
    if skips:
        whole = events._of_commit
        events._of_commit = lambda *given: whole(*given) if given[1][0].version % 2 else ()
    return vfs.admin(url)


def _rest(began: float) -> None:
    """A poll of a whole bucket is slow, and must leave the writers most of the machine."""
    time.sleep(min(max(_POLL_SECONDS, 4 * (time.monotonic() - began)), 2))


def _read(
    log: Connection, url: str, environment: dict[str, str], times: Times, skips: bool, cursor: str
) -> None:
    admin = _open(url, environment, skips)
    while True:
        settled, began = min(times.began), time.monotonic()
        with suppress(StoreError, ConflictError):
            page = admin.changes(None, cursor, limit=50)
            log.send((vfs.to_json(page.events), cursor := page.cursor))
            if page.has_more:
                continue
            times.heard[0] = settled
        _rest(began)


def _deliver(
    _: Connection, url: str, environment: dict[str, str], times: Times, skips: bool
) -> None:
    webhooks = _open(url, environment, skips).webhooks
    while True:
        settled, began = min(times.began), time.monotonic()
        with suppress(StoreError, ConflictError):
            before = webhooks.list()
            webhooks.deliver()
            if all(hook.status == "active" for hook in (*before, *webhooks.list())):
                times.heard[1] = settled
        _rest(began)


def _receive(log: Connection, listening: socket.socket, secret: str) -> None:
    def answer(event: Event) -> int:
        with one_at_a_time:
            log.send(([event], None))
        return 204

    receiver, one_at_a_time = Receiver(listening), threading.Lock()
    receiver.secret, receiver.answer = secret, answer
    receiver.handle_error = lambda *_: None  # a killed worker leaves half a request
    receiver.serve_forever()

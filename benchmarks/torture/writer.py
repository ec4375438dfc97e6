"""One process that changes and reads a memory, and reports each call as it begins and ends."""

import itertools
import os
import random
import time
import zlib
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Literal

import vfs
from vfs.agent_tools import Toolkit
from vfs.backends._sql import commits
from vfs.errors import CommitOutcomeUnknownError, ConflictError, NotFoundError, StoreError

MARK = "op-"  # starts every id, and so is in every commit
END = "END\n"
FILES = {
    "append": [f"/appended/{n}.md" for n in range(3)],
    "edit": [f"/edited/{n}.md" for n in range(3)],
    "approve": [f"/reviewed/{n}.md" for n in range(3)],
    "transact": ["/pair/a.md"],
}
TWIN = "/pair/b.md"  # which every transaction changes too
MOVING = "/moving"
LISTS = [path for paths in FILES.values() for path in paths]


@dataclass(frozen=True)
class Call:
    id: str
    kind: str
    path: str
    began: float
    #: It stays unknown if the writer is killed, or is told that the store cannot say.
    outcome: Literal["done", "refused", "unknown", "crashed"] = "unknown"
    ended: float | None = None
    saw: object = None  # what a read gave, or an error's text


def ids_in(content: bytes) -> list[str]:
    return [line for line in content.decode().splitlines() if line.startswith(MARK)]


def digest(ids: list[str]) -> tuple[int, int]:
    return len(ids), zlib.crc32(" ".join(ids).encode())


def prepare(url: str) -> None:
    files = {path: END.encode() for path in [*LISTS, TWIN, f"{MOVING}/first.md"]}
    with vfs.connect(url) as ws:
        ws.fs.pipe(files)


class Writer:
    def __init__(self, url: str) -> None:
        self._ws, self._reviewed = vfs.connect(url, review=False), vfs.connect(url)

    def append(self, id: str, path: str) -> None:
        self._tool(self._ws, "append", id, path=path, content=f"{id}\n")

    def edit(self, id: str, path: str) -> None:
        self._tool(self._ws, "edit", id, path=path, old=END, new=f"{id}\n{END}")

    def approve(self, id: str, path: str) -> None:
        proposal = self._tool(self._reviewed, "append", id, path=path, content=f"{id}\n")
        self._reviewed.review.approve(proposal)

    def transact(self, id: str, path: str) -> None:
        with (fs := self._ws.fs).transaction:
            for each in (path, TWIN):
                fs.pipe_file(each, fs.cat_file(each) + f"{id}\n".encode())

    def move(self, id: str, _: str) -> None:
        (now,) = self._ws.fs.ls(MOVING, detail=False)
        try:
            self._ws.fs.mv(now, f"{MOVING}/{id}.md")
        except NotFoundError:
            raise ConflictError("Another writer moved it first.") from None

    def read(self, _: str, path: str) -> tuple[int, int]:
        return digest(ids_in(self._ws.fs.cat_file(path)))

    def index(self, id: str, _: str) -> None:
        """So that the faults also fall on the upkeep of both indexes."""
        self._tool(self._ws, "grep", id, pattern=id)
        self._ws.search(id)

    def _tool(self, ws: vfs.Workspace, name: str, id: str, **arguments: str) -> str:
        result = Toolkit(ws, id).call(name, **arguments)
        if not result.ok:
            raise ConflictError(result.text)
        return str(result.proposal_id)


_WEIGHTS = {
    "append": 20,
    "edit": 20,
    "approve": 12,
    "transact": 12,
    "move": 12,
    "read": 23,
    "index": 1,
}


def work(
    url: str, name: str, environment: dict[str, str], log: Connection, is_broken: bool
) -> None:
    os.environ.update(environment)
    if is_broken:
        commits._check = lambda *_: 0  # the version check, to show that the checker can fail
    rng, writer = random.Random(name), Writer(url)
    for number in itertools.count():
        (kind,) = rng.choices([*_WEIGHTS], [*_WEIGHTS.values()])
        path = rng.choice(FILES.get(kind, LISTS))
        log.send(call := Call(f"{MARK}{name}n{number}z", kind, path, time.monotonic()))
        try:
            outcome, saw = "done", getattr(writer, kind)(call.id, path)
        except CommitOutcomeUnknownError as error:
            outcome, saw = "unknown", repr(error)
        except (StoreError, ConflictError) as error:
            outcome, saw = "refused", repr(error)
        except Exception as error:
            outcome, saw = "crashed", repr(error)
        log.send(replace(call, outcome=outcome, saw=saw, ended=time.monotonic()))
        time.sleep(0.02 * (outcome != "done"))

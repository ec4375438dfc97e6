"""No lost update, among threads, tasks and processes."""

import asyncio
import contextlib
import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

import pytest

import vfs
from vfs import errors
from vfs.testing._base import Connect, Fixtures, agent, files

_WRITERS = 8


def in_threads(work: Callable[[int], Any], count: int = _WRITERS) -> list[Any]:
    """Start `work` in several threads at once. A `VfsError` is returned as a result."""
    ready = threading.Barrier(count)

    def run(number: int) -> Any:
        ready.wait()
        try:
            return work(number)
        except vfs.VfsError as error:
            return error

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def _edit_and_append(ws: vfs.Workspace, writer: int, count: int) -> int:
    view = agent(ws, f"c-{writer}")
    acknowledged = 0
    for step in range(count):
        name = f"{writer}.{step}"
        acknowledged += len(
            view.edit("/edits", f"todo {name};", f"done {name};", False, None).paths
        )
        acknowledged += len(view.append("/appends", f"{name}\n", None).paths)
    return acknowledged


class ConcurrencyTests(Fixtures):
    #: How many edits, and appends, each of eight processes makes to one file.
    edits_per_process = 50

    def test_eight_processes_lose_no_edit_and_no_append(self, ws: vfs.Workspace) -> None:
        count = self.edits_per_process
        names = [f"{writer}.{step}" for writer in range(_WRITERS) for step in range(count)]
        ws.fs.write_text("/edits", "".join(f"todo {name};\n" for name in names))
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(_WRITERS, mp_context=context) as pool:
            jobs = [pool.submit(_edit_and_append, ws, writer, count) for writer in range(_WRITERS)]
            assert sum(job.result() for job in jobs) == 2 * len(names)
        assert ws.fs.read_text("/edits") == "".join(f"done {name};\n" for name in names)
        assert sorted(ws.fs.read_text("/appends").split()) == sorted(names)
        assert sorted(v.version for v in ws.history()) == list(range(1, 2 * len(names) + 2))

    def test_exclusive_creation_has_one_winner(self, ws: vfs.Workspace) -> None:
        results = in_threads(lambda n: ws.fs.pipe_file("/d/lock", bytes([n]), mode="create"))
        assert sum(isinstance(result, FileExistsError) for result in results) == _WRITERS - 1
        assert ws.fs.cat("/d/lock") == bytes([results.index(None)])

    def test_a_race_never_makes_a_name_both_file_and_folder(self, ws: vfs.Workspace) -> None:
        def work(number: int) -> None:
            for step in range(6):
                with contextlib.suppress(IsADirectoryError, NotADirectoryError, FileNotFoundError):
                    if (number + step) % 3:
                        ws.fs.pipe("/x" if (number + step) % 3 == 1 else f"/x/{number}", b"")
                    else:
                        ws.fs.rm("/x", recursive=True)
                    with ws.fs.transaction:
                        seen = ws.fs.cat(["/x", f"/x/{number}"], on_error="omit")
                    assert len(seen) < 2

        assert in_threads(work, 4) == [None] * 4
        assert all(ws.fs.isdir("/x") for path in ws.fs.find("/") if path != "/x")

    def test_readers_never_see_half_a_transaction(self, ws: vfs.Workspace) -> None:
        ws.fs.pipe({"/left": b"100", "/right": b"0"})

        def work(number: int) -> set[int]:
            totals, moved = set(), 0
            while moved < 5:
                totals.add(sum(map(int, ws.fs.cat(["/left", "/right"]).values())))
                with contextlib.suppress(errors.ConflictError):
                    with ws.fs.transaction:
                        for path, change in (("/left", -1), ("/right", 1)):
                            ws.fs.pipe(path, b"%d" % (int(ws.fs.cat(path)) + change))
                    moved += 1
            return totals

        assert in_threads(work, 4) == [{100}] * 4
        assert files(ws) == {"/left": b"80", "/right": b"20"}

    def test_a_write_over_an_unseen_change_is_refused(self, connect: Connect) -> None:
        ws = connect()
        ws.fs.pipe("/a", b"one\n")
        agent(ws).read("/a")
        ws.fs.pipe("/a", b"one\ntwo\n")
        agent(ws).edit("/a", "one", "1", False, None)
        with pytest.raises(errors.ConflictError):
            agent(connect()).write("/a", "1\n", None)
        assert agent(ws).read("/a").content == b"1\ntwo\n"
        agent(ws).write("/a", "informed\n", None)
        assert ws.fs.cat("/a") == b"informed\n"

    @pytest.mark.asyncio
    async def test_tasks_lose_no_append(self, ws: vfs.Workspace) -> None:
        await asyncio.gather(*(ws.fs._pipe_file("/a", bytes([n]), "append") for n in range(20)))
        assert sorted(await ws.fs._cat_file("/a")) == list(range(20))

    @pytest.mark.asyncio
    async def test_a_cancelled_call_commits_wholly_or_not_at_all(self, ws: vfs.Workspace) -> None:
        for step in range(8):
            task = asyncio.create_task(ws.fs._pipe({f"/{step}/{n}": b"x" for n in range(50)}))
            await asyncio.sleep(step / 1000)
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
        for step in range(8):
            assert len(await ws.fs._find(f"/{step}")) in (0, 50)

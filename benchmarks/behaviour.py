"""What vfs, deepagents' StoreBackend and AgentFS do in the same awkward spots, on local files."""

import asyncio
import multiprocessing
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from deepagents.backends import StoreBackend

from benchmarks.agentfs import Agentfs, open_agentfs
from benchmarks.databases import SQLITE_PREFIX, temporary_folder
from benchmarks.driver import Memory, WrongAnswerError
from benchmarks.ours import Ours
from benchmarks.peers import Peer, langgraph_store

_WRITERS = 8
_EDITS = 25


@contextmanager
def open_ours(file: Path) -> Iterator[Memory]:
    memory = Ours(str(file))
    with memory.workspace:
        yield memory


@contextmanager
def open_store_backend(file: Path) -> Iterator[Memory]:
    with langgraph_store(f"{SQLITE_PREFIX}{file}") as store:
        yield Peer(StoreBackend(store=store, namespace=lambda _: ("tenant",)))


OPENERS = {"vfs": open_ours, "StoreBackend": open_store_backend, "AgentFS": open_agentfs}


def concurrent_edits(name: str, file: Path) -> str:
    """Threads, or tasks where the calls are async, each edit lines of their own in one file."""
    shares = [[f"{writer}.{step};" for step in range(_EDITS)] for writer in range(_WRITERS)]
    with OPENERS[name](file) as memory:
        memory.write("/list.md", "".join(f"todo {id}\n" for share in shares for id in share))
        edit_all = _edit_in_tasks if isinstance(memory, Agentfs) else _edit_in_threads
        acknowledged = edit_all(memory, shares)
        kept = {line.removeprefix("done ") for line in memory.read("/list.md")[1]}
    failed = _WRITERS * _EDITS - len(acknowledged)
    lost = f"{len(set(acknowledged) - kept)} of {len(acknowledged)} acknowledged are lost"
    return lost + f", and {failed} fail" * bool(failed)


def _edit_in_threads(memory: Memory, shares: list[list[str]]) -> list[str]:
    def edit(id: str) -> bool:
        return _succeeds(lambda: memory.edit("/list.md", f"todo {id}", f"done {id}"))

    with ThreadPoolExecutor(_WRITERS) as pool:
        return [id for ids in pool.map(lambda ids: [*filter(edit, ids)], shares) for id in ids]


def _edit_in_tasks(memory: Agentfs, shares: list[list[str]]) -> list[str]:
    acknowledged, connection = [], asyncio.Lock()  # its calls would otherwise mix their statements

    async def edit(ids: list[str]) -> None:
        for id in ids:
            async with connection:
                text = await memory.fs.read_file("/list.md")
            async with connection:
                await memory.fs.write_file("/list.md", text.replace(f"todo {id}", f"done {id}"))
            acknowledged.append(id)

    async def edit_all() -> None:
        await asyncio.gather(*map(edit, shares))

    memory.run(edit_all())
    return acknowledged


def second_process(name: str, file: Path) -> str:
    spawn = multiprocessing.get_context("spawn")
    with OPENERS[name](file) as memory, ProcessPoolExecutor(1, spawn) as other:
        memory.write("/a.md", "first\n")
        if failure := other.submit(_write_from_afar, name, file).result():
            return f"Fails: {failure}"
        return "Works" if memory.read("/a.md")[1] == ["second"] else "Its write is not seen"


def _write_from_afar(name: str, file: Path) -> str | None:
    try:
        with OPENERS[name](file) as memory:
            memory.write("/a.md", "second\n")
    except Exception as error:
        return str(error).partition(":")[0]
    return None


def broken_tools(name: str, file: Path) -> str:
    with OPENERS[name](file) as memory:
        is_stored = _succeeds(lambda: memory.write("/tools.json", '{"mcpServers": {"a": '))
    return "Stored" if is_stored else "Refused"


def replaced_text(name: str, file: Path) -> str:
    with OPENERS[name](file) as memory:
        memory.write("/a.md", "the old text\n")
        memory.write("/a.md", "the new text\n")
    with closing(sqlite3.connect(file)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        rows = repr([connection.execute(f"SELECT * FROM {t}").fetchall() for (t,) in tables])
    if "the new text" not in rows:
        raise WrongAnswerError(f"{name}'s tables could not be read")
    return "Kept" if "the old text" in rows else "In no table"


def _succeeds(call: Callable[[], object]) -> bool:
    try:
        call()
    except WrongAnswerError:
        return False
    return True


_PROBES = {
    f"{_WRITERS} writers each make {_EDITS} edits to one file": concurrent_edits,
    "A second process writes to the open store": second_process,
    "A tools.json that is cut short": broken_tools,
    "The text that a write replaced": replaced_text,
}


def main() -> None:
    print(f"| | {' | '.join(OPENERS)} |\n|{' --- |' * (len(OPENERS) + 1)}")
    with temporary_folder() as folder:
        for title, probe in _PROBES.items():
            cells = (probe(name, folder / f"{probe.__name__}-{name}.db") for name in OPENERS)
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

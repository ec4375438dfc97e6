"""AgentFS, which reads, writes and lists. The other tools are built on those, as a user would."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TypeVar

from agentfs_sdk import AgentFS, AgentFSOptions

from benchmarks.timing import awaited
from benchmarks.workload import Match

T = TypeVar("T")


class Agentfs:
    name = "AgentFS"

    def __init__(self, runner: asyncio.Runner, opened: AgentFS) -> None:
        self._runner, self.fs = runner, opened.fs

    def run(self, work: Awaitable[T]) -> tuple[float, T]:
        return self._runner.run(awaited(work))

    def read(self, path: str) -> tuple[float, list[str]]:
        seconds, text = self.run(self.fs.read_file(path))
        return seconds, text.splitlines()

    def write(self, path: str, text: str) -> float:
        return self.run(self.fs.write_file(path, text))[0]

    def edit(self, path: str, old: str, new: str) -> float:
        async def rewrite() -> None:
            await self.fs.write_file(path, (await self.fs.read_file(path)).replace(old, new))

        return self.run(rewrite())[0]

    def ls(self, folder: str) -> tuple[float, list[str]]:
        seconds, names = self.run(self.fs.readdir(folder))
        return seconds, [f"{folder}/{name}" for name in names]

    def glob(self, pattern: str) -> tuple[float, list[str]]:
        async def find() -> list[str]:
            return [path async for path in self._files() if PurePosixPath(path).match(pattern)]

        return self.run(find())

    def grep(
        self, word: str, *, regex: str | None = None, limit: int | None = None
    ) -> tuple[float, list[Match]]:
        async def find() -> list[Match]:
            return [
                Match(path, number, line)
                async for path in self._files()
                for number, line in enumerate((await self.fs.read_file(path)).split("\n"), 1)
                if word in line
            ]

        return self.run(find())

    async def _files(self, folder: str = "") -> AsyncIterator[str]:
        for name in await self.fs.readdir(folder or "/"):
            if name.endswith(".md"):  # which spares it a `stat` of each entry
                yield f"{folder}/{name}"
            else:
                async for path in self._files(f"{folder}/{name}"):
                    yield path


@contextmanager
def open_agentfs(file: Path) -> Iterator[Agentfs]:
    with asyncio.Runner() as runner:
        opened = runner.run(AgentFS.open(AgentFSOptions(path=str(file))))
        try:
            yield Agentfs(runner, opened)
        finally:
            runner.run(opened.close())

"""vfs as an agent uses it: through the toolkit, with history and durable commits."""

import re
import warnings
from typing import Any

import vfs
from benchmarks.driver import WrongAnswerError
from benchmarks.timing import timed
from benchmarks.workload import Match, Workload
from vfs.agent_tools import Toolkit, ToolResult

# Some of the workload's skills are in folders with Chinese names, which the checks remark on.
warnings.simplefilter("ignore", vfs.errors.FormatWarning)

ORG = "benchmark"
AGENT = "agent"

_IMPORT_BATCH = 1000
_NO_LIMIT = 10**9
_MORE = re.compile(r"Continue with offset=(\d+)\.\]$")


def lines_read(result: ToolResult) -> list[str]:
    return [line.partition("\t")[2] for line in result.text.split("\n")]


class Ours:
    name = "vfs"

    def __init__(self, store: object, org: str = ORG) -> None:
        self.workspace = vfs.connect(store, org=org, agent=AGENT, review=False)
        self.tools = Toolkit(self.workspace)

    def load(self, workload: Workload) -> None:
        for batch in workload.batches(_IMPORT_BATCH):
            self.workspace.fs.pipe(batch)

    def read(self, path: str) -> tuple[float, list[str]]:
        seconds, result = self._call("read", path=path)
        return seconds, lines_read(result)

    def write(self, path: str, text: str) -> float:
        return self._call("write", path=path, content=text)[0]

    def edit(self, path: str, old: str, new: str) -> float:
        return self._call("edit", path=path, old=old, new=new)[0]

    def ls(self, folder: str) -> tuple[float, list[str]]:
        seconds, result = self._call("ls", path=folder)
        return seconds, result.paths

    def glob(self, pattern: str) -> tuple[float, list[str]]:
        return self._every_page("glob", pattern=pattern)

    def grep(
        self, word: str, *, regex: str | None = None, limit: int | None = None
    ) -> tuple[float, list[Match]]:
        """The first page only."""
        seconds, result = self._call("grep", pattern=regex or word, limit=limit)
        shown = (line.split(":", 2) for line in result.text.split("\n") if line.startswith("/"))
        return seconds, [Match(path, int(row), text) for path, row, text in shown]

    def grep_files(self, word: str) -> tuple[float, list[str]]:
        return self._every_page("grep", pattern=word, output="files")

    def _every_page(self, tool: str, **arguments: Any) -> tuple[float, list[str]]:
        """Pages are as long as the cap on a result's characters allows."""
        total, offset = 0.0, 1
        paths: list[str] = []
        while True:
            seconds, result = self._call(tool, offset=offset, limit=_NO_LIMIT, **arguments)
            total += seconds
            paths += result.paths
            if not (more := _MORE.search(result.text)):
                return total, paths
            offset = int(more[1])

    def _call(self, tool: str, **arguments: Any) -> tuple[float, ToolResult]:
        seconds, result = timed(self.tools.call, tool, **arguments)
        if not result.ok:
            raise WrongAnswerError(f"{self.name} {tool}: {result.text}")
        return seconds, result

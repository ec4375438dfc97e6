"""Each tool against AgentFS, which also keeps its files in one local database."""

from collections.abc import Iterator

from benchmarks.agentfs import open_agentfs
from benchmarks.databases import Database, temporary_folder
from benchmarks.driver import Driver, compare
from benchmarks.ours import Ours
from benchmarks.results import Table
from benchmarks.timing import settle
from benchmarks.workload import SKILL_GLOB, Workload

# In this order, since listings and searches expect the files as imported.
_TRIALS = (
    ("ls of 100", "ls", 200),
    (f"glob `{SKILL_GLOB}`", "glob", 5),
    ("grep a rare word", "grep_rare", 3),
    ("read", "read", 500),
    ("write a new file", "create", 500),
    ("edit", "edit", 500),
)
_NOTE = (
    "AgentFS has no edit, glob or grep. Its edit is a read and a write, and the others walk its "
    "folders, knowing from a name whether it is a file."
)


def run(database: Database, workload: Workload) -> Iterator[Table]:
    (memory := Ours(database.store_url("agentfs"))).load(workload)
    with temporary_folder() as folder, open_agentfs(folder / "agent.db") as other:
        for path, content in workload.contents().items():
            other.write(path, content.decode())
        ours, peer = Driver(memory, workload), Driver(other, workload)
        ours.grep_rare()
        settle()
        rows = [compare(name, trial, ours, peer, rounds) for name, trial, rounds in _TRIALS]
        ours.verify()
        peer.verify()
    yield Table("Against AgentFS", rows, [_NOTE])

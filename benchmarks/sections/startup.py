"""One command from a cold process, against importing the libraries that it stands on."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import targets
from benchmarks.databases import Database, temporary_folder
from benchmarks.driver import expect
from benchmarks.ours import AGENT, ORG, Ours
from benchmarks.results import Comparison, Table
from benchmarks.timing import interleave, timed
from benchmarks.workload import Workload

_ROUNDS = 21
_IMPORTS = "import fsspec, sqlalchemy"


def run(database: Database, workload: Workload) -> Iterator[Table]:
    url = database.store_url("startup")
    Ours(url).load(workload)
    program = str(Path(sysconfig.get_path("scripts"), "vfs"))
    cat = [program, "--store", url, "--org", ORG, "--agent", AGENT, "cat", workload.path(0)]
    with temporary_folder() as bytecode:
        # Where bytecode is not kept, both sides would mostly be timing Python's compiler.
        env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(bytecode)}
        trials = (
            partial(_run, cat, env, workload.text(0)),
            partial(_run, [sys.executable, "-c", _IMPORTS], env, ""),
        )
        interleave(1, *trials)  # fills the cache
        ours, bare = interleave(_ROUNDS, *trials)
    row = Comparison("`vfs cat`", ours, f'`python -c "{_IMPORTS}"`', bare, targets.STARTUP)
    yield Table("Start-up", [row])


def _run(command: list[str], env: dict[str, str], output: str) -> float:
    seconds, done = timed(subprocess.run, command, env=env, stdout=subprocess.PIPE, check=False)
    expect(Path(command[0]).name, (done.returncode, done.stdout.decode()), (0, output))
    return seconds

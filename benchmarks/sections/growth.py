"""Whether cost follows the work: more files, more tenants and more history, against less."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks import targets
from benchmarks.databases import Database
from benchmarks.driver import Driver, expect
from benchmarks.ours import Ours
from benchmarks.results import Comparison, Table, verdict
from benchmarks.timing import interleave, peak_megabytes, settle, timed
from benchmarks.workload import FILES_PER_FOLDER, Workload

# At 10,000 files these give 100,000 files and 1,000 other tenants.
_GROWTH = 10
_FILES_PER_TENANT = 10
_ROUNDS = 200

# In this order, since listings and searches expect the files as imported.
_TRIALS = (
    ("read", "read", targets.GROWN_OPERATION),
    ("ls of 100", "ls", targets.GROWN_OPERATION),
    ("grep a rare word", "grep_rare", targets.GROWN_GREP),
    ("edit", "edit", targets.GROWN_OPERATION),
    ("write a new file", "create", targets.GROWN_OPERATION),
)


def run(database: Database, workload: Workload) -> Iterator[Table]:
    urls = [database.store_url(name) for name in ("plain", "large", "crowded")]
    # In a new process, whose peak memory owes nothing to the peers or to other sections.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        table = child.submit(_measure, workload, *urls).result()
    yield table


def _measure(workload: Workload, plain_url: str, large_url: str, crowded_url: str) -> Table:
    larger = Workload(workload.files * _GROWTH, workload.seed)
    tenants = workload.files // _FILES_PER_TENANT
    _add_tenants(crowded_url, tenants)
    plain, crowded = _loaded(plain_url, workload), _loaded(crowded_url, workload)
    importing, large = timed(_loaded, large_url, larger)
    indexing = large.grep_rare()
    plain.grep_rare()
    crowded.grep_rare()
    settle()

    drivers = (plain, large, crowded)
    against = f"{workload.files:,} files, alone"
    with_files, with_tenants = [], []
    for name, trial, target in _TRIALS:
        base, more, shared = interleave(_ROUNDS, *(getattr(driver, trial) for driver in drivers))
        row = Comparison(f"{name}, {larger.files:,} files", more, against, base, target)
        with_files.append(row)
        with_tenants.append(row._replace(name=f"{name}, {tenants:,} other tenants", ours=shared))
    for driver in drivers:
        driver.verify()
    history = _long_history(plain_url, versions=workload.files)

    peak, most = peak_megabytes(), targets.PEAK_MEGABYTES
    notes = [
        f"The process, which did all of this, peaked at {peak:.0f} MB resident. "
        f"The target is {most} MB: {verdict(peak, most)}.",
        f"Generating and importing {larger.files:,} files in batches took {importing:.1f} s, and "
        f"the first grep, which builds the index, {indexing:.1f} s.",
        f"Each other tenant has {_FILES_PER_TENANT} files, and the rare word is in some.",
    ]
    return Table("Growth", [*with_files, *with_tenants, history], notes)


def _loaded(url: str, workload: Workload) -> Driver:
    memory = Ours(url)
    memory.load(workload)
    return Driver(memory, workload)


def _add_tenants(url: str, tenants: int) -> None:
    # They use the measured tenant's paths and its rare word, so a leak is a wrong answer.
    contents = Workload(_FILES_PER_TENANT, seed=1).contents()
    for number in range(tenants):
        Ours(url, org=f"other-{number}").workspace.fs.pipe(contents)


def _long_history(url: str, versions: int) -> Comparison:
    """The same file in two spaces of one store, of which one has edited it many times."""
    workload, number = Workload(FILES_PER_FOLDER), 0
    veteran, newcomer = Ours(url, org="veteran"), Ours(url, org="newcomer")
    veteran.load(workload)
    newcomer.load(workload)
    old, new = Driver(veteran, workload), Driver(newcomer, workload)
    for _ in range(versions - 1):
        old.edit(number)
    expect("versions kept", len(veteran.workspace.history(workload.path(number))), versions)
    long, short = interleave(_ROUNDS, partial(old.edit, number), partial(new.edit, number))
    old.verify()
    new.verify()
    name = f"edit, a file with {versions:,} versions"
    return Comparison(name, long, "a new file", short, targets.LONG_HISTORY)

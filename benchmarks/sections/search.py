"""Ranked search against the peer's grep, with and without the embedding model."""

import multiprocessing
import random
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle

import vfs
from benchmarks import peers, targets
from benchmarks.databases import Database, temporary_folder
from benchmarks.driver import Driver, expect
from benchmarks.ours import AGENT, ORG, Ours
from benchmarks.results import Comparison, Table, verdict
from benchmarks.targets import MODEL
from benchmarks.timing import interleave, peak_megabytes, settle, timed
from benchmarks.workload import COMMON_WORD, RARE_WORD, Workload
from vfs._search import models

_ROUNDS = 30
_EMBEDDED = 1000


def run(database: Database, workload: Workload) -> Iterator[Table]:
    url = database.store_url("search")
    Ours(url).load(workload)
    size = database.size("search")
    index_seconds, report = timed(_connect(url, None).reindex)
    index_size = database.size("search") - size
    _connect(url, sample := _Sampling()).reindex()
    each = sample.seconds / len(sample.vectors)

    rows = []
    with temporary_folder() as root:
        disk = Driver(peers.filesystem_backend(root, workload), workload)
        for label, embedder in (("no model", None), ("with the model", MODEL)):
            ask = partial(_ask, _connect(url, embedder), cycle(_questions(workload)))
            ask()
            settle()
            ours, theirs = interleave(_ROUNDS, ask, disk.grep_rare)
            rows.append(
                Comparison(
                    f"search, {label}", ours, "FilesystemBackend grep", theirs, targets.SEARCH
                )
            )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        cold_seconds, megabytes = fresh.submit(_from_cold, url, workload.files).result()
    notes = [
        f"Indexing {report.passages:,} passages took {index_seconds:.1f} s "
        f"and {index_size / 1e6:.0f} MB.",
        f"The model embedded {len(sample.vectors):,} of them at {each * 1e3:.0f} ms each, which "
        f"comes to {each * report.passages / 60:.0f} minutes for all. The rest reuse those.",
        f"A new process with the model answered its first search in {cold_seconds:.1f} s and "
        f"peaked at {megabytes:.0f} MB: {verdict(megabytes, targets.SEARCH_MEGABYTES)}.",
    ]
    yield Table("Search", rows, notes)


def _connect(url: str, embedder: object) -> vfs.Workspace:
    return vfs.connect(url, org=ORG, agent=AGENT, embedder=embedder)


class _Sampling:
    """The model, for the first passages. A search costs the same whatever the vectors hold."""

    def __init__(self) -> None:
        self.vectors: list[object] = []
        self.seconds = 0.0
        self._rng = random.Random(0)
        models.embed(MODEL, ["which loads it"])

    def __call__(self, texts: list[str]) -> list[object]:
        if len(self.vectors) >= _EMBEDDED:
            return [self._reused_unless_sought(text) for text in texts]
        seconds, vectors = timed(models.embed, MODEL, texts)
        self.seconds += seconds
        self.vectors.extend(vectors)
        return list(vectors)

    def _reused_unless_sought(self, text: str) -> object:
        """An answer needs its own vector, or chance would decide whether it is found."""
        if RARE_WORD in text:
            return next(iter(models.embed(MODEL, [text])))
        return self._rng.choice(self.vectors)


def _questions(workload: Workload) -> list[str]:
    """The rare word among some of any frequency, so that the answer can be checked."""
    lines = [match.text.split()[-4:] for match in workload.matches(RARE_WORD)]
    return [f"what about {RARE_WORD} {' '.join(words)} {COMMON_WORD}?" for words in lines]


def _ask(ws: vfs.Workspace, questions: Iterator[str]) -> float:
    seconds, hits = timed(ws.search, next(questions))
    expect("a hit has the rare word", any(RARE_WORD in hit.text for hit in hits), True)
    return seconds


def _from_cold(url: str, files: int) -> tuple[float, float]:
    questions = cycle(_questions(Workload(files)))
    started = time.perf_counter()
    _ask(ws := _connect(url, MODEL), questions)
    seconds = time.perf_counter() - started
    for _ in range(_ROUNDS):
        _ask(ws, questions)
    ws.search("日程 报告")  # which loads the Chinese dictionary
    return seconds, peak_megabytes()

"""Puts a memory through the workload, and checks each answer outside the timed part."""

import random
import reprlib
from collections import Counter
from typing import Protocol

from benchmarks.results import Comparison
from benchmarks.timing import interleave
from benchmarks.workload import RARE_REGEX, RARE_WORD, SKILL_GLOB, Match, Workload


class WrongAnswerError(Exception):
    """Ends the run: the time of a wrong answer means nothing."""


def expect(what: str, answer: object, expected: object) -> None:
    if answer != expected:
        raise WrongAnswerError(
            f"{what}: got {reprlib.repr(answer)}, expected {reprlib.repr(expected)}"
        )


class Memory(Protocol):
    """Ours or a peer. A call returns its own seconds, and any answer in a shape common to all."""

    name: str

    def read(self, path: str) -> tuple[float, list[str]]: ...

    def write(self, path: str, text: str) -> float: ...

    def edit(self, path: str, old: str, new: str) -> float: ...

    def ls(self, folder: str) -> tuple[float, list[str]]: ...

    def glob(self, pattern: str) -> tuple[float, list[str]]: ...

    def grep(
        self, word: str, *, regex: str | None = None, limit: int | None = None
    ) -> tuple[float, list[Match]]:
        """`regex` finds the same lines as `word`, and is used by a memory that takes one."""


class Driver:
    """Each public method but `verify` is a trial. Files are picked at random."""

    def __init__(self, memory: Memory, workload: Workload) -> None:
        self.name = memory.name
        self._memory = memory
        self._workload = workload
        self._rng = random.Random(workload.seed)
        self._revisions: Counter[int] = Counter()
        self._unverified: set[int] = set()
        self._next_new = workload.files
        self._rare_matches = workload.matches(RARE_WORD)

    def read(self, number: int | None = None) -> float:
        number = self._any_file() if number is None else number
        path = self._workload.path(number)
        seconds, lines = self._memory.read(path)
        text = self._workload.text(number, self._revisions[number])
        expect(f"{self.name} read {path}", lines, text.splitlines())
        return seconds

    def create(self) -> float:
        """Adds a file that listings and searches do not expect, so measure those first."""
        self._next_new += 1
        return self._write(self._next_new - 1)

    def replace(self) -> float:
        number = self._any_file()
        self._revisions[number] += 1
        return self._write(number)

    def edit(self, number: int | None = None) -> float:
        number = self._any_file() if number is None else number
        old = self._workload.stamp(number, self._revisions[number])
        self._revisions[number] += 1
        new = self._workload.stamp(number, self._revisions[number])
        self._unverified.add(number)
        return self._memory.edit(self._workload.path(number), old, new)

    def ls(self) -> float:
        number = self._any_file()
        folder = self._workload.folder(number)
        seconds, paths = self._memory.ls(folder)
        expect(f"{self.name} ls {folder}", sorted(paths), self._workload.listing(number))
        return seconds

    def glob(self) -> float:
        seconds, paths = self._memory.glob(SKILL_GLOB)
        expect(f"{self.name} glob", sorted(paths), self._workload.skills())
        return seconds

    def grep_rare(self, regex: str | None = None) -> float:
        seconds, found = self._memory.grep(RARE_WORD, regex=regex)
        expect(f"{self.name} grep {regex or RARE_WORD}", sorted(found), self._rare_matches)
        return seconds

    def grep_regex(self) -> float:
        return self.grep_rare(RARE_REGEX)

    def grep_all(self, word: str, matches: list[Match]) -> float:
        seconds, found = self._memory.grep(word)
        expect(f"{self.name} grep {word}", sorted(found), matches)
        return seconds

    def grep_some(self, word: str, matches: list[Match], limit: int) -> float:
        """Any `limit` of the matches will do, since ripgrep finds them in no fixed order."""
        seconds, found = self._memory.grep(word, limit=limit)
        wanted = min(limit, len(matches))
        right = set(found).intersection(matches)
        expect(f"{self.name} grep {word}, shown and right", (len(found), len(right)), (wanted,) * 2)
        return seconds

    def verify(self) -> None:
        """Read back every changed file. Doing so after each change would warm the next one."""
        while self._unverified:
            self.read(self._unverified.pop())

    def _any_file(self) -> int:
        return self._rng.randrange(self._workload.files)

    def _write(self, number: int) -> float:
        self._unverified.add(number)
        text = self._workload.text(number, self._revisions[number])
        return self._memory.write(self._workload.path(number), text)


def compare(
    name: str, trial: str, ours: Driver, peer: Driver, rounds: int, target: float | None = None
) -> Comparison:
    our_times, peer_times = interleave(rounds, getattr(ours, trial), getattr(peer, trial))
    return Comparison(name, our_times, peer.name, peer_times, target)

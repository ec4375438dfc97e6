"""The passages that one search may find, numbered in one sequence across all mounts.

Every statistic is taken over these alone. So what is hidden, replaced or someone else's cannot move
a rank, and nor can the way that the index happens to be split into segments.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vfs._base import paths
from vfs._base.forks import cached_property
from vfs._files.mounts import Mounted
from vfs._files.settings import Settings
from vfs._search import index
from vfs._search.segments import MENTION, IndexedFile, Integers, Segment
from vfs.store import SpaceInfo

Scores = NDArray[np.float32]
Flags = NDArray[np.bool_]

_MOST_MEMOS = 32


class MountedSegment(NamedTuple):
    """A segment, with its mount and the numbers at which its passages and files start."""

    mount: Mounted
    head: SpaceInfo
    segment: Segment
    first: int  # the number of its first passage
    first_file: int

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + len(self.segment.passages))


class Location(NamedTuple):
    """The segment, file and position of a passage."""

    mounted: MountedSegment
    file: IndexedFile
    ordinal: int  # within the file

    @property
    def path(self) -> str:
        return self.mounted.mount.outer(self.file.path)


class Corpus:
    def __init__(self, settings: Settings, top: str, skip: Callable[[str], bool] | None) -> None:
        self.segments: list[MountedSegment] = []
        self.skipped: dict[str, str] = {}
        usable: list[Flags] = [np.zeros(0, bool)]
        count = files = 0
        mounts = [mount for mount, _ in settings.mounts.covering(top)]
        for mount, head, parts in index.current(mounts):
            for segment, dead in parts:
                self.segments.append(MountedSegment(mount, head, segment, count, files))
                usable.append(_visible(settings, mount, segment, top).copy())
                usable[-1][list(dead)] = False
                if skip and not mount.holds_memory:
                    usable[-1] &= [not skip(file.path) for file in segment.files]
                for file in (segment.files[slot] for slot in segment.unread if usable[-1][slot]):
                    self.skipped[mount.outer(file.path)] = file.problem
                count, files = count + len(segment.passages), files + len(segment.files)

        self.size, self.file_count = count, files
        # NumPy converts any other type of index each time that it is used.
        self.file = self._joined(lambda s: s.segment.columns["file"] + s.first_file).astype(np.intp)
        self.length = self.column("length")
        self.day = self.column("day")
        self.is_question = self.column("is_question").astype(bool)
        self.is_reply = self.column("is_reply").astype(bool)
        self.said_at = self.column("said_at")
        #: The number of each passage's message, or of itself in a note. Two are skipped between
        #: files, so that no turn has a neighbour in another file.
        self.turn = np.cumsum(self.column("continues") == 0) + 2 * self.file + 1
        self.live: Flags = np.concatenate(usable)[self.file]
        self.live_count = int(self.live.sum())
        self._firsts = [mounted.first for mounted in self.segments]
        self._same_file: dict[int, Flags] = {}

    def column(self, name: str) -> Integers:
        return self._joined(lambda mounted: mounted.segment.columns[name])

    def counts(self, *wanted: str) -> Scores:
        """Return how often each passage holds any of the terms."""
        found = np.zeros(self.size, np.float32)
        for mounted in self.segments:
            for holders, counts in filter(None, map(mounted.segment.lookup, wanted)):
                found[mounted.span][holders] += counts
        found *= self.live
        return found

    def highest(self, among: Integers, scores: Scores, count: int) -> Integers:
        """Return the `count` passages that score highest. A tie for the last place goes by path."""
        if len(among) <= count:
            return among
        cut = np.partition(scores[among], -count)[-count]
        above, level = among[scores[among] > cut], among[scores[among] == cut].tolist()
        level.sort(key=self.path_of)
        return np.concatenate([above, np.array(level[: count - len(above)], int)])

    def shifted(self, values: Scores, by: int) -> Scores:
        """Return, for each passage, the value of the one `by` places before it in the same file."""
        if by not in self._same_file:
            self._same_file[by] = np.roll(self.file, by) == self.file
            self._same_file[by][slice(by) if by > 0 else slice(by, None)] = False
        return np.roll(values, by) * self._same_file[by]

    def by_file(self, values: NDArray[np.generic]) -> Scores:
        return _sums(self.file, values, self.file_count)

    def by_turn(self, values: NDArray[np.generic]) -> Scores:
        return _sums(self.turn, values, int(self.turn[-1]) + 3)

    def moments(self, said: Integers) -> Integers:
        """Return numbers that order these passages of conversations as they were said."""
        moments: Integers = (self.said_at[said] << 20) + self._ordinals[said]
        return moments

    def starting_with(self, start: str) -> set[str]:
        return {term for mounted in self.segments for term in mounted.segment.starting_with(start)}

    def words_of(self, passage: int) -> list[str]:
        mounted = self._segment_of(passage)
        return mounted.segment.words_of(passage - mounted.first)

    def holders(self, wanted: Iterable[str]) -> dict[str, int]:
        """Return how many passages hold each term."""
        found = dict.fromkeys(wanted, 0)
        for mounted in self.segments:
            counts = mounted.segment.holders(self.live[mounted.span])
            for term in found:
                if (number := mounted.segment.number_of(term)) is not None:
                    found[term] += int(counts[number])
        return found

    def place(self, passage: int) -> Location:
        mounted = self._segment_of(passage)
        file = int(self.file[passage])
        ordinal = passage - int(np.searchsorted(self.file, file))
        return Location(mounted, mounted.segment.files[file - mounted.first_file], ordinal)

    def path_of(self, passage: int) -> str:
        mounted = self._segment_of(passage)
        file = mounted.segment.files[self.file[passage] - mounted.first_file]
        return mounted.mount.outer(file.path)

    def passages_of(self, passage: int) -> slice:
        """Return the range of all passages in the same file as this one."""
        file = self.file[passage]
        return slice(*np.searchsorted(self.file, [file, file + 1]))

    @cached_property
    def mentions(self) -> NDArray[np.void]:
        found = [np.zeros(0, MENTION)]
        for mounted in self.segments:
            found.append(mounted.segment.mentions.copy())
            found[-1]["passage"] += mounted.first
        return np.concatenate(found)

    @cached_property
    def changed_at(self) -> Integers:
        """The time at which each passage's file was last written."""
        return self._joined(lambda mounted: mounted.segment.times)[self.file]

    def spellings(self) -> Iterator[str]:
        return (mounted.segment.spellings for mounted in self.segments)

    @cached_property
    def _ordinals(self) -> Integers:
        firsts = np.searchsorted(self.file, np.arange(self.file_count))
        return np.arange(self.size) - firsts[self.file]

    def _segment_of(self, passage: int) -> MountedSegment:
        return self.segments[bisect_right(self._firsts, passage) - 1]

    def _joined(self, column: Callable[[MountedSegment], Integers]) -> Integers:
        return np.concatenate([np.zeros(0, np.int32), *map(column, self.segments)])


def _sums(groups: Integers, values: NDArray[np.generic], count: int) -> Scores:
    held = np.flatnonzero(values != 0)  # Most are 0, and flags are quicker to scan than numbers.
    return np.bincount(groups[held], values[held], count).astype(np.float32)


def _visible(settings: Settings, mount: Mounted, segment: Segment, top: str) -> Flags:
    """Flag the segment's files that are under `top`, and neither hidden nor covered by a mount."""
    shadows, rules = settings.mounts.shadows(mount), settings.rules
    key = (mount.path, shadows, top, rules.source)
    if (found := segment.memo.get(key)) is None:
        found = np.array(
            [
                paths.is_at_or_inside(path, top)
                and not (path + "/").startswith(shadows)
                and not rules.hides(path)
                for path in (mount.outer(file.path) for file in segment.files)
            ]
        )
        if len(segment.memo) < _MOST_MEMOS:
            segment.memo[key] = found
    return found

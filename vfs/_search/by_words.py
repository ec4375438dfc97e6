"""Search by words: BM25 over passages, the turns around them and their files."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vfs._search.clues import Clue
from vfs._search.corpus import Corpus, Flags, Scores
from vfs._search.weights import Tuning

_USUAL_LENGTH = 50  # words
_FEWEST_TURNS = 100


class _SummedClue(NamedTuple):
    """A clue with its counts summed, which several scores need."""

    clue: Clue
    by_turn: Scores
    by_file: Scores
    holders: float  # turns

    @classmethod
    def of(cls, corpus: Corpus, clue: Clue) -> "_SummedClue":
        by_turn = corpus.by_turn(clue.counts)
        return cls(clue, by_turn, corpus.by_file(clue.counts), float(np.minimum(by_turn, 1).sum()))


class Match:
    """How well each passage matches the clues.

    `coverage` is the share of the question that a passage holds, the rare words counting for more.
    """

    def __init__(self, corpus: Corpus, clues: Sequence[Clue], tuning: Tuning) -> None:
        self._corpus, self.clues, self._tuning = corpus, clues, tuning
        self._length = (corpus.length * corpus.live).astype(np.float32)
        turn_length, mean = corpus.by_turn(self._length), _mean(self._length, corpus.live_count)
        self._turn_count = int(np.count_nonzero(turn_length))
        self.damping = _damping(self._length / mean, tuning)
        # A long turn has most words somewhere, so it lends each of them less.
        self._spread = np.maximum(turn_length / mean, 1)
        # An answer leaves out what its question said, so it borrows twice as much.
        self._questions = np.flatnonzero(corpus.by_turn(corpus.is_question) > 0)
        self._said_by_people = np.flatnonzero((corpus.said_at > 0) & ~corpus.is_reply)
        self._summed = [_SummedClue.of(corpus, clue) for clue in clues]

        self.gains = np.zeros(corpus.size, np.float32)  # the part of the scores for first mentions
        self.scores = self._of_passages() + self._of_files()
        self.coverage = self._coverage()

    def rarity(self, holders: float) -> float:
        return _rarity(max(holders, 1), self._turn_count)

    def explain(self, passage: int) -> str:
        """Name the clues that the passage has, those elsewhere in its file, and those it lacks."""
        own = self._corpus.passages_of(passage)
        found: dict[str, list[str]] = {}
        is_hinted = not any(clue.counts[own].any() for clue in self.clues if clue.is_needed)
        for clue in self.clues:
            if clue.is_needed or (is_hinted and clue.counts[passage]):
                is_here, is_near = clue.counts[passage], clue.counts[own].any()
                place = "" if is_here else "nearby: " if is_near else "not here: "
                found.setdefault(clue.label, []).append(place)
        places: dict[str, list[str]] = {"": [], "nearby: ": [], "not here: ": []}
        for label, among in found.items():
            places[max(places, key=among.count)].append(label)
        return "; ".join(place + ", ".join(labels) for place, labels in places.items() if labels)

    def in_files_with(self, clues: Sequence[Clue]) -> Flags:
        """Flag the passages whose file has any of these clues."""
        words = {clue.word for clue in clues}
        has = np.any([own.by_file > 0 for own in self._summed if own.clue.word in words], axis=0)
        return np.take(has, self._corpus.file)

    def in_context(self, counts: Scores, by_turn: Scores) -> Scores:
        """Return each passage's count of a term, with what the turns around it lend."""
        lent = by_turn / self._spread
        around = np.convolve(lent, np.array([0.5, 1, 0, 1, 0.5], np.float32), "same")
        around[self._questions + 1] += lent[self._questions]
        near: Scores = counts + self._tuning.neighbour * around.take(self._corpus.turn)
        return near

    def _of_passages(self) -> Scores:
        scores = np.zeros(self._corpus.size, np.float32)
        for clue, by_turn, _, holders in self._summed:
            near = self.in_context(clue.counts, by_turn)
            own = clue.share * self.rarity(holders) * near / (near + self.damping)
            self._add_first_mentions(clue, own)
            scores += own
        return scores + self.gains

    def _add_first_mentions(self, clue: Clue, scores: Scores) -> None:
        """A subject is explained when it is brought up, and later turns only refer to it."""
        holders = self._said_by_people[clue.counts[self._said_by_people] >= 1]
        if not holders.size:
            return
        moments = self._corpus.moments(holders)
        ranks = np.searchsorted(np.sort(moments), moments) + 1
        self.gains[holders] += scores[holders] * self._tuning.first_mention / np.sqrt(ranks)

    def _of_files(self) -> Scores:
        corpus = self._corpus
        lengths = corpus.by_file(self._length)
        count = int(np.count_nonzero(lengths))
        damping = _damping(lengths / _mean(lengths, count), self._tuning)
        scores = np.zeros(corpus.file_count, np.float32)
        for clue, _, counts, _ in self._summed:
            rarity = _rarity(int(np.count_nonzero(counts)), max(count, 1))
            scores += clue.share * rarity * counts / (counts + damping)
        return self._tuning.file * scores.take(corpus.file)

    def _coverage(self) -> Scores:
        corpus = self._corpus
        # In a small memory a word may be in every passage, and still be far from common.
        among = max(self._turn_count, _FEWEST_TURNS)
        covered, total = np.zeros(corpus.size, np.float32), 0.0
        for clue, _, by_file, holders in self._summed:
            if not clue.is_needed:
                continue
            here = np.minimum(clue.counts, 1)
            # A speaker is in half of the turns, and yet shows that the question is about them.
            weight = clue.share * _rarity(1 if clue.is_speaker else max(holders, 1), among)
            total += weight * (1 if holders else self._tuning.unknown_word)
            in_file = np.minimum(by_file, 1).take(corpus.file)
            # Passages repeat the words that they are about, and use the others once.
            repeats = min(clue.counts.sum() / max(here.sum(), 1e-6), 3)
            covered += weight * math.sqrt(repeats) * (here + in_file) / 2
        # A long passage has more words by chance.
        by_chance = np.sqrt(np.maximum((self._length / _USUAL_LENGTH + 1) / 2, 1))
        return (covered * corpus.live / by_chance / (total or 1)).astype(np.float32)


def _rarity(holders: float, among: int) -> float:
    return math.log(1 + (max(among - holders, 0) + 0.5) / (holders + 0.5))


def _mean(lengths: Scores, count: int) -> float:
    return max(float(lengths.sum(dtype=np.float64)) / max(count, 1), 1.0)


def _damping(relative_lengths: Scores, tuning: Tuning) -> Scores:
    penalty = tuning.length_penalty
    return np.float32(tuning.saturation) * (1 - penalty + np.float32(penalty) * relative_lengths)

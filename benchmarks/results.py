"""What a section reports, and the arithmetic of a verdict."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple


def percentile(samples: Sequence[float], percent: int) -> float:
    """By nearest rank, so the 99th of fewer than 100 samples is the slowest."""
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]


def verdict(value: float, target: float | None) -> str:
    """Every target is an upper bound."""
    if target is None:
        return ""
    return "met" if value <= target else "missed"


class Comparison(NamedTuple):
    """Our seconds and another's for the same work. The target bounds the ratio of the medians."""

    name: str
    ours: Sequence[float]
    against: str
    theirs: Sequence[float]
    target: float | None = None

    @property
    def ratio(self) -> float:
        return statistics.median(self.ours) / statistics.median(self.theirs)

    @property
    def verdict(self) -> str:
        return verdict(self.ratio, self.target)


class Table(NamedTuple):
    title: str
    rows: Sequence[Comparison]
    notes: Sequence[str] = ()

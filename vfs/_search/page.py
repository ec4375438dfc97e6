"""Puts scored passages in the order that is most use to a reader."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from vfs._search.corpus import Corpus, Scores
from vfs._search.weights import Tuning

_PAGE = 5
_LONGEST_RUN = 3  # of hits from one file, while another file has one
_DEPTH = 300


def arrange(
    corpus: Corpus,
    scores: Scores,
    versions_of: Callable[[int], list[int]],
    tuning: Tuning,
    limit: int,
) -> list[tuple[int, float]]:
    """Return the best passages, with scores that fall down the list.

    `versions_of` gives the passages that state the same fact as one, oldest first.
    """
    good = np.flatnonzero(scores > 0)
    found = _in_order(corpus, corpus.highest(good, scores, max(_DEPTH, limit)).tolist(), scores)
    crowded = _crowded(corpus, found, scores, tuning)
    order = sorted(found, key=lambda n: -crowded[n])
    order = _newest_first(order, versions_of(order[0])) if order else []
    falling = sorted(crowded.values(), reverse=True)
    return list(zip(_without_long_runs(corpus, order, limit), falling, strict=False))


def _in_order(corpus: Corpus, found: list[int], scores: Scores) -> list[int]:
    """Sort by score. Ties go by later date, then path and place, so the index has no say."""
    own = scores[found].tolist()
    holders = Counter(own)
    keys = (
        (-score, -day, corpus.path_of(passage) if holders[score] > 1 else "", passage)
        for passage, score, day in zip(found, own, corpus.day[found].tolist(), strict=True)
    )
    return [key[-1] for key in sorted(keys)]


def _crowded(corpus: Corpus, best: list[int], scores: Scores, tuning: Tuning) -> dict[int, float]:
    """Lower the score of a passage whose file has better ones, and more if its message has."""
    of_file, of_turn = defaultdict[int, int](int), defaultdict[int, int](int)
    lowered = {}
    columns = (column[best].tolist() for column in (scores, corpus.file, corpus.turn))
    for passage, score, file, turn in zip(best, *columns, strict=True):
        power = min(of_file[file], 2) / 2 + 3 * of_turn[turn]
        lowered[passage] = score * tuning.crowding**power
        of_file[file] += 1
        of_turn[turn] += 1
    return lowered


def _newest_first(order: list[int], versions: list[int]) -> list[int]:
    """Lead with the newest version of the best hit. The older ones on the page stay on it."""
    if len(versions) < 2 or versions[-1] not in order:
        return order
    order = list(dict.fromkeys([versions[-1], *order]))
    shown = [passage for passage in versions if passage in order[:_PAGE]]
    return [shown.pop() if n in versions else n for n in order[:_PAGE]] + order[_PAGE:]


def _without_long_runs(corpus: Corpus, order: list[int], limit: int) -> list[int]:
    files = dict(zip(order, corpus.file[order].tolist(), strict=True))
    page: list[int] = []
    while order and len(page) < limit:
        run = {files[passage] for passage in page[-_LONGEST_RUN:]}
        is_too_long = len(page) >= _LONGEST_RUN and len(run) == 1
        others = (n for n, passage in enumerate(order) if files[passage] not in run)
        page.append(order.pop(next(others, 0) if is_too_long else 0))
    return page

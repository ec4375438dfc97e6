"""Search by feedback: favours the matches that share rare words with the best few.

A question seldom has all the words in which its subject was discussed, and the best matches do.
"""

from collections import defaultdict
from collections.abc import Collection

import numpy as np

from vfs._search.by_words import Match
from vfs._search.corpus import Corpus, Scores

_MOST_WORDS = 10
_FEWEST_HOLDERS = 3  # or the word leads nowhere but back


def scores(corpus: Corpus, match: Match, seeds: dict[int, float], asked: Collection[str]) -> Scores:
    """Score each passage by the words that are most telling of the seeds, and were not asked."""
    worth: dict[str, float] = defaultdict(float)
    for seed, relevance in seeds.items():
        for term in corpus.words_of(seed):
            worth[term] += relevance
    holders = corpus.holders(term for term in worth if term not in asked)
    rarities = {term: match.rarity(n) for term, n in holders.items() if n >= _FEWEST_HOLDERS}
    # The words are scored as one term, which costs a tenth of scoring each.
    together = np.zeros(corpus.size, np.float32)
    for term in sorted(rarities, key=lambda t: (-worth[t] * rarities[t], t))[:_MOST_WORDS]:
        together += np.float32(rarities[term]) * (corpus.counts(term) > 0)
    return match.in_context(together, corpus.by_turn(together)) / (1 + match.damping)

"""Search by cards: a question about the user leads to the value or event that answers it.

A card that answers needs no weight against the other routes, since it simply comes first.
"""

from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

import numpy as np

from vfs._cards.questions import Question
from vfs._search import index
from vfs._search.corpus import Corpus, Flags
from vfs._search.ranking import Ranking
from vfs._text.date_phrases import Days
from vfs.formats._cards import Card, Value


class _IndexedCard(NamedTuple):
    card: Card
    values: list[Value | None]  # that of each passage


class CardsFirst:
    """A ranking with the cards' answers put at its head."""

    def __init__(
        self,
        ranking: Ranking,
        corpus: Corpus,
        query: str,
        today: date,
        periods: Iterable[Days],
        user: str | None,
    ) -> None:
        self._ranking, self._corpus = ranking, corpus
        self._reasons: dict[int, str] = {}
        self._unwanted = np.zeros(corpus.size, bool)
        self._firsts: dict[str, int] = {}
        self._indexed: dict[str, _IndexedCard] = {}
        if (is_card := (corpus.column("half_life") > 0) & corpus.live).any():
            periods = list(periods)
            self._answer(Question(query, today, periods, user), is_card, today, bool(periods))

    def _answer(self, question: Question, is_card: Flags, today: date, has_period: bool) -> None:
        corpus = self._corpus
        is_state = is_card & (corpus.column("since") > 0)
        answers = question.states(self._cards(is_state))
        if question.coming_days:
            is_ahead = corpus.day >= today.toordinal()
            coming = corpus.mentions[corpus.mentions["last"] >= today.toordinal()]
            is_ahead[coming["passage"]] = True
            cards = self._cards(is_card & ~is_state & is_ahead)
            answers += question.events(
                {p: card for p, card in cards.items() if card.kind == "event"}
            )
        for rank, answer in enumerate(answers, start=1):
            ordinal = self._indexed[answer.path].values.index(answer.value)
            self._reasons[self._firsts[answer.path] + ordinal] = f"cards #{rank}: {answer.reason}"
        # Every state holds during a period, which does not make each of them an answer.
        if question.asks_for_all_events or (has_period and answers):
            self._unwanted = is_state

    def _cards(self, wanted: Flags) -> dict[str, Card]:
        """Return the cards that have these passages, by path. Each is read once for its segment."""
        corpus, found = self._corpus, {}
        firsts = np.searchsorted(corpus.file, np.unique(corpus.file[wanted])).tolist()
        for mounted in corpus.segments:
            own = {n: corpus.place(n) for n in firsts if mounted.first <= n < mounted.span.stop}
            known = mounted.segment.memo.setdefault("cards", {}) if own else {}
            missing = {
                p.file.path: p.file.version for p in own.values() if p.file.path not in known
            }
            for file, parsed in index.documents(mounted.mount, missing) if missing else ():
                if parsed.card and file.version == missing[file.path]:
                    known[file.path] = _IndexedCard(parsed.card, [p.held for p in parsed.passages])
            for first, place in own.items():
                if indexed := known.get(place.file.path):
                    self._firsts[place.path], self._indexed[place.path] = first, indexed
                    found[place.path] = indexed.card
        return found

    def best(self, limit: int) -> list[tuple[int, float]]:
        """Return the best passages and scores. An answer takes the ranking's top score."""
        ranked = self._ranking.best(limit + int(self._unwanted.sum()))
        top = ranked[0][1] if ranked else 1.0
        rest = (hit for hit in ranked if hit[0] not in self._reasons and not self._unwanted[hit[0]])
        return [*((passage, top) for passage in self._reasons), *rest][:limit]

    def why(self, passage: int) -> list[str]:
        return [*filter(None, [self._reasons.get(passage)]), *self._ranking.why(passage)]

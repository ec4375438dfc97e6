"""Scores passages by each route (name, words, meaning, date, links), and adds up their votes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from vfs._search import by_date, by_feedback, by_links, page, terms
from vfs._search.by_words import Match
from vfs._search.clues import Clues
from vfs._search.corpus import Corpus, Scores
from vfs._search.question import Question
from vfs._search.speakers import Speakers
from vfs._search.weights import Tuning
from vfs.formats._links import name_of

#: Gives each passage's cosine with a question, put as it is and as the speakers it names would.
Similarity = Callable[[str, str], Scores]

_SEEDS = 3
_FULL_LENGTH = 60  # words
_SOFTNESS = 0.1  # of a file's best cosine, so that several good passages count for more than one
_NAME = re.compile(r"[\w/.-]*\w[_./\d-][\w/.-]*\w")  # which a plain word is not


@dataclass
class _Route:
    name: str
    votes: Scores
    explain: Callable[[int], str]


class Ranking:
    def __init__(
        self,
        corpus: Corpus,
        question: Question,
        similarity: Similarity | None,
        zone: tzinfo | None,
        tuning: Tuning,
    ) -> None:
        self._routes: list[_Route] = []
        self._corpus, self._question, self._tuning = corpus, question, tuning
        self._scores = np.zeros(corpus.size, np.float32)
        self._speakers = Speakers(corpus, question)
        self._prior = self._priors()
        clues = Clues(corpus, question, self._speakers, tuning.partial).all()
        self._match = Match(corpus, clues if tuning.words else [], tuning)
        self._coverage = self._match.coverage

        self._by_words()
        # A model makes nothing of a question that is only a date.
        is_only_a_date = bool(question.periods) and not question.topics
        is_close = similarity is not None and not is_only_a_date and self._by_meaning(similarity)
        if question.periods:
            self._by_time(zone)
        if not is_close and self._coverage.max() < tuning.least_coverage:
            self._routes.clear()
            self._scores[:] = 0
        self._by_name()
        if self._routes:
            self._by_links()

    def best(self, limit: int) -> list[tuple[int, float]]:
        return page.arrange(self._corpus, self._scores, self._versions_of, self._tuning, limit)

    def why(self, passage: int) -> list[str]:
        """Return each route that voted for the passage, with its rank there."""
        return [
            f"{route.name} #{np.count_nonzero(route.votes > vote) + 1}: {route.explain(passage)}"
            for route in self._routes
            if (vote := route.votes[passage]) > 0
        ]

    def _priors(self) -> Scores:
        corpus, question, tuning = self._corpus, self._question, self._tuning
        prior = (np.minimum(corpus.length, _FULL_LENGTH) + 1).astype(np.float32) ** tuning.fullness
        prior[self._speakers.by_another] *= np.float64(tuning.other_speaker)
        prior[by_date.gives_a_time(corpus)] *= np.float64(tuning.dated ** (1 + question.asks_when))
        if not question.periods:  # a question with a period asks about the past
            prior *= 1 - (1 - tuning.outdated) * (1 - by_date.freshness(corpus, question.today))
            prior[by_date.is_superseded(corpus, question.today)] *= np.float64(tuning.outdated)
        scaled: Scores = (prior * corpus.live / prior[corpus.live].max()).astype(np.float32)
        return scaled

    def _by_words(self) -> None:
        corpus, match, tuning = self._corpus, self._match, self._tuning
        needed = [clue for clue in match.clues if clue.is_needed]
        # That someone spoke is no match, unless the question holds nothing else.
        topics = [clue for clue in needed if clue.word not in self._speakers.named] or needed
        if not topics:
            return
        is_on_topic = match.in_files_with(topics)
        self._add("words", tuning.words, match.scores * self._prior * is_on_topic, match.explain)
        # Among notes it would only favour what they copy from each other.
        if (seeds := self._seeds()) and corpus.said_at[list(seeds)].all():
            asked = terms.stems(self._question.words)
            scores = by_feedback.scores(corpus, match, seeds, asked) * self._prior
            scores *= self._scores > 0
            self._add("feedback", tuning.feedback, scores, lambda n: "like the best hits")

    def _by_meaning(self, similarity: Similarity) -> bool:
        """Add the votes by meaning, and return whether any passage is close enough."""
        corpus, tuning = self._corpus, self._tuning
        cosines = similarity(self._question.text, self._speakers.in_first_person())
        top = float(cosines.max())
        mass = corpus.by_file(np.exp((cosines - top) / _SOFTNESS) * corpus.live)
        of_file = (top + _SOFTNESS * np.log(mass + 1e-9))[corpus.file]
        scores = cosines + tuning.meaning_file * of_file
        for by, weight in ((1, tuning.neighbour), (-1, tuning.neighbour / 2)):
            scores += weight * np.maximum(corpus.shifted(cosines, by), cosines / 2)
        # Cosines lie closer together than scores by words do, and squaring spreads them.
        scores = np.maximum(scores, 0) ** 2 * self._prior * (of_file >= tuning.least_cosine / 2)
        # A model always has a nearest passage, so its weight shrinks as that gets further away.
        weight = tuning.meaning * min(1.0, max(top, 0.0) / tuning.least_cosine) ** 2
        # It grows as the words of the question find less.
        weight /= float(np.clip(self._coverage.max(), tuning.least_coverage, 1)) ** 0.5
        self._add("meaning", weight, scores, lambda n: f"cosine {cosines[n]:.2f}")
        return top >= tuning.least_cosine

    def _by_time(self, zone: tzinfo | None) -> None:
        """Vote for the period's passages, the more so the better they match otherwise."""
        corpus, question, tuning = self._corpus, self._question, self._tuning
        fits = [fit for days in question.periods for fit in by_date.fits(corpus, *days, zone)]
        fit = np.max([flags * np.float32(strength) for flags, strength, _ in fits], axis=0)
        # The period is enough if it is all that is asked for, and soon counts for little.
        share = np.float32(1 / (1 + len(question.topics - self._speakers.named)) ** 2)
        self._coverage = self._coverage + (fit > 0) * share
        top = max(float(self._scores.max()), 1.0)
        scores = fit * (self._scores + tuning.time_alone * top * self._prior)
        weight = tuning.time * float(scores.max())
        self._add("time", weight, scores, lambda n: next(why for flags, _, why in fits if flags[n]))

    def _by_name(self) -> None:
        """A file or conversation that the question names comes first."""
        text = self._question.text.strip()
        names = {terms.NAME + name_of(name) for name in (text, *_NAME.findall(text))}
        named = np.minimum(self._corpus.counts(*names), 1)
        if named.any() and self._scores[named > 0].max() < max(self._scores.max(), 1e-9):
            self._add("name", 1 + float(self._scores.max()), named, self._corpus.path_of)

    def _by_links(self) -> None:
        top = float(self._scores.max())
        scores, reasons = by_links.follow(self._corpus, list(self._seeds()), self._scores)
        self._add("links", self._tuning.links * top * scores.max(), scores, reasons.__getitem__)

    def _seeds(self) -> dict[int, float]:
        """Return the few passages that are well ahead so far, best first, with their scores."""
        corpus, scores = self._corpus, self._scores
        best = corpus.highest(np.flatnonzero(scores > scores.max() / 2), scores, _SEEDS).tolist()
        best.sort(key=lambda n: (-scores[n], corpus.path_of(n)))
        return {passage: float(scores[passage]) for passage in best}

    def _versions_of(self, best: int) -> list[int]:
        """Return the passages that match in the same way as this one and about as well, by date."""
        corpus, match = self._corpus, self._match
        if self._question.periods or self._question.asks_for_first or not match.scores[best]:
            return []
        if any(route.name == "name" for route in self._routes):
            return []
        scores = (match.scores - match.gains) * self._prior
        is_alike = scores >= self._tuning.same_fact * scores[best]
        is_alike &= corpus.is_reply <= corpus.is_reply[best]
        is_alike &= corpus.is_question <= corpus.is_question[best]
        for clue in match.clues:
            if clue.is_needed and clue.counts[best] >= 1:
                is_alike &= clue.counts >= 1
        return by_date.oldest_first(corpus, np.flatnonzero(is_alike), best, self._question.today)

    def _add(self, name: str, weight: float, scores: Scores, explain: Callable[[int], str]) -> None:
        """Add one route's votes, scaled so that its best passage gets the weight."""
        if weight > 0 and (top := float(scores.max())) > 0:
            is_good = scores >= top * self._tuning.least_share
            votes = (scores * is_good * (weight / top)).astype(np.float32)
            self._routes.append(_Route(name, votes, explain))
            self._scores += votes

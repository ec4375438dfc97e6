"""What a query asks for."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

from vfs._search import terms
from vfs._text import dates
from vfs._text.scripts import fold

_MOST_TERMS = 48
_ASKS_WHEN = re.compile(
    r"(?i)\bwhen\b|\bhow long\b|\b(?:what|which) (?:date|day|month|year|time)\b"
    r"|什[么麼][时時]候|何[时時]|哪一?[天年]|多久"
)
_QUALIFIER = re.compile(
    r"(?i)\b(?:(day|week|weekend|month|\w+day)s? )?(before|after|since|until|as of) (?:the )?$"
)
# With a period, these ask for whatever is there.
_VAGUE = frozenset(
    "happen happened say said talk talked discuss discussed decide decided up new news "
    "发生 说 聊 讨论 做 事 事情 决定".split()
)
_REACH = {"day": 1, "month": 31}


@dataclass(frozen=True)
class Question:
    text: str
    words: dict[str, str]  # by stem, less those that name a time
    grams: list[str]
    periods: list[tuple[date, date]]
    names: set[str]  # the words that are capitalised within a sentence
    asks_when: bool

    @property
    def topics(self) -> set[str]:
        return set(self.words.values()) - _VAGUE


def parse(text: str, today: date, *, with_time: bool) -> Question:
    found = dates.find(text, today) if with_time else []
    rest = text
    for period in reversed(found):
        rest = f"{rest[: period.start]} {rest[period.end :]}"
    return Question(
        text,
        _by_stem(rest),
        terms.question_grams(rest)[:_MOST_TERMS],
        [_qualified(period, text, today) for period in found],
        {fold(name) for name in re.findall(r"(?<=[a-z,] )[A-Z][a-z]+", rest)},
        _ASKS_WHEN.search(text) is not None,
    )


def _by_stem(text: str) -> dict[str, str]:
    words = list(dict.fromkeys(terms.question_words(text)))[:_MOST_TERMS]
    return dict(zip(terms.stems(words), words, strict=True))


def _qualified(period: dates.Period, text: str, today: date) -> tuple[date, date]:
    """As changed by "since", "the week before" and the like."""
    if not (found := _QUALIFIER.search(text[: period.start])) or found[2].lower() == "as of":
        return period.first, period.last
    unit, is_earlier = (found[1] or "").lower(), found[2].lower() in ("before", "until")
    if not unit:
        return (date.min, period.last) if is_earlier else (period.first, max(today, period.last))
    reach = timedelta(_REACH.get(unit, 7))
    return (
        (period.first - reach, period.first) if is_earlier else (period.last, period.last + reach)
    )

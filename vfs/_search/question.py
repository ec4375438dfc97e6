"""Parses a query into the words and periods that it asks for."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from vfs._search import terms
from vfs._text import dates
from vfs._text.scripts import fold

MOST_WORDS = 48
_ASKS_WHEN = re.compile(
    r"(?i)\bwhen\b|\bhow long\b|\b(?:what|which) (?:date|day|month|year|time)\b"
    r"|什[么麼][时時]候|何[时時]|哪一?[天年]|多久"
)
_ASKS_FOR_FIRST = re.compile(
    r"(?i)\b(?:at first|original(?:ly)?|initial(?:ly)?|used to|earlier|previous(?:ly)?)\b"
    r"|最初|原[本来來先]|一[开開]始|以前"
)
_BEFORE_IT = re.compile(
    r"(?i)\b(?:(day|week|weekend|month|\w+day)s? )?(before|after|since|until|as of) (?:the )?$"
)
_AFTER_IT = re.compile("[之以](?:前|后|後|来|來)")
_IN_ENGLISH = {"前": "before", "后": "after", "後": "after", "来": "since", "來": "since"}
# Beside a period, these words ask for everything in it.
_VAGUE = frozenset(
    """ask asked chat cover covered decide decided discuss discussed go going happen happened list
    mention mentioned new news plan planned plans recap said say schedule scheduled summarise
    summarize summary talk talked tell told up work worked working
    发生 说 聊 问 讨论 做 事 事情 决定 总结 计划 安排""".split()
)
_CHINESE = (word for word in _VAGUE | terms.STOP_WORDS if not word.isascii())
_VAGUE_CHINESE = re.compile("|".join(sorted(_CHINESE, key=len, reverse=True)))
_SOON = timedelta(120)
_REACH = {"day": 1, "month": 31}


@dataclass(frozen=True)
class Question:
    text: str
    today: date
    rest: str  # the text, less what names a time
    words: list[str]  # of that, in scripts that use spaces: one for each stem, and no stop words
    periods: list[tuple[date, date]]
    asks_when: bool
    asks_for_first: bool  # and not for the latest version of a fact

    @property
    def topics(self) -> set[str]:
        runs = terms.CJK_RUN.findall(_VAGUE_CHINESE.sub(" ", fold(self.rest)))
        return {*self.words, *runs, *terms.THAI_RUN.findall(self.rest)} - _VAGUE


def parse(text: str, today: date, *, with_time: bool) -> Question:
    rest, periods = text, []
    for period in reversed(dates.find(text, today) if with_time else []):
        before, after = _BEFORE_IT.search(text[: period.start]), _AFTER_IT.match(text, period.end)
        start = before.start() if before else period.start
        end = after.end() if after else period.end
        rest = f"{rest[:start]} {rest[end:]}"
        unit, word = (
            before.groups("") if before else ("", _IN_ENGLISH[after[0][1]] if after else "")
        )
        with suppress(OverflowError):
            periods.append(_qualified(period, unit.lower(), word.lower(), today))
        # A date with no year may also mean the future.
        if not word and (coming := period.next_time()) and coming.first - today < _SOON:
            periods.append(coming[:2])
    return Question(
        text,
        today,
        rest,
        _words(rest),
        periods,
        _ASKS_WHEN.search(text) is not None,
        _ASKS_FOR_FIRST.search(text) is not None,
    )


def _words(text: str) -> list[str]:
    words = [word for word in dict.fromkeys(terms.words(text)) if word not in terms.STOP_WORDS]
    return list(dict(zip(terms.stems(words), words, strict=True)).values())[:MOST_WORDS]


def _qualified(period: dates.Period, unit: str, word: str, today: date) -> tuple[date, date]:
    """Return the period as changed by words such as "since" or "the week before"."""
    first, last, day = period.first, period.last, timedelta(1)
    if unit and word in ("before", "after"):
        reach = timedelta(_REACH.get(unit, 7))
        return (first - reach, first) if word == "before" else (last, last + reach)
    if word == "before":
        return date.min, first - day
    if word == "until":
        return date.min, last
    if word in ("after", "since"):
        return (last + day if word == "after" else first), max(today, last + day)
    return (last, last) if word == "as of" else (first, last)

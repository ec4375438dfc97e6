"""Findings that one file's text shows."""

import re
from collections.abc import Iterator
from datetime import date

from vfs._audit import bloat, old_secrets
from vfs._audit.report import Finding
from vfs._cards import card_dates
from vfs.formats._links import outside_code
from vfs.formats._secrets import likely_secrets

_MOST_LISTED = 5
# Not "today", which in a standing instruction rightly means each day.
_RELATIVE_SIGNS = ("yesterday", "tomorrow", "last ", "next ", " ago", *"昨明前后後去上下")
_WINDOW = re.compile(r"(?i)\b(?:the|each|every) (?:last|next)|last \w+ \w+s$")


def secrets(path: str, text: str) -> Iterator[Finding]:
    if found := [text.count("\n", 0, start) + 1 for start in list(likely_secrets(text))[:100]]:
        detail = f"What looks like a secret is on {_lines(found)}."
        yield Finding("secret", path, detail, old_secrets.FIX, found[0])


def relative_dates(path: str, text: str, written: date) -> Iterator[Finding]:
    rows = outside_code(text.split("\n")) if _may_be_relative(text) else ()
    found = [(index + 1, phrase) for index, row in rows for phrase in _relative_in(row, written)]
    if found:
        detail = f'"{found[0][1]}" means another day each day; see {_lines([n for n, _ in found])}.'
        fix = "Write the date itself. vfs why shows when the line was written."
        yield Finding("relative-date", path, detail, fix, found[0][0])


def _may_be_relative(text: str) -> bool:
    lowered = text.lower()
    return any(sign in lowered for sign in _RELATIVE_SIGNS)


def _relative_in(row: str, written: date) -> Iterator[str]:
    periods = card_dates.meant(row[:2000], written) if _may_be_relative(row) else []
    for period in periods if all(p.is_relative for p in periods) else ():  # or it has its own date
        phrase = row[period.start : period.end]
        is_a_window = _WINDOW.search(row[max(0, period.start - 6) : period.end])
        if _may_be_relative(phrase) and not is_a_window:
            yield phrase


def over_budget(path: str, content: bytes) -> Iterator[Finding]:
    if cost := bloat.excess_tokens(content):
        detail = (
            f"It costs about {cost:,} tokens in every prompt; "
            f"its budget is {bloat.INSTRUCTION_TOKENS:,}."
        )
        yield Finding(
            "over-budget", path, detail, "Shorten it with vfs compact, or move parts to skills."
        )


def _lines(numbers: list[int]) -> str:
    distinct = list(dict.fromkeys(numbers))
    more = " and more" * (len(distinct) > _MOST_LISTED)
    return f"line{'s' * (len(distinct) > 1)} {', '.join(map(str, distinct[:_MOST_LISTED]))}{more}"

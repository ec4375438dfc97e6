"""Finding the days that English or Chinese text refers to. Weeks start on Monday."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from vfs._text.date_phrases import HINT, NO_WEEK, NO_YEAR, RULES


class Period(NamedTuple):
    """The days that a phrase names.

    `doubt` says how else the phrase could be read. If in doubt, the past is preferred.
    """

    first: date
    last: date
    start: int  # of the phrase in the text
    end: int
    is_relative: bool  # it means something else on another day
    doubt: str = ""

    def next_time(self) -> "Period | None":
        """Return the same phrase read as a future date, if it leaves the year or the week open."""
        with suppress(ValueError, OverflowError):
            if self.doubt == NO_YEAR:
                first, last = (day.replace(year=day.year + 1) for day in self[:2])
                return self._replace(first=first, last=last)
            if self.doubt == NO_WEEK:
                return self._replace(first=self.first + timedelta(7), last=self.last + timedelta(7))
        return None


def find(text: str, today: date) -> list[Period]:
    """Return each phrase that names a day or a run of days, in order."""
    # "İ" alone becomes two characters in lower case, which would shift every position after it.
    lowered = "İ".join(part.lower() for part in text.split("İ"))
    if not HINT.search(lowered):
        return []
    found: list[Period] = []
    for period in sorted(
        _candidates(lowered, today, 0, len(lowered)), key=lambda p: (p.start, -p.end)
    ):
        is_verb = text[period.end - 4 : period.end + 1] == " may " and text[period.start].isdigit()
        if not is_verb and (not found or period.start >= found[-1].end):
            found.append(period)
    return list(_joined(found, lowered))


def _candidates(text: str, today: date, start: int, end: int) -> Iterator[Period]:
    for pattern, read in RULES:
        for match in pattern.finditer(text, start, end):
            try:
                days, is_relative, doubt = read(match, today)
            except (ValueError, OverflowError):  # such as 30 February
                continue
            if days[0] <= days[1]:
                yield Period(*days, *match.span(), is_relative, doubt)


def _joined(found: list[Period], text: str) -> Iterator[Period]:
    """Yield the periods, joining any two that have "to" between them."""
    while found:
        one = found.pop(0)
        joint = text[one.end : found[0].start].strip() if found else ""
        is_between = joint == "and" and text[: one.start].rstrip().endswith("between")
        if is_between or joint in ("to", "until", "through", "-", "–", "到", "至"):
            other = found[0]
            if other.last < one.first:
                other = other.next_time() or other
            if one.doubt == NO_YEAR and not other.is_relative:  # as in "3 May to 9 June 2024"
                one = _last_before(other.last, one, text)
            if one.first <= other.last:
                one = one._replace(last=other.last, end=found.pop(0).end)
        yield one


def _last_before(day: date, period: Period, text: str) -> Period:
    """Read the phrase again as if said on `day`.

    It is read within its text, since "May" needs the "in" before it.
    """
    for again in _candidates(text, day, period.start, period.end):
        if (again.start, again.end) == (period.start, period.end):
            return again._replace(is_relative=False, doubt="")
    return period  # 29 February, which that year lacks

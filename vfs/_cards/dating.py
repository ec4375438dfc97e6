"""Making the dates in a card absolute, as it is written."""

from datetime import date

from vfs._text import dates
from vfs.errors import InvalidInputError


def resolve(given: str | date, today: date) -> tuple[date, date]:
    text = given.isoformat()[:10] if isinstance(given, date) else str(given)[:200]
    found = dates.find(text, today)
    advice = f"Give it as YYYY-MM-DD; today is {today:%A} {today}."
    if len(found) != 1:
        problem = "names more than one date" if found else "is not a date"
        raise InvalidInputError(f"{text!r} {problem}. {advice}")
    (period,) = found
    # "The day before 3 May" must not pass for 3 May.
    rest = (text[: period.start] + " " + text[period.end :]).lower()
    doubt = period.doubt or ("it only says before or after" if dates.is_shifted(rest) else "")
    if doubt:
        raise InvalidInputError(f"{text!r} is ambiguous: {doubt}. {advice}")
    return period.first, period.last


def pinned(text: str, today: date) -> str:
    """The text with the days that each "yesterday" means written after it."""
    for period in reversed(dates.find(text, today)):
        if period.is_relative and not period.doubt and not dates.is_pinned(text, period):
            days = " to ".join(map(str, sorted({period.first, period.last})))
            text = f"{text[: period.end]} ({days}){text[period.end :]}"
    return text

"""Points in a space's history, and how a workspace is told which one to show."""

import re
import unicodedata
from datetime import datetime, tzinfo
from typing import NamedTuple

from vfs._base import ages, clock
from vfs.errors import ConfigurationError, InvalidInputError

#: A moment, or the name of a tag.
When = datetime | str

_TAG_NAME = re.compile(r"\w[\w.-]{0,63}")
_CLOCK_SKEW_MICROS = 60 * 10**6


class Pin(NamedTuple):
    """A space as it was at a time. With a `version`, no late commit can change what that means."""

    at: int
    version: int | None = None


class PrunedError(ConfigurationError):
    """This is no `NotFoundError`, which a caller could take for one missing file."""


def as_when(given: object) -> When:
    """Text that reads as an ISO 8601 time is a moment, as it is in a filesystem's JSON form."""
    if isinstance(given, datetime):
        return given
    if not isinstance(given, str):
        raise InvalidInputError(f"at is a datetime or the name of a tag, not {given!r}.")
    return _as_moment(given) or as_tag_name(given)


def as_tag_name(given: object) -> str:
    name = unicodedata.normalize("NFC", given) if isinstance(given, str) else ""
    if not _TAG_NAME.fullmatch(name) or name.isdecimal() or _as_moment(name) or _is_age(name):
        raise InvalidInputError(
            f"{repr(given)[:80]} cannot name a tag. Use up to 64 letters, digits, dots and dashes, "
            "as in prod or v1.2, and nothing that reads as a whole number, a date or an age."
        )
    return name


def describe_when(when: When) -> str:
    """Return the text that `as_when` would read back."""
    return when if isinstance(when, str) else when.isoformat()


def pin_at(moment: datetime, zone: tzinfo | None) -> Pin:
    if (at := clock.to_micros(moment, zone)) > clock.now() + _CLOCK_SKEW_MICROS:
        raise ConfigurationError(f"{moment} is in the future. Check its date and its time zone.")
    return Pin(at)


def _as_moment(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def _is_age(text: str) -> bool:
    try:
        return ages.parse(text) is not None
    except InvalidInputError:
        return False

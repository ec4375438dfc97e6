"""Stores keep time as whole microseconds since 1970, which every driver treats alike."""

import time
from datetime import UTC, datetime, timedelta, tzinfo

from vfs.errors import InvalidInputError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def now() -> int:
    return time.time_ns() // 1000


def ago(age: timedelta) -> int:
    if not isinstance(age, timedelta) or age < timedelta(0):
        raise InvalidInputError(f"An age is a timedelta of zero or more, not {age!r}.")
    return max(0, now() - age // _MICROSECOND)


def to_datetime(micros: int) -> datetime:
    return _EPOCH + micros * _MICROSECOND


def to_micros(moment: datetime, zone: tzinfo | None = None) -> int:
    """A moment without a zone is read in `zone`, or else in the machine's."""
    try:
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=zone) if zone else moment.astimezone()
        return max(0, (moment - _EPOCH) // _MICROSECOND)
    except (ValueError, OverflowError):
        raise InvalidInputError(f"The time {moment} is out of range.") from None

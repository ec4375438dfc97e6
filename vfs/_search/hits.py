"""What a search returns."""

import datetime
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Hit:
    """A passage of a file. `why` has each route that found it, with its rank there.

    `date` is when it was said, or the date in its frontmatter, or when its file was last written.
    """

    path: str
    line: int
    text: str
    date: datetime.date
    why: list[str]
    score: float
    version: int
    speaker: str | None = None
    message_id: str | None = None
    superseded_on: datetime.date | None = None  # if it is a value that no longer holds
    stale_since: datetime.date | None = None  # when it was last confirmed, if that is too long ago


@dataclass(frozen=True)
class IndexReport:
    files: int
    passages: int
    embedded: int

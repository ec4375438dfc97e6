"""What a search returns."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True, kw_only=True)
class Hit:
    """A passage of a file. `why` has each route that found it, with its rank there.

    `date` is when it was said, or the date in its frontmatter, or when its file was last written.
    """

    path: str
    line: int
    text: str
    date: date
    why: list[str]
    score: float
    version: int
    speaker: str | None = None
    message_id: str | None = None


@dataclass(frozen=True)
class IndexReport:
    files: int
    passages: int
    embedded: int

"""What a tool returns, and how a long answer is cut into pages."""

import base64
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeVar

from vfs._entrances.text import lines

T = TypeVar("T")

#: Leaves room for notices under the documented 80,000 characters.
PAGE_CHARS = 70_000
_NOTICE_CHARS = 600
_MOST_NOTICES = 6
_MOST_NAMES = 5
_NAME_CHARS = 90


@dataclass(frozen=True)
class Image:
    """An image for the model to look at."""

    media_type: str
    content: bytes = field(repr=False)

    @property
    def base64(self) -> str:
        return base64.b64encode(self.content).decode()


@dataclass(frozen=True)
class ToolResult:
    """The result of a tool call.

    `text` and `images` are for the model. `paths` are those that a listing shows or a change
    touched.
    """

    ok: bool
    text: str
    paths: list[str] = field(default_factory=list)
    proposal_id: str | None = None
    images: tuple[Image, ...] = ()

    def __str__(self) -> str:
        return self.text


def notice(text: str) -> str:
    """Put a remark in brackets. Content lines start with a number or a path, so it stands apart."""
    return f"[{text}]"


def with_notices(result: ToolResult, texts: Iterable[str]) -> ToolResult:
    shown = [notice(lines.clip(" ".join(text.split()), _NOTICE_CHARS)) for text in texts]
    if len(shown) > _MOST_NOTICES:
        shown[_MOST_NOTICES:] = [notice(f"And {len(shown) - _MOST_NOTICES} more like these.")]
    return replace(result, text="\n".join([result.text, *shown])) if shown else result


def skipped_notes(skipped: Mapping[str, str]) -> list[str]:
    """Name the documents that were not searched whole, in one sentence for each reason."""
    by_reason: dict[str, list[str]] = {}
    for path, reason in sorted(skipped.items()):
        by_reason.setdefault(reason, []).append(lines.clip(path, _NAME_CHARS))
    return [
        f"Not fully searched, as {reason}: {listed(names, _MOST_NAMES)}."
        for reason, names in by_reason.items()
    ]


def listed(names: Sequence[str], most: int) -> str:
    """Join the first `most` names, and say how many more there are."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def page(
    items: Iterable[T],
    offset: int,
    limit: int,
    *,
    line_of: Callable[[T], str],
    path_of: Callable[[T], str],
    when_empty: str,
) -> ToolResult:
    """Show `limit` items from number `offset`, and say how to get the rest."""
    remaining = iter(items)
    skipped = sum(1 for _ in islice(remaining, offset - 1))
    shown: list[str] = []
    paths: dict[str, None] = {}
    size = 0
    for item in remaining:
        if len(shown) == limit or (size := size + len(line := line_of(item)) + 1) > PAGE_CHARS:
            following = offset + len(shown)
            shown.append(notice(f"There are more. Continue with offset={following}."))
            break
        shown.append(line)
        paths[path_of(item)] = None
    if not shown:
        past_end = f"offset {offset} is past the end: there are {skipped:,} in all."
        shown.append(notice(past_end if skipped else when_empty))
    return ToolResult(True, "\n".join(shown), list(paths))

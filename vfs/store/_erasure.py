"""Erasing one text from stored bytes, in each form that a file could hold it."""

import bisect
import copy
import hashlib
import re
import secrets
from collections.abc import Collection, Sequence
from typing import NamedTuple

from vfs._base import paths
from vfs._text import lines, spellings
from vfs._text.signatures import is_document
from vfs.errors import InvalidInputError

MARKS = ("(redacted)", "REDACTED", "\u2588", "\u2591")
#: Slashes and earlier marks. Erasing "ted" from a mark would never end.
KEPT_IN_NAMES = re.compile(r"(/|redacted-\d{1,4}(?!\d))")


class Reach(NamedTuple):
    """The versions at or under a path: from the commit `since`, and before the commit `until`."""

    path: str
    since: int = 0
    until: int | None = None


class Erasure:
    """Replaces a text with a mark. A store finds candidates by `needles` and applies this.

    `spellings` are the needles for names and reasons. An empty needle is in everything.
    """

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or not text.strip() or "\0" in text:
            raise InvalidInputError("Give the exact text to erase. It cannot be blank or hold NUL.")
        lines.encode(text)
        self.text = text
        #: Whether to count an erasure of the space even if no file holds the text.
        self.changed_records = False
        #: The number that renamed files get, so that they match the proposals that change them.
        self.number: int | None = None
        #: The SHA-256 of each file to leave as it is, besides the documents that it recognises.
        self._spared: Collection[bytes] = ()
        self.mark = next((mark for mark in MARKS if not _can_join(mark, text)), "")
        self.spellings = spellings.of(text)
        self.needles = spellings.needles(self.spellings)
        self._pattern = re.compile("|".join(map(re.escape, self.spellings)))

    def __repr__(self) -> str:
        return "Erasure(…)"

    def _after_records(self) -> "Erasure":
        """Return a copy that counts as an erasure of the space even if no file holds the text."""
        other = copy.copy(self)
        other.changed_records = True
        return other

    def apply(self, content: bytes) -> bytes:
        return self.apply_to_prefixes(content, ())[0]

    def apply_to_text(self, text: str) -> str:
        return self._pattern.sub(lambda _: self.mark, text)

    def apply_to_path(self, path: str, root: str, number: int) -> str:
        """Erase from the name of `root` and the names below it. The number keeps them distinct."""
        if not paths.is_at_or_inside(path, root):
            return path
        above = paths.parent(root)
        parts = KEPT_IN_NAMES.split(paths.relative(path, above))
        parts[::2] = (self._pattern.sub(f"redacted-{number}", part) for part in parts[::2])
        return paths.prefix(above) + "".join(parts)

    def apply_to_prefixes(self, content: bytes, sizes: Sequence[int]) -> tuple[bytes, list[int]]:
        """Erase, and say how long each of the given prefixes is afterwards.

        A prefix that ends inside the text loses its part of it. A document is left as it is, since
        changing its bytes would break it.
        """
        if is_document(content) or (
            self._spared and hashlib.sha256(content).digest() in self._spared
        ):
            return content, list(sizes)
        found = spellings.find(self._pattern, content, sizes)
        pieces, shifts, done = [], [0], 0
        for start, end, encoding in found:
            mark = self.mark.encode(encoding, "replace")
            pieces += [content[done:start], mark]
            shifts.append(shifts[-1] + len(mark) - (end - start))
            done = end
        resized = []
        for size in sizes:
            passed = bisect.bisect_right(found, size, key=lambda span: span.end)
            cut = min(size, found[passed].start) if passed < len(found) else size
            resized.append(cut + shifts[passed])
        return b"".join([*pieces, content[done:]]), resized


class WholeErasure(Erasure):
    """Empties every version in reach, and replaces their reasons and the file's own name.

    Its `text` is in nothing, so a store that looks only for that leaves names and reasons alone.
    """

    def __init__(self) -> None:
        super().__init__(secrets.token_hex(16))
        self.spellings, self.needles = [""], [b""]

    def apply_to_text(self, text: str) -> str:
        return self.mark

    def apply_to_path(self, path: str, root: str, number: int) -> str:
        return f"{paths.prefix(paths.parent(path))}redacted-{number}" if path == root else path

    def apply_to_prefixes(self, content: bytes, sizes: Sequence[int]) -> tuple[bytes, list[int]]:
        return b"", [0] * len(sizes)


def mark_for_any_case(text: str) -> str:
    """Return a mark that cannot spell the text again, in either case."""
    return next((mark for mark in MARKS if not _can_join(mark.lower(), text.lower())), "")


def _can_join(mark: str, text: str) -> bool:
    """Whether the mark, with what stands beside it, could spell the text again."""
    return (
        text in mark
        or mark in text
        or any(text.startswith(mark[i:]) or text.endswith(mark[:i]) for i in range(1, len(mark)))
    )

"""Keeps a redacted text from coming back in a copy that was made before the redaction.

The store has forgotten the text, but a line with a mark, laid beside the copy's line, shows it.
"""

import re
from collections.abc import Iterator

from vfs._merge.changes import FileChange
from vfs._text import diffs, lines
from vfs._text.decoding import text_of
from vfs.store import Entry, Erasure
from vfs.store._erasure import MARKS

_MARK = re.compile("|".join(map(re.escape, MARKS)))

#: The start and end of each erased text in a line.
Spans = list[tuple[int, int]]

LEFT_OUT = "Text that was redacted from memory was left out of it."
UNCLEAR = (
    "Text was redacted from memory at a line that this version changes, so it may hold that text. "
    "Start again from memory's version."
)


class ErasedTexts:
    def __init__(self) -> None:
        self._erasures: dict[str, Erasure] = {}
        #: Each line that held such a text, and where.
        self.lines: dict[str, Spans] = {}

    def learn(self, redacted: bytes, copy: bytes) -> bool:
        """Return false if the copy has text at the place of a mark that cannot be told apart."""
        if not _MARK.search(text_of(redacted) or ""):
            return True
        ours, theirs = lines.lines_of(redacted), lines.lines_of(copy)
        is_clear = True
        for hunk in diffs.hunks(ours, theirs):
            marked = set(filter(_MARK.search, ours[hunk.start : hunk.end]))
            rows = theirs[hunk.new_start : hunk.new_end]
            matched = {line for line in marked for row in rows if self._learn_line(line, row)}
            still_marked = len(list(filter(_MARK.search, rows)))
            is_clear &= still_marked == len(rows) or len(marked - matched) <= still_marked
        return is_clear

    def learn_spans(self, line: str, spans: Spans) -> None:
        self.lines[line] = spans
        for start, end in spans:
            self._erasures.setdefault(line[start:end], Erasure(line[start:end]))

    def _learn_line(self, redacted: str, original: str) -> bool:
        found = [text for text in _between(_MARK.split(redacted), original) if text.strip()]
        if texts := [text for text in found if not _MARK.search(text) and "\0" not in text]:
            self.learn_spans(original, [(at := original.index(t), at + len(t)) for t in texts])
        return bool(found)

    def without(self, change: FileChange) -> FileChange:
        return change._replace(old=self._erased(change.old), new=self._erased(change.new))

    def _erased(self, entry: Entry | None) -> Entry | None:
        if entry is None or not self._erasures:
            return entry
        content = entry.content
        # A longer text goes first, or it would no longer match once a part of it was erased.
        for text in sorted(self._erasures, key=len, reverse=True):
            content = self._erasures[text].apply(content)
        return entry._replace(content=content, size=len(content))


def _between(kept: list[str], line: str) -> Iterator[str]:
    """Yield what the line has between those pieces, if it has them all in that order."""
    first, *middle, last = kept
    if len(line) < len(first) + len(last) or not (line.startswith(first) and line.endswith(last)):
        return
    rest, found = line[len(first) : len(line) - len(last)], []
    # One text may have stood at every mark, and may itself contain what separates them.
    repeated = rest[: (len(rest) - sum(map(len, middle))) // (len(middle) + 1)]
    if repeated.join(kept) == line:
        yield repeated
        return
    for piece in filter(None, middle):
        text, is_there, rest = rest.partition(piece)
        if not is_there:
            return
        found.append(text)
    yield from (*found, rest)

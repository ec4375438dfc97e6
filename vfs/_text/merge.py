"""Three-way merges, which add and remove exactly the lines that each side did."""

from codecs import BOM_UTF8
from typing import NamedTuple

from vfs._text import conflict_marks, diffs, lines
from vfs._text.conflict_marks import Label
from vfs._text.decoding import is_utf16


class _Splice(NamedTuple):
    start: int
    end: int
    added: tuple[bytes, ...]


def merge(
    base: bytes, ours: bytes, theirs: bytes, *, marked: bool = False, label: Label = "proposed"
) -> bytes | None:
    """Combine two changes to `base`, or return `None` if they touch the same lines.

    Where both add lines at one place, ours come first. With `marked`, each conflict is kept
    instead, with both sides between marks as in git.
    """
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    sides = (base, ours, theirs)
    if any(0 in side or is_utf16(side) for side in sides):
        return None
    # A BOM belongs to the file, and not to its first line.
    had_bom, we_have, they_have = (side.startswith(BOM_UTF8) for side in sides)
    bom = BOM_UTF8 * (they_have if we_have == had_bom else we_have)
    bare = [side.removeprefix(BOM_UTF8) for side in sides]
    if is_mac := b"\r" in base and not any(b"\n" in side for side in sides):
        bare = [side.replace(b"\r", b"\n") for side in bare]
    if (merged := _merged(bare, label if marked else None)) is None:
        return None
    return bom + (merged.replace(b"\n", b"\r") if is_mac else merged)


def marked_whole(ours: bytes, theirs: bytes) -> bytes:
    """Return two texts that have no common base as one conflict."""
    ending = b"\r\n" if b"\r\n" in ours else b"\n"
    bare = (side.removeprefix(BOM_UTF8) for side in (ours, theirs))
    now, other = (lines.split_bytes(side + ending * _is_open(side)) for side in bare)
    marked = conflict_marks.around(now, other, "proposed", ending)
    return BOM_UTF8 * ours.startswith(BOM_UTF8) + b"".join(marked)


def _is_open(content: bytes) -> bool:
    return content[-1:] not in (b"", b"\n")


def _merged(sides: list[bytes], label: Label | None) -> bytes | None:
    base, ours, theirs = sides
    # Ending every side with a newline keeps an append from looking like a change to the last line.
    ending = b"\r\n" if b"\r\n" in ours else b"\n"
    base_open, ours_open, theirs_open = map(_is_open, sides)
    original = lines.split_bytes(base + ending * base_open)
    mine = _splices(original, ours + ending * ours_open)
    other = _splices(original, theirs + ending * theirs_open)

    merged: list[bytes] = []
    done = 0
    for group in _overlapping(mine, other):
        start = min(s.start for side in group for s in side)
        end = max(s.end for side in group for s in side)
        left, right = (_applied(original, start, end, side) for side in group)
        if all(group) and start == end:  # one side may have made the other's addition and more
            shorter, longer = sorted((left, right), key=len)
            left = longer if longer[: len(shorter)] == shorter else left + right
        elif all(group) and left != right:
            if label is None:
                return None
            left = conflict_marks.around(left, right, label, ending)
        merged += [*original[done:start], *(left if group[0] else right)]
        done = end
    result = b"".join([*merged, *original[done:]])
    leave_open = theirs_open if ours_open == base_open else ours_open
    return result.removesuffix(ending) if leave_open else result


def has_marks(content: bytes) -> bool:
    return b"\n<<<<<<< " in b"\n" + content.removeprefix(BOM_UTF8)


def _overlapping(*sides: list[_Splice]) -> list[tuple[list[_Splice], list[_Splice]]]:
    """Group the two sides' splices that touch the same lines, or insert at the same place."""
    groups: list[tuple[list[_Splice], list[_Splice]]] = []
    reach, last = 0, None
    for splice, side in sorted((s, side) for side, own in enumerate(sides) for s in own):
        if splice.start >= reach and splice[:2] != last:
            groups.append(([], []))
        groups[-1][side].append(splice)
        reach, last = max(reach, splice.end), splice[:2]
    return groups


def _applied(original: list[bytes], start: int, end: int, splices: list[_Splice]) -> list[bytes]:
    result = []
    for splice in splices:
        result += [*original[start : splice.start], *splice.added]
        start = splice.end
    return result + original[start:end]


def _splices(original: list[bytes], content: bytes) -> list[_Splice]:
    changed = lines.split_bytes(content)
    return [
        _Splice(hunk.start, hunk.end, tuple(changed[hunk.new_start : hunk.new_end]))
        for hunk in diffs.hunks(original, changed)
    ]

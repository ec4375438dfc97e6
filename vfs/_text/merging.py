"""Three-way merges, which add and remove exactly the lines that each side did."""

from typing import NamedTuple

from vfs._text import diffs, lines


class _Splice(NamedTuple):
    start: int
    end: int
    added: tuple[bytes, ...]


def merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Combine two changes to `base`, or return `None` if they touch the same lines.

    Where both add lines at one place, ours come first.
    """
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    sides = (base, ours, theirs)
    if any(lines.is_binary(side) or side.startswith(lines.UTF16_BOMS) for side in sides):
        return None
    # Ending every side with a newline keeps an append from looking like a change to the last line.
    ending = b"\r\n" if b"\r\n" in ours else b"\n"
    base_open, ours_open, theirs_open = (side[-1:] not in (b"", b"\n") for side in sides)
    original = lines.split_bytes(base + ending * base_open)
    mine = _splices(original, ours + ending * ours_open)
    known = set(mine)
    other = [s for s in _splices(original, theirs + ending * theirs_open) if s not in known]

    merged: list[bytes] = []
    done = 0
    for splice in sorted([*mine, *other], key=lambda splice: splice[:2]):
        if splice.start < done:
            return None
        merged += [*original[done : splice.start], *splice.added]
        done = splice.end
    result = b"".join([*merged, *original[done:]])
    leave_open = theirs_open if ours_open == base_open else ours_open
    return result.removesuffix(ending) if leave_open else result


def _splices(original: list[bytes], content: bytes) -> list[_Splice]:
    changed = lines.split_bytes(content)
    return [
        _Splice(hunk.start, hunk.end, tuple(changed[hunk.new_start : hunk.new_end]))
        for hunk in diffs.hunks(original, changed)
    ]

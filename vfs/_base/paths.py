"""Workspace paths. Each is normalised once, on entry, and compared by whole segments."""

import os
import re
import unicodedata

from vfs._base.limits import MAX_NESTING, MAX_PATH_BYTES
from vfs.errors import InvalidPathError, LimitError

ROOT = "/"

PathLike = str | os.PathLike[str]

_PLAIN = re.compile(r"(?:/[\w-][\w.-]*)+", re.ASCII)  # most paths need no work
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def normalize(raw: PathLike) -> str:
    """Return the absolute NFC form of `raw`, with `/` between non-empty segments."""
    text = os.fspath(raw) if type(raw) is not str and isinstance(raw, os.PathLike) else raw
    if not isinstance(text, str):
        raise InvalidPathError(f"A path is text, such as '/notes/a.md', not {type(raw).__name__}.")
    if len(text) > 8 * MAX_PATH_BYTES:
        raise _too_long(text)
    if len(text) <= MAX_NESTING * 2 and _PLAIN.fullmatch(text):
        return text
    if found := _UNPRINTABLE.search(text):
        raise InvalidPathError(
            f"The path {text!r} holds the unprintable character {found[0]!r}. Remove it."
        )
    segments: list[str] = []
    for segment in unicodedata.normalize("NFC", text).replace("\\", "/").split("/"):
        if segment == "..":
            if not segments:
                raise InvalidPathError(f"The path {text!r} leads outside the workspace, above '/'.")
            segments.pop()
        elif segment and segment != ".":
            segments.append(segment)
    return within_limits(ROOT + "/".join(segments))


def within_limits(path: str) -> str:
    if len(path.encode()) > MAX_PATH_BYTES:
        raise _too_long(path)
    if path.count("/") > MAX_NESTING:
        raise LimitError(
            f"The path {path[:60]!r}… is nested deeper than the limit of {MAX_NESTING} levels."
        )
    return path


def _too_long(path: str) -> LimitError:
    return LimitError(
        f"The path {path[:60]!r}… is longer than the limit of {MAX_PATH_BYTES:,} bytes. "
        "Use a shorter one."
    )


def parent(path: str) -> str:
    return path.rpartition("/")[0] or ROOT


def name(path: str) -> str:
    return path.rpartition("/")[2]


def ancestors(path: str) -> list[str]:
    """The folders above `path`, nearest first, without the root."""
    found = []
    while path := path.rpartition("/")[0]:
        found.append(path)
    return found


def prefix(folder: str) -> str:
    """What every path inside `folder` starts with."""
    return folder if folder == ROOT else folder + "/"


def depth(path: str) -> int:
    return 0 if path == ROOT else path.count("/")


def is_inside(path: str, folder: str) -> bool:
    return path != folder and path.startswith(prefix(folder))


def is_at_or_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(prefix(folder))


def relative(path: str, folder: str) -> str:
    return path[len(prefix(folder)) :]


def rebase(path: str, old: str, new: str) -> str:
    """Where `path` is once the folder `old`, which is or holds it, is called `new`."""
    return new if path == old else prefix(new) + relative(path, old)

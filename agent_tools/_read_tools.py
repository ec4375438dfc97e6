"""The tools that show files: ls, read and glob."""

import functools
from bisect import bisect_right
from datetime import date
from itertools import accumulate
from typing import Annotated, NamedTuple

from vfs._entrances.agent import AgentView
from vfs._entrances.basics import paths
from vfs._entrances.files import texts
from vfs._entrances.text import lines
from vfs.agent_tools import _images
from vfs.agent_tools._results import PAGE_CHARS, ToolResult, notice, page, plural, with_notices
from vfs.agent_tools._tool import Least, tool
from vfs.errors import InvalidInputError, IsAFolderError, LimitError, NotFoundError
from vfs.store import Entry

Offset = Annotated[int, "First result, from 1."]
Limit = Annotated[int, "Most results."]

CONFLICTS = "conflicts with a change made since, so a person must resolve it. Tell the user."

_PURPOSES = {
    "/conversations": "past conversations, read-only",
    "/org": "the whole organisation's",
    "/scratch": "this conversation's drafts; temporary",
    "/user": "private to this user",
}
_RESUMED_CHARS = 20_000  # of one long line at a time
_FEW_LINES = 300
_END_LINES = 50
_MOST_FILES = 20
_MOST_VERSIONS = 20
_SEVERAL_CHARS = 50_000  # which leaves room for the last file's first line, however long


class _Window(NamedTuple):
    offset: int
    limit: int
    column: int
    room: int = PAGE_CHARS


@tool("List a memory folder, with sizes in bytes.")
def ls(
    view: AgentView,
    path: Annotated[str, "Default /."] = "/",
    offset: Offset = 1,
    limit: Limit = 500,
) -> ToolResult:
    def line_of(entry: Entry) -> str:
        if not entry.is_folder:
            return f"{entry.path}\t{entry.size}"
        return f"{entry.path}/" + (
            f"\t({_PURPOSES[entry.path]})" if entry.path in _PURPOSES else ""
        )

    return page(
        view.ls(path),
        offset,
        limit,
        line_of=line_of,
        path_of=lambda entry: entry.path,
        when_empty="The folder is empty.",
    )


@tool("Find files by name. A pattern with no slash matches at any depth.")
def glob(
    view: AgentView,
    pattern: Annotated[str, "Such as skills/**/*.{md,py}."],
    path: Annotated[str, "Folder."] = "/",
    offset: Offset = 1,
    limit: Limit = 500,
) -> ToolResult:
    return page(
        (entry.path for entry in view.glob(pattern, path)),
        offset,
        limit,
        line_of=str,
        path_of=str,
        when_empty="No files match.",
    )


@tool("Read text or images. Lines show as number, tab, text. A [line] with no number is a notice.")
def read(
    view: AgentView,
    path: Annotated[str, "Absolute path."],
    offset: Annotated[int, "First line; -10 for the last ten.", Least(-(10**9))] = 1,
    limit: Annotated[int, "Most lines."] = 2000,
    column: Annotated[int, "Resumes a long line."] = 1,
    also: Annotated[list[str] | None, "More paths to read."] = None,
    history: Annotated[bool, "List its versions."] = False,
    version: Annotated[int | None, "Read an old version."] = None,
) -> ToolResult:
    window = _Window(offset, limit, column)
    if also and (history or version or column > 1):
        raise InvalidInputError("history, version and column are for one file. Leave out also.")
    if also:
        return _several(view, list(dict.fromkeys([path, *also])), window)
    if version:
        old = _shown(view, view.old_version(path, version), window)
        return with_notices(old, [f"This is version {version}. The file may differ now."])
    return _history(view, path) if history else _current(view, path, window)


def _several(view: AgentView, wanted: list[str], window: _Window) -> ToolResult:
    """Show each file under its path. One that cannot be read does not keep back the others."""
    if len(wanted) > _MOST_FILES:
        raise LimitError(f"Read at most {_MOST_FILES} files in one call.")
    parts, shown, room = [], [], _SEVERAL_CHARS
    for index, path in enumerate(wanted):
        if room <= 0:
            left = lines.clip(", ".join(wanted[index:]), 2000)
            parts.append(notice(f"No room for the rest. Read these next: {' '.join(left.split())}"))
            break
        try:
            one = _current(view, path, window._replace(room=room))
        except (NotFoundError, IsAFolderError, InvalidInputError) as error:
            parts.append(notice(f"Error: {error}"))
        else:
            parts.append(f"{notice(one.paths[0])}\n{one.text}")
            if one.images:
                parts[-1] += "\n" + notice("To see it, read it alone.")
            shown += one.paths
        room -= len(parts[-1])
    return ToolResult(bool(shown), "\n".join(parts), shown)


def _history(view: AgentView, path: str) -> ToolResult:
    changes = view.history(path, _MOST_VERSIONS + 1)
    rows = [
        f"version {each.version}: {each.day}, {each.action} by {each.by}, "
        + plural(each.size, "byte")
        + (f" ({lines.clip(' '.join(each.reason.split()), 200)})" if each.reason else "")
        for each in changes[:_MOST_VERSIONS]
    ]
    if len(changes) > _MOST_VERSIONS:
        rows.append(notice(f"These are the latest {_MOST_VERSIONS}."))
    text = "\n".join(rows) or notice("No version of it has been saved yet.")
    return ToolResult(True, text, [paths.normalize(path)])


def _current(view: AgentView, path: str, window: _Window) -> ToolResult:
    file, result = view.show(path, lambda file: (file, _shown(view, file, window)))
    if file.version:
        since = view.stale_since(file)
        return with_notices(result, [outdated(since)]) if since else result
    if view.has_conflict(file.path):
        return with_notices(result, [f"This shows your proposal, which {CONFLICTS}"])
    return with_notices(result, ["This includes your change that still awaits approval."])


def outdated(since: date) -> str:
    return f"Possibly outdated: last changed or confirmed on {since}. Check before relying on it."


def _shown(view: AgentView, file: Entry, window: _Window) -> ToolResult:
    found = view.text(file)
    if found.text is None and (image := _images.shown(file)):
        return image
    result = _numbered(file, texts.require(file, found), window)
    if not found.is_document:
        return result
    missing = f" Some is missing: {found.problem}." if found.problem else ""
    return with_notices(result, [f"This is a document's text, which cannot be edited.{missing}"])


def _numbered(file: Entry, decoded: str, window: _Window) -> ToolResult:
    rows = lines.split(decoded)
    if not rows:
        return ToolResult(True, notice("The file is empty."), [file.path])
    is_short = len(rows) <= min(window.limit, _FEW_LINES) and len(decoded) <= _RESUMED_CHARS
    if is_short and window.offset == window.column == 1:  # Most are, and one step numbers them.
        text = _margins(len(rows)) % tuple(rows)
    else:
        text = "\n".join(_numbered_page(file.path, rows, window))
    return ToolResult(True, text, [file.path])


@functools.cache
def _margins(count: int) -> str:
    return "\n".join(f"{number}\t%s" for number in range(1, count + 1))


def _numbered_page(path: str, rows: list[str], window: _Window) -> list[str]:
    offset, limit, column, room = window
    if offset < 0:
        offset = max(1, len(rows) + offset + 1)
    if offset > len(rows):
        raise InvalidInputError(
            f"offset {offset} is past the end: {path} has {plural(len(rows), 'line')}."
        )
    if column > max(1, len(rows[offset - 1])):
        length = plural(len(rows[offset - 1]), "character")
        raise InvalidInputError(f"column {column} is past the end: line {offset} has {length}.")
    first = rows[offset - 1][column - 1 :]
    if len(first) > _RESUMED_CHARS:
        return [
            f"{offset}\t{first[:_RESUMED_CHARS]}",
            notice(
                f"Line {offset} of {len(rows)} has {len(rows[offset - 1])} characters. "
                f"Continue with offset={offset}, column={column + _RESUMED_CHARS}."
            ),
        ]
    wanted = [first, *rows[offset : offset + min(limit, PAGE_CHARS) - 1]]
    shown = [f"{number}\t{row}" for number, row in enumerate(wanted, start=offset)]
    ends = list(accumulate(len(line) + 1 for line in shown))
    del shown[max(1, bisect_right(ends, room)) :]
    last = offset + len(shown) - 1
    if offset == 1 and last + _END_LINES < len(rows):
        shown.append(notice(f"For only the end, use offset={len(rows) - _END_LINES + 1}."))
    if last < len(rows):
        shown.append(
            notice(f"Lines {offset}-{last} of {len(rows)}. Continue with offset={last + 1}.")
        )
    return shown

"""Finding files: listing, glob, grep and search."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel

import vfs
from vfs._entrances.basics import clock, paths
from vfs._entrances.files import glob_grep
from vfs._entrances.text import Pattern, lines
from vfs.console._api.call import Call
from vfs.console._api.paging import USUAL_LIMIT, Cursor, Limit, Page, key_in, page
from vfs.console._api.routes import EVERYONE, READING, Route
from vfs.errors import InvalidInputError
from vfs.store import Entry

_LINE_CHARS = 2000


class FileInfo(BaseModel):
    """`version` is 0 for a change that is pending, and for a folder that only holds a mount."""

    path: str
    type: Literal["file", "folder"]
    size: int
    version: int
    at: datetime | None


class Match(BaseModel):
    """`text` is the line, cut at 2,000 characters, or null in a binary file."""

    path: str
    line: int
    text: str | None


class Hits(BaseModel):
    items: list[vfs.Hit]


def list_files(
    call: Call,
    path: str = "/",
    recursive: bool = False,
    cursor: Cursor = None,
    limit: Limit = USUAL_LIMIT,
) -> Page[FileInfo]:
    """What is in a folder, by path."""
    entries = call.session.view().listing(paths.normalize(path), recursive=recursive)
    return _page_of(entries, cursor, limit)


def glob(
    call: Call, pattern: str, path: str = "/", cursor: Cursor = None, limit: Limit = USUAL_LIMIT
) -> Page[FileInfo]:
    """The files whose paths match a pattern."""
    entries = glob_grep.glob(call.session.view(), pattern, paths.normalize(path))
    return _page_of(entries, cursor, limit)


def grep(
    call: Call,
    pattern: str,
    path: str = "/",
    glob: str | None = None,
    literal: bool = False,
    ignore_case: bool = False,
    cursor: Cursor = None,
    limit: Limit = USUAL_LIMIT,
) -> Page[Match]:
    """The lines that match a regular expression."""
    compiled = Pattern(pattern, literal=literal, ignore_case=ignore_case)
    if compiled.invalid:
        raise InvalidInputError(f"The pattern is not valid: {compiled.invalid}. Or set literal.")
    top, reached = paths.normalize(path), key_in(cursor).partition("\0")[0]
    matches = (
        Match(
            path=file.path,
            line=index + 1,
            text=None if file.is_binary else lines.clip(file.rows[index], _LINE_CHARS),
        )
        for file in glob_grep.Grep(call.session, compiled, top, glob, start=reached)
        for index, _ in file.hits
    )
    return page(matches, lambda match: f"{match.path}\0{match.line:012}", cursor, limit)


def search(
    call: Call, query: str, path: str = "/", limit: Annotated[int, Query(ge=1, le=50)] = 5
) -> Hits:
    """The passages that best answer a question, the best first."""
    if call.is_agent:
        return Hits(items=call.toolkit._view.search(query, limit, path))
    return Hits(items=call.ws.search(query, limit=limit, path=path))


def _page_of(entries: Iterable[Entry], cursor: str | None, limit: int) -> Page[FileInfo]:
    found = page(entries, lambda entry: entry.path, cursor, limit)
    return Page(items=[*map(_described, found.items)], cursor=found.cursor)


def _described(entry: Entry) -> FileInfo:
    return FileInfo(
        path=entry.path,
        type="folder" if entry.is_folder else "file",
        size=entry.size,
        version=entry.version,
        at=clock.to_datetime(entry.at) if entry.at else None,
    )


ROUTES = [
    Route("GET", "/list", list_files, EVERYONE, READING),
    Route("GET", "/glob", glob, EVERYONE, READING),
    Route("GET", "/grep", grep, EVERYONE, READING),
    Route("GET", "/search", search, EVERYONE, READING),
]

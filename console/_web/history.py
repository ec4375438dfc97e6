"""The timeline, comparing versions, blame and restoring."""

from datetime import date, datetime, time
from itertools import groupby

from starlette.responses import Response

from vfs._entrances.files import Session
from vfs._entrances.operations import timeline, versions
from vfs.console._web import diff_rows
from vfs.console._web.visit import Page, Visit
from vfs.errors import InvalidInputError

_PAGE = 30


def listing(visit: Visit) -> Response:
    settings, path = visit.ws._settings, visit.path
    # Every message is a change to a transcript, and would bury the rest.
    mounts = settings.mounts.of_memory() if path == "/" else settings.mounts
    only = timeline.Filter(visit.text("q"), visit.text("action") or None, _end_of_day(visit))
    cursor = visit.text("after") or None
    found = timeline.page(Session(settings, mounts), path, cursor, _PAGE, only)
    query = {name: value for name in ("q", "action", "until") if (value := visit.text(name))}
    return visit.page("history", **found._asdict(), query=query, is_newest=not (query or cursor))


def _end_of_day(visit: Visit) -> datetime | None:
    if not (day := visit.text("until")):
        return None
    try:
        return datetime.combine(date.fromisoformat(day), time.max, visit.zone)
    except ValueError:
        raise InvalidInputError("Write the day as 2026-06-17.") from None


def compare(visit: Visit) -> Response:
    """By default, with the version before."""
    old, new = visit.number("old") or None, visit.number("new") or None
    if old and new and old > new:
        old, new = new, old
    before, after = versions.sides(visit.ws._session, visit.path, old, new)
    return visit.page(
        "compare",
        before=before,
        after=after,
        rows=diff_rows.rows(visit.path, before.content, after.content),
    )


def blame(visit: Visit) -> Response:
    groups = groupby(visit.ws.blame(visit.path), key=lambda line: line.origin)
    return visit.page("blame", groups=[(origin, list(own)) for origin, own in groups])


def restore(visit: Visit) -> Response:
    path, version = visit.path, visit.number("version")
    changed = visit.to_change(path).restore(path, version)
    said = f"Restored version {version} of {path}." if changed else "It is already like that."
    page = "/files" if visit.ws.fs.exists(path) else "/history"
    return visit.redirect(visit.url(page, path=path), said)


PAGES = [
    Page("GET", "/history", listing, needs_memory=True),
    Page("GET", "/history/compare", compare),
    Page("GET", "/history/blame", blame),
    Page("POST", "/history/restore", restore),
]

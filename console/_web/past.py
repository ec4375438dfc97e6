"""The files as they were at a moment or a tag."""

from datetime import datetime
from itertools import islice

from starlette.responses import Response

from vfs._entrances.basics import clock
from vfs._entrances.operations import as_when, describe_when
from vfs._entrances.text import text_of
from vfs.console._web.contents import LARGEST_SHOWN
from vfs.console._web.visit import Page, Visit

_PAGE = 200


def past(visit: Visit) -> Response:
    if not (given := visit.text("at").strip()):
        return visit.page("past", when=None, tags=visit.ws.tags())
    when, path, start = as_when(given), visit.path, visit.number("start")
    if isinstance(when, datetime):
        when = clock.in_zone(when, visit.zone)
    tree = visit.ws.at(when)._session.committed
    entry = tree.read([path], (0, LARGEST_SHOWN)).get(path)
    is_cut = bool(entry and len(entry.content) < entry.size)
    inside = tree.scan(path, recursive=False) if entry and entry.is_folder else ()
    listed = list(islice(inside, start, start + _PAGE + 1))
    return visit.page(
        "past",
        when=when,
        at=describe_when(when),
        tags=visit.ws.tags(),
        entry=entry,
        text=entry and text_of(entry.content, is_cut=is_cut),
        is_cut=is_cut,
        now=visit.ws._session.committed.stat(path),
        rows=sorted(listed[:_PAGE], key=lambda each: not each.is_folder),
        later=start + _PAGE if len(listed) > _PAGE else None,
    )


PAGES = [Page("GET", "/history/past", past)]

"""One box that finds passages, the names of files, and conversations and proposals."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from starlette.responses import Response

import vfs
from vfs._entrances.agent import archive
from vfs._entrances.files import listings
from vfs._entrances.operations import triage
from vfs.console._web import kept
from vfs.console._web.conversations import with_id
from vfs.console._web.visit import Page, Visit
from vfs.errors import NotFoundError

_HITS = 20
_NAMED = 10  # of each kind, unless more are asked for
_MOST_NAMED = 200


def search(visit: Visit) -> Response:
    ws, query = visit.ws, visit.text("q").strip()
    hits, most = ws.search(query, limit=_HITS), _MOST_NAMED if visit.text("all") else _NAMED
    tree = ws._session.committed
    finders: dict[str, Callable[[Visit, str], Sequence[object]]] = {
        "files": _files,
        "conversations": with_id,
        "proposals": _proposals,
    }
    named = {kind: find(visit, query) if query else [] for kind, find in finders.items()}
    return visit.page(
        "search",
        query=query,
        hits=[(hit, archive.id_at(tree, hit.path)) for hit in hits],
        skipped=hits.skipped,
        has_more=any(len(found) > most for found in named.values()),
        **{kind: found[:most] for kind, found in named.items()},
    )


def _files(visit: Visit, query: str) -> list[str]:
    found = listings.matching(visit.ws._settings.mounts, "/", query.lstrip("/"))
    return [entry.path for entry in found[: _MOST_NAMED + 1]]


def _proposals(visit: Visit, query: str) -> list[vfs.Proposal]:
    """An id finds a proposal in any state, and words find those that wait."""
    with suppress(NotFoundError):
        return [visit.proposal(query.lower(), to_decide=False)]
    queue, found = visit.inbox(), triage.Filter(query).apply(kept.waiting(visit))
    return [queue.present(one.found()) for one in found[: _MOST_NAMED + 1]]


PAGES = [Page("GET", "/search", search, needs_memory=True)]

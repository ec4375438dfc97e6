"""Finding conversations, reading one with what it changed, and undoing it."""

from itertools import groupby

from starlette.responses import Response

from vfs._entrances.agent import archive, catalog
from vfs._entrances.basics import clock
from vfs._entrances.operations import bulk, revert, triage
from vfs.agent_tools._results import plural
from vfs.console._web.paging import Paged
from vfs.console._web.visit import Page, Visit
from vfs.errors import NotFoundError
from vfs.store import Space

_ROWS = 30
_MOST_NAMED = 3


def listing(visit: Visit) -> Response:
    text, day = visit.text("q").strip(), visit.text("day")
    paged = Paged(catalog.find(visit.ws._session, text, day), visit.number("page"), _ROWS)
    by_day = groupby(
        paged.items, key=lambda row: clock.in_zone(row.conversation.updated_at, visit.zone).date()
    )
    return visit.page(
        "conversations",
        paged=paged,
        days=[(day, list(own)) for day, own in by_day],
        elsewhere=_elsewhere(visit, text)[:_ROWS] if text and not day else [],
        place={name: value for name, value in (("q", text), ("day", day)) if value},
    )


def show(visit: Visit) -> Response:
    ws, id = visit.ws, visit.text("id")
    messages, changes = ws.conversations.messages(id), revert.changes_by(ws._session, id)
    waiting, line = _waiting(visit, id), visit.number("line")
    if not (messages or changes or waiting):
        if any(found == id for _, found in _elsewhere(visit, id)):
            return visit.redirect(visit.url("/conversations", q=id))
        raise NotFoundError(
            f"Nothing is recorded of the conversation {id} for this agent and user."
        )
    return visit.page(
        "conversation",
        id=id,
        messages=messages,
        marked=archive.turn_at(ws._session.committed, id, visit.path, line) if line else None,
        # The other half of a move already tells of it.
        changes=[one for one in changes if not one.moved_to],
        waiting=waiting,
        may_undo=any(visit.may_change(one.path) for one in changes)
        or any(visit.may_change_space(one.space) for one in waiting),
        edit=catalog.last_edit(ws._session, id),
        seen=[one for one in ws.conversations.seen(id) if one.how != "listed"],
    )


def undo(visit: Visit) -> Response:
    """What it left waiting is rejected too, or approving that would bring part of it back."""
    id, ws = visit.text("id"), visit.writable()
    own = [one for one in _waiting(visit, id) if visit.may_change_space(one.space)]
    changed = ws.revert(id) if not own or revert.changes_by(ws._session, id) else []
    results = bulk.decide_all(
        [visit.proposal(one.id, to_decide=True) for one in own],
        approve=False,
        by=visit.visitor.name,
        reason="The conversation was undone.",
    )
    said = []
    if changed:
        named = ", ".join(changed) if len(changed) <= _MOST_NAMED else plural(len(changed), "file")
        said.append(f"Undid its changes to {named}.")
    if rejected := sum(result.fate == "done" for result in results):
        said.append(f"Rejected {plural(rejected, 'waiting proposal')}.")
    return visit.redirect(
        visit.url("/history"), " ".join(said) or "There was nothing left to undo."
    )


def _waiting(visit: Visit, id: str) -> list[triage.Summary]:
    ws = visit.ws
    found = triage.waiting(visit.inbox(agent=ws.agent, conversation=id).sources)
    return [one for one in found if one.header.author.user == (ws.user or "")]


def with_id(visit: Visit, text: str) -> list[tuple[Space, str]]:
    """Whoever has only an id seldom knows whose it is, so this looks in all that they may see."""
    own = (info for info in visit.org_spaces if visit.visitor.user in (None, info.space.user))
    return sorted(catalog.with_id(visit.admin.store, own, text), key=lambda one: one[1] != text)


def _elsewhere(visit: Visit, text: str) -> list[tuple[Space, str]]:
    here = (visit.ws.agent, visit.ws.user or "")
    return [(space, id) for space, id in with_id(visit, text) if (space.agent, space.user) != here]


PAGES = [
    Page("GET", "/conversations", listing, needs_memory=True),
    Page("GET", "/conversation", show),
    Page("POST", "/history/revert", undo),
]

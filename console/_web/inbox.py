"""Proposals that wait, deciding them, and looking up those that were decided."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, cast

from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.responses import Response

import vfs
from vfs._entrances.basics import clock, digest
from vfs._entrances.operations import bulk, outline, triage
from vfs.agent_tools._results import plural
from vfs.console._web import kept
from vfs.console._web.cards import place_of
from vfs.console._web.jinja import render
from vfs.console._web.paging import Paged
from vfs.console._web.visit import Page, Visit
from vfs.errors import NotFoundError

_ORDERS = {
    "risk": "Risky first",
    "age": "Oldest first",
    "conversation": "By conversation",
    "agent": "By agent",
    "file": "By file",
}
_CARDS = 20
_ROWS = 20
_MOST_CHOICES = 50  # of agents or users; a search finds the rest


class _Shown(NamedTuple):
    """A page of the inbox. `markup` is the list, which a browser also fetches alone."""

    markup: Markup
    total: int
    choices: dict[str, list[tuple[str, int]]]


def inbox(visit: Visit) -> Response:
    """With `since`, only the list, and only if it has changed."""
    place, since = place_of(visit), visit.text("since")
    if place.get("order", "risk") not in _ORDERS:
        raise HTTPException(400, f"order is one of {', '.join(_ORDERS)}.")
    if since and since == _stamp(*_matching(visit)):
        return Response(status_code=204)
    viewer = (visit.visitor, visit.csrf, visit.zone, visit.url("/", **place))
    shown = kept.while_unchanged(
        visit, viewer, lambda: _list(visit), lambda made: 4 * len(made.markup)
    )
    return visit.page("news" if since else "inbox", shown=shown, place=place, orders=_ORDERS)


def _matching(visit: Visit) -> tuple[list[triage.Summary], Sequence[triage.Summary]]:
    """Return all that wait, and those of them that the reviewer asked for."""
    waiting = kept.waiting(visit)
    return waiting, _filter(visit).apply(waiting)


def _stamp(waiting: Sequence[triage.Summary], matching: Sequence[triage.Summary]) -> str:
    return digest(repr([len(waiting), [one.id for one in matching]]))


def _list(visit: Visit) -> _Shown:
    place, (waiting, found) = place_of(visit), _matching(visit)
    order = cast(triage.Order, place.get("order", "risk"))
    matching = triage.arrange(found, order)
    paged = Paged(matching, visit.number("page"), _CARDS)
    may_change = {space: visit.may_change_space(space) for space in {s.space for s in matching}}
    own = [one for one in matching if may_change[one.space]]
    groups = defaultdict(list)
    for one in own:
        groups[one.group(order)].append(one.id)
    markup = render(
        "proposals",
        visit=visit,
        cards=zip(
            [one.group(order) for one in paged.items], kept.cards(visit, paged.items), strict=True
        ),
        groups=groups,
        order=order,
        paged=paged,
        place=place,
        stamp=_stamp(waiting, found),
        count=len(waiting),
        ids=[one.id for one in matching],
        selectable=[one.id for one in own],
        plain=[one.id for one in own if not one.risks],
    )
    return _Shown(Markup(markup), len(waiting), _choices(waiting))


def decided(visit: Visit) -> Response:
    sources, spaces = visit.inbox().sources, visit.inbox_spaces

    def load() -> tuple[list[triage.Summary], dict[str, list[tuple[str, int]]]]:
        found = triage.decided(sources, spaces)
        return found, _choices(found)

    everything, choices = kept.while_unchanged(
        visit, ("decided", sources), load, lambda made: kept.size_of(made[0])
    )
    wanted = _filter(visit)._replace(status=visit.text("status"))
    paged = Paged(wanted.apply(everything), visit.number("page"), _ROWS)
    if not paged.total and wanted.text and wanted == triage.Filter(wanted.text):
        with suppress(NotFoundError):  # An id leads to a proposal of any age and state.
            found = visit.proposal(wanted.text, to_decide=False)
            return visit.redirect(visit.url("/proposal", id=found.id))
    return visit.page(
        "decided",
        paged=paged,
        rows=[(one, clock.to_datetime(one.entry.at)) for one in paged.items],
        place=place_of(visit) | ({"status": wanted.status} if wanted.status else {}),
        choices=choices,
    )


def decide(visit: Visit) -> Response:
    """One field may hold many ids, so that "all that match" means those that were counted."""
    fields = (field for field in visit.form.getlist("id") if isinstance(field, str))
    ids = dict.fromkeys(id for field in fields for id in field.split())
    back = visit.url("/", **place_of(visit))
    if (verdict := visit.text("verdict")) not in ("approve", "reject") or not ids:
        return visit.redirect(back, "Select some proposals first.")
    chosen = list[vfs.Proposal]()
    for id in ids:
        try:
            chosen.append(visit.proposal(id, to_decide=True))
        except NotFoundError:
            if len(ids) == 1:
                raise
    results = bulk.decide_all(
        chosen, approve=verdict == "approve", by=visit.visitor.name, reason=visit.text("reason")
    )
    did = "Approved" if verdict == "approve" else "Rejected"
    fates = Counter(result.fate for result in results)
    said = [f"{did} {plural(fates['done'], 'proposal')}."] * bool(fates["done"])
    if fates["replaced"]:
        said.append(f"Newer ones replaced {plural(fates['replaced'], 'proposal')}.")
    if fates["done"] + fates["replaced"] == len(ids):
        following = visit.text("next")
        return visit.redirect(back + f"#p-{following}" * following.isalnum(), " ".join(said))
    if gone := len(ids) - len(chosen):
        said.append(f"{plural(gone, 'proposal')} could not be found.")
    if len(ids) == 1:
        said.append(results[0].why)
    elif left := len(results) - fates["done"] - fates["replaced"]:
        said.append(f"{left:,} could not be {did.lower()}.")
    results.sort(key=lambda result: result.fate in ("done", "replaced"))
    return visit.page(
        "results",
        403 if fates["not allowed"] == len(ids) else 200,
        summary=" ".join(said),
        did=did.lower(),
        results=[(result, outline(result.proposal._record).sentence) for result in results],
        place=place_of(visit),
    )


def _filter(visit: Visit) -> triage.Filter:
    asked = (visit.text(name) for name in ("by_agent", "for_user", "conversation"))
    return triage.Filter(visit.text("q").strip(), *asked)


def _choices(summaries: Sequence[triage.Summary]) -> dict[str, list[tuple[str, int]]]:
    """Return the agents and the users with the most proposals, and how many each has."""
    authors = [one.header.author for one in summaries]
    counts = {
        "by_agent": Counter(author.agent for author in authors),
        "for_user": Counter(author.user for author in authors if author.user),
    }
    return {name: sorted(own.most_common(_MOST_CHOICES)) for name, own in counts.items()}


PAGES = [
    Page("GET", "/", inbox),
    Page("POST", "/decide", decide),
    Page("GET", "/decided", decided),
]

"""The audit, memory's growth, and the context."""

import json
from datetime import date, timedelta
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from starlette.responses import Response

import vfs
from vfs._entrances.agent import tokens
from vfs._entrances.operations import DailySize, altered, latest, leaks
from vfs.agent_tools import Toolkit
from vfs.agent_tools._prompt import guidance
from vfs.agent_tools._results import plural
from vfs.console._web.visit import Page, Visit
from vfs.errors import ConflictError

_WIDTH, _HEIGHT = 600, 140
_SHOWN, _PAGE = 10, 50  # findings of each kind, and of one kind alone


class Chart(NamedTuple):
    line: str  # the points of an SVG polyline
    start: date  # the day before the first change
    last: DailySize
    peak: int


def health(visit: Visit) -> Response:
    ws, audit, context = visit.ws, _audit(visit), visit.ws.context()
    groups = [(kind, list(own)) for kind, own in groupby(audit, key=attrgetter("kind"))]
    chosen = visit.text("kind")
    return visit.page(
        "health",
        audit=audit,
        leak_in=partial(leaks.in_file, ws._session, audit),
        groups=[group for group in groups if chosen in ("", group[0])],
        chosen=chosen,
        start=visit.number("start"),
        most=_PAGE if chosen else _SHOWN,
        covered=[mount.path for mount in ws._settings.mounts.of_memory()],
        chart=_chart(audit.growth) if audit.growth else None,
        context=context,
        parts_cost=_fixed_costs(ws) | {"Memory": context.tokens},
        costs=sorted(context.costs.items(), key=lambda cost: -cost[1])[:_PAGE],
    )


def _audit(visit: Visit) -> vfs.Audit:
    ws = visit.ws if visit.ws._settings.timezone else altered(visit.ws, timezone=visit.zone)
    return latest.audit(ws._settings, ws.audit)


def _fixed_costs(ws: vfs.Workspace) -> dict[str, int]:
    """Return what every call to the model carries besides the context."""
    texts = {
        "How to use memory": guidance(ws._settings, None),
        "Memory's tools": json.dumps(Toolkit(ws).schemas()),
    }
    return {name: tokens.estimate(text) for name, text in texts.items()}


def _chart(growth: list[DailySize]) -> Chart:
    """In steps, since a size holds until the next change."""
    first, peak = growth[0].day - timedelta(days=1), max(size.bytes for size in growth)
    days, height = (growth[-1].day - first).days + 1, _HEIGHT
    points = [f"0,{height}"]
    for size in growth:
        x = (size.day - first).days * _WIDTH // days
        points += [
            f"{x},{height}",
            f"{x},{(height := _HEIGHT - size.bytes * (_HEIGHT - 4) // max(peak, 1))}",
        ]
    return Chart(" ".join([*points, f"{_WIDTH},{height}"]), first, growth[-1], peak)


def confirm(visit: Visit) -> Response:
    visit.to_change(visit.path).confirm(visit.path)
    return visit.redirect(visit.url("/health"), f"Confirmed {visit.path}.")


def erase_secrets(visit: Visit) -> Response:
    session, path = visit.to_change(visit.path)._session, visit.path
    seen = visit.number("version") if visit.text("version") else None
    try:
        erased = leaks.erase(session, _audit(visit), path, seen)
    except ConflictError as error:
        return visit.redirect(visit.url("/health"), str(error))
    others = len(set(erased) - {path})
    reached = f"{path}, {plural(others, 'other file')} and their" if others else f"{path} and its"
    said = f"Erased from {reached} history. Revoke it too." if erased else "No secret is there now."
    if left := [*erased.documents, *erased.unchecked]:
        said += f" It may remain in {plural(len(left), 'document')}, such as {left[0]}."
    return visit.redirect(visit.url("/health"), said)


PAGES = [
    Page("GET", "/health", health, needs_memory=True),
    Page("POST", "/health/confirm", confirm),
    Page("POST", "/health/erase", erase_secrets),
]

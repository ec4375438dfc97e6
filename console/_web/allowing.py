"""Always allowing an agent's changes to a file or folder, which an admin does by a policy rule."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from vfs._entrances.basics import paths
from vfs._entrances.operations import PolicyEditor, allowances, lockout, space_of, triage
from vfs.console._web import kept
from vfs.console._web.cards import place_of
from vfs.console._web.visit import Page, Visit


def preview(visit: Visit) -> Response:
    top, covered = _coverage(visit)
    waiting = triage.Filter(agent=visit.ws.agent).apply(kept.waiting(visit))
    return visit.page(
        "allow",
        top=top,
        tops=[visit.path, *(own for own in paths.ancestors(visit.path) if own != paths.ROOT)],
        covered=covered,
        waiting=sum(all(paths.is_at_or_inside(p, top) for p in one.paths) for one in waiting),
        notice=lockout.notice(visit.admin.store, "a policy"),
        place=place_of(visit),
    )


def allow(visit: Visit) -> Response:
    (_, covered), agent = _coverage(visit), visit.ws.agent
    if not covered.opened:
        raise HTTPException(409, "A stricter rule holds those files, so no rule was added.")
    space = space_of(visit.visitor.org, agent)
    editor = PolicyEditor(visit.admin._operator, space, f"Always allow {covered.glob}")
    allowances.allow(editor, covered.glob)
    said = f"{agent} may now change {covered.glob} without review."
    return visit.redirect(visit.url("/", **place_of(visit)), said)


def _coverage(visit: Visit) -> tuple[str, allowances.Coverage]:
    top = paths.normalize(visit.text("top") or visit.path)
    return top, allowances.coverage(visit.ws._session, visit.path, top)


PAGES = [
    Page("GET", "/allow", preview, for_admins=True),
    Page("POST", "/allow", allow, for_admins=True),
]

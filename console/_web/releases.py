"""Tags: comparing the live files with one, and promoting them to it."""

from itertools import islice

from starlette.responses import Response

from vfs._entrances.basics import as_reason
from vfs._entrances.operations import as_tag_name, comparison, copies, lockout, tagging
from vfs.console._web import diff_rows
from vfs.console._web.visit import Page, Visit
from vfs.errors import InvalidInputError

_PAGE = 25
_MOST_ROWS = 400  # of one file


def releases(visit: Visit, problem: str | None = None) -> Response:
    ws, own = visit.ws, visit.ws._settings.mounts.find("/")
    return visit.page(
        "releases",
        400 if problem else 200,
        problem=problem,
        tags=ws.tags(),
        notice=lockout.notice(ws.store, "a tag"),
        template=own and copies.template_of(own),
    )


def compare(visit: Visit) -> Response:
    """Show what would change for a tag's users if it named the live files, or the tag `to`."""
    name, to, start = visit.text("tag"), visit.text("to") or None, visit.number("start")
    settings = visit.ws._settings
    # Noted first, so that a change made while this is compared cannot be promoted unseen.
    state = tagging.state_of(settings.at(to))
    changed = comparison.changed_files(settings, "/", as_tag_name(name), to)
    listed = list(islice(changed, start, start + _PAGE + 1))
    diffs = [
        (
            file,
            diff_rows.rows(file.path, file.old and file.old.content, file.new and file.new.content),
        )
        for file in listed[:_PAGE]
    ]
    return visit.page(
        "release",
        name=name,
        to=to,
        state=state,
        diffs=diffs,
        most_rows=_MOST_ROWS,
        later=start + _PAGE if len(listed) > _PAGE else None,
        others=[tag.name for tag in visit.ws.tags() if tag.name != name],
        moves=visit.ws.tag_history(name)[:_PAGE],
    )


def create(visit: Visit) -> Response:
    ws = visit.to_release()
    try:
        name = as_tag_name(visit.text("tag").strip())
    except InvalidInputError as error:
        return releases(visit, str(error))
    if name in (tag.name for tag in ws.tags()):
        said = f"There is already a tag {name}. Look at what would change, and then promote."
        return visit.redirect(visit.url("/releases/compare", tag=name), said)
    ws.tag(name, reason=visit.text("reason") or None)
    return visit.redirect(visit.url("/releases"), f"Tagged the live files as {name}.")


def promote(visit: Visit) -> Response:
    name, to = visit.text("tag"), visit.text("to") or None
    settings, reason = visit.to_release()._settings.at(to), as_reason(visit.text("reason") or None)
    tagging.put(settings, name, reason, seen=visit.text("state"))
    return visit.redirect(visit.url("/releases"), f"Promoted {to or 'the live files'} to {name}.")


def delete(visit: Visit) -> Response:
    visit.to_release().delete_tag(name := visit.text("tag"))
    return visit.redirect(visit.url("/releases"), f"Deleted the tag {name}.")


PAGES = [
    Page("GET", "/releases", releases, needs_memory=True),
    Page("GET", "/releases/compare", compare),
    Page("POST", "/releases/create", create),
    Page("POST", "/releases/promote", promote),
    Page("POST", "/releases/delete", delete),
]

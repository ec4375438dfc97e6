"""Looking through the files, and moving and deleting them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from starlette.responses import Response

from vfs._entrances.basics import clock, paths
from vfs._entrances.files import Draft, kind_in, listings, not_found
from vfs._entrances.text import renamed
from vfs.console._web import contents
from vfs.console._web.editor import typed_path
from vfs.console._web.paging import Paged
from vfs.console._web.visit import Page, Visit
from vfs.errors import InvalidInputError, NotFoundError
from vfs.store import Entry

_PAGE = 50
_TREE_WIDTH = 15


class Branch(NamedTuple):
    entry: Entry
    children: "list[Branch]"
    has_more: bool = False


def browse(visit: Visit) -> Response:
    session, path = visit.ws._session, visit.path
    if (entry := session.committed.read([path], (0, contents.LARGEST_SHOWN)).get(path)) is None:
        raise not_found(path)
    root = _branch(visit, Entry(paths.ROOT, 0), entry)
    if not entry.is_folder:
        latest = next(iter(visit.ws.history(path, limit=1)), None)
        return visit.page(
            "file", entry=entry, root=root, latest=latest, **contents.of(visit, entry)
        )
    if words := visit.text("q").strip():
        listed: Sequence[Entry] = listings.matching(session.mounts, path, words)
    else:
        listed = listings.children(session.mounts, path)
    return visit.page("folder", entry=entry, root=root, **_one_page(visit, listed))


def deleted(visit: Visit) -> Response:
    listed = listings.deleted(visit.ws._session.mounts, visit.path, visit.text("q"))
    return visit.page("deleted", **_one_page(visit, listed))


def _one_page(visit: Visit, listed: Sequence[Entry | listings.Deleted]) -> dict[str, Any]:
    paged = Paged(listed, visit.number("page") or visit.number("start") // _PAGE + 1, _PAGE)
    rows = [
        (one, paths.relative(one.path, visit.path), one.at and clock.to_datetime(one.at))
        for one in paged.items
    ]
    return {"rows": rows, "paged": paged, "place": {"path": visit.path, "q": visit.text("q")}}


def _branch(visit: Visit, folder: Entry, chosen: Entry) -> Branch:
    """Only the folders on the way to the chosen entry are opened, so size does not matter."""
    if not folder.is_folder or not paths.is_at_or_inside(chosen.path, folder.path):
        return Branch(folder, [])
    listed = listings.children(visit.ws._session.mounts, folder.path)
    shown = {entry.path: entry for entry in listed[:_TREE_WIDTH]}
    for entry in (chosen, *(Entry(above, 0) for above in paths.ancestors(chosen.path))):
        if entry.path != paths.ROOT and paths.parent(entry.path) == folder.path:
            shown.setdefault(entry.path, entry)
    children = [_branch(visit, entry, chosen) for entry in shown.values()]
    return Branch(folder, children, len(listed) > len(shown))


def named(visit: Visit) -> Response:
    """Where a wikilink leads."""
    if (path := listings.linked_as(visit.ws._session.mounts, visit.text("name"))) is None:
        raise NotFoundError(f"No file is called {visit.text('name')}.")
    return visit.redirect(visit.url("/files", path=path))


def move(visit: Visit) -> Response:
    """A bare name stays in the same folder, and a folder's path moves it into that folder."""
    source, typed = visit.path, visit.text("to").strip()
    ws = visit.to_change(source)
    if not typed:
        raise InvalidInputError("Give the new name or path.")
    target = typed_path(typed if typed.startswith("/") else f"{paths.parent(source)}/{typed}")
    if target != source and (typed.endswith("/") or ws.fs.isdir(target)):
        target = paths.prefix(target) + paths.name(source)
    if target == source:
        return visit.redirect(visit.url("/files", path=source), "Nothing changed.")
    visit.check_change(target)
    outcome = ws._session.change(lambda draft: _move(draft, source, target))
    said = " ".join([f"Moved {source} to {target}.", *map(str, outcome.warnings)])
    return visit.redirect(visit.url("/files", path=target), said)


def _move(draft: Draft, source: str, target: str) -> None:
    """A skill or subagent repeats its folder's name in its file, so a rename changes both."""
    draft.move(source, target)
    for path in (f"{target}/SKILL.md", f"{target}/AGENTS.md"):
        if kind_in(draft.mounts, path) in ("skill", "subagent") and (file := draft.entry(path)):
            content = renamed(file.content, paths.name(source), paths.name(target))
            if content != file.content:
                draft.put(path, content)


def delete(visit: Visit) -> Response:
    ws, said = visit.to_change(path := visit.path), f"Deleted {visit.path}."
    if not visit.text("with_contents"):
        ws.fs.rm_file(path)
        return visit.redirect(visit.url("/history", path=path), f"{said} You can restore it here.")
    gone = ws._session.change(lambda draft: draft.remove(path, recursive=True)).value
    if all(entry.is_folder for entry in gone):
        return visit.redirect(visit.url("/files", path=paths.parent(path)), said)
    address = visit.url("/files/deleted", path=paths.parent(path))
    return visit.redirect(address, f"{said} You can restore it here.")


PAGES = [
    Page("GET", "/files", browse, needs_memory=True),
    Page("GET", "/files/named", named),
    Page("GET", "/files/deleted", deleted),
    Page("POST", "/files/move", move),
    Page("POST", "/files/delete", delete),
]

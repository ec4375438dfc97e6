"""Editing a file. Whatever goes wrong, the page comes back with what was typed."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from vfs._entrances.basics import paths
from vfs._entrances.files import (
    CollisionError,
    ErasedError,
    GoneError,
    already_exists,
    editor_saves,
)
from vfs._entrances.operations import renames
from vfs._entrances.text import edits, skeleton
from vfs.console._web import text_boxes
from vfs.console._web.text_boxes import Box
from vfs.console._web.visit import Page, Visit
from vfs.errors import ConflictError, InvalidInputError, VfsError


def typed_path(text: str) -> str:
    """Return the path without the spaces round its names, which nobody types on purpose."""
    return paths.normalize("/".join(name.strip() for name in text.split("/")))


def open_(visit: Visit) -> Response:
    if part := visit.text("part"):
        path, text = skeleton(part, visit.text("name"))
        is_new = not visit.to_change(path).fs.exists(path)
        return _page(visit, Box("text", path, text, 0) if is_new else _as_stored(visit, path))
    if folder := visit.text("folder"):
        return _page(visit, Box("text", folder.rstrip("/") + "/", "", 0))
    return _page(visit, _as_stored(visit, visit.path))


def _as_stored(visit: Visit, path: str) -> Box:
    file = visit.to_change(path)._session.committed.file(path)
    if not edits.can_be_typed(file.content):
        raise InvalidInputError(
            f"{file.path} is too long to edit here, or is not UTF-8. Download it instead."
        )
    return Box("text", file.path, edits.as_typed(file.content), file.version)


def save(visit: Visit) -> Response:
    box = text_boxes.submitted(visit, visit.text("path"))
    if visit.text("keep"):
        return _page(visit, box)
    try:
        if not box.version and box.path.rstrip().endswith("/"):
            raise InvalidInputError("Add the file's name to its path.")
        path = visit.path if box.version else typed_path(box.path)
        ws = visit.to_change(path)
        if not box.version and ws.fs.exists(path):
            raise already_exists(path)
        opened = ws.fs.cat_file(path, version=box.version) if box.version else b""
        outcome = editor_saves.save(
            ws._session,
            path,
            opened,
            edits.retyped(opened, box.text),
            visit.text("reason"),
            box.version,
            is_resolving=box.is_resolving,
            brings_back=bool(visit.text("bring_back")),
        )
    except HTTPException as error:
        return _page(visit, box, error.status_code, problem=error.detail)
    except VfsError as error:
        return _refused(visit, box, error)
    said = ["Saved." if outcome.paths else "Nothing changed."]
    said += [f"Someone moved it to {outcome.value} meanwhile."] * (outcome.value != path)
    said += map(str, outcome.warnings)
    if visit.text("part"):
        return visit.redirect(visit.url("/agents/guide"), " ".join(said))
    return visit.redirect(visit.url("/files", path=outcome.value), " ".join(said))


def _refused(visit: Visit, box: Box, error: VfsError) -> Response:
    if isinstance(error, GoneError):
        box, error = _followed(visit, box, error)
    problem, unsaved = str(error), []
    if isinstance(error, CollisionError):
        box = Box("text", error.path or box.path, edits.as_typed(error.marked), error.version, True)
    elif isinstance(error, ErasedError) and error.path and visit.ws.fs.isfile(error.path):
        unsaved, box = [box], _as_stored(visit, error.path)
    return _page(
        visit,
        box,
        409,
        problem=problem,
        problems=text_boxes.problems_of(error),
        unsaved=unsaved,
        is_gone=isinstance(error, GoneError),
    )


def _followed(visit: Visit, box: Box, gone: GoneError) -> tuple[Box, VfsError]:
    """Another space has other readers, so an edit follows its file there only if saved again."""
    session = visit.ws._session
    if (span := renames.arrival(session.mounts, box.path, box.version)) is None:
        return box, gone
    opened = visit.ws.fs.cat_file(box.path, version=box.version)
    now, said = session.committed.file(span.path), f"Someone moved {box.path} to {span.path}"
    try:
        editor_saves.refuse_if_redacted(span.mount, now.path, span.first.version)
        text = editor_saves.merged(now.path, opened, now, edits.retyped(opened, box.text))
    except CollisionError as error:
        message = f"{said}, and changed the same lines."
        return box, CollisionError(message, now.path, error.marked, error.version)
    except ErasedError as error:
        return box, error
    message = f"{said} meanwhile. That may change who can read it. Save again to edit it there."
    return Box("text", now.path, edits.as_typed(text), now.version), ConflictError(message)


def _page(visit: Visit, box: Box, status: int = 200, **values: Any) -> Response:
    usual: dict[str, Any] = {"problem": None, "problems": [], "unsaved": [], "is_gone": False}
    return visit.page("editor", status, box=box, **usual | values)


PAGES = [Page("GET", "/edit", open_), Page("POST", "/edit", save)]

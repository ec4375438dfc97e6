"""A proposal as a reviewer sees it: its sentence, its changes and the turns that led to it."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

from starlette.responses import Response

import vfs
from vfs._entrances.basics import paths
from vfs._entrances.operations import approved, outline
from vfs._entrances.text import text_of
from vfs.console._web import diff_rows
from vfs.console._web.transfers import attachment, image_type
from vfs.console._web.visit import Page, Visit
from vfs.errors import NotFoundError

#: The query parameters that say where in the inbox a reviewer is.
PLACE = ("q", "by_agent", "for_user", "conversation", "order", "page")

_MOST_ROWS = 200  # past that, a proposal is decided on its own page, where all of it shows
_TURNS_SHOWN = 3


class FileView(NamedTuple):
    file: vfs.ProposedFile
    rows: list[diff_rows.Row]
    is_binary: bool
    images: list[str]  # which of "old" and "new" are pictures


class ProposalView(NamedTuple):
    proposal: vfs.Proposal
    sentence: str
    risks: Sequence[str]
    diffs: list[FileView]
    conversation: str | None
    turns: Sequence[vfs.Message]
    conflicts: list[str]
    may_decide: bool
    place: dict[str, str]

    @property
    def is_long(self) -> bool:
        return sum(len(view.rows) for view in self.diffs) > _MOST_ROWS


def place_of(visit: Visit) -> dict[str, str]:
    query = visit.request.query_params
    return {name: query[name] for name in PLACE if query.get(name)}


def card_of(visit: Visit, proposal: vfs.Proposal) -> ProposalView:
    sentence, risks, _ = outline(proposal._record)
    return ProposalView(
        proposal,
        sentence,
        risks,
        list(_views(_files(proposal))),
        *_turns_before(visit, proposal),
        proposal.conflicts,
        visit.may_change_space(proposal._mount.space),
        place_of(visit),
    )


def content(visit: Visit) -> Response:
    """One side of one file. Only a plain picture is shown, and anything else is a download."""
    path, side = visit.path, visit.text("side")
    for file in _files(visit.proposal(visit.text("id"), to_decide=False)):
        if file.path == path and (data := file.old if side == "old" else file.new) is not None:
            kind = image_type(data)
            return Response(data, media_type=kind) if kind else attachment(paths.name(path), data)
    raise NotFoundError(f"That proposal holds no such version of {path}.", path)


def _files(proposal: vfs.Proposal) -> list[vfs.ProposedFile]:
    return proposal.files or approved.changes_of(proposal)


def _views(files: Sequence[vfs.ProposedFile]) -> Iterator[FileView]:
    """A move is one change, shown whole at its new path, since that is where it takes effect."""
    origins = {file.moved_from for file in files}
    before = {file.path: file.old for file in files}
    for file in files:
        if file.new is None and file.path in origins:
            continue
        rows = diff_rows.rows(file.path, file.old, file.new)
        if file.moved_from and file.old is None and before.get(file.moved_from) == file.new:
            rows = [row._replace(kind="same") if row.kind == "added" else row for row in rows]
        sides = {"old": file.old, "new": file.new}
        is_binary = any(data and text_of(data) is None for data in sides.values())
        yield FileView(file, rows, is_binary, [s for s in sides if image_type(sides[s] or b"")])


def conversations_of(proposal: vfs.Proposal) -> list[str]:
    """Consolidation has no transcript of its own, and cites the conversations that it read."""
    cited = re.search(r"\(from ([^,()]+)[^()]*\)$", proposal.reason or "")
    return [id for id in (proposal.conversation, cited[1] if cited else None) if id]


def _turns_before(visit: Visit, proposal: vfs.Proposal) -> tuple[str | None, Sequence[vfs.Message]]:
    workspace, moment = visit.proposers_workspace(proposal), proposal.at + timedelta(seconds=1)
    for id in conversations_of(proposal):
        messages = workspace.conversations.messages(id) if workspace else ()
        spoken = (m for m in messages if not m.role.startswith("tool"))
        if earlier := [m for m in spoken if m.at and m.at <= moment]:
            return id, earlier[-_TURNS_SHOWN:]
    return None, ()


PAGES = [Page("GET", "/proposal/file", content)]

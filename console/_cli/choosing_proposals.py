"""Finds the proposals that a review command means: by id, prefix, path or conversation."""

from contextlib import suppress

import click

import vfs
from vfs._entrances.basics import compile_glob
from vfs._entrances.files import records
from vfs._entrances.operations import DECIDED
from vfs.console._cli import near_misses
from vfs.console._cli.options import Globals, covers_all
from vfs.console._cli.output import one_line, show
from vfs.errors import NotFoundError


def pending(given: Globals) -> list[vfs.Proposal]:
    """With no --user, this also covers what the agent proposed for each user's own files."""
    if covers_all():
        return given.admin.pending(given.named_org)
    if given.user is not None:
        return given.ws.review.pending()
    return given.admin.pending(given.org, agent=given.agent)


def by_id(given: Globals, typed: str) -> vfs.Proposal:
    """Return the proposal with this id, or the only one whose id starts with it."""
    try:
        return _with_whole_id(given, typed)
    except NotFoundError:
        if not (found := _starting_with(given, typed.lower()) if typed else []):
            near_misses.name_queues(given, lambda proposal: proposal.id.startswith(typed))
            raise
    if len(found) > 1:
        for proposal in found:
            show(summary(proposal), err=True)
        raise click.ClickException(
            f"{len(found):,} proposals start with {typed}, so nothing was done. Type more."
        )
    return _with_whole_id(given, found[0].id)


def matching(
    given: Globals, globs: tuple[str, ...], conversation: str | None
) -> list[vfs.Proposal]:
    """Return the waiting proposals that lie wholly within the globs, and name those partly so."""
    compiled = [compile_glob(glob) for glob in globs]

    def outside(proposal: vfs.Proposal) -> list[str]:
        return [p for p in proposal.paths if compiled and not any(g.matches(p) for g in compiled)]

    def is_touched(proposal: vfs.Proposal) -> bool:
        return conversation in (None, proposal.conversation) and outside(proposal) != proposal.paths

    if not (touched := list(filter(is_touched, pending(given)))):
        near_misses.name_queues(given, is_touched)
    for proposal in filter(outside, touched):
        others = one_line(", ".join(outside(proposal)))
        show(f"Left {proposal.id} waiting: it also changes {others}. Name it by id.", err=True)
    return [_with_whole_id(given, proposal.id) for proposal in touched if not outside(proposal)]


def summary(proposal: vfs.Proposal) -> str:
    owner = "/".join(filter(None, (proposal.org, proposal.agent, proposal.user)))
    cells = (proposal.id, owner, ", ".join(proposal.paths), proposal.reason)
    return "  ".join(map(one_line, cells)).rstrip()


def _with_whole_id(given: Globals, proposal_id: str) -> vfs.Proposal:
    try:
        return given.ws.review.get(proposal_id)
    except NotFoundError:
        if given.user is not None and not covers_all():
            raise
        return given.admin.proposal(proposal_id, given.named_org)


def _starting_with(given: Globals, prefix: str) -> list[vfs.Proposal]:
    """Return the waiting proposals with this prefix, or if there are none, the decided ones."""
    if found := [proposal for proposal in pending(given) if proposal.id.startswith(prefix)]:
        return found
    listed = (key for mount in given.ws._session.mounts for key in records.keys(mount, DECIDED))
    for proposal_id in sorted({key.rpartition("-")[2] for key in listed}):
        if proposal_id.startswith(prefix):
            with suppress(NotFoundError):  # it is another user's
                found.append(given.ws.review.get(proposal_id))
    return found

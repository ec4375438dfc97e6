"""Commands that review an agent's proposals."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import click

import vfs
from vfs._entrances.operations import (
    approve_edited,
    approve_overwriting,
    how_to_overwrite,
    starting_points,
    without_replaced,
)
from vfs.agent_tools._results import plural
from vfs.console._cli import choosing_proposals, near_misses
from vfs.console._cli.all_spaces import all_option
from vfs.console._cli.editor import edited
from vfs.console._cli.options import Globals, json_option, yes_option
from vfs.console._cli.output import confirm, one_line, show, show_diff, show_json, show_table, when
from vfs.errors import StoreError


def _deciding(command: Callable[..., None]) -> Callable[..., None]:
    """Add the argument and the options that approve and reject share."""
    for add in (
        yes_option,
        click.option("--by", metavar="NAME", help="Who decided. By default, --actor."),
        # Not from VFS_CONVERSATION, which is set for other commands.
        click.option("--conversation", metavar="ID", help="All that this conversation proposed."),
        click.option(
            "--path",
            "globs",
            metavar="GLOB",
            multiple=True,
            help="All that change only such paths.",
        ),
        click.argument("ids", metavar="[ID]...", nargs=-1),
    ):
        command = add(command)
    return command


def _as_json(proposal: vfs.Proposal) -> dict[str, object]:
    fields = {name: value for name, value in vars(proposal).items() if not name.startswith("_")}
    fields.pop("files", None)
    return {**fields, "warnings": proposal.warnings, "diff": proposal.diff}


def _show(proposal: vfs.Proposal) -> None:
    show(f"Proposal {proposal.id}: {proposal.status}", colour="yellow")
    for label, value in (
        ("Agent", f"{proposal.agent} of {proposal.org}"),
        ("User", proposal.user),
        ("When", f"{when(proposal.at)}, in conversation {proposal.conversation}"),
        ("Reason", proposal.reason or "(none given)"),
        ("Decided", proposal.decided_by and f"by {proposal.decided_by}. {proposal.verdict or ''}"),
        ("Now", proposal.successor),
    ):
        if value:
            show(f"{label + ':':<9}{one_line(value)}")
    show_diff(proposal.diff)


def _edit_and_approve(proposal: vfs.Proposal) -> vfs.Proposal:
    if not (texts := starting_points(proposal)):
        raise click.ClickException(f"Proposal {proposal.id} has no text to edit.")
    with ExitStack() as editors:
        saved = {
            path: (editors.enter_context(edited(path, content)), version)
            for path, (content, version) in texts.items()
        }
        return approve_edited(proposal, saved)


def _report(proposal: vfs.Proposal) -> None:
    show(f"{proposal.status.capitalize()} {proposal.id}: {', '.join(proposal.paths)}")


@click.group(invoke_without_command=True)
@all_option
@click.pass_context
def review(context: click.Context, everywhere: bool) -> None:
    """Go through the agent's proposals, approving or rejecting each."""
    if context.invoked_subcommand is not None:
        return
    if not (waiting := choosing_proposals.pending(context.obj)):
        show("No proposals are waiting.")
        near_misses.name_queues(context.obj)
    elif not sys.stdin.isatty():
        raise click.UsageError("This needs a terminal. A script can use vfs review list.")
    for number, proposal in enumerate(waiting, start=1):
        show(f"\n[{number} of {len(waiting)}]")
        _show(proposal)
        if not _ask_until_settled(proposal):
            return


def _ask_until_settled(proposal: vfs.Proposal) -> bool:
    """Ask what to do with a proposal, and return whether to go on to the next."""
    actions: dict[str, Callable[[], vfs.Proposal]] = {
        "a": proposal.approve,
        "e": partial(_edit_and_approve, proposal),
        "r": lambda: proposal.reject(click.prompt("Why? The agent is told", default="")),
    }
    question = "[a]pprove, [e]dit and approve, [r]eject, [s]kip or [q]uit"
    choices = click.Choice([*actions, "s", "q"], case_sensitive=False)
    while (answer := click.prompt(question, type=choices, show_choices=False)) in actions:
        try:
            _report(actions[answer]())
            return True
        except StoreError:
            raise
        except (vfs.VfsError, click.ClickException) as error:
            show(str(error), colour="red")
    return bool(answer != "q")


@review.command("list")
@all_option
@json_option
@click.pass_obj
def list_(given: Globals, everywhere: bool, as_json: bool) -> None:
    """List the proposals that are waiting, oldest first."""
    if not (waiting := choosing_proposals.pending(given)):
        near_misses.name_queues(given)
    if as_json:
        show_json([_as_json(proposal) for proposal in waiting])
        return
    show_table(
        ["ID", "WHEN", "AGENT", "USER", "PATHS", "REASON"],
        ([p.id, when(p.at), p.agent, p.user, ", ".join(p.paths), p.reason] for p in waiting),
    )


@review.command("show")
@click.argument("proposal_id", metavar="ID")
@json_option
@click.pass_obj
def show_(given: Globals, proposal_id: str, as_json: bool) -> None:
    """Show a proposal's diff, or what became of it."""
    proposal = choosing_proposals.by_id(given, proposal_id)
    if as_json:
        show_json(_as_json(proposal))
    else:
        _show(proposal)


@review.command()
@_deciding
@click.option("--edit", is_flag=True, help="Change the text in $EDITOR first.")
@click.option("--overwrite", is_flag=True, help="In a conflict, take the proposed text as it is.")
@click.pass_obj
def approve(given: Globals, /, by: str | None, edit: bool, overwrite: bool, **choice: Any) -> None:
    """Approve proposals, by id or its first characters, or all of a path or conversation."""
    given.actor = by or given.actor
    if edit and overwrite:
        raise click.UsageError("Give either --edit or --overwrite.")
    action = approve_overwriting if overwrite else vfs.Proposal.approve
    chosen = _chosen(given, "Approve", **choice)
    ids, newer = {p.id for p in chosen}, {p.id: p._replacement() for p in chosen}
    _decide_each(without_replaced(chosen), _edit_and_approve if edit else action, "approved")
    for proposal in chosen:
        if (other := newer[proposal.id]) in ids:
            _report(choosing_proposals.by_id(given, proposal.id))
        elif other:
            show(f"Proposal {other} is newer than {proposal.id}. {how_to_overwrite(other)}")


@review.command()
@_deciding
@click.option("-m", "--reason", help="Why. The agent is told.")
@click.pass_obj
def reject(given: Globals, /, by: str | None, reason: str | None, **choice: Any) -> None:
    """Reject proposals, by id or its first characters, or all of a path or conversation."""
    given.actor = by or given.actor
    _decide_each(_chosen(given, "Reject", **choice), lambda p: p.reject(reason), "rejected")


def _chosen(
    given: Globals,
    verb: str,
    ids: tuple[str, ...],
    globs: tuple[str, ...],
    conversation: str | None,
    yes: bool,
) -> list[vfs.Proposal]:
    if bool(ids) == (bool(globs) or conversation is not None):
        raise click.UsageError("Give either ids, or --path or --conversation.")
    if ids:
        return [choosing_proposals.by_id(given, typed) for typed in ids]
    if not (found := choosing_proposals.matching(given, globs, conversation)):
        raise click.ClickException("No pending proposal matches. See vfs review list.")
    for proposal in found:
        show(choosing_proposals.summary(proposal), err=True)
        for warning in proposal.warnings:
            show(f"  ! {one_line(warning)}", colour="yellow", err=True)
    confirm(f"{verb} {plural(len(found), 'proposal')}?", yes=yes)
    return found


def _decide_each(
    proposals: list[vfs.Proposal], decide: Callable[[vfs.Proposal], vfs.Proposal], outcome: str
) -> None:
    """A proposal that is refused does not stop the rest, but a store that fails does."""
    refused = 0
    for proposal in proposals:
        try:
            _report(decide(proposal))
        except (vfs.VfsError, click.ClickException) as error:
            if isinstance(error, StoreError) or len(proposals) == 1:
                raise
            refused += 1
            show(f"Not {outcome} {proposal.id}: {error}", colour="red", err=True)
    if refused:
        done = len(proposals) - refused
        raise click.ClickException(f"{outcome.capitalize()} {done:,} of {len(proposals):,}.")


COMMANDS: list[click.Command] = [review]

"""How an agent learns what became of its proposals. No tool can decide one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated

from vfs import Proposal
from vfs._entrances.agent import AgentView, Precedent, precedents
from vfs._entrances.text import lines
from vfs.agent_tools import _pending
from vfs.agent_tools._read_tools import CONFLICTS, Offset
from vfs.agent_tools._results import ToolResult, page, with_notices
from vfs.agent_tools._tool import tool
from vfs.errors import ConflictError, InvalidInputError

_PATHS_CHARS = 120
_MOST_NAMED = 3


@tool("List this conversation's proposals, and what a person decided.", "adds")
def proposals(
    view: AgentView,
    offset: Offset = 1,
    withdraw: Annotated[str | None, "The id of a pending one to take back."] = None,
) -> ToolResult:
    if withdraw:
        undone = view.session.withdraw(withdraw.strip())
        shown = lines.clip(", ".join(undone), 5 * _PATHS_CHARS)
        return ToolResult(True, f"Withdrew it, so your changes to {shown} are undone.", undone)
    return page(
        view.proposals(),
        offset,
        100,
        line_of=_state,
        path_of=lambda proposal: proposal.paths[0],
        when_empty="This conversation has proposed nothing.",
    )


def with_verdicts(result: ToolResult, decided: Sequence[Proposal]) -> ToolResult:
    """Add verdicts to a result. If its own proposal is decided, the verdict replaces "pending"."""
    own = next((proposal for proposal in decided if proposal.id == result.proposal_id), None)
    if own is not None and _pending.is_from_command(result.text):
        result = replace(result, text=_pending.with_verdict(result.text, own.id, _state(own)))
    elif own is not None:
        rest = result.text.partition("\n")[2]
        text = f"{_state(own)}\n{rest}".rstrip()
        result = replace(result, ok=own.status == "approved", text=text)
    return with_notices(result, (_state(proposal) for proposal in decided if proposal is not own))


def with_precedents(view: AgentView, result: ToolResult) -> ToolResult:
    """If a result made proposals, add what else is waiting or was rejected for their files."""
    for proposal in map(view.just_proposed, _pending.proposal_ids(result) if result.paths else ()):
        if proposal is not None and proposal.status == "pending":
            result = with_notices(result, _precedent_notes(view, proposal))
    return result


def _precedent_notes(view: AgentView, proposal: Proposal) -> list[str]:
    waiting, rejected = precedents(view.session, proposal)
    others = [one for one in waiting if one.id != proposal.id]
    notes = []
    if len(others) < len(waiting):
        notes.append("Another conversation proposed the same, so the two are one proposal.")
    if others:
        named = "; ".join(map(_named, others[:_MOST_NAMED]))
        notes.append(
            f"Already waiting from other conversations, with text that you cannot see: {named}"
            f"{'; and more' * (len(others) > _MOST_NAMED)}."
        )
    for one in rejected:
        what = "this same change" if one.is_same else "an earlier change"
        why = f" Their reason: {one.verdict}" if one.verdict else ""
        notes.append(f"A person rejected {what}, as {_named(one)}.{why}")
    if others or rejected:
        faults = ["repeats what the user asked for then"] * bool(others)
        faults += ["goes against that decision"] * bool(rejected)
        undo = f'call proposals with withdraw="{proposal.id}"'
        notes.append(f"If yours {' or '.join(faults)}, {undo}. Otherwise leave it.")
    return notes


def _named(one: Precedent) -> str:
    return f"proposal {one.id} of {one.day} to {lines.clip(', '.join(one.paths), _PATHS_CHARS)}"


def decide(
    view: AgentView,
    proposal: Proposal,
    approve: bool | None,
    *,
    reason: str | None = None,
    by: str | None = None,
    edits: Mapping[str, str] | None = None,
) -> ToolResult:
    """Apply a person's decision, if there is one, and describe the outcome for the agent."""
    notes = []
    try:
        if approve:
            proposal.approve(by, edits=edits)
        elif approve is not None:
            proposal.reject(reason, by=by)
    except (ConflictError, InvalidInputError) as error:
        notes.append(str(error))
    now = view.proposal(proposal.id) or proposal
    if now.status != "pending":
        view.session.seen.heard(now.id)
    result = ToolResult(now.status != "rejected", _state(now), now.paths, now.id)
    return with_precedents(view, with_notices(result, notes))


def _state(proposal: Proposal) -> str:
    about = filter(None, [", ".join(proposal.paths), proposal.reason])
    subject = "; ".join(lines.clip(" ".join(part.split()), _PATHS_CHARS) for part in about)
    subject = f"Proposal {proposal.id} ({subject})"
    if proposal.conflicts:
        return f"{subject} {CONFLICTS}"
    if proposal.status == "rejected":
        why = f" Their reason: {' '.join(proposal.verdict.split())}" if proposal.verdict else ""
        return f"{subject} was rejected by a person, and not saved. Do not send it again.{why}"
    if proposal.status == "approved" and (tag := proposal._held_by_tag):
        edited = ", with their edits" * proposal._record.is_edited
        return (
            f"{subject} was approved{edited}. You will see it once the tag {tag} moves. "
            "Do not send it again."
        )
    if proposal._record.is_edited:
        return f"{subject} was approved and saved. They edited it first, so read the file again."
    if proposal.status == "superseded" and proposal.decided_by:
        return f"{subject} was not saved: a person approved a newer change to the same lines."
    return subject + {
        "pending": " is pending approval.",
        "approved": " was approved and saved.",
        "expired": " expired without a decision, and was not saved.",
    }.get(proposal.status, f" was {proposal.status}.")

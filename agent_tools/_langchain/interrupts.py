"""Approval through LangGraph's interrupts, in the shapes of its human-in-the-loop middleware."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.types import interrupt

from vfs import Proposal
from vfs.agent_tools import _pending
from vfs.agent_tools._langchain.transcripts import after_last_reply
from vfs.agent_tools._proposals_tool import decide
from vfs.agent_tools._toolkit import Toolkit


def ask(requests: list[dict[str, Any]], allowed: list[str]) -> list[Mapping[str, Any]]:
    """Pause until a person has given one decision for each request."""
    configs = [
        {"action_name": request["name"], "allowed_decisions": allowed} for request in requests
    ]
    answer = interrupt({"action_requests": requests, "review_configs": configs})
    while not _is_usable(answer, len(requests), allowed):
        # Raising would not do: a thread replays its first answer for ever.
        problem = (
            f'Resume with {{"decisions": [...]}}: {len(requests)} of type {" or ".join(allowed)}.'
        )
        answer = interrupt(
            {"action_requests": requests, "review_configs": configs, "error": problem}
        )
    return list(answer["decisions"])


def _is_usable(answer: object, count: int, allowed: list[str]) -> bool:
    decisions = answer.get("decisions") if isinstance(answer, Mapping) else None
    return (
        isinstance(decisions, list)
        and len(decisions) == count
        and all(isinstance(one, Mapping) and one.get("type") in allowed for one in decisions)
        and all(_edits(one) for one in decisions if one["type"] == "edit")
    )


def _edits(decision: Mapping[str, Any]) -> Mapping[str, str] | None:
    found: Any = decision
    for key in ("edited_action", "args", "edits"):
        found = found.get(key) if isinstance(found, Mapping) else None
    return found if isinstance(found, Mapping) and decision["type"] == "edit" else None


def ask_about(
    toolkit: Toolkit, history: Sequence[BaseMessage], memory_tools: Container[str]
) -> list[ToolMessage]:
    """Have the last step's proposals decided, and return its tool messages with the verdicts.

    This waits in a step of its own, because a step that is resumed runs again from its start, and
    a tool would then make its change twice. The list comes from the messages for the same reason:
    it must be the same on resuming, whatever was decided elsewhere in the meantime.
    """
    asked: dict[str, tuple[ToolMessage, Proposal]] = {}
    for message in after_last_reply(history):
        if isinstance(message, ToolMessage) and message.name in memory_tools:
            for proposal in map(toolkit._view.proposal, _pending.pending_ids(message.text)):
                if proposal is not None and not _was_taken_back(proposal):
                    asked[proposal.id] = message, proposal
    if not asked:
        return []
    decisions = ask([_request(p) for _, p in asked.values()], ["approve", "edit", "reject"])
    told: dict[str, ToolMessage] = {}
    for (message, proposal), decision in zip(asked.values(), decisions, strict=True):
        so_far = told.get(message.tool_call_id, message).text
        text = _pending.with_verdict(so_far, proposal.id, _apply(toolkit, proposal, decision))
        told[message.tool_call_id] = message.model_copy(update={"content": text})
    return list(told.values())


def _was_taken_back(proposal: Proposal) -> bool:
    """Return whether the agent replaced or withdrew it.

    One that a person's decision superseded was asked about before, and so must be again.
    """
    return proposal.status in ("superseded", "withdrawn") and proposal.decided_by is None


def _request(proposal: Proposal) -> dict[str, Any]:
    arguments = {"proposal_id": proposal.id, "paths": proposal.paths, "reason": proposal.reason}
    return {"name": "remember", "args": arguments, "description": proposal.diff}


def _apply(toolkit: Toolkit, proposal: Proposal, decision: Mapping[str, Any]) -> str:
    is_approved, edits = decision["type"] != "reject", _edits(decision)
    reason, by = decision.get("message"), decision.get("by")
    return decide(toolkit._view, proposal, is_approved, reason=reason, by=by, edits=edits).text

"""The proposals that a result's text announces. Frameworks hand back only the text."""

import re

from vfs.agent_tools._results import ToolResult, notice
from vfs.agent_tools._write_tools import pending_id

_COMMANDS_END = re.compile(r"^\[(?:Exit code (-?\d+)|The command was stopped)\.", re.MULTILINE)


def _split(text: str) -> tuple[str, list[str]] | None:
    """Return a command's output and its notices, or `None` for another tool's result."""
    starts = [found.start() for found in _COMMANDS_END.finditer(text)]
    # The output may hold such a line too, but ours is the last.
    return (text[: starts[-1]], text[starts[-1] :].split("\n")) if starts else None


def is_from_command(text: str) -> bool:
    return _split(text) is not None


def exit_code(text: str) -> int | None:
    codes = _COMMANDS_END.findall(text)
    return int(codes[-1]) if codes and codes[-1] else None


def pending_ids(text: str) -> list[str]:
    """A command makes one proposal for each mount, and any other tool at most one."""
    parts = _split(text)
    announcements = [row.removeprefix("[") for row in parts[1]] if parts else [text]
    return list(filter(None, map(pending_id, announcements)))


def proposal_ids(result: ToolResult) -> list[str]:
    if result.proposal_id is None:
        return []
    return list(dict.fromkeys([result.proposal_id, *pending_ids(result.text)]))


def as_data(result: ToolResult) -> dict[str, list[str]] | None:
    """Return what a tool's message carries for the application, if the call made proposals."""
    return {"proposal_ids": ids} if (ids := proposal_ids(result)) else None


def with_verdict(text: str, proposal_id: str, verdict: str) -> str:
    """Put a verdict in place of the news that a proposal is pending. A command's output stays."""
    if (parts := _split(text)) is None:
        return verdict
    first, newline, rest = verdict.partition("\n")
    told = notice(first) + newline + rest
    rows = (told if pending_id(row[1:]) == proposal_id else row for row in parts[1])
    return parts[0] + "\n".join(rows)

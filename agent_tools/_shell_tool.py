"""The shell tool."""

from collections.abc import Iterator
from typing import Annotated

from vfs._entrances.agent import AgentView, Intake, Sandbox
from vfs._entrances.text import reveal, searchable_text
from vfs.agent_tools._results import ToolResult, listed, notice
from vfs.agent_tools._tool import Tool
from vfs.agent_tools._write_tools import Reason
from vfs.errors import InvalidInputError

_SHOWN_BYTES = 16_000
_LONGEST_COMMAND = 100_000  # characters
_MOST_NAMED = 20


_DESCRIPTION = """Run a shell command in a sandbox. It starts in a folder that is your memory's /,
so leave out the first slash: /notes/a.md is notes/a.md. Files that it changes are saved like your
other changes. Put throwaway files in scratch/."""


def shell_tool(sandbox: Sandbox) -> Tool:
    def shell(
        view: AgentView, command: Annotated[str, "For bash."], reason: Reason = None
    ) -> ToolResult:
        return run(sandbox, view, command, reason)

    return Tool(shell, _DESCRIPTION, "replaces")


def run(sandbox: Sandbox, view: AgentView, command: str, reason: str | None) -> ToolResult:
    if not command.strip() or "\0" in command or len(command) > _LONGEST_COMMAND:
        raise InvalidInputError(
            f"command must be text of at most {_LONGEST_COMMAND:,} characters, with no NUL. "
            "Write a long script to a file, and run that."
        )
    result, intake, output_path = sandbox._run(view.session, command, reason, _SHOWN_BYTES)
    ending = (
        "The command was stopped." if result.exit_code is None else f"Exit code {result.exit_code}."
    )
    notices = [" ".join(filter(None, [ending, result.limit])), *_file_notices(intake)]
    text = "\n".join([*_shown(result.output, output_path), *map(_one_line, notices)])
    changed = sorted({*intake.written, *intake.deleted})
    return ToolResult(True, text, changed, next(iter(intake.proposals), None))


def _one_line(text: str) -> str:
    """A command chooses its files' names, which may hold any bytes."""
    return notice(reveal(text).replace("\n", " "))


def _shown(output: bytes, kept_at: str | None) -> Iterator[str]:
    if len(output) > _SHOWN_BYTES:
        half = _SHOWN_BYTES // 2
        rest = f" All of it is in {kept_at}." if kept_at else ""
        yield output[:half].decode(errors="replace")
        yield notice(f"{len(output) - _SHOWN_BYTES:,} bytes of output are left out here.{rest}")
        yield output[-half:].decode(errors="replace").rstrip("\n")
    elif output:
        yield searchable_text(output).rstrip("\n")


def _file_notices(intake: Intake) -> Iterator[str]:
    """Say which of the command's files are pending, saved or refused."""
    done = {path: path for path in intake.written} | {p: f"{p} (deleted)" for p in intake.deleted}
    for proposal_id, waiting_paths in intake.proposals.items():
        waiting = [done.pop(path) for path in waiting_paths]
        yield (
            f"Pending approval as proposal {proposal_id}: {listed(waiting, _MOST_NAMED)}. "
            "Only this conversation sees that until a person approves. Carry on."
        )
    if done:
        yield f"Saved: {listed(sorted(done.values()), _MOST_NAMED)}."
    for path, cause in sorted(intake.refused.items())[:_MOST_NAMED]:
        kept = f" Your version is in {intake.rescued[path]}." if path in intake.rescued else ""
        yield f"Not saved: {path}. {cause}{kept}"
    if (more := len(intake.refused) - _MOST_NAMED) > 0:
        yield f"{more:,} more files were not saved."
    yield from (f"Warning: {problem}" for problem in intake.warnings[:_MOST_NAMED])

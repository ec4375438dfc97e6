"""The toolkit: one conversation's tools."""

import functools
import uuid
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from vfs import FileSystem, Workspace
from vfs._entrances.agent import AgentView, Sandbox, StaleWriteError
from vfs._entrances.basics import (
    Id,
    Observing,
    PathLike,
    as_id,
    cached_property,
    in_worker,
    one_operation,
    stepping_aside,
)
from vfs._entrances.files import Effective
from vfs._entrances.text import lines
from vfs.agent_tools import _prompt
from vfs.agent_tools._card_tool import save_card
from vfs.agent_tools._grep_tool import grep
from vfs.agent_tools._proposals_tool import proposals, with_precedents, with_verdicts
from vfs.agent_tools._read_tools import glob, ls, read
from vfs.agent_tools._results import PAGE_CHARS, ToolResult
from vfs.agent_tools._search_tool import search
from vfs.agent_tools._shell_tool import shell_tool
from vfs.agent_tools._tool import Tool
from vfs.agent_tools._write_tools import append, delete, edit, move, write
from vfs.errors import ConfigurationError, IsAFolderError, NotFoundError, StoreError, VfsError

#: Errors that a model cannot correct by calling again.
HOST_ERRORS = (StoreError, ConfigurationError, ImportError)

_FILE_TOOLS = (ls, read, write, edit, append, move, delete, glob, grep, search)
#: The tools that settings may withhold.
OPTIONAL_TOOLS = {tool.name: tool for tool in (save_card, proposals)}
ALL_TOOLS = (*_FILE_TOOLS, *OPTIONAL_TOOLS.values())
_DIFF_CHARS = 4000


class Toolkit:
    """An agent's tools on a workspace. Without a conversation id, it makes a fresh one.

    A model's mistake comes back as a result that says how to fix it. A store that is down or
    misconfigured is the host's problem, and raises. With a `sandbox`, there is also a shell.
    """

    def __init__(
        self,
        workspace: Workspace,
        conversation: Id | None = None,
        *,
        sandbox: Sandbox | None = None,
    ) -> None:
        self.workspace = as_workspace(workspace)
        self.conversation = as_id(
            uuid.uuid4() if conversation is None else conversation, "conversation"
        )
        self._view = AgentView(workspace._settings, self.conversation, is_new=conversation is None)
        self._shell = {} if sandbox is None else {"shell": shell_tool(as_sandbox(sandbox))}

    @property
    def _tools(self) -> dict[str, Tool]:
        """The tools that the settings offer now, by name."""
        effective = self.workspace._settings.effective
        offered = _by_name(effective.has_cards, effective.rules.may_review)
        return offered | self._shell if self._shell else offered

    @cached_property
    def fs(self) -> FileSystem:
        """The workspace through fsspec, under the agent's rules."""
        return FileSystem(self._view.session)

    def schemas(self) -> list[dict[str, Any]]:
        """Return each tool's `name`, `description` and JSON Schema, `input_schema`."""
        return [tool.schema() for tool in self._tools.values()]

    @one_operation
    def system_prompt(self, *, budget: int | None = None, prompts: PathLike | None = None) -> str:
        """Return the memory prompt and then the context. Ask again before each model call.

        `prompts` is a folder whose files replace the built-in ones of the same names.
        """
        guidance = _prompt.guidance(self.workspace._settings, prompts)
        return f"{guidance}\n{self._view.context(budget).text}"

    async def asystem_prompt(
        self, *, budget: int | None = None, prompts: PathLike | None = None
    ) -> str:
        return await in_worker(self.system_prompt, budget=budget, prompts=prompts)

    @one_operation
    def call(self, name: str, /, **arguments: Any) -> ToolResult:
        """Run the tool that a model asked for, with the arguments that it gave."""
        tools = self._tools
        if not isinstance(name, str) or name not in tools:
            unknown = lines.clip(repr(name), 60)
            return _failure(f"There is no tool {unknown}. The tools are {', '.join(tools)}.")
        # A command may take minutes, during which other calls need the workers.
        with stepping_aside() if name in self._shell else nullcontext():
            return self._attempt(name, lambda view: tools[name].run(view, arguments))

    async def acall(self, name: str, /, **arguments: Any) -> ToolResult:
        return await in_worker(self.call, name, **arguments)

    @one_operation
    def _run(self, name: str, work: Callable[[AgentView], ToolResult]) -> ToolResult:
        return self._attempt(name, work)

    def _attempt(self, name: str, work: Callable[[AgentView], ToolResult]) -> ToolResult:
        if Observing.by:
            Observing.by.tool_called(name)
        self._view.session.expect_news()
        try:
            result = work(self._view)
        except VfsError as error:
            result = self._explain(name, error)
        result = with_precedents(self._view, result) if result.proposal_id else result
        verdicts = self._view.new_verdicts()
        return with_verdicts(result, verdicts) if verdicts else result

    def _explain(self, name: str, error: VfsError) -> ToolResult:
        if isinstance(error, HOST_ERRORS):
            raise error
        if Observing.by:
            Observing.by.tool_failed(error)
        return _failure(f"{error}{self._hint(name, error)}")

    def _hint(self, name: str, error: VfsError) -> str:
        if isinstance(error, StaleWriteError) and error.diff:
            return "\n" + lines.clip(error.diff.rstrip("\n"), _DIFF_CHARS)
        if isinstance(error, NotFoundError) and error.path:
            if similar := self._view.similar_paths(error.path):
                return f" Did you mean {' or '.join(similar)}?"
            return " Use write to create it." if name == "edit" else " Use ls or glob to look."
        if isinstance(error, IsAFolderError):
            return " Use ls to list it." if name == "read" else " Give the path of a file in it."
        return ""


def offered_tools(effective: Effective) -> list[Tool]:
    return list(_by_name(effective.has_cards, effective.rules.may_review).values())


@functools.cache
def _by_name(has_cards: bool, may_review: bool) -> dict[str, Tool]:
    tools = [*_FILE_TOOLS, *[save_card] * has_cards, *[proposals] * may_review]
    return {tool.name: tool for tool in tools}


def as_workspace(given: object) -> Workspace:
    if not isinstance(given, Workspace):
        raise ConfigurationError(f"Pass what vfs.connect returns, not {type(given).__name__}.")
    return given


def as_sandbox(given: object) -> Sandbox:
    if not isinstance(given, Sandbox):
        raise ConfigurationError(
            f"sandbox is a Sandbox, such as LocalSandbox(), not {type(given).__name__}."
        )
    return given


def _failure(message: str) -> ToolResult:
    return ToolResult(False, lines.clip(f"Error: {message}", PAGE_CHARS))

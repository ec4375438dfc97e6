"""The toolkit: one conversation's tools."""

import uuid
from functools import cached_property
from typing import Any

from vfs import FileSystem, Workspace
from vfs._agent.recollection import StaleWriteError
from vfs._agent.view import AgentView
from vfs._base.ids import Id, as_id
from vfs._base.threads import in_worker
from vfs._text import lines
from vfs.agent_tools._changing import append, delete, edit, move, write
from vfs.agent_tools._grep import grep
from vfs.agent_tools._proposals import proposals, with_verdicts
from vfs.agent_tools._reading import glob, ls, read
from vfs.agent_tools._results import PAGE_CHARS, ToolResult
from vfs.errors import ConfigurationError, IsAFolderError, NotFoundError, StoreError, VfsError
from vfs.store._freshness import one_operation

_FILE_TOOLS = (ls, read, write, edit, append, move, delete, glob, grep)
_DIFF_CHARS = 4000


class Toolkit:
    """An agent's tools on a workspace. Without a conversation id, it makes a fresh one.

    A model's mistake comes back as a result that says how to fix it. A store that is down or
    misconfigured is the host's problem, and raises.
    """

    def __init__(self, workspace: Workspace, conversation: Id | None = None) -> None:
        self.conversation = as_id(
            uuid.uuid4() if conversation is None else conversation, "conversation"
        )
        self._view = AgentView(workspace._settings, self.conversation)
        offered = (*_FILE_TOOLS, proposals) if workspace._settings.rules.may_review else _FILE_TOOLS
        self._tools = {tool.name: tool for tool in offered}

    @cached_property
    def fs(self) -> FileSystem:
        """The workspace through fsspec, under the agent's rules."""
        return FileSystem(self._view.session)

    def schemas(self) -> list[dict[str, Any]]:
        """Each tool's `name`, `description` and JSON Schema, `input_schema`."""
        return [tool.schema() for tool in self._tools.values()]

    @one_operation
    def call(self, name: str, /, **arguments: Any) -> ToolResult:
        if not isinstance(name, str) or name not in self._tools:
            unknown = lines.clip(repr(name), 60)
            return _failure(f"There is no tool {unknown}. The tools are {', '.join(self._tools)}.")
        try:
            result = self._tools[name].run(self._view, arguments)
        except (StoreError, ConfigurationError, ImportError):
            raise
        except VfsError as error:
            result = _failure(f"{error}{self._hint(name, error)}")
        verdicts = self._view.new_verdicts()
        return with_verdicts(result, verdicts) if verdicts else result

    async def acall(self, name: str, /, **arguments: Any) -> ToolResult:
        return await in_worker(self.call, name, **arguments)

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


def _failure(message: str) -> ToolResult:
    return ToolResult(False, lines.clip(f"Error: {message}", PAGE_CHARS))

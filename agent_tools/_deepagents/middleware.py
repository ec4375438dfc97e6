"""Makes a deep agent follow its workspace: tools.json and subagents are looked up at each step."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from deepagents.middleware.filesystem import FilesystemMiddleware
from deepagents.middleware.skills import SkillsMiddleware
from deepagents.middleware.subagents import SubAgent, SubAgentMiddleware
from deepagents.middleware.summarization import create_summarization_middleware
from langchain.agents.middleware import ModelRequest, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from vfs import Workspace
from vfs._entrances.agent import SubagentEntry, snapshot, summaries
from vfs._entrances.basics import in_worker, paths
from vfs._entrances.files import holding_heads
from vfs._entrances.operations import App
from vfs.agent_tools import _pending
from vfs.agent_tools._binding import Options
from vfs.agent_tools._deepagents.backend import ToolCall, VfsBackend, tool_call
from vfs.agent_tools._langchain import interrupts, runs
from vfs.agent_tools._mcp.tool_loader import valid_name
from vfs.agent_tools._results import ToolResult, with_notices
from vfs.agent_tools._toolkit import Toolkit
from vfs.agent_tools.langchain import VfsMiddleware
from vfs.agent_tools.mcp import RemoteTool, ToolLoader

Answer = ToolMessage | Command[Any]

#: The framework's file tools, by the names that ours and other harnesses' have.
_FILE_TOOLS = {
    "ls": "ls",
    "read": "read_file",
    "write": "write_file",
    "edit": "edit_file",
    "delete": "delete",
    "glob": "glob",
    "grep": "grep",
}
_SHELL_TOOLS = {"shell": "execute", "bash": "execute"}
_WATCHED = {*_FILE_TOOLS.values(), *_SHELL_TOOLS.values()}
_REASON_CHARS = 300


@dataclass(frozen=True)
class AgentSettings:
    """The settings that an agent and its subagents share."""

    workspace: Workspace | App
    options: Options
    backend: VfsBackend
    model: BaseChatModel
    loader: ToolLoader
    interrupt: bool
    host: Mapping[str, Any]  # the other arguments of create_deep_agent


class WorkspaceMiddleware(VfsMiddleware):
    def __init__(self, settings: AgentSettings, subagent: SubagentEntry | None = None) -> None:
        # A subagent's work shows in the transcript as the task that it was given, and its answer.
        options: Options = {**settings.options, "record": False} if subagent else settings.options
        super().__init__(settings.workspace, interrupt=settings.interrupt, **options)
        self._settings, self._subagent = settings, subagent
        self._replaced = _FILE_TOOLS | (_SHELL_TOOLS if self._binding.sandbox else {})
        self.tools = [tool for tool in self.tools if tool.name not in self._replaced]
        self._memory_tools = {*(tool.name for tool in self.tools), *self._replaced.values()}
        hosts = {_name_of(tool) for tool in settings.host.get("tools") or ()}
        self._taken = {*self._memory_tools, *hosts, "task", "execute", "write_todos"}

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Answer]
    ) -> Answer:
        if isinstance(routed := self._routed(request), ToolMessage):
            return routed
        with _watching(request) as call:
            return _reworded(handler(routed), call)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Answer]]
    ) -> Answer:
        if isinstance(routed := await in_worker(self._routed, request), ToolMessage):
            return routed
        with _watching(request) as call:
            return _reworded(await handler(routed), call)

    @holding_heads()
    def _prepared_for(self, request: ModelRequest[Any], toolkit: Toolkit) -> ModelRequest[Any]:
        workspace = toolkit.workspace
        tools = [tool for tool in self._offered(request, toolkit) if self._allows(_name_of(tool))]
        if self._subagent is None:
            request = super()._prepared_for(request, toolkit)
            tools = [_with_subagents(tool, workspace) for tool in tools]
        named = {_name_of(tool) for tool in tools}
        remote = self._remote_tools(workspace).items()
        return request.override(
            tools=[*tools, *(_as_tool(n, t) for n, t in remote if n not in named)]
        )

    def _routed(self, request: ToolCallRequest) -> ToolCallRequest | ToolMessage:
        """Return the request with the tool that is to run it, or else a refusal."""
        name, arguments = request.tool_call["name"], request.tool_call["args"]
        workspace = runs.toolkit(self._binding).workspace
        if request.tool is None:
            remote = self._remote_tools(workspace).get(name)
            if remote is None:
                return request
            question = f"Call {name} on {remote.server}?"
            declined = _declined(request, question) if remote.needs_approval else None
            return declined or request.override(tool=_as_tool(name, remote))
        if not self._allows(name):
            return _refusal(request, f"Error: {name} is not one of your tools.")
        if self._verdict(name) == "ask" and (declined := _declined(request, f"Call {name}?")):
            return declined
        if name == "task" and (
            subagent := _subagents(workspace).get(str(arguments.get("subagent_type")))
        ):
            return request.override(tool=self._task_tool(workspace, subagent))
        return request

    def _verdict(self, name: str) -> str:
        return self._subagent.document._verdict(name) if self._subagent else "allow"

    def _allows(self, name: str) -> bool:
        if self._verdict(name) == "deny":
            return False
        if self._subagent is None or (listed := self._subagent.document.tools) is None:
            return True
        return name in {self._replaced.get(given.lower(), given) for given in listed}

    def _remote_tools(self, workspace: Workspace) -> dict[str, RemoteTool]:
        """Return the MCP servers' tools, each under its own name unless that is taken."""
        subagent = self._subagent.document.name if self._subagent else None
        if subagent is not None and subagent not in _subagents(workspace):
            return {}  # it was deleted while it worked
        found = self._settings.loader.load(workspace, subagent, skip_failed=True)
        names = [*self._taken, *(tool.name for tool in found)]
        tools: dict[str, RemoteTool] = {}
        for tool in found:
            name = tool.name
            if names.count(name) > 1:
                name = valid_name(f"{tool.server}__{name}", [*names, *tools])
            tools[name] = tool
        return tools

    def _task_tool(self, workspace: Workspace, subagent: SubagentEntry) -> BaseTool:
        settings, backend = self._settings, self._settings.backend
        middleware: list[Any] = [
            file_tools(backend),
            create_summarization_middleware(settings.model, backend),
            WorkspaceMiddleware(settings, subagent),
        ]
        skills = paths.parent(subagent.entry.path) + "/skills"
        has_folder = paths.name(subagent.entry.path).lower() == "agents.md"
        if (
            has_folder
            and subagent.document._verdict("skill") == "allow"
            and workspace.fs.isdir(skills)
        ):
            middleware.append(SkillsMiddleware(backend=backend, sources=[skills]))
        spec = SubAgent(
            name=subagent.document.name,
            description=subagent.document.description,
            system_prompt=subagent.document.body.strip(),
            model=settings.model,
            tools=settings.host.get("tools") or [],
            interrupt_on=settings.host.get("interrupt_on") or {},
            middleware=middleware,
        )
        return SubAgentMiddleware(backend=backend, subagents=[spec]).tools[0]


def file_tools(backend: VfsBackend) -> FilesystemMiddleware[Any, Any]:
    """Return the framework's file tools, with our description of `execute`.

    Its own asks for absolute paths, which would miss the memory.
    """
    ours = {}
    for schema in backend._binding.all_schemas:
        if schema["name"] == "shell":
            ours["execute"] = f"{schema['description']} Give no timeout: the limit is fixed."
    return FilesystemMiddleware(backend=backend, custom_tool_descriptions=ours)


def _subagents(workspace: Workspace) -> dict[str, SubagentEntry]:
    return snapshot.Snapshot(workspace._settings).definition.subagents


def _name_of(tool: Any) -> str:
    if isinstance(tool, Mapping):
        return str(tool.get("name") or tool.get("function", {}).get("name"))
    return str(getattr(tool, "name", None) or getattr(tool, "__name__", ""))


def _with_subagents(tool: Any, workspace: Workspace) -> Any:
    if _name_of(tool) != "task" or not (names := sorted(_subagents(workspace))):
        return tool
    more = f"\n\nAlso available, and described in your memory: {', '.join(names)}."
    return tool.model_copy(update={"description": tool.description + more})


def _as_tool(name: str, tool: RemoteTool) -> BaseTool:
    return runs.as_tool({**vars(tool), "name": name}, tool.call, tool.acall)


def _declined(request: ToolCallRequest, question: str) -> ToolMessage | None:
    """Ask a person about a call, and return the refusal if they decline."""
    call = request.tool_call
    asked = {"name": call["name"], "args": call["args"], "description": question}
    (decision,) = interrupts.ask([asked], ["approve", "reject"])
    if decision["type"] != "reject":
        return None
    return _refusal(request, f"A person declined this call. {decision.get('message', '')}")


def _refusal(request: ToolCallRequest, text: str) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text.strip(), name=call["name"], tool_call_id=call["id"], status="error")


@contextmanager
def _watching(request: ToolCallRequest) -> Iterator[ToolCall]:
    """Track one call. File tools take no reason, so the model's message serves as one."""
    replies = (m for m in reversed(request.state["messages"]) if isinstance(m, AIMessage))
    said = summaries.one_line(next(replies, AIMessage("")).text, _REASON_CHARS)
    call = ToolCall(said or None)
    token = tool_call.set(call if request.tool_call["name"] in _WATCHED else None)
    try:
        yield call
    finally:
        tool_call.reset(token)


def _reworded(answer: Answer, call: ToolCall) -> Answer:
    """Return the answer in our words: the framework says "Updated" even of a pending change."""
    if call.error:
        raise call.error
    if not isinstance(answer, ToolMessage):
        return answer
    result = call.result or ToolResult(True, answer.text)
    if call.result is None and not isinstance(answer.content, str):
        return answer
    result = with_notices(result, call.notices)
    if not result.ok:
        return answer.model_copy(update={"content": result.text, "status": "error"})
    artifact = _pending.as_data(result) or answer.artifact
    return answer.model_copy(update={"content": runs.content(result), "artifact": artifact})

"""LangChain: the memory tools, and a middleware that adds the prompt and keeps the transcript."""

import uuid
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired, Unpack

from vfs import Workspace
from vfs._entrances.basics import in_worker, needing
from vfs._entrances.operations import App
from vfs.agent_tools._binding import Binding, Options
from vfs.agent_tools._toolkit import Toolkit
from vfs.agent_tools._transcriber import Transcriber

with needing("langchain"):
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
    from langchain.agents.middleware.types import PrivateStateAttr
    from langchain_core.messages import SystemMessage
    from langchain_core.tools import BaseTool

    from vfs.agent_tools._langchain import interrupts, runs, transcripts

__all__ = ["VfsMiddleware", "memory_tools"]

_Request = ModelRequest[Any]
_Response = ModelResponse[Any]


def memory_tools(workspace: Workspace | App, **options: Unpack[Options]) -> list[BaseTool]:
    """Return the memory tools without the middleware. The conversation is the run's `thread_id`.

    The list is fixed, so it can have a tool that a tenant's policy withholds. A call to that one
    fails, and names the tools to use instead.
    """
    binding = Binding(workspace, **options)
    return runs.tools(binding, binding.fixed_schemas)


class _MemoryState(AgentState[Any]):
    memory_conversation: NotRequired[str]
    memory_reply: NotRequired[Annotated[str, PrivateStateAttr]]


class VfsMiddleware(AgentMiddleware[Any, Any]):
    """Gives an agent the memory tools and an up-to-date prompt, and records its conversations.

    With `interrupt=True`, the run pauses for a decision on each proposal.
    """

    state_schema = _MemoryState

    def __init__(
        self, workspace: Workspace | App, *, interrupt: bool = False, **options: Unpack[Options]
    ) -> None:
        self._binding = Binding(workspace, **options)
        self._interrupts = interrupt
        self.tools = runs.tools(self._binding, self._binding.all_schemas)
        self._memory_tools = {tool.name for tool in self.tools}

    def before_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        """Give a run with no thread a conversation id of its own, which its subagents share."""
        return None if state.get(runs.STATE_KEY) else {runs.STATE_KEY: str(uuid.uuid4())}

    def before_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        toolkit = self._record(state)
        if not self._interrupts:
            return None
        return {"messages": interrupts.ask_about(toolkit, state["messages"], self._memory_tools)}

    def after_model(self, state: Any, runtime: Any) -> dict[str, Any]:
        """Mark the reply, to be recorded a step later, after other middleware has seen it."""
        return {"memory_reply": transcripts.reply_id(state["messages"])}

    def after_agent(self, state: Any, runtime: Any) -> None:
        self._record(state)

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> _Response:
        return handler(self._prepared(request))

    async def abefore_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return await in_worker(self.before_model, state, runtime)

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
        await in_worker(self.after_agent, state, runtime)

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _Response:
        return await handler(await in_worker(self._prepared, request))

    def _prepared(self, request: _Request) -> _Request:
        return self._prepared_for(request, runs.toolkit(self._binding))

    def _prepared_for(self, request: _Request, toolkit: Toolkit) -> _Request:
        text = self._binding.system_prompt(toolkit)
        earlier = request.system_message.content_blocks if request.system_message else []
        blocks = [block for block in earlier if block.get("text") != ""]
        blocks.append({"type": "text", "text": "\n\n" * bool(blocks) + text})
        message = SystemMessage(content_blocks=blocks)
        return request.override(system_message=message, tools=self._offered(request, toolkit))

    def _offered(self, request: _Request, toolkit: Toolkit) -> list[Any]:
        """Return the request's tools, without those of ours that this tenant's policy withholds."""
        allowed = toolkit._tools
        withheld = {id(tool) for tool in self.tools if tool.name not in allowed}
        return [tool for tool in request.tools if id(tool) not in withheld]

    def _record(self, state: Any) -> Toolkit:
        toolkit, transcriber = runs.toolkit(self._binding), Transcriber(self._memory_tools)
        known = state.get(runs.STATE_KEY), state.get("memory_reply")
        self._binding.record(toolkit, transcripts.latest(transcriber, state["messages"], *known))
        return toolkit

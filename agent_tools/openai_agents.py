"""The OpenAI Agents SDK."""

import inspect
import uuid
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar, Unpack

from vfs import Message, Workspace
from vfs._base.extras import needing
from vfs._base.threads import in_worker
from vfs.agent_tools._binding import Binding, Options
from vfs.agent_tools._recording import Scribe, parsed_arguments, text_of
from vfs.agent_tools._toolkit import Toolkit

with needing("openai-agents"):
    from agents import Agent, AgentHooks, FunctionTool, ModelResponse, RunContextWrapper
    from agents.tool_context import ToolContext

__all__ = ["with_memory"]

T = TypeVar("T")

_Run = RunContextWrapper[Any]
_Item = Mapping[str, Any]


def with_memory(agent: Agent[T], workspace: Workspace, **options: Unpack[Options]) -> Agent[T]:
    """A copy of the agent with the memory tools and prompt, whose conversations are recorded.

    The SDK does not tell an agent its session, so each run is a conversation of its own unless
    `conversation` or `from_context` names one.
    """
    memory = _Memory(Binding(workspace, **options), agent)
    return agent.clone(
        instructions=memory.instructions, tools=[*agent.tools, *memory.tools], hooks=memory
    )


def _forwarding(name: str) -> Any:
    async def hook(self: "_Memory", *arguments: Any, **named: Any) -> None:
        await getattr(self._own_hooks, name)(*arguments, **named)

    return hook


class _Memory(AgentHooks[Any]):
    def __init__(self, binding: Binding, agent: Agent[Any]) -> None:
        self._binding = binding
        self._own_instructions = agent.instructions
        self._own_hooks = agent.hooks or AgentHooks()
        self.tools = [self._tool(schema) for schema in binding.tool_schemas]
        self._scribe = Scribe({tool.name for tool in self.tools})
        self._runs: dict[int, str] = {}

    on_start, on_end, on_handoff = map(_forwarding, ("on_start", "on_end", "on_handoff"))
    on_tool_start, on_tool_end = map(_forwarding, ("on_tool_start", "on_tool_end"))

    async def instructions(self, run: _Run, agent: Agent[Any]) -> str:
        own: Any = self._own_instructions
        own = own(run, agent) if callable(own) else own
        own = await own if inspect.isawaitable(own) else own
        memory = await in_worker(self._binding.system_prompt, self._toolkit(run))
        return f"{own}\n\n{memory}" if own else memory

    async def on_llm_start(
        self, context: _Run, agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        replies = (n for n in range(len(input_items), 0, -1) if _is_models(input_items[n - 1]))
        await self._record(context, input_items, next(replies, 0))
        await self._own_hooks.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: _Run, agent: Agent[Any], response: ModelResponse) -> None:
        await self._record(context, response.to_input_items(), 0)
        await self._own_hooks.on_llm_end(context, agent, response)

    async def _record(self, run: _Run, items: Sequence[Any], start: int) -> None:
        await in_worker(self._binding.record, self._toolkit(run), self._messages(items, start))

    def _messages(self, items: Sequence[_Item], start: int) -> Iterator[Message]:
        names = {i["call_id"]: i["name"] for i in items if i.get("type") == "function_call"}
        for item in items[start:]:
            if item.get("role") in ("user", "assistant"):
                yield from self._scribe.said(item["role"], text_of(item.get("content")), None)
            elif item.get("type") == "function_call":
                yield self._scribe.called(item["name"], item["arguments"], None)
            elif item.get("type") == "function_call_output":
                yield self._scribe.answered(
                    names.get(item["call_id"]), text_of(item["output"]), None
                )

    def _toolkit(self, run: _Run) -> Toolkit:
        # A run has no id. Its usage is the one object that all its contexts share.
        if (key := id(run.usage)) not in self._runs:
            self._runs[key] = str(uuid.uuid4())
            weakref.finalize(run.usage, self._runs.pop, key)
        return self._binding.toolkit(run.context, run=self._runs[key])

    def _tool(self, schema: dict[str, Any]) -> FunctionTool:
        async def invoke(run: ToolContext[Any], given: str) -> str:
            if (arguments := parsed_arguments(given)) is None:
                return "Error: The arguments are not a JSON object."
            return (await self._toolkit(run).acall(schema["name"], **arguments)).text

        # Strict mode would make the model give every optional argument.
        return FunctionTool(
            schema["name"], schema["description"], schema["input_schema"], invoke, False
        )


def _is_models(item: _Item) -> bool:
    return item.get("role") == "assistant" or item.get("type") in ("function_call", "reasoning")

"""A workspace as an MCP server, whatever the transport."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple, ParamSpec, TypeVar

from mcp import MCPError, types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server

from vfs import Proposal
from vfs._entrances.agent import Watch, commands
from vfs._entrances.basics import in_worker, paths
from vfs.agent_tools import _pending, _prompt
from vfs.agent_tools._binding import Binding
from vfs.agent_tools._mcp import elicitation, instructions, resources, subscriptions
from vfs.agent_tools._mcp.subscriptions import Subscription
from vfs.agent_tools._results import ToolResult
from vfs.agent_tools._tool import Tool
from vfs.agent_tools._toolkit import Toolkit
from vfs.agent_tools._transcriber import Transcriber
from vfs.errors import NotFoundError, StoreError, VfsError

P = ParamSpec("P")
T = TypeVar("T")

Context = ServerRequestContext[Any, Any]
#: Given a toolkit and the client's name, returns the server's instructions.
Instruct = Callable[[Toolkit, str], str]

_QUESTION = "approval"
_CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
_FIRST_STATELESS_PROTOCOL = "2026-07-28"


class Caller(NamedTuple):
    toolkit: Toolkit
    may_decide: Callable[[Proposal], bool]
    is_admitted: Callable[[], bool] = lambda: True  # asked again while a subscription lasts


def build(
    binding: Binding, identify: Callable[[Context], Caller], instruct: Instruct | None = None
) -> Server[Any]:
    instruct = instruct or (lambda toolkit, client: instructions.whole(binding, toolkit))
    handlers = _Handlers(binding, identify, instruct)
    server: Server[Any] = Server(
        "vfs",
        version=version("agent-memory-vfs"),
        title="Memory",
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_resources=handlers.list_resources,
        on_list_resource_templates=handlers.list_templates,
        on_read_resource=handlers.read_resource,
        on_subscriptions_listen=handlers.listen,
        on_subscribe_resource=handlers.subscribe,
        on_unsubscribe_resource=handlers.unsubscribe,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
    )
    server.middleware.append(handlers.with_instructions)
    return server


async def _blocking(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `work` on a worker. Our errors become the SDK's, which hides other messages."""
    try:
        return await in_worker(work, *args, **kwargs)
    except VfsError as error:
        code = types.INTERNAL_ERROR if isinstance(error, StoreError) else types.INVALID_PARAMS
        raise MCPError(code, str(error)) from None


class _Handlers:
    def __init__(
        self, binding: Binding, identify: Callable[[Context], Caller], instruct: Instruct
    ) -> None:
        self._instruct = instruct
        self._binding = binding
        self._identify = identify

    async def _toolkit(self, context: Context) -> Toolkit:
        return (await _blocking(self._identify, context)).toolkit

    async def with_instructions(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        result = await call_next(ctx)
        if ctx.method in ("initialize", "server/discover") and isinstance(result, dict):
            toolkit = await self._toolkit(ctx)
            result["instructions"] = await _blocking(self._instruct, toolkit, _client_name(ctx))
        return result

    async def list_tools(self, context: Context, _: object) -> types.ListToolsResult:
        offered = await _blocking(lambda: self._identify(context).toolkit._tools.values())
        return types.ListToolsResult(tools=[_described(tool) for tool in offered])

    async def call_tool(
        self, context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        caller = await _blocking(self._identify, context)
        if call.request_state is not None:  # the same call again, now with the person's answers
            result, ids = _resumed(call.request_state)
            for number, id in enumerate(ids):
                answer = (call.input_responses or {}).get(_key(number))
                result = await _blocking(_settle, caller, result, id, answer)
            return _reply(result)

        result = await _blocking(self._call, caller.toolkit, call.name, call.arguments or {})
        questions = await _blocking(_questions, context, caller, result)
        if questions and context.protocol_version >= _FIRST_STATELESS_PROTOCOL:
            return types.InputRequiredResult(
                input_requests={
                    _key(number): types.ElicitRequest(params=question)
                    for number, question in enumerate(questions.values())
                },
                request_state=_state(result, questions),
            )
        for id, question in questions.items():
            try:
                answer = await context.session.elicit_form(
                    question.message, question.requested_schema, context.request_id
                )
            except MCPError:
                break
            result = await _blocking(_settle, caller, result, id, answer)
        return _reply(result)

    def _call(self, toolkit: Toolkit, name: str, arguments: dict[str, Any]) -> ToolResult:
        result = toolkit.call(name, **arguments)
        if name in toolkit._tools:
            transcriber = Transcriber(toolkit._tools)
            answer = transcriber.answered(name, result.text, None, ok=result.ok)
            self._binding.record(toolkit, [transcriber.called(name, arguments, None), answer])
        return result

    async def list_resources(
        self, context: Context, page: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        toolkit = await self._toolkit(context)
        return await _blocking(resources.listing, toolkit, page.cursor if page else None)

    async def list_prompts(self, *_: object) -> types.ListPromptsResult:
        path = types.PromptArgument(name="path", description="The file to rewrite.", required=True)
        return types.ListPromptsResult(
            prompts=[
                types.Prompt(name=name, description=purpose, arguments=[path] * (name == "compact"))
                for name, purpose in commands.PURPOSES.items()
            ]
        )

    async def get_prompt(
        self, _: Context, wanted: types.GetPromptRequestParams
    ) -> types.GetPromptResult:
        path = (wanted.arguments or {}).get("path", "")
        if wanted.name not in commands.PURPOSES or (wanted.name == "compact" and not path):
            raise MCPError(
                types.INVALID_PARAMS, "The prompts are remember, and compact with a path."
            )
        text = _prompt.load(self._binding.options.get("prompts"))[f"{wanted.name}.md"]
        content = types.TextContent(text=text.replace("$path", path) + "\nUse the memory tools.")
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])

    async def list_templates(self, *_: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[resources.TEMPLATE])

    async def read_resource(
        self, context: Context, wanted: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        toolkit = await self._toolkit(context)
        if wanted.uri != instructions.URI:
            return await _blocking(resources.read, toolkit, wanted.uri)
        text = await _blocking(self._instruct, toolkit, _client_name(context))
        whole = types.TextResourceContents(uri=wanted.uri, mime_type="text/markdown", text=text)
        return types.ReadResourceResult(contents=[whole])

    async def listen(
        self, context: Context, wanted: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        subscription = await _blocking(self._subscription, context)
        subscription.paths = await _blocking(_watched, wanted.notifications.resource_subscriptions)
        return await subscriptions.listen(context, wanted, subscription)

    async def subscribe(
        self, context: Context, wanted: types.SubscribeRequestParams
    ) -> types.EmptyResult:
        watched = await _blocking(_watched, [wanted.uri])
        subscription = await _blocking(self._subscription, context)
        subscriptions.keep_for_connection(context, subscription).paths.update(watched)
        return types.EmptyResult()

    async def unsubscribe(
        self, context: Context, wanted: types.UnsubscribeRequestParams
    ) -> types.EmptyResult:
        if subscription := subscriptions.of_connection(context):
            subscription.paths.pop(wanted.uri, None)
        return types.EmptyResult()

    def _subscription(self, context: Context) -> Subscription:
        caller = self._identify(context)
        return Subscription(Watch(caller.toolkit._view.session), caller.is_admitted)


def _watched(uris: list[str] | None) -> dict[str, str]:
    """Return the path behind each URI. Any file may change the instructions."""
    return {
        uri: paths.ROOT if uri == instructions.URI else resources.path_of(uri) for uri in uris or ()
    }


def _client_name(context: Context) -> str:
    """Return the name in this request, or else the one that the client gave on connecting."""
    params = context.params or {}
    given = params.get("clientInfo") or (params.get("_meta") or {}).get(_CLIENT_INFO)
    if isinstance(given, dict):
        return str(given.get("name"))
    earlier = context.session.client_params
    return earlier.client_info.name if earlier else ""


def _questions(
    context: Context, caller: Caller, result: ToolResult
) -> dict[str, types.ElicitRequestFormParams]:
    return {
        proposal.id: elicitation.question(proposal)
        for proposal in map(caller.toolkit._view.proposal, _pending.proposal_ids(result))
        if proposal and caller.may_decide(proposal) and elicitation.can_ask(context, proposal)
    }


def _key(number: int) -> str:
    return f"{_QUESTION}-{number + 1}" if number else _QUESTION


def _state(result: ToolResult, ids: Iterable[str]) -> str:
    """Return what the client sends back. A command is not run again, so its result goes too."""
    return " ".join(ids) + f"\n{result.text}" * _pending.is_from_command(result.text)


def _resumed(state: str) -> tuple[ToolResult, list[str]]:
    ids, _, text = state.partition("\n")
    return ToolResult(True, text), ids.split(" ")


def _settle(caller: Caller, result: ToolResult, proposal_id: str, answer: object) -> ToolResult:
    """Apply a client's answer. The id comes from the client, so its rights are checked again."""
    proposal = caller.toolkit._view.proposal(proposal_id)
    if proposal is None or not caller.may_decide(proposal):
        raise NotFoundError("This conversation has no such proposal for you to decide.")
    verdict = elicitation.settle(caller.toolkit, proposal, answer)
    if not _pending.is_from_command(result.text):
        return verdict
    return replace(result, text=_pending.with_verdict(result.text, proposal_id, verdict.text))


def _described(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.effect == "reads",
        destructive_hint=tool.effect == "replaces",
        idempotent_hint=tool.effect == "reads",
        open_world_hint=tool.name == "shell",
    )
    return types.Tool(**tool.schema(), title=f"Memory: {tool.name}", annotations=hints)


def _reply(result: ToolResult) -> types.CallToolResult:
    images = [
        types.ImageContent(data=one.base64, mime_type=one.media_type) for one in result.images
    ]
    return types.CallToolResult(
        content=[types.TextContent(text=result.text), *images],
        is_error=not result.ok,
        _meta=_pending.as_data(result),
    )

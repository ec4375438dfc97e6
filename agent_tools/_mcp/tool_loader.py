"""The tools that tools.json chooses, from the MCP servers that it lists."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeVar

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from vfs import Workspace
from vfs._entrances.agent import snapshot
from vfs._entrances.basics import digest, finished, in_worker, wait_for
from vfs._entrances.text import connection_json
from vfs.agent_tools._mcp import remote_results
from vfs.agent_tools._mcp.permissions import Commands, Permissions, nearest
from vfs.agent_tools._results import ToolResult
from vfs.errors import ConfigurationError, NotFoundError, ServerUnavailableError, VfsError
from vfs.formats import Server, StdioServer, Subagent

T = TypeVar("T")

#: A function, sync or async, that gives what belongs to one workspace.
_PerTenant = Callable[[Workspace], Mapping[str, T] | Awaitable[Mapping[str, T]]]

_log = logging.getLogger("vfs.tools")

_LONGEST_NAME = 64
_LISTING_SECONDS = 300.0
_FAILURE_SECONDS = 30.0  # so that a server that is down does not hold up every model call


@dataclass(frozen=True)
class _ServerClient:
    name: str
    server: Server = field(repr=False)  # which may now hold secrets
    timeout: float
    auth: httpx2.Auth | None = field(repr=False)

    async def ask(self, question: Callable[[Client], Awaitable[T]]) -> T:
        """Run one request on a connection of its own, so that no two users ever share a session."""
        try:
            async with asyncio.timeout(self.timeout), self._connected() as client:
                return await question(client)
        except Exception as error:
            raise ServerUnavailableError(f"The MCP server {self.name!r} {_why(error)}") from None

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        server = self.server
        target: Any
        async with AsyncExitStack() as stack:
            if isinstance(server, StdioServer):
                target = StdioServerParameters(
                    command=server.command, args=[*server.args], env=server.env, cwd=server.cwd
                )
            elif server.transport == "http":
                http = httpx2.AsyncClient(
                    headers=server.headers, auth=self.auth, timeout=self.timeout
                )
                await stack.enter_async_context(http)
                target = streamable_http_client(server.url, http_client=http)
            elif server.transport == "sse":
                target = sse_client(server.url, server.headers, auth=self.auth)
            else:
                raise NotImplementedError
            yield await stack.enter_async_context(Client(target))


def _why(error: BaseException) -> str:
    """Describe a failure without the transport's message, which can quote a URL with a secret."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return "did not answer in time. Check it, or raise timeout."
    if isinstance(error, NotImplementedError):
        return "uses a transport that the MCP SDK lacks. Use stdio, http or sse."
    said = getattr(error, "strerror", None) or getattr(error, "message", None)
    return f"failed ({said or type(error).__name__}). Check that it runs, and its settings."


@dataclass(frozen=True, kw_only=True)
class RemoteTool:
    """A tool of an MCP server. If it `needs_approval`, ask a person before each call."""

    name: str
    server: str
    description: str
    input_schema: dict[str, Any]
    needs_approval: bool
    _link: _ServerClient = field(repr=False, compare=False)
    _own_name: str = field(repr=False, compare=False)  # by which its server knows it

    async def acall(self, /, **arguments: Any) -> ToolResult:
        try:
            result = await self._link.ask(
                lambda client: client.call_tool(self._own_name, arguments)
            )
        except ServerUnavailableError as error:
            return ToolResult(False, f"Error: {error}")
        return ToolResult(not result.is_error, remote_results.as_text(result))

    def call(self, /, **arguments: Any) -> ToolResult:
        return wait_for(self.acall(**arguments))


class _Tenant(NamedTuple):
    key: tuple[str | None, ...]
    permissions: Permissions
    auth: Mapping[str, httpx2.Auth]

    def auth_for(self, server: Server) -> httpx2.Auth | None:
        """Choose by URL, since an agent may give any server any name."""
        prefix = None if isinstance(server, StdioServer) else nearest(server.url, self.auth)
        return None if prefix is None else self.auth[prefix]


class ToolLoader:
    """Connects to the servers in the committed tools.json, as far as the host allows.

    `allow_commands` lists whole command lines, or is `True` for any. `allow_env` names the
    variables that may be expanded or set. `allow_urls`, if given, lists where it may connect.

    `secrets` and `auth` are functions of the workspace. The first gives the values of variables,
    in place of the environment. The second gives an `httpx2.Auth` for each URL that needs one.
    """

    def __init__(
        self,
        *,
        allow_commands: Commands = (),
        allow_env: Collection[str] = (),
        allow_urls: Collection[str] | None = None,
        secrets: _PerTenant[str] | None = None,
        auth: _PerTenant[httpx2.Auth] | None = None,
        timeout: float = 60.0,
    ) -> None:
        if not all(given is None or callable(given) for given in (secrets, auth)):
            raise ConfigurationError("secrets and auth are functions that take a workspace.")
        self._secrets, self._auth = secrets, auth
        self._permissions = Permissions(allow_commands, allow_env, allow_urls)
        self._timeout = timeout
        self._listings: dict[str, tuple[float, list[types.Tool] | str]] = {}

    def load(
        self, workspace: Workspace, subagent: str | None = None, *, skip_failed: bool = False
    ) -> list[RemoteTool]:
        """Return the agent's tools, or a subagent's. `skip_failed` logs and skips failures."""
        agent = snapshot.Snapshot(workspace._settings).definition
        if subagent is None:
            return self._from(workspace, agent.servers, skip_failed)
        if (entry := agent.subagents.get(subagent)) is None:
            known = ", ".join(agent.subagents) or "none"
            raise NotFoundError(f"There is no subagent {subagent!r}. This agent has: {known}.")
        servers = agent.servers if entry.servers is None else entry.servers
        found = self._from(workspace, servers, skip_failed)
        return list(_permitted(found, entry.document))

    async def aload(
        self, workspace: Workspace, subagent: str | None = None, *, skip_failed: bool = False
    ) -> list[RemoteTool]:
        return await in_worker(self.load, workspace, subagent, skip_failed=skip_failed)

    def _from(
        self, workspace: Workspace, servers: Mapping[str, Server], skip_failed: bool
    ) -> list[RemoteTool]:
        wanted = {name: s for name, s in servers.items() if not s.disabled and s.tools != ()}
        if not wanted:
            return []
        tenant, found = self._tenant(workspace), []
        for name, server in wanted.items():
            try:
                found += self._chosen(tenant, name, server)
            except VfsError as error:
                if not skip_failed:
                    raise
                _log.warning("%s", error)
        return found

    def _tenant(self, workspace: Workspace) -> _Tenant:
        permissions = self._permissions
        if self._secrets is not None:
            permissions = permissions.with_secrets(_asked(self._secrets, workspace, "secrets", str))
        auth = {} if self._auth is None else _asked(self._auth, workspace, "auth", httpx2.Auth)
        key = (workspace.store.url, workspace.org, workspace.agent, workspace.user)
        return _Tenant(key, permissions, auth)

    def _chosen(self, tenant: _Tenant, name: str, server: Server) -> list[RemoteTool]:
        resolved = tenant.permissions.resolve(name, server)
        link = _ServerClient(name, resolved, self._timeout, tenant.auth_for(resolved))
        approval = ("*",) if server.needs_approval is True else server.needs_approval
        offered = self._offered(tenant, link)
        names: dict[str, str] = {}
        for own in sorted(tool.name for tool in offered):
            names[own] = valid_name(own, {*names.values(), *(tool.name for tool in offered)})

        def is_named(tool: types.Tool, patterns: Collection[str]) -> bool:
            return _matches(tool.name, patterns) or _matches(names[tool.name], patterns)

        return [
            RemoteTool(
                name=names[tool.name],
                server=name,
                description=tool.description or "",
                input_schema=tool.input_schema,
                needs_approval=is_named(tool, approval),
                _link=link,
                _own_name=tool.name,
            )
            for tool in offered
            if is_named(tool, server.tools or ("*",)) and not is_named(tool, server.disabled_tools)
        ]

    def _offered(self, tenant: _Tenant, link: _ServerClient) -> list[types.Tool]:
        key, now = repr((tenant.key, link.name, connection_json(link.server))), time.monotonic()
        until, listing = self._listings.get(key, (now, ""))
        if until <= now:
            try:
                listing, until = wait_for(link.ask(_all_tools)), now + _LISTING_SECONDS
            except ServerUnavailableError as error:
                listing, until = str(error), time.monotonic() + _FAILURE_SECONDS
            kept = {other: its for other, its in self._listings.items() if its[0] > now}
            self._listings = {**kept, key: (until, listing)}
        if isinstance(listing, str):
            raise ServerUnavailableError(listing)
        return listing


def _asked(function: _PerTenant[T], workspace: Workspace, name: str, kind: type[T]) -> dict[str, T]:
    found = finished(function(workspace))
    if not isinstance(found, Mapping) or not all(isinstance(v, kind) for v in found.values()):
        raise ConfigurationError(f"{name} must return a mapping whose values are {kind.__name__}.")
    return dict(found)


async def _all_tools(client: Client) -> list[types.Tool]:
    page = await client.list_tools()
    found = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        found += page.tools
    return found


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def valid_name(name: str, taken: Collection[str]) -> str:
    """Return the name, or if a model's provider would refuse it, a like one that is not taken."""
    valid = re.sub(r"[^A-Za-z0-9_-]|^(?![A-Za-z_])", "_", name)
    if len(valid) <= _LONGEST_NAME and (valid == name or valid not in taken):
        return valid
    suffix = f"_{digest(ascii(name))[:8]}"
    return valid[: _LONGEST_NAME - len(suffix)] + suffix


def _permitted(tools: list[RemoteTool], subagent: Subagent) -> Iterator[RemoteTool]:
    for tool in tools:
        verdicts = {subagent._verdict(name, tool.server) for name in (tool.name, tool._own_name)}
        if "deny" not in verdicts and _is_among(tool, subagent.tools):
            yield replace(tool, needs_approval=tool.needs_approval or "ask" in verdicts)


def _is_among(tool: RemoteTool, allowed: Collection[str] | None) -> bool:
    """Return whether a subagent's `tools` names this one, plainly or as Claude Code does."""
    prefix, plain = f"mcp__{tool.server}", (tool.name, tool._own_name)
    names = (*plain, prefix, *(f"{prefix}__{name}" for name in plain))
    return allowed is None or any(_matches(name, allowed) for name in names)

"""Commands that run servers: the web console, MCP and the FUSE mount."""

import socket
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from vfs._entrances.agent import AgentSession
from vfs._entrances.basics import as_id
from vfs.console._cli.options import (
    Globals,
    budget_option,
    conversation_option,
    prompts_option,
    refuse_if_typed,
)
from vfs.console._cli.output import show
from vfs.console._cli.sandbox_options import open_sandbox, sandbox_options
from vfs.console._web import LOOPBACK

_host_option = click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on."
)


def _port_option(default: int) -> Callable[[Any], Any]:
    ports = click.IntRange(0, 65535)
    return click.option(
        "--port", type=ports, default=default, show_default=True, help="0 takes any that is free."
    )


def _listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Return a socket that is already listening, and its address to print."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise click.ClickException(
            f"Cannot listen on {host} port {port}: {error.strerror}. Choose another --port."
        ) from None
    # asyncio does this only for sockets that it made. Without it, a body waits 40 ms for its turn.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def _serve_on(listener: socket.socket, app: Any) -> None:
    import uvicorn

    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3)
    uvicorn.Server(config).run([listener])


@click.command()
@click.option("--http", is_flag=True, help="Serve streamable HTTP to holders of agent tokens.")
@_host_option
@_port_option(8765)
@conversation_option("On stdio, the one that calls belong to. By default, a new one.")
@click.option("--no-record", is_flag=True, help="Keep no transcript of the tool calls.")
@click.option("--with-hooks", is_flag=True, help="Leave the context and transcript to vfs hook.")
@sandbox_options
@budget_option
@prompts_option
@click.pass_obj
def mcp(
    given: Globals,
    http: bool,
    host: str,
    port: int,
    conversation: str | None,
    no_record: bool,
    with_hooks: bool,
    sandbox: bool,
    sandbox_python: Path | None,
    budget: int | None,
    prompts: Path | None,
) -> None:
    """Serve the memory to MCP clients, on standard input and output or over HTTP."""
    from vfs.agent_tools.mcp import create_app
    from vfs.console._harness import server

    if http:
        refuse_if_typed("with_hooks", "--with-hooks is for standard input and output. Drop --http.")
        refuse_if_typed("conversation", "Over HTTP, each client names its own conversation.")
    else:
        refuse_if_typed("host", "--host needs --http.")
        refuse_if_typed("port", "--port needs --http.")
    options: dict[str, Any] = {"record": not no_record, "budget": budget, "prompts": prompts}
    options["sandbox"] = open_sandbox(sandbox, sandbox_python)
    with given.ws as ws:
        ws.store.stored_format()  # a wrong URL fails here, and not in a client's first call
        if http:  # Each token names its own agent, so --at cannot be checked yet.
            app = create_app(given.source, tokens=ws.store, **options)
            listener, address = _listen(host, port)
            show(f"Serving MCP at {address}/mcp", err=True)
            _serve_on(listener, app)
            return
        given.check_at()
        if with_hooks:
            _serve_stdio(server.beside_hooks(ws, conversation, options["sandbox"]))
        else:
            _serve_stdio(server.alone(ws, conversation=conversation, **options))


def _serve_stdio(server: Any) -> None:
    import anyio
    from mcp.server.stdio import stdio_server

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)


@click.command()
@_host_option
@_port_option(8700)
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name by which it is reached.")
@click.option(
    "--allow-origin", multiple=True, metavar="URL", help="A site whose pages may call the API."
)
@click.option("--new-token", is_flag=True, help="Print a new link, even if there is a token.")
@click.pass_obj
def serve(
    given: Globals,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    allow_origin: tuple[str, ...],
    new_token: bool,
) -> None:
    """Run the web console, where people review, edit and audit memory, and the HTTP API."""
    from vfs.console import api
    from vfs.console._api.application import beside
    from vfs.console._api.routes import PREFIX
    from vfs.console.web import create_app

    ws, tokens = given.ws, given.admin.tokens
    hosts = [*LOOPBACK, host, *allow_host]
    if given.tenants is not None:
        app = create_app(given.tenants.source, allowed_hosts=hosts, tokens=ws.store)
    else:
        options = {
            name: ws._settings.arguments[name] for name in ("embedder", "timezone", "stale_after")
        }
        app = create_app(ws.store, allowed_hosts=hosts, **options)
    api_app = api.create_app(
        given.source, allowed_hosts=hosts, allowed_origins=allow_origin, tokens=ws.store
    )
    # A store with one org leaves no doubt which is meant.
    orgs = given.admin.orgs()
    org = orgs[0] if len(orgs) == 1 and given.named_org is None else ws.org
    listener, address = _listen(host, port)
    if new_token or all(token.role == "agent" for token in tokens.list(org)):
        secret = tokens.create(ws._settings.actor, role="reviewer", org=org, user=ws.user)
        show(f"Sign in to {org} with this link, which is shown only once:", err=True)
        show(f"{address}/sign-in?token={secret}")
    else:
        show(f"The console is at {address}/ (for a new link to sign in, add --new-token)")
    if org not in orgs:
        others = f" It has {', '.join(orgs[:5])}." if orgs else ""
        show(
            f"The store has no memory of the org {org}.{others} The console shows one org at a "
            "time, so if your agents use another, run: vfs --org NAME serve",
            err=True,
        )
    show(f"The API is described at {address}{PREFIX}/openapi.json", err=True)
    _serve_on(listener, beside(api_app, app))


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path, readable=False))
@click.option("--as-agent", is_flag=True, help="Act as the agent, under rules and approval.")
@conversation_option("With --as-agent, the one that changes belong to. By default, a new one.")
@click.pass_obj
def mount(given: Globals, directory: Path, as_agent: bool, conversation: str | None) -> None:
    """Show the files in the empty folder DIR, through FUSE, until stopped.

    The cause of each refused save is logged to standard error, with where its text is kept.
    """
    from vfs.console._fuse import server  # on use, to keep the start quick

    if not as_agent:
        refuse_if_typed("conversation", "Only an agent has a conversation. Add --as-agent.")
    given.check_at()
    with given.ws as ws:
        if as_agent:
            named = as_id(uuid.uuid4() if conversation is None else conversation, "conversation")
            server.serve(AgentSession(ws._settings, named), directory)
        else:
            server.serve(ws._session, directory)


COMMANDS = [serve, mcp, mount]

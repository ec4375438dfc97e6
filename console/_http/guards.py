"""Checks on a request that do not depend on who makes it."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vfs.errors import ConfigurationError


def host_names(given: Collection[str]) -> set[str]:
    if isinstance(given, str):
        raise ConfigurationError("allowed_hosts is a list of host names.")
    return {host.lower() for host in given}


def check_host(request: Request, allowed: Collection[str]) -> None:
    """Refuse other names, through which a page elsewhere could reach a server on loopback."""
    host = request.headers.get("host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    if name not in allowed:
        raise HTTPException(400, "This host name is not allowed. Start with --allow-host NAME.")


def is_same_origin(request: Request) -> bool:
    origin = request.headers.get("origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("host")


def at_most(largest: int, request: Request) -> Receive:
    too_large = HTTPException(413, f"That is past the limit of {largest:,} bytes for one request.")
    with suppress(ValueError):
        if int(request.headers.get("content-length", 0)) > largest:
            raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        if (received := received + len(message.get("body", b""))) > largest:
            raise too_large
        return message

    return receive


class WithHeaders:
    def __init__(self, app: ASGIApp, headers: Mapping[str, str]) -> None:
        self._app, self._headers = app, headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        await self._app(scope, receive, with_headers)

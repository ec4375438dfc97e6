"""Puts the same guards before every route, and describes them all in OpenAPI."""

import inspect
import re
from collections.abc import Callable, Collection, Coroutine
from contextlib import nullcontext
from typing import Any, Literal

import pydantic_core
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from vfs._entrances.basics import Observing, in_worker, one_operation
from vfs._entrances.operations import Tenants
from vfs.console._api import (
    agent,
    changes,
    files,
    history,
    policy,
    problems,
    proposals,
    search,
    tags,
    tokens,
)
from vfs.console._api.call import Call, Server
from vfs.console._api.routes import PREFIX, Route
from vfs.console._http import guards
from vfs.console._http.visitors import Authenticate
from vfs.errors import ConfigurationError, InvalidPathError

_SUBJECTS = (files, search, history, tags, proposals, changes, agent, policy, tokens)
ROUTES: list[Route] = [route for subject in _SUBJECTS for route in subject.ROUTES]

_Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_CALL = "vfs.call"
_LARGEST_JSON = 8 * 2**20
_NOT_JSON = "The body must be JSON. Send it with the header Content-Type: application/json."
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; sandbox; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_PROBLEM = {
    "description": "A problem, as in RFC 9457.",
    "content": {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


class Health(BaseModel):
    status: Literal["ok"]


def build(
    tenants: Tenants,
    token_store: object,
    authenticate: Authenticate | None,
    hosts: Collection[str],
    origins: Collection[str],
) -> FastAPI:
    server = Server(tenants, token_store, authenticate)
    gate = _Gate(server, guards.host_names(hosts), origins := _checked_origins(origins))
    app = _Api(
        title="vfs",
        version="1",
        description="An AI agent's memory as files.",
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,  # Those pages run scripts from another site.
        redoc_url=None,
        redirect_slashes=False,
        # FastAPI would report URLs and error messages, which name files and users.
        telemetry={"tracing": False, "logs": False},
        responses={"4XX": _PROBLEM, "5XX": _PROBLEM},
        exception_handlers=dict.fromkeys((*problems.EXPECTED, Exception), problems.respond),
        generate_unique_id_function=lambda route: route.name,
    )
    for route in ROUTES:
        returns = inspect.signature(route.handle).return_annotation
        app.router.add_api_route(
            PREFIX + route.path,
            _endpoint(route),
            methods=[route.method],
            name=route.handle.__name__,
            description=inspect.getdoc(route.handle),
            tags=[route.handle.__module__.rpartition(".")[2]],
            status_code=204 if returns is None else 200,
            responses={status: {**answer} for status, answer in route.responses.items()},
            openapi_extra=route.openapi(),
            route_class_override=gate.route_class(route),
            **dict[str, Any]({"response_class": Response} if returns in (None, Response) else {}),
        )

    @app.get(f"{PREFIX}/health", tags=["health"])
    async def health() -> Health:
        """Whether the store answers. It needs no token, and takes any host name."""
        await in_worker(lambda: server.tokens().find(""))
        return Health(status="ok")

    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[*origins],
            allow_methods=["*"],
            allow_headers=["*"],
            allow_credentials=authenticate is not None,
            expose_headers=["ETag", "Content-Range", "Idempotent-Replayed"],
        )
    app.add_middleware(guards.WithHeaders, _HEADERS)
    return app


def beside(api: ASGIApp, other: ASGIApp) -> ASGIApp:
    """Return one application, in which `other` answers all that is not the API's."""

    async def either(scope: Scope, receive: Receive, send: Send) -> None:
        await (api if scope.get("path", "").startswith(f"{PREFIX}/") else other)(
            scope, receive, send
        )

    return either


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        components = (document := super().openapi())["components"]
        components["schemas"]["Problem"] = problems.Problem.model_json_schema()
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return document


class _Gate:
    def __init__(self, server: Server, hosts: set[str], origins: Collection[str]) -> None:
        self._server, self._hosts, self._origins = server, hosts, origins

    def route_class(self, route: Route) -> type[APIRoute]:
        guard = self._guard

        class Guarded(APIRoute):
            def get_route_handler(self) -> _Handler:
                handle = super().get_route_handler()

                async def guarded(request: Request) -> Response:
                    with Observing.by.serving(request.headers) if Observing.by else nullcontext():
                        return await guard(route, request, handle)

                return guarded

        return Guarded

    async def _guard(self, route: Route, request: Request, handle: _Handler) -> Response:
        """A read is admitted in the same worker that serves it, and a change before its body."""
        guards.check_host(request, self._hosts)
        if request.scope["path"].endswith("\n"):  # The router would take it for the path without.
            raise InvalidPathError("The path ends in a line break. Remove it.")
        call = request.scope[_CALL] = self._server.call(request, route.roles)
        if route.method != "GET":
            self._check_origin(request)
            largest = await in_worker(_largest_body, call, route)
            request = _StrictRequest(request.scope, guards.at_most(largest, request))
            call.body = await request.body()
        try:
            response = await handle(request)
        except RequestValidationError as error:
            await in_worker(call.admit)
            if isinstance(error.body, bytes):  # FastAPI has not parsed it.
                raise HTTPException(400, _NOT_JSON) from None
            raise
        response.status_code = call.status or response.status_code
        response.headers.update(call.headers)
        return response

    def _check_origin(self, request: Request) -> None:
        """A browser sends the host's cookies with another site's form too."""
        if not (guards.is_same_origin(request) or request.headers["origin"] in self._origins):
            raise HTTPException(403, "That site is not allowed. Start with --allow-origin URL.")


class _StrictRequest(Request):
    async def json(self) -> Any:
        """Python's parser lets through NaN, and halves of characters that cannot be stored."""
        try:
            body = (await self.body()).removeprefix(b"\xef\xbb\xbf")
            return pydantic_core.from_json(body, allow_inf_nan=False)
        except ValueError as error:
            raise HTTPException(400, f"The body is not valid JSON: {error}.") from None


def _largest_body(call: Call, route: Route) -> int:
    call.admit()
    return call.ws._settings.limits.file_bytes if route.takes_bytes else _LARGEST_JSON


def _endpoint(route: Route) -> Callable[..., Any]:
    """Return the handler as FastAPI needs it, with the request in the place of the call."""

    def admitted(call: Call, arguments: dict[str, Any]) -> Any:
        call.admit()
        return route.handle(call, **arguments)

    admitted.__qualname__ = f"api.{route.handle.__name__}"  # which names its span
    operation = one_operation(admitted)

    async def endpoint(request: Request, **arguments: Any) -> Any:
        if is_async:
            return await route.handle(request.scope[_CALL], **arguments)
        return await in_worker(operation, request.scope[_CALL], arguments)

    is_async, signature = inspect.iscoroutinefunction(route.handle), inspect.signature(route.handle)
    call, *others = signature.parameters.values()
    parameters = [call.replace(name="request", annotation=Request), *others]
    endpoint.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return endpoint


def _checked_origins(given: Collection[str]) -> set[str]:
    if isinstance(given, str):
        raise ConfigurationError("allowed_origins is a list, such as ['https://app.example'].")
    origins = {origin.lower().removesuffix("/") for origin in given}
    for origin in origins:
        if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/*\s]+", origin):
            raise ConfigurationError(
                f"{origin!r} is not an origin. Name each site in full, as in https://app.example."
            )
    return origins

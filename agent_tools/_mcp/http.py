"""The MCP server over streamable HTTP, where a bearer token says who is calling."""

from collections.abc import Callable
from functools import cache, partial

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from vfs import Proposal, Space, Token
from vfs._entrances.basics import MAX_ID_BYTES, clock, in_worker
from vfs.agent_tools._binding import Binding
from vfs.agent_tools._mcp import handlers
from vfs.agent_tools._toolkit import Toolkit
from vfs.errors import StoreError

_TOKEN = "vfs.token"
_IS_ADMITTED = "vfs.is_admitted"


def build(binding: Binding, token_store: object) -> Starlette:
    def identify(context: handlers.Context) -> handlers.Caller:
        assert context.request is not None
        token: Token = context.request.scope[_TOKEN]
        workspace = binding.tenants.workspace(org=token.org, agent=token.agent, user=token.user)
        # A stateless client has no session, so its day's work counts as one conversation.
        today = clock.local_now(workspace._settings.timezone).date()
        named = context.request.headers.get("vfs-conversation", "")[: MAX_ID_BYTES // 2]
        session = context.request.headers.get("mcp-session-id")
        conversation = named or f"mcp-{session or f'{token.id}-{today}'}"
        toolkit = Toolkit(workspace, conversation, sandbox=binding.sandbox)
        return handlers.Caller(toolkit, _is_private, context.request.scope[_IS_ADMITTED])

    # A page on another site has no token, so rebinding a host name gains it nothing.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    app = handlers.build(binding, identify).streamable_http_app(transport_security=unchecked)
    tokens = cache(partial(binding.tenants.tokens, token_store))
    app.add_middleware(_RequireToken, find=lambda secret: tokens().find(secret))
    return app


def _is_private(proposal: Proposal) -> bool:
    """Return whether it changes its user's own space. A token's holder may approve only those."""
    user = proposal.user
    return user is not None and proposal._mount.space == Space.of_user(proposal.org, user)


class _RequireToken:
    def __init__(self, app: ASGIApp, find: Callable[[str], Token | None]) -> None:
        self._app = app
        self._find = find

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond = self._app if scope["type"] == "lifespan" else await self._admit(scope)
        await respond(scope, receive, send)

    async def _admit(self, scope: Scope) -> ASGIApp:
        scheme, _, secret = Headers(scope=scope).get("authorization", "").partition(" ")
        try:
            token = await in_worker(self._find, secret.strip()) if secret else None
        except StoreError:
            return _refusal(503, "The store is unavailable. Try again.")
        if token is None or scheme.lower() != "bearer":
            return _refusal(401, "Send a bearer token. Make one with: vfs token create NAME")
        if token.role != "agent":
            return _refusal(403, "This token is for a person. Use one with the role agent.")
        scope.update({_TOKEN: token, "user": _owner(token)})
        scope[_IS_ADMITTED] = lambda: self._find(secret.strip()) is not None
        return self._app


def _owner(token: Token) -> AuthenticatedUser:
    """Return a token's identity for the SDK, which ties each session to whoever opened it."""
    return AuthenticatedUser(AccessToken(token=token.id, client_id=token.id, scopes=[]))


def _refusal(status: int, message: str) -> JSONResponse:
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"error": message}, status, challenge)

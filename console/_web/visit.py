"""One request: who makes it, whose memory it is about, and how to answer."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from functools import cached_property
from typing import Any, Literal, NamedTuple
from urllib.parse import quote, quote_plus, unquote

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, RedirectResponse, Response

from vfs._entrances.basics import clock, paths
from vfs.console._http.access import Access
from vfs.console._web import advice
from vfs.console._web.jinja import render
from vfs.errors import ConfigurationError
from vfs.store import SpaceInfo

SAID_COOKIE = "vfs_said"
_ZONE_COOKIE = "vfs_zone"


class Page(NamedTuple):
    """Every POST changes something, and so is for reviewers."""

    method: Literal["GET", "POST"]
    path: str
    handle: Callable[["Visit"], Response]
    needs_memory: bool = False  # In a new org, it leads to creating the first agent.
    takes_files: bool = False
    for_admins: bool = False


def _parameter(name: str, value: str) -> str:
    """Most values are ids, which need no quoting. A page may have hundreds of links."""
    is_plain = value.isascii() and value.isalnum()
    return f"{name}={value if is_plain else quote_plus(value, safe='/')}"


@dataclass
class Visit(Access):
    csrf: str
    has_tokens: bool = False  # rather than the host's own sign-in
    has_said: bool = False
    form: FormData = field(default_factory=FormData)

    def text(self, name: str, default: str = "") -> str:
        value = self.form.get(name, self.request.query_params.get(name, default))
        return value if isinstance(value, str) else default

    def number(self, name: str, default: int = 0) -> int:
        if not (text := self.text(name)):
            return default
        if not (text.isascii() and text.isdecimal() and len(text) < 16):
            raise HTTPException(400, f"{name} must be a whole number.")
        return int(text)

    @property
    def path(self) -> str:
        return paths.normalize(self.text("path", paths.ROOT))

    @cached_property
    def zone(self) -> tzinfo:
        """The browser's, which its script reports, or else the workspace's. Never the server's."""
        with suppress(ConfigurationError):
            if named := clock.zone_of(unquote(self.request.cookies.get(_ZONE_COOKIE, "")) or None):
                return named
        with suppress(ConfigurationError):  # An admin must be able to open a broken policy.
            return self.ws._settings.timezone or UTC
        return UTC

    @cached_property
    def inbox_spaces(self) -> tuple[SpaceInfo, ...]:
        """Those that may hold the org's proposals: its own, and those that orgs share."""
        return (*self.org_spaces, *self.admin.store.spaces(""))

    @cached_property
    def is_new(self) -> bool:
        """Whether the org has no memory yet, and neither the address nor an app names an agent."""
        if self.request.query_params.get("agent") or self.ws.agent != "default":
            return False
        return all(info.space.scope == "policy" for info in self.org_spaces)

    @cached_property
    def scope(self) -> dict[str, str | None]:
        ws = self.ws
        return {"org": ws.org, "agent": None if self.is_new else ws.agent, "user": ws.user}

    @cached_property
    def root(self) -> str:
        return str(self.request.scope.get("root_path", "")).rstrip("/")

    def url(self, page: str, /, **query: object) -> str:
        """It stays with the same org, agent and user, unless `query` names others."""
        named = (self.scope | query).items()
        given = [_parameter(name, str(value)) for name, value in named if value]
        return f"{self.root}{page}?{'&'.join(given)}"

    def page(self, name: str, status: int = 200, /, **values: Any) -> Response:
        return HTMLResponse(render(name, visit=self, **values), status)

    def said(self) -> str:
        """What the last action left for this page to say, once."""
        self.has_said = True
        return unquote(self.request.cookies.get(SAID_COOKIE, ""))

    def redirect(self, url: str, said: str = "") -> Response:
        response = RedirectResponse(url, 303)
        if said:
            self.set_cookie(
                response, SAID_COOKIE, quote(advice.for_the_page(said)[:400], safe=""), 60
            )
        return response

    def set_cookie(self, response: Response, name: str, value: str, seconds: int | None) -> None:
        is_secure = self.request.url.scheme == "https"
        response.set_cookie(
            name, value, seconds, path=self.root or "/", secure=is_secure, httponly=True
        )

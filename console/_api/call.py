"""One request to the API: who makes it, and the session through which it works."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property, lru_cache, partial
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import Request

import vfs
from vfs._entrances.basics import clock, digest
from vfs._entrances.files import Replay, Session
from vfs._entrances.operations import Tenants, altered
from vfs.agent_tools import Toolkit
from vfs.console._api.poller import Poller
from vfs.console._http import visitors
from vfs.console._http.access import Access
from vfs.console._http.visitors import Authenticate, Visitor
from vfs.errors import InvalidInputError

T = TypeVar("T")

_KEPT_WORKSPACES = 1024


class Server:
    """What all calls share."""

    def __init__(
        self, tenants: Tenants, token_store: object, authenticate: Authenticate | None
    ) -> None:
        self.tenants, self._authenticate = tenants, authenticate
        self.tokens = cache(partial(tenants.tokens, token_store))
        self.poller = Poller()
        # An app is asked every time, since it may have retired a tenant.
        kept = _KEPT_WORKSPACES if isinstance(tenants.source, vfs.Workspace) else 0
        self.workspace = lru_cache(kept)(self._workspace)

    def call(self, request: Request, roles: Collection[str]) -> "Call":
        return Call(request, self.tenants, self.tokens, [], self, roles)

    def sign_in(self, request: Request) -> list[Visitor]:
        if self._authenticate is not None:
            found, advice = visitors.from_host(request, self._authenticate), "Sign in to go on."
        else:
            secret = visitors.bearer(request)
            holder = visitors.holder_of(self.tokens(), secret) if secret else None
            found = [holder] if holder else []
            advice = "Send a valid bearer token. Make one with: vfs token create NAME"
        if not found:
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        return found

    def _workspace(self, visitor: Visitor, agent: str, user: str | None) -> vfs.Workspace:
        """A person works on the live files, even where agents are pinned to a tag."""
        found = self.tenants.workspace(org=visitor.org, agent=agent, user=user)
        return found if visitor.role == "agent" else altered(found, actor=visitor.name, at=None)


@dataclass
class Call(Access):
    server: Server
    roles: Collection[str]
    body: bytes = b""
    #: What the handler adds to its answer.
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)

    def admit(self) -> None:
        self.visitors = self.visitors or self.server.sign_in(self.request)
        visitor = self.visitor
        if visitor.role not in self.roles:
            raise HTTPException(
                403, f"This is for the role {' or '.join(self.roles)}, and yours is {visitor.role}."
            )
        if not self.is_agent:
            return
        for part in ("agent", "user"):
            if self.given(part) not in (None, getattr(visitor, part)):
                raise HTTPException(403, f"An agent's token fixes its {part}. Use another token.")
        if self.given("at"):  # A file that is hidden now may have had another name then.
            raise HTTPException(403, "An agent may not choose at. Its server can pin it to a tag.")

    def given(self, name: str) -> str | None:
        return self.request.query_params.get(name) or None

    def header(self, name: str) -> str | None:
        return self.request.headers.get(name)

    @property
    def is_agent(self) -> bool:
        return self.visitor.role == "agent"

    def workspace(self, agent: str, user: str | None) -> vfs.Workspace:
        return self.server.workspace(self.visitor, agent, user)

    @cached_property
    def ws(self) -> vfs.Workspace:
        user = self.visitor.user or self.given("user")
        found = self.workspace(self.visitor.agent or self.given("agent") or self._only_agent, user)
        return found.at(moment_or_tag(at)) if (at := self.given("at")) else found

    @property
    def _only_agent(self) -> str:
        if len(agents := self.agents) > 1:
            raise InvalidInputError("This org has several agents. Name one with ?agent=.")
        return agents[0] if agents else self.tenants.workspace(org=self.visitor.org).agent

    @cached_property
    def toolkit(self) -> Toolkit:
        """If the agent names no conversation, its day's work counts as one."""
        if not (conversation := self.given("conversation")):
            today = clock.local_now(self.ws._settings.timezone).date()
            conversation = f"api-{digest(self.visitor.name)[:8]}-{today}"
        return Toolkit(self.ws, conversation)

    @property
    def session(self) -> Session:
        """The caller's session. An agent's follows its rules, and shows its pending changes."""
        return self.toolkit._view.session if self.is_agent else self.ws._session

    def session_to_change(self, *paths: str) -> Session:
        """Return a session that no other call shares."""
        if self.is_agent:
            return self.session
        for path in paths:
            self.check_change(path)
        return Session(self.writable()._settings)

    def once(self, session: Session, work: Callable[[], T]) -> T | Replay:
        """Make a change, unless the request's Idempotency-Key shows that it has been made."""
        request = self.request
        if (key := self.header("idempotency-key")) is None:
            return work()
        asked = (request.method, request.scope["path"], sorted(request.query_params.multi_items()))
        result = session.once(key, ascii(asked).encode() + self.body, work)
        if not isinstance(result, Replay):
            return result
        self.headers["Idempotent-Replayed"] = "true"
        proposal = result.proposal_id and self.toolkit._view.proposal(result.proposal_id)
        return result._replace(paths=proposal.paths) if proposal else result


def moment_or_tag(text: str) -> datetime | str:
    try:  # A URL turns the plus of an offset into a space, unless it is escaped.
        return datetime.fromisoformat(re.sub(r"(T[0-9:.]+) ", r"\1+", text, count=1))
    except ValueError:
        return text

"""Whose memory a request is about, and what its visitor may do there."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

import vfs
from vfs._entrances.operations import Inbox, Tenants, altered, no_such_proposal
from vfs.console._http.visitors import Visitor
from vfs.errors import AccessDeniedError, NotFoundError
from vfs.store import SpaceInfo


@dataclass
class Access:
    request: Request
    tenants: Tenants
    tokens: Callable[[], vfs.Tokens]
    visitors: list[Visitor]

    @cached_property
    def visitor(self) -> Visitor:
        query = self.request.query_params
        wanted = query.get("org") or self.visitors[0].org
        for visitor in self.visitors:
            if visitor.org == wanted:
                if visitor.user and query.get("user") not in (None, "", visitor.user):
                    raise HTTPException(403, "You may see only your own memory.")
                return visitor
        raise HTTPException(403, "You are not signed in to that org.")

    @cached_property
    def admin(self) -> vfs.Admin:
        """An admin on the store that holds the visitor's org."""
        visitor = self.visitor
        store = self.tenants.workspace(org=visitor.org, user=visitor.user).store
        return self.tenants.admin(store, visitor.name)

    @cached_property
    def org_spaces(self) -> list[SpaceInfo]:
        return self.admin.spaces(self.visitor.org)

    @property
    def _spaces(self) -> list[vfs.Space]:
        """The org's spaces. A visitor who is confined to one user gets no other user's."""
        user, found = self.visitor.user, (info.space for info in self.org_spaces)
        return [space for space in found if user is None or space.user in ("", user)]

    @property
    def agents(self) -> list[str]:
        return sorted({space.agent for space in self._spaces} - {""})

    @property
    def users(self) -> list[str]:
        return sorted({space.user for space in self._spaces} - {""})

    @cached_property
    def ws(self) -> vfs.Workspace:
        query = self.request.query_params
        user = self.visitor.user or query.get("user") or None
        if agent := query.get("agent"):
            return self.workspace(agent, user)
        for agent in self.agents:
            with suppress(AccessDeniedError):  # An app may have retired it.
                return self.workspace(agent, user)
        return self.workspace(self.tenants.workspace(org=self.visitor.org, user=user).agent, user)

    def workspace(self, agent: str, user: str | None) -> vfs.Workspace:
        visitor = self.visitor
        found = self.tenants.workspace(org=visitor.org, agent=agent, user=user)
        return altered(found, actor=visitor.name)

    def writable(self) -> vfs.Workspace:
        """Return a workspace that mounts only what the visitor may change."""
        ws = self.ws
        closed = [
            mount.path for mount in ws._settings.mounts if not self.may_change_space(mount.space)
        ]
        mounts = (ws._settings.arguments["mounts"] or {}) | dict.fromkeys(closed)
        return altered(ws, mounts=mounts) if closed else ws

    def may_change(self, path: str) -> bool:
        mount = self.ws._settings.mounts.find(path)
        return mount is not None and self.may_change_space(mount.space)

    def check_change(self, path: str) -> None:
        self.ws._settings.mounts.require(path)
        if not self.may_change(path):
            raise HTTPException(403, f"You may not change {path}.")

    def to_change(self, path: str) -> vfs.Workspace:
        self.check_change(path)
        return self.writable()

    @property
    def may_release(self) -> bool:
        return self.visitor.may_change and self.visitor.user is None

    def to_release(self) -> vfs.Workspace:
        if not self.may_release:
            raise HTTPException(403, "A tag is for all users, so someone else must change it.")
        return self.ws

    def may_change_space(self, space: vfs.Space) -> bool:
        visitor = self.visitor
        is_own = visitor.user is None or space == vfs.Space.of_user(visitor.org, visitor.user)
        return visitor.may_change and space.org == visitor.org and is_own

    def inbox(
        self, *, agent: str | None = None, user: str | None = None, conversation: str | None = None
    ) -> Inbox[vfs.Proposal]:
        """Return the proposals that wait, of those that the visitor may see."""
        org, own = self.visitor.org, self.visitor.user
        return self.admin._inbox(org, agent=agent, user=own or user, conversation=conversation)

    def proposal(self, id: str, *, to_decide: bool) -> vfs.Proposal:
        found = self.admin.proposal(id, self.visitor.org)
        if self.visitor.user not in (None, found.user):
            raise no_such_proposal(id)
        if to_decide and not self.may_change_space(found._mount.space):
            raise HTTPException(403, "Others share those files, so someone else must decide this.")
        if workspace := self.proposers_workspace(found):
            with suppress(NotFoundError):  # through the workspace where possible, for its mounts
                return workspace.review.get(id)
        return found

    def proposers_workspace(self, proposal: vfs.Proposal) -> vfs.Workspace | None:
        """Return the workspace that a proposal came from, unless the app no longer serves it."""
        try:
            return self.workspace(proposal.agent, proposal.user)
        except AccessDeniedError:
            return None


def tenants_of(source: object, options: dict[str, Any]) -> Tenants:
    """`source` is a store to open with the options, an app, or a workspace to copy."""
    if fixed := options.keys() & {"org", "agent", "user", "actor"}:
        raise TypeError(f"{min(fixed)} comes from each visitor, and is not an option.")
    if not (callable(source) or isinstance(source, vfs.Workspace)):
        return Tenants(vfs.connect(source, **options))
    if options:
        raise TypeError(f"{min(options)} comes from the app. Give it to vfs.connect there.")
    return Tenants(source)

"""Finds each identity's workspace: by asking an app, or by copying one workspace's arguments."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

from vfs._admin import Admin, admin
from vfs._base.forks import cached_property
from vfs._base.ids import Id, as_id, as_optional_id
from vfs._base.threads import finished
from vfs._files.mounts import Mounted
from vfs._files.session import Session
from vfs._operations.tokens import Tokens
from vfs._review.review import Proposal, Review
from vfs._review.storage import StoredProposal
from vfs._workspace import Workspace, connect
from vfs.errors import AccessDeniedError, ConfigurationError
from vfs.store import Space, Store

#: Called with the keywords `org`, `agent` and `user`, and returns that identity's workspace.
App = Callable[..., Workspace | Awaitable[Workspace]]

_DEFAULT_IDENTITY = {"org": "default", "agent": "default", "user": None}


class Tenants:
    """Making one does not call the app. Its methods do, so they must not run on an event loop."""

    def __init__(self, source: Workspace | App) -> None:
        self.source = source
        self._defaults = {} if isinstance(source, Workspace) else _defaults_of(source)

    def workspace(self, **parts: str | None) -> Workspace:
        """Return the workspace of an org, agent and user. The source supplies any left out."""
        if isinstance(self.source, Workspace):
            return altered(self.source, **parts, **({"actor": None} if "user" in parts else {}))
        asked = _checked(**self._defaults | parts)
        found = finished(self.source(**asked))
        if not isinstance(found, Workspace):
            raise ConfigurationError(
                f"The app returned {type(found).__name__}. Return what vfs.connect returns."
            )
        for part, wanted in asked.items():
            if getattr(found, part) != wanted:
                raise ConfigurationError(
                    f"The app was asked for the {part} {wanted!r}, and returned another's "
                    "workspace. Pass org, agent and user on to vfs.connect."
                )
        return found

    def tokens(self, store: object) -> Tokens:
        """Return the tokens in that store, or with none, in the default identity's."""
        return admin(self.workspace().store if store is None else store).tokens

    def for_person(self, workspace: Workspace, **changes: Any) -> Workspace:
        """Return a copy, with other arguments, that approves under each proposer's checks."""
        copy = connect(**workspace._settings.arguments | changes)
        copy.review = _TenantReview(copy._session, self)
        return copy

    def admin(self, store: Store, actor: Id | None) -> Admin:
        """Return an admin that approves under each proposer's checks."""
        return _TenantAdmin(store, as_optional_id(actor, "actor"), self)


def altered(workspace: Workspace, **changes: Any) -> Workspace:
    """Return a workspace that differs only in those arguments of `connect`."""
    return connect(**workspace._settings.arguments | changes) if changes else workspace


def _checked(org: Any, agent: Any, user: Any) -> dict[str, str | None]:
    return {
        "org": as_id(org, "org"),
        "agent": as_id(agent, "agent"),
        "user": as_optional_id(user, "user"),
    }


def _defaults_of(app: App) -> dict[str, Any]:
    """Return the identity that the app's own defaults name, with `connect`'s for the rest."""
    if not callable(app):
        raise ConfigurationError(
            f"Pass what vfs.connect returns, not {type(app).__name__}. "
            "A function that returns it will also do."
        )
    signature = inspect.signature(app)
    try:
        signature.bind(**_DEFAULT_IDENTITY)
    except TypeError as error:
        raise ConfigurationError(
            f"An app takes the keywords org, agent and user, and needs no others: {error}."
        ) from None
    own = {name: p.default for name, p in signature.parameters.items() if p.default is not p.empty}
    return {part: own.get(part, usual) for part, usual in _DEFAULT_IDENTITY.items()}


class _TenantProposal(Proposal):
    """A proposal that its proposer's workspace checks. Rejecting it does not ask the app."""

    def __init__(self, plain: Proposal, tenants: Tenants) -> None:
        super().__init__(plain._session, plain._mount, plain._header, plain._is_whole)
        self._plain, self._tenants = plain, tenants

    @cached_property
    def warnings(self) -> list[str]:
        try:
            return super().warnings
        except AccessDeniedError as error:  # so that a former tenant's proposal can be rejected
            return [f"It cannot be approved: {error}", *self._plain.warnings]

    def _as_proposed(self) -> Session:
        theirs = self._tenants.workspace(org=self.org, agent=self.agent, user=self.user)
        settings = altered(theirs, actor=self._session.settings.actor)._settings
        return Session(settings, self._session.mounts)


class _TenantReview(Review):
    def __init__(self, session: Session, tenants: Tenants) -> None:
        super().__init__(session)
        self._tenants = tenants

    def _proposal(self, mount: Mounted, record: StoredProposal, is_whole: bool = True) -> Proposal:
        return _TenantProposal(super()._proposal(mount, record, is_whole), self._tenants)


class _TenantAdmin(Admin):
    def __init__(self, store: Store, actor: str | None, tenants: Tenants) -> None:
        super().__init__(store, actor)
        self._tenants = tenants

    def _proposal(self, space: Space, record: StoredProposal, is_whole: bool = True) -> Proposal:
        return _TenantProposal(super()._proposal(space, record, is_whole), self._tenants)

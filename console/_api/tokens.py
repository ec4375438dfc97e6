"""The tokens of an admin's org."""

from pydantic import BaseModel

import vfs
from vfs._entrances.operations import Role, id_of
from vfs.console._api.call import Call
from vfs.console._api.paging import USUAL_LIMIT, Cursor, Limit, Page, oldest_first, page
from vfs.console._api.routes import ADMINS, Input, Route


class NewToken(Input):
    """Only the role `agent` names an agent."""

    name: str
    role: Role
    agent: str | None = None
    user: str | None = None


class IssuedToken(BaseModel):
    """The secret cannot be shown again."""

    id: str
    secret: str


def list_tokens(call: Call, cursor: Cursor = None, limit: Limit = USUAL_LIMIT) -> Page[vfs.Token]:
    """The org's tokens, oldest first, without their secrets."""
    found = call.tokens().list(call.visitor.org)
    return page(found, lambda token: oldest_first(token.created_at, token.id), cursor, limit)


def create_token(call: Call, body: NewToken) -> IssuedToken:
    """Make a token for the org. Its secret is shown only once."""
    secret = call.tokens().create(**dict(body), org=call.visitor.org)
    return IssuedToken(id=id_of(secret), secret=secret)


def revoke_token(call: Call, id: str) -> None:
    """End a token, from its next request on."""
    call.tokens().revoke(id, org=call.visitor.org)


ROUTES = [
    Route("GET", "/tokens", list_tokens, ADMINS),
    Route("POST", "/tokens", create_token, ADMINS),
    Route("DELETE", "/tokens/{id}", revoke_token, ADMINS),
]

"""The stored policy of an admin's org."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import BaseModel

import vfs
from vfs._entrances.basics import as_optional_id, as_reason
from vfs._entrances.operations import PolicyEditor, document, space_of
from vfs.console._api.call import Call
from vfs.console._api.paging import USUAL_LIMIT, Cursor, Limit, Page, newest_first, page
from vfs.console._api.routes import ADMINS, Input, Route

Agent = Annotated[str | None, Query(description="With none, it is the org's own policy.")]


class StoredPolicy(BaseModel):
    policy: dict[str, Any] | None


class NewPolicy(Input):
    """A `policy` of null removes it."""

    policy: dict[str, Any] | None
    reason: str | None = None


def get_policy(call: Call, agent: Agent = None) -> StoredPolicy:
    """The org's stored policy, or an agent's."""
    return StoredPolicy(policy=call.admin.policy(call.visitor.org, agent))


def set_policy(call: Call, body: NewPolicy, agent: Agent = None) -> StoredPolicy:
    """Replace a policy. The parts that reach beyond the org must stay as the operator set them."""
    new = None if body.policy is None else document.from_python(body.policy)
    space = space_of(call.visitor.org, as_optional_id(agent, "agent"))
    PolicyEditor(call.admin._operator, space, as_reason(body.reason)).replace_for_org(new)
    return get_policy(call, agent)


def list_policy_history(
    call: Call, agent: Agent = None, cursor: Cursor = None, limit: Limit = USUAL_LIMIT
) -> Page[vfs.PolicyVersion]:
    """Each change to a policy, newest first."""
    found = call.admin.policy_history(call.visitor.org, agent)
    return page(found, lambda version: newest_first(version.at), cursor, limit)


ROUTES = [
    Route("GET", "/policy", get_policy, ADMINS),
    Route("PUT", "/policy", set_policy, ADMINS),
    Route("GET", "/policy/history", list_policy_history, ADMINS),
]

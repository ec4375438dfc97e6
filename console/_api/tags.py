"""An agent's tags."""

import vfs
from vfs.console._api.call import Call
from vfs.console._api.files import Reason
from vfs.console._api.paging import USUAL_LIMIT, Cursor, Limit, Page, newest_first, page
from vfs.console._api.routes import PEOPLE, REVIEWERS, Route
from vfs.errors import NotFoundError


def list_tags(call: Call, cursor: Cursor = None, limit: Limit = USUAL_LIMIT) -> Page[vfs.Tag]:
    """The agent's tags, by name."""
    return page(call.ws.tags(), lambda tag: tag.name, cursor, limit)


def list_tag_history(
    call: Call, name: str, cursor: Cursor = None, limit: Limit = USUAL_LIMIT
) -> Page[vfs.Tag]:
    """Each move of a tag, newest first."""
    return page(call.ws.tag_history(name), lambda tag: newest_first(tag.at), cursor, limit)


def set_tag(call: Call, name: str, reason: Reason = None) -> vfs.Tag:
    """Make or move a tag: to the present, or to what `at` names."""
    return call.to_release().tag(name, reason=reason)


def delete_tag(call: Call, name: str, reason: Reason = None) -> None:
    """Delete a tag. The record of its moves stays."""
    ws = call.to_release()
    if name not in (tag.name for tag in ws.tags()):
        raise NotFoundError(f"There is no tag {name[:200]!r}. List the tags to see their names.")
    ws.delete_tag(name, reason=reason)


ROUTES = [
    Route("GET", "/tags", list_tags, PEOPLE, ["agent"]),
    Route("GET", "/tags/{name}/history", list_tag_history, PEOPLE, ["agent"]),
    Route("PUT", "/tags/{name}", set_tag, REVIEWERS, ["agent", "at"]),
    Route("DELETE", "/tags/{name}", delete_tag, REVIEWERS, ["agent"]),
]

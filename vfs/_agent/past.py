"""What an agent may see of a file's past.

It is the past of one file that the agent can see now, back to its creation or to a name that is
hidden. An earlier file of the same name is left out, since it may have moved out of sight.
"""

from collections.abc import Iterator
from datetime import date
from itertools import chain, islice
from typing import Literal, NamedTuple

from vfs._agent.session import AgentSession
from vfs._base import clock, paths
from vfs._files.trees import as_file
from vfs._history import versions
from vfs.errors import InvalidInputError
from vfs.store import Entry, Revision


class PastChange(NamedTuple):
    version: int
    day: date
    action: str
    size: int
    by: Literal["you", "an agent", "a person"]
    reason: str | None


def changes(session: AgentSession, path: str, limit: int) -> list[PastChange]:
    """Return the latest changes. They name nobody, and give only this user's own reasons."""
    own, found = session.author(), []
    for revision in islice(_revisions(session, path), limit):
        author = revision.author
        is_own = (author.org, author.actor, author.user) == (own.org, own.actor, own.user)
        by: Literal["you", "an agent", "a person"] = "a person"
        if versions.is_agents(revision):
            by = "you" if is_own and author.conversation == own.conversation else "an agent"
        day = clock.in_zone(clock.to_datetime(revision.at), session.settings.timezone).date()
        reason = author.reason if is_own else None
        found.append(PastChange(revision.version, day, revision.action, revision.size, by, reason))
    return found


def file_at(session: AgentSession, path: str, version: int) -> Entry:
    revision = next((r for r in _revisions(session, path) if r.version <= version), None)
    if revision is None or revision.version != version:
        raise InvalidInputError(f"{path} has no version {version}. Set history to list them.")
    content = versions.content_of(session.mounts.require(path), revision)
    return Entry(path, revision.kind, len(content), version, revision.at, "", content)


def _revisions(session: AgentSession, path: str) -> Iterator[Revision]:
    as_file(path, session.view().stat(path))
    mount = session.mounts.require(path)
    latest = mount.store.log(mount.space, mount.inner(path), limit=1)
    if not latest or not latest[0].leaves_file:
        return
    for revision in chain(latest, versions.ancestry(mount, latest[0])):
        if not paths.is_inside(revision.path, mount.folder):
            return
        name = mount.outer(revision.path)
        if session.rules.hides(name) or session.mounts.find(name) != mount:
            return
        yield revision

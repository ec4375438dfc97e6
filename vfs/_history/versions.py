"""The versions of a file or folder, followed through moves."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from vfs._base import clock, paths
from vfs._files import texts
from vfs._files.mounts import Mounted, MountTable
from vfs._files.session import AGENT_PREFIX, Session
from vfs._files.settings import Settings
from vfs._text import diffs
from vfs._text.file_text import FileText
from vfs.errors import InvalidInputError, NotFoundError
from vfs.store import FOLDER, Entry, Revision


@dataclass(frozen=True, kw_only=True)
class Version:
    """One change to one file. `path` is the name that the file had then."""

    path: str
    version: int
    action: str
    size: int
    at: datetime
    actor: str
    reason: str | None
    conversation: str | None
    approved_by: str | None
    moved_from: str | None = None
    moved_to: str | None = None
    agent: str | None = None  # whose `conversation` it was,
    user: str | None = None  # and with whom


def history(session: Session, path: str, limit: int | None = None) -> list[Version]:
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise InvalidInputError(f"limit is 1 or more, not {limit!r}.")
    entry = session.committed.stat(path)
    mount = session.mounts.find(path)
    if mount is not None and not (entry and entry.is_folder):
        revisions = lineage(mount, mount.inner(path), limit)
        if any(revision.kind != FOLDER for revision in revisions):
            return [describe(session.settings, mount, r) for r in revisions if r.kind != FOLDER]
    found = [
        describe(session.settings, mount, revision)
        for mount, folder in session.mounts.covering(path)
        for revision in _folder_log(session, mount, folder, limit)
    ]
    return sorted(found, key=lambda version: version.at, reverse=True)[:limit]


def _folder_log(session: Session, mount: Mounted, folder: str, limit: int | None) -> list[Revision]:
    page = limit
    while True:
        revisions = mount.store.log(mount.space, folder, recursive=True, limit=page)
        shown = [r for r in revisions if is_listed(session.mounts, mount, folder, r)]
        if page is None or limit is None or len(shown) >= limit or len(revisions) < page:
            return shown[:limit]
        page *= 4


def is_listed(mounts: MountTable, mount: Mounted, folder: str, revision: Revision) -> bool:
    """Return whether a change in a folder's log belongs in its history."""
    return (
        revision.kind != FOLDER
        and mounts.find(mount.outer(revision.path)) == mount
        and not _moved_within(revision, folder)
    )


def _moved_within(revision: Revision, folder: str) -> bool:
    """Return whether this is the old name's half of a move that stays in the folder."""
    other = revision.other_path
    return revision.action == "delete" and other is not None and paths.is_inside(other, folder)


def lineage(
    mount: Mounted, path: str, limit: int | None = None, below: int | None = None
) -> list[Revision]:
    """Return the changes under this name, and the earlier ones of the files moved here."""
    found = {r.version: r for r in mount.store.log(mount.space, path, below=below, limit=limit)}
    for arrival in [revision for revision in found.values() if revision.action == "move"]:
        for revision in ancestry(mount, arrival, limit):
            if revision.version not in found or found[revision.version].action == "delete":
                found[revision.version] = revision
    return [found[version] for version in sorted(found, reverse=True)][:limit]


def ancestry(mount: Mounted, start: Revision, limit: int | None = None) -> Iterator[Revision]:
    """Yield the earlier versions of one file, newest first, back to its creation."""
    revision, count = start, 0
    while revision.action != "create" and (limit is None or count < limit):
        path = revision.other_path if revision.action == "move" else revision.path
        assert path is not None
        page = mount.store.log(mount.space, path, below=revision.version, limit=200)
        if not page:
            return
        for revision in page:
            if not revision.leaves_file:
                return
            yield revision
            count += 1
            if revision.action in ("create", "move"):
                break


def is_agents(revision: Revision) -> bool:
    return revision.author.actor.startswith(AGENT_PREFIX)


def content_at(session: Session, path: str, version: int) -> bytes:
    mount, revision = revision_at(session, path, version)
    return content_of(mount, revision)


def text_at(session: Session, path: str, version: int | None) -> tuple[Entry, FileText]:
    """Return a file and its text, at a version or as it is now."""
    if version is None:
        file = session.view().file(path)
    else:
        mount, revision = revision_at(session, path, version)
        content = content_of(mount, revision)
        file = Entry(path, revision.kind, len(content), revision.version, content=content)
    return file, texts.read(file, session.mounts.find)


def content_of(mount: Mounted, revision: Revision) -> bytes:
    content = mount.store.read_version(mount.space, revision.path, revision.version)
    if content is None:
        path = mount.outer(revision.path)
        raise NotFoundError(f"Version {revision.version} of {path} is no longer kept.", path)
    return content


def revision_at(session: Session, path: str, version: int) -> tuple[Mounted, Revision]:
    """Return the change that gave the file the content that it had at that version."""
    check_version(version)
    mount = session.mounts.find(path)
    # An agent reads the past only of what it can see now, as the file may have been hidden since.
    if mount is None or (session.rules is not None and session.view().stat(path) is None):
        raise NotFoundError(f"{path} has no history.", path)
    exact = mount.store.log(mount.space, mount.inner(path), above=version - 1, below=version + 1)
    if exact and exact[0].leaves_file:
        return mount, exact[0]
    revisions = lineage(mount, mount.inner(path))
    if session.rules is not None:
        revisions = [r for r in revisions if not session.rules.hides(mount.outer(r.path))]
    found = next((revision for revision in revisions if revision.version <= version), None)
    info = mount.store.describe(mount.space)
    if found and found.leaves_file and info and info.pruned_through <= version <= info.version:
        return mount, found
    kept = ", ".join([str(r.version) for r in revisions if r.leaves_file][:10])
    advice = f"Its latest versions are {kept}." if kept else "It has no history."
    raise NotFoundError(f"{path} has no content at version {version}. {advice}", path)


def check_version(version: object) -> None:
    if isinstance(version, bool) or not isinstance(version, int) or not 0 <= version < 2**60:
        raise InvalidInputError(f"A version is a whole number from history, not {version!r}.")


class Side(NamedTuple):
    label: str
    content: bytes | None


def diff(session: Session, path: str, old: int | None, new: int | None) -> str:
    before, after = sides(session, path, old, new)
    return diffs.unified(before.content, after.content, before.label, after.label)


def sides(session: Session, path: str, old: int | None, new: int | None) -> tuple[Side, Side]:
    """`new` defaults to the present, and `old` to the version before `new`."""
    after: bytes | None
    if new is None:
        mount = session.mounts.find(path)
        latest = mount.store.log(mount.space, mount.inner(path), limit=1) if mount else []
        if mount is None or not latest or latest[0].kind == FOLDER:
            raise NotFoundError(f"{path} is not a file with a history.", path)
        revision = latest[0]
    else:
        mount, revision = revision_at(session, path, new)
    after = content_of(mount, revision) if revision.leaves_file else None
    earlier = next(ancestry(mount, revision, 1), None)
    if old is not None:
        earlier = revision_at(session, path, old)[1]
    elif earlier is None and revision.action != "create":
        raise NotFoundError(f"The version of {path} before that one has been pruned.", path)
    before = Side(path, None)
    if earlier is not None:
        before = Side(f"{mount.outer(earlier.path)}@{earlier.version}", content_of(mount, earlier))
    return before, Side(f"{mount.outer(revision.path)}@{revision.version}", after)


def describe(settings: Settings, mount: Mounted, revision: Revision) -> Version:
    author = revision.author
    if not settings.may_see_details(mount.space, author):
        author = author._replace(reason=None, conversation=None)
    if author.org not in (settings.org, ""):
        author = author._replace(actor="(another org)", approved_by=None)
    other = revision.other_path and mount.outer(revision.other_path)
    return Version(
        path=mount.outer(revision.path),
        version=revision.version,
        action=revision.action,
        size=revision.size,
        at=clock.to_datetime(revision.at),
        actor=author.actor,
        reason=author.reason,
        conversation=author.conversation,
        approved_by=author.approved_by,
        moved_from=other if revision.action == "move" else None,
        agent=author.agent if author.conversation else None,
        user=author.user or None if author.conversation else None,
        moved_to=other if revision.action == "delete" else None,
    )

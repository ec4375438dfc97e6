"""Putting a file or folder back as it was, as a new commit."""

from typing import NamedTuple

from vfs._base import clock, paths
from vfs._files import batches
from vfs._files.draft import Draft
from vfs._files.mounts import Mounted
from vfs._files.session import Plan, Session
from vfs._history import versions
from vfs._past.pins import When, as_when
from vfs.errors import InvalidInputError, NotFoundError
from vfs.store import FOLDER, Entry, Revision


class Restoration(NamedTuple):
    plan: Plan[None]
    reason: str

    def commit(self, session: Session, reason: str | None) -> list[str]:
        return session.change(self.plan, reason or self.reason).paths

    def preview(self, session: Session) -> dict[str, bool]:
        """Return the paths that it would change, and whether each would still exist."""
        self.plan(draft := session.draft())
        session.check(draft)
        return {path: draft.staged[path] is not None for path in batches.changed_paths(draft)}


def prepare(session: Session, path: str, to: int | When, with_mounts: bool) -> Restoration:
    """Without `with_mounts`, a folder is restored only within its own space."""
    mount = session.mounts.require(path)
    if not (
        mount.store.log(mount.space, mount.inner(path), limit=1) or path in session.mounts.fixed
    ):
        raise NotFoundError(f"{path} has no history.", path)
    if not isinstance(to, When):
        versions.check_version(to)
        if with_mounts:
            raise InvalidInputError("Each mount numbers its own versions. Give a tag or a time.")
        return Restoration(_plan(session, path, to, by_name=False), f"Restored to version {to}")
    then, name = _versions_at(session, as_when(to), _reached(session, path, with_mounts))
    if mount.path not in then:
        raise InvalidInputError(f"A tag names only / and /org, and not {mount.path}. Give a time.")
    plans = [
        _plan(session, path if point == mount.path else point, version, by_name=True)
        for point, version in then.items()
    ]

    def plan(draft: Draft) -> None:
        for each in plans:
            each(draft)

    return Restoration(plan, f"Restored to {name}")


def _reached(session: Session, path: str, with_mounts: bool) -> list[Mounted]:
    own, *below = (mount for mount, _ in session.mounts.covering(path))
    return [own, *(m for m in below if with_mounts and m.holds_memory and not m.is_foreign)]


def _versions_at(session: Session, when: When, mounts: list[Mounted]) -> tuple[dict[str, int], str]:
    """Return the version that each mount was at, by its path, and a name for that state."""
    if isinstance(when, str):
        views = {m.path: m.past for m in session.settings.at(when).mounts}
        tagged = {m.path: view.differences().version for m in mounts if (view := views.get(m.path))}
        return tagged, f"the tag {when}"
    moment = clock.to_micros(when, session.settings.timezone)
    name = f"{clock.to_datetime(moment):%Y-%m-%d %H:%M:%S} UTC"
    return {mount.path: _version_at(mount, moment) for mount in mounts}, name


def _plan(session: Session, path: str, version: int, *, by_name: bool) -> Plan[None]:
    """With `by_name`, the file that had this name then comes before one moved here since."""
    mount = session.mounts.require(path)
    inner = mount.inner(path)
    latest = mount.store.log(mount.space, inner, limit=1)
    if not latest or latest[0].kind == FOLDER:
        return lambda draft: _restore_folder(draft, mount, inner, version)
    named = mount.store.log(mount.space, inner, below=version + 1, limit=1)
    if by_name and named and named[0].leaves_file:
        revision = named[0]
    elif by_name and not version:
        raise NotFoundError(f"{path} did not exist then. Give a later time.", path)
    else:
        revision = versions.revision_at(session, path, version)[1]
    return lambda draft: draft.put(path, versions.content_of(mount, revision), kind=revision.kind)


def state_before(mount: Mounted, revision: Revision) -> Entry | None:
    """Return what was at the revision's path just before it."""
    path = mount.outer(revision.path)
    earlier = mount.store.log(mount.space, revision.path, below=revision.version, limit=1)
    if not earlier and revision.action not in ("create", "move"):
        raise NotFoundError(f"The earlier versions of {path} have been pruned.", path)
    return state_after(mount, earlier[0]) if earlier else None


def state_after(mount: Mounted, revision: Revision) -> Entry | None:
    if revision.action == "delete":
        return None
    content = versions.content_of(mount, revision) if revision.leaves_file else b""
    return Entry(mount.outer(revision.path), revision.kind, len(content), content=content)


def _version_at(mount: Mounted, moment: int) -> int:
    info = mount.store.describe(mount.space)
    if info is not None and info.pruned_before and moment < info.pruned_before:
        raise _pruned(mount, f"{clock.to_datetime(info.pruned_before):%Y-%m-%d %H:%M} UTC")
    later = mount.store.log(mount.space, paths.ROOT, recursive=True, after=moment)
    return later[-1].version - 1 if later else info.version if info else 0


def _restore_folder(draft: Draft, mount: Mounted, folder: str, version: int) -> None:
    info = mount.store.describe(mount.space)
    if version > (info.version if info else 0):
        raise InvalidInputError(f"There is no version {version} yet. History lists the versions.")
    if info is not None and version < info.pruned_through:
        raise _pruned(mount, f"version {info.pruned_through}")
    then = mount.store.log(mount.space, folder, below=version + 1, limit=1)
    if (path := mount.outer(folder)) not in draft.mounts.fixed and not (
        then and then[0].action != "delete"
    ):
        raise NotFoundError(
            f"{path} did not exist then. To undo its creation or renaming, restore its parent.",
            path,
        )
    since = [
        *mount.store.log(mount.space, folder, above=version),
        *mount.store.log(mount.space, folder, recursive=True, above=version),
    ]
    first_changes = {mount.outer(revision.path): revision for revision in since}
    wanted = {
        path: state_before(mount, revision)
        for path, revision in sorted(first_changes.items())
        if draft.mounts.find(path) == mount and path not in draft.mounts.fixed
    }
    draft.load_for_writing(wanted)
    for path, old in reversed(wanted.items()):
        now = draft.entry(path)
        if now is not None and (old is None or old.is_folder != now.is_folder):
            draft.remove(path, recursive=True)
    for path, old in wanted.items():
        if old is not None and old.is_folder:
            draft.mkdir(path)
        elif old is not None:
            draft.put(path, old.content, kind=old.kind)


def _pruned(mount: Mounted, start: str) -> NotFoundError:
    return NotFoundError(f"The history of {mount.path} was pruned, and now starts at {start}.")

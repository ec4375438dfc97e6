"""Turns a draft into what each space must commit."""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, field

from vfs._base import clock, paths
from vfs._files.draft import Draft, is_same, lost_race, version_of
from vfs._files.mounts import Mounted
from vfs.errors import ConflictError
from vfs.store import Author, Change, Commit, Entry


@dataclass
class Batch:
    """The changes to one space, by its own paths."""

    mount: Mounted
    changes: list[Change] = field(default_factory=list)
    expected: dict[str, int] = field(default_factory=dict)
    gives_away: bool = False  # it removes a file that another batch adds

    def take_records(self, draft: Draft) -> None:
        for mount, change, expected in draft.records:
            if mount == self.mount:
                self.changes.append(change)
                self.expected[change.path] = expected

    def commit(self, author: Author, max_bytes: int | None = None) -> int:
        token = secrets.randbits(63)
        commit = Commit(self.changes, self.expected, author, clock.now(), token, max_bytes)
        try:
            return self.mount.store.commit(self.mount.space, commit)
        except ConflictError as error:
            raise lost_race(self.mount.outer(error.path or self.mount.folder)) from None


def changed_paths(draft: Draft) -> list[str]:
    moved = {*draft.origins, *draft.origins.values()}
    return sorted(path for path in draft.staged if _is_changed(draft, path, path in moved))


def _is_changed(draft: Draft, path: str, is_moved: bool) -> bool:
    old, new = _stored(draft, path), draft.staged[path]
    if old is None or new is None:
        return old is not new
    return old.size != new.size or not is_same(old, new) or path in draft.touched or is_moved


def _stored(draft: Draft, path: str) -> Entry | None:
    entry = draft.before[path]
    return None if entry and entry.is_folder and not entry.version else entry


def split(draft: Draft, also_unchanged: Collection[str] = ()) -> list[Batch]:
    """One batch for each space, ordered so that a moved file is added before it is removed."""
    batches: dict[str, Batch] = {}
    destinations = {origin: path for path, origin in draft.origins.items()}
    for path in changed_paths(draft):
        mount = draft.mounts.require(path)
        batch = batches.get(mount.path) or batches.setdefault(mount.path, Batch(mount))
        old, new = _stored(draft, path), draft.staged[path]
        other = (destinations if new is None else draft.origins).get(path)
        if other is not None and draft.mounts.find(other) != mount:
            batch.gives_away |= new is None
            other = None
        inner = mount.inner(path)
        # What takes the place of a file that was moved away is a new file.
        continued = None if new and path in destinations else old
        batch.changes.append(_change(inner, continued, new, other and mount.inner(other)))
        batch.expected[inner] = version_of(old)
        if old is None and (folder := paths.parent(path)) != mount.path:
            batch.expected[mount.inner(folder)] = version_of(draft.before[folder])
    # What was found to need no change must still need none when the rest is committed.
    for path in (*draft.staged, *also_unchanged):
        if (owner := draft.mounts.find(path)) and owner.path in batches and path != owner.path:
            batches[owner.path].expected[owner.inner(path)] = version_of(draft.before[path])
    for batch in batches.values() if draft.records else ():
        batch.take_records(draft)
    return sorted(batches.values(), key=lambda batch: batch.gives_away)


def _change(path: str, old: Entry | None, new: Entry | None, other: str | None) -> Change:
    if new is None:
        assert old is not None
        return Change(path, "delete", old.kind, other_path=other)
    if other is not None:
        return Change(path, "move", new.kind, new.content, other)
    if old is None or old.is_folder or new.is_folder:
        return Change(path, "create", new.kind, new.content)
    extends = len(old.content) == old.size and new.content.startswith(old.content)
    action = "append" if extends and new.size > old.size > 0 else "update"
    return Change(path, action, new.kind, new.content, extends=extends)

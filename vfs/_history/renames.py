"""Following one file from name to name, and from space to space."""

from collections.abc import Iterator
from typing import NamedTuple

from vfs._base import paths
from vfs._files.mounts import Mounted, MountTable
from vfs.store import Revision

_SAME_MOVE_MICROS = 60 * 10**6


class NameSpan(NamedTuple):
    """The time that one file spent under one name."""

    mount: Mounted
    first: Revision
    last: Revision  # the latest that left the file here
    end: Revision | None  # the one that removed or displaced it

    @property
    def path(self) -> str:
        return self.mount.outer(self.first.path)


def span_of(mount: Mounted, revision: Revision) -> NameSpan:
    """Return the span that holds a revision, which must be one that leaves a file."""
    first = last = revision
    for other in reversed(mount.store.log(mount.space, revision.path)):
        starts_or_ends = other.action in ("create", "move", "delete")
        if other.version <= revision.version:
            first = other if starts_or_ends or other.version < first.version else first
        elif starts_or_ends:
            return NameSpan(mount, first, last, other)
        else:
            last = other
    return NameSpan(mount, first, last, None)


def onwards(mounts: MountTable, span: NameSpan) -> Iterator[NameSpan]:
    """Yield this span and each later one of the same file."""
    following: NameSpan | None = span
    while following is not None:
        yield following
        following = _next(mounts, following)


def arrival(mounts: MountTable, path: str, version: int) -> NameSpan | None:
    """Return where the file that was at a path and version is now, unless it was deleted."""
    mount = mounts.require(path)
    span = _span_before(mount, mount.inner(path), version + 1)
    *_, last = onwards(mounts, span) if span else [None]
    return last if last and last.end is None else None


def backwards(mounts: MountTable, span: NameSpan) -> Iterator[NameSpan]:
    """Yield each earlier span of the same file, latest first."""
    earlier = _previous(mounts, span)
    while earlier is not None:
        yield earlier
        earlier = _previous(mounts, earlier)


def _next(mounts: MountTable, span: NameSpan) -> NameSpan | None:
    mount, end = span.mount, span.end
    if end is None:
        return None
    commit = mount.store.log(
        mount.space, paths.ROOT, recursive=True, above=end.version - 1, below=end.version + 1
    )
    if moved := next((r for r in commit if r.action == "move" and r.other_path == end.path), None):
        return span_of(mount, moved)
    if end.action != "delete":
        return None
    for other, created in _elsewhere(mounts, mount, end, "create"):
        if created.at <= end.at + _SAME_MOVE_MICROS and _is_copy(mount, span.last, other, created):
            return span_of(other, created)
    return None


def _previous(mounts: MountTable, span: NameSpan) -> NameSpan | None:
    mount, first = span.mount, span.first
    if first.action == "move" and first.other_path:
        return _span_before(mount, first.other_path, first.version)
    for other, deleted in _elsewhere(mounts, mount, first, "delete"):
        source = _span_before(other, deleted.path, deleted.version)
        if source is not None and _is_copy(other, source.last, mount, first):
            return source
    return None


def _span_before(mount: Mounted, path: str, version: int) -> NameSpan | None:
    found = mount.store.log(mount.space, path, below=version, limit=1)
    return span_of(mount, found[0]) if found and found[0].leaves_file else None


def _elsewhere(
    mounts: MountTable, mount: Mounted, half: Revision, action: str
) -> Iterator[tuple[Mounted, Revision]]:
    """Yield what could be the other half of a move between spaces.

    Neither space may name a path of the other, so the halves are matched by author and time.
    """
    for other in mounts:
        if other == mount:
            continue
        since = half.at - _SAME_MOVE_MICROS
        for found in reversed(
            other.store.log(other.space, paths.ROOT, recursive=True, after=since)
        ):
            if found.at > half.at + _SAME_MOVE_MICROS:
                break
            is_half = found.action == action and found.other_path is None
            if is_half and found.author == half.author and found.kind == half.kind:
                yield other, found


def _is_copy(mount: Mounted, one: Revision, other_mount: Mounted, other: Revision) -> bool:
    if one.size != other.size or not one.size or one.at > other.at:
        return False
    content = mount.store.read_version(mount.space, one.path, one.version)
    return content == other_mount.store.read_version(other_mount.space, other.path, other.version)

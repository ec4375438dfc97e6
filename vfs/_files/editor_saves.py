"""Saving what a person typed over a file, which may have changed while they did."""

from collections.abc import Sequence

from vfs._base import paths
from vfs._files import epochs
from vfs._files.batches import Outcome
from vfs._files.draft import Draft, version_of
from vfs._files.epochs import ErasedError
from vfs._files.mounts import Mounted
from vfs._files.session import Session
from vfs._text import conflict_marks
from vfs._text.merge import merge
from vfs.errors import ConflictError
from vfs.store import Entry
from vfs.store._erasure import MARKS


class CollisionError(ConflictError):
    """`marked` has both sides between marks, and is to be saved over the file's `version`."""

    def __init__(
        self, message: str, path: str | None = None, marked: bytes = b"", version: int = 0
    ) -> None:
        super().__init__(message, path)
        self.marked, self.version = marked, version


class GoneError(ConflictError):
    """The file was deleted after it was opened."""


class LeftoverMarkError(ConflictError):
    def __init__(self, message: str, path: str | None = None, line: int = 0) -> None:
        super().__init__(message, path)
        self.line = line


def save(
    session: Session,
    path: str,
    opened: bytes,
    typed: bytes,
    reason: str | None,
    version: int | None = None,
    *,
    is_resolving: bool = False,
    brings_back: bool = False,
) -> Outcome[str]:
    """Save to wherever the file is now, which is the outcome's value.

    A file that was deleted meanwhile raises `GoneError`, unless `brings_back` is set.
    """
    refuse_marks(path, typed, [opened], is_resolving=is_resolving)

    def plan(draft: Draft) -> str:
        mount, target = draft.mounts.require(path), path
        if version or (opened and draft.entry(path) is None):
            target = path_now(mount, path, version) or path
        if target != path:
            _refuse_if_erased(mount, path, opened, typed, version)
        if not (version or opened) or draft.entry(target):
            put_merged(draft, target, opened, typed, version if target == path else version or 0)
            return target
        _refuse_if_erased(mount, path, opened, typed, version)
        if not brings_back:
            raise GoneError(f"{path} was deleted after it was opened.", path)
        draft.put(path, typed)
        return path

    return session.change(plan, reason)


def refuse_marks(path: str, typed: bytes, sides: Sequence[bytes], *, is_resolving: bool) -> None:
    if line := conflict_marks.leftover(typed, sides, is_resolving=is_resolving):
        raise LeftoverMarkError(
            f"{path} still has conflict marks, at line {line}. Keep one side of each conflict, "
            "and delete the marks.",
            path,
            line,
        )


def path_now(mount: Mounted, path: str, version: int | None) -> str | None:
    """Follow a file through its moves within its space. Return `None` if it was deleted.

    Without a `version`, the file is the last one that had this path.
    """
    inner = mount.inner(path)
    if version is None:
        latest = mount.store.log(mount.space, inner, limit=1)
        version = latest[0].version - 1 if latest else 0
    while True:
        later = mount.store.log(mount.space, inner, above=version)
        if (end := next((r for r in reversed(later) if r.action == "delete"), None)) is None:
            return mount.outer(inner)
        if end.other_path is None or not paths.is_inside(end.other_path, mount.folder):
            return None
        inner, version = end.other_path, end.version


def _refuse_if_erased(
    mount: Mounted, path: str, opened: bytes, typed: bytes, version: int | None
) -> None:
    """A redaction leaves no new version at a path that the file has left, only its placeholder."""
    if version is None:
        if (log := mount.store.log(mount.space, mount.inner(path))) and not any(
            mount.store.read_version(mount.space, r.path, r.version) == opened
            for r in log
            if r.size == len(opened)
        ):
            raise _redacted(path)
        refuse_if_redacted_since(mount, path, opened, typed)
    elif any(opened.count(mark) > typed.count(mark) for mark in map(str.encode, MARKS)):
        raise _redacted(path)
    else:
        refuse_if_redacted(mount, path, version)


def put_merged(
    draft: Draft, path: str, opened: bytes, typed: bytes, version: int | None = None
) -> None:
    """Stage what was typed, merged with all that changed after the file was opened.

    Give `version` if `opened` was read from history just now, as a redaction rewrites history.
    """
    mount, now = draft.mounts.require(path), draft.entry(path)
    current = now.content if now else b""
    if version is not None:
        refuse_if_redacted(mount, path, version)
    elif opened and opened != current:
        refuse_if_redacted_since(mount, path, opened, typed)
    draft.put(path, merged(path, opened, now, typed))


def merged(path: str, opened: bytes, now: Entry | None, typed: bytes) -> bytes:
    current = now.content if now else b""
    if (both := merge(opened, current, typed)) is None:
        marked = merge(opened, current, typed, marked=True, label="yours") or typed
        message = f"Someone changed the same lines of {path} meanwhile."
        raise CollisionError(message, path, marked, version_of(now))
    return both


def refuse_if_redacted(mount: Mounted, path: str, version: int) -> None:
    """The erased text is not known any more, so there is no taking it out of what was typed."""
    later = mount.store.log(mount.space, mount.inner(path), above=version) if version else ()
    if any(revision.action == "redact" for revision in later):
        raise _redacted(path)


def refuse_if_redacted_since(mount: Mounted, path: str, opened: bytes, typed: bytes) -> None:
    """The same, for an editor that knows what it read but not the version."""
    log = mount.store.log(mount.space, inner := mount.inner(path))
    for revision in log:
        if revision.size == len(opened) and (
            mount.store.read_version(mount.space, inner, revision.version) == opened
        ):
            return
        if revision.action == "redact":
            raise _redacted(path)
    # Erasing a whole file or space leaves no history under its name.
    if not log and set(opened.split()) & set(typed.split()) and epochs.current(mount):
        raise _redacted(path)


def _redacted(path: str) -> ErasedError:
    return ErasedError(
        f"Some text was erased from {path} after it was opened, and saving could bring that back. "
        "Make your change again on the file as it is now.",
        path,
    )

"""A change in the making.

A draft holds every rule about the tree's shape. It stages operations in memory and remembers the
version of all that they relied on, so that the commit can be made conditional on those.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from vfs._base import clock, paths
from vfs._base.limits import Limits, check_file_size
from vfs._files.mounts import Mounted, MountTable
from vfs._files.rules import Rules
from vfs._files.trees import Filtered, Overlay, Tree, as_file, as_folder, not_found
from vfs.errors import (
    AccessDeniedError,
    AlreadyExistsError,
    ConflictError,
    FolderNotEmptyError,
    InvalidInputError,
    InvalidPathError,
    NotAFolderError,
)
from vfs.store import ABSENT, FILE, FOLDER, NO_CONTENT, WHOLE, Author, Change, Entry

_LOAD_BATCH = 2000


class RaceError(ConflictError):
    """Something moved on under a draft. Making the draft again is the cure."""


class Draft:
    def __init__(
        self,
        base: Tree,
        mounts: MountTable,
        limits: Limits,
        rules: Rules | None,
        author: Author,
        replaced: dict[str, Entry | None] | None = None,
    ) -> None:
        """`replaced` hides from the draft what an earlier attempt at it has already committed."""
        self.began = time.monotonic_ns()
        self.mounts = mounts
        self.author = author
        self.is_by_agent = rules is not None  # which makes the format checks stricter
        self.staged: dict[str, Entry | None] = {}
        self.before: dict[str, Entry | None] = {}
        self.origins: dict[str, str] = {}  # where a staged file was moved from
        self.touched: set[str] = set()  # these get a new version even if they are unchanged
        self.appended: set[str] = set()  # these were only added to
        self.authored: set[str] = set()  # the author gave all of their content
        self.relied_on: set[str] = set()  # these must stay as they are until the commit
        self.sources: set[Mounted] = set()  # spaces that a plan read without going through here
        #: Changes to records, each with the version that it expects.
        self.records: defaultdict[Mounted, dict[str, tuple[Change, int]]] = defaultdict(dict)
        self.base = base
        self.limits = limits
        self._rules = rules
        self._stored = Overlay(base, replaced) if replaced else base
        self._everything = Overlay(self._stored, self.staged)
        self._journal: list[tuple[str, bool, Entry | None, str | None]] = []
        #: The tree as the draft's author sees it, with the draft applied.
        self.view = visible(self._everything, rules)

    def load(self, wanted: Collection[str], *, content: bool = True) -> None:
        """Fetch in bulk what later operations would fetch one by one."""
        missing = [path for path in wanted if self._needs_loading(path, content)]
        for start in range(0, len(missing), _LOAD_BATCH):
            batch = missing[start : start + _LOAD_BATCH]
            found = self._stored.read(batch, WHOLE if content else NO_CONTENT)
            for path in batch:
                self._remember(path, found.get(path))

    def load_for_writing(self, targets: Collection[str]) -> None:
        folders = {paths.parent(path) for path in targets} - {paths.ROOT}
        self.load({*targets, *folders, *(a for f in folders for a in paths.ancestors(f))})

    def entry(self, path: str, *, content: bool = True) -> Entry | None:
        if self._rules is not None and self._rules.hides(path):
            return None
        return self._current(path, content=content)

    def file(self, path: str) -> Entry:
        return as_file(path, self.entry(path))

    def expect(self, path: str, version: int) -> None:
        """Refuse to go on unless the file is at that version, or for `ABSENT`, does not exist."""
        if type(version) is not int or version < 0:
            raise InvalidInputError(
                f"if_version is a file's version, or 0 for a new file, not {version!r}."
            )
        entry = self.entry(path, content=False)
        if (now := version_of(entry and as_file(path, entry))) != version:
            state = f"is at version {now}" if entry else "does not exist"
            raise ConflictError(
                f"{path} {state}, and if_version is {version}, so nothing was written. "
                "Read it again.",
                path,
            )
        if path in self.before:
            self.relied_on.add(path)

    def mounts_read(self) -> set[Mounted]:
        """Return each space from which the draft may have taken some text."""
        read = (path for path, entry in self.before.items() if entry and entry.content)
        return {*self.sources, *map(self.mounts.require, read)}

    def check_change(self, path: str, asked: str | None = None) -> None:
        mount = self.mounts.require(path)
        if (past := mount.past) and not (past.is_tag and self._rules):
            past.refuse()
        if self._rules is not None:
            self._rules.check_change(path, mount, asked or path)

    def put(
        self, path: str, content: bytes, *, kind: int | None = None, exclusive: bool = False
    ) -> None:
        """Create or replace a file, and the folders above it."""
        self.check_change(path)
        check_file_size(path, len(content), self.limits)
        if path not in self.before:
            self.load_for_writing([path])
        if (existing := self._current(path)) is None:
            self._make_parents(path)
        elif exclusive:
            raise already_exists(path)
        else:
            as_file(path, existing)
            kind = kind or existing.kind
        entry = Entry(path, kind or FILE, len(content), ABSENT, clock.now(), "", content)
        self._stage(path, entry, self.origins.get(path))

    def put_all(self, entries: Collection[Entry]) -> None:
        self.load_for_writing([entry.path for entry in entries])
        for entry in entries:
            if entry.is_folder:
                self.mkdir(entry.path)
            else:
                self.put(entry.path, entry.content, kind=entry.kind)

    def append(self, path: str, addition: bytes) -> None:
        existing = self.entry(path)
        only_added_to = path in self.appended or path not in self.staged
        self.put(path, (existing.content if existing else b"") + addition)
        if only_added_to:
            self.appended.add(path)

    def touch(self, path: str) -> None:
        existing = self.entry(path)
        if existing is None or not existing.is_folder:
            self.append(path, b"")
            self.touched.add(path)

    def mkdir(self, path: str, *, exist_ok: bool = True) -> None:
        if existing := self.entry(path, content=False):
            if not (exist_ok and existing.is_folder):
                raise already_exists(path)
            return
        self.check_change(path)
        self._make_parents(path)
        self._stage(path, Entry(path, FOLDER, at=clock.now()))

    def rmdir(self, path: str) -> None:
        as_folder(path, self.entry(path, content=False))
        if path in self.mounts.fixed:
            raise _is_mount(path)
        self.remove(path)

    def is_empty(self, folder: str) -> bool:
        return next(self._everything.scan(folder, recursive=False), None) is None

    def remove(self, path: str, *, recursive: bool = False) -> list[Entry]:
        """Remove a file or folder, and return what went. A mount point is only emptied."""
        if (entry := self.entry(path, content=False)) is None:
            raise not_found(path)
        if entry.is_folder and not recursive and not self.is_empty(path):
            raise FolderNotEmptyError(
                f"{path} is a folder that is not empty. Set recursive to delete all of it.", path
            )
        doomed = self._subtree(entry, recursive=recursive)
        for each in doomed:
            self._stage(each.path, None)
        return doomed

    def remove_as_found(self, entries: Collection[Entry]) -> None:
        """Remove what a scan found, unless it has changed. A folder stays if it has gained more."""
        self.before.update((entry.path, entry) for entry in entries)
        for entry in sorted(entries, key=lambda entry: entry.path, reverse=True):
            with suppress(FolderNotEmptyError):
                self.remove(entry.path)

    def move(self, source: str, target: str, *, overwrite: bool = False) -> list[Entry]:
        """Rename a file or folder, and return what moved, under its old names."""
        if (entry := self.entry(source, content=False)) is None:
            raise not_found(source)
        if source in self.mounts.fixed:
            raise _is_mount(source)
        if source == target:
            raise InvalidPathError(f"The source and the destination are both {source}.")
        if entry.is_folder and paths.is_inside(target, source):
            raise InvalidPathError(f"Cannot move {source} into itself, to {target}.")
        moving = self._subtree(entry)
        targets = [paths.within_limits(paths.rebase(e.path, source, target)) for e in moving]
        self.load_for_writing([*targets, *(e.path for e in moving)])
        # Across spaces, an earlier try may have made the copies and stopped before removing.
        resumable = self.mounts.find(source) != self.mounts.find(target)
        for old, path in zip((e.path for e in moving), targets, strict=True):
            self.check_change(path, target)
            moved = self._current(old)
            assert moved is not None
            there = self._current(path)
            if there and not overwrite and not (resumable and is_same(there, moved)):
                raise already_exists(path)
            if moved.is_folder:
                self.mkdir(path)
            else:
                self.put(path, moved.content, kind=moved.kind)
                origin = self.origins.get(old, old if self.before[old] else None)
                self._stage(path, self.staged[path], origin)
        for each in moving:
            self._stage(each.path, None)
        return moving

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Take back what the block staged if it fails."""
        self._journal.clear()
        try:
            yield
        except BaseException:
            for path, was_staged, entry, origin in reversed(self._journal.copy()):
                self._stage(path, entry, origin)
                if not was_staged:
                    del self.staged[path]
            raise

    def just_staged(self) -> list[str]:
        """The paths staged in the current `all_or_nothing` block."""
        return [path for path, *_ in self._journal]

    def _current(self, path: str, *, content: bool = True) -> Entry | None:
        if path in self.staged:
            return self.staged[path]
        if self._needs_loading(path, content):
            self.load([path], content=content)
        return self.before[path]

    def _needs_loading(self, path: str, content: bool) -> bool:
        if path not in self.before:
            return True
        entry = self.before[path]
        return content and entry is not None and len(entry.content) < entry.size

    def _remember(self, path: str, entry: Entry | None) -> None:
        if path in self.before and version_of(self.before[path]) != version_of(entry):
            raise lost_race(path)
        self.before[path] = entry

    def _stage(self, path: str, entry: Entry | None, origin: str | None = None) -> None:
        was = (path in self.staged, self.staged.get(path), self.origins.pop(path, None))
        self._journal.append((path, *was))
        self.staged[path] = entry
        self.appended.discard(path)
        if origin and origin != path:
            self.origins[path] = origin

    def _make_parents(self, path: str) -> None:
        top = self.mounts.require(path).path
        folder = path
        while (folder := paths.parent(folder)) != top:
            entry = self._current(folder, content=False)
            if entry is not None and not entry.is_folder:
                raise NotAFolderError(f"Cannot create {path}: {folder} is a file.", folder)
            # A folder above a mount point or a proposed file is shown before it is stored.
            if entry is not None and (entry.version or folder in self.staged):
                return
            self._stage(folder, Entry(folder, FOLDER, at=clock.now()))

    def _subtree(self, top: Entry, *, recursive: bool = True) -> list[Entry]:
        """All that removing `top` would remove, parents first, once that is found to be allowed."""
        if top.path == paths.ROOT or any(paths.is_inside(p, top.path) for p in self.mounts.fixed):
            raise _is_mount(top.path)
        self.check_change(top.path)
        found = [] if top.path in self.mounts.fixed else [top]
        if top.is_folder and recursive:
            for entry in self._everything.scan(top.path, recursive=True):
                self.check_change(entry.path, top.path)
                if entry.path not in self.staged:
                    self.before.setdefault(entry.path, entry)
                    if self.before[entry.path] is None:
                        self._remember(entry.path, entry)
                found.append(entry)
        return found


def visible(tree: Tree, rules: Rules | None) -> Tree:
    return Filtered(tree, rules.hides) if rules is not None and rules.hides_anything else tree


def version_of(entry: Entry | None) -> int:
    return ABSENT if entry is None else entry.version


def is_same(one: Entry | None, other: Entry | None) -> bool:
    if one is None or other is None:
        return one is other
    return one.kind == other.kind and one.content == other.content


def already_exists(path: str) -> AlreadyExistsError:
    return AlreadyExistsError(f"{path} already exists. Use another name, or delete it first.", path)


def lost_race(path: str) -> RaceError:
    return RaceError(f"{path} was changed by someone else in the meantime.", path)


def _is_mount(path: str) -> AccessDeniedError:
    return AccessDeniedError(
        f"{path} is or holds a mount, which cannot be moved or removed. Name what is in it.", path
    )

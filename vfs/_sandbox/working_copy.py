"""Keeps a sandbox's folder equal to what one conversation may see. Only what changed is sent."""

import shlex
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from vfs._agent.session import AgentSession
from vfs._base import paths
from vfs._files.draft import Draft, visible
from vfs._files.heads import Heads, heads_of
from vfs._files.mounts import Mounted, MountTable
from vfs._files.trees import MountedTree, Tree, in_batches, read_files
from vfs._merge.folder import digest_of
from vfs._review.pending_tree import PendingTree
from vfs._sandbox.protocol import SandboxFile, SandboxFolder
from vfs.store import EXECUTABLE, NO_CONTENT, Entry

_MOST_FOLLOWED = 1000  # changes to one space; past that, listing its files is quicker
_LONGEST_NAME = 255  # bytes, on every common file system


class _Sent(NamedTuple):
    entry: Entry  # with its content only if history cannot give that again
    digest: str


class WorkingCopy:
    """What one folder was sent. It is replaced once the settings change or something is erased."""

    def __init__(
        self, session: AgentSession, folder: SandboxFolder, exclude: Collection[str]
    ) -> None:
        self.folder = folder
        self.policies = session.settings.effective.policies
        self._exclude = exclude
        self._mounts = session.mounts
        self._sent: dict[str, _Sent] = {}
        self._heads: Heads | None = None
        self._pending: set[str] = set()
        #: Paths at which the folder may differ from memory, though no commit says so.
        self._unsure: set[str] = set()

    @property
    def mounts(self) -> list[Mounted]:
        return [mount for mount in self._mounts if self.includes(mount.path)]

    def includes(self, path: str) -> bool:
        if max(map(len, path.encode().split(b"/"))) > _LONGEST_NAME:
            return False
        return not any(paths.is_at_or_inside(path, folder) for folder in self._exclude)

    def refresh(self, session: AgentSession) -> None:
        heads, base = heads_of(self.mounts), session.base()
        pending: set[str] = set()
        if isinstance(base, PendingTree):
            pending = base.proposed_paths(self.mounts)
        tree = visible(base, session.rules)
        wanted = {
            p for p in (*self._committed_since(heads), *pending, *self._unsure) if self.includes(p)
        }
        now = {p: e for p, e in _stat(tree, wanted) if not e.is_folder}
        deleted = sorted(
            path for path in wanted - now.keys() if path in self._sent or path in self._unsure
        )
        for path in deleted:
            self._sent.pop(path, None)
        outdated = [
            path for path in sorted(now) if path in self._unsure or not self._has(now[path])
        ]
        if deleted or outdated:
            self.folder.update(self._sending(read_files(tree, outdated)), deleted)
        self._heads, self._pending, self._unsure = heads, pending, set()

    def preamble(self, session: AgentSession) -> str:
        """Return what a command starts with. It makes the mounts' folders, which may be empty."""
        points = [
            shlex.quote(f".{mount.path}")
            for mount in self.mounts
            if mount.path != paths.ROOT
            and mount.access != "readonly"
            and session.rules.access(mount.path, mount) != "hidden"
        ]
        return "".join(f"[ -e {point} ] || mkdir -p {point}; " for point in points)

    def distrust(self, changed: Iterable[str]) -> None:
        """Have the next refresh put memory's version of these paths in the folder."""
        self._unsure.update(changed)

    def found(self, files: Iterable[Entry]) -> None:
        """Note that the folder has these, so that they are not sent back once memory has them."""
        for entry in files:
            self._sent[entry.path] = _Sent(entry, digest_of(entry.content))
            self._pending.add(entry.path)

    def lost(self, gone: Iterable[str]) -> None:
        """Note that the folder lacks these, so that they are sent again if memory keeps them."""
        for path in gone:
            self._sent.pop(path, None)
            self._pending.add(path)

    def is_known(self, path: str) -> bool:
        return path in self._sent

    def is_as_sent(self, entry: Entry) -> bool:
        if (sent := self._sent.get(entry.path)) is None:
            return False
        return sent.entry.kind == entry.kind and sent.digest == digest_of(entry.content)

    def base_of(self, draft: Draft, path: str) -> Entry | None:
        """Return the file as the command found it, if it was there and can still be had."""
        if (sent := self._sent.get(path)) is None:
            return None
        entry, now = sent.entry, draft.entry(path)
        if len(entry.content) == entry.size:
            return entry
        if now and digest_of(now.content) == sent.digest:
            return entry._replace(content=now.content)
        mount = self._mounts.require(path)
        content = mount.store.read_version(mount.space, mount.inner(path), entry.version)
        return None if content is None else entry._replace(content=content)

    def _committed_since(self, heads: Heads) -> Iterator[str]:
        """Yield the paths that commits, or decisions on its proposals, may have changed."""
        yield from self._pending
        for mount in self.mounts:
            then = self._heads.get(mount) if self._heads else None
            if heads.get(mount) == then:
                continue
            store, space = mount.store, mount.space
            log = then and store.log(
                space, mount.folder, recursive=True, above=then.version, limit=_MOST_FOLLOWED
            )
            if log is not None and len(log) < _MOST_FOLLOWED:
                yield from (mount.outer(revision.path) for revision in log)
            else:
                alone = MountedTree(MountTable({paths.ROOT: None, mount.path: mount}))
                yield from (entry.path for entry in alone.scan(mount.path, recursive=True))
                yield from (path for path in self._sent if self._mounts.find(path) == mount)

    def _has(self, entry: Entry) -> bool:
        """A proposed file has no version, so it is compared when it is read."""
        sent = self._sent.get(entry.path)
        return bool(
            sent
            and entry.version
            and (sent.entry.version, sent.entry.at) == (entry.version, entry.at)
        )

    def _sending(self, files: Iterable[Entry]) -> Iterator[SandboxFile]:
        for entry in files:
            is_needed = entry.path in self._unsure or not self.is_as_sent(entry)
            kept = entry._replace(content=b"") if entry.version else entry
            self._sent[entry.path] = _Sent(kept, digest_of(entry.content))
            if is_needed:
                yield SandboxFile(entry.path, entry.content, entry.kind == EXECUTABLE)


def _stat(tree: Tree, wanted: Iterable[str]) -> Iterator[tuple[str, Entry]]:
    for batch in in_batches(wanted, 2000):
        yield from tree.read(batch, NO_CONTENT).items()

"""What was changed in a synced folder since the last sync, as changes that are safe to merge."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from vfs._base import paths
from vfs._base.ids import digest
from vfs._files.draft import Draft
from vfs._merge import changes, erased, outlines
from vfs._merge.changes import FileChange
from vfs._merge.folder import digest_of
from vfs._merge.sync_pair import Pair
from vfs._merge.sync_state import DIGEST, KIND, VERSION
from vfs._merge.trees import Unmerged, is_file
from vfs._text import lines
from vfs.store import FOLDER, Entry

_MOST_VERSIONS_TRIED = 20
_GONE_FROM_HISTORY = (
    "It was erased from memory, or deleted so long ago that history has dropped it. "
    "Delete it from the folder, or to send it as a new file, give it another name."
)


class Incoming:
    """The folder's changes, worked out against one draft."""

    def __init__(self, draft: Draft, pair: Pair) -> None:
        self._draft, self._pair = draft, pair
        self._mount, self._folder, self._state = pair.mount, pair.folder, pair.state
        self._texts = erased.ErasedTexts()
        self.changes: list[FileChange] = []
        self.refused: list[Unmerged] = []
        #: The paths from which a redacted text was taken out.
        self.cleaned: list[str] = []

    def gather(self, changed: Mapping[str, Entry | None], *, after_erasure: bool) -> None:
        """`changed` has each file that differs from the last sync, or `None` if it is gone."""
        draft, known = self._draft, self._state.files
        draft.load_for_writing(changed)
        if after_erasure:
            self._look_for_erasures(changed)
        base: dict[str, Entry] = {}
        for path in changed.keys() & known.keys():
            if old := self._outlined_base(path, changed[path]) or self._base_of(path):
                base[path] = old
        new = {path: entry for path, entry in changed.items() if entry}
        for change in changes.between(base, new):
            if cause := self._why_not(change):
                self.refused.append(Unmerged(change.path, change, cause))
            else:
                self.changes.append(self._as_meant(change))
        self._state.erased_spans.update((digest(a), b) for a, b in self._texts.lines.items())
        safe = [self._texts.without(change) for change in self.changes]
        self.cleaned = [b.path for a, b in zip(self.changes, safe, strict=True) if a.new != b.new]
        gone = [path for path, entry in changed.items() if entry is None]
        self.changes = sorted([*safe, *self._folders_gone(gone)], key=lambda change: change.path)

    def over_ours(self, conflict: Unmerged) -> FileChange:
        """Return the change that puts the folder's version in the place of memory's."""
        ours, new = self._draft.entry(conflict.path), conflict.change.new
        if ours and new:
            self._texts.learn(ours.content, new.content)
        change = FileChange(conflict.path, ours, new)
        return change._replace(new=self._texts.without(change).new)

    def _as_meant(self, change: FileChange) -> FileChange:
        """Leave out the differences that come only from what a folder cannot express."""
        old, new, ours = change.old, change.new, self._draft.entry(change.path)
        if new and old and new.kind != old.kind and not self._folder.keeps_modes:
            return change._replace(new=new._replace(kind=old.kind))
        if new and not old and ours and ours.is_folder and self._draft.is_empty(ours.path):
            return change._replace(old=ours)
        return change

    def _outlined_base(self, path: str, new: Entry | None) -> Entry | None:
        synced, ours = self._state.files[path], self._draft.entry(path)
        if synced[VERSION] or (outline := self._state.outlines.get(synced[DIGEST])) is None:
            return None
        if not self._has_history(path):
            return None
        if ours and new:
            self._texts.learn(ours.content, new.content)
        content = outlines.filled(outline, (side.content for side in (ours, new) if side))
        return Entry(path, synced[KIND], len(content), content=content)

    def _base_of(self, path: str) -> Entry | None:
        """Return the file as both sides last had it, less any redaction, if it is still kept."""
        synced, ours, mount = self._state.files[path], self._draft.entry(path), self._mount
        inner, content = mount.inner(path), None
        if ours and is_file(ours) and digest_of(ours.content) == synced[DIGEST]:
            content = ours.content
        elif synced[VERSION]:
            content = mount.store.read_version(mount.space, inner, synced[VERSION])
        else:
            log = mount.store.log(mount.space, inner, limit=_MOST_VERSIONS_TRIED)
            kept = (mount.store.read_version(mount.space, inner, each.version) for each in log)
            content = next((c for c in kept if c and digest_of(c) == synced[DIGEST]), None)
        return None if content is None else Entry(path, synced[KIND], len(content), content=content)

    def _look_for_erasures(self, changed: Mapping[str, Entry | None]) -> None:
        """The files that did not change show what was erased, which others may have copied."""
        draft, known = self._draft, self._state.files
        now = {entry.path: entry.version for entry in draft.view.scan(paths.ROOT, recursive=True)}
        gone = set(self._state.erased_files)
        then, head = self._state.head, self._pair.head()
        # Erasing and pruning both leave a file with no history. Only a lone pruning is told apart.
        is_only_pruned = (
            head.erasures == then.erasures + 1
            and head.pruned_before != then.pruned_before
            and not self._pair.was_purged()
        )
        for path, synced in list(known.items()):
            if now.get(path) == synced[VERSION]:
                continue
            if (old := self._base_of(path)) is None:
                if path in now or self._has_history(path):
                    continue
                if not is_only_pruned:
                    gone.add(synced[DIGEST])
                elif changed.get(path):
                    del known[path]  # An edit beats a delete, so it comes in as a new file.
            elif path not in changed and not self._folder.is_skipped(path):
                with suppress(OSError):
                    self._texts.learn(old.content, self._folder.peek(path))
        self._state.erased_files = sorted(gone)

    def _why_not(self, change: FileChange) -> str | None:
        old, new, known = change.old, change.new, self._state.files
        if new is None:
            return None
        if digest_of(new.content) in self._state.erased_files and new.size:
            return "It is a copy of a file that was erased from memory, or pruned from its history."
        if old is None and change.path in known and not self._has_history(change.path):
            return _GONE_FROM_HISTORY
        for line in lines.lines_of(new.content) if self._state.erased_spans else ():
            if spans := self._state.erased_spans.get(digest(line)):
                self._texts.learn_spans(line, spans)
        is_redacted = old and digest_of(old.content) != known[old.path][DIGEST]
        if old and is_redacted and not self._texts.learn(old.content, new.content):
            return erased.UNCLEAR
        return None

    def _has_history(self, path: str) -> bool:
        return bool(self._mount.store.log(self._mount.space, self._mount.inner(path), limit=1))

    def _folders_gone(self, files: list[str]) -> Iterator[FileChange]:
        for path in {folder for file in files for folder in paths.ancestors(file)}:
            if paths.is_inside(path, self._folder.top) and not self._folder.has_folder(path):
                yield FileChange(path, Entry(path, FOLDER), None)

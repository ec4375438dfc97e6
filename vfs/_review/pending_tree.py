"""The files as one conversation sees them: what is committed, with its own proposals on top."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from vfs._base import paths
from vfs._files.draft import RaceError
from vfs._files.mounts import Mounted, MountTable
from vfs._files.trees import NO_HINT, Hint, Span, Tree, overlaid, within
from vfs._review import storage
from vfs._review.rebase import rebase
from vfs._review.storage import Edit, StoredProposal
from vfs._text.literals import Needles
from vfs.store import ABSENT, FOLDER, NO_CONTENT, WHOLE, Author, Entry, Store
from vfs.store._requests import Later, later


@dataclass(eq=False)
class _Proposal:
    mount: Mounted
    record: StoredProposal
    files: list["_File"] = field(default_factory=list)

    def ask(self, span: Span) -> Later[Entry]:
        """Note a read of its record, which must still be at the same version."""
        found = later(self.mount.store, Store.read, self.mount.space, [self.record.key], span)

        def unchanged() -> Entry:
            if [entry.version for entry in found()] != [self.record.version]:
                raise proposals_changed()
            return found()[0]

        return unchanged


@dataclass(eq=False)
class _File:
    """One edit, whose content may be cut short."""

    proposal: _Proposal
    path: str  # in the workspace
    edit: Edit
    offset: int  # of the new content in the record
    is_checked: bool = False  # against the committed file, and rebased on that if need be
    conflicts: bool = False


class PendingTree(Tree):
    """Good for one operation.

    The start of each proposal comes in the same request as the first look at its mount. The rest is
    fetched only to show it, or to merge it with a file that has changed since.
    """

    def __init__(self, committed: Tree, mounts: MountTable, author: Author) -> None:
        self._committed, self._mounts, self._author = committed, mounts, author
        self._is_inconsistent = False
        self._forget()

    def read(self, wanted: Collection[str], span: Span = WHOLE) -> dict[str, Entry]:
        while True:
            try:
                return self._read(wanted, span)
            except RaceError:
                self._is_inconsistent = True
                self._forget()

    def scan(self, folder: str, *, recursive: bool, hint: Hint = NO_HINT) -> Iterator[Entry]:
        asked = self._ask(mount for mount, _ in self._mounts.covering(folder))
        below = self._committed.scan(folder, recursive=recursive, hint=hint)
        self._take_in(asked)
        own = within({*self._files, *self._folders}, folder, recursive)
        found = self.read(own, NO_CONTENT)
        return overlaid(below, {path: found.get(path) for path in own})

    def candidates(self, folder: str, needles: Needles) -> Sequence[str]:
        asked = self._ask(mount for mount, _ in self._mounts.covering(folder))
        below = self._committed.candidates(folder, needles)
        self._take_in(asked)
        own = within(self._files, folder, recursive=True)
        return sorted({*below, *own}) if own else below

    def proposed_paths(self, mounts: Iterable[Mounted]) -> set[str]:
        """Return the paths proposed in those mounts, and in any that were looked at before."""
        self._take_in(self._ask(mounts))
        return set(self._files)

    def proposals(self, mount: Mounted) -> list[StoredProposal]:
        """Return those that a draft builds on, oldest first. Their content may be cut short."""
        if self._is_inconsistent:
            raise proposals_changed()
        self._take_in(self._ask([mount]))
        return [proposal.record for proposal in self._proposals[mount.path]]

    def whole(self, mount: Mounted, chosen: Sequence[StoredProposal]) -> list[StoredProposal]:
        """Return some of `proposals` in full, with each edit brought up to date if it can be."""
        keys = {record.key for record in chosen}
        own = [proposal for proposal in self._proposals[mount.path] if proposal.record.key in keys]
        files = [file for proposal in own for file in proposal.files]
        _complete(files)
        unchecked = [file.path for file in files if not file.is_checked]
        self._check(files, self._committed.read(unchecked, NO_CONTENT))
        return [replace(p.record, edits=tuple(file.edit for file in p.files)) for p in own]

    def proposal_for(self, path: str) -> StoredProposal | None:
        self._take_in(self._ask(filter(None, [self._mounts.find(path)])))
        return file.proposal.record if (file := self._files.get(path)) else None

    def has_conflict(self, path: str) -> bool:
        self.stat(path)
        return path in self._files and self._files[path].conflicts

    def _forget(self) -> None:
        self._proposals: dict[str, list[_Proposal]] = {}  # by mount point
        self._files: dict[str, _File] = {}
        self._folders: dict[str, Entry] = {}  # above proposed files, whether or not they are stored

    def _ask(self, mounts: Iterable[Mounted]) -> dict[Mounted, Later[list[StoredProposal]]]:
        """Proposals are asked for before files, so that an approval in between hides neither."""
        return {
            mount: storage.pending_of(mount, self._author) if mount.may_hold_proposals else list
            for mount in {m.path: m for m in mounts if m.path not in self._proposals}.values()
        }

    def _take_in(self, asked: Mapping[Mounted, Later[list[StoredProposal]]]) -> None:
        for mount, found in asked.items():
            own = [_Proposal(mount, r) for r in sorted(found(), key=lambda record: record.at)]
            self._proposals[mount.path] = own
            for proposal in own:
                record = proposal.record
                for edit, offset in zip(record.edits, storage.offsets(record), strict=True):
                    path = mount.outer(edit.path)
                    self._files[path] = file = _File(proposal, path, edit, offset)
                    proposal.files.append(file)
                    for folder in paths.ancestors(path) if edit.new else ():
                        self._folders.setdefault(folder, Entry(folder, FOLDER, at=record.at))

    def _read(self, wanted: Collection[str], span: Span) -> dict[str, Entry]:
        may_differ = (path for path in wanted if path not in self._mounts.fixed)
        asked = self._ask(filter(None, map(self._mounts.find, may_differ)))
        unknown = [p for p in wanted if p not in self._files or not self._files[p].is_checked]
        found = self._committed.read(unknown, span)
        self._take_in(asked)
        if not self._files:
            return found
        own = [self._files[path] for path in wanted if path in self._files]
        self._check(own, found)
        for file in own:
            found.pop(file.path, None)
        found |= _new_entries(own, span)
        return {path: self._folders[path] for path in wanted if path in self._folders} | found

    def _check(self, files: Sequence[_File], committed: Mapping[str, Entry]) -> None:
        """Rebase the edits whose files have changed. `committed` need have no content."""
        moved = [f for f in files if not (f.is_checked or _is_on(f.edit, committed.get(f.path)))]
        _complete(moved)
        cut = [f.path for f in moved if storage.is_cut(committed.get(f.path))]
        current = {p: e for p, e in committed.items() if p not in cut} | self._committed.read(cut)
        for file in moved:
            rebased = rebase(file.edit, current.get(file.path))
            file.edit, file.conflicts = rebased or file.edit, rebased is None
        for file in files:
            file.is_checked = True


def proposals_changed() -> RaceError:
    return RaceError("This conversation's proposals changed in the meantime.")


def _is_on(edit: Edit, current: Entry | None) -> bool:
    """Return whether the edit was made to this very version."""
    if edit.old is None or current is None:
        return edit.old is current
    return (edit.old.kind, edit.old.size, edit.old.version) == current[1:4]


def _complete(files: Iterable[_File]) -> None:
    cut = {f.proposal for f in files if storage.is_cut(f.edit.old) or storage.is_cut(f.edit.new)}
    for proposal, stored in [(proposal, proposal.ask(WHOLE)) for proposal in cut]:
        for file, edit in zip(proposal.files, storage.decode(stored()).edits, strict=True):
            if storage.is_cut(file.edit.old) or storage.is_cut(file.edit.new):
                file.edit = edit


def _new_entries(files: Iterable[_File], span: Span) -> dict[str, Entry]:
    """Return that span of each file as proposed, with one read of each record that has more."""
    found: dict[str, Entry] = {}
    missing: dict[_Proposal, dict[str, tuple[int, int]]] = defaultdict(dict)
    for file in files:
        if new := file.edit.new:
            start, end = span[0], min(span[0] + span[1], new.size)
            content = new.content[start:end]
            found[file.path] = new._replace(path=file.path, version=ABSENT, content=content)
            if len(content) < end - start:
                missing[file.proposal][file.path] = file.offset + start, file.offset + end
    asked = []
    for proposal, ranges in missing.items():
        first, last = min(r[0] for r in ranges.values()), max(r[1] for r in ranges.values())
        asked.append((ranges, first, proposal.ask((first, last - first))))
    for ranges, first, stored in asked:
        for path, (start, end) in ranges.items():
            content = stored().content[start - first : end - first]
            found[path] = found[path]._replace(content=content)
    return found

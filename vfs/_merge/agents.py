"""Cloning an agent, and merging one agent's changes into another."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from vfs._base import clock, paths
from vfs._base.ids import digest
from vfs._files import epochs
from vfs._files.draft import Draft
from vfs._files.mounts import Mounted, MountTable
from vfs._files.records import Record
from vfs._files.session import Session
from vfs._files.trees import MountedTree, read_files
from vfs._history.tagging import pin_of
from vfs._merge import bases, changes, copies, erased, proposals
from vfs._merge.bases import Base, Behind, Point
from vfs._merge.changes import FileChange
from vfs._merge.report import MergeReport
from vfs._merge.trees import Merged, Unmerged, is_file, merge_into
from vfs._review.announcements import announce
from vfs._review.storage import StoredProposal
from vfs.errors import AlreadyExistsError, ConfigurationError, InvalidInputError, NotFoundError


class MergeOptions(NamedTuple):
    dry_run: bool
    propose: bool
    reason: str | None


def clone(session: Session, source: Mounted) -> int:
    """Fill the session's empty `/` with what `source` shows, and count the files."""
    refuse_if_erased = epochs.guard([source.live])
    point = _point_of(source)
    tree, target = _tree(source.pinned(point.pin)), session.mounts.require(paths.ROOT)
    if not (entries := list(tree.scan(paths.ROOT, recursive=True))):
        raise _no_files(source)
    files = list(read_files(tree, (entry.path for entry in entries)))

    def plan(draft: Draft) -> None:
        refuse_if_erased(draft)
        if not draft.is_empty(paths.ROOT):
            raise AlreadyExistsError(
                f"The agent {target.space.agent!r} has files. Use a new name, or merge into it."
            )
        draft.put_all([*(entry for entry in entries if entry.is_folder), *files])
        record = bases.record_of(target, source.space)
        bases.save(draft, target, record, Base(point, {}), is_copy=True)

    session.change(plan, copies.clone_reason(source.space))
    return len(files)


def merge_from(
    session: Session, source: Mounted, named_base: Mounted | None, options: MergeOptions
) -> MergeReport:
    session.refuse_in_transaction("merge_from")
    target = session.mounts.require(paths.ROOT)
    if target.past:
        target.past.refuse()
    if target.space == source.space:
        raise InvalidInputError("An agent cannot be merged into itself. Use restore to go back.")
    merge = _Merge(session, source, named_base, options)
    if options.dry_run:
        return merge.plan(session.draft())[0]
    report, new = session.change(merge.plan, merge.reason).value
    for proposal in new:
        announce(session.settings, target, proposal)
    return report


class _Incoming(NamedTuple):
    change: FileChange
    base: Point


class _Merge:
    def __init__(
        self, session: Session, source: Mounted, named_base: Mounted | None, options: MergeOptions
    ) -> None:
        self._session, self._options, self._source = session, options, source.live
        self._target = session.mounts.require(paths.ROOT)
        self._point = _point_of(source)
        if not self._point.version:
            raise _no_files(source)
        self._named_base = named_base and Base(_point_of(named_base), {})
        self.reason = options.reason or f"Merged from {source.space.agent}"

    def plan(self, draft: Draft) -> tuple[MergeReport, list[StoredProposal]]:
        target, report = self._target, MergeReport()
        draft.sources.update((self._source, target))
        trial = self._session.draft() if self._options.propose else draft
        record = bases.record_of(target, self._source.space)
        incoming = self._incoming(self._named_base or self._recorded_base(record))
        usable, unclear = self._without_erased_text(trial, incoming, report)
        merged = merge_into(trial, usable, self._session.settings.checks)
        merged.refused += unclear
        report._add(merged)

        waiting = [each for each in merged.conflicts if is_file(each.change.new)]
        wanted = [[proposals.edit_of(each, target)] for each in waiting]
        if trial is not draft and (edits := proposals.edits_of(trial, target)):
            wanted.append(edits)
        conversation = copies.merge_conversation(self._source.space)
        author = self._session.author(self.reason)._replace(conversation=conversation)
        ids, new = proposals.replace(draft, target, author, wanted)
        report.proposal_ids = [] if self._options.dry_run else ids

        base = Base(self._point, _left_behind(incoming, merged, waiting, ids))
        bases.save(draft, target, record, base, **({"is_copy": True} if self._is_adopted() else {}))
        if not draft.staged:  # A reason on records alone would be out of a redaction's reach.
            draft.author = draft.author._replace(reason=None)
        return report, new

    def _is_adopted(self) -> bool:
        """Return whether the target is a clone that was made before clones were recorded."""
        return bool(self._named_base and _cloned_at(self._target, self._source))

    def _recorded_base(self, own: Record) -> Base:
        source, target = self._source, self._target
        theirs = bases.record_of(source, target.space)
        keeper, record = (source, theirs) if theirs.at > own.at else (target, own)
        if not record.version:
            raise self._no_base("have no recorded base")
        base = bases.decode(record)
        owner = self._owner(base.point)
        if owner.store.purged_at(owner.space) >= base.point.at > 0:
            raise self._no_base("have no base left, since one of them was purged")
        if keeper is source and self._point.at < record.at and self._point != _point_of(source):
            raise InvalidInputError(
                f"That state of {source.space.agent!r} is older than its last merge from this "
                "agent, so merging it would undo work. Choose a later one."
            )
        statuses = {
            each: proposals.status_of(keeper, each)
            for each in {behind.proposal for behind in base.behind.values()}
            if each
        }
        unsettled = {
            key: behind
            for key, behind in base.behind.items()
            if (status := statuses.get(behind.proposal or "")) != "approved"
            and not (behind.is_conflict and status == "rejected")
        }
        return Base(base.point, unsettled)

    def _no_base(self, problem: str) -> ConfigurationError:
        source, target = self._source, self._target
        at = _cloned_at(target, source) or _cloned_at(source, target)
        hint = f" The clone was made at {clock.to_datetime(at).isoformat()}." if at else ""
        return ConfigurationError(
            f"The agents {source.space.agent!r} and {target.space.agent!r} {problem}. Name as the "
            f"base a time or tag at which {source.space.agent!r} had what both began with.{hint}"
        )

    def _owner(self, point: Point) -> Mounted:
        return self._source if point.of == self._source.space.digest() else self._target

    def _incoming(self, base: Base) -> list[_Incoming]:
        """Return what the source has changed, each file since its own base."""
        found, theirs = [], self._source.pinned(self._point.pin)
        for point in {base.point, *(each.base for each in base.behind.values())}:
            then = self._owner(point).pinned(point.pin)
            for change in _changes(then, theirs, epochs.current(then), epochs.current(theirs)):
                known = (base.behind.get(digest(path)) for path in (change.source, change.path))
                if next((each.base for each in known if each), base.point) == point:
                    found.append(_Incoming(change, point))
        return sorted(found, key=lambda each: each.change.path)

    def _without_erased_text(
        self, draft: Draft, incoming: Sequence[_Incoming], report: MergeReport
    ) -> tuple[list[FileChange], list[Unmerged]]:
        """Return the changes that are safe to merge, and those that may hold a redacted text."""
        texts, unclear = erased.ErasedTexts(), []
        head = self._target.store.describe(self._target.space)
        if head and head.erasures:
            draft.load([each.change.source for each in incoming])
            for change, point in incoming:
                if not (change.old and change.new):
                    continue
                if ours := draft.entry(change.source):
                    texts.learn(ours.content, change.old.content)
                is_redacted = self._owner(point) is self._target and point.erasures != head.erasures
                if is_redacted and not texts.learn(change.old.content, change.new.content):
                    unclear.append(Unmerged(change.path, change, erased.UNCLEAR))
        left_out = {each.path for each in unclear}
        usable = []
        for change in (each.change for each in incoming if each.change.path not in left_out):
            usable.append(safe := texts.without(change))
            if safe.new != change.new:
                report.notes[change.path] = erased.LEFT_OUT
        return usable, unclear


def _left_behind(
    incoming: Sequence[_Incoming], merged: Merged, waiting: Sequence[Unmerged], ids: Sequence[str]
) -> dict[str, Behind]:
    """`ids` has a proposal for each conflict that is waiting, and then perhaps one for the rest."""
    of_conflict = {each.change.path: id for each, id in zip(waiting, ids, strict=False)}
    refused = {each.change.path for each in merged.refused}
    behind = {}
    for change, point in incoming:
        if change.path in of_conflict:
            own = Behind(point, of_conflict[change.path], is_conflict=True)
        elif change.path in refused:
            own = Behind(point)
        elif len(ids) > len(waiting):
            own = Behind(point, ids[-1])
        else:
            continue
        behind[digest(change.path)] = behind[digest(change.source)] = own
    return behind


@functools.lru_cache(maxsize=4)
def _changes(base: Mounted, theirs: Mounted, *epochs_of_both: int) -> Sequence[FileChange]:
    """Return what changed since the base. It is cached, as a template's copies all ask for it."""
    old, new = (
        {e.path: e for e in _tree(m).scan(paths.ROOT, recursive=True)} for m in (base, theirs)
    )
    moves: Mapping[str, str] = {}
    if base.space == theirs.space:
        for path in [path for path, entry in old.items() if new.get(path) == entry]:
            del old[path], new[path]
        moves = _moves(theirs, above=pin_of(base).version or 0)
    for mount, entries in ((base, old), (theirs, new)):
        entries.update((file.path, file) for file in read_files(_tree(mount), list(entries)))
    return changes.between(old, new, moves)


def _moves(mount: Mounted, above: int) -> dict[str, str]:
    """Return where each file that was moved after that version ended up."""
    origins: dict[str, str] = {}
    for revision in reversed(mount.store.log(mount.space, paths.ROOT, recursive=True, above=above)):
        if revision.action == "move" and revision.other_path:
            origins[revision.path] = origins.pop(revision.other_path, revision.other_path)
    return {origin: path for path, origin in origins.items()}


def _point_of(mount: Mounted) -> Point:
    pin, head = pin_of(mount), mount.live.store.describe(mount.space)
    return Point(mount.space.digest(), pin.at, pin.version or 0, head.erasures if head else 0)


def _cloned_at(copy: Mounted, source: Mounted) -> int | None:
    return copies.unrecorded_clone_time(copy, source.space)


def _tree(mount: Mounted) -> MountedTree:
    return MountedTree(MountTable({paths.ROOT: mount}))


def _no_files(source: Mounted) -> NotFoundError:
    return NotFoundError(f"The agent {source.space.agent!r} of {source.space.org!r} has no files.")

"""The one three-way merge of trees: it stages another side's changes on a draft.

It loses nothing. An edit beats a delete. A file that cannot be merged stays as it is and holds up
no other, and the caller decides where the other side's version waits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vfs._base import paths
from vfs._files.draft import Draft, is_same
from vfs._files.format_checks import problems_in_draft
from vfs._history import renames
from vfs._merge.changes import FileChange
from vfs._text.merge import has_marks, merge
from vfs.errors import (
    AccessDeniedError,
    AlreadyExistsError,
    FormatError,
    InvalidInputError,
    IsAFolderError,
    NotAFolderError,
)
from vfs.formats._checks import CustomChecks
from vfs.formats._problems import errors_in
from vfs.store import EXECUTABLE, Entry

_NAME_CLASHES = (AlreadyExistsError, IsAFolderError, NotAFolderError)


class Unmerged(NamedTuple):
    """A change that was left out. `path` is where its file is on our side."""

    path: str
    change: FileChange
    cause: str
    is_name_taken: bool = False  # by a file or folder that has nothing to do with the change


@dataclass
class Merged:
    written: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    #: Files that the other side deleted, and that stay because ours had edited them.
    kept: list[str] = field(default_factory=list)
    #: Changes that are sound by themselves, but clash with ours.
    conflicts: list[Unmerged] = field(default_factory=list)
    #: Changes that a rule, a limit or a check would refuse in any case.
    refused: list[Unmerged] = field(default_factory=list)


class _ClashError(Exception):
    pass


def merge_into(draft: Draft, changes: Sequence[FileChange], checks: CustomChecks) -> Merged:
    """Stage the changes, which name the draft's paths. The draft must not be a transaction's."""
    draft.load_for_writing({path for c in changes for path in (c.path, c.source)})
    merger = _Merger(draft, checks)
    # Files go before their folders, and both before whatever takes their names.
    files = [c._replace(new=None) for c in changes if is_file(c.old) and not is_file(c.new)]
    folders = [c._replace(new=None) for c in changes if c.old and c.old.is_folder]
    arrivals = [
        c if is_file(c.old) and is_file(c.new) else c._replace(old=None) for c in changes if c.new
    ]
    moves = [change for change in arrivals if change.source != change.path]
    others = [change for change in arrivals if change.source == change.path]
    for change in (*files, *moves, *reversed(folders), *others):
        merger.take(change)
    merger.merged.written.sort()
    merger.merged.deleted.sort()
    return merger.merged


def is_file(entry: Entry | None) -> bool:
    return entry is not None and not entry.is_folder


class _Merger:
    def __init__(self, draft: Draft, checks: CustomChecks) -> None:
        self.merged = Merged()
        self._draft, self._checks = draft, checks

    def take(self, change: FileChange) -> None:
        here = self._where_now(change)
        # Where both sides renamed a file, our name stands.
        target = change.path if here == change.source else here
        try:
            with self._draft.all_or_nothing():
                if change.new is None:
                    self._delete(here, change)
                elif change.new.is_folder:
                    self._draft.mkdir(target)
                else:
                    self._write(here, target, change.old, change.new)
        except _ClashError as error:
            is_here = is_file(self._draft.entry(here))
            self.merged.conflicts.append(Unmerged(here if is_here else target, change, str(error)))
        except _NAME_CLASHES as error:
            self.merged.conflicts.append(Unmerged(target, change, str(error), is_name_taken=True))
        except (AccessDeniedError, InvalidInputError) as error:
            self.merged.refused.append(Unmerged(target, change, str(error)))

    def _where_now(self, change: FileChange) -> str:
        """Return the path to which our side has moved the file, or else its path in the base."""
        draft, source = self._draft, change.source
        if not is_file(change.old) or draft.entry(source) or source in draft.staged:
            return source
        if (mount := draft.mounts.find(source)) is None:
            return source
        last = mount.store.log(mount.space, mount.inner(source), limit=2)
        if len(last) < 2 or last[0].other_path is None or not last[1].leaves_file:
            return source
        *_, now = renames.onwards(draft.mounts, renames.span_of(mount, last[1]))
        return now.path if now.end is None and is_file(draft.entry(now.path)) else source

    def _delete(self, path: str, change: FileChange) -> None:
        draft = self._draft
        if (ours := draft.entry(path)) is None or path in draft.mounts.fixed:
            return
        if not is_same(ours, change.old):
            self.merged.kept += [path] * is_file(ours)
        elif not ours.is_folder:
            draft.remove(path)
            self.merged.deleted.append(path)
        elif draft.is_empty(path):
            draft.remove(path)

    def _write(self, here: str, target: str, old: Entry | None, new: Entry) -> None:
        draft = self._draft
        ours = draft.entry(here)
        if not is_file(ours) and is_same(old, new):
            return  # They only renamed what we deleted.
        if not is_file(ours) and is_same(ours := draft.entry(here := target), None):
            result = new
        else:
            assert ours is not None
            result = _combined(here, old, ours, new)
        if here == target and is_same(result, ours):
            return
        if has_marks(new.content) and not any(e and has_marks(e.content) for e in (old, ours)):
            raise FormatError(f"{target} has conflict marks. Keep one side of each.")
        if here != target:
            if is_same(draft.entry(target), result):
                draft.remove(here)
            else:
                draft.move(here, target)
        self._put_checked(target, new)
        if result is not new:
            try:
                self._put_checked(target, result)
            except FormatError as error:
                raise _ClashError(f"Together, the two changes would break it. {error}") from None
        self.merged.written.append(target)
        self.merged.deleted += [here] * (here != target)

    def _put_checked(self, path: str, entry: Entry) -> None:
        self._draft.put(paths.within_limits(path), entry.content, kind=entry.kind)
        if errors := errors_in(problems_in_draft(self._draft, [path], self._checks)):
            raise FormatError(" ".join(map(str, errors)), errors)


def _combined(path: str, old: Entry | None, ours: Entry, theirs: Entry) -> Entry:
    if is_same(ours, old) or is_same(ours, theirs):
        return theirs
    if ours.is_folder:
        raise _ClashError(f"{path} is a folder on one side and a file on the other.")
    if old is None:
        if _with_lf(ours.content) != _with_lf(theirs.content):
            raise _ClashError(f"Both sides created {path}, with different content.")
        return ours._replace(kind=theirs.kind) if theirs.kind == EXECUTABLE else ours
    if (content := _merged_text(old.content, ours.content, theirs.content)) is None:
        raise _ClashError(f"Both sides changed the same lines of {path}.")
    kind = ours.kind if old.kind == theirs.kind else theirs.kind
    return theirs._replace(kind=kind, size=len(content), content=content)


def _merged_text(*sides: bytes) -> bytes | None:
    """A side that changed every line's ending, as git can, has not thereby edited each line."""
    plain = [_with_lf(side) for side in sides]
    was_crlf, *is_crlf = (lf != side for lf, side in zip(plain, sides, strict=True))
    is_one_sided = sides[0] in sides[1:] or sides[1] == sides[2]
    if is_one_sided or is_crlf == [was_crlf] * 2 or any(b"\r\n" in side for side in plain):
        return merge(*sides)
    merged = merge(*plain)
    return merged if merged is None or was_crlf else merged.replace(b"\n", b"\r\n")


def _with_lf(content: bytes) -> bytes:
    """Convert a text all of whose lines end with CRLF, and leave anything else as it is."""
    is_crlf = 0 not in content and content.count(b"\n") == content.count(b"\r\n")
    return content.replace(b"\r\n", b"\n") if is_crlf else content

"""Taking back all that one conversation changed, and keeping what others did since."""

from collections import defaultdict
from itertools import groupby, takewhile

from vfs._base import paths
from vfs._files.batches import Outcome
from vfs._files.draft import Draft, is_same
from vfs._files.mounts import Mounted
from vfs._files.session import Session
from vfs._history import renames
from vfs._history.restore import state_after, state_before
from vfs._history.versions import Version, describe, is_agents
from vfs._text.merge import merge
from vfs.errors import ConflictError, NotFoundError
from vfs.store import FOLDER, Author, Entry, Revision

#: One file, whatever its name: the name that it had last, and the version that ended it there.
_Identity = tuple[str, int | None]


def revert(session: Session, conversation: str, reason: str | None) -> Outcome[None]:
    """The revert is recorded in the conversation, so that a second one stops where it began."""
    session.refuse_in_transaction("revert")
    author = session.author(reason or "Reverted this conversation")
    author = author._replace(conversation=conversation)

    def plan(draft: Draft) -> None:
        logs = {mount: _log_of(mount, author) for mount in session.mounts}
        if not any(logs.values()):
            raise NotFoundError(
                f"Conversation {conversation!r} changed nothing here, or that history was pruned. "
                "An id belongs to one org, agent and user, so check those too."
            )
        commits = [
            (mount, list(commit))
            for mount, log in logs.items()
            for _, commit in groupby(takewhile(is_agents, log), key=lambda r: r.version)
        ]
        undo = _Undo(draft)
        for mount, commit in sorted(commits, key=lambda each: each[1][0].at, reverse=True):
            undo.commit(mount, commit)

    return session.change_as(author, plan)


def changes_by(session: Session, conversation: str) -> list[Version]:
    """Return what the conversation did to files, and any undoing of it, newest first."""
    author = session.author()._replace(conversation=conversation)
    found = (
        describe(session.settings, mount, revision)
        for mount in session.mounts
        for revision in _log_of(mount, author)
        if revision.kind != FOLDER
    )
    return sorted(found, key=lambda version: version.at, reverse=True)


def _log_of(mount: Mounted, by: Author) -> list[Revision]:
    if mount.space.scope == "conversations":
        return []
    log = mount.store.log(mount.space, paths.ROOT, recursive=True, conversation=by.conversation)
    owner = (by.org, by.agent, by.user)
    return [r for r in log if (r.author.org, r.author.agent, r.author.user) == owner]


class _Undo:
    """Undoes commits, newest first, keeping track of where that leaves each file."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._places: dict[_Identity, str | None] = {}
        #: By path: the versions of each span that was followed, and the file that it is of.
        self._spans: dict[tuple[Mounted, str], dict[range, _Identity]] = defaultdict(dict)
        #: By path: the version before the last change that was taken back, and its content.
        self._earlier: dict[tuple[Mounted, str], tuple[int, Entry]] = {}

    def commit(self, mount: Mounted, revisions: list[Revision]) -> None:
        moves = [revision for revision in revisions if revision.action == "move"]
        sources = {revision.other_path for revision in moves}
        # All that it moved is lifted out first, since one commit can swap two names.
        lifted = [self._lift(mount, revision) for revision in moves]
        for revision in reversed(revisions):
            if revision.action not in ("move", "delete"):
                self._take_back(mount, revision)
        for revision in revisions:
            if revision.action in ("delete", "move", "create") and revision.path not in sources:
                self._bring_back(mount, revision)
        for identity, file, stored_at in filter(None, lifted):
            self._put(identity, file)
            if stored_at not in (None, file.path):
                self._draft.origins[file.path] = str(stored_at)

    def _locate(self, mount: Mounted, revision: Revision) -> tuple[_Identity, str | None]:
        spans = self._spans[mount, revision.path]
        identity = next((its for span, its in spans.items() if revision.version in span), None)
        if identity is None:
            own = renames.span_of(mount, revision)
            *_, final = renames.onwards(self._draft.mounts, own)
            identity = (final.path, final.end and final.end.version)
            spans[range(own.first.version, own.last.version + 1)] = identity
        path, end = identity
        return identity, self._places.get(identity, None if end else path)

    def _sides(self, mount: Mounted, revision: Revision) -> tuple[Entry | None, Entry | None]:
        """Return the file after a change and before it. A run of appends is read only once."""
        version, known = self._earlier.get((mount, revision.path), (None, None))
        after = known if version == revision.version else state_after(mount, revision)
        if revision.action == "create":
            return after, None
        if revision.action == "append" and after:
            for last in mount.store.log(
                mount.space, revision.path, below=revision.version, limit=1
            ):
                start = after.content[: last.size]
                before = after._replace(kind=last.kind, size=last.size, content=start)
                self._earlier[mount, revision.path] = last.version, before
                return after, before
        return after, state_before(mount, revision)

    def _lift(self, mount: Mounted, move: Revision) -> tuple[_Identity, Entry, str | None] | None:
        assert move.other_path is not None
        identity, here = self._locate(mount, move)
        if here is None:
            return None
        file = self._draft.file(here)
        left = state_before(mount, move._replace(path=move.other_path, action="delete"))
        content = _merged_back(file, state_after(mount, move), left)  # it may have been edited too
        stored_at = self._draft.origins.get(here, here if self._draft.before[here] else None)
        self._draft.remove(here)
        return (
            identity,
            file._replace(path=mount.outer(move.other_path), content=content),
            stored_at,
        )

    def _take_back(self, mount: Mounted, revision: Revision) -> None:
        draft = self._draft
        if revision.kind == FOLDER:
            folder = draft.entry(path := mount.outer(revision.path))
            if folder and folder.is_folder and draft.is_empty(path):
                draft.remove(path)
            return
        identity, here = self._locate(mount, revision)
        if here is None:
            return
        file, (after, before) = draft.file(here), self._sides(mount, revision)
        if revision.action != "create":
            draft.put(here, _merged_back(file, after, before))
        elif next(renames.backwards(draft.mounts, renames.span_of(mount, revision)), None):
            return  # it came from another space, and undoing its removal there takes it back
        elif is_same(file, after):
            draft.remove(here)
            self._places[identity] = None
        else:
            draft.put(here, _merged_back(file, after, None))

    def _bring_back(self, mount: Mounted, revision: Revision) -> None:
        """Put back what the revision removed or displaced."""
        if (old := state_before(mount, revision)) is None:
            return
        if old.is_folder:
            if (there := self._draft.entry(old.path)) and not there.is_folder:
                raise _conflict(old.path)
            self._draft.mkdir(old.path)
            return
        (last,) = mount.store.log(mount.space, revision.path, below=revision.version, limit=1)
        identity, elsewhere = self._locate(mount, last)
        if elsewhere is not None:
            if not is_same(self._draft.file(elsewhere), old):
                raise _conflict(elsewhere)  # taking it back would show later lines to another owner
            self._draft.remove(elsewhere)
        self._put(identity, old)
        if elsewhere is not None and self._draft.mounts.find(elsewhere) != mount:
            self._draft.origins[old.path] = elsewhere  # so that it is added before it is removed

    def _put(self, identity: _Identity, file: Entry) -> None:
        there = self._draft.entry(file.path)
        if there is not None and not is_same(there, file):
            raise _conflict(file.path)
        self._draft.put(file.path, file.content, kind=file.kind)
        self._places[identity] = file.path


def _merged_back(now: Entry, after: Entry | None, before: Entry | None) -> bytes:
    merged = merge(after.content if after else b"", now.content, before.content if before else b"")
    if merged is None:
        raise _conflict(now.path)
    return merged


def _conflict(path: str) -> ConflictError:
    return ConflictError(
        f"Later changes to {path} overlap the conversation's, so nothing was reverted. "
        "Restore or edit that file first.",
        path,
    )

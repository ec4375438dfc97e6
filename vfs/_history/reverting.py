"""Taking back all that one conversation changed, and keeping what others did since."""

from itertools import groupby

from vfs._base import paths
from vfs._files.draft import Draft, is_same
from vfs._files.mounts import Mounted
from vfs._files.session import Outcome, Session
from vfs._history.restoring import state_after, state_before
from vfs._text.merging import merge
from vfs.errors import ConflictError, NotFoundError
from vfs.store import FOLDER, Entry, Revision


def revert(session: Session, conversation: str, reason: str | None) -> Outcome[None]:
    """The revert is recorded as part of the conversation, so a second one nets to nothing."""
    author = session.author(reason or "Reverted this conversation")
    author = author._replace(conversation=conversation)

    def plan(draft: Draft) -> None:
        found = False
        for mount in session.mounts:
            if mount.space.scope == "conversations":
                continue
            log = mount.store.log(
                mount.space, paths.ROOT, recursive=True, conversation=conversation
            )
            own = [r for r in log if r.author[1:4] == author[1:4]]  # org, agent and user
            for _, commit in groupby(own, key=lambda revision: revision.version):
                _undo_commit(draft, mount, list(commit))
                found = True
        if not found:
            raise NotFoundError(
                f"Conversation {conversation!r} changed nothing here. An id belongs to one org, "
                "agent and user, so check those too."
            )

    return session.change_as(author, plan)


def _undo_commit(draft: Draft, mount: Mounted, revisions: list[Revision]) -> None:
    moved_from = {r.other_path for r in revisions if r.action == "move"}
    # Clear away what the commit made, deepest first, to make room for what it removed.
    for revision in reversed(revisions):
        if revision.action == "move":
            _undo_move(draft, mount, revision)
        elif revision.action != "delete":
            _undo(draft, mount, revision)
    for revision in revisions:
        if revision.action == "delete" and revision.path not in moved_from:
            _undo(draft, mount, revision)


def _undo(draft: Draft, mount: Mounted, revision: Revision) -> None:
    path = mount.outer(revision.path)
    before, after = state_before(mount, revision), state_after(mount, revision)
    now = draft.entry(path)
    if now is None and after is not None and revision.kind != FOLDER:
        path = _whereabouts(mount, revision)
        now = draft.entry(path)
    if is_same(now, before) or (now is None and after is not None):
        return
    if is_same(now, after):
        _put_back(draft, path, now, before)
    elif now is None or after is None:
        raise _conflict(path)
    else:
        _merge_back(draft, path, now, after, before.content if before else b"")


def _put_back(draft: Draft, path: str, now: Entry | None, before: Entry | None) -> None:
    if now is not None and now.is_folder and not draft.is_empty(path):
        if before is not None:
            raise _conflict(path)
        return  # others have put files in the folder that the conversation made
    if now is not None and (before is None or before.is_folder or now.is_folder):
        draft.remove(path)
    if before is not None and before.is_folder:
        draft.mkdir(path)
    elif before is not None:
        draft.put(path, before.content, kind=before.kind)


def _merge_back(draft: Draft, path: str, now: Entry, after: Entry, before: bytes) -> None:
    merged = merge(after.content, now.content, before)
    if merged is None or now.is_folder or after.is_folder:
        raise _conflict(path)
    draft.put(path, merged)


def _undo_move(draft: Draft, mount: Mounted, revision: Revision) -> None:
    assert revision.other_path is not None
    path, origin = mount.outer(revision.path), mount.outer(revision.other_path)
    left = state_before(mount, revision._replace(path=revision.other_path, action="delete"))
    arrived, displaced = state_after(mount, revision), state_before(mount, revision)
    here = path if draft.entry(path) else _whereabouts(mount, revision)
    if here != origin and draft.entry(here) is not None:
        if draft.entry(origin) is not None and not is_same(draft.entry(origin), left):
            raise _conflict(origin)
        draft.move(here, origin, overwrite=True)
        if left is not None and arrived is not None:  # it may have been edited as it moved
            _merge_back(draft, origin, draft.file(origin), arrived, left.content)
    if displaced is not None and draft.entry(path) is None:
        _put_back(draft, path, None, displaced)


def _whereabouts(mount: Mounted, revision: Revision) -> str:
    """Where later moves took the file."""
    path, version = revision.path, revision.version
    while True:
        later = mount.store.log(mount.space, path, above=version)
        gone = next((r for r in reversed(later) if r.action == "delete"), None)
        if gone is None or gone.other_path is None:
            return mount.outer(path)
        path, version = gone.other_path, gone.version


def _conflict(path: str) -> ConflictError:
    return ConflictError(
        f"Later changes to {path} overlap the conversation's, so nothing was reverted. "
        "Restore or edit that file first.",
        path,
    )

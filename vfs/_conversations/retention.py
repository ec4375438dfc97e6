"""Forgetting old conversations."""

from vfs._base import clock, paths
from vfs._conversations import seen_record
from vfs._conversations.archive import by_conversation
from vfs._files import records
from vfs._files.draft import Draft
from vfs._files.mounts import Mounted
from vfs._files.session import Session


def expire(session: Session, cutoff: int) -> int:
    """Erase the conversations, of a space mounted at the root, that were idle since the cutoff."""
    mount = session.mounts.require(paths.ROOT)

    def plan(draft: Draft) -> tuple[int, int]:
        entries = list(draft.view.scan(paths.ROOT, recursive=True))
        groups = by_conversation(entries)
        for record in records.listing(mount, seen_record.FOLDER):
            groups.setdefault(paths.name(record.path), []).append(record)
        idle = [own for own in groups.values() if max(entry.at for entry in own) < cutoff]
        doomed = {entry.path: entry for own in idle for entry in own}
        files = {path for path in doomed if path.startswith("/")}
        with_folders = files | {paths.parent(path) for path in files}
        draft.remove_as_found([entry for entry in entries if entry.path in with_folders])
        for key in doomed.keys() - files:
            records.delete(draft, mount, key, doomed[key].version)
        return len(idle), sum(entry.size for entry in entries)

    expired, size = session.change(plan).value
    # History would still hold their text, or that of a run that was cut short. Pruning for no cause
    # would take commits from the feed, and tell it of an erasure.
    if expired or _keeps_deleted_text(mount, size):
        mount.store.prune(mount.space, clock.now() + 1)
    return expired


def _keeps_deleted_text(mount: Mounted, size_of_files: int) -> bool:
    store, space = mount.store, mount.space
    head = store.describe(space)
    # Transcripts mostly only grow. If they still hold all that was added, the log need not be read.
    if head is None or store.added_bytes(space, 0, head.version) == size_of_files:
        return False
    return any(change.action == "delete" for change in store.log(space, paths.ROOT, recursive=True))

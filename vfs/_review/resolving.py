"""The text that a reviewer starts from when they edit a proposal."""

from vfs._review.queue import Proposal
from vfs._review.rebasing import rebase
from vfs._text import diffs, lines
from vfs.store import ABSENT


def starting_points(proposal: Proposal) -> dict[str, tuple[bytes, int]]:
    """For each file that it writes, the text as approval would leave it, and the version used.

    In a conflict, the text has both sides between marks, as in git.
    """
    found = {}
    for edit in proposal._record.edits if proposal.status == "pending" else ():
        if edit.new is None or edit.new.is_folder:
            continue
        path = proposal._mount.outer(edit.path)
        current = proposal._session.committed.read([path]).get(path)
        if (merged := rebase(edit, current)) and merged.new:
            content = merged.new.content
        else:
            content = _marked(current.content, edit.new.content) if current else edit.new.content
        found[path] = (content, current.version if current else ABSENT)
    return found


def _marked(now: bytes, proposed: bytes) -> bytes:
    ours, theirs = (lines.split_bytes(side.removesuffix(b"\n") + b"\n") for side in (now, proposed))
    parts, done = [], 0
    for hunk in diffs.hunks(ours, theirs):
        parts += [*ours[done : hunk.start], b"<<<<<<< now\n", *ours[hunk.start : hunk.end]]
        parts += [b"=======\n", *theirs[hunk.new_start : hunk.new_end], b">>>>>>> proposed\n"]
        done = hunk.end
    return b"".join([*parts, *ours[done:]])

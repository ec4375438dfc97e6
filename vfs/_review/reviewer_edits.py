"""The text that a reviewer starts from when they edit a proposal."""

from collections.abc import Mapping

from vfs._files.editor_saves import refuse_if_redacted, refuse_marks
from vfs._review.rebase import rebase
from vfs._review.resolution import Answer
from vfs._review.review import Proposal
from vfs._text.merge import marked_whole, merge
from vfs.errors import ConflictError, InvalidInputError
from vfs.store import ABSENT

#: By path, a text and the version of the file that it is based on.
Texts = Mapping[str, tuple[bytes, int]]

_NOTHING_TAKEN = "The files have changed since, and the reviewer kept them as they are."


class OvertakenError(ConflictError):
    """Someone changed lines that the reviewer edited. `texts` has those files, with both sides."""

    def __init__(self, message: str, path: str | None = None, texts: Texts | None = None) -> None:
        super().__init__(message, path)
        self.texts = texts or {}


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
        elif current is None:
            content = edit.new.content
        elif edit.old is None and not any(0 in e.content for e in (current, edit.new)):
            content = marked_whole(current.content, edit.new.content)
        else:
            base = edit.old.content if edit.old else b""
            content = merge(base, current.content, edit.new.content, marked=True) or current.content
        found[path] = (content, current.version if current else ABSENT)
    return found


def approve_edited(
    proposal: Proposal,
    texts: Texts,
    by: str | None = None,
    answers: Mapping[str, Answer] | None = None,
    *,
    is_resolving: bool = False,
) -> Proposal:
    """`texts` are the starting points, once a person has edited them.

    `answers` settle the conflicts that are not about text. If they leave nothing of the proposal,
    it is rejected.
    """
    if not (texts or answers):
        raise InvalidInputError("There is no text to approve.")
    proposed = {file.path: file.new or b"" for file in proposal.files}
    conflicts, current = proposal.conflicts, proposal._session.committed.read(texts)
    for path, (content, _) in texts.items():
        sides = [proposed.get(path, b""), current[path].content if path in current else b""]
        refuse_marks(path, content, sides, is_resolving=is_resolving or path in conflicts)
    if answers and _leaves_nothing(proposal, answers):
        return proposal.reject(_NOTHING_TAKEN, by=by)
    edits = {path: content for path, (content, _) in texts.items()}
    seen = {path: version for path, (_, version) in texts.items()}
    try:
        if answers:
            return proposal._approve(by, edits, seen, answers)
        return proposal.approve(by, edits=edits, seen=seen)
    except ConflictError as error:
        if type(error) is not ConflictError or not (overtaken := _overtaken(proposal, texts)):
            raise
        message = f"Someone changed the same lines of {', '.join(overtaken)} meanwhile."
        raise OvertakenError(message, next(iter(overtaken)), overtaken) from None


def _leaves_nothing(proposal: Proposal, answers: Mapping[str, Answer]) -> bool:
    declined = [q for q in proposal._questions() if answers.get(q.path) == (False, q.version)]
    left_out = {path for question in declined for path in question.paths}
    staying = {file.moved_from for file in proposal.files if file.path in left_out}
    left_out |= {file.path for file in proposal.files if file.new is None and file.path in staying}
    return bool(declined) and all(file.path in left_out for file in proposal.files)


def _overtaken(proposal: Proposal, texts: Texts) -> Texts:
    """Return the texts that clash with a later version of their file, marked and based on it."""
    mount, found = proposal._mount, {}
    for path, now in proposal._session.committed.read(texts).items():
        typed, seen = texts[path]
        if now.version == seen or now.is_folder or now.content == typed:
            continue
        refuse_if_redacted(mount, path, seen)
        if not seen:
            found[path] = (marked_whole(now.content, typed), now.version)
        elif (base := mount.store.read_version(mount.space, mount.inner(path), seen)) is not None:
            marked = merge(base, now.content, typed, marked=True)
            if marked is not None and merge(base, now.content, typed) is None:
                found[path] = (marked, now.version)
    return found


def approve_overwriting(proposal: Proposal) -> Proposal:
    """Approve it, taking the proposed text of each file that no longer merges."""
    conflicts, starts = proposal.conflicts, starting_points(proposal)
    edits = {f.path: f.new for f in proposal.files if f.path in conflicts and f.new is not None}
    return proposal.approve(edits=edits, seen={path: starts[path][1] for path in edits})

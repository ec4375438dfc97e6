"""What the agent's tools do. Results are typed; wording them is the toolkit's job."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from typing import NamedTuple, TypeVar

from vfs._agent import past, slips, suggestions
from vfs._agent.broken_links import BrokenLink, broken_links
from vfs._agent.session import AgentSession
from vfs._audit import bloat
from vfs._base import paths
from vfs._base.ids import as_segment
from vfs._base.limits import check_file_size
from vfs._cards import staleness
from vfs._cards.facts import Fact, Saved
from vfs._context.builder import Context
from vfs._documents import extractors
from vfs._files import glob_grep, texts
from vfs._files.batches import Outcome
from vfs._files.draft import Draft, visible
from vfs._files.format_checks import kind_in
from vfs._files.session import Session
from vfs._files.settings import Settings
from vfs._files.trees import as_file
from vfs._review import storage
from vfs._review.pending_tree import PendingTree
from vfs._review.review import Proposal
from vfs._search.hits import Hits
from vfs._text import edits, lines
from vfs._text.decoding import text_of
from vfs._text.file_text import FileText
from vfs._text.patterns import Pattern
from vfs.errors import AlreadyExistsError, EditError, InvalidInputError, InvalidPathError
from vfs.store import Entry
from vfs.store._requests import Later

T = TypeVar("T")


class Rewrite(NamedTuple):
    path: str
    old: bytes | None
    new: bytes
    replacements: int = 0
    line: int = 0
    remarks: Sequence[str] = ()  # on probable slips in the new text
    unread: Entry | None = None  # the file that it replaced, if the agent had not seen that

    def lost_unread(self) -> list[str]:
        """Return the lines that were dropped without having been read."""
        old = text_of(self.unread.content) if self.unread else None
        return slips.lost_lines(old, text_of(self.new) or "") if old else []


class Replacement(NamedTuple):
    path: str
    old: str
    new: str
    replace_all: bool = False


class Moved(NamedTuple):
    entries: list[Entry]  # under their old names
    destination: str
    broken: list[BrokenLink]


class Deleted(NamedTuple):
    entries: list[Entry]
    broken: list[BrokenLink]


def _file_path(raw: str) -> str:
    if raw.endswith("/"):
        raise InvalidPathError(f"{raw[-200:]!r} names a folder. Add the file's name.")
    return paths.normalize(raw)


def _refuse_extracted(path: str) -> None:
    """Refuse to edit a file that is read through a custom extractor. `edits` refuses the rest."""
    if extractors.custom_for(path):
        raise edits.not_editable(path)


class AgentView:
    def __init__(self, settings: Settings, conversation: str, *, is_new: bool = False) -> None:
        self.session = AgentSession(settings, conversation, is_new=is_new)
        #: The conversations that its cards come from, if not this one.
        self.sources: Sequence[str] = ()
        self.said: Sequence[date] = ()  # the days of their messages

    def context(self, budget: int | None) -> Context:
        return self.session.context(budget)

    def ls(self, path: str) -> Iterator[Entry]:
        return self.session.view().listing(paths.normalize(path))

    def read(self, path: str) -> Entry:
        return self.show(path, lambda file: file)

    def show(self, path: str, present: Callable[[Entry], T]) -> T:
        """The file counts as seen only if `present` succeeds in showing it."""
        path, session = paths.normalize(path), self.session
        if (found := session.view().read([path]).get(path)) is None:
            session.seen.saw(path, None)
        shown = present(file := as_file(path, found))
        session.seen.saw(path, file)
        session.note_use(path, file.version, "read")
        return shown

    def text(self, file: Entry) -> FileText:
        return texts.read(file, lambda path: self.session.mounts.find(path))

    def history(self, path: str, limit: int) -> list[past.PastChange]:
        return past.changes(self.session, paths.normalize(path), limit)

    def old_version(self, path: str, version: int) -> Entry:
        """Return the file as it was. That does not count as having seen it as it is."""
        file = past.file_at(self.session, paths.normalize(path), version)
        self.session.note_use(file.path, version, "read")
        return file

    def committed_content(self, path: str) -> bytes:
        """Return the file without this conversation's proposals, for a framework's prompts."""
        session = self.session
        file = visible(session.committed, session.rules).file(paths.normalize(path))
        session.note_use(file.path, file.version, "context")
        session.seen.downloaded(file.path, file)
        return file.content

    def upload(self, path: str, content: bytes) -> Outcome[Rewrite]:
        """Write a file, unless it has changed since it was downloaded or read."""
        self.session.seen.prepare_upload(_file_path(path))
        return self.write(path, content, None)

    def glob(self, pattern: str, path: str) -> Iterator[Entry]:
        return glob_grep.glob(self.session.view(), pattern, paths.normalize(path))

    def grep(self, pattern: Pattern, path: str, glob: str | None) -> glob_grep.Grep:
        return glob_grep.Grep(self.session, pattern, paths.normalize(path), glob)

    def search(self, query: str, limit: int, path: str) -> Hits:
        """Search all but this conversation's transcript, where the question would come first."""
        from vfs._search import search

        session, own = self.session, f"/{as_segment(self.session.conversation)}."
        top = paths.normalize(path)
        hits = search.search(session.settings, query, limit, top, skip=lambda name: own in name)
        for found, version in {(hit.path, hit.version) for hit in hits}:
            session.note_use(found, version, "search")
        return hits

    def similar_paths(self, path: str) -> list[str]:
        return suggestions.similar_paths(self.session, path)

    def write(self, path: str, text: str | bytes, reason: str | None) -> Outcome[Rewrite]:
        path, content = _file_path(path), lines.encode(text) if isinstance(text, str) else text

        def plan(draft: Draft) -> Rewrite:
            draft.load_for_writing([path])
            current = draft.entry(path)
            old = current.content if current else None
            self.session.replace(draft, path, content)
            if not isinstance(text, str) or not self._is_memory(path):
                return Rewrite(path, old, content)
            slips.check_write(path, old or b"", text)
            remarks = [*slips.remarks(path, old, text), *slips.fence_remarks(path, text)]
            is_unread = current and not self.session.loaded_seen().has_seen(path, current)
            return Rewrite(
                path, old, content, remarks=remarks, unread=current if is_unread else None
            )

        return self.session.change(plan, reason)

    def edit(
        self, path: str, old: str, new: str, replace_all: bool, reason: str | None
    ) -> Outcome[Rewrite]:
        wanted = Replacement(paths.normalize(path), old, new, replace_all)
        return self.session.change(lambda draft: self._replace(draft, wanted), reason)

    def edit_all(self, wanted: Sequence[Replacement], reason: str | None) -> Outcome[list[Rewrite]]:
        """Make the edits in order, as one commit or one proposal."""
        wanted = [each._replace(path=paths.normalize(each.path)) for each in wanted]

        def plan(draft: Draft) -> list[Rewrite]:
            done = []
            for number, each in enumerate(wanted, start=1):
                if draft.mounts.require(each.path) != draft.mounts.require(wanted[0].path):
                    raise InvalidInputError(
                        f"{wanted[0].path} and {each.path} have different owners, so they cannot "
                        "change as one. No edit was made. Edit them in separate calls."
                    )
                try:
                    done.append(self._replace(draft, each))
                except EditError as error:
                    problem = f"Edit {number} of {len(wanted)} failed, so none was made: {error}"
                    raise EditError(problem) from None
            return done

        return self.session.change(plan, reason)

    def _replace(self, draft: Draft, wanted: Replacement) -> Rewrite:
        path, old, new, replace_all = wanted
        before = draft.file(path).content
        draft.check_change(path)
        _refuse_extracted(path)
        if replace_all and old:  # before building a result that could be far too large
            growth = before.count(lines.encode(old)) * (len(new) - len(old))
            check_file_size(path, len(before) + growth, self.session.settings.limits)
        edited = edits.replace(path, before, old, new, replace_all=replace_all)
        remarks: list[str] = []
        if self._is_memory(path):
            slips.check_numbers(path, before, new, edited.line)
            slips.check_elision(old, new)
            remarks += slips.remarks(path, before, new)
            if new.count("\n") > old.count("\n") and slips.is_prose(path):
                remarks += slips.repeat_remarks(before, slips.lost_lines(new, old))
        draft.put(path, edited.content)
        return Rewrite(path, before, edited.content, edited.replacements, edited.line, remarks)

    def append(self, path: str, text: str, reason: str | None) -> Outcome[Rewrite]:
        path = _file_path(path)

        def plan(draft: Draft) -> Rewrite:
            draft.load_for_writing([path])
            current = draft.entry(path)
            old = current.content if current else None
            if old:
                _refuse_extracted(path)
            draft.append(path, edits.addition_to(path, old or b"", text))
            return self._added(draft.file(path), old, text)

        return self.session.change(plan, reason)

    def insert(self, path: str, after: int, text: str, reason: str | None) -> Outcome[Rewrite]:
        path = paths.normalize(path)

        def plan(draft: Draft) -> Rewrite:
            before = draft.file(path).content
            _refuse_extracted(path)
            draft.put(path, edits.insert(path, before, after, text))
            slips.check_numbers(path, before, text, after + 1)
            return self._added(draft.file(path), before, text)._replace(line=after + 1)

        return self.session.change(plan, reason)

    def _added(self, file: Entry, old: bytes | None, text: str) -> Rewrite:
        remarks: list[str] = []
        if self._is_memory(file.path):
            remarks += slips.remarks(file.path, old, text)
            remarks += slips.repeat_remarks(old, lines.split(text))
        return Rewrite(file.path, old, file.content, remarks=remarks)

    def _is_memory(self, path: str) -> bool:
        return self.session.mounts.require(path).holds_memory

    def move(self, source: str, destination: str, reason: str | None) -> Outcome[Moved]:
        old, new = paths.normalize(source), paths.normalize(destination)

        def plan(draft: Draft) -> Moved:
            moving, there = (draft.entry(path, content=False) for path in (old, new))
            target, inside = new, paths.prefix(new) + paths.name(old)
            if destination.endswith("/") and (there or (moving and not moving.is_folder)):
                target = inside
            elif moving and not moving.is_folder and there and there.is_folder:
                raise AlreadyExistsError(f"{new} is a folder. To move into it, give {inside}.", new)
            moved = draft.move(old, target)
            gone = {entry.path: paths.rebase(entry.path, old, target) for entry in moved}
            return Moved(moved, target, broken_links(draft, gone))

        return self.session.change(plan, reason)

    def delete(self, path: str, recursive: bool, reason: str | None) -> Outcome[Deleted]:
        path = paths.normalize(path)

        def plan(draft: Draft) -> Deleted:
            gone = draft.remove(path, recursive=recursive)
            return Deleted(gone, broken_links(draft, {entry.path: None for entry in gone}))

        return self.session.change(plan, reason)

    def save_card(self, fact: Fact, reason: str | None) -> Outcome[Saved]:
        from vfs._cards import save

        return save.save(self.session, fact, reason)

    def stale_since(self, file: Entry) -> date | None:
        settings = self.session.settings
        return staleness.stale_since(
            settings, file.path, file.at, staleness.card_of(settings, file)
        )

    def bloat(self, done: Rewrite) -> str | None:
        mounts = self.session.mounts
        if not mounts.require(done.path).holds_memory:
            return None
        return bloat.remark(done.path, kind_in(mounts, done.path), done.old, done.new)

    def proposals(self) -> list[Proposal]:
        """Return this conversation's proposals, oldest first, less those that it replaced."""
        decided = self._proposals(storage.DECIDED)
        for proposal in decided:
            self.session.loaded_seen().heard(proposal.id)
        found = [*self._proposals(storage.PENDING), *decided]
        return sorted(
            (p for p in found if p.status != "superseded" or p.decided_by), key=lambda p: p.at
        )

    def proposal(self, id: str) -> Proposal | None:
        """Return one of this conversation's proposals as a reviewer gets it, ready to decide."""
        session = self.session
        for folder in (storage.PENDING, storage.DECIDED) if id.isalnum() else ():
            for mount in (mount for mount in session.mounts if mount.may_hold_proposals):
                for record in storage.of_conversation(mount, folder, session.author(), id[:64]):
                    if record.id == id:
                        return Proposal(Session(session.settings), mount, record)
        return None

    def just_proposed(self, id: str) -> Proposal | None:
        """Return what `proposal` does, but with no request if this very call made it."""
        if made := self.session.news.made.get(id):
            return Proposal(Session(self.session.settings), *made)
        return self.proposal(id)

    def paths_proposed(self) -> Later[set[str]]:
        mounts = (mount for mount in self.session.mounts if mount.may_hold_proposals)
        asked = [(mount, storage.pending_of(mount, self.session.author())) for mount in mounts]
        return lambda: {
            mount.outer(path)
            for mount, pending in asked
            for record in pending()
            for path in storage.shown_paths(record)
        }

    def has_conflict(self, path: str) -> bool:
        return isinstance(tree := self.session.base(), PendingTree) and tree.has_conflict(path)

    def new_verdicts(self) -> list[Proposal]:
        """Return the decisions that the agent has not been told of. Each is given once."""
        session, decided = self.session, []
        if not session.rules.may_review or not (awaiting := session.loaded_seen().awaiting.copy()):
            return []
        for mount, found in session.news.verdicts(session.mounts, session.author(), awaiting):
            for record in (record for record in found() if record.id in awaiting):
                session.seen.heard(record.id)
                if record.successor and not record.decided_by:
                    session.seen.await_verdict(record.successor, mount.path)
                else:
                    decided.append(Proposal(session, mount, record))
        return decided

    def _proposals(self, folder: str) -> list[Proposal]:
        session = self.session
        return [
            Proposal(session, mount, record)
            for mount in session.mounts
            if mount.may_hold_proposals
            for record in storage.of_conversation(mount, folder, session.author())
        ]

"""What the agent's tools do. Results are typed; wording them is the toolkit's job."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from vfs._agent import recollection, suggestions
from vfs._agent.recollection import Sighting
from vfs._agent.session import AgentSession
from vfs._base import paths
from vfs._base.limits import check_file_size
from vfs._files import finding
from vfs._files.draft import Draft
from vfs._files.session import Outcome, Plan
from vfs._files.settings import Settings
from vfs._review import records
from vfs._review.queue import Proposal
from vfs._text import diffs, editing, lines
from vfs._text.patterns import Pattern
from vfs.errors import ConflictError
from vfs.store import ABSENT, Entry

T = TypeVar("T")


class Rewrite(NamedTuple):
    path: str
    old: bytes | None
    new: bytes
    replacements: int = 0
    line: int = 0


class StaleWriteError(ConflictError):
    """`diff` is what changed since the agent read the file, where history can tell."""

    def __init__(self, message: str, path: str | None = None, diff: str = "") -> None:
        super().__init__(message, path)
        self.diff = diff


class AgentView:
    def __init__(self, settings: Settings, conversation: str) -> None:
        self.session = AgentSession(settings, conversation)
        known = recollection.of_conversation(self.session.key)
        self._seen, self._awaiting = known.seen, known.awaiting

    def ls(self, path: str) -> Iterator[Entry]:
        return self.session.view().listing(paths.normalize(path))

    def read(self, path: str) -> Entry:
        path = paths.normalize(path)
        self._seen.pop(path, None)
        file = self.session.view().file(path)
        self._seen[path] = Sighting.of(file.content, file.version)
        return file

    def glob(self, pattern: str, path: str) -> Iterator[Entry]:
        return finding.glob(self.session.view(), pattern, paths.normalize(path))

    def grep(self, pattern: Pattern, path: str, glob: str | None) -> Iterator[finding.Matches]:
        return finding.grep(self.session.view(), pattern, paths.normalize(path), glob)

    def similar_paths(self, path: str) -> list[str]:
        return suggestions.similar_paths(self.session, path)

    def write(self, path: str, text: str, reason: str | None) -> Outcome[Rewrite]:
        path, content = paths.normalize(path), lines.encode(text)

        def plan(draft: Draft) -> Rewrite:
            draft.check_change(path)
            draft.load_for_writing([path])
            current = draft.entry(path)
            self._refuse_if_stale(path, current, content)
            draft.put(path, content)
            return Rewrite(path, current.content if current else None, content)

        outcome = self._change(plan, reason)
        self._note(outcome)
        return outcome

    def edit(
        self, path: str, old: str, new: str, replace_all: bool, reason: str | None
    ) -> Outcome[Rewrite]:
        path = paths.normalize(path)

        def plan(draft: Draft) -> Rewrite:
            before = draft.file(path).content
            draft.check_change(path)
            if replace_all and old:  # before building a result that could be far too large
                growth = before.count(lines.encode(old)) * (len(new) - len(old))
                check_file_size(path, len(before) + growth, self.session.settings.limits)
            edited = editing.replace(path, before, old, new, replace_all=replace_all)
            draft.put(path, edited.content)
            return Rewrite(path, before, *edited)

        return self._follow(self._change(plan, reason))

    def append(self, path: str, text: str, reason: str | None) -> Outcome[Rewrite]:
        path = paths.normalize(path)

        def plan(draft: Draft) -> Rewrite:
            current = draft.entry(path)
            old = current.content if current else None
            draft.append(path, editing.addition_to(path, old or b"", text))
            return Rewrite(path, old, draft.file(path).content)

        return self._follow(self._change(plan, reason))

    def move(self, source: str, destination: str, reason: str | None) -> Outcome[list[Entry]]:
        source, destination = paths.normalize(source), paths.normalize(destination)
        outcome = self._change(lambda draft: draft.move(source, destination), reason)
        for entry in outcome.value:
            target = paths.rebase(entry.path, source, destination)
            self._seen.pop(target, None)
            if seen := self._seen.pop(entry.path, None):
                self._seen[target] = seen
        return outcome

    def delete(self, path: str, recursive: bool, reason: str | None) -> Outcome[list[Entry]]:
        path = paths.normalize(path)
        outcome = self._change(lambda draft: draft.remove(path, recursive=recursive), reason)
        for entry in outcome.value:
            self._seen.pop(entry.path, None)
        return outcome

    def proposals(self) -> list[Proposal]:
        """This conversation's, oldest first, but for those that later ones replaced."""
        found = [*self._proposals(records.PENDING), *self._proposals(records.DECIDED)]
        self._awaiting.difference_update(p.id for p in found if p.status != "pending")
        return sorted((p for p in found if p.status != "superseded"), key=lambda p: p.at)

    def new_verdicts(self) -> list[Proposal]:
        """Decisions that the agent has not been told of. Each is given once."""
        if not self._awaiting:
            return []
        decided = [p for p in self._proposals(records.DECIDED) if p.id in self._awaiting]
        for proposal in decided:
            self._awaiting.discard(proposal.id)
            self._awaiting.update(filter(None, [proposal.successor]))
        return [proposal for proposal in decided if proposal.status != "superseded"]

    def _proposals(self, folder: str) -> list[Proposal]:
        session = self.session
        return [
            Proposal(session, mount, record)
            for mount in session.mounts
            if mount.may_hold_proposals
            for record in records.of_conversation(mount, folder, session.author())
        ]

    def _change(self, plan: Plan[T], reason: str | None) -> Outcome[T]:
        outcome = self.session.change(plan, reason)
        self._awaiting.difference_update(outcome.replaced_ids)
        self._awaiting.update(outcome.proposal_ids)
        return outcome

    def _follow(self, outcome: Outcome[Rewrite]) -> Outcome[Rewrite]:
        """An edit keeps the agent up to date only if it was up to date before."""
        path, old = outcome.value[:2]
        seen = self._seen.get(path)
        if old is None or (seen is not None and seen.shows(old)):
            self._note(outcome)
        return outcome

    def _note(self, outcome: Outcome[Rewrite]) -> None:
        version = next(iter(outcome.versions.values()), ABSENT)
        self._seen[outcome.value.path] = Sighting.of(outcome.value.new, version)

    def _refuse_if_stale(self, path: str, current: Entry | None, content: bytes) -> None:
        if (seen := self._seen.get(path)) is None:
            return
        if current is None:
            self._seen.pop(path, None)
            raise StaleWriteError(
                f"{path} was deleted or moved after you read it, so nothing was written. "
                "Write it again only if it should exist.",
                path,
            )
        if current.is_folder or seen.shows(current.content) or current.content == content:
            return
        mount = self.session.mounts.require(path)
        known = mount.store.read_version(mount.space, mount.inner(path), seen.version)
        raise StaleWriteError(
            f"{path} changed after you read it, so nothing was written. "
            "Read it again and keep that change, or use edit.",
            path,
            "" if known is None else diffs.unified(known, current.content, "as read", "now"),
        )

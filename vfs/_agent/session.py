"""An agent's access to a workspace: under rules, and with its changes held for review."""

import hashlib
import inspect
import logging
from collections.abc import Collection, Sequence
from typing import TypeVar
from urllib.parse import quote

from vfs._agent import usage
from vfs._agent.recollection import of_conversation
from vfs._base.threads import wait_for
from vfs._files import batches
from vfs._files.draft import Draft
from vfs._files.mounts import Mounted
from vfs._files.rules import Rules
from vfs._files.session import AGENT_PREFIX, Outcome, Session
from vfs._files.settings import Settings
from vfs._files.trees import Span, Tree
from vfs._review import proposing
from vfs._review.pending_tree import PendingTree
from vfs._review.queue import Proposal
from vfs._review.records import Record
from vfs.errors import InvalidInputError
from vfs.store import WHOLE, Author, Entry
from vfs.store._freshness import end_operation

T = TypeVar("T")

_log = logging.getLogger("vfs.review")

_LONGEST_FOLDER = 120


class AgentSession(Session):
    rules: Rules
    conversation: str

    def __init__(self, settings: Settings, conversation: str) -> None:
        mounts = settings.mounts
        if settings.has_scratch:
            space = settings.private_space("scratch")
            folder = _scratch_folder(conversation)
            mounts = mounts.with_mount(Mounted("/scratch", settings.store, space, "allow", folder))
        super().__init__(settings, mounts)
        self.rules = settings.rules
        self.conversation = conversation
        self.actor = AGENT_PREFIX + settings.agent
        self.recollection = of_conversation((self.author(), *self.mounts))

    def fetch(self, wanted: Collection[str], span: Span = WHOLE) -> dict[str, Entry]:
        found = super().fetch(wanted, span)
        for entry in found.values():
            self.count_read(entry)
        if not self.deferral():  # a transaction guards what it reads by itself
            for path in wanted:
                self.recollection.saw(path, found.get(path))
        return found

    def count_read(self, entry: Entry) -> None:
        mount = self.mounts.find(entry.path)
        if mount and entry.version and not entry.is_folder and mount.space.scope != "scratch":
            usage.count_read(mount.store, mount.space, mount.inner(entry.path))

    def replace(self, draft: Draft, path: str, content: bytes, *, exclusive: bool = False) -> None:
        draft.check_change(path)
        if path not in draft.staged and not exclusive:
            self.recollection.refuse_if_stale(
                self.mounts.require(path), path, draft.entry(path), content
            )
        draft.put(path, content, exclusive=exclusive)
        draft.authored.add(path)

    def base(self) -> Tree:
        if not self.rules.may_review:
            return self.committed
        return PendingTree(self.committed, self.mounts, self.author())

    def land(
        self, draft: Draft, value: T, author: Author, also_unchanged: Collection[str] = ()
    ) -> Outcome[T]:
        outcome = self._commit_or_propose(draft, value, author, also_unchanged)
        self.recollection.follow(draft, outcome.versions)
        return outcome

    def _commit_or_propose(
        self, draft: Draft, value: T, author: Author, also_unchanged: Collection[str]
    ) -> Outcome[T]:
        if not isinstance(pending := draft.base, PendingTree):
            return super().land(draft, value, author, also_unchanged)
        outcome = Outcome(value, warnings=self.check(draft, by_agent=True))
        changed = proposing.without_implied_folders(draft, batches.changed_paths(draft))
        if not changed:
            waiting = filter(None, map(pending.proposal_for, draft.staged))
            points = {record.id: record.mount for record in waiting}
            outcome.proposal_ids, outcome.proposed_in = list(points), list(points.values())
            return outcome

        held = []
        for mount in self.mounts:
            own = [path for path in changed if self.mounts.find(path) == mount]
            earlier = proposing.overlapping(pending.proposals(mount), mount, own) if own else []
            if earlier or any(self.rules.access(path, mount) == "review" for path in own):
                held.append((mount, own, earlier))
        held_points = {mount.path for mount, *_ in held}
        kept_back = self._sources_to_keep(draft, held_points)
        direct = batches.split(draft, also_unchanged)
        self.commit(
            [b for b in direct if b.mount.path not in held_points | kept_back], author, outcome
        )
        for mount, own, earlier in held:
            self._propose(draft, mount, own, earlier, author, outcome)
        return outcome

    def _sources_to_keep(self, draft: Draft, held_points: set[str]) -> set[str]:
        """A file must not leave one space before its arrival in another is approved."""
        kept = set()
        for path, origin in draft.origins.items():
            target, source = self.mounts.require(path), self.mounts.require(origin)
            if target.path in held_points and source != target:
                if source.space.scope != "scratch":
                    raise InvalidInputError(
                        f"{origin} and {path} have different owners, so a person cannot approve "
                        "the move as one change. Write the new file, and delete the old one once "
                        "that is approved."
                    )
                kept.add(source.path)
        return kept

    def _propose(
        self,
        draft: Draft,
        mount: Mounted,
        changed: Sequence[str],
        earlier: Sequence[Record],
        author: Author,
        outcome: Outcome[T],
    ) -> None:
        assert isinstance(draft.base, PendingTree)
        limits, own = self.settings.limits, draft.base.proposals(mount)
        record, is_new = proposing.propose(draft, mount, changed, own, author, limits)
        outcome.paths += changed
        outcome.replaced_ids += [old.id for old in earlier]
        if record is not None:
            outcome.proposal_ids.append(record.id)
            outcome.proposed_in.append(mount.path)
            if is_new:
                self._announce(Proposal(Session(self.settings), mount, record))

    def _announce(self, proposal: Proposal) -> None:
        if self.settings.on_proposal is None:
            return
        end_operation()
        try:
            if inspect.isawaitable(result := self.settings.on_proposal(proposal)):
                wait_for(result)
        except Exception:
            _log.exception("on_proposal failed, so proposal %s still waits", proposal.id)


def _scratch_folder(conversation: str) -> str:
    """One segment for each id. Quoting never leaves a "=", so no id looks like a hashed one."""
    name = quote(conversation, safe="").replace(".", "%2E")
    if len(name) > _LONGEST_FOLDER:
        name = "=" + hashlib.sha256(conversation.encode()).hexdigest()
    return "/" + name

"""An agent's access to a workspace: under rules, and with its changes held for review."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple, TypeVar

from vfs._agent.news import News
from vfs._agent.seen_tracker import SeenTracker, of_conversation
from vfs._base import clock
from vfs._base.ids import as_segment
from vfs._context import builder
from vfs._conversations import read_counts
from vfs._conversations.seen_record import How, SeenRecord
from vfs._files import batches
from vfs._files.batches import Batch, Outcome
from vfs._files.commits import Write
from vfs._files.draft import Draft, visible
from vfs._files.effective import Effective
from vfs._files.imported import imported_paths
from vfs._files.mounts import Mounted, MountTable
from vfs._files.rules import Rules
from vfs._files.session import AGENT_PREFIX, Plan, Session
from vfs._files.settings import Settings
from vfs._files.trees import MountedTree, Span, Tree
from vfs._review import storage, submission
from vfs._review.announcements import announce
from vfs._review.pending_tree import PendingTree
from vfs.errors import AccessDeniedError, ConflictError, InvalidInputError
from vfs.formats._layers import layer_of
from vfs.store import WHOLE, Author, Entry
from vfs.store._operation import once_per_operation
from vfs.store._requests import Later

T = TypeVar("T")


class _Mounts(NamedTuple):
    effective: Effective
    table: MountTable
    committed: Tree


class AgentSession(Session):
    conversation: str

    def __init__(self, settings: Settings, conversation: str, *, is_new: bool = False) -> None:
        super().__init__(settings)
        self.conversation = conversation
        self.actor = AGENT_PREFIX + settings.agent
        space, folder = settings.private_space("scratch"), "/" + as_segment(conversation)
        self._scratch = Mounted("/scratch", settings.store, space, "allow", folder)
        self._kept: _Mounts | None = None
        own = (*settings.ungoverned.mounts, self._scratch)
        self._is_at_moment = settings.is_at_moment
        home = None if self._is_at_moment else settings.seen_home
        self.seen = of_conversation(home, self.author(), own)
        self._has_loaded_seen = is_new
        self._saved_seen: Later[SeenRecord] | None = None

    @property
    def mounts(self) -> MountTable:
        return self._under(self.settings.effective).table

    @property
    def rules(self) -> Rules:
        return self.settings.effective.rules

    @property
    def news(self) -> News:
        return self._news()[0]

    def expect_news(self) -> None:
        """Begin a tool call, by noting the questions whose answers its result will need."""
        self._news()[0] = news = News(is_wanted=True)
        if self.rules.may_review:
            self._ask_for_seen()
            news.verdicts(self.mounts, self.author(), self.seen.awaiting.copy())

    def _news(self) -> list[News]:
        return once_per_operation((News, self), lambda _: [News()])

    def loaded_seen(self) -> SeenTracker:
        """Return the tracker, with what other processes had saved when it was first asked."""
        if saved := self._ask_for_seen():
            self.seen.take_in(saved())
            self._has_loaded_seen, self._saved_seen = True, None
        return self.seen

    def _ask_for_seen(self) -> Later[SeenRecord] | None:
        if self._has_loaded_seen:
            return None
        self._saved_seen = saved = self._saved_seen or self.seen.ask()
        return saved

    def change_as(self, author: Author, plan: Plan[T]) -> Outcome[T]:
        self._ask_for_seen()
        return super().change_as(author, plan)

    def fetch(self, wanted: Collection[str], span: Span = WHOLE) -> dict[str, Entry]:
        found = super().fetch(wanted, span)
        for path in wanted:
            self.note_read(path, found.get(path))
        return found

    def note_read(self, path: str, entry: Entry | None) -> None:
        if entry is not None and not entry.is_folder:
            self.note_use(path, entry.version, "read")
        if not self.deferral():  # A transaction guards what it reads by itself.
            self.seen.saw(path, entry)

    def note_use(self, path: str, version: int, how: How, at: int = 0) -> None:
        """A prompt is built for every model call, so there a version counts only once."""
        mount = self.mounts.find(path)
        if not (mount and version) or mount.space.scope == "scratch" or self._is_at_moment:
            return
        inner = mount.inner(path)
        is_new = self.seen.used(mount.space, inner, version, how, at)
        if how != "listed" and (is_new or how != "context"):
            read_counts.count_read(mount.live.store, mount.space, inner)

    def context(
        self,
        budget: int | None,
        loaded: Mapping[str, str] | None = None,
        *,
        lists_left_out: bool = False,
    ) -> builder.Context:
        """Build the context, and note the versions that this conversation is given."""
        built = builder.context(self.settings, budget, loaded, lists_left_out=lists_left_out)
        now = clock.now()
        for source in built._sources:
            self.note_use(source.path, source.version, source.how, now)
            if source.fingerprint is not None:
                self.seen.saw_in_prompt(source.path, source.fingerprint, source.version)
        return built

    def free_of_review(self, changed: Collection[str]) -> list[str]:
        """Return those of the paths that the rules allow, if others of them need review."""
        free = [p for p in changed if self.rules.access(p, self.mounts.require(p)) == "allow"]
        return free if len(free) < len(changed) else []

    def withdraw(self, proposal_id: str) -> list[str]:
        """Take back a proposal of this conversation, and return its paths."""
        self.refuse_in_transaction("Withdrawing")

        def plan(draft: Draft) -> list[str]:
            for mount in (mount for mount in self.mounts if mount.may_hold_proposals):
                for proposal in storage.of_conversation(mount, storage.PENDING, self.author()):
                    if proposal.id == proposal_id:
                        storage.close(draft, mount, proposal, "withdrawn")
                        return [*map(mount.outer, storage.shown_paths(proposal))]
            raise InvalidInputError(
                f"You have no pending proposal {proposal_id[:40]!r}. Each further change gives a "
                "proposal a new id, so list them."
            )

        undone = Session(self.settings, self.mounts).change_as(self.author(), plan).value
        self.loaded_seen().heard(proposal_id)
        return undone

    def refuse_if_stale(self, draft: Draft, path: str, content: bytes) -> None:
        draft.check_change(path)
        if path not in draft.staged:
            mount = self.mounts.require(path)
            self.loaded_seen().refuse_if_stale(mount, path, draft.entry(path), content)

    def expect_seen(self, draft: Draft, path: str) -> None:
        entry = None if path in draft.staged else draft.entry(path)
        if entry is not None and not self.loaded_seen().has_seen(path, entry):
            raise ConflictError(f"Read {path} as it is now before you replace it.", path)

    def view(self) -> Tree:
        if deferral := self.deferral():
            return deferral.view()
        effective = self.settings.effective
        return visible(self._with_proposals(effective), effective.rules)

    def base(self) -> Tree:
        return self._with_proposals(self.settings.effective)

    def _with_proposals(self, effective: Effective) -> Tree:
        _, table, committed = self._under(effective)
        if not effective.rules.may_review:
            return committed
        return PendingTree(committed, table, self.author())

    def _under(self, effective: Effective) -> _Mounts:
        if (kept := self._kept) is None or kept.effective is not effective:
            table = effective.mounts
            table = table.with_mount(self._scratch) if effective.has_scratch else table
            kept = self._kept = _Mounts(effective, table, MountedTree(table))
        return kept

    def land(self, write: Write[T], draft: Draft, value: T) -> Outcome[T]:
        seen = self.loaded_seen()  # This comes first, so that nothing can fail after the commit.
        outcome = super().land(write, draft, value)
        if isinstance(draft.base, PendingTree) and not write.landed:
            waiting = filter(None, map(draft.base.proposal_for, draft.staged))
            outcome.proposals = {record.id: record.mount for record in waiting}
        seen.follow(draft, outcome.versions)
        for replaced in outcome.replaced_ids:
            seen.heard(replaced)
        for proposal_id, mount_point in outcome.proposals.items():
            seen.await_verdict(proposal_id, mount_point)
        return outcome

    def split(self, draft: Draft, landed: Collection[Mounted]) -> Sequence[Batch]:
        """Each space's changes are committed, or else become one proposal."""
        imports = self._imports_to_review(draft)
        if not isinstance(pending := draft.base, PendingTree):
            return batches.split(draft)
        if not (changed := submission.without_implied_folders(draft, batches.changed_paths(draft))):
            return []
        held = {}
        for mount in self.mounts:
            own = [path for path in changed if self.mounts.find(path) == mount]
            if any(p in imports or self.rules.access(p, mount) == "review" for p in own) or (
                own and submission.overlapping(pending.proposals(mount), mount, own)
            ):
                held[mount] = own
        held_points = {mount.path for mount in held}
        held_points |= self._sources_to_keep(draft, held_points)
        direct = [batch for batch in batches.split(draft) if batch.mount.path not in held_points]
        proposed = [self._propose(draft, pending, m, held[m]) for m in held if m not in landed]
        return [*direct, *proposed]

    def _propose(
        self, draft: Draft, pending: PendingTree, mount: Mounted, changed: Sequence[str]
    ) -> Batch:
        news, on_stored = self.news, partial(announce, self.settings, mount)
        ask_about = news.earlier if news.is_wanted else lambda *_: None
        batch = submission.propose(draft, mount, changed, pending, on_stored, ask_about)
        if batch.proposal is not None:
            news.made[batch.proposal.id] = mount, batch.proposal
        return batch

    def _imports_to_review(self, draft: Draft) -> set[str]:
        """Return the changed files that wait only because the instructions import them."""
        rules, found = self.rules, set[str]()
        if not rules.has_globs:
            return found
        imported = cache(partial(imported_paths, self.settings.mounts))
        for path in batches.changed_paths(draft):
            mount, entry = draft.mounts.require(path), draft.staged[path] or draft.before[path]
            if not mount.holds_memory or entry is None or entry.is_folder:
                continue
            access = rules.as_instructions(path, mount).access
            if access == rules.access(path, mount) or path not in imported(layer_of(path)):
                continue
            if access != "review":
                raise AccessDeniedError(
                    f"{path} is imported by instructions that are read-only to you. It takes no "
                    "proposals, so tell the user what should change.",
                    path,
                )
            found.add(path)
        return found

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

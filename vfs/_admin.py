"""The operator's handle across spaces."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import groupby
from typing import Any

from vfs._base import clock, paths
from vfs._base.ids import Id, as_id, as_optional_id
from vfs._conversations import retention
from vfs._files.draft import Draft
from vfs._files.finding import read_files
from vfs._files.mounts import Mounted, MountTable
from vfs._files.session import Session
from vfs._files.settings import Settings, login_name
from vfs._history import blame
from vfs._operations import migrating, verifying
from vfs._operations.migrating import MigrationReport
from vfs._operations.tokens import Tokens
from vfs._operations.verifying import Damage
from vfs._review import queue, upkeep
from vfs._review.queue import Proposal
from vfs._review.records import Record
from vfs.errors import AlreadyExistsError, InvalidInputError, NotFoundError, StoreError
from vfs.store import Author, Rows, Space, SpaceInfo, Store
from vfs.store._freshness import one_operation
from vfs.store._registry import open_store

#: Told how many steps are done, and how many there are.
Progress = Callable[[int, int], object]

_NOT_GIVEN: Any = object()  # so that a variable that is None never widens a purge to a whole org


@dataclass(frozen=True)
class RemainingLine:
    """A line in a shared space that a purged user wrote, or that an agent wrote for them.

    `version` is `None` for a line of the current file, or else an old version that holds it.
    """

    space: Space
    path: str
    version: int | None
    line: int
    text: str


@dataclass(frozen=True)
class PurgeReport:
    spaces: list[Space]
    anonymised_commits: int
    dropped_proposals: int
    remaining_lines: list[RemainingLine]


@dataclass(frozen=True)
class GcReport:
    scratch_files: int
    versions: int
    proposals: int
    conversations: int


def admin(store: object = None, *, actor: Id | None = None) -> "Admin":
    """Work across all the spaces of a store, which is named as for `connect`."""
    return Admin(open_store(store), as_optional_id(actor, "actor"))


class Admin:
    def __init__(self, store: Store, actor: str | None) -> None:
        self.store = store
        self._actor = actor
        self.tokens = Tokens(store)

    def spaces(self, org: Id | None = None) -> list[SpaceInfo]:
        return list(self.store.spaces(as_optional_id(org, "org")))

    def orgs(self) -> list[str]:
        return sorted({info.space.org for info in self.spaces()} - {""})

    def agents(self, org: Id) -> list[str]:
        return sorted({info.space.agent for info in self.spaces(as_id(org, "org"))} - {""})

    def users(self, org: Id) -> list[str]:
        return sorted({info.space.user for info in self.spaces(as_id(org, "org"))} - {""})

    @one_operation
    def pending(self, org: Id | None = None) -> list[Proposal]:
        """The proposals that wait in every space, or in one org's, oldest first."""
        wanted = as_optional_id(org, "org")
        found = [p for p in self._proposals(queue.pending_in, wanted) if wanted in (None, p.org)]
        return sorted(found, key=lambda proposal: proposal.at)

    def proposal(self, id: str, org: Id | None = None) -> Proposal:
        """A proposal in any space and any state."""
        wanted = as_optional_id(org, "org")
        for lookup in (queue.pending_with_id, queue.decided_with_id):
            for proposal in self._proposals(partial(lookup, proposal_id=id), wanted):
                if wanted in (None, proposal.org):
                    return proposal
        raise queue.no_such_proposal(id)

    @one_operation
    def clone(self, org: Id, agent: Id, to_agent: Id, *, to_org: Id | None = None) -> int:
        """Start a new agent with another's current files, and count them."""
        source = Space.of_agent(org, agent)
        target = Space.of_agent(org if to_org is None else to_org, to_agent)
        tree = self._session(source).committed
        if not (entries := list(tree.scan(paths.ROOT, recursive=True))):
            raise NotFoundError(f"The agent {source.agent!r} of {source.org!r} has no files.")
        files = list(read_files(tree, (entry.path for entry in entries)))

        def plan(draft: Draft) -> None:
            if not draft.is_empty(paths.ROOT):
                raise AlreadyExistsError(f"The agent {target.agent!r} has files. Use a new name.")
            draft.put_all([*(entry for entry in entries if entry.is_folder), *files])

        self._session(target).change(plan, f"Cloned from {source.agent}")
        return len(files)

    @one_operation
    def purge(
        self,
        org: Id,
        *,
        agent: Id = _NOT_GIVEN,
        user: Id = _NOT_GIVEN,
        progress: Progress | None = None,
    ) -> PurgeReport:
        """Erase one user or one agent of an org, or else the whole org. It cannot be undone."""
        org = as_id(org, "org")
        if agent is not _NOT_GIVEN and user is not _NOT_GIVEN:
            raise InvalidInputError("Purge a user or an agent, not both at once.")
        agent_id = None if agent is _NOT_GIVEN else as_id(agent, "agent")
        user_id = None if user is _NOT_GIVEN else as_id(user, "user")

        purged: list[Space] = []
        rewritten: list[Space] = []
        remaining: list[RemainingLine] = []
        anonymised = dropped = 0
        rewritten += self.tokens._purge(org, agent_id, user_id)
        # A space of another org can hold their commits too, if one of theirs mounted it.
        for space in _reporting([info.space for info in self.spaces()], progress):
            if (
                space.org == org
                and agent_id in (None, space.agent)
                and user_id in (None, space.user)
            ):
                self.store.purge(space, clock.now())
                purged.append(space)
                continue
            if space.org in (org, ""):
                records = upkeep.purge(self._whole(space), org, agent_id, user_id, self._author())
                dropped += len({record.id for record in records if record.status == "pending"})
                rewritten += [space] * bool(records)
            if agent_id is None:
                if user_id is not None and space.org in (org, ""):
                    remaining += self._lines_by(space, org, user_id)
                anonymised += self.store.anonymise(space, org, user_id)
        self.store.scrub([*purged, *rewritten])
        return PurgeReport(purged, anonymised, dropped, remaining)

    @one_operation
    def gc(
        self,
        *,
        scratch: timedelta = timedelta(days=7),
        history: timedelta | None = None,
        proposals: timedelta | None = None,
        conversations: timedelta | None = None,
        org: Id | None = None,
        progress: Progress | None = None,
    ) -> GcReport:
        """Delete scratch left alone for that long.

        Only if asked, drop `history`, expire pending `proposals` and erase idle `conversations`
        past those ages.
        """
        scratch_cutoff = clock.ago(scratch)
        history_cutoff = 0 if history is None else clock.ago(history)
        proposal_cutoff = 0 if proposals is None else clock.ago(proposals)
        conversation_cutoff = 0 if conversations is None else clock.ago(conversations)
        files = versions = expired = 0
        forgotten: dict[Space, int] = {}
        for space in _reporting([info.space for info in self.spaces(org)], progress):
            if space.scope == "scratch":
                files += self._expire_scratch(space, scratch_cutoff)
                self.store.prune(space, clock.now() + 1)
                continue
            if space.scope == "conversations" and conversation_cutoff:
                forgotten[space] = retention.expire(self._session(space), conversation_cutoff)
            if history_cutoff or proposal_cutoff:
                mount = self._whole(space)
                expired += upkeep.expire(mount, proposal_cutoff, history_cutoff, self._author())
            if history_cutoff:
                versions += self.store.prune(space, history_cutoff)
        if erased_from := [space for space, count in forgotten.items() if count]:
            self.store.scrub(erased_from)
        return GcReport(files, versions, expired, sum(forgotten.values()))

    def migrate(
        self, target: object, *, org: Id | None = None, progress: Progress | None = None
    ) -> MigrationReport:
        """Make `target` a verified copy of this store or one org. A rerun copies what is new."""
        return migrating.migrate(
            self.store, open_store(target), as_optional_id(org, "org"), progress
        )

    @one_operation
    def verify(self, org: Id | None = None, *, progress: Progress | None = None) -> list[Damage]:
        """Read everything, and say what is damaged."""
        found = [Damage(None, None, problem) for problem in self.store.damage()]
        try:
            spaces = [info.space for info in self.spaces(org)]
        except StoreError:
            if not found:
                raise
            return found
        for space in _reporting(spaces, progress):
            found += verifying.damage_in(self.store, space)
        return found

    def sql(self, query: str) -> Rows:
        """Run one read-only query on the views."""
        if not re.match(
            r"(?is)(\s|\(|--[^\n]*\n|/\*.*?\*/)*+(select|with|values|table|explain)\b", query
        ):
            raise InvalidInputError("Give one SELECT. To write, use sqlite3 or psql on vfs_files.")
        return self.store.select(query)

    def _author(self) -> Author:
        return Author(self._actor or login_name(), "", "", "")

    def _whole(self, space: Space, at: str = paths.ROOT) -> Mounted:
        return Mounted(at, self.store, space, "allow")

    def _session(self, space: Space, at: str = paths.ROOT) -> Session:
        """One whole space, with no name reserved."""
        org, agent = space.org or "default", space.agent or "default"
        settings = Settings(self.store, org=org, agent=agent, actor=self._actor)
        return Session(settings, MountTable({paths.ROOT: None, at: self._whole(space, at)}))

    def _proposals(
        self, lookup: Callable[[Mounted], list[Record]], org: str | None
    ) -> Iterator[Proposal]:
        """Each with the paths that its agent saw."""
        for space in (info.space for info in self.spaces()):
            if space.scope != "scratch" and (org is None or space.org in (org, "")):
                for record in lookup(self._whole(space)):
                    session = self._session(space, record.mount)
                    yield Proposal(session, self._whole(space, record.mount), record)

    def _lines_by(self, space: Space, org: str, user: str) -> list[RemainingLine]:
        mount = self._whole(space)
        log = self.store.log(space, paths.ROOT, recursive=True)
        theirs = [
            revision
            for revision in log
            if revision.author.org == org and user in (revision.author.user, revision.author.actor)
        ]
        if not theirs:
            return []
        found = list(blame.current_lines_of(mount, self._session(space).committed, set(theirs)))
        current = {text for *_, text in found}
        past = (line for line in blame.lines_added_by(mount, theirs) if line[-1] not in current)
        return [RemainingLine(space, *line) for line in (*found, *past)]

    def _expire_scratch(self, space: Space, cutoff: int) -> int:
        """A conversation's files expire together, once none has changed since the cutoff."""

        def plan(draft: Draft) -> int:
            expired = 0
            entries = draft.view.scan(paths.ROOT, recursive=True)
            for _, group in groupby(list(entries), key=lambda entry: entry.path.split("/")[1]):
                own = list(group)
                if max(entry.at for entry in own) < cutoff:
                    for entry in (entry for entry in own if paths.depth(entry.path) == 2):
                        draft.remove(entry.path, recursive=True)
                    expired += sum(not entry.is_folder for entry in own)
            return expired

        return self._session(space).change(plan).value


def _reporting(spaces: Sequence[Space], progress: Progress | None) -> Iterator[Space]:
    for done, space in enumerate(spaces, start=1):
        yield space
        if progress is not None:
            progress(done, len(spaces))

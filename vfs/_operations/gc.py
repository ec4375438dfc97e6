"""Deleting what has passed its age: scratch, old versions, proposals and conversations."""

from dataclasses import dataclass, field
from datetime import timedelta
from itertools import groupby

from vfs._base import clock, paths
from vfs._conversations import retention
from vfs._feed import cursors
from vfs._files import idempotency
from vfs._files.draft import Draft
from vfs._files.mounts import Mounted
from vfs._files.session import Session
from vfs._operations import holds
from vfs._operations.holds import Hold
from vfs._operations.spaces import Operator, Progress, one_by_one, whole
from vfs._past import tags
from vfs._policy import storage as policy_storage
from vfs._review import cleanup
from vfs.store import Author, Space, Store


@dataclass(frozen=True)
class GcReport:
    scratch_files: int
    versions: int
    proposals: int
    conversations: int
    #: The spaces that keep more history than was asked, for a tag or for the base of a merge.
    held: list[Hold] = field(default_factory=list)


def gc(
    operator: Operator,
    org: str | None,
    progress: Progress | None,
    *,
    scratch: timedelta,
    history: timedelta | None,
    proposals: timedelta | None,
    conversations: timedelta | None,
) -> GcReport:
    store, scratch_cutoff = operator.store, clock.ago(scratch)
    history_cutoff, proposal_cutoff, conversation_cutoff = (
        0 if age is None else clock.ago(age) for age in (history, proposals, conversations)
    )
    files = versions = expired = 0
    needs = holds.earliest_needs(store) if history_cutoff else {}
    held: list[Hold] = []
    forgotten: dict[Space, int] = {}
    for space in one_by_one(store.spaces(org), progress):
        if space.scope in (policy_storage.SCOPE, tags.SCOPE):
            continue  # Their history is the record of who allowed and released what.
        if space.scope == cursors.SCOPE:
            cursors.expire(whole(store, space))
            continue
        _expire_receipts(whole(store, space), operator.author())
        if space.scope == "scratch":
            files += _expire_scratch(operator.session(space), scratch_cutoff)
            store.prune(space, clock.now() + 1)
            continue
        if space.scope == "conversations" and conversation_cutoff:
            forgotten[space] = retention.expire(operator.session(space), conversation_cutoff)
        if history_cutoff or proposal_cutoff:
            mount = whole(store, space)
            expired += cleanup.expire(mount, proposal_cutoff, history_cutoff, operator.author())
        if history_cutoff:
            need = needs.get(space.digest())
            cutoff = min(history_cutoff, need.since) if need else history_cutoff
            versions += store.prune(space, cutoff)
            if need and _has_changed_between(store, space, cutoff, history_cutoff):
                held.append(Hold(space=space, since=clock.to_datetime(cutoff), cause=need.cause))
    if erased_from := [space for space, count in forgotten.items() if count]:
        store.scrub(erased_from)
    return GcReport(files, versions, expired, sum(forgotten.values()), held)


def _has_changed_between(store: Store, space: Space, start: int, end: int) -> bool:
    later = store.log(space, paths.ROOT, recursive=True, after=start) if start < end else ()
    return any(revision.at < end for revision in later)


def _expire_receipts(mount: Mounted, author: Author) -> None:
    Session.of_space(mount).change_as(author, lambda draft: idempotency.expire(draft, mount))


def _expire_scratch(session: Session, cutoff: int) -> int:
    """A conversation's files expire together, once none has changed since the cutoff."""

    def plan(draft: Draft) -> int:
        expired = 0
        entries = draft.view.scan(paths.ROOT, recursive=True)
        for _, group in groupby(list(entries), key=lambda entry: entry.path.split("/")[1]):
            own = list(group)
            if max(entry.at for entry in own) < cutoff:
                draft.remove_as_found([entry for entry in own if paths.depth(entry.path) > 1])
                expired += sum(not entry.is_folder for entry in own)
        return expired

    return session.change(plan).value

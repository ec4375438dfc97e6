"""Turning an agent's draft into a proposal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from vfs._base import clock, paths
from vfs._base.limits import MAX_REASON_CHARS, check_quota
from vfs._files import org_quota, records
from vfs._files.batches import Batch, Outcome
from vfs._files.draft import Draft, is_same
from vfs._files.mounts import Mounted
from vfs._review import storage
from vfs._review.pending_tree import PendingTree, proposals_changed
from vfs._review.storage import DECIDED, PENDING, Edit, StoredProposal
from vfs.errors import AccessDeniedError, LimitError
from vfs.store import Entry, Store
from vfs.store._proposal_keys import id_in
from vfs.store._requests import Later, later

T = TypeVar("T")


@dataclass(kw_only=True)
class ProposalBatch(Batch):
    """Stores a proposal in place of the changes that it describes."""

    paths: Sequence[str]
    proposal: StoredProposal | None  # none if the draft only took earlier proposals back
    replaced_ids: Sequence[str]
    announce: Callable[[StoredProposal], None] | None  # none if it is not new

    @property
    def proposal_id(self) -> str | None:
        return self.proposal.id if self.proposal else None

    def report(self, outcome: Outcome[T], version: int) -> None:
        outcome.paths += self.paths
        outcome.replaced_ids += self.replaced_ids
        if self.proposal is not None:
            outcome.proposals[self.proposal.id] = self.mount.path
            if self.announce is not None:
                self.announce(self.proposal)


def without_implied_folders(draft: Draft, changed: Sequence[str]) -> list[str]:
    """A folder that is made only to hold something else is not a change of its own."""
    holders = {folder for path in changed if draft.staged[path] for folder in paths.ancestors(path)}
    return [p for p in changed if p not in holders or not _is_new_folder(draft, p)]


def _is_new_folder(draft: Draft, path: str) -> bool:
    old = draft.before[path]
    return old is None or old.is_folder


def overlapping(
    own: Sequence[StoredProposal], mount: Mounted, changed: Sequence[str]
) -> list[StoredProposal]:
    """The conversation's proposals that these changes build on."""
    inner = {mount.inner(path) for path in changed}
    around = inner | {folder for path in inner for folder in paths.ancestors(path)}
    return [
        record
        for record in own
        if any(
            e.path in around or not inner.isdisjoint(paths.ancestors(e.path)) for e in record.edits
        )
    ]


def propose(
    draft: Draft,
    mount: Mounted,
    changed: Sequence[str],
    pending: PendingTree,
    announce: Callable[[StoredProposal], None],
    ask_about: Callable[[Mounted, StoredProposal], object],
) -> ProposalBatch:
    """Propose the changes under a new id, folding in the pending ones that they build on.

    `ask_about` may note questions about the new proposal, which then share a request with ours.
    """
    draft.load(changed)
    author, own = draft.author, pending.proposals(mount)
    earlier = pending.whole(mount, overlapping(own, mount, changed))
    edits = _folded(draft, mount, changed, earlier)
    # Two calls of one conversation must not both start a proposal for one file.
    turn = _ask_for_turn(mount, storage.conversation_key(author)[:2])
    folder = storage.folder_of(PENDING, author)
    listed = later(mount.store, Store.list, mount.space, folder, recursive=True)

    def take_turn() -> None:
        records.put(draft, mount, turn())
        if {entry.path for entry in listed()} != {record.key for record in own}:
            raise proposals_changed()

    record = twin = None
    if edits:
        record = StoredProposal(
            id=storage.new_id(),
            author=author._replace(reason=_joined_reasons(earlier, author.reason)),
            at=(now := clock.now()),
            mount=mount.path,
            fingerprint=storage.fingerprint(author, edits, now),
            edits=edits,
        )
        decided = storage.folder_of(DECIDED, author)
        rejected = storage.find(mount, decided, [record.gist], status="rejected")
        same = storage.find(mount, PENDING, [record.change_digest])
        ask_about(mount, record)
        take_turn()
        _refuse_if_rejected(rejected())
        if (twin := _twin(mount, record, same())) is None:
            keep_to_limits(draft, mount, edits, earlier)
        else:
            record = replace(record, id=twin.id)
            storage.save(draft, mount, twin)  # so that deciding it meanwhile cannot miss this copy
        storage.save(draft, mount, record)
    else:
        take_turn()
    for old in earlier:
        status: storage.Status = "superseded" if record else "withdrawn"
        storage.close(draft, mount, old, status, successor=record and record.id)
    batch = ProposalBatch(
        mount,
        author._replace(reason=None),  # It stays in the record, where a redaction will find it.
        paths=changed,
        proposal=record,
        replaced_ids=[old.id for old in earlier],
        announce=None if twin else announce,
    )
    batch.take_records(draft)
    return batch


def _folded(
    draft: Draft, mount: Mounted, changed: Sequence[str], earlier: Sequence[StoredProposal]
) -> tuple[Edit, ...]:
    before = {edit.path: edit for record in earlier for edit in record.edits}
    edits, appended = dict(before), {path for path, edit in before.items() if edit.is_append}
    for outer in changed:
        path, old, new = mount.inner(outer), draft.before[outer], draft.staged[outer]
        prior = before.get(path)
        if prior and _takes_back_append(prior, new):
            new = prior.old
        origin = prior.origin if prior else None
        if (source := draft.origins.get(outer)) and draft.mounts.find(source) == mount:
            origin = mount.inner(source)
            if moved := before.get(origin):
                origin = moved.origin or (origin if moved.old else None)
        edits[path] = Edit(
            path,
            prior.old if prior else old,
            new,
            origin if new and origin != path else None,
            outer in draft.appended and (prior is None or prior.is_append),
        )
    # A folder that was to be removed stays if something is now put in it.
    for folder in {a for edit in edits.values() if edit.new for a in paths.ancestors(edit.path)}:
        if (edit := edits.get(folder)) and edit.new is None and edit.old and edit.old.is_folder:
            del edits[folder]
    real = {p: e for p, e in sorted(edits.items()) if not _is_undone(e, was_appended=p in appended)}
    # A file whose source is back in place was copied, not moved.
    return tuple(e if e.origin in real else e._replace(origin=None) for e in real.values())


def _takes_back_append(prior: Edit, new: Entry | None) -> bool:
    """Whether all that is left of an append is the line break that was put before it."""
    if not (prior.is_append and prior.old and prior.new and new):
        return False
    was = prior.old.content
    return not was.endswith(b"\n") and new.content in (was + b"\n", was + b"\r\n")


def _is_undone(edit: Edit, *, was_appended: bool) -> bool:
    """An agent that takes out a line which it appended cannot see the last line's ending."""
    old, new = edit.old, edit.new
    if was_appended and old and new and old.kind == new.kind:
        return len({s.content.removesuffix(b"\n").removesuffix(b"\r") for s in (old, new)}) == 1
    return is_same(old, new)


def _joined_reasons(earlier: Sequence[StoredProposal], latest: str | None) -> str | None:
    given = [*(part for r in earlier for part in (r.author.reason or "").split("; ")), latest]
    return "; ".join(dict.fromkeys(filter(None, given)))[-MAX_REASON_CHARS:] or None


def _refuse_if_rejected(same: Sequence[StoredProposal]) -> None:
    for past in same:
        why = f": {past.verdict}" if past.verdict else "."
        raise AccessDeniedError(
            f"Do not send this again. A person rejected the same change as proposal {past.id}{why}"
        )


def _twin(
    mount: Mounted, record: StoredProposal, same: Sequence[StoredProposal]
) -> StoredProposal | None:
    """The same proposal, pending from another conversation that this one never shared it with."""
    twins = sorted(same, key=lambda twin: twin.at)
    if not twins or any(twin.author.conversation == record.author.conversation for twin in twins):
        return None
    left = storage.of_conversation(mount, DECIDED, record.author, twins[0].id)
    return None if left else twins[0]


def _ask_for_turn(mount: Mounted, name: str) -> Later[records.Record]:
    """Ask for a marker. Of two commits that put it back as they read it, only one lands."""
    return records.ask(mount, f"#turn/{name}")


def keep_to_limits(
    draft: Draft, mount: Mounted, edits: Sequence[Edit], replaced: Sequence[StoredProposal]
) -> None:
    _keep_to_pending_limit(draft, mount, replaced)
    mount = mount.live
    _keep_to_quota(draft, mount, edits)
    org_quota.check(draft, mount, sum(_kept_bytes(mount, edit) for edit in edits))


def _keep_to_quota(draft: Draft, mount: Mounted, edits: Sequence[Edit]) -> None:
    """Refuse now what approval would refuse, while the agent can still hear of it."""
    if (quota := draft.limits.space_bytes) is None:
        return
    growth = sum((e.new.size if e.new else 0) - (e.old.size if e.old else 0) for e in edits)
    info = mount.store.describe(mount.space)
    if growth > 0 and (info.size if info else 0) + growth > quota:  # That size includes records.
        files = mount.store.list(mount.space, paths.ROOT, recursive=True)
        check_quota(sum(file.size for file in files) + growth, quota)


def _kept_bytes(mount: Mounted, edit: Edit) -> int:
    """Return what approving the edit would add to its org."""
    old, new = edit.old, edit.new
    if new is None:
        return 0
    is_append = old is not None and not edit.origin and new.content.startswith(old.content)
    return org_quota.growth(mount.space, old, new.size, is_append=is_append)


def _keep_to_pending_limit(
    draft: Draft, mount: Mounted, replaced: Sequence[StoredProposal]
) -> None:
    if (limits := draft.limits).pending_proposals is None:
        return
    records.put(draft, mount, _ask_for_turn(mount, "quota")())
    staying = set(records.keys(mount, PENDING)) - {record.key for record in replaced}
    waiting = set(map(id_in, staying))
    if len(waiting) >= limits.pending_proposals:
        raise LimitError(
            f"{mount.path} has its limit of {limits.pending_proposals} proposals waiting. "
            "Nothing more can be proposed there until a person reviews them."
        )

"""What happened in one space between two positions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, cast

from vfs._base import clock, paths
from vfs._feed import cursors
from vfs._feed.positions import START, Position, key_of
from vfs._files.heads import continues
from vfs._files.mounts import Mounted
from vfs._past import tags
from vfs._policy import storage as policy_storage
from vfs._review import storage
from vfs._review.storage import DECIDED, PENDING, StoredProposal
from vfs.store import FOLDER, Author, Revision, Space, SpaceInfo

EventType = Literal[
    "commit",
    "proposal.created",
    "proposal.superseded",
    "proposal.approved",
    "proposal.rejected",
    "proposal.withdrawn",
    "proposal.expired",
    "tag.changed",
    "policy.changed",
    "erasure",
]


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened. It holds no file content, and no reason, which could quote some.

    `id` is the same for every reader. `agent`, `user` and `conversation` say for whom it was done.
    """

    id: str
    type: EventType
    at: datetime
    org: str
    agent: str | None = None
    user: str | None = None
    conversation: str | None = None
    actor: str | None = None
    paths: list[str]
    space: Space | None = None  # which is not known any more after a purge
    version: int | None = None  # of the space's commit
    proposal_id: str | None = None
    successor: str | None = None  # the id of the proposal that took a superseded one's place
    tag: str | None = None


class Happening(NamedTuple):
    """An event before it is put in a reader's terms. Its paths are the space's own."""

    id: str
    type: EventType
    at: int
    version: int | None = None
    author: Author | None = None
    paths: Sequence[str] = ()
    proposal: StoredProposal | None = None


def since(
    mount: Mounted, then: Position, head: SpaceInfo | None, most_commits: int
) -> tuple[list[Happening], Position]:
    """Return what happened after `then`, in order, and the position that this reaches."""
    store, space, found = mount.store, mount.space, []
    purged_at = store.purged_at(space)
    if then.version and _was_purged(mount, then, head, purged_at):
        found.append(purge_of(key_of(space), then, purged_at))
        then = Position(at=purged_at + 1, erasures=head.erasures if head else 0)
    if head is None:
        return found, START
    end = min(head.version, then.version + most_commits)
    logs = [
        store.log(space, folder, recursive=True, above=then.version, below=end + 1)
        for folder in ((paths.ROOT, PENDING, DECIDED) if mount.holds_memory else (paths.ROOT,))
    ]
    _refuse_if_pruned(mount, then)
    commits: defaultdict[int, list[Revision]] = defaultdict(list)
    for revision in (revision for log in logs for revision in log):
        commits[revision.version].append(revision)
    proposals = _proposals(mount, [revision for log in logs[1:] for revision in log])
    for version in sorted(commits):
        found += _of_commit(space, commits[version], proposals)
    if end < head.version:
        at = max([then.at or purged_at + 1, *(revisions[0].at for revisions in commits.values())])
        return found, then._replace(version=end, at=at)
    # The store counts pruning as an erasure too, but only of transcripts does it take any text.
    was_pruned = head.pruned_through != then.pruned_through and space.scope != "conversations"
    if head.erasures - then.erasures > was_pruned:
        name = f"{key_of(space).hex()}-erasure-{purged_at:x}-{head.erasures}"
        found.append(Happening(name, "erasure", max(clock.now(), head.at), paths=[paths.ROOT]))
    return found, Position.of(head)


def concerns(event: Event, path: str) -> bool:
    """Return whether it may have changed a file or folder. An erasure names only its mount."""
    if event.type == "erasure":
        return not event.paths or any(_overlap(path, own) for own in event.paths)
    return path == paths.ROOT or any(paths.is_at_or_inside(own, path) for own in event.paths)


def _overlap(one: str, other: str) -> bool:
    return paths.is_at_or_inside(one, other) or paths.is_at_or_inside(other, one)


def purge_of(key: bytes, then: Position, at: int = 0) -> Happening:
    return Happening(
        f"{key.hex()}-purge-{then.at:x}", "erasure", at or clock.now(), paths=[paths.ROOT]
    )


def _was_purged(mount: Mounted, then: Position, head: SpaceInfo | None, purged_at: int) -> bool:
    """A store may note a purge's time before it erases anything, so history has the last word."""
    if head is None:
        return True
    is_same = continues(mount, then, head)
    return purged_at >= then.at if is_same is None else not is_same


def _refuse_if_pruned(mount: Mounted, then: Position) -> None:
    """This is asked after the log was read. Expiring transcripts prunes up to the present."""
    head = mount.store.describe(mount.space)
    if head and then.version < head.pruned_through and mount.space.scope != "conversations":
        raise cursors.expired("history has been pruned past it")


def _proposals(mount: Mounted, revisions: Sequence[Revision]) -> dict[str, StoredProposal]:
    """Return each by the end of its key, which is the same once it has been decided."""
    names = {_name(revision) for revision in revisions if revision.action == "create"}
    keys = [f"{folder}/{name}" for folder in (PENDING, DECIDED) for name in names]
    return {p.key.partition("/")[2]: p for p in storage.with_keys(mount, keys)}


def _name(revision: Revision) -> str:
    return revision.path.partition("/")[2]


def _of_commit(
    space: Space, revisions: Sequence[Revision], proposals: dict[str, StoredProposal]
) -> Iterator[Happening]:
    first = revisions[0]
    base = Happening(
        f"{key_of(space).hex()}-{first.at:x}", "commit", first.at, first.version, first.author
    )
    changes = [revision for revision in revisions if revision.path.startswith("/")]
    if changed := [r.path for r in changes if r.kind != FOLDER] or [r.path for r in changes]:
        kinds: dict[str, EventType] = {
            tags.SCOPE: "tag.changed",
            policy_storage.SCOPE: "policy.changed",
        }
        yield base._replace(type=kinds.get(space.scope, "commit"), paths=sorted(changed))
    # A conversation that joins a waiting proposal touches the first copy, and makes no new one.
    told = {
        r.path.rpartition("-")[2] + PENDING
        for r in revisions
        if r.action not in ("create", "delete")
    }
    for revision in sorted(revisions, key=lambda revision: revision.path.startswith(PENDING)):
        proposal = proposals.get(_name(revision)) if revision.path.startswith("#") else None
        folder = revision.path.partition("/")[0]
        if proposal and revision.action == "create" and proposal.id + folder not in told:
            told.add(proposal.id + folder)
            status = "created" if folder == PENDING else proposal.status
            yield base._replace(
                id=f"{base.id}-{proposal.id}-{status}",
                type=cast(EventType, f"proposal.{status}"),
                author=proposal.author,
                paths=storage.shown_paths(proposal),
                proposal=proposal,
            )
    # An erasure drops proposals, and gc forgets old decisions even where a tag holds their history.
    made = (r for r in revisions if r.path.startswith("#") and r.action == "create")
    if any(_name(revision) not in proposals for revision in made):
        yield base._replace(id=f"{base.id}-gone", type="erasure", author=None, paths=[paths.ROOT])


def as_event(happening: Happening, space: Space, shown: list[str]) -> Event:
    """`shown` are its paths as the reader sees them."""
    author, proposal = happening.author or Author("", space.org, "", ""), happening.proposal
    is_decision = proposal is not None and happening.type != "proposal.created"
    return Event(
        id=happening.id,
        type=happening.type,
        at=clock.to_datetime(happening.at),
        org=space.org or author.org,
        agent=space.agent or author.agent or None,
        user=space.user or author.user or None,
        conversation=author.conversation,
        actor=(is_decision and proposal and proposal.decided_by) or author.actor or None,
        paths=[] if space.scope in (tags.SCOPE, policy_storage.SCOPE) else shown,
        space=space,
        version=happening.version,
        proposal_id=proposal.id if proposal else None,
        successor=proposal.successor if proposal and is_decision else None,
        tag=paths.name(happening.paths[0]) if happening.type == "tag.changed" else None,
    )

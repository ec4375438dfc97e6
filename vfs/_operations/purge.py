"""Erasing an org, or one of its agents or users, from the whole store."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from vfs._base import clock, paths
from vfs._files.mounts import Mounted
from vfs._files.trees import Tree, read_files
from vfs._history import blame
from vfs._history.versions import ancestry, content_of
from vfs._operations.spaces import Operator, Progress, one_by_one, whole
from vfs._operations.tokens import Tokens
from vfs._review import cleanup
from vfs._text import diffs, lines
from vfs._webhooks.webhooks import Webhooks
from vfs.store import Revision, Space
from vfs.store._polling import note_change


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


def purge(
    operator: Operator, org: str, agent: str | None, user: str | None, progress: Progress | None
) -> PurgeReport:
    store = operator.store
    purged: list[Space] = []
    remaining: list[RemainingLine] = []
    anonymised = dropped = 0
    rewritten = list(Tokens(store)._purge(org, agent, user))
    if agent is not None:
        rewritten += Webhooks(store)._purge(org, agent)
    # A space of another org can hold their commits and proposals too, if one of theirs mounted it.
    for space in one_by_one(store.spaces_naming(org, user), progress):
        if space.org == org and agent in (None, space.agent) and user in (None, space.user):
            store.purge(space, clock.now())
            purged.append(space)
            continue
        records = cleanup.purge(whole(store, space), org, agent, user, operator.author())
        dropped += len({record.id for record in records if record.status == "pending"})
        rewritten += [space] * bool(records)
        if agent is None:
            if user is not None and space.org in (org, ""):
                remaining += _lines_by(operator, space, org, user)
            anonymised += store.anonymise(space, org, user)
    note_change()
    store.scrub([*purged, *rewritten])
    return PurgeReport(purged, anonymised, dropped, remaining)


def _lines_by(operator: Operator, space: Space, org: str, user: str) -> list[RemainingLine]:
    theirs = [
        revision
        for revision in operator.store.log(space, paths.ROOT, recursive=True)
        if revision.author.org == org and user in (revision.author.user, revision.author.actor)
    ]
    if not theirs:
        return []
    mount = whole(operator.store, space)
    current = list(_current_lines(mount, operator.session(space).committed, set(theirs)))
    texts = {line.text for line in current}
    return current + [line for line in _added_lines(mount, theirs) if line.text not in texts]


def _current_lines(mount: Mounted, tree: Tree, revisions: set[Revision]) -> Iterator[RemainingLine]:
    """Yield the lines that these revisions wrote, and any of unknown origin in their files."""
    changed = {revision.path for revision in revisions}
    everything = (entry.path for entry in tree.scan(paths.ROOT, recursive=True))
    for file in read_files(tree, everything):
        traced = blame.trace(mount, file)
        for number, (text, revision) in enumerate(traced, start=1):
            if revision in revisions or (revision is None and file.path in changed):
                yield RemainingLine(mount.space, file.path, None, number, text)


def _added_lines(mount: Mounted, revisions: Iterable[Revision]) -> Iterator[RemainingLine]:
    for revision in revisions:
        if not revision.leaves_file:
            continue
        earlier = next(ancestry(mount, revision, 1), None)
        old = lines.lines_of(content_of(mount, earlier)) if earlier else []
        new = lines.lines_of(content_of(mount, revision))
        for hunk in diffs.hunks(old, new):
            for index in range(hunk.new_start, hunk.new_end):
                yield RemainingLine(
                    mount.space, revision.path, revision.version, index + 1, new[index]
                )

"""How a space at a pin differs from the space now."""

import bisect
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from vfs._base import clock, paths
from vfs._past.pins import Pin, PrunedError
from vfs.store import Entry, Revision, Space, SpaceInfo, Store

_ROWS_PER_QUERY = 20  # A pass over the history reads this many in the time of one query.
_USUAL_FILE_BYTES = 2000


class Differences(NamedTuple):
    head: SpaceInfo | None  # of the live space, when this was worked out
    purged_at: int
    version: int  # the last commit at the pin
    #: For each path that has changed since, what was there at the pin, without its content.
    then: Mapping[str, Entry | None]
    #: The content of those files, as far as it has been read. An erasure starts a new one.
    contents: dict[str, bytes]
    by_path: Sequence[Entry] = ()  # the entries of `then`, sorted

    def inside(self, folder: str) -> Sequence[Entry]:
        prefix = paths.prefix(folder)
        bounds = (prefix, prefix[:-1] + "0")  # "0" is the character after "/"
        start, end = (bisect.bisect_left(self.by_path, (bound,)) for bound in bounds)
        return self.by_path[start:end]


def up_to_date(store: Store, space: Space, pin: Pin, known: Differences | None) -> Differences:
    """Return differences that cover every commit that was made before this call."""
    head = store.describe(space)
    while known is None or known.head != head:
        purged_at = store.purged_at(space)
        if head is None or purged_at >= pin.at:
            found = _all_new(store, head, purged_at)
        else:
            _refuse_if_pruned(head, pin)
            if known and known.purged_at == purged_at and _follows(head, known.head):
                found = _extended(store, pin, head, known)
            else:
                found = _extended(store, pin, head, Differences(None, purged_at, 0, {}, {}))
        # An erasure between those reads could have left them at odds with each other.
        if (latest := store.describe(space)) == head or _follows(latest, head):
            return found
        head, known = latest, None
    return known


def _follows(now: SpaceInfo | None, then: SpaceInfo | None) -> bool:
    if now is None or then is None:
        return then is None
    return now.erasures == then.erasures and now.version >= then.version


def _refuse_if_pruned(head: SpaceInfo, pin: Pin) -> None:
    if pin.version is None:
        is_kept = pin.at >= min(head.pruned_before, head.at)
    else:
        is_kept = pin.version >= head.pruned_through
    if not is_kept:
        start = clock.to_datetime(head.pruned_before)
        raise PrunedError(
            f"The history of the {head.space.scope}'s files was pruned, and now starts at "
            f"{start:%Y-%m-%d %H:%M:%S} UTC. Choose a later time."
        )


def _all_new(store: Store, head: SpaceInfo | None, purged_at: int) -> Differences:
    """Return the differences of a space that was empty at the pin, or has been purged since."""
    now = store.list(head.space, paths.ROOT, recursive=True) if head else ()
    return Differences(head, purged_at, 0, dict.fromkeys(entry.path for entry in now), {})


def _extended(store: Store, pin: Pin, head: SpaceInfo, known: Differences) -> Differences:
    space, seen = head.space, known.head.version if known.head else 0
    if pin.version is None:
        later = store.log(space, paths.ROOT, recursive=True, above=seen, after=pin.at)
        version = known.version if known.then else later[-1].version - 1 if later else head.version
    else:
        later = store.log(space, paths.ROOT, recursive=True, above=max(seen, pin.version))
        version = pin.version
    new = {revision.path for revision in later} - known.then.keys()
    if new:
        then = {**known.then, **_entries_at(store, head, new, version)}
        known = known._replace(then=then, by_path=sorted(filter(None, then.values())))
    return known._replace(head=head, version=version)


def _entries_at(
    store: Store, head: SpaceInfo, wanted: Collection[str], version: int
) -> dict[str, Entry | None]:
    space, likely_rows = head.space, max(version, head.size // _USUAL_FILE_BYTES, 1000)
    if len(wanted) * _ROWS_PER_QUERY > likely_rows:
        history = list(store.log(space, paths.ROOT, recursive=True, below=version + 1))
    else:
        history = [r for path in wanted for r in store.log(space, path, below=version + 1, limit=1)]
    latest = {revision.path: revision for revision in reversed(history)}
    return {path: _left_by(latest.get(path)) for path in wanted}


def _left_by(revision: Revision | None) -> Entry | None:
    if revision is None or revision.action == "delete":
        return None
    path, version, _, kind, size, _, at, author = revision
    return Entry(path, kind, size, version, at, author.actor)

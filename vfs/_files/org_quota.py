"""The limit on all that an org keeps, history included.

Adding up an org at each write would be slow, so each process keeps a tally: what the store held at
the last count, and what this process has written or is writing since. A count reads only the
commits that are new. docs/operations.md says how exact that is.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

from vfs._base import forks, paths
from vfs._files.batches import Batch
from vfs._files.draft import Draft
from vfs._files.heads import continues
from vfs._files.mounts import Mounted
from vfs._policy import storage as policy_storage
from vfs.errors import CommitOutcomeUnknownError, LimitError
from vfs.store import Entry, Space, SpaceInfo, Store

_FRESH_SECONDS = 1.0
# Where listing the spaces is slow, it gets no more than about a tenth of a writer's time.
_LISTINGS_BETWEEN_COUNTS = 10
_LONGEST_FRESH_SECONDS = 60.0


class _Count(NamedTuple):
    head: SpaceInfo
    size: int


@dataclass(eq=False)
class Reservation:
    """Room for one commit. The writer sets `version` once that has landed."""

    space: Space
    size: int
    version: int | None = None


class _Tally:
    """One org's usage of one store, as this process knows it."""

    def __init__(self, org: str) -> None:
        self._org = org
        self._lock = forks.Lock()
        self._counts: dict[Space, _Count] = {}
        self._fresh_until = -float("inf")
        self._used = 0
        self._reserved = 0

    @contextmanager
    def holding(self, store: Store, wanted: Sequence[Reservation], limit: int) -> Iterator[None]:
        size = sum(each.size for each in wanted)
        with self._lock:
            if time.monotonic() >= self._fresh_until or self._used + self._reserved + size > limit:
                self._count(store)
            if (total := self._used + self._reserved + size) > limit:
                raise _refusal(total, limit)
            self._reserved += size
            counts = self._counts
        try:
            yield
        except CommitOutcomeUnknownError:
            self._fresh_until = -float("inf")
            raise
        finally:
            with self._lock:
                self._reserved -= size
                for each in wanted:
                    # A count that was made during the commit may already include it.
                    since = None if self._counts is counts else self._counts.get(each.space)
                    if each.version and not (since and since.head.version >= each.version):
                        self._used += each.size

    def _count(self, store: Store) -> None:
        began = time.monotonic()
        heads = [h for h in store.spaces(self._org) if h.space.scope != policy_storage.SCOPE]
        pause = min(_LISTINGS_BETWEEN_COUNTS * (time.monotonic() - began), _LONGEST_FRESH_SECONDS)
        self._counts = {h.space: _recount(store, h, self._counts.get(h.space)) for h in heads}
        self._used = sum(count.size for count in self._counts.values())
        self._fresh_until = time.monotonic() + max(_FRESH_SECONDS, pause)


_tallies: WeakKeyDictionary[Store, dict[str, _Tally]] = WeakKeyDictionary()
forks.in_child(_tallies.clear)  # The threads that hold reservations are not in the child.


@contextmanager
def reserve(draft: Draft, batches: Sequence[Batch]) -> Iterator[dict[Mounted, Reservation]]:
    """Hold room for all the batches while the block commits them, or refuse before any is."""
    wanted = {
        batch.mount: Reservation(batch.mount.space, size)
        for batch in batches
        if _is_limited(draft, batch.mount) and (size := _growth_of(draft, batch)) > 0
    }
    with ExitStack() as stack:
        for store in {mount.store for mount in wanted}:
            own = [each for mount, each in wanted.items() if mount.store is store]
            stack.enter_context(_holding(draft, store, own))
        yield wanted


def check(draft: Draft, mount: Mounted, size: int) -> None:
    """Refuse unless the org has room for this much more, and reserve nothing."""
    if size > 0 and _is_limited(draft, mount):
        with _holding(draft, mount.store, [Reservation(mount.space, size)]):
            pass


def growth(space: Space, old: Entry | None, size: int, *, is_append: bool) -> int:
    """Return what a new version of this size adds. Where history is kept, the old one stays."""
    takes_its_place = is_append or not space.keeps_history_of(paths.ROOT)
    return size - old.size if old and takes_its_place else size


def _growth_of(draft: Draft, batch: Batch) -> int:
    mount = batch.mount
    return sum(
        growth(
            mount.space,
            draft.before[mount.outer(change.path)],
            len(change.content),
            is_append=change.action == "append",
        )
        for change in batch.changes
        if change.path.startswith("/")
    )


def _is_limited(draft: Draft, mount: Mounted) -> bool:
    return (
        draft.limits.org_bytes is not None
        and mount.space.org == draft.author.org
        and mount.space.scope != policy_storage.SCOPE
    )


def _holding(
    draft: Draft, store: Store, wanted: Sequence[Reservation]
) -> AbstractContextManager[None]:
    org, limit = draft.author.org, draft.limits.org_bytes
    assert limit is not None
    by_org = _tallies.setdefault(store, {})
    tally = by_org.get(org) or by_org.setdefault(org, _Tally(org))
    return tally.holding(store, wanted, limit)


def _recount(store: Store, head: SpaceInfo, last: _Count | None) -> _Count:
    space = head.space
    if last and last.head == head:
        return last
    if not space.keeps_history_of(paths.ROOT):
        return _Count(head, sum(e.size for e in store.list(space, paths.ROOT, recursive=True)))
    if last and _has_only_grown(store, last.head, head):
        return _Count(head, last.size + store.added_bytes(space, last.head.version, head.version))
    return _Count(head, store.added_bytes(space, 0, head.version))


def _has_only_grown(store: Store, then: SpaceInfo, now: SpaceInfo) -> bool:
    if now.version <= then.version:
        return False
    if now._replace(version=then.version, at=then.at, size=then.size) != then:
        return False  # Its history was redacted, pruned or restored.
    return continues(Mounted(paths.ROOT, store, now.space, "readonly"), then, now) is True


def _refusal(total: int, limit: int) -> LimitError:
    return LimitError(
        f"This would take the org to {total:,} bytes, past its limit of {limit:,}. Old versions "
        "count, so deleting or shortening a file frees nothing by itself, except in /scratch. "
        "A person can free room with `vfs gc --history AGE`, `vfs gc --conversations AGE` or "
        "`vfs erase PATH`, or raise org_bytes."
    )

"""History in pages. A cursor says where each log goes on, so no page reads newer commits."""

import heapq
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import islice
from typing import NamedTuple

from vfs._base import clock
from vfs._base.caches import Cache
from vfs._base.ids import digest
from vfs._files import epochs
from vfs._files.mounts import Mounted
from vfs._files.session import Session
from vfs._history import versions
from vfs._history.versions import Version
from vfs._text.scripts import fold
from vfs.errors import InvalidInputError
from vfs.store import FOLDER, Author, Revision

_PLACE = re.compile(r"(\w{8})\.(\d{1,18})\.(\d{1,9})", re.ASCII)
_LARGEST_READ = 20_000
_BLOCK_VERSIONS = 128
_CHANGE_BYTES = 600  # an estimate, besides its words


class Filter(NamedTuple):
    """Each of the `words` is in a change's path, reason, conversation or people."""

    words: str = ""
    action: str | None = None
    before: datetime | None = None

    def allows(self, revision: Revision) -> bool:
        """Return whether a change is of the kind and the time, whatever its words."""
        is_early = self.before is None or revision.at < clock.to_micros(self.before)
        return self.action in (None, revision.action) and is_early


class Page(NamedTuple):
    versions: list[Version]
    cursor: str | None  # of the next page
    is_file: bool


class _Place(NamedTuple):
    """A log is read from below this version, without its first `skip` changes."""

    below: int | None = None
    skip: int = 0


_Read = Callable[[int | None, int], Sequence[Revision]]

#: Blocks of a log, in which each change has the words that a filter looks in.
_blocks: Cache[list[tuple[str, Revision]]] = Cache(64 * 2**20)


def page(
    session: Session, path: str, cursor: str | None, limit: int, only: Filter | None = None
) -> Page:
    """Return the versions of a file, or the changes in a folder, newest first."""
    places, is_file = _decode(cursor), _is_file(session, path)
    covering = list(session.mounts.covering(path))[: 1 if is_file else None]
    only = only or Filter()
    logs = {
        key: _log(session, mount, inner, is_file, only, places.get(key, _Place()), limit + 1)
        for mount, inner in covering
        if (key := digest(mount.path)[:8]) in places or not cursor
    }
    mounts = {digest(mount.path)[:8]: mount for mount, _ in covering}
    shown_if_wanted, found = _filtering(only), list[Version]()
    # The next change of each log, with the newest on top.
    heap = [(-at[1].at, key, at) for key, log in logs.items() if (at := next(log, None))]
    heapq.heapify(heap)
    while heap:
        _, key, (_, revision) = heap[0]
        if version := shown_if_wanted(session, mounts[key], revision):
            if len(found) == limit:
                break
            found.append(version)
        if following := next(logs[key], None):
            heapq.heapreplace(heap, (-following[1].at, key, following))
        else:
            heapq.heappop(heap)
    rest = "-".join(f"{key}.{place.below}.{place.skip}" for _, key, (place, _) in heap)
    return Page(found, rest or None, is_file)


def _decode(cursor: str | None) -> dict[str, _Place]:
    parts = [_PLACE.fullmatch(part) for part in cursor.split("-")] if cursor else []
    if not all(parts):
        raise InvalidInputError("That is not a cursor. Pass the cursor of the page before.")
    return {part[1]: _Place(int(part[2]), int(part[3])) for part in parts if part}


def _is_file(session: Session, path: str) -> bool:
    """A file that has been deleted counts too."""
    if entry := session.committed.stat(path):
        return not entry.is_folder
    mount = session.mounts.find(path)
    last = mount.store.log(mount.space, mount.inner(path), limit=1) if mount else ()
    return any(revision.kind != FOLDER for revision in last)


def _log(
    session: Session,
    mount: Mounted,
    path: str,
    is_file: bool,
    only: Filter,
    start: _Place,
    at_first: int,
) -> Iterator[tuple[_Place, Revision]]:
    def read(below: int | None, limit: int) -> Sequence[Revision]:
        if is_file:
            return versions.lineage(mount, path, limit, below)
        if only != Filter():
            return list(islice(_candidates(mount, path, only, below), limit))
        return mount.store.log(mount.space, path, recursive=True, below=below, limit=limit)

    is_shown = partial(versions.is_listed, session.mounts, mount, path)
    for place, revision in _placed(read, start, at_first, follows_moves=is_file):
        if revision.kind != FOLDER if is_file else is_shown(revision):
            yield place, revision


def _placed(
    read: _Read, place: _Place, size: int, *, follows_moves: bool
) -> Iterator[tuple[_Place, Revision]]:
    """Yield each change from a place on, with the place from which it is the first."""
    while True:
        found, start = read(place.below, place.skip + size), place
        # What a file was before a move is found only through that move, so the place stays there.
        is_held = follows_moves and any(r.action == "move" for r in found[: start.skip])
        for revision in found[start.skip :]:
            if place.below != revision.version + 1 and not is_held:
                place = _Place(revision.version + 1)
            yield place, revision
            place = place._replace(skip=place.skip + 1)
            is_held |= follows_moves and revision.action == "move"
        if len(found) < start.skip + size:
            return
        size = min(4 * size, max(_LARGEST_READ, place.skip))


def _candidates(mount: Mounted, folder: str, only: Filter, below: int | None) -> Iterator[Revision]:
    """Yield the changes that match, newest first. A filter may have to look at every change.

    So the log is kept in blocks, of which a commit outdates only the newest.
    """
    store, space = mount.store, mount.space
    epoch, head = epochs.current(mount), store.describe(space)
    if head is None:
        return
    below = min(below or head.version + 1, head.version + 1)
    words = fold(only.words).split()
    for above in reversed(range(0, below - 1, _BLOCK_VERSIONS)):
        last = min(above + _BLOCK_VERSIONS, head.version)
        key = (store, space, mount.outer(folder), folder, above, last, epoch, head.erasures)
        if (block := _blocks.get(key)) is None:
            log = store.log(space, folder, recursive=True, above=above, below=last + 1)
            block = [(_words(mount.outer(r.path), r.author), r) for r in log]
            _blocks.put(key, block, _CHANGE_BYTES + sum(_CHANGE_BYTES + len(w) for w, _ in block))
        for word in words:
            block = [each for each in block if word in each[0]]
        yield from (r for _, r in block if r.version < below and only.allows(r))


def _words(path: str, by: Author | Version) -> str:
    fields = (path, by.actor, by.approved_by, by.reason, by.conversation)
    return fold(" ".join(filter(None, fields)))


def _filtering(only: Filter) -> Callable[[Session, Mounted, Revision], Version | None]:
    words = fold(only.words).split()

    def described(session: Session, mount: Mounted, revision: Revision) -> Version | None:
        if not only.allows(revision):
            return None
        # The words must be in what may be shown, or a filter would give away another's reasons.
        shown = versions.describe(session.settings, mount, revision)
        return shown if all(word in _words(shown.path, shown) for word in words) else None

    return described

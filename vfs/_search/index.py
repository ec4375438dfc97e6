"""Keeps each space's segments in step with its files.

Writes never touch the index. A search indexes what has changed since the last one, in memory, and
saves that for other processes once it is worth a write. Every segment names the versions that it
holds, so any set of saved segments, however stale or doubled, can be squared with the files.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from vfs._base import forks, paths
from vfs._base.caches import Cache
from vfs._conversations.read_counts import try_to
from vfs._documents import extractors
from vfs._files import texts
from vfs._files.heads import Since, ask_heads
from vfs._files.mounts import Mounted, MountTable
from vfs._files.trees import MountedTree, read_files
from vfs._search import passages, segments
from vfs._search.segments import Segment
from vfs.store import Derived, Entry, SpaceInfo

#: Called with the number of files that were just indexed.
Advance = Callable[[int], object]
Documents = Iterator[tuple[Entry, passages.ParsedFile]]

_SEGMENT_BYTES = 4 * 2**20  # of text
_LEAST_SAVED_BYTES = 64 * 2**10
_MOST_FOLLOWED = 200  # changes; past that, another process has probably indexed them
_MOST_KEPT_BYTES = 256 * 2**20
# In memory, roughly.
_SPACE_BYTES, _FILE_BYTES, _TERM_BYTES = 4000, 600, 70
_TRY_AGAIN = "none"  # as the name of an extractor, it matches no real one


class Part(NamedTuple):
    """A segment, and the slots of its files that have changed since."""

    segment: Segment
    dead: frozenset[int] = frozenset()

    def live(self) -> list[segments.IndexedFile]:
        return [file for slot, file in enumerate(self.segment.files) if slot not in self.dead]

    def without(self, changed: Collection[str]) -> "Part":
        slots = self.segment.slots
        return Part(self.segment, self.dead.union(slots[p] for p in changed if p in slots))


@dataclass
class _SpaceIndex:
    head: SpaceInfo | None = None
    parts: list[Part] = field(default_factory=list)
    saved: set[str] = field(default_factory=set)  # the keys that the store is known to have
    unsaved_bytes: int = 0
    extractors: object = None  # those that were in use when it was built
    lock: forks.Lock = field(default_factory=forks.Lock)


class _Work(NamedTuple):
    kept: list[Part]
    news: set[str]  # the paths that have changed
    documents: Documents  # those, and the files of parts that were not kept


_cache: Cache[_SpaceIndex] = Cache(_MOST_KEPT_BYTES)


class _Update:
    """Brings one space's index up to date in steps, so that several spaces can share requests."""

    def __init__(self, mount: Mounted, state: _SpaceIndex) -> None:
        """The caller holds the state's lock."""
        if state.extractors != (in_use := extractors.in_use()):
            state.head, state.extractors = None, in_use
        self._mount, self._state, self._then, self._parts = mount, state, state.head, state.parts
        self._since = self._then and Since(mount, self._then, most=_MOST_FOLLOWED)
        self._work: _Work | None = None

    def plan(self, head: SpaceInfo) -> None:
        """Note a read of the files that have changed, if the log tells which."""
        since = self._since if self._then != head else None
        if since and (changed := since.changed_paths(head)) is not None:
            self._work = _work(self._mount, [p.without(changed) for p in self._parts], changed)

    def finish(self, head: SpaceInfo) -> list[Part]:
        mount, state, update = self._mount, self._state, self
        with state.lock:
            if state.head != head or state.extractors != extractors.in_use():
                if state.head is not self._then or state.extractors != extractors.in_use():
                    update = _Update(mount, state)  # Another thread updated it meanwhile.
                    update.plan(head)
                _apply(mount, state, head, update._work or update._from_listing(head))
            _weigh(mount, state)
            return state.parts

    def _from_listing(self, head: SpaceInfo) -> _Work:
        mount, state = self._mount, self._state
        if not (self._since and self._since.is_intact(head)):
            state.head, state.parts, state.unsaved_bytes = None, [], 0
        return _work(mount, *_assign_files(files_of(mount), _with_saved(mount, state)))


def current(mounts: list[Mounted]) -> list[tuple[Mounted, SpaceInfo, list[Part]]]:
    """Return each written space's head, and an index of its files as they were then or later."""
    asked, updates = ask_heads(mounts), {}
    for mount in mounts:
        with (state := _state(mount)).lock:
            updates[mount] = _Update(mount, state)
    heads = asked()
    for mount, head in heads.items():
        updates[mount].plan(head)
    return [(mount, head, updates[mount].finish(head)) for mount, head in heads.items()]


def rebuild(mount: Mounted, head: SpaceInfo, files: list[Entry], advance: Advance) -> list[Part]:
    state = _state(mount)
    with state.lock:
        parts = list(map(Part, _index(documents(mount, [f.path for f in files]), advance)))
        state.saved = set(mount.store.derived_keys(mount.space, "search/"))
        state.head, state.parts, state.extractors = head, parts, extractors.in_use()
        _weigh(mount, state)
        _save(mount, state, head)
        return parts


def files_of(mount: Mounted) -> list[Entry]:
    return [e for e in mount.store.list(mount.space, paths.ROOT, recursive=True) if not e.is_folder]


def documents(mount: Mounted, wanted: Iterable[str]) -> Documents:
    """Read the files at these paths within the space, and give each with its passages."""
    mounts = MountTable({paths.ROOT: mount._replace(path=paths.ROOT)})
    is_transcript = mount.space.scope == "conversations"

    def parse(file: Entry) -> tuple[Entry, passages.ParsedFile]:
        source = texts.read(file, mounts.find)
        parsed = passages.read(file.path, file.content, source, is_transcript=is_transcript)
        if source.is_document:
            name = _TRY_AGAIN if source.is_passing else _extractor_now(file.path, is_document=True)
            parsed = parsed._replace(extractor=name)
        return file, parsed

    tree, most = MountedTree(mounts), passages.SPAN[1]
    return map(parse, read_files(tree, wanted, most=most, is_enough=texts.needs_only_start))


def _state(mount: Mounted) -> _SpaceIndex:
    return _cache.setdefault((mount.store, mount.space), _SpaceIndex(), _SPACE_BYTES)


def _weigh(mount: Mounted, state: _SpaceIndex) -> None:
    """Tell the cache the index's size. Any search may have added vectors to its segments."""
    size = _SPACE_BYTES
    for own in (part.segment for part in state.parts):
        arrays = (own.passages, own.mentions, own.starts, own.postings, own.counts)
        size += own.passages.nbytes  # again, for its columns
        size += sum(getattr(each, "nbytes", 0) for each in (*arrays, *own.memo.copy().values()))
        size += _FILE_BYTES * len(own.files) + _TERM_BYTES * len(own.vocabulary)
        size += len(own.spellings)
    _cache.put((mount.store, mount.space), state, size)


def _extractor_now(path: str, *, is_document: bool) -> str:
    """Return the name of the extractor that this process would give the file."""
    extractor = extractors.custom_for(path) or (extractors.built_in() if is_document else None)
    return extractor.name if extractor else ""


def _work(mount: Mounted, parts: list[Part], changed: set[str]) -> _Work:
    todo = {*changed}
    kept = _compact(parts, todo) if todo else parts
    return _Work(kept, changed, documents(mount, sorted(todo)))


def _apply(mount: Mounted, state: _SpaceIndex, head: SpaceInfo, work: _Work) -> None:
    parts, news, files = work
    built = list(_index(files, lambda count: None))
    state.head, state.parts = head, [*parts, *map(Part, built)]
    if any(file.extractor == _TRY_AGAIN for segment in built for file in segment.files):
        state.extractors = None
    state.unsaved_bytes += sum(f.size for segment in built for f in segment.files if f.path in news)
    if state.unsaved_bytes >= _LEAST_SAVED_BYTES:
        try_to(lambda: _save(mount, state, head))  # a role that may only read keeps it in memory


def _with_saved(mount: Mounted, state: _SpaceIndex) -> list[Segment]:
    known = {part.segment.key: part.segment for part in state.parts}
    state.saved = set(mount.store.derived_keys(mount.space, segments.PREFIX))
    for key in state.saved - known.keys():
        for data in mount.store.read_derived(mount.space, [key]).values():
            if segment := segments.decode(key, data):
                known[key] = segment
    return list(known.values())


def _assign_files(files: list[Entry], known: list[Segment]) -> tuple[list[Part], set[str]]:
    """Assign each file to the largest segment that has its version, read as we would read it.

    Returns the parts in use, and the paths that still need indexing.
    """
    unclaimed = {file.path: (file.version, file.at) for file in files}
    parts = []
    for segment in sorted(known, key=lambda segment: (-len(segment.files), segment.key)):
        dead = set()
        for slot, file in enumerate(segment.files):
            is_read_alike = file.extractor == _extractor_now(
                file.path, is_document=bool(file.extractor)
            )
            if is_read_alike and unclaimed.get(file.path) == (file.version, file.at):
                del unclaimed[file.path]
            else:
                dead.add(slot)
        if len(dead) < len(segment.files):
            parts.append(Part(segment, frozenset(dead)))
    return parts, set(unclaimed)


def _compact(parts: list[Part], todo: set[str]) -> list[Part]:
    """Return the parts to keep, and add the files of the others to `todo`.

    Small and mostly outdated segments are indexed again, so that segments stay few.
    """
    kept, size = [], 0
    for part in sorted(parts, key=lambda part: len(part.segment.files) - len(part.dead)):
        count = len(part.segment.files) - len(part.dead)
        if count < len(part.dead) or count <= len(todo):
            own = sum(file.size for file in part.live())
            if count < len(part.dead) or size + own <= _SEGMENT_BYTES // 2:
                todo.update(file.path for file in part.live())
                size += own
                continue
        kept.append(part)
    return kept


def _index(files: Documents, advance: Advance) -> Iterator[Segment]:
    builder = segments.SegmentBuilder()
    for file, document in files:
        builder.add(file, document)
        advance(1)
        if builder.size >= _SEGMENT_BYTES:
            yield builder.build()
            builder = segments.SegmentBuilder()
    if builder.files:
        yield builder.build()


def _save(mount: Mounted, state: _SpaceIndex, head: SpaceInfo) -> None:
    state.unsaved_bytes = 0
    own = {part.segment.key: part.segment for part in state.parts}
    # One at a time, since each holds up the space's writers for a moment.
    for key in own.keys() - state.saved:
        mount.store.save_derived(head, [Derived(key, own[key].encode())])
        state.saved.add(key)
    if replaced := state.saved - own.keys():
        mount.store.save_derived(head, [], drop=replaced)
        state.saved -= replaced

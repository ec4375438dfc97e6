"""Checking that a space's files, history and totals agree with each other."""

from collections.abc import Iterator
from dataclasses import dataclass

from vfs._base import paths
from vfs._files import records
from vfs._files.mounts import Mounted, MountTable
from vfs._files.trees import MountedTree, in_batches, read_files
from vfs._operations.spaces import Progress, one_by_one, whole
from vfs._policy import storage as policy_storage
from vfs._review import storage
from vfs.errors import ConfigurationError, InvalidInputError, StoreError, StoreUnavailableError
from vfs.store import Delta, Entry, Revision, Space, SpaceInfo, Store

_TRIES = 3
_RECORDS_AT_ONCE = 20  # few, since each is read whole

_Finding = tuple[str | None, str]
_State = dict[str, tuple[int, int, int]]  # each path's version, kind and size


@dataclass(frozen=True)
class Damage:
    """`path` is within the space. Both are `None` for damage to the storage itself."""

    space: Space | None
    path: str | None
    problem: str


def verify(store: Store, org: str | None, progress: Progress | None) -> list[Damage]:
    found = [Damage(None, None, problem) for problem in store.damage()]
    try:
        spaces = store.spaces(org)
    except StoreError:
        if not found:
            raise
        return found
    for space in one_by_one(spaces, progress):
        found += _damage_in(store, space)
    return found


def _damage_in(store: Store, space: Space) -> list[Damage]:
    """On a space that is being written to, only what stays wrong between two looks counts."""
    lasting: set[_Finding] | None = None
    for _ in range(_TRIES):
        if (info := store.describe(space)) is None:
            return []
        found = set(_guarded(store, info))
        lasting = found if lasting is None else lasting & found
        if not lasting or store.describe(space) == info:
            break
    return [Damage(space, *finding) for finding in sorted(lasting or (), key=str)]


def _guarded(store: Store, info: SpaceInfo) -> Iterator[_Finding]:
    mount = whole(store, info.space)
    try:
        entries = {e.path: e for e in store.list(info.space, paths.ROOT, recursive=True)}
        yield from _tree(mount, entries)
        yield from _proposals(mount)
        yield from _policy(mount)
        yield from _history(store, info, entries)
    except StoreUnavailableError:
        raise
    except StoreError as error:
        yield None, str(error)


def _tree(mount: Mounted, entries: dict[str, Entry]) -> Iterator[_Finding]:
    top = 2 if mount.space.scope == "scratch" else 1
    for path in entries:
        try:
            if paths.normalize(path) != path:
                yield path, "Its name is not in normal form, so only SQL can reach it."
        except InvalidInputError as error:
            yield path, str(error)
        parent = entries.get(paths.parent(path))
        if paths.depth(path) > top and not (parent and parent.is_folder):
            yield path, "The folder that should hold it is missing, or is a file."
    for file in read_files(MountedTree(MountTable({paths.ROOT: mount})), entries):
        if len(file.content) != file.size:
            yield file.path, f"It holds {len(file.content)} bytes, and should hold {file.size}."


def _proposals(mount: Mounted) -> Iterator[_Finding]:
    for key in (*records.keys(mount, storage.PENDING), *records.keys(mount, storage.DECIDED)):
        for entry in mount.store.read(mount.space, [key]):
            try:
                storage.decode(entry)
            except (ValueError, KeyError, TypeError):
                yield key, "This proposal cannot be read."


def _policy(mount: Mounted) -> Iterator[_Finding]:
    try:
        if mount.space.scope == policy_storage.SCOPE:
            policy_storage.read(mount.store, mount.space)
    except ConfigurationError as error:
        yield policy_storage.PATH, str(error)


def _history(store: Store, info: SpaceInfo, entries: dict[str, Entry]) -> Iterator[_Finding]:
    """Replaying the commits, which also reads every kept version, must give the current files."""
    state: _State = {}
    replay = _replay_export if "migration" in store.features else _replay_log
    yield from replay(store, info, state)
    for path in sorted({*entries, *(path for path in state if path.startswith("/"))}):
        if (entry := entries.get(path)) is None:
            yield path, "History says that it exists, and it is missing."
        elif state.get(path) != (entry.version, entry.kind, entry.size):
            yield path, "It does not match its latest version in history."
    yield from _records(store, info.space, [path for path in state if not path.startswith("/")])


def _replay_export(store: Store, info: SpaceInfo, state: _State) -> Iterator[_Finding]:
    last = 0
    for piece in store.export(info.space, 0, info.version):
        if piece.version > max(last, info.pruned_through) + 1:
            yield None, f"The commits between {last} and {piece.version} are missing."
        last = piece.version
        for delta in piece.deltas:
            _apply(state, piece.version, delta)
    if max(last, info.pruned_through) < info.version:
        yield None, f"The commits after {last} are missing."
    if (size := sum(size for *_, size in state.values())) != info.size:
        yield None, f"Its files hold {size} bytes, and its total says {info.size}."


def _replay_log(store: Store, info: SpaceInfo, state: _State) -> Iterator[_Finding]:
    """The log leaves out records, so it cannot show a missing commit or a wrong total."""
    space = info.space
    for past in reversed(store.log(space, paths.ROOT, recursive=True, below=info.version + 1)):
        _apply(state, past.version, past)
        if past.leaves_file and space.keeps_history_of(past.path):
            content = store.read_version(space, past.path, past.version)
            if content is None or len(content) != past.size:
                yield past.path, f"Its version {past.version} is missing or damaged."


def _apply(state: _State, version: int, change: Delta | Revision) -> None:
    if change.action == "delete":
        state.pop(change.path, None)
    else:
        state[change.path] = (version, change.kind, change.size)


def _records(store: Store, space: Space, keys: list[str]) -> Iterator[_Finding]:
    for batch in in_batches(keys, _RECORDS_AT_ONCE):
        held = {entry.path: entry for entry in store.read(space, batch)}
        for key in batch:
            if (entry := held.get(key)) is None:
                yield key, "History says that it exists, and it is missing."
            elif len(entry.content) != entry.size:
                yield key, f"It holds {len(entry.content)} bytes, and should hold {entry.size}."

"""Which space holds which path."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, NamedTuple

from vfs._base import paths
from vfs._past.pins import Pin
from vfs._past.store import PastStore, past_store
from vfs.errors import AccessDeniedError, ConfigurationError
from vfs.store import Space, Store

MountAccess = Literal["allow", "review", "readonly"]

#: The scopes of the spaces that say how memory is used, and that no workspace may mount.
_SETTINGS_SCOPES = ("feed", "policy", "tags", "tokens")
_WHY_ABSENT = {
    "/user": "this workspace has no user, or an argument or the policy drops that mount",
    "/scratch": "it exists only inside an agent's conversation",
}


@dataclass(frozen=True)
class Mount:
    """A space to show at some path. `access` is what an agent may do there.

    `space` is a `Space`; or "agent", "user" or "org" for the workspace's own; or any other name
    for a team's space in the workspace's org. `store` defaults to the workspace's.
    """

    space: Space | str
    _: KW_ONLY
    store: object = field(default=None, repr=False)
    access: MountAccess = "review"

    def __post_init__(self) -> None:
        if not isinstance(self.space, Space | str):
            raise ConfigurationError(f"A mount's space is a Space or a name, not {self.space!r}.")
        if isinstance(self.space, Space) and self.space.scope in _SETTINGS_SCOPES:
            raise ConfigurationError(f"The {self.space.scope} cannot be mounted.")
        if self.access not in ("allow", "review", "readonly"):
            raise ConfigurationError(
                f"A mount's access is 'allow', 'review' or 'readonly', not {self.access!r}."
            )


def holds_memory(space: Space) -> bool:
    return space.scope not in ("scratch", "conversations", *_SETTINGS_SCOPES)


class Mounted(NamedTuple):
    """The workspace's `path` shows `folder` of the space."""

    path: str
    store: Store
    space: Space
    access: MountAccess
    folder: str = paths.ROOT
    is_foreign: bool = False  # other orgs write there too

    @property
    def may_hold_proposals(self) -> bool:
        return self.access != "readonly" and self.space.scope != "scratch"

    @property
    def holds_memory(self) -> bool:
        return holds_memory(self.space)

    @property
    def past(self) -> PastStore | None:
        """The view that it shows, if it is pinned to a moment or a tag."""
        # This is asked for every file, and isinstance is slow for an abstract class.
        return self.store if type(self.store) is PastStore else None

    @property
    def live(self) -> "Mounted":
        return self._replace(store=past.live) if (past := self.past) else self

    def pinned(self, pin: Pin, *, is_tag: bool = False) -> "Mounted":
        store = past_store(self.live.store, self.space, pin, is_tag=is_tag)
        return self._replace(store=store, access=self.access if is_tag else "readonly")

    def inner(self, path: str) -> str:
        return path if self.path == self.folder else paths.rebase(path, self.path, self.folder)

    def outer(self, path: str) -> str:
        return paths.rebase(path, self.folder, self.path)


class MountTable:
    """A path mapped to `None` is reserved: nothing is there and nothing can be put there."""

    def __init__(self, mounts: Mapping[str, Mounted | None]) -> None:
        self._mounts = dict(mounts)
        self._longest_first = [
            (paths.prefix(point), point) for point in sorted(mounts, key=len, reverse=True)
        ]
        self._below_root = tuple(prefix for prefix, point in self._longest_first if point != "/")
        #: Folders that exist because a space is mounted at or below them.
        self.fixed = {paths.ROOT}
        for mount in self:
            self.fixed.update([mount.path, *paths.ancestors(mount.path)])

    def __iter__(self) -> Iterator[Mounted]:
        return (mount for mount in self._mounts.values() if mount is not None)

    @property
    def key(self) -> object:
        """Equal for tables that show the same."""
        return tuple(self._mounts.items())

    def of_memory(self) -> "MountTable":
        """With transcripts and scratch unmounted."""
        return MountTable({p: m if m and m.holds_memory else None for p, m in self._mounts.items()})

    def mapped(self, change: Callable[[Mounted], Mounted]) -> "MountTable":
        return MountTable({point: mount and change(mount) for point, mount in self._mounts.items()})

    def with_mount(self, mount: Mounted) -> "MountTable":
        return MountTable({**self._mounts, mount.path: mount})

    def alone(self, mount: Mounted) -> "MountTable":
        """With every other space unmounted."""
        return MountTable({p: m if m == mount else None for p, m in self._mounts.items()})

    def find(self, path: str) -> Mounted | None:
        return self._mounts[self._point(path)]

    def require(self, path: str) -> Mounted:
        point = self._point(path)
        if (mount := self._mounts[point]) is None:
            why = _WHY_ABSENT.get(point, "nothing is mounted there")
            raise AccessDeniedError(
                f"Cannot change {path}: {point} is reserved, and {why}. Use another folder.", path
            )
        return mount

    def covering(self, folder: str) -> list[tuple[Mounted, str]]:
        """Each mount with files in or under `folder`, and where in its space those are."""
        found = [(m, m.folder) for m in self if paths.is_inside(m.path, folder)]
        if owner := self.find(folder):
            found.insert(0, (owner, owner.inner(folder)))
        return found

    def shadows(self, mount: Mounted) -> tuple[str, ...]:
        """Prefixes of the paths in this mount that another one covers."""
        return tuple(p + "/" for p in self._mounts if paths.is_inside(p, mount.path))

    def _point(self, path: str) -> str:
        closed = path + "/"
        if closed.startswith(self._below_root):
            for prefix, point in self._longest_first:
                if closed.startswith(prefix):
                    return point
        return paths.ROOT

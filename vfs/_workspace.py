"""`connect` and `Workspace`, which only delegates."""

from collections.abc import Mapping
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any, Self

from vfs._base import paths
from vfs._base.ids import Id, as_id, as_reason
from vfs._base.limits import Limits
from vfs._base.paths import PathLike
from vfs._base.threads import awaitable
from vfs._files.mounts import Mount
from vfs._files.rules import Access
from vfs._files.session import Session
from vfs._files.settings import Settings
from vfs._fsspec.filesystem import FileSystem
from vfs._history import blame, redacting, restoring, reverting, versions
from vfs._history.blame import BlamedLine
from vfs._history.versions import Version
from vfs.store import Erasure, Store


def connect(
    store: object = None,
    *,
    org: Id = "default",
    agent: Id = "default",
    user: Id | None = None,
    actor: Id | None = None,
    review: bool = True,
    rules: Mapping[str, Access] | None = None,
    mounts: Mapping[str, Mount | None] | None = None,
    timezone: str | tzinfo | None = None,
    limits: Limits | None = None,
) -> "Workspace":
    """Open one agent's workspace, for one user or none. This does no I/O.

    `store` is a URL, a SQLite file's path, a SQLAlchemy engine or a `Store`. It defaults to
    `VFS_STORE`, and then to a SQLite file in the user's data folder. `actor` is the person whom
    history names: by default the user, or else the login.
    """
    return Workspace(Settings(**locals()))


class Workspace:
    """An agent's memory, as a person works on it. Safe across threads, loops and forks."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._session = Session(settings)

    @property
    def store(self) -> Store:
        return self._settings.store

    @property
    def org(self) -> str:
        return self._settings.org

    @property
    def agent(self) -> str:
        return self._settings.agent

    @property
    def user(self) -> str | None:
        return self._settings.user

    @cached_property
    def fs(self) -> FileSystem:
        return FileSystem(self._session)

    @cached_property
    def aio(self) -> "AsyncWorkspace":
        return AsyncWorkspace(self)

    def history(self, path: PathLike = "/", *, limit: int | None = None) -> list[Version]:
        """The versions of a file, or the changes in a folder, newest first."""
        return versions.history(self._session, paths.normalize(path), limit)

    def diff(self, path: PathLike, old: int | None = None, new: int | None = None) -> str:
        """A unified diff between two versions: by default, of the latest change."""
        return versions.diff(self._session, paths.normalize(path), old, new)

    def blame(self, path: PathLike) -> list[BlamedLine]:
        """Each line of a file, with the version that wrote it."""
        return blame.blame(self._session, paths.normalize(path))

    def restore(
        self, path: PathLike, version: int | datetime, *, reason: str | None = None
    ) -> list[str]:
        """Put a file or folder back as it was at a version or moment. Returns what changed."""
        return restoring.restore(self._session, paths.normalize(path), version, reason).paths

    def revert(self, conversation: Id, *, reason: str | None = None) -> list[str]:
        """Undo what a conversation changed and keep later work. Returns what changed."""
        conversation = as_id(conversation, "conversation")
        return reverting.revert(self._session, conversation, as_reason(reason)).paths

    def redact(self, path: PathLike, text: str) -> list[str]:
        """Erase a text from every version at or under `path`, for good. Returns where it was."""
        return redacting.redact(self._session, paths.normalize(path), Erasure(text))

    def close(self) -> None:
        """Finish with this workspace. Connections are shared with others, and stay open."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aio.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reconnect, (self._settings.arguments,)

    def __repr__(self) -> str:
        return (
            f"<vfs.Workspace {self.store.url} "
            f"org={self.org!r} agent={self.agent!r} user={self.user!r}>"
        )


class AsyncWorkspace:
    """The same calls, awaitable."""

    def __init__(self, workspace: Workspace) -> None:
        self.fs = _Awaitables(workspace.fs)
        self.history = awaitable(workspace.history)
        self.diff = awaitable(workspace.diff)
        self.blame = awaitable(workspace.blame)
        self.restore = awaitable(workspace.restore)
        self.revert = awaitable(workspace.revert)
        self.redact = awaitable(workspace.redact)
        self.close = awaitable(workspace.close)


class _Awaitables:
    """The filesystem's methods under their plain names, as in `await ws.aio.fs.cat(path)`."""

    def __init__(self, fs: FileSystem) -> None:
        self._fs = fs

    def __getattr__(self, name: str) -> Any:
        name = {"open": "open_async", "walk": "_walk"}.get(name, name)
        member = getattr(self._fs, name)
        is_blocking = not name.startswith("_") and name not in ("open_async", "transaction")
        return awaitable(member) if callable(member) and is_blocking else member


def _reconnect(arguments: dict[str, Any]) -> Workspace:
    return connect(**arguments)

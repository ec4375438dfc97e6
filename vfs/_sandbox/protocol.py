"""What a sandbox must do. It knows only files and commands, and none of the rules."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, Protocol

from vfs.formats._ignored import ignored_part


class SandboxFile(NamedTuple):
    """`path` starts with "/", which stands for the sandbox's folder."""

    path: str
    content: bytes
    is_executable: bool = False


class CommandResult(NamedTuple):
    #: It is `None` if the command was stopped.
    exit_code: int | None
    #: Its standard output and error, together.
    output: bytes
    #: A sentence on the limit that it met, if it met one.
    limit: str | None = None


class FolderChanges(NamedTuple):
    """What commands did to a folder. `written` may also name files that are unchanged."""

    written: Collection[SandboxFile]
    deleted: Collection[str]
    #: Why each of these cannot be brought back, as with a link or a file past a limit.
    skipped: Mapping[str, str]


class SandboxFolder(Protocol):
    """One conversation's private folder. Its methods are never called at the same time."""

    def update(self, written: Iterable[SandboxFile], deleted: Collection[str]) -> None:
        """Delete, and then write. Whatever is in a file's way is replaced, and never followed."""

    def run(self, command: str) -> CommandResult:
        """Run a shell command in the folder. None of its processes may outlive it."""

    def changes(self) -> FolderChanges:
        """Return each file that commands have changed since the last `update` or `changes`."""

    def close(self) -> None:
        """Remove the folder."""


def is_by_product(path: str) -> bool:
    """A new file at such a path is never saved, so a folder need not bring it back."""
    return (ignored := ignored_part(path)) is not None and ignored[1] != "secret"

"""A folder on the local disk, as one side of a merge. It never follows a link."""

import hashlib
import os
import secrets
import stat
import sys
import time
import unicodedata
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vfs._base import paths
from vfs._base.forks import cached_property
from vfs.errors import ConflictError, InvalidInputError
from vfs.formats._ignored import ignored_part
from vfs.store import EXECUTABLE, FILE, Entry

#: Changes whenever the file does: its size, inode, mode and two times.
Signature = tuple[int, int, int, int, int]

_TEMPORARY = ".vfs-tmp-"
_OPEN_FLAGS = os.O_RDONLY | sum(getattr(os, f, 0) for f in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_SECOND = 10**9
_WHY_IGNORED = {
    "litter": "It belongs to a program, and is not memory.",
    "installed": "It holds installed packages.",
    "editor": "It holds an editor's own files.",
    "secret": "Files of that name hold secrets.",
}


class LocalFile(NamedTuple):
    entry: Entry
    #: It is `None` if the file was written so recently that another write might not show.
    signature: Signature | None


class NotWrittenError(Exception):
    """The file in the folder is left as it is, for the reason given."""


class MassDeleteError(ConflictError):
    """So much is missing from the folder that it may be the wrong one."""

    def __init__(self, count: int, total: int, root: Path) -> None:
        self.finding = f"{count:,} of the {total:,} synced files are missing from {root}"
        super().__init__(
            f"{self.finding}, so nothing was changed. Check that it is the right folder. To fill "
            'it again, pass prefer="memory". To delete them from memory, pass force=True.'
        )


def why_ignored(path: str) -> str | None:
    """Some disks drop a final dot or space, so ".git." counts as ".git"."""
    found = ignored_part("/".join(name.rstrip(". ") for name in path.split("/")))
    return found and _WHY_IGNORED[found[1]]


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class Folder:
    """Its files are named by the paths that they have in the workspace, under `top`."""

    def __init__(self, root: Path, top: str, why_not: Callable[[str], str | None]) -> None:
        """`why_not` gives the reason for which a path may not travel, if there is one."""
        self.root, self.top, self._why_not = root, top, why_not
        self.files: dict[str, Signature] = {}
        self.skipped: dict[str, str] = {}
        #: Where each folder is on the disk, and each file whose name is spelt otherwise there.
        self._folders: dict[str, str] = {top: str(root)}
        self._spellings: dict[str, str] = {}

    def scan(
        self, known: Container[str] = (), *, tidy: bool = True, stop_past: int = sys.maxsize
    ) -> None:
        """The names that are `known` were found fit before, and are not judged again.

        With `tidy`, it removes what a write left behind when it was cut short. It gives up once
        it has found more than `stop_past` files.
        """
        todo, files = [self.top] * self.root.is_dir(), self.files
        while todo and len(files) <= stop_past:
            prefix = paths.prefix(folder := todo.pop())
            try:
                with os.scandir(self._folders[folder]) as children:
                    for child in children:
                        path = prefix + child.name
                        try:
                            status = child.stat(follow_symlinks=False)
                        except FileNotFoundError:
                            continue
                        if path in known and stat.S_ISREG(status.st_mode) and path not in files:
                            files[path] = _signature(status)
                        elif not child.name.startswith(_TEMPORARY):
                            self._note(path, child, status, todo)
                        elif tidy:
                            with suppress(OSError):
                                Path(child.path).unlink()
            except OSError as error:
                self.skipped[folder] = f"It cannot be read: {error.strerror}."

    def is_skipped(self, path: str) -> bool:
        """Return whether the scan could not tell if the file is there."""
        above = (path, *paths.ancestors(path), self.top)
        return any(each in self.skipped for each in above)

    def has_folder(self, path: str) -> bool:
        return path in self._folders

    @cached_property
    def keeps_modes(self) -> bool:
        """Return whether this disk has an executable bit, which only trying can tell."""
        probe = self.root / (_TEMPORARY + secrets.token_hex(8))
        try:
            probe.touch(0o600)
        except OSError:
            return os.name != "nt"
        try:
            before = probe.stat().st_mode
            with suppress(OSError):
                probe.chmod(0o700)
            return bool(probe.stat().st_mode & ~before & stat.S_IXUSR)
        finally:
            probe.unlink(missing_ok=True)

    def read(self, path: str, usual_kind: int = FILE) -> LocalFile:
        """Read a file. It is of the `usual_kind` if the disk has no executable bit."""
        content, status = self._load(path)
        self.files[path] = _signature(status)
        kind = EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE
        if kind != usual_kind and not self.keeps_modes:
            kind = usual_kind
        return LocalFile(Entry(path, kind, len(content), content=content), _if_settled(status))

    def peek(self, path: str) -> bytes:
        """Read a file, but keep its signature from the scan, so that a later change is noticed."""
        return self._load(path)[0]

    def _load(self, path: str) -> tuple[bytes, os.stat_result]:
        with open(os.open(self._place(path), _OPEN_FLAGS), "rb") as file:  # noqa: PTH123
            before = os.fstat(file.fileno())
            if not stat.S_ISREG(before.st_mode):
                raise OSError(0, "it is no longer an ordinary file")
            return file.read(before.st_size + 1), before

    def write(self, entry: Entry) -> None:
        """Replace or create a file in one step, unless it has changed since it was scanned."""
        folder, place = self._made(paths.parent(entry.path)), self._place(entry.path)
        temporary = Path(folder, _TEMPORARY + secrets.token_hex(8))
        is_executable = entry.kind == EXECUTABLE
        try:
            with temporary.open("xb") as file:
                file.write(entry.content)
                usual = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
            old = self.files.get(entry.path)
            mode = (stat.S_IMODE(old[2]) if old else usual) & 0o666
            mode |= (mode & 0o444) >> 2 if is_executable else 0
            if mode != usual and self.keeps_modes:
                temporary.chmod(mode)
            if entry.path in self._folders:
                self._remove_if_empty(entry.path)
            self._require_as_scanned(entry.path)
            temporary.replace(place)
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise
        self.files[entry.path] = _signature(os.lstat(place))

    def remove(self, path: str) -> None:
        """Remove a file, and the folders that this leaves empty."""
        self._require_as_scanned(path)
        Path(self._place(path)).unlink()
        del self.files[path]
        with suppress(OSError):
            while (path := paths.parent(path)) != self.top:
                Path(self._folders[path]).rmdir()
                del self._folders[path]

    def _remove_if_empty(self, top: str) -> None:
        """Empty folders do not travel, so they give way to a file."""
        inside = [path for path in self._folders if paths.is_at_or_inside(path, top)]
        with suppress(OSError):
            for path in sorted(inside, reverse=True):
                Path(self._folders[path]).rmdir()
                del self._folders[path]

    def _note(
        self, path: str, child: "os.DirEntry[str]", status: os.stat_result, todo: list[str]
    ) -> None:
        spelt, path = path, unicodedata.normalize("NFC", path)
        if why := self._unfit(path, status):
            self.skipped[path.encode(errors="replace").decode()] = why
            self.files.pop(path, None)
        elif stat.S_ISREG(status.st_mode):
            self.files[path] = _signature(status)
            if path != spelt:
                self._spellings[path] = child.name
        else:
            self._folders[path] = child.path
            todo.append(path)

    def _unfit(self, path: str, status: os.stat_result) -> str | None:
        try:
            if paths.normalize(path) != path:
                return "Its name has a backslash, which a path in memory cannot hold."
        except InvalidInputError as error:
            return str(error)
        if why := self._why_not(path):
            return why
        if stat.S_ISLNK(status.st_mode):
            return "It is a link, and links are not followed."
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            return "It is not an ordinary file or folder."
        if path in self.files or path in self._folders or path in self.skipped:
            return "Two names in the folder differ only in how an accent is encoded."
        return None

    def _place(self, path: str) -> str:
        name = self._spellings.get(path) or paths.name(path)
        return f"{self._folders[paths.parent(path)]}{os.sep}{name}"

    def _made(self, folder: str) -> str:
        if folder not in self._folders:
            self._made(paths.parent(folder))
            try:
                Path(place := self._place(folder)).mkdir()
            except FileExistsError:
                raise _taken(folder) from None
            self._folders[folder] = place
        elif folder == self.top:
            self.root.mkdir(parents=True, exist_ok=True)
        return self._folders[folder]

    def _require_as_scanned(self, path: str) -> None:
        try:
            now = _signature(os.lstat(self._place(path)))
        except FileNotFoundError:
            now = None
        if now != self.files.get(path):
            if path not in self.files:
                raise _taken(path)
            raise NotWrittenError("It changed in the folder meanwhile. The next run takes it up.")


def _taken(path: str) -> NotWrittenError:
    return NotWrittenError(
        f"In the folder, {path} is taken by a folder, a link, or a name that this disk "
        "does not tell apart from it. Rename one of the two."
    )


def _signature(status: os.stat_result) -> Signature:
    return status.st_size, status.st_ino, status.st_mode, status.st_mtime_ns, status.st_ctime_ns


def _if_settled(status: os.stat_result) -> Signature | None:
    """A second write within one tick of the disk's clock would leave the same times."""
    latest = max(status.st_mtime_ns, status.st_ctime_ns)
    tick = 2 * _SECOND if status.st_mtime_ns % _SECOND == 0 else _SECOND // 50
    return _signature(status) if time.time_ns() - latest > tick else None

"""A folder or a zip file as a list of names, whose content is read only when asked for."""

import os
import stat
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from vfs._base import paths
from vfs._base.limits import MAX_IMPORT_BYTES, MAX_IMPORT_FILES, Limits, check_file_size
from vfs._portability.bundle import Blob
from vfs.errors import InvalidInputError, LimitError, NotFoundError
from vfs.formats import Problem
from vfs.formats._ignored import Reason, ignored_part

HARNESS_FOLDERS = (
    ".claude",
    ".claude-plugin",
    ".deepagents",
    ".opencode",
    ".agents",
    ".codex",
    ".cursor",
    ".openclaw",
)

_AGENT_MARKS = {
    "agents.md",
    "claude.md",
    "tools.json",
    "skills",
    "subagents",
    "opencode.json",
    "soul.md",
}
_NEVER_A_WRAPPER = {"skills", "subagents", "user", "org", "conversations", *HARNESS_FOLDERS}
_UTF8_NAMES = 0x800


class _Member(NamedTuple):
    size: int
    executable: bool
    read: Callable[[], bytes]


class Source:
    def __init__(self, limits: Limits) -> None:
        self.members: dict[str, _Member] = {}
        self.notes: list[str] = []
        self.ignored: dict[str, Reason] = {}
        self.taken: set[str] = set()
        self._limits = limits
        self._bytes = 0

    def find(self, *names: str) -> str | None:
        """Return the first of these names that is present, in any letter case."""
        for name in names:
            if name in self.members:
                return name
            if found := next((m for m in self.members if m.lower() == name.lower()), None):
                return found
        return None

    def under(self, folder: str) -> dict[str, str]:
        """Return the whole name of each file in a folder, by its path within that folder."""
        start = len(folder) + 1
        return {m[start:]: m for m in self.members if m[:start].lower() == folder.lower() + "/"}

    def take(self, name: str) -> Blob:
        member = self.members[name]
        self._bytes += 0 if name in self.taken else member.size
        _check_totals(len(self.taken), self._bytes)
        self.taken.add(name)
        return Blob(member.read(), member.executable)

    def drop_oversized(self) -> dict[str, Problem]:
        problems = {}
        for name, member in list(self.members.items()):
            try:
                check_file_size("It", member.size, self._limits)
            except LimitError as error:
                del self.members[name]
                problems[name] = Problem(str(error), path=f"/{name}")
        return problems

    def _add(self, name: str, member: _Member) -> None:
        name = unicodedata.normalize("NFC", name)
        if name in self.members:
            raise InvalidInputError(f"Two files have the name {name!r}. Rename one of them.")
        self.members[name] = member
        _check_totals(len(self.members), 0)


@contextmanager
def open_source(location: Path, limits: Limits) -> Iterator[Source]:
    source = Source(limits)
    if location.is_dir():
        root = location.resolve()
        # A part of an agent is taken as if the whole had been named.
        prefix = f"{root.name}/" if root.name in (*HARNESS_FOLDERS, "skills", "subagents") else ""
        if any(child.name.lower() == "skill.md" for child in root.iterdir()):
            prefix = f"skills/{root.name}/"
        _walk(source, root, root, prefix, (root,))
        yield source
    elif not location.exists():
        raise NotFoundError(f"{location} does not exist.")
    else:
        try:
            with _opened(location) as archive:
                _list_archive(source, archive)
                yield source
        except (zipfile.BadZipFile, NotImplementedError, EOFError) as error:
            raise InvalidInputError(f"Cannot read {location}: {error}. Zip it again.") from None


def _opened(location: Path) -> zipfile.ZipFile:
    if not location.is_file() or not zipfile.is_zipfile(location):
        raise InvalidInputError(f"{location} is neither a folder nor a zip file.")
    try:
        return zipfile.ZipFile(location)
    except ValueError as error:  # such as a name that claims to be UTF-8, and is not
        raise zipfile.BadZipFile(error) from None


def _check_totals(files: int, size: int) -> None:
    if files > MAX_IMPORT_FILES or size > MAX_IMPORT_BYTES:
        raise LimitError(
            f"One import takes at most {MAX_IMPORT_FILES:,} files and {MAX_IMPORT_BYTES:,} bytes. "
            "Import it in parts."
        )


def _walk(source: Source, root: Path, folder: Path, prefix: str, above: tuple[Path, ...]) -> None:
    for child in sorted(folder.iterdir()):
        name = prefix + child.name
        real = Path(os.path.realpath(child)) if child.is_symlink() else child
        if ignored := ignored_part(child.name):
            source.ignored[name] = ignored[1]
        elif (
            real != child
            and real.is_relative_to(root)
            and (ignored := ignored_part(real.relative_to(root).as_posix()))
        ):
            source.notes.append(f"{name} is a link to {ignored[0]}, so it was left out.")
        elif not real.is_relative_to(root):
            source.notes.append(f"{name} is a link out of the folder, so it was left out.")
        elif real.is_dir() and real not in above and (real == child or len(above) < 4):
            _walk(source, root, real, name + "/", (*above, real))
        elif real.is_file():
            status = real.stat()
            executable = bool(status.st_mode & stat.S_IXUSR)
            source._add(name, _Member(status.st_size, executable, real.read_bytes))
        else:
            source.notes.append(f"{name} is not an ordinary file or folder, so it was left out.")


def _list_archive(source: Source, archive: zipfile.ZipFile) -> None:
    infos = archive.infolist()
    _check_totals(len(infos), sum(info.file_size for info in infos))
    found, ignored = [], {}
    for info in infos:
        name = _name_of(info)
        if name.endswith("/"):
            continue
        if part := ignored_part(name):
            ignored[part[0]] = part[1]
            continue
        if name.startswith("/") or ".." in name.split("/") or name[1:3] == ":/":
            raise InvalidInputError(f"The archive's entry {name!r} leads outside it. Zip it again.")
        if info.flag_bits & 1:
            raise InvalidInputError("The archive is encrypted. Unpack it, and import the folder.")
        if stat.S_ISLNK(info.external_attr >> 16):
            source.notes.append(f"{name} is a link, so it was left out.")
        else:
            found.append(("/".join(p for p in name.split("/") if p not in ("", ".")), info))
    wrapper = _wrapper([name for name, _ in found])
    source.ignored = {name.removeprefix(wrapper): why for name, why in ignored.items()}
    for name, info in found:
        executable = bool(info.external_attr >> 16 & stat.S_IXUSR)
        member = _Member(info.file_size, executable, partial(_unpack, archive, info))
        source._add(name.removeprefix(wrapper), member)


def _unpack(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    # Asking for the stated size bounds memory even when the statement is false.
    try:
        with archive.open(info) as stream:
            return stream.read(info.file_size + 1)
    except Exception as error:  # each compression method has errors of its own
        raise zipfile.BadZipFile(error) from None


def _name_of(info: zipfile.ZipInfo) -> str:
    name = info.filename
    if not info.flag_bits & _UTF8_NAMES:  # macOS writes UTF-8 without saying so
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _wrapper(names: list[str]) -> str:
    """Return the single folder that zipping put around an agent's files, if there is one."""
    tops = {name.partition("/")[0] for name in names}
    seconds = {name.split("/")[1].lower() for name in names if "/" in name}
    if len(tops) != 1 or (top := tops.pop()).lower() in _NEVER_A_WRAPPER:
        return ""
    return paths.prefix(top) if seconds & {*_AGENT_MARKS, *HARNESS_FOLDERS} else ""

"""Writing an agent to a folder, in our layout or a harness's."""

import os
import re
import tempfile
import unicodedata
from collections.abc import Collection
from pathlib import Path

from vfs._base import paths
from vfs._base.disk import write_file
from vfs._files.rules import Rules
from vfs._files.session import Session
from vfs._files.trees import read_files
from vfs._portability import exported_agent
from vfs._portability.bundle import Blob, Bundle, Layout, TransferReport
from vfs._portability.manifest import MANIFEST
from vfs._portability.writers import WRITERS
from vfs._portability.writers.writer import Writer
from vfs._text import lines
from vfs.errors import AlreadyExistsError, InvalidInputError, InvalidPathError
from vfs.store import EXECUTABLE

_PRIVATE = ("user", "conversations")
_LONGEST_NAME = 255
_NOT_ON_WINDOWS = re.compile(r'[<>:"|?*]|[ .]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE)


def export_to(
    session: Session,
    folder: Path,
    layout: Layout,
    *,
    include: Collection[str],
    dry_run: bool,
    overwrite: bool,
) -> TransferReport:
    if layout != "plain" and layout not in WRITERS:
        raise InvalidInputError(f"Export to plain, {', '.join(WRITERS)}, not to {layout!r}.")
    if isinstance(include, str) or not set(include) <= set(_PRIVATE):
        raise InvalidInputError("include is a list that may hold 'user' and 'conversations'.")
    out = Bundle()
    files = _committed_files(session, include, out)
    if layout == "plain":
        out.files = files
    else:
        WRITERS[layout](out).export(exported_agent.gather(_not_hidden(session, files, out), out))
    if faults := [*map(str, out.problems), *_unwritable(folder, out.files)]:
        raise InvalidPathError("\n".join(["Nothing was exported.", *faults]))

    present = {name for name in out.files if (folder / name).exists()}
    unchanged = {
        name for name in present if (folder / name).read_bytes() == out.files[name].content
    }
    if present - unchanged and not overwrite:
        raise AlreadyExistsError(
            f"Nothing was exported. {folder} has other content in "
            f"{', '.join(sorted(present - unchanged)[:10])}. Use overwrite (--overwrite)."
        )
    if harness := WRITERS.get(layout):
        out.notes += _already_there(folder, harness, out)
    written = sorted(out.files.keys() - unchanged)
    for name in () if dry_run else written:
        write_file(folder / name, *out.files[name])
    return TransferReport(layout, written, sorted(unchanged), list(dict.fromkeys(out.notes)), [])


def _already_there(folder: Path, harness: type[Writer], out: Bundle) -> list[str]:
    """Return a note on the harness's files in the folder that this export does not write.

    They may be someone's own work, so they are not deleted.
    """
    found = [folder / name for name in (*harness.marks, MANIFEST)]
    found += (folder / harness.home).rglob("*")
    names = sorted(file.relative_to(folder).as_posix() for file in found if file.is_file())
    if not (others := [name for name in names if name not in out.files]):
        return []
    listed = lines.clip(", ".join(others), 600)
    return [f"These are not part of this agent, and {harness.title} may still load them: {listed}"]


def _committed_files(session: Session, include: Collection[str], out: Bundle) -> dict[str, Blob]:
    wanted = []
    for entry in session.committed.scan(paths.ROOT, recursive=True):
        if entry.is_folder:
            continue
        mount = session.mounts.require(entry.path)
        if mount.space.scope in _PRIVATE and mount.space.scope not in include:
            out.notes.append(
                f"{mount.path} is private, so it was left out. Ask for it with include."
            )
        elif ".git" in entry.path.lower().split("/"):
            out.notes.append("Files in a .git folder were left out, as git would run its hooks.")
        else:
            wanted.append(entry.path)
    return {
        file.path[1:]: Blob(file.content, file.kind == EXECUTABLE)
        for file in read_files(session.committed, wanted)
    }


def _not_hidden(session: Session, files: dict[str, Blob], out: Bundle) -> dict[str, Blob]:
    """Return the files that the stored policy lets the agent see. A harness knows no rules."""
    rules = Rules(session.settings.effective.policies.joined.get("rules", {}), review=False)
    shown = {name: blob for name, blob in files.items() if not rules.hides(f"/{name}")}
    if count := len(files) - len(shown):
        out.notes.append(
            f"The policy hides {count:,} of the files from the agent. A plain export has those."
        )
    return shown


def _unwritable(folder: Path, files: dict[str, Blob]) -> list[str]:
    faults = []
    root = folder.resolve()
    folders = {above[1:] for name in files for above in paths.ancestors(f"/{name}")}
    nearest = next(p for p in (root, *root.parents) if p.exists())
    if not nearest.is_dir():
        return [f"{nearest} is a file. Export to a folder."]
    is_blind = ignores_case(nearest)
    taken: dict[str, str] = {}
    for name in sorted({*files, *folders}):
        key = unicodedata.normalize("NFD", name).casefold() if is_blind else name
        last, target = paths.name(name), root / name
        if taken.setdefault(key, name) != name:
            faults.append(f"{taken[key]} and {name} are one name on that disk. Rename one.")
        elif name in files and name in folders:
            faults.append(f"{name} would be both a file and a folder. Rename one.")
        elif len(last.encode()) > _LONGEST_NAME or (
            os.name == "nt" and _NOT_ON_WINDOWS.search(last)
        ):
            return [*faults, f"{name} cannot be a name on that disk. Rename it."]
        elif not target.resolve().is_relative_to(root):
            faults.append(f"{target} is a link out of the folder. Remove it.")
        elif target.exists() and target.is_dir() != (name in folders):
            faults.append(f"{target} is in the way. Remove it, or use another folder.")
    return faults


def ignores_case(existing: Path) -> bool:
    with tempfile.NamedTemporaryFile(prefix=".vfs-probe-", dir=existing) as probe:
        return (existing / Path(probe.name).name.upper()).exists()

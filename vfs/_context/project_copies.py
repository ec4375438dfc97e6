"""Leaving out the instructions that a coding agent has already loaded from its project."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import SequenceMatcher

from vfs._context.definition import Definition, Quoted
from vfs._files.mounts import MountTable
from vfs._history.versions import content_of
from vfs._text import lines
from vfs._text.decoding import text_of
from vfs.store import Entry

_IMPORTED = "Imported from "  # how an import's reason starts
_MOST_VERSIONS = 200
_MOST_LINES = 5000  # comparing takes quadratic time at worst


def without_copies(agent: Definition, mounts: MountTable, loaded: Mapping[str, str]) -> Definition:
    """Return the definition with only what memory adds to the project's files.

    `loaded` has the text of each of those, by the path that an import gives it.
    """
    instructions, everything = [], _joined("\n".join(loaded.values()))
    for file in agent.instructions:
        text = loaded.get(file.entry.path)
        added = None if text is None else _additions(mounts, file.entry, text)
        if _joined(text_of(file.entry.content)) in everything:  # as an export puts it in AGENTS.md
            added = ""
        instructions.append(file if added is None else Quoted(file.entry, file.importer, (), added))
    rules = [rule for rule in agent.rules if not _is_copy(mounts, rule.entry, loaded)]
    return replace(agent, instructions=instructions, rules=rules)


def _is_copy(mounts: MountTable, listed: Entry, loaded: Mapping[str, str]) -> bool:
    if listed.path not in loaded:
        return False
    mount = mounts.require(listed.path)
    files = mount.store.read(mount.space, [mount.inner(listed.path)])
    return all(
        _additions(mounts, file._replace(path=listed.path), loaded[listed.path]) == ""
        for file in files
    )


def _additions(mounts: MountTable, file: Entry, project_text: str) -> str | None:
    """Return the lines that did not come from the project, or `None` if the file is no copy."""
    rows, project = _rows(text_of(file.content)), _rows(project_text)
    copies = [project] if _are_alike(rows, project) else []
    imported = _rows(text_of(_as_imported(mounts, file.path)))
    # Any agent has an AGENTS.md, so there the name alone does not show where it came from.
    if imported and (not file.path.endswith("/AGENTS.md") or _are_alike(imported, project)):
        copies.append(imported)
    if not copies or max(map(len, (rows, *copies))) > _MOST_LINES:
        return None
    copied = {
        index
        for copy in copies
        for start, _, size in SequenceMatcher(None, rows, copy).get_matching_blocks()
        for index in range(start, start + size)
    }
    kept, heading = list[str](), list[str]()
    for index, row in enumerate(rows):
        if row.startswith("#"):
            heading = [row] if index in copied else []
        if index not in copied and (row or kept):
            kept += [*heading, row] if row else [row]
            heading = [] if row else heading
    return "\n".join(kept).strip("\n")


def _as_imported(mounts: MountTable, path: str) -> bytes:
    mount = mounts.require(path)
    for revision in mount.store.log(mount.space, mount.inner(path), limit=_MOST_VERSIONS):
        is_import = (revision.author.reason or "").startswith(_IMPORTED)
        if is_import and revision.leaves_file and not revision.author.conversation:
            return content_of(mount, revision)
    return b""


def _rows(text: str | None) -> list[str]:
    return [row.rstrip() for row in lines.split(text or "")]


def _joined(text: str | None) -> str:
    return "\n".join(["", *filter(None, _rows(text)), ""])


def _are_alike(one: list[str], other: list[str]) -> bool:
    """Return whether a third of the shorter one's wording is in the other."""
    first, second = ({row for row in rows if any(map(str.isalnum, row))} for rows in (one, other))
    shared, *sizes = (sum(map(len, rows)) for rows in (first & second, first, second))
    return shared > 0 and 3 * shared >= min(sizes)

"""Reads a source by its layout, and gives its files the names that they have in a workspace."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from vfs._base import paths
from vfs._portability import leftovers, recognition
from vfs._portability.bundle import Blob, Bundle, SourceLayout
from vfs._portability.origins import Origins
from vfs._portability.readers import exports
from vfs._portability.readers.harness import Harness
from vfs._portability.readers.project import Project
from vfs._portability.sources import HARNESS_FOLDERS, Source
from vfs._text.decoding import as_utf8, is_utf16, text_of
from vfs.formats import read_subagent
from vfs.formats._checks import kind_of
from vfs.formats._frontmatter import compose
from vfs.formats._ignored import is_private_key
from vfs.formats._layers import layer_of

_TEXT_FILE = re.compile(r"\.(md|txt|json|ya?ml|csv)$", re.IGNORECASE)
_STANDARD_CASE = {"agents.md": "AGENTS.md", "skill.md": "SKILL.md", "tools.json": "tools.json"}


def read(
    source: Source, layout: SourceLayout | None, workspace_origins: Callable[[], Origins] = Origins
) -> tuple[SourceLayout, Bundle]:
    """Return the layout and the files. `workspace_origins` is for exports that record none."""
    shape = recognition.named(layout) if layout else recognition.recognise(source)
    found, oversized = Bundle(), source.drop_oversized()
    manifest = exports.read_manifest(source)
    harnesses = [reader(source, found, manifest) for reader in shape.readers]
    if shape.is_memory:
        exports.refuse_if_private(source)
    if harnesses:
        project = Project(harnesses, workspace_origins)
        is_export = exports.is_export(source, shape.readers[0])
        if layout in recognition.EXPORTED and not is_export:
            project.read_basics()
        else:
            project.read_all(nested=not (shape.is_memory or is_export))
    if shape.is_memory:
        _take_notes(source, found, shape)
    found.problems += [
        p for name, p in oversized.items() if shape.is_memory or _is_read(name, harnesses)
    ]
    for name in [name for name, blob in found.files.items() if is_private_key(blob.content)]:
        del found.files[name]
        source.ignored[name] = "secret"
    if shape.layout == "claude-plugin":
        leftovers.note_plugin_code(found)
    leftovers.note_ignored(source, found)
    leftovers.note_leftovers(source, found, is_named=layout is not None)
    found.notes += source.notes
    if shape.layout == "agent-builder":
        _adapt_agent_builder(found)
    return shape.layout, _normalised(found)


def _is_read(name: str, harnesses: list[Harness]) -> bool:
    """Return whether a file is one that these harnesses load. Only those must fit the limits."""
    return any(
        name.startswith((*h.skills, *h.subagents, *h.commands, *h.instructions, *h.marks))
        or (name.startswith(f"{h.home}/") and name.endswith((".md", ".mdc", ".json", ".toml")))
        for h in harnesses
    )


def _take_notes(source: Source, found: Bundle, shape: recognition.Shape) -> None:
    """Take the files that no harness has claimed, as they are."""
    code = recognition.code_in(source) if shape.layout == "openclaw" else set()
    for name in source.members:
        is_setting = shape.readers and name.partition("/")[0] in HARNESS_FOLDERS
        if not (name in source.taken or name in code or is_setting):
            found.add(name, source.take(name))


def _adapt_agent_builder(found: Bundle) -> None:
    """Copy each subagent's description from Agent Builder's JSON file into its frontmatter."""
    for name, blob in list(found.files.items()):
        if not re.fullmatch(r"(subagents/[^/]+/)?(agent|config)\.json", name):
            continue
        found.notes.append(f"/{name} is kept as a plain file. Its settings have no effect here.")
        target = name.rpartition("/")[0] + "/AGENTS.md"
        if (
            target not in found.files
            or read_subagent(target, found.files[target].content, strict=True).value
        ):
            continue
        parsed = read_subagent(target, found.files[target].content).value
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            description = json.loads(text_of(blob.content) or "")["description"]
            if parsed and isinstance(description, str):
                header = {"description": description, **parsed.fields}
                found.files[target] = Blob(compose(header, parsed.body))


def _normalised(found: Bundle) -> Bundle:
    """Return the bundle with standard letter case in the names that matter, and UTF-16 as UTF-8."""
    tidy = Bundle(lost=found.lost, notes=found.notes, problems=found.problems)
    for name, blob in found.files.items():
        if _TEXT_FILE.search(name) and is_utf16(blob.content):
            blob = blob._replace(content=as_utf8(blob.content))
            tidy.notes.append(f"/{name} was converted from UTF-16 to UTF-8.")
        mount = paths.prefix(layer_of(f"/{name}"))[1:]
        segments = name.removeprefix(mount).split("/")
        if kind_of("/" + "/".join(segments)) not in (None, "json"):
            segments[-1] = _STANDARD_CASE.get(segments[-1].lower(), segments[-1])
        if len(segments) > 1 and segments[0].lower() in ("skills", "subagents"):
            segments[0] = segments[0].lower()
        if (standard := mount + "/".join(segments)) != name:
            tidy.notes.append(f"/{name} was renamed to /{standard}.")
        tidy.add(standard, blob)
    return tidy

"""The tools that change files: write, edit, append, move and delete."""

from collections.abc import Sequence
from typing import Annotated, Any, NotRequired, TypedDict

from vfs._entrances.agent import AgentView, BrokenLink, Replacement, Rewrite
from vfs._entrances.basics import paths
from vfs._entrances.files import Outcome, Replay
from vfs._entrances.text import lines
from vfs.agent_tools._results import ToolResult, plural, with_notices
from vfs.agent_tools._tool import tool
from vfs.errors import LimitError
from vfs.store import Entry

FilePath = Annotated[str, "Absolute path."]
Reason = Annotated[str | None, "Why, for a reviewer."]

_PENDING = "Pending approval as proposal "
_MOST_EDITS = 50
_MOST_LINKS = 5
_LOST_CHARS = 360


class _Edit(TypedDict):
    path: NotRequired[str]
    old: str
    new: str


@tool("Create or replace a file; read it first. For a part, use edit.", "replaces")
def write(
    view: AgentView,
    path: FilePath,
    content: Annotated[str, "The whole text."],
    reason: Reason = None,
) -> ToolResult:
    return written(view, view.write(path, content, reason), can_read_versions=True)


def replayed(earlier: Replay) -> ToolResult:
    """Answer a call that was sent again. The first answer is not kept, as it may quote files."""
    done = f"{_PENDING}{earlier.proposal_id}." if earlier.proposal_id else "Done."
    text = lines.clip(f"{done} It changes {', '.join(earlier.paths) or 'no file'}.", _LOST_CHARS)
    return ToolResult(True, text, earlier.paths, earlier.proposal_id)


def written(
    view: AgentView, outcome: Outcome[Rewrite], *, can_read_versions: bool = False
) -> ToolResult:
    """Return the result of a write. A framework's own read tool cannot ask for an old version."""
    done, notes = outcome.value, []
    if done.unread and (lost := done.lost_unread()):
        way = "Put back what should stay."
        if version := done.unread.version:
            way += (
                f" read with version={version} shows the old text."
                if can_read_versions
                else f" A person can restore it all from version {version}."
            )
        quoted = lines.clip(" | ".join(lost[:_LOST_CHARS]), _LOST_CHARS)
        notes.append(
            f'This drops {plural(len(lost), "line")} that you had not read: "{quoted}". {way}'
        )
    verb = "Created" if done.old is None else "Replaced"
    return rewritten(view, outcome, f"{verb} {done.path}.", notes)


@tool("Replace exact text in a file. Leave out read's line numbers.", "replaces")
def edit(
    view: AgentView,
    path: FilePath,
    old: Annotated[str, "Must match one place."],
    new: Annotated[str, "Its replacement."],
    replace_all: Annotated[bool, "Every match of old."] = False,
    more: Annotated[
        list[_Edit] | None, "Further {old, new, path?} edits; all are made or none."
    ] = None,
    reason: Reason = None,
) -> ToolResult:
    if not more:
        return edited(view, view.edit(path, old, new, replace_all, reason))
    if len(more) >= _MOST_EDITS:
        raise LimitError(f"Make at most {_MOST_EDITS} edits in one call.")
    others = [Replacement(each.get("path") or path, each["old"], each["new"]) for each in more]
    outcome = view.edit_all([Replacement(path, old, new, replace_all), *others], reason)
    files: dict[str, Rewrite] = {}
    for done in outcome.value:
        files[done.path] = files.get(done.path, done)._replace(new=done.new)
    notes = [remark for done in outcome.value for remark in done.remarks]
    notes += filter(None, map(view.bloat, files.values()))
    if outcome.proposal_ids and (free := view.session.free_of_review(files)):
        notes.append(f"They wait together. Sent alone, {', '.join(free)} would be saved at once.")
    summary = f"Made {len(outcome.value)} edits to {', '.join(files)}."
    return with_notices(report(outcome, summary), dict.fromkeys(notes))


def edited(view: AgentView, outcome: Outcome[Rewrite]) -> ToolResult:
    done = outcome.value
    where = "at" if done.replacements == 1 else f"in {done.replacements} places, from"
    return rewritten(view, outcome, f"Edited {done.path} {where} line {done.line}.")


@tool("Add lines to the end of a file, creating it if missing.", "adds")
def append(
    view: AgentView,
    path: FilePath,
    content: Annotated[str, "Text to add."],
    reason: Reason = None,
) -> ToolResult:
    outcome = view.append(path, content, reason)
    verb = "Created" if outcome.value.old is None else "Appended to"
    return rewritten(view, outcome, f"{verb} {outcome.value.path}.")


@tool("Move or rename a file or folder. Never overwrites.", "replaces")
def move(
    view: AgentView,
    source: FilePath,
    destination: Annotated[str, "Whole new path."],
    reason: Reason = None,
) -> ToolResult:
    outcome = view.move(source, destination, reason)
    entries, path, broken = outcome.value
    stays = outcome.proposal_ids and not {entry.path for entry in entries} & set(outcome.paths)
    verb = "Copied" if stays else "Moved"
    return _with_links(report(outcome, f"{verb} {_subject(source, entries)} to {path}."), broken)


@tool("Delete a file or folder.", "replaces")
def delete(
    view: AgentView,
    path: FilePath,
    recursive: Annotated[bool, "With its contents."] = False,
    reason: Reason = None,
) -> ToolResult:
    outcome = view.delete(path, recursive, reason)
    entries, broken = outcome.value
    return _with_links(report(outcome, f"Deleted {_subject(path, entries)}."), broken)


def _with_links(result: ToolResult, broken: list[BrokenLink]) -> ToolResult:
    if not broken:
        return result
    named = ", ".join(f"{one.path}:{one.line} ({one.target})" for one in broken[:_MOST_LINKS])
    more = ", and more" * (len(broken) > _MOST_LINKS)
    return with_notices(result, [f"This breaks {plural(len(broken), 'link')}: {named}{more}."])


def _subject(raw: str, entries: list[Entry]) -> str:
    path = paths.normalize(raw)
    files = [entry.path for entry in entries if not entry.is_folder]
    return path if files == [path] else f"{path}/ ({plural(len(files), 'file')})"


def pending_id(text: str) -> str | None:
    """Return the id of the proposal that a result's text announces, if any."""
    return text.removeprefix(_PENDING).partition(":")[0] if text.startswith(_PENDING) else None


def rewritten(
    view: AgentView, outcome: Outcome[Rewrite], done: str, notes: Sequence[str] = ()
) -> ToolResult:
    remarks = filter(None, [*notes, *outcome.value.remarks, view.bloat(outcome.value)])
    return with_notices(report(outcome, done), remarks)


def report(outcome: Outcome[Any], done: str) -> ToolResult:
    proposal_id = next(iter(outcome.proposal_ids), None)
    if proposal_id and outcome.paths:
        done = (
            f"{_PENDING}{proposal_id}: {done[0].lower()}{done[1:]} "
            "Only this conversation sees it until a person approves. Carry on."
        )
    elif proposal_id:
        done = f"That is already pending approval, as proposal {proposal_id}."
    elif outcome.replaced_ids:
        done = f"{done} That withdraws your proposal {', '.join(outcome.replaced_ids)}."
    elif not outcome.paths:
        done = "Nothing changed: it is already like that."
    result = ToolResult(True, done, outcome.paths, proposal_id)
    return with_notices(result, (f"Warning: {problem}" for problem in outcome.warnings))

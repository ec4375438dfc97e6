"""The context: instructions in full, skills and subagents by description, the rest as an index."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from vfs._context import index, summaries, tokens
from vfs._context.definition import Definition, Listed, Quoted
from vfs._context.file_tree import FileTree
from vfs._context.project_copies import without_copies
from vfs._context.snapshot import Snapshot
from vfs._conversations.seen_record import How, fingerprint
from vfs._files.settings import Settings
from vfs._text import lines
from vfs._text.decoding import text_of
from vfs.errors import InvalidInputError
from vfs.formats._documents import MAX_DESCRIPTION_CHARS
from vfs.formats._layers import LAYERS, layer_of
from vfs.formats._links import Link, links_in
from vfs.formats._rule_files import is_rule_file
from vfs.store import FILE, Entry

DEFAULT_BUDGET = 8000
LEAST_BUDGET = 200

_SHORT_DESCRIPTION_CHARS = 100
_NOT_LOADED_CHARS = 200
_SOURCE_BYTES = 300  # in memory, roughly
_LEAST_EXCERPT = 200  # tokens; a file that would get fewer is listed instead
_LINE_TOKENS = 30  # kept for each file that a long written index omits,
_FOLDED_TOKENS = 300  # up to this many
_ESCAPES = str.maketrans({'"': "&quot;", "<": "&lt;", ">": "&gt;"})

_TITLE = "# Your memory\n"
_EMPTY = "\nIt is empty so far.\n"
_INSTRUCTIONS = (
    "\n## Instructions\nPrecedence in a conflict: the user's, then the agent's, then the org's.\n"
)
_PROJECT = "The project's own instruction files are loaded already, and win over the agent's.\n"
_RULES = "\n## Rules\nRead a rule's file before working on what it covers.\n"
_SKILLS = "\n## Skills\nRead a skill's file before doing what it covers.\n"
_STATE = "\n## What is true now\nEarlier values are in each file.\n"
_COMING = "\n## Coming up\n"
_SUBAGENTS = "\n## Subagents\n"
_FILES = "\n## Other files\n"
_MORE = "- And {:,} more: look beside those above.\n"
_OWNERS = dict(zip(LAYERS, ("org", "agent", "user"), strict=True))


class ShownFile(NamedTuple):
    path: str
    version: int
    how: How
    fingerprint: int | None  # of a file that is shown whole


@dataclass(frozen=True)
class Context:
    """The memory part of a system prompt.

    `costs` are estimated tokens by path. `left_out` are the files that are cut or not named.
    """

    text: str
    tokens: int
    budget: int
    costs: dict[str, int]
    left_out: list[str] = field(repr=False)
    _sources: list[ShownFile] = field(repr=False, compare=False)
    _cut: list[str] = field(default_factory=list, repr=False, compare=False)

    def __str__(self) -> str:
        return self.text


def context(
    settings: Settings,
    budget: int | None,
    loaded: Mapping[str, str] | None = None,
    *,
    lists_left_out: bool = False,
) -> Context:
    """Return the context that fits the budget, from the cache if memory has not changed.

    `loaded` is the text that a harness has from its project, by the path of a copy in memory.

    `left_out` stays empty unless it is asked for, since it can be as long as memory is large.
    """
    budget = DEFAULT_BUDGET if budget is None else budget
    if type(budget) is not int or budget < LEAST_BUDGET:
        raise InvalidInputError(f"budget is {LEAST_BUDGET} tokens or more, not {budget!r}.")
    now = Snapshot(settings)
    if loaded:
        agent = without_copies(now.definition, settings.mounts, loaded)
        return _ContextBuilder(now, agent, is_beside_project=True).build(budget, lists_left_out)
    built: Context | None = now.built((budget, lists_left_out))
    if built is None:
        built = _ContextBuilder(now, now.definition).build(budget, lists_left_out)
        size = sum(map(sys.getsizeof, (built.text, built.left_out, *built.left_out)))
        now.keep((budget, lists_left_out), built, size + _SOURCE_BYTES * len(built._sources))
    return built


class _ContextBuilder:
    def __init__(
        self, now: Snapshot, agent: Definition, *, is_beside_project: bool = False
    ) -> None:
        self._is_beside_project = is_beside_project
        self._cut: list[str] = []
        self._describe = partial(index.described, now.memory, now.mounts.find)
        self._agent, self._others = agent, now.others
        self._parts: list[str] = [_TITLE]
        self._costs: dict[str, int] = {}
        self._sources: list[ShownFile] = []
        self._whole: set[str] = set()  # shown as fully as their kind ever is
        self._instructions = [file for file in agent.instructions if _text_to_quote(file)]
        helpers = agent.subagents.items()
        self._lists = {
            _RULES: list(agent.rules),
            _STATE: sorted(agent.state, key=lambda item: -item.entry.at),
            _COMING: list(agent.coming),
            _SKILLS: sorted(agent.skills.values()),
            _SUBAGENTS: sorted(Listed(n, h.document.description, h.entry) for n, h in helpers),
        }

    def build(self, budget: int, lists_left_out: bool) -> Context:
        """Build the context within the budget. Instructions come first, but cannot fill it."""
        agent = self._agent
        listed = [item for items in self._lists.values() for item in items]
        wanted = [item.entry for item in self._instructions] + [item.entry for item in listed]
        wanted += agent.indexes.values()
        everything = self._others.with_files([*wanted, *(Entry(p, FILE) for p in agent.broken)])
        spare = budget - tokens.estimate(_TITLE + _left_out_note(everything.size))
        for_files = spare // 6 if self._others.size or agent.indexes else 0
        for_lists = sum(self._needs_of_lists())
        for_instructions = sum(_cost("instructions", file) for file in self._instructions)
        if for_instructions > spare - for_lists - for_files:
            extra = filter(_is_extra, self._instructions)
            for_lists += _cost_of_list(_RULES, [*map(_listed_instead, extra)])
        spare -= self._add_instructions(spare - min(spare // 4, for_lists) - for_files)
        shares = tokens.share(self._needs_of_lists(), spare - for_files)
        for (heading, items), share in zip(self._lists.items(), shares, strict=True):
            spare -= self._add_list(heading, items, share)
        self._add_files(spare, budget // 2 - tokens.estimate(_FILES))

        rest = everything.without(self._whole)
        self._parts.append(_left_out_note(rest.size) if everything.size else _EMPTY)
        left_out = sorted(file.path for file in rest.walk()) if lists_left_out else []
        text = "".join(self._parts)
        cost = tokens.estimate(text)
        return Context(text, cost, budget, self._costs, left_out, self._sources, self._cut)

    def _needs_of_lists(self) -> list[int]:
        return [_cost_of_list(heading, items) for heading, items in self._lists.items()]

    def _add(self, text: str, file: Entry | None = None, how: How = "listed") -> int:
        self._parts.append(text)
        cost = tokens.estimate(text)
        if file is not None:
            self._costs[file.path] = cost
            shown = fingerprint(file.content) if file.content and file.path in self._whole else None
            self._sources.append(ShownFile(file.path, file.version, how, shown))
        return cost

    def _add_instructions(self, budget: int) -> int:
        """Add each AGENTS.md, and as many of the other files as can be shown to any purpose."""
        heading = _INSTRUCTIONS + _PROJECT * self._is_beside_project
        if not self._instructions or (room := budget - tokens.estimate(heading)) < 0:
            self._lists[_RULES] += map(_listed_instead, filter(_is_extra, self._instructions))
            return 0
        needs = {file.entry.path: _cost("instructions", file) for file in self._instructions}
        main = [file.entry.path for file in self._instructions if not _is_extra(file)]
        extra = [file.entry.path for file in self._instructions if _is_extra(file)]
        for_extra = min(room // 3, sum(needs[path] for path in extra))
        shares = _shares(needs, main, room - for_extra)
        left = room - sum(shares.values())
        extra.sort(key=lambda path: layer_of(path) != "/user")
        least = accumulate(min(needs[path], _LEAST_EXCERPT) for path in extra)
        shares |= _shares(needs, extra[: sum(total <= left for total in least)], left)
        spent = self._add(heading)
        for file in self._instructions:
            if file.entry.path in shares:
                spent += self._add_quoted("instructions", file, shares[file.entry.path])
            else:
                self._lists[_RULES].append(_listed_instead(file))
        return spent

    def _add_quoted(self, tag: str, file: Quoted, budget: int) -> int:
        """Add a file's own text, cut at a line if it does not fit."""
        opening, body, closing = _block(tag, file)
        if tokens.estimate(opening + body + closing) <= budget:
            self._whole.add(file.entry.path)
        else:
            self._cut.append(file.entry.path)
            closing = f"[Cut short. Read the file for the rest.]\n</{tag}>\n"
            if (room := budget - tokens.estimate(opening + closing)) < 0:
                return 0
            body = _start_of(body, room)
        # An excerpt does not count as having seen the file, which replacing it requires.
        shown = file.entry if file.excerpt is None else file.entry._replace(content=b"")
        return self._add(opening + body + closing, shown, "context")

    def _add_list(self, heading: str, items: list[Listed], budget: int) -> int:
        """Add a list under a heading. Descriptions are shortened before any item is dropped."""
        fits = _cost_of_list(heading, items) <= budget
        width = MAX_DESCRIPTION_CHARS if fits else _SHORT_DESCRIPTION_CHARS
        items = items if fits else sorted(items, key=lambda i: layer_of(i.entry.path) != "/user")
        rows = [_item(item, width) for item in items]
        count = tokens.fitting(rows, budget - tokens.estimate(heading))
        if count < len(items):
            frame = tokens.estimate(heading) + tokens.estimate(_MORE.format(len(items)))
            count = tokens.fitting(rows, budget - frame)
        if not count:
            return 0
        spent = self._add(heading)
        for item, row in zip(items[:count], rows, strict=False):
            self._whole.add(item.entry.path)
            spent += self._add(row, item.entry, "context" if heading == _STATE else "listed")
        if count < len(items):
            spent += self._add(_MORE.format(len(items) - count))
        return spent

    def _add_files(self, budget: int, most_derived: int) -> None:
        """Add the written indexes, and a derived one of the files that those do not name."""
        written = {file.path: Quoted(file) for file in self._agent.indexes.values()}
        if (budget := budget - tokens.estimate(_FILES)) <= 0 or not (written or self._others.size):
            self._cut += written
            return
        self._add(_FILES)
        named = {path: _named_in(file.entry, self._others) for path, file in written.items()}
        unnamed = self._others.size - len(set().union(*named.values()))
        for_derived = min(budget // 3, _LINE_TOKENS * unnamed, _FOLDED_TOKENS)
        needs = {path: _cost("index", file) for path, file in written.items()}
        for path, share in _shares(needs, list(written), budget - for_derived).items():
            budget -= self._add_quoted("index", written[path], share)
            self._whole.update(named[path] if path in self._whole else ())
        rest = self._others.without(self._whole)
        for line in index.derive(self._describe, rest, min(budget, most_derived)):
            self._whole.update([line.file.path] if line.file else [])
            self._add(line.text, line.file)


def _is_extra(file: Quoted) -> bool:
    return file.importer is not None or is_rule_file(file.entry.path)


def _listed_instead(file: Quoted) -> Listed:
    return Listed("", "Always applies, but did not fit.", file.entry._replace(content=b""))


def _shares(needs: dict[str, int], wanted: list[str], budget: int) -> dict[str, int]:
    return dict(zip(wanted, tokens.share([needs[path] for path in wanted], budget), strict=True))


def _cost(tag: str, file: Quoted) -> int:
    return tokens.estimate("".join(_block(tag, file)))


def _text_to_quote(file: Quoted) -> str:
    return _trimmed_text(file.entry) if file.excerpt is None else file.excerpt


def _trimmed_text(file: Entry) -> str:
    return lines.unify(text_of(file.content) or "").strip("\n").rstrip()


def _named_in(written_index: Entry, files: FileTree) -> set[str]:
    text = _trimmed_text(written_index)
    bare = (Link(word.rstrip(".:"), False) for word in re.findall(r"[^\s`'\"()\[\]<>,;*]+", text))
    named = {link.resolve(written_index.path) for link in (*links_in(text), *bare)}
    return {path for path in named if path and files.file(path)}


def _block(tag: str, file: Quoted) -> tuple[str, str, str]:
    body = _text_to_quote(file) + "\n"
    if file.not_loaded:
        body += f"[Not loaded: {lines.clip(', '.join(file.not_loaded), _NOT_LOADED_CHARS)}]\n"
    # A file may not end its own block, and so speak as another layer.
    body = body.replace("</instructions", "<\\/instructions").replace("</index", "<\\/index")
    attributes = {
        "of": _OWNERS[layer_of(file.entry.path)],
        "path": file.entry.path,
        "imported-by": file.importer,
        "part": file.excerpt and "what the project's file lacks",
    }
    told = "".join(f' {k}="{v.translate(_ESCAPES)}"' for k, v in attributes.items() if v)
    return f"\n<{tag}{told}>\n", body, f"</{tag}>\n"


def _start_of(body: str, budget: int) -> str:
    rows = [row + "\n" for row in lines.split(body[: 4 * budget + 1])]
    if count := tokens.fitting(rows, budget):
        return "".join(rows[:count])
    return rows[0][: max(0, budget - 1)] + "\n" if budget else ""


def _item(item: Listed, width: int) -> str:
    name = summaries.one_line(item.name, _SHORT_DESCRIPTION_CHARS)
    label = f"{name} ({item.entry.path})" if name else item.entry.path
    return f"- {label}: {summaries.one_line(item.description, width)}".removesuffix(": ") + "\n"


def _cost_of_list(heading: str, items: list[Listed]) -> int:
    rows = [heading, *(_item(item, MAX_DESCRIPTION_CHARS) for item in items)]
    return sum(map(tokens.estimate, rows)) if items else 0


def _left_out_note(count: int) -> str:
    files = f"{count:,} files are" if count > 1 else "1 file is"
    return (
        f"\n{files} cut short or not named above. List or search to find them.\n" if count else ""
    )

"""When a file should be compacted. The audit and the tools' results both go by this."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from vfs._audit.report import Finding
from vfs._context import summaries, tokens
from vfs._context.builder import DEFAULT_BUDGET, Context
from vfs._context.definition import is_index
from vfs._text import lines
from vfs._text.decoding import text_of
from vfs.formats._frontmatter import read_leniently
from vfs.formats._links import outside_code
from vfs.formats._rule_files import is_rule_file, read_rule_file

#: So that three layers of instructions leave room for the rest of the context.
INSTRUCTION_TOKENS = DEFAULT_BUDGET // 4
#: A longer index may well be cut. An index can have all the room that the rest leaves.
INDEX_TOKENS = DEFAULT_BUDGET // 2
#: A list is growing once this many items that start alike were added one change at a time.
LEAST_ALIKE = 6

_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d{1,4}[.)])[ \t]+(.+)")
# Checklists and dated logs are meant to grow.
_ENTRY = re.compile(r"(?i)\[.\]|\W{0,3}(?:from )?\d")
_LEAD = re.compile(r"\W*([^\W\d]{1,30}\s+[^\W\d]+|[^\x00-\x7f]{2}|\w+)")
# One word, and then what differs from item to item: a name or an address.
_BEFORE_NAME = re.compile(r"(?!(?i:the|an?) )([A-Za-z]{2,30}) (?!NOT )(?:[A-Z@\"“]|[\w-]*[@.]\w)")
_LONGEST_BARE = 200  # characters; a longer line is a paragraph


class Item(NamedTuple):
    line: int
    text: str
    lead: str  # what it starts with


def excess_tokens(content: bytes) -> int | None:
    """Return what instructions cost, if that is too much."""
    cost = tokens.estimate(text_of(content) or "")
    return cost if cost > INSTRUCTION_TOKENS else None


def cut_indexes(context: Context) -> Iterator[Finding]:
    for path in filter(is_index, context._cut):
        detail = f"Its end is cut off in the context, which has {context.budget:,} tokens in all."
        yield Finding("over-budget", path, detail, "Move its details to notes.")


def items(path: str, content: bytes) -> list[Item]:
    """Return the lines with a bullet or a number and, in prose, those like a neighbour."""
    rows = lines.lines_of(content)
    found = [
        Item(number, match[1], _lead(match[1]))
        for number, row in enumerate(rows, start=1)
        if (match := _ITEM.match(row))
    ]
    if summaries.is_prose(path):
        header = read_leniently(text_of(content))
        filled = [
            Item(header.body_line + index, row, _lead(row) if _is_bare(row) else "")
            for index, row in outside_code(lines.split(header.body))
            if row.strip()
        ]
        pairs = (pair for pair in pairwise(filled) if pair[0].lead == pair[1].lead)
        found += {item for pair in pairs for item in pair}
    return sorted(item for item in found if item.lead)


def _is_bare(row: str) -> bool:
    return row[0].isalpha() and len(row) <= _LONGEST_BARE


def _lead(text: str) -> str:
    if found := _BEFORE_NAME.match(text):
        return f"{found[1].lower()} …"
    found = _LEAD.match(text)
    return found[1].lower() if found and not _ENTRY.match(text) else ""


def leads(listed: Iterable[Item]) -> Counter[str]:
    return Counter(item.lead for item in listed)


def remark(path: str, kind: str | None, old: bytes | None, new: bytes) -> str | None:
    """Return advice for an agent whose change made a file too long, or else `None`."""
    if old is not None and len(new) <= len(old):
        return None
    if is_index(path) and (size := tokens.estimate(text_of(new) or "")) > INDEX_TOKENS:
        fate = "is cut off" if size > DEFAULT_BUDGET else "is cut off whenever the rest needs room"
        return (
            f"{path} now costs about {size:,} tokens, and all of your context has "
            f"{DEFAULT_BUDGET:,}, so its end {fate}. Keep one line for each topic in it, and move "
            "the details to notes."
        )
    is_in_every_prompt = is_rule_file(path) and read_rule_file(new).always
    if (kind == "instructions" or is_in_every_prompt) and (cost := excess_tokens(new)):
        return (
            f"{path} now costs about {cost:,} tokens in every prompt, and should stay under "
            f"{INSTRUCTION_TOKENS:,}. Merge its rules, "
            "and move procedures to skills and facts to notes."
        )
    # A change that adds no line adds no item, and most edits are of that kind.
    if not old or kind == "card" or len(new.splitlines()) <= len(old.splitlines()):
        return None
    if len(now := items(path, new)) < LEAST_ALIKE:
        return None
    before, counts = leads(items(path, old)), leads(now)
    for lead in counts - before if len(now) > before.total() else ():
        if (count := counts[lead]) >= LEAST_ALIKE and before[lead]:
            return (
                f'{path} now has {count} items that start "{lead}". If one general rule covers '
                "them, replace them with it."
            )
    return None

"""When a file should be compacted. The audit and the tools' results both go by this."""

import re
from collections import Counter

from vfs._context import tokens
from vfs._context.building import DEFAULT_BUDGET
from vfs._text import lines

#: So that three layers of instructions leave room for the rest of the context.
INSTRUCTION_TOKENS = DEFAULT_BUDGET // 4
#: A list is growing once this many items that start alike were added one change at a time.
LEAST_ALIKE = 6

_ITEM = re.compile(rb"(?m)^[ \t]*(?:[-*+]|\d{1,4}[.)])[ \t]+([^\r\n]+)")
# Checklists and dated logs are meant to grow.
_ENTRY = re.compile(rb"\[.\]|\W{0,3}(?:from )?\d")
_LEAD = re.compile(r"\W*([^\W\d]{1,30}\s+[^\W\d]+|[^\x00-\x7f]{2}|\w+)")


def excess_tokens(content: bytes) -> int | None:
    """What instructions cost, if that is too much."""
    cost = tokens.estimate(lines.decode(content))
    return cost if cost > INSTRUCTION_TOKENS else None


def items(content: bytes) -> list[bytes]:
    return _ITEM.findall(content)


def leads(listed: list[bytes]) -> Counter[str]:
    """How many of the items start with each pair of words."""
    texts = (
        item.decode(errors="replace").lower() for item in listed if not _ENTRY.match(item.lower())
    )
    return Counter(found[1] for text in texts if (found := _LEAD.match(text)))


def remark(path: str, kind: str | None, old: bytes | None, new: bytes) -> str | None:
    """What to tell an agent whose change made a file longer."""
    if old is not None and len(new) <= len(old):
        return None
    if kind == "instructions" and (cost := excess_tokens(new)):
        return (
            f"{path} now costs about {cost:,} tokens in every prompt, and should stay under "
            f"{INSTRUCTION_TOKENS:,}. Merge its rules, "
            "and move procedures to skills and facts to notes."
        )
    if not old or kind == "card" or len(now := items(new)) < LEAST_ALIKE:
        return None
    before = items(old)
    for lead in leads(sorted(set(now).difference(before))) if len(now) > len(before) else ():
        if (count := leads(now)[lead]) >= LEAST_ALIKE and leads(before)[lead]:
            return (
                f'{path} now has {count} items that start "{lead}". If one general rule covers '
                "them, replace them with it."
            )
    return None

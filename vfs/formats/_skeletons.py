"""The valid file from which each part of an agent starts."""

import re
import unicodedata
from typing import NamedTuple

from vfs.errors import InvalidInputError
from vfs.formats._documents import MAX_NAME_CHARS

_PLAIN = re.compile(r"[a-z][a-z0-9-]*")

_INSTRUCTIONS = """\
# Instructions

You are a helpful assistant.

## How to work

- Ask when a request is unclear.
- Keep what you learn in your memory, so that nobody has to repeat it.
"""

_SKILL = """\
---
name: {name}
description: What this skill does. Use when the task calls for it.
---

1. The first step.
2. The next step.
"""

_SUBAGENT = """\
---
description: What this subagent is good at. Use when the task calls for it.
---

You handle one kind of task. Work through it, and report what you found.
"""

_TOOLS = """\
{
  "mcpServers": {
  }
}
"""


class Skeleton(NamedTuple):
    path: str
    text: str


def skeleton(part: str, name: str = "") -> Skeleton:
    """`part` is instructions, skill, subagent or tools. A skill or a subagent needs a name."""
    if part == "instructions":
        return Skeleton("/AGENTS.md", _INSTRUCTIONS)
    if part == "tools":
        return Skeleton("/tools.json", _TOOLS)
    if part == "skill":
        name = _portable(name)
        return Skeleton(f"/skills/{name}/SKILL.md", _SKILL.format(name=name))
    if part == "subagent":
        return Skeleton(f"/subagents/{_portable(name)}/AGENTS.md", _SUBAGENT)
    raise InvalidInputError("An agent's parts are instructions, skill, subagent and tools.")


def renamed(content: bytes, old: str, new: str) -> bytes:
    """Return a skill's or subagent's file with the new name in place of the old, if plain."""
    if not (_PLAIN.fullmatch(old) and _PLAIN.fullmatch(new)):
        return content
    header = rb"\A((?:\xef\xbb\xbf)?--- *\r?\n(?:(?!---).*\n)*?name: *)"
    return re.sub(header + old.encode() + rb"(?= *\r?\n)", rb"\g<1>" + new.encode(), content)


def _portable(name: str) -> str:
    """Return the name as every harness takes it, such as `screen-candidate`."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    if not (words := re.findall(r"[a-z0-9]+", plain)):
        raise InvalidInputError("Give a name with Latin letters or digits, such as weekly-report.")
    return "-".join(words)[:MAX_NAME_CHARS].rstrip("-")

"""JSON with comments and trailing commas, and the line of each key."""

import json
import re
from typing import Any

from vfs._base.limits import MAX_NESTING
from vfs._text import lines
from vfs.formats._problems import GIVEN_TWICE, TOO_DEEP, Findings

Location = tuple[str | int, ...]


_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}},:\n]")

_ADVICE = {
    "Expecting ',' delimiter": "A comma or a closing bracket is missing just before this point",
    "Expecting ':' delimiter": "A colon is missing after the key",
    "Expecting property name": "A key must be here, in double quotes",
    "Expecting value": "A value must be here: text in double quotes, true, false, a list or a map",
    "Extra data": "Something follows the last closing brace",
    "Invalid control character": "A quote is not closed on this line",
    "Invalid \\": "A backslash in text must be doubled",
    "Unterminated string": "A quote is not closed",
}


def parse(text: str, findings: Findings, example: str) -> tuple[Any, dict[Location, int]]:
    # Blanking, not removing, keeps the lines and columns of errors true.
    plain = _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text))
    key_lines = _locate(plain, findings)
    try:
        return json.loads(plain, parse_constant=int), key_lines
    except json.JSONDecodeError as error:
        at_end = not plain[error.pos :].strip()
        line = plain.rstrip().count("\n") + 1 if at_end else error.lineno
        cause = next((v for k, v in _ADVICE.items() if error.msg.startswith(k)), error.msg)
        if at_end:
            cause = "It ends before its brackets are closed" if plain.strip() else "It is empty"
        elif plain.lstrip().startswith("```"):
            cause = "Remove the ``` lines around it"
        near = [location for location, number in key_lines.items() if number <= line]
        message = f"This is not valid JSON{'' if at_end else f' at column {error.colno}'}. {cause}."
        raise findings.fatal(message, line, dotted(near[-1]) if near else None, example) from None
    except ValueError:
        raise findings.fatal("A number in it is NaN, Infinity or too long.") from None


def line_near(key_lines: dict[Location, int], location: Location) -> int:
    """Return the line of a location, or else of the nearest one that holds it."""
    around = (location[:length] for length in range(len(location), 0, -1))
    return next((key_lines[each] for each in around if each in key_lines), 1)


def dotted(location: Location) -> str:
    return ".".join(lines.clip(str(part), 60) for part in location)


def _blank(match: re.Match[str]) -> str:
    return match[1] or re.sub(r"[^\n]", " ", match[0])


def _locate(plain: str, findings: Findings) -> dict[Location, int]:
    found: dict[Location, int] = {}
    stack: list[str | int] = []
    line, previous = 1, ""
    for token in _TOKEN.findall(plain):
        if token == "\n":
            line += 1
            continue
        if token in "[{":
            found.setdefault(tuple(stack), line)
            stack.append(0 if token == "[" else "")
            if len(stack) > MAX_NESTING:
                raise findings.fatal(TOO_DEEP, line)
        elif token in "]}":
            del stack[-1:]
        elif stack and token == "," and isinstance(stack[-1], int):
            stack[-1] += 1
        elif stack and token == ":" and previous.startswith('"'):
            stack[-1] = previous.strip('"')
            if tuple(stack) in found:
                findings.warn(GIVEN_TWICE, line, dotted(tuple(stack)))
            found[tuple(stack)] = line
        previous = token
    found.pop((), None)
    return found

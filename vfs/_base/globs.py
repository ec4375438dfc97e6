"""The one glob matcher, behind the glob tool, grep's filter, rules and `fs.glob`.

Patterns become regular expressions in which every choice but the last is atomic, so no pattern
can make matching backtrack exponentially.
"""

import functools
import os
import re
import unicodedata
from dataclasses import dataclass

from vfs._base import paths
from vfs._base.limits import MAX_PATTERN_CHARS
from vfs.errors import InvalidInputError, LimitError

MAX_ALTERNATIVES = 256

_CLASS = r"\[[!^]?+\]?+[^\]/]*\]"
_TOKEN = re.compile(rf"{_CLASS}|.", re.DOTALL)
_WILDCARD = re.compile(rf"[*?]|{_CLASS}")
_RANGE = re.compile(r"(.)-(.)|(.)", re.DOTALL)


@dataclass(frozen=True)
class Glob:
    """A compiled pattern, with hints that let a store skip most paths."""

    regex: re.Pattern[str]
    folder: str  # every match is inside this folder
    literal: str  # every match contains this text
    name: str  # every match has this name, unless it is ""
    depth: int | None  # no match is deeper than this

    def matches(self, path: str) -> bool:
        return self.regex.fullmatch(path + "/") is not None


@functools.lru_cache(maxsize=256)
def compile_glob(
    pattern: str, base: str = paths.ROOT, *, braces: bool = True, ignore_case: bool = False
) -> Glob:
    """Without a slash, a pattern matches a name at any depth under `base`, as in ripgrep.

    With one it is relative to `base`, unless it starts with `/`.
    """
    if not pattern:
        raise InvalidInputError("The glob pattern is empty. Use '*' to match every file.")
    if len(pattern) > MAX_PATTERN_CHARS:
        raise LimitError(f"The glob is longer than the limit of {MAX_PATTERN_CHARS:,} characters.")
    pattern = unicodedata.normalize("NFC", pattern).replace("\\", "/")
    alternatives = _expand_braces(pattern) if braces else [pattern]
    anchored = [_anchor(alternative, base) for alternative in alternatives]
    source = "|".join(re.escape(paths.prefix(root)) + _path_regex(rest) for root, rest in anchored)
    unbounded = any("**" in rest for _, rest in anchored)
    shared = os.path.commonprefix([paths.prefix(root) for root, _ in anchored])  # noqa: RUF071
    return Glob(
        regex=re.compile(source, re.IGNORECASE if ignore_case else 0),
        folder=paths.parent(shared),
        literal=_shared_literal([rest for _, rest in anchored]),
        name=_shared_name([rest for _, rest in anchored]),
        depth=None if unbounded else max(paths.depth(root) + len(rest) for root, rest in anchored),
    )


def _anchor(pattern: str, base: str) -> tuple[str, list[str]]:
    """Split into the folder that the pattern spells out and the segments below it."""
    if "/" not in pattern:
        return base, ["**", pattern]
    segments = [segment for segment in pattern.split("/") if segment not in ("", ".")]
    if pattern.endswith("/"):
        segments.append("**")
    fixed = 0
    while fixed < len(segments) - 1 and not _WILDCARD.search(segments[fixed]):
        fixed += 1
    start = paths.ROOT if pattern.startswith("/") else base
    return paths.normalize("/".join([start, *segments[:fixed]])), segments[fixed:]


def _path_regex(segments: list[str]) -> str:
    if segments and segments[-1] == "**":
        segments = [*segments, "*"]
    runs = [""]
    for segment in segments:
        if segment == "**":
            runs.append("")
        else:
            runs[-1] += f"(?>{_segment_regex(segment)}/)"
    return _join_runs(runs, gap="(?:[^/]++/)*")


def _segment_regex(segment: str) -> str:
    runs = [""]
    for token in _TOKEN.findall(segment):
        if token == "*":
            runs.append("")
        elif token == "?":
            runs[-1] += "[^/]"
        else:
            runs[-1] += re.escape(token) if len(token) == 1 else _class_regex(token[1:-1])
    return _join_runs(runs, gap="[^/]*")


def _join_runs(runs: list[str], gap: str) -> str:
    """Between two gaps, the earliest place that a run fits is as good as any later one."""
    if len(runs) == 1:
        return runs[0]
    middle = "".join(f"(?>{gap}?{run})" for run in runs[1:-1] if run)
    return f"{runs[0]}{middle}{gap}{runs[-1]}"


def _class_regex(body: str) -> str:
    negated = body[0] in "!^"
    members = "".join(
        re.escape(single) if single else f"{re.escape(low)}-{re.escape(high)}"
        for low, high, single in _RANGE.findall(body[negated:])
        if single or low <= high
    )
    if negated:
        return f"[^/{members}]"
    return f"(?!/)[{members}]" if members else "(?!)"


def _shared_literal(alternatives: list[list[str]]) -> str:
    pieces = [[p for segment in rest for p in _WILDCARD.split(segment)] for rest in alternatives]
    shared = set(pieces[0]).intersection(*pieces[1:])
    return max((piece for piece in shared if piece.isprintable()), key=len, default="")


def _shared_name(alternatives: list[list[str]]) -> str:
    name, *others = {rest[-1] if rest else "" for rest in alternatives}
    return "" if others or _WILDCARD.search(name) or not name.isprintable() else name


def _expand_braces(pattern: str) -> list[str]:
    done: list[str] = []
    todo = [pattern]
    while todo:
        current = todo.pop()
        if choices := _split_first_group(current):
            todo.extend(choices)
        else:
            done.append(current)
        if len(done) + len(todo) > MAX_ALTERNATIVES:
            raise LimitError(
                f"The glob's braces give more than {MAX_ALTERNATIVES} alternatives. Use '*'."
            )
    return list(dict.fromkeys(done))


def _split_first_group(pattern: str) -> list[str]:
    """Expand the first `{a,b}` to close. Braces with no comma, or no partner, are ordinary."""
    open_groups: list[list[int]] = []
    for token in _TOKEN.finditer(pattern):
        if token[0] == "{":
            open_groups.append([token.start()])
        elif token[0] == "," and open_groups:
            open_groups[-1].append(token.start())
        elif token[0] == "}" and open_groups and len(marks := open_groups.pop()) > 1:
            head, tail = pattern[: marks[0]], pattern[token.end() :]
            ends = [*marks[1:], token.start()]
            return [head + pattern[a + 1 : b] + tail for a, b in zip(marks, ends, strict=True)]
    return []

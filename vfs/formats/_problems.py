"""The errors and warnings that a format check finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from vfs._base.limits import MAX_NESTING
from vfs._text import lines
from vfs._text.decoding import encoding_of, is_utf8, is_utf16, text_of
from vfs.errors import FormatError

T = TypeVar("T")
Severity = Literal["error", "warning"]

_MOST_SHOWN = 20
GIVEN_TWICE = "It is given twice. The last one counts."
TOO_DEEP = f"It is nested deeper than the limit of {MAX_NESTING} levels."


@dataclass(frozen=True)
class Problem:
    """A fault in a file's format.

    With an error, no harness could load the file. With a warning, only some load it, or in part.
    """

    message: str
    severity: Severity = "error"
    path: str = ""
    line: int | None = None
    field: str | None = None
    example: str | None = None

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}, line {self.line}"
        field = f" ({lines.clip(self.field, 120)})" if self.field else ""
        example = f" For example:\n{self.example}" if self.example else ""
        return f"{place}{field}: {self.message}{example}"


@dataclass(frozen=True)
class Reading(Generic[T]):
    """A parsed file and its problems. `value` is `None` if any of them is an error."""

    value: T | None
    problems: list[Problem]


class UnreadableError(Exception):
    """Stops the parsing of a file. The cause is already among its problems."""


class Findings:
    """Gathers one file's problems."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.problems: list[Problem] = []

    def warn(self, message: str, line: int | None = None, field: str | None = None) -> None:
        self.add("warning", message, line, field)

    def add(
        self,
        severity: Severity,
        message: str,
        line: int | None = None,
        field: str | None = None,
        example: str | None = None,
    ) -> None:
        self.problems.append(Problem(message, severity, self.path, line, field, example))

    def fatal(
        self, message: str, line: int = 1, field: str | None = None, example: str | None = None
    ) -> UnreadableError:
        self.add("error", message, line, field, example)
        return UnreadableError()

    def text_of(self, content: bytes) -> str:
        """Return a file's text, whatever its encoding, with LF ending each line."""
        if (text := text_of(content)) is None:
            if 0 not in content:
                raise self.fatal("It starts with %PDF-, so it is a document. Save it as text.")
            line = content.count(b"\n", 0, content.index(b"\0")) + 1
            raise self.fatal("It holds a NUL byte, so it is not text. Save it as UTF-8.", line)
        if is_utf16(content):
            self.warn("It is UTF-16, which harnesses do not read. Save it as UTF-8.")
        elif not is_utf8(content):
            read_as = str(encoding_of(content)).replace("windows", "Windows")
            self.warn(f"It is not UTF-8, so it was read as {read_as}. Save it as UTF-8.")
        return lines.unify(text).replace("\r", "\n")

    def reading(self, read: Callable[[], T]) -> Reading[T]:
        try:
            value = read()
        except UnreadableError:
            return Reading(None, self.problems)
        return Reading(None if errors_in(self.problems) else value, self.problems)


def errors_in(problems: Sequence[Problem]) -> list[Problem]:
    return [problem for problem in problems if problem.severity == "error"]


def refusal(errors: Sequence[Problem], *, most: int | None = _MOST_SHOWN) -> FormatError:
    shown = [str(error) for error in errors[:most]]
    if len(shown) < len(errors):
        shown.append(f"There are {len(errors) - len(shown)} more errors.")
    joint = " " if len(errors) == 1 else "\n"
    return FormatError(joint.join(["Nothing was changed.", *shown]), errors)

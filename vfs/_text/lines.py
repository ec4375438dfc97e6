"""How bytes are read as text, and the one definition of a line.

A line ends at LF, CRLF or the end of the file. Nothing else ends one.
"""

import codecs
import re
from typing import AnyStr

from vfs.errors import InvalidInputError

UTF16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
# Some reader or other takes each of these for the end of a line.
_ANY_BREAK = re.compile("\r\n|[\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029]")


def is_binary(content: bytes) -> bool:
    return 0 in content and not content.startswith(UTF16_BOMS)


def decode(content: bytes) -> str:
    """For reading only: the BOM is dropped and bytes that are not text become U+FFFD."""
    if content.startswith(UTF16_BOMS):
        return content.decode("utf-16", "replace")
    return content.removeprefix(codecs.BOM_UTF8).decode("utf-8", "replace")


def decode_and_check(content: bytes) -> tuple[str, bool]:
    """`decode` and `is_utf8` in one pass."""
    try:
        return content.decode().removeprefix("\ufeff"), True
    except UnicodeDecodeError:
        return decode(content), False


def to_utf8(content: bytes) -> bytes:
    """Text as UTF-8 without a BOM. What is not Unicode is taken to be Windows-1252."""
    if content.startswith(UTF16_BOMS) or is_utf8(content):
        return decode(content).encode()
    return content.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace").encode()


def is_utf8(content: bytes) -> bool:
    if content.isascii():
        return True
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def encode(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InvalidInputError(
            f"The text holds {text[error.start]!r}, half of a surrogate pair. "
            "Write the whole character."
        ) from None


def split(text: str) -> list[str]:
    """The lines, without their ends."""
    lines = unify(text).split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def split_bytes(content: bytes) -> list[bytes]:
    """The lines, with their ends, so that joining them gives `content` back."""
    return _LINE.findall(content)


def unify(text: AnyStr) -> AnyStr:
    """Turn CRLF into LF."""
    if not isinstance(text, str):
        return text.replace(b"\r\n", b"\n")
    return text.replace("\r\n", "\n") if "\r" in text else text  # one character is quick to find


def quoted(text: str) -> str:
    """As a Markdown block quote, in which no reader will find a line that is not quoted."""
    return "".join(f"> {row}\n" if row else ">\n" for row in _ANY_BREAK.split(text))


def ending_near(text: str, position: int) -> str | None:
    """How the line at `position` ends, or else the line before it."""
    end = text.find("\n", position)
    if end < 0:
        end = text.rfind("\n", 0, position)
    if end < 0:
        return None
    return "\r\n" if text[end - 1 : end] == "\r" else "\n"


def clip(line: str, width: int, around: int = 0) -> str:
    """At most `width` characters of `line`, showing position `around`; `…` marks each cut."""
    if len(line) <= width:
        return line
    start = max(0, min(around - width // 4, len(line) - width))
    end = start + width
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")

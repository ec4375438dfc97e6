"""What a file is about, in one line."""

import functools
import re

from vfs._documents import cache, extractors
from vfs._files import texts
from vfs._text import lines, signatures
from vfs._text.decoding import text_of
from vfs.formats._frontmatter import read_leniently
from vfs.formats._links import outside_code
from vfs.store import Entry

#: A summary comes from this much of a file's start.
SPAN = (0, cache.START_BYTES)

_CHARS = 160
_HEADING = re.compile(r"^ {0,3}#{1,6}[ \t]+(\S.*)|^(\S.*)\n=+[ \t]*$", re.MULTILINE)
_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".txt")


def is_prose(path: str) -> bool:
    return path.lower().endswith(_PROSE_SUFFIXES)


def has_summary(path: str) -> bool:
    is_document = path.lower().endswith(signatures.SUFFIXES) or extractors.custom_for(path)
    return is_prose(path) or bool(is_document)


def of_file(start: Entry, mount_of: texts.MountOf) -> str:
    """Summarise a committed file. A document is known by its first line, or by why it has none."""
    if not texts.needs_only_start(start):
        return summary(start)
    found = texts.read(start, mount_of)
    if found.text is None:
        return f"(unreadable: {one_line(found.problem, _CHARS)})"
    headings = {row for row, place in found.places if place}
    rows = enumerate(lines.split(found.text[: SPAN[1]]))
    first = next((row for n, row in rows if row.strip() and n not in headings), "")
    return one_line(first.lstrip("# "), _CHARS)


def one_line(text: str, width: int) -> str:
    return lines.clip(" ".join(text.split()), width)


@functools.lru_cache(maxsize=4096)
def summary(start: Entry) -> str:
    """Summarise a file from its `description` and `read_if`, or else from its first heading."""
    text = text_of(start.content, is_cut=len(start.content) < start.size) or ""
    header = read_leniently(text if "\n" in text else text.replace("\r", "\n"))
    description = header.text("description") or header.text("title")
    condition = header.text("read_if")
    prose = "\n".join(row for _, row in outside_code(header.body.split("\n")))
    if not description and (heading := _HEADING.search(prose)):
        description = re.sub(r" #+$", "", (heading[1] or heading[2]).rstrip())
    parts = [description, condition and f"(Read if: {condition})"]
    return " ".join(one_line(part, _CHARS) for part in parts if part)

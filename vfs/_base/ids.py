"""Ids and reasons: opaque text that every store must be able to hold exactly."""

import hashlib
import re
import unicodedata
from urllib.parse import quote, unquote
from uuid import UUID

from vfs._base.limits import MAX_ID_BYTES, MAX_REASON_CHARS
from vfs.errors import InvalidInputError, LimitError

Id = str | int | UUID

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_LONGEST_SEGMENT = 120  # bytes


def as_id(value: object, role: str) -> str:
    if isinstance(value, bool) or not isinstance(value, Id) or value == "":
        raise InvalidInputError(f"{role} must be non-empty text, an int or a UUID, not {value!r}.")
    # str() of a str-based enum member would give its name, not its text.
    text = _storable(str.__str__(value) if isinstance(value, str) else str(value), role)
    if len(text.encode()) > MAX_ID_BYTES:
        raise LimitError(f"{role} is longer than the limit of {MAX_ID_BYTES} bytes.")
    return text


def as_optional_id(value: object, role: str) -> str | None:
    return None if value is None else as_id(value, role)


def as_reason(value: object) -> str | None:
    if value is None or value == "":
        return None
    if not isinstance(value, str):
        raise InvalidInputError(f"reason must be text, not {type(value).__name__}.")
    if len(value) > MAX_REASON_CHARS:
        raise LimitError(
            f"The reason is longer than the limit of {MAX_REASON_CHARS:,} characters. "
            "One sentence is enough."
        )
    return _storable(value, "reason")


def as_segment(id: str) -> str:
    """A file name without a dot, readable if possible, that no other id has."""
    is_stable = unicodedata.is_normalized("NFC", id)  # paths are, and ids need not be
    name = "".join(c if is_stable and c.isalnum() else quote(c, safe="@") for c in id)
    name = name.replace(".", "%2E")
    if len(name.encode()) > _LONGEST_SEGMENT:
        return "=" + hashlib.sha256(id.encode()).hexdigest()  # quoting never leaves a "="
    return name


def digest(text: str) -> str:
    """Stands for a name in a record that erasing the name would not reach."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def from_segment(name: str) -> str | None:
    return None if name.startswith("=") else unquote(name)


def _storable(text: str, role: str) -> str:
    if found := _UNSTORABLE.search(text):
        raise InvalidInputError(f"{role} holds {found[0]!r}, which is not text. Remove it.")
    return text

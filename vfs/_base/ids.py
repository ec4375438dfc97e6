"""Ids and reasons: opaque text that every store must be able to hold exactly."""

import re
from uuid import UUID

from vfs._base.limits import MAX_ID_BYTES, MAX_REASON_CHARS
from vfs.errors import InvalidInputError, LimitError

Id = str | int | UUID

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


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


def _storable(text: str, role: str) -> str:
    if found := _UNSTORABLE.search(text):
        raise InvalidInputError(f"{role} holds {found[0]!r}, which is not text. Remove it.")
    return text

"""What is to be saved in a card, and what came of it."""

import datetime
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from vfs._cards import keys
from vfs.errors import InvalidInputError, LimitError
from vfs.formats._cards import FOLDERS, Card, CardKind, Value

_NAME_CHARS = 200


@dataclass(frozen=True)
class Fact:
    kind: CardKind
    name: str
    text: str = ""
    date: str | datetime.date | None = None
    values: Literal["single", "many"] | None = None
    ended: bool = False
    aliases: Sequence[str] = ()
    tags: Sequence[str] = ()
    links: Sequence[str] = ()
    half_life: int | None = None
    shared: bool = False
    sources: Sequence[str] = ()
    said: Sequence[datetime.date] = ()  # the days of the messages that it is from, if not today


class Saved(NamedTuple):
    path: str
    card: Card
    other_keys: list[str] | None = None  # if it coined a key, those that there were, likest first
    past: Value | None = None  # the value, if it turned out to hold no longer


def check(fact: Fact) -> None:
    if fact.kind not in FOLDERS:
        raise InvalidInputError(f"A card's kind is state, event or knowledge, not {fact.kind!r}.")
    if (
        not isinstance(fact.name, str)
        or not isinstance(fact.text, str)
        or not keys.spelling(fact.name)
    ):
        raise InvalidInputError("A card needs a name in words, and its text as a string.")
    if not all(map(_is_texts, (fact.aliases, fact.tags, fact.links))):
        raise InvalidInputError("aliases, tags and links are lists of text.")
    if len(fact.name) > _NAME_CHARS:
        raise LimitError(
            f"A card's name is at most {_NAME_CHARS} characters. Put the rest in text."
        )


def _is_texts(given: object) -> bool:
    return (
        isinstance(given, Collection)
        and not isinstance(given, str)
        and all(isinstance(item, str) for item in given)
    )

"""Turning a fact into a change to a card."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal, NamedTuple

from vfs._base import clock, paths
from vfs._base.ids import digest
from vfs._cards import dating, keys, tags, timeline
from vfs._files.draft import Draft
from vfs._files.finding import read_files
from vfs._files.session import Outcome, Session
from vfs._files.trees import Tree
from vfs._text import lines
from vfs.errors import InvalidInputError, LimitError
from vfs.formats._cards import FOLDERS, Card, CardKind, Value, read_card
from vfs.formats._frontmatter import compose
from vfs.formats._problems import errors_in, refusal

_NAME_CHARS = 200
_FILE_NAME_CHARS = 60
_MOST_SOURCES = 20
_MOST_KEYS_SHOWN = 60
_LEGENDS = {
    True: "Each value replaces those dated before it, so only the latest is current.\n\n",
    False: "Each value is current unless it has an end.\n\n",
}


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


class Saved(NamedTuple):
    path: str
    card: Card
    other_keys: list[str] | None = None  # if it coined a key, those that there were, likest first


def save(session: Session, fact: Fact, reason: str | None) -> Outcome[Saved]:
    if fact.kind not in FOLDERS:
        raise InvalidInputError(f"A card's kind is state, event or knowledge, not {fact.kind!r}.")
    if (
        not isinstance(fact.name, str)
        or not isinstance(fact.text, str)
        or not keys.spelling(fact.name)
    ):
        raise InvalidInputError("A card needs a name in words, and its text as a string.")
    if any(isinstance(given, str) for given in (fact.aliases, fact.tags, fact.links)):
        raise InvalidInputError("aliases, tags and links are lists.")
    if len(fact.name) > _NAME_CHARS:
        raise LimitError(
            f"A card's name is at most {_NAME_CHARS} characters. Put the rest in text."
        )
    return session.change(lambda draft: _Writer(session, draft, fact).write(), reason)


def cards_in(tree: Tree, folder: str) -> Iterator[tuple[str, Card]]:
    listed = (e.path for e in tree.scan(folder, recursive=True) if e.path.lower().endswith(".md"))
    for file in read_files(tree, listed):
        if card := read_card(file.path, file.content).value:
            yield file.path, card


def goes_by(card: Card, names: Sequence[str]) -> bool:
    own = {identity for name in (card.name, *card.aliases) for identity in keys.identities(name)}
    return any(own & keys.identities(name) for name in names)


class _Writer:
    def __init__(self, session: Session, draft: Draft, fact: Fact) -> None:
        self._session, self._draft, self._fact = session, draft, fact
        self._today = clock.local_now(session.settings.timezone).date()
        is_private = not fact.shared and session.mounts.find("/user") is not None
        self._home = "/user/cards" if is_private else "/cards"
        self._folder = f"{self._home}/{FOLDERS[fact.kind]}"

    def write(self) -> Saved:
        return {"state": self._state, "event": self._event, "knowledge": self._knowledge}[
            self._fact.kind
        ]()

    def _state(self) -> Saved:
        fact, known = self._fact, dict(cards_in(self._draft.view, self._folder))
        path = self._one_of(known)
        others = None
        if path is None:
            names = sorted(
                (c.name for c in known.values()), key=lambda k: not keys.look_alike(k, fact.name)
            )
            others = names[:_MOST_KEYS_SHOWN]
            if fact.values not in ("single", "many"):
                raise InvalidInputError(
                    f"{keys.spelling(fact.name)} is a new key. "
                    f"The keys so far: {', '.join(others) or 'none'}. "
                    "Use one that means the same, with your wording in aliases. "
                    "Or else set values: single if a new value replaces the old, or many."
                )
            fields = {"key": keys.spelling(fact.name), "values": fact.values}
            path = self._free_path(keys.spelling(fact.name))
            self._put(path, fields, _LEGENDS[fact.values == "single"])
        card = self._read(path)  # through the draft, so that a change since is noticed
        if fact.values not in (None, declared := "single" if card.is_single else "many"):
            raise InvalidInputError(
                f"{card.name} is declared {declared}-valued in {path}. Leave out values."
            )
        rows = lines.split(card.header.body)
        self._place(card, rows)
        fields = card.fields | self._extras(card)
        return Saved(path, self._put(path, fields, "".join(f"{row}\n" for row in rows)), others)

    def _place(self, card: Card, rows: list[str]) -> None:
        """Put the value among the rows of the card's body."""
        fact, text = self._fact, " ".join(self._fact.text.split())
        day = self._today if fact.date is None else dating.resolve(fact.date, self._today)[0]
        if not text:
            raise InvalidInputError("A state card needs its value in text.")
        if day > self._today:
            raise InvalidInputError(
                f"{day} is in the future, so that is not yet true. Save it as an event."
            )
        held = [v for v in timeline.on(card, day) if timeline.same(v.text, text)]
        own = [v for v in card.values if timeline.same(v.text, text) and v.since <= day]
        latest = max(own, key=lambda value: value.since, default=None)
        if fact.ended and not (held and latest):
            now = ", ".join(value.text for value in timeline.on(card, day)) or "nothing"
            raise InvalidInputError(f"{text!r} cannot end: on {day}, {card.name} held {now}.")
        if held and latest and (fact.ended or latest.since == day):
            ended = latest._replace(until=day if fact.ended else latest.until)
            rows[latest.line - card.header.body_line] = str(ended)
            return
        # A late fact ends where the card already says that its value did.
        new = Value(text, day, latest.until if held and latest else None, is_repeat=bool(held))
        later = (value.line for value in card.values if value.since > day)
        rows.insert(
            next(later, len(rows) + card.header.body_line) - card.header.body_line, str(new)
        )

    def _event(self) -> Saved:
        fact = self._fact
        if fact.date is None:
            raise InvalidInputError(f"An event needs its date. Today is {self._today}.")
        first, last = dating.resolve(fact.date, self._today)
        fields = {"title": fact.name, "date": str(first), "until": str(last) * (last != first)}
        body, stem = self._body() or f"{fact.name}\n", f"{first}-{keys.spelling(fact.name)}"
        for path in self._paths(stem):
            if (entry := self._draft.entry(path)) is None:
                break
            if (card := read_card(path, entry.content).value) and card.header.body == body:
                return Saved(path, card)
        return Saved(path, self._put(path, fields | self._extras(None), body))

    def _knowledge(self) -> Saved:
        fact = self._fact
        path = self._one_of(dict(cards_in(self._draft.view, self._folder)))
        card = self._read(path) if path else None
        if not (body := self._body() or (card and card.header.body)):
            raise InvalidInputError(f"There is no card {fact.name!r} to confirm. Give its text.")
        fields = (card.fields if card else {"title": fact.name}) | {"confirmed": str(self._today)}
        path = path or self._free_path(keys.spelling(fact.name))
        if card and body != card.header.body:
            self._session.expect_seen(self._draft, path)
        return Saved(path, self._put(path, fields | self._extras(card), body))

    def _body(self) -> str:
        """With its links, where search and the audit look for them."""
        text = dating.pinned(self._fact.text.strip(), self._today)
        links = [
            f"[{paths.name(one)}](<{one}>)" if "/" in one else f"[[{one.strip('[]')}]]"
            for one in self._fact.links
        ]
        if links and not text:
            raise InvalidInputError("Give links together with the card's whole text.")
        see_also = f"\nSee also: {', '.join(links)}\n" if links else ""
        return f"{text}\n{see_also}" if text else ""

    def _extras(self, card: Card | None) -> dict[str, Any]:
        """The fields that accumulate."""
        fact = self._fact

        def old(key: str) -> list[str]:
            return card.header.texts(key) if card else []

        by_tag = tags.normalise(self._draft, self._home, [*old("tags"), *fact.tags])
        aliases, seen = [], keys.identities(card.name if card else fact.name)
        for alias in (
            *old("aliases"),
            fact.name,
            *fact.aliases,
            *(a for own in by_tag.values() for a in own),
        ):
            if keys.identities(alias) and not seen & keys.identities(alias):
                aliases.append(alias)
                seen |= keys.identities(alias)
        found: dict[str, Any] = {"aliases": aliases, "tags": list(by_tag)}
        if fact.kind != "state":  # whose every line has its source in history
            found["sources"] = list(dict.fromkeys([*old("sources"), *self._sources()]))[
                -_MOST_SOURCES:
            ]
        return found | ({"half_life": str(fact.half_life)} if fact.half_life is not None else {})

    def _sources(self) -> list[str]:
        """One user's conversation ids are not for a file that others read."""
        session = self._session
        ids = self._fact.sources or list(filter(None, [session.conversation]))
        is_open = self._home == "/cards" and session.settings.user is not None
        return [
            f"private-{digest(f'{session.settings.user}/{id}')[:8]}" if is_open else id
            for id in ids
        ]

    def _one_of(self, known: dict[str, Card]) -> str | None:
        fact = self._fact
        if fact.kind != "state":  # whose aliases include its tags', which many cards share
            wanted = keys.identities(fact.name)
            return next(
                (p for p, card in known.items() if wanted & keys.identities(card.name)), None
            )
        found = [path for path, card in known.items() if goes_by(card, [fact.name, *fact.aliases])]
        if len(found) > 1 and fact.aliases:
            raise InvalidInputError(
                f"Those names belong to both {found[0]} and {found[1]}. Use one."
            )
        return next(iter(found), None)

    def _paths(self, stem: str) -> Iterator[str]:
        stem = f"{self._folder}/{stem[:_FILE_NAME_CHARS].rstrip('-')}"
        return (paths.normalize(f"{stem}{f'-{n}' * (n > 1)}.md") for n in count(1))

    def _free_path(self, stem: str) -> str:
        return next(path for path in self._paths(stem) if self._draft.entry(path) is None)

    def _read(self, path: str) -> Card:
        reading = read_card(path, self._draft.file(path).content)
        if reading.value is None:
            raise refusal(errors_in(reading.problems))
        return reading.value

    def _put(self, path: str, fields: dict[str, Any], body: str) -> Card:
        self._draft.put(path, compose({key: value for key, value in fields.items() if value}, body))
        return self._read(path)

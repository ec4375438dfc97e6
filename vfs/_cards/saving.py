"""Turning a fact into a change to a card."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Literal, NamedTuple, TypeVar

from vfs._base import clock, paths
from vfs._base.ids import digest
from vfs._cards import dating, keys, rewriting, tags, timeline
from vfs._files.draft import Draft
from vfs._files.finding import read_files
from vfs._files.session import Outcome, Session
from vfs._files.trees import Tree
from vfs._text import lines
from vfs.errors import InvalidInputError, LimitError
from vfs.formats._cards import FOLDERS, Card, CardKind, Value, read_card
from vfs.formats._frontmatter import compose
from vfs.formats._problems import errors_in, refusal

T = TypeVar("T")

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
    said: Sequence[datetime.date] = ()  # the days of the messages that it is from, if not today


class Saved(NamedTuple):
    path: str
    card: Card
    other_keys: list[str] | None = None  # if it coined a key, those that there were, likest first
    past: Value | None = None  # the value, if it turned out to hold no longer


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

    def plan(draft: Draft) -> Saved:
        return _Writer(session, draft, fact).write()

    outcome = session.change(plan, reason)
    if outcome.value.other_keys is not None:
        # Another writer may have coined the key meanwhile, at another path. Saving joins the two.
        known = dict(cards_in(session.view(), paths.parent(outcome.value.path)))
        if _twins(known, outcome.value.path, outcome.value.card):
            return session.change(plan, reason)
    return outcome


def cards_in(tree: Tree, folder: str) -> Iterator[tuple[str, Card]]:
    listed = (e.path for e in tree.scan(folder, recursive=True) if e.path.lower().endswith(".md"))
    for file in read_files(tree, listed):
        if card := read_card(file.path, file.content).value:
            yield file.path, card


def goes_by(card: Card, names: Sequence[str]) -> bool:
    own = {identity for name in (card.name, *card.aliases) for identity in keys.identities(name)}
    return any(own & keys.identities(name) for name in names)


def _twins(known: dict[str, Card], path: str, card: Card) -> list[str]:
    """The other cards with the same key."""
    own = keys.identities(card.name)
    return [
        other
        for other, twin in known.items()
        if other != path and twin.is_single == card.is_single and own & keys.identities(twin.name)
    ]


class _Writer:
    def __init__(self, session: Session, draft: Draft, fact: Fact) -> None:
        self._session, self._draft, self._fact = session, draft, fact
        now = clock.local_now(session.settings.timezone).date()
        self._days = {min(day, now) for day in fact.said} or {now}
        self._today = max(self._days)
        self._identities = keys.identities if fact.kind == "state" else keys.title_identities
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
            path = self._free_path(keys.stem(fact.name))
            self._create(path, fields, _LEGENDS[fact.values == "single"])
        card = self._read(path)  # through the draft, so that a change since is noticed
        if fact.values not in (None, declared := "single" if card.is_single else "many"):
            raise InvalidInputError(
                f"{card.name} is declared {declared}-valued in {path}. Leave out values."
            )
        for twin in _twins(known, path, card):
            card = self._absorb(path, card, twin)
        rows = lines.split(card.header.body)
        past = self._place(card, rows)
        card = self._update(path, card, self._extras(card), "".join(f"{row}\n" for row in rows))
        return Saved(path, card, others, past)

    def _absorb(self, path: str, card: Card, twin_path: str) -> Card:
        twin = self._read(twin_path)
        self._draft.remove(twin_path)
        both = {
            key: list(dict.fromkeys([*card.listed(key), *twin.listed(key)]))
            for key in ("aliases", "tags", "keywords")
        }
        added = twin.header.body.removeprefix(_LEGENDS[twin.is_single])
        return self._update(path, card, both, f"{card.header.body.rstrip()}\n{added}")

    def _place(self, card: Card, rows: list[str]) -> Value | None:
        """Put the value among the rows of the card's body. Returns it if it holds no longer."""
        fact, text = self._fact, " ".join(self._fact.text.split())
        first, last = (self._today,) * 2 if fact.date is None else self._resolve(fact.date)
        if not text:
            raise InvalidInputError("A state card needs its value in text.")
        if first > self._today:
            raise InvalidInputError(
                f"{first} is in the future, so that is not yet true. Save it as an event."
            )
        if fact.ended:
            self._end(card, rows, text, first, min(last, self._today))
            return None
        text = self._pinned(text)
        day = _start(card, text, first, last)
        latest, top = timeline.row_in_force(card, text, day), card.header.body_line
        # A late fact ends where the card already says that its value did.
        new = Value(text, day, latest and latest.until, bool(latest), top + len(rows))
        new = latest if latest and latest.since == day else new
        after = timeline.on(replace(card, values=[*card.values, new]), day)
        period = next(value for value in after if timeline.same(value.text, text))
        if period.until is None and self._today > (new.saved or day):
            new = new._replace(saved=self._today)
        if not latest or latest.since != day:
            later = (value.line - top for value in card.values if value.since > day)
            rows.insert(next(later, len(rows)), str(new))
        elif new != latest:
            rows[new.line - top] = str(new)
        return period if period.until and period.until <= self._today else None

    def _end(
        self, card: Card, rows: list[str], text: str, first: datetime.date, day: datetime.date
    ) -> None:
        held = [value.text for value in timeline.on(card, day)]
        text = next((one for one in held if timeline.same(dating.unpinned(one), text)), text)
        if latest := timeline.row_in_force(card, text, day):
            rows[latest.line - card.header.body_line] = str(latest._replace(until=day, saved=None))
        elif not any(
            timeline.same(value.text, text) and value.until and first <= value.until <= day
            for value in timeline.periods(card)
        ):
            raise InvalidInputError(
                f"{text!r} cannot end: on {day}, {card.name} held {', '.join(held) or 'nothing'}. "
                "Give the value as the card has it, or first save it with the date that it began."
            )

    def _event(self) -> Saved:
        fact = self._fact
        if fact.date is None:
            raise InvalidInputError(f"An event needs its date. Today is {self._today}.")
        (first, last), title = self._resolve(fact.date), self._pinned(fact.name)
        fields = {"title": title, "date": str(first), "until": str(last) * (last != first)}
        body, stem = self._body() or f"{title}\n", f"{first}-{keys.spelling(fact.name)}"
        for path in self._paths(stem):
            if (entry := self._draft.entry(path)) is None:
                break
            if (card := read_card(path, entry.content).value) and card.header.body == body:
                return Saved(path, card)
        return Saved(path, self._create(path, fields | self._extras(None), body))

    def _knowledge(self) -> Saved:
        fact, body = self._fact, self._body()
        if (path := self._one_of(dict(cards_in(self._draft.view, self._folder)))) is None:
            if not body:
                raise InvalidInputError(
                    f"There is no card {fact.name!r} to confirm. Give its text."
                )
            path = self._free_path(keys.spelling(fact.name))
            fields = {"title": fact.name, "confirmed": str(self._today)}
            return Saved(path, self._create(path, fields | self._extras(None), body))
        card = self._read(path)
        if body and body != card.header.body:
            self._session.expect_seen(self._draft, path)
        fields = {"confirmed": str(self._today)} if self._today > (card.day or self._today) else {}
        body = body or card.header.body
        return Saved(path, self._update(path, card, fields | self._extras(card), body))

    def _resolve(self, given: str | datetime.date) -> tuple[datetime.date, datetime.date]:
        zone = self._session.settings.timezone
        return self._whenever_said(str(given), lambda day: dating.resolve(given, day, zone))

    def _pinned(self, text: str) -> str:
        return self._whenever_said(text, lambda day: dating.pinned(text, day))

    def _whenever_said(self, text: str, read: Callable[[datetime.date], T]) -> T:
        first, *others = {read(day) for day in self._days}
        if others:
            raise InvalidInputError(
                f"{lines.clip(text, 80)!r} depends on the day, and its sources run from "
                f"{min(self._days)} to {self._today}. Write the date as YYYY-MM-DD."
            )
        return first

    def _body(self) -> str:
        """With its links, where search and the audit look for them."""
        text = self._pinned(lines.unify(self._fact.text).strip())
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
            return card.listed(key) if card else []

        had = tags.normalise(self._draft, self._home, old("tags"))
        by_tag = tags.normalise(self._draft, self._home, list(fact.tags))
        aliases, seen = old("aliases"), self._identities(card.name if card else fact.name)
        seen.update(*map(self._identities, aliases))
        for alias in (fact.name, *fact.aliases):
            if (own := self._identities(alias)) and not seen & own:
                aliases.append(alias)
                seen |= own
        # For search only: many cards share a tag, so its other names are no names of this card.
        keywords = (alias for own in (had | by_tag).values() for alias in own)
        found: dict[str, Any] = {
            "aliases": aliases,
            "tags": [*old("tags"), *(tag for tag in by_tag if tag not in had)],
            "keywords": list(dict.fromkeys([*old("keywords"), *keywords])),
        }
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
        def among(wanted: Sequence[str], names: Callable[[Card], list[str]]) -> list[str]:
            own = set[str]().union(*map(self._identities, wanted))
            return [
                path
                for path, card in known.items()
                if any(own & self._identities(name) for name in names(card))
            ]

        fact, is_state = self._fact, self._fact.kind == "state"
        found = among([fact.name], lambda card: [card.name])[:1]
        found = found or among([fact.name], lambda card: card.aliases)
        if is_state:
            found += among(fact.aliases, lambda card: [card.name, *card.aliases])
        elif not found:  # two subjects may well share an alias
            found = among(fact.aliases, lambda card: [card.name])
        if not found:
            return None
        same = [found[0], *(_twins(known, found[0], known[found[0]]) if is_state else ())]
        if other := next((path for path in found if path not in same), None):
            raise InvalidInputError(
                f"Those names belong to both {found[0]} and {other}. "
                f"Use only {known[found[0]].name!r} or {known[other].name!r}."
            )
        return found[0]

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

    def _create(self, path: str, fields: dict[str, Any], body: str) -> Card:
        self._draft.put(path, compose({key: value for key, value in fields.items() if value}, body))
        return self._read(path)

    def _update(self, path: str, card: Card, fields: dict[str, Any], body: str) -> Card:
        changes = {k: v for k, v in fields.items() if v and card.listed(k) not in (v, [v])}
        if changes or body != card.header.body:
            content = self._draft.file(path).content
            self._draft.put(path, rewriting.rewritten(content, card.header, changes, body))
        else:
            self._draft.append(path, b"")  # so that rules apply, and a pending proposal is named
        return self._read(path)


def _start(card: Card, text: str, first: datetime.date, last: datetime.date) -> datetime.date:
    """The day on which a value began, given that it was in a period."""
    within = [value for value in card.values if first <= value.since <= last and first != last]
    if own := [value.since for value in within if timeline.same(value.text, text)]:
        return min(own)
    if within and card.is_single:
        raise InvalidInputError(
            f"{first} to {last} is ambiguous: {card.name} was {within[-1].text} on "
            f"{within[-1].since}, which may be earlier or later. "
            "Give the day, or no date if it is true now."
        )
    return first

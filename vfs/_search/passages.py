"""Splits a file into passages: the turns of a conversation, or the text under each heading."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from itertools import pairwise
from typing import NamedTuple

from vfs._cards import timeline
from vfs._conversations import inline_data, transcript
from vfs._text import dates, lines
from vfs._text.file_text import FileText, Outline, is_table
from vfs.formats import _links
from vfs.formats._cards import Card, Value, read_card
from vfs.formats._checks import kind_of
from vfs.formats._frontmatter import Frontmatter, read_leniently

#: Only this much of a file is searched.
SPAN = (0, 4 * 2**20)

_LONGEST = 800  # characters
_LONGEST_KEYWORDS = 400
_MOST_TAGS = 50
# Fields that count as keywords or dates, or that say nothing of the subject.
_NOT_PROSE = "aliases confirmed date half_life keywords license sources tags title until".split()
_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_DAY_IN_PATH = re.compile(r"(?<![^\W_])((?:19|20)\d\d)([-_./]?)(\d\d)\2(\d\d)(?!\d)")
_BREAK = re.compile(r".*(?:[.!?] |[。！？])|.* ", re.DOTALL)


class Passage(NamedTuple):
    line: int
    text: str
    about: str = ""  # the headings above it, or its speaker
    said: datetime | None = None
    message_id: str | None = None
    speaker: str | None = None
    held: Value | None = None  # on a state card, the value and when it held
    place: str | None = None
    header: str | None = None
    role: str | None = None
    continues: bool = False  # the message of the passage before it


class ParsedFile(NamedTuple):
    passages: list[Passage]
    keywords: str = ""  # they apply to every passage of the file
    tags: tuple[str, ...] = ()
    day: date | None = None  # the one that its frontmatter gives, or else its path
    card: Card | None = None
    problem: str = ""  # why all or some of a document is missing
    extractor: str = ""  # the name of the one that read it
    extracted: int = 0  # characters

    def day_of(self, passage: Passage) -> date | None:
        if passage.said:
            return passage.said.date()
        return passage.held.since if passage.held else self.day

    def periods_of(self, passage: Passage) -> list[tuple[date, date]]:
        """Return the periods that a passage mentions. "Yesterday" counts only if it is dated."""
        if passage.held:
            return []
        day, card = self.day_of(passage), self.card
        found = dates.find(passage.text, day or date(2000, 12, 31))
        own = [(card.day, card.until)] if card and card.day and card.until else []
        return own + [_nearest(p, day)[:2] for p in found if day or not p.is_relative]


def _nearest(period: dates.Period, day: date | None) -> dates.Period:
    """Read a date with no year as the nearest to `day`: said in June, "3 July" is next month."""
    coming = period.next_time()
    return coming if day and coming and coming.first - day < day - period.last else period


def read(path: str, content: bytes, source: FileText, *, is_transcript: bool) -> ParsedFile:
    parsed = _read(path, content, source, is_transcript=is_transcript)
    # A file with no text can still be found by its name.
    name = _links.name_of(path)[:_LONGEST_KEYWORDS]
    passages = parsed.passages or [Passage(1, "", name)]
    return parsed._replace(passages=passages, day=parsed.day or _day_in(path))


def _day_in(path: str) -> date | None:
    with suppress(ValueError):
        if found := _DAY_IN_PATH.findall(path):
            year, _, month, day = found[-1]
            return date(int(year), int(month), int(day))
    return None


def _read(path: str, content: bytes, source: FileText, *, is_transcript: bool) -> ParsedFile:
    if source.is_document:
        return _document(path, source)
    if (text := source.text) is None:
        return ParsedFile([])
    if is_transcript and (turns := list(_turns(content))):
        return ParsedFile(turns)
    header = read_leniently(inline_data.replaced(text, keep_lines=True))
    tags = _links.tags_of(header)[:_MOST_TAGS]
    aliases = [text for field in ("aliases", "keywords", "title") for text in header.texts(field)]
    keywords = " ".join([_links.name_of(path), *tags, *aliases])[:_LONGEST_KEYWORDS]
    dated = dates.find(header.text("date")[:100], date.max)
    day = dated[0].first if dated and not dated[0].is_relative else None
    card = read_card(path, content).value if kind_of(path) == "card" else None
    if card and card.kind == "state":
        return ParsedFile([*_values(card)], f"{keywords} {card.name}", (*tags,), card.day, card)
    sections = list(_under_headings(lines.split(header.body), header.body_line))
    if is_table(path):
        sections = list(_located(sections, path, lines.split(text), source))
    return ParsedFile(
        [*_fields(header, everything=not sections), *sections], keywords, (*tags,), day, card
    )


def _document(path: str, source: FileText) -> ParsedFile:
    """Split a document so that no passage runs from one page or sheet into the next."""
    rows = lines.split(source.text or "")
    bounds = [(-1, ""), *source.places, (len(rows), "")]
    found: list[Passage] = []
    for (heading, place), (end, _) in pairwise(bounds):
        start = heading + 1 if place else max(heading, 0)
        about = "" if place.startswith("page ") else place
        found += (
            p._replace(about=p.about or about) for p in _under_headings(rows[start:end], start + 1)
        )
    keywords = _links.name_of(path)[:_LONGEST_KEYWORDS]
    located = list(_located(found, path, rows, source))
    return ParsedFile(located, keywords, problem=source.problem, extracted=len(source.text or ""))


def _located(
    passages: list[Passage], path: str, rows: list[str], source: FileText
) -> Iterator[Passage]:
    """Add each passage's place and header. A table's rows are also found by its columns' names."""
    outline = Outline(path, rows, source)
    for passage in passages:
        if (row := outline.header(passage.line - 1)) is not None:
            header = lines.clip(rows[row], _LONGEST_KEYWORDS)
            passage = passage._replace(header=header, about=f"{passage.about} {header}".strip())
        yield passage._replace(place=outline.place(passage.line - 1))


def _turns(content: bytes) -> Iterator[Passage]:
    for heading, message in transcript.parse(content):
        if message.role != "tool_call":
            said = inline_data.replaced(message.text, keep_lines=True)
            name, role = message.name or "", message.role
            for number, (offset, text) in enumerate(_pieces(said.split("\n"))):
                turn = Passage(
                    heading + 2 + offset, text, name, message.at, message.id, name or role
                )
                yield turn._replace(role=role, continues=number > 0)


def _values(card: Card) -> Iterator[Passage]:
    rows = {value.line: str(value) for value in card.values}
    for held in timeline.periods(card):
        yield Passage(held.line, lines.clip(rows[held.line], _LONGEST), card.name, held=held)


def _fields(header: Frontmatter, *, everything: bool) -> Iterator[Passage]:
    kept = [key for key in header.raw if key and (everything or key.lower() not in _NOT_PROSE)]
    rows = [f"{key}: {' '.join(header.raw[key].split())}" for key in kept]
    for index, text in _pieces(rows):
        yield Passage(header.lines[kept[index]], text)


def _under_headings(rows: list[str], first_line: int) -> Iterator[Passage]:
    headings = {
        index: found
        for index, row in _links.outside_code(rows)
        if row.startswith("#") and (found := _HEADING.match(row))
    }
    trail: list[re.Match[str]] = []
    start = 0
    for index in [*headings, len(rows)]:
        # A heading with nothing under it joins the section that follows.
        is_bare = all(n in headings or not rows[n].strip() for n in range(index - 1, start - 1, -1))
        if index == len(rows) or not is_bare or index - start > 8:
            for offset, text in _pieces(rows[start:index]):
                above = (h[2][:200] for h in trail if h.string not in text)
                yield Passage(first_line + start + offset, text, " ".join(above))
            start = index
        if heading := headings.get(index):
            trail = [*(h for h in trail if len(h[1]) < len(heading[1])), heading]


def _pieces(rows: list[str]) -> Iterator[tuple[int, str]]:
    """Yield runs of whole lines, or parts of a long line, each with the index of its first line."""
    start, size = 0, 0
    for index, row in enumerate([*rows, None]):
        if size and (row is None or size + len(row) > _LONGEST):
            yield start, "\n".join(rows[start:index]).rstrip()
            size = 0
        if row is None or not (size or row.strip()):
            continue
        if len(row) > _LONGEST:
            yield from ((index, part) for part in _parts(row))
        else:
            start, size = start if size else index, size + len(row) + 1


def _parts(row: str) -> Iterator[str]:
    start = 0
    while start < len(row):
        end = start + _LONGEST
        if end < len(row) and (pause := _BREAK.match(row, start + _LONGEST // 2, end)):
            end = pause.end()
        if part := row[start:end].strip():
            yield part
        start = end

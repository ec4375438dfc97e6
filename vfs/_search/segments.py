"""A segment: the index of some files at fixed versions. It never changes once it is built."""

import hashlib
import io
import itertools
import json
import secrets
from array import array
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from vfs._base.forks import cached_property
from vfs._search import terms
from vfs._search.passages import ParsedFile, Passage
from vfs.formats._links import Link, links_in, name_of
from vfs.store import Entry

#: Raise the number whenever text would be indexed differently. Older segments are then replaced.
PREFIX = "search/4/"

Integers = NDArray[np.integer[Any]]

PASSAGE = np.dtype(
    [
        ("file", "<i4"),
        ("length", "<i4"),  # in words
        ("day", "<i4"),  # the ordinal of the day when it was said, or 0
        ("is_question", "?"),
        ("is_reply", "?"),  # whether an assistant or a tool said it
        ("continues", "?"),  # whether it is in the same message as the one before
        ("said_at", "<i8"),  # in seconds, or 0 outside a conversation
        ("half_life", "<i4"),  # of a card, in days, or 0
        ("fresh", "<i4"),  # the day from which that counts
        ("since", "<i4"),  # of a state's value: the day that it began, or 0,
        ("until", "<i4"),  # and the first on which it no longer held
        ("digest", "<u8", 2),  # of what a model is given to embed
    ]
)
#: Days that a passage speaks of.
MENTION = np.dtype([("passage", "<i4"), ("first", "<i4"), ("last", "<i4")])

_MOST_MENTIONS = 8
_MOST_LINKS = 200


class IndexedFile(NamedTuple):
    path: str
    version: int
    at: int
    size: int  # of its text
    links: list[Link]
    tags: list[str]
    extractor: str = ""  # of a document
    problem: str = ""


@dataclass(eq=False)
class Segment:
    key: str
    files: list[IndexedFile]
    vocabulary: list[str]
    spellings: str  # every word as it was written, between spaces
    passages: NDArray[np.void]
    mentions: NDArray[np.void]
    starts: Integers  # where each term's postings are in the next two
    postings: Integers
    counts: Integers
    #: What searches have worked out about it, such as which files a rule hides.
    memo: dict[object, Any] = field(default_factory=dict)

    @cached_property
    def columns(self) -> dict[str, Integers]:
        """The passages' fields as separate arrays, which are far quicker to read."""
        return {
            name: self.passages[name].copy() for name in PASSAGE.names or () if name != "digest"
        }

    @cached_property
    def slots(self) -> dict[str, int]:
        return {file.path: slot for slot, file in enumerate(self.files)}

    @cached_property
    def times(self) -> Integers:
        return np.array([file.at for file in self.files], np.int64)

    @cached_property
    def unread(self) -> list[int]:
        """The slots of the documents that could not be read whole."""
        return [slot for slot, file in enumerate(self.files) if file.problem]

    def number_of(self, term: str) -> int | None:
        number = bisect_left(self.vocabulary, term)
        return number if self.vocabulary[number : number + 1] == [term] else None

    def lookup(self, term: str) -> tuple[Integers, Integers] | None:
        """Return the passages that hold the term, and how often each does."""
        if (number := self.number_of(term)) is None:
            return None
        found = slice(self.starts[number], self.starts[number + 1])
        return self.postings[found], self.counts[found]

    def words_of(self, passage: int) -> list[str]:
        numbers = np.searchsorted(self.starts, np.flatnonzero(self.postings == passage), "right")
        return [term for n in numbers.tolist() if (term := self.vocabulary[n - 1])[0].isalnum()]

    def holders(self, live: NDArray[np.bool_]) -> Integers:
        """Return, for each term, how many of the flagged passages hold it."""
        if live.all():
            return np.diff(self.starts)
        counts: Integers
        key, counts = self.memo.get("holders", (None, self.starts))
        if key != live.tobytes():
            before = np.concatenate([[0], np.cumsum(live[self.postings], dtype=np.int32)])
            _, counts = self.memo["holders"] = live.tobytes(), np.diff(before[self.starts])
        return counts

    def starting_with(self, start: str) -> list[str]:
        bounds = (bisect_left(self.vocabulary, end) for end in (start, start + "\U0010ffff"))
        return self.vocabulary[slice(*bounds)]

    def encode(self) -> bytes:
        texts = json.dumps([self.files, self.vocabulary, self.spellings]).encode()
        arrays = (self.passages, self.mentions, self.starts, self.postings, self.counts)
        np.savez(out := io.BytesIO(), np.frombuffer(texts, np.uint8), *arrays)
        return out.getvalue()


def decode(key: str, data: bytes) -> Segment | None:
    """Read a stored segment. Returns `None` if it is damaged, so its files are indexed again."""
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as stored:
            texts, *arrays = stored.values()
        rows, vocabulary, spellings = json.loads(texts.tobytes())
        files = [
            IndexedFile._make([*row[:4], [*map(Link._make, row[4])], *row[5:]]) for row in rows
        ]
        return Segment(key, files, vocabulary, spellings, *arrays)
    except (ValueError, TypeError, OSError, EOFError, BadZipFile):
        return None


def indexed_text(passage: Passage) -> str:
    return (
        f"{passage.about}: {passage.text}" if passage.about and not passage.said else passage.text
    )


def digest(passage: Passage) -> tuple[int, int]:
    hashed = hashlib.blake2b(indexed_text(passage).encode(errors="replace"), digest_size=16)
    return divmod(int.from_bytes(hashed.digest()), 2**64)


def _of_card(passage: Passage, document: ParsedFile) -> tuple[int, int, int, int]:
    card, held = document.card, passage.held
    if card is None or card.day is None:
        return 0, 0, 0, 0
    span = (held.since.toordinal(), (held.until or date.max).toordinal()) if held else (0, 0)
    return card.half_life, card.day.toordinal(), *span


class SegmentBuilder:
    def __init__(self) -> None:
        self.files: list[IndexedFile] = []
        self.size = 0
        self._passages: list[tuple[object, ...]] = []
        self._mentions: list[tuple[int, int, int]] = []
        # Words are numbered as they come, so that each is stemmed once, at the end.
        self._numbers: dict[str, int] = defaultdict(itertools.count().__next__)
        self._tokens = array("i")
        self._token_counts: list[int] = []

    def add(self, entry: Entry, document: ParsedFile) -> None:
        shared = terms.words(document.keywords) + terms.grams(document.keywords)
        labels = [terms.NAME + name_of(entry.path), *(terms.TAG + tag for tag in document.tags)]
        links: dict[Link, None] = {}
        for passage in document.passages:
            own_links = dict.fromkeys(links_in(passage.text))
            links |= own_links
            tokens = [*shared, *labels, *(terms.LINK + link.name for link in own_links)]
            self._add_passage(passage, tokens, document)
            labels = []  # a file is found by them at its first passage
        size = document.extracted if document.extractor else entry.size
        self.size += size if document.extractor else len(entry.content)
        kept = list(links)[:_MOST_LINKS]
        self.files.append(
            IndexedFile(
                entry.path,
                entry.version,
                entry.at,
                size,
                kept,
                [*document.tags],
                document.extractor,
                document.problem,
            )
        )

    def _add_passage(self, passage: Passage, tokens: list[str], document: ParsedFile) -> None:
        day = document.day_of(passage)
        text = indexed_text(passage)
        if passage.said:
            tokens += (terms.SPEAKER + word for word in terms.words(passage.about))
        tokens += (words := terms.words(text))
        tokens += terms.grams(text)
        self._tokens.extend(map(self._numbers.__getitem__, tokens))
        self._token_counts.append(len(tokens))
        number = len(self._passages)
        for first, last in document.periods_of(passage)[:_MOST_MENTIONS]:
            self._mentions.append((number, first.toordinal(), last.toordinal()))
        is_question = passage.text.endswith(("?", "？"))
        ordinal = day.toordinal() if day else 0
        self._passages.append(
            (
                len(self.files),
                terms.length(text, len(words)),
                ordinal,
                is_question,
                passage.role not in (None, "user"),
                passage.continues,
                int(passage.said.timestamp()) if passage.said else 0,
                *_of_card(passage, document),
                digest(passage),
            )
        )

    def build(self) -> Segment:
        written = list(self._numbers)
        as_terms = [
            "" if word in terms.STOP_WORDS else stem if word[0].isalnum() else word
            for word, stem in zip(written, terms.stems(written), strict=True)
        ]
        vocabulary = sorted({"", *as_terms})
        numbers = {term: number for number, term in enumerate(vocabulary)}
        term_of = np.array([numbers[term] for term in as_terms], np.int64)[
            np.array(self._tokens, int)
        ]
        count = max(len(self._passages), 1)
        passage_of = np.repeat(np.arange(len(self._passages)), self._token_counts)
        pairs, counts = np.unique((term_of * count + passage_of)[term_of > 0], return_counts=True)
        spelt = (w for w in written if terms.is_spelt(w) and w not in terms.STOP_WORDS)
        return Segment(
            key=PREFIX + secrets.token_hex(8),
            files=self.files,
            vocabulary=vocabulary,
            spellings=f" {' '.join(sorted(spelt))} ",
            passages=np.array(self._passages, PASSAGE),
            mentions=np.array(self._mentions, MENTION),
            starts=np.searchsorted(pairs // count, np.arange(len(vocabulary) + 1)).astype(np.int32),
            postings=(pairs % count).astype(np.min_scalar_type(count)),
            counts=np.minimum(counts, 255).astype(np.uint8),
        )

"""Cursors, which are short however many spaces there are.

A cursor spells out a few positions. The rest are in a checkpoint: a record that the reader saves,
and that holds either every position or those that differ from an earlier checkpoint.
"""

import base64
import functools
import hashlib
import struct
import zlib
from datetime import timedelta
from typing import NamedTuple

from vfs._base import clock, paths
from vfs._feed import positions
from vfs._feed.positions import START, Positions
from vfs._files import records
from vfs._files.draft import Draft
from vfs._files.mounts import Mounted
from vfs._files.session import Session
from vfs.errors import CursorExpiredError, InvalidInputError
from vfs.store import Author, Space, Store

SCOPE = "feed"

_FOLDER = "#checkpoint"
_HEADER = struct.Struct("<4s8s8sHB")
_NO_CHECKPOINT = bytes(8)
_MOST_SPELT_OUT = 6
_LONGEST_CHAIN = 32
_LONGEST_CURSOR = 8192
#: A reader starts a new chain after this long, so a cursor lasts 30 days from its last use.
_RENEW_DAYS = 7
_KEPT = timedelta(days=30 + _RENEW_DAYS + 1)
AUTHOR = Author("vfs", "", "", "")


class Cursor(NamedTuple):
    feed: bytes  # tells one feed's cursors from another's
    fingerprint: bytes  # of all its positions, so that an idle poll need not load them
    checkpoint: bytes
    day: int  # on which the checkpoint's chain began
    chain: int  # how many checkpoints it builds on
    spelt_out: Positions

    def __str__(self) -> str:
        packed = _HEADER.pack(*self[:5]) + positions.pack(self.spelt_out)
        return base64.urlsafe_b64encode(zlib.compress(packed, 9)).decode().rstrip("=")

    @property
    def is_due_for_renewal(self) -> bool:
        return self.checkpoint != _NO_CHECKPOINT and _today() - self.day >= _RENEW_DAYS


def home_of(store: Store, org: str | None) -> Mounted:
    """Return the space for the checkpoints and webhooks of an org, or of the whole store."""
    return Mounted(paths.ROOT, store, Space(SCOPE, org or ""), "allow")


def feed_id(*names: object) -> bytes:
    return hashlib.sha256(ascii(names).encode()).digest()[:4]


def parse(text: object, feed: bytes) -> Cursor:
    try:
        if not isinstance(text, str) or len(text) > _LONGEST_CURSOR:
            raise ValueError(text)
        packed = positions.inflate(base64.urlsafe_b64decode(text + "=="))
        cursor = Cursor._make(
            (*_HEADER.unpack_from(packed), positions.unpack(packed[_HEADER.size :]))
        )
    except (ValueError, zlib.error, struct.error):
        raise InvalidInputError(
            "after is not a cursor. Pass the cursor of the last page, or none to start from now."
        ) from None
    if cursor.feed != feed:
        raise InvalidInputError("That cursor belongs to the feed of another org or workspace.")
    return cursor


def expired(cause: str) -> CursorExpiredError:
    return CursorExpiredError(
        f"The cursor is too old: {cause}. To start again, ask for changes with no cursor, keep the "
        "one that you get, and then read the present state."
    )


def positions_of(cursor: Cursor, home: Mounted | None) -> Positions:
    if cursor.checkpoint == _NO_CHECKPOINT or home is None:
        return cursor.spelt_out
    return _over(_load(home, cursor.checkpoint), cursor.spelt_out)


def cursor_at(feed: bytes, now: Positions, home: Mounted | None, last: Cursor | None) -> Cursor:
    """Return a cursor for those positions. With a `home`, it saves a checkpoint there if needed."""
    cursor = Cursor(feed, positions.fingerprint(now), _NO_CHECKPOINT, 0, 0, now)
    if home is None or len(now) <= _MOST_SPELT_OUT:
        return cursor
    if last and last.checkpoint != _NO_CHECKPOINT and not last.is_due_for_renewal:
        base = _load(home, last.checkpoint)
        news = {k: now.get(k, START) for k in now.keys() | base.keys() if now.get(k) != base.get(k)}
        cursor = last._replace(fingerprint=cursor.fingerprint, spelt_out=news)
        if len(news) <= _MOST_SPELT_OUT:
            return cursor
        if cursor.chain < _LONGEST_CHAIN:
            name = _save(home, cursor.checkpoint, cursor.day, news)
            return cursor._replace(checkpoint=name, chain=cursor.chain + 1, spelt_out={})
    name = _save(home, _NO_CHECKPOINT, day := _today(), now)
    return cursor._replace(checkpoint=name, day=day, chain=0, spelt_out={})


def expire(home: Mounted) -> None:
    """Delete the checkpoints that no cursor in use can need, and the history of deliveries."""
    cutoff = clock.ago(_KEPT)

    def plan(draft: Draft) -> None:
        for entry in records.listing(home, _FOLDER):
            if entry.at < cutoff:
                records.delete(draft, home, entry.path, entry.version)

    Session.of_space(home).change_as(AUTHOR, plan)
    home.store.prune(home.space, clock.now() + 1)


def _today() -> int:
    return clock.now() // (86400 * 10**6)


def _over(base: Positions, news: Positions) -> Positions:
    return {key: position for key, position in {**base, **news}.items() if position != START}


def _save(home: Mounted, parent: bytes, day: int, news: Positions) -> bytes:
    """Save a checkpoint and return its name, a hash, so that readers in step share one."""
    packed = positions.pack(news)
    name = hashlib.sha256(parent + str(day).encode() + packed).digest()[:8]

    def plan(draft: Draft) -> None:
        if not (record := records.read(home, f"{_FOLDER}/{name.hex()}")).version:
            record = record.with_fields(parent=parent.hex())
            records.put(draft, home, record._replace(body=zlib.compress(packed)))

    Session.of_space(home).change_as(AUTHOR, plan)
    return name


@functools.lru_cache(maxsize=16)
def _load(home: Mounted, name: bytes) -> Positions:
    chain = []
    while name != _NO_CHECKPOINT:
        if not (record := records.read(home, f"{_FOLDER}/{name.hex()}")).version:
            raise expired("it has not been used for over 30 days, or its org was purged")
        chain.append(positions.unpack(positions.inflate(record.body)))
        name = bytes.fromhex(record.fields["parent"])
    return _over({}, {key: position for news in reversed(chain) for key, position in news.items()})

"""The base of a merge between two agents: the last state of one that the other has taken in.

The agent that took it in keeps a record of that, under a hash of the other's name. The later of
the two agents' records counts, so merges may go either way.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from vfs._files import records
from vfs._files.draft import Draft
from vfs._files.mounts import Mounted
from vfs._files.records import Record
from vfs._past.pins import Pin
from vfs.store import Space

_FOLDER = "#merge"


class Point(NamedTuple):
    """A state of one of the two spaces."""

    of: str  # the space's digest
    at: int
    version: int
    erasures: int  # how many it had had then

    @property
    def pin(self) -> Pin:
        return Pin(self.at, self.version)


class Behind(NamedTuple):
    """A file that a merge left out, and that so keeps an older base."""

    base: Point
    proposal: str | None = None
    is_conflict: bool = False  # and so settled by a rejection too


class Base(NamedTuple):
    point: Point
    behind: Mapping[str, Behind]  # by the digest of the path, so that no erased name stays here


def record_of(mount: Mounted, other: Space) -> Record:
    return records.read(mount, f"{_FOLDER}/{other.digest()}")


def is_copy_of(mount: Mounted, source: Space) -> bool:
    return bool(record_of(mount, source).fields.get("is_copy"))


def is_copy(mount: Mounted) -> bool:
    return copied_from(mount) is not None


def copied_from(mount: Mounted) -> str | None:
    """Return the digest of the space that this one is a copy of."""
    copies = (record for record in _all_of(mount) if record.fields.get("is_copy"))
    return next((record.key.removeprefix(f"{_FOLDER}/") for record in copies), None)


def decode(record: Record) -> Base:
    behind = record.fields.get("behind", {})
    return Base(
        _point(record.fields["base"]),
        {
            key: Behind(_point(f["base"]), f["proposal"], f["is_conflict"])
            for key, f in behind.items()
        },
    )


def save(draft: Draft, mount: Mounted, record: Record, base: Base, **more: object) -> None:
    behind = {key: {**b._asdict(), "base": b.base._asdict()} for key, b in base.behind.items()}
    new = record.with_fields(base=base.point._asdict(), behind=behind, **more)
    if new.fields != record.fields:
        records.put(draft, mount, new)


def points_kept_by(mount: Mounted) -> Iterator[Point]:
    for record in _all_of(mount):
        base = decode(record)
        yield from (base.point, *(each.base for each in base.behind.values()))


def _all_of(mount: Mounted) -> Iterable[Record]:
    return records.load(mount, records.keys(mount, _FOLDER))


def _point(fields: Mapping[str, Any]) -> Point:
    return Point(*(fields[name] for name in Point._fields))

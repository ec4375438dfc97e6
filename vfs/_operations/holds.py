"""The history that garbage collection must keep, because a tag or a merge still needs it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from vfs._merge import bases
from vfs._operations.spaces import whole
from vfs._past import tags
from vfs._past.pins import Pin
from vfs.store import Space, Store


@dataclass(frozen=True, kw_only=True)
class Hold:
    """A space keeps its history `since` a time. `cause` names the oldest thing that needs it."""

    space: Space
    since: datetime
    cause: str


class Need(NamedTuple):
    since: int
    cause: str


def earliest_needs(store: Store) -> dict[str, Need]:
    """Return the time from which each such space's history must stay whole, by its digest."""
    needs: dict[str, Need] = {}
    for digest, pin, cause in _pins(store):
        if pin.version:
            need = Need(pin.at, cause)
            needs[digest] = min(need, needs.get(digest, need))
    return needs


def _pins(store: Store) -> Iterator[tuple[str, Pin, str]]:
    """Yield each pin and what needs it, in every org, as a template's copies may be in any."""
    for space in (info.space for info in store.spaces()):
        owner = f"{space.org}/{space.agent}"
        if space.scope == "agent":
            for point in bases.points_kept_by(whole(store, space)):
                yield point.of, point.pin, f"the next merge with {owner}"
        elif space.scope == tags.SCOPE:
            for name, content in tags.read_all(store, [space]).items():
                for pinned, pin in tags.decode(name, content).items():
                    yield pinned.digest(), pin, f"the tag {name} of {owner}"

"""What this process remembers of each conversation, between one tool call and the next."""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple


class Sighting(NamedTuple):
    """What the agent last saw of a file, so that `write` cannot undo a change it never saw."""

    fingerprint: int
    version: int

    @classmethod
    def of(cls, content: bytes, version: int) -> "Sighting":
        return cls(hash(content), version)

    def shows(self, content: bytes) -> bool:
        return self.fingerprint == hash(content)


@dataclass
class Recollection:
    seen: dict[str, Sighting] = field(default_factory=dict)
    awaiting: set[str] = field(default_factory=set)  # proposals whose verdict it has not heard


@functools.lru_cache(maxsize=4096)
def of_conversation(session_key: object) -> Recollection:
    """Shared, since a server makes a new toolkit for each turn."""
    return Recollection()

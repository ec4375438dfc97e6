"""What each conversation last saw of each file, so that `write` cannot undo an unseen change."""

import functools
from typing import NamedTuple


class Sighting(NamedTuple):
    fingerprint: int
    version: int

    @classmethod
    def of(cls, content: bytes, version: int) -> "Sighting":
        return cls(hash(content), version)

    def shows(self, content: bytes) -> bool:
        return self.fingerprint == hash(content)


@functools.lru_cache(maxsize=4096)
def of_conversation(session_key: object) -> dict[str, Sighting]:
    """Shared in the process, since a server makes a new toolkit for each turn."""
    return {}

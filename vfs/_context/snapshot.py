"""An agent's definition as one user has it, kept until a cheap check finds that memory changed.

It holds nothing that grows with the other files. Those are in the listings, which users share.
"""

from dataclasses import dataclass, field
from datetime import date
from functools import reduce
from typing import Any

from vfs._base import clock
from vfs._base.caches import Cache
from vfs._context.definition import Definition, Files, gather
from vfs._context.file_tree import FileTree
from vfs._context.listings import Memory
from vfs._documents import extractors
from vfs._files.settings import Settings

_MOST_KEPT_BYTES = 32 * 2**20
_MOST_BUILT = 4
# In memory, roughly.
_SNAPSHOT_BYTES, _ITEM_BYTES = 8000, 800


@dataclass
class _Kept:
    label: object
    definition: Definition
    built: dict[object, Any] = field(default_factory=dict)
    built_bytes: int = 0


_cache: Cache[_Kept] = Cache(_MOST_KEPT_BYTES)


class Snapshot:
    def __init__(self, settings: Settings) -> None:
        self.memory = Memory(settings)
        self.mounts = settings.mounts
        self._key = (settings.rules.source, self.mounts.key, extractors.in_use(), settings.timezone)
        self._today: date = clock.local_now(settings.timezone).date()
        self._others: FileTree | None = None
        label = self._today, {listing.identity for listing in self.memory.listings.values()}
        if (kept := _cache.get(self._key)) and kept.label == label:
            self._kept = kept
        else:
            definition, self._others = self._gather()
            self._kept = _Kept(label, definition)
            self._weigh()
        self.definition = self._kept.definition

    @property
    def others(self) -> FileTree:
        """The files that are no part of the definition."""
        if self._others is None:
            self._others = self._gather()[1]
        return self._others

    def built(self, name: object) -> Any:
        """Return what was built from these files and kept under that name, or `None`."""
        return self._kept.built.get(name)

    def keep(self, name: object, built: object, size: int) -> None:
        if len(self._kept.built) < _MOST_BUILT:
            self._kept.built[name] = built
            self._kept.built_bytes += size
            self._weigh()

    def _gather(self) -> tuple[Definition, FileTree]:
        files = reduce(
            Files.joined, (each.files for each in self.memory.listings.values()), Files()
        )
        return gather(self.memory, files, self.mounts.find, self._today)

    def _weigh(self) -> None:
        agent = self._kept.definition
        quoted = [*(file.entry for file in agent.instructions), *agent.indexes.values()]
        items = len([*quoted, *agent.rules, *agent.skills, *agent.subagents, *agent.state])
        size = _ITEM_BYTES * (items + len(agent.broken)) + sum(file.size for file in quoted)
        size += sum(helper.entry.size for helper in agent.subagents.values())
        _cache.put(self._key, self._kept, _SNAPSHOT_BYTES + size + self._kept.built_bytes)

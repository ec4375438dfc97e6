"""Read counts, gathered in memory and saved in batches, so that a read never waits for a write."""

import atexit
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Collection

from vfs._base import clock
from vfs.errors import VfsError
from vfs.store import ReadCount, Space, Store

_log = logging.getLogger("vfs.usage")

_FLUSH_SECONDS = 60.0


class _Tally:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._counts: dict[tuple[Store, Space, str], tuple[int, int]] = {}
        self._is_scheduled = False

    def count_read(self, store: Store, space: Space, path: str) -> None:
        key = (store, space, path)
        with self._lock:
            self._counts[key] = (self._counts.get(key, (0,))[0] + 1, clock.now())
            if self._is_scheduled:
                return
            self._is_scheduled = True
        timer = threading.Timer(_FLUSH_SECONDS, self.flush)
        timer.daemon = True
        timer.start()

    def flush(self, stores: Collection[Store] | None = None) -> None:
        """Counts may lag and be lost, so a store that cannot take them is no error."""
        batches = defaultdict(list)
        with self._lock:
            self._is_scheduled &= stores is not None
            for key in [key for key in self._counts if stores is None or key[0] in stores]:
                batches[key[:2]].append(ReadCount(key[2], *self._counts.pop(key)))
        failed = set()
        for (store, space), counts in batches.items():
            try:
                if store not in failed:
                    store.note_reads(space, counts)
            except VfsError as error:
                failed.add(store)
                _log.info("Read counts were not saved: %s", error)


_tally = _Tally()
count_read, flush = _tally.count_read, _tally.flush

atexit.register(flush)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_tally.reset)

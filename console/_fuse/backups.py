"""Files that were renamed to a backup's name, as the first step of a save.

The store is left alone, and the file only looks absent, until the program's next step shows what it
meant. If there is no next step, the rename was meant as it stands.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from vfs.console._fuse.buffers import Buffer

_PATIENCE_SECONDS = 5.0


@dataclass(eq=False)
class Backup:
    origin: str
    content: bytes  # of the origin, when it was renamed
    file: Buffer
    hides_origin: bool = False
    origin_was_removed: bool = False
    timer: threading.Timer | None = None

    def hide_origin(self, when_overdue: Callable[["Backup"], None]) -> None:
        self.show_origin()
        self.hides_origin = True
        self.timer = threading.Timer(_PATIENCE_SECONDS, when_overdue, [self])
        self.timer.daemon = True
        self.timer.start()

    def show_origin(self) -> None:
        self.hides_origin = False
        if self.timer:
            self.timer.cancel()


class Backups:
    def __init__(self) -> None:
        self._by_origin: dict[str, Backup] = {}

    def add(self, backup: Backup) -> None:
        self.forget(backup.origin)
        self._by_origin[backup.origin] = backup

    def of(self, origin: str) -> Backup | None:
        return self._by_origin.get(origin)

    def hiding(self) -> dict[str, Backup]:
        return {origin: b for origin, b in self._by_origin.items() if b.hides_origin}

    def held_in(self, file: Buffer) -> Backup | None:
        return next((b for b in self._by_origin.values() if b.file is file), None)

    def forget(self, origin: str) -> None:
        if backup := self._by_origin.pop(origin, None):
            backup.show_origin()

"""What this process remembers of each conversation, between one tool call and the next."""

import functools
import json
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from vfs._files.draft import Draft
from vfs._files.mounts import Mounted
from vfs._text import diffs
from vfs.errors import ConflictError
from vfs.store import ABSENT, Entry


class StaleWriteError(ConflictError):
    """`diff` is what changed since the agent read the file, where history can tell."""

    def __init__(self, message: str, path: str | None = None, diff: str = "") -> None:
        super().__init__(message, path)
        self.diff = diff


def _fingerprint(content: bytes) -> int:
    return len(content) << 32 | zlib.crc32(content)


class _Sighting(NamedTuple):
    fingerprint: int
    version: int

    def shows(self, entry: Entry | None) -> bool:
        return entry is not None and self.fingerprint == _fingerprint(entry.content)


class Recollection:
    def __init__(self) -> None:
        #: Proposals whose verdict the agent has not heard, and the mount point of each.
        self.awaiting: dict[str, str] = {}
        self._seen: dict[str, _Sighting] = {}

    def dumps(self) -> str:
        return json.dumps([self.awaiting, self._seen])

    def loads(self, text: str) -> None:
        awaiting, seen = json.loads(text)
        self.awaiting.update(awaiting)
        self._seen.update({path: _Sighting(*sighting) for path, sighting in seen.items()})

    def saw(self, path: str, entry: Entry | None) -> None:
        if entry is None:
            self._seen.pop(path, None)
        elif not entry.is_folder and len(entry.content) == entry.size:
            self._seen[path] = _Sighting(_fingerprint(entry.content), entry.version)

    def follow(self, draft: Draft, versions: Mapping[str, int]) -> None:
        """After its own change, the agent is up to date on a file only if it was before."""
        earlier = {path: self._seen.get(path) for path in draft.staged}
        for path, new in draft.staged.items():
            source = draft.origins.get(path, path)
            seen, old = earlier.get(source), draft.before.get(source)
            if new is None or (seen is None and source != path):
                self._seen.pop(path, None)
            elif path in draft.authored or old is None or (seen is not None and seen.shows(old)):
                version = versions.get(draft.mounts.require(path).path, ABSENT)
                self.saw(path, new._replace(version=version))
            elif seen is not None:
                self._seen[path] = seen

    def refuse_if_stale(
        self, mount: Mounted, path: str, current: Entry | None, content: bytes
    ) -> None:
        if (seen := self._seen.get(path)) is None or seen.shows(current):
            return
        if current is None:
            self._seen.pop(path, None)
            raise StaleWriteError(
                f"{path} was deleted or moved after you read it, so nothing was written. "
                "Write it again only if it should exist.",
                path,
            )
        if current.is_folder or current.content == content:
            return
        known = mount.store.read_version(mount.space, mount.inner(path), seen.version)
        raise StaleWriteError(
            f"{path} changed after you read it, so nothing was written. "
            "Read it again and keep that change, or use edit.",
            path,
            "" if known is None else diffs.unified(known, current.content, "as read", "now"),
        )


@functools.lru_cache(maxsize=4096)
def of_conversation(key: object) -> Recollection:
    """Shared, since a server makes a new toolkit for each turn."""
    return Recollection()

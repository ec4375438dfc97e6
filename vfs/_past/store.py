"""A read-only view of one space at a pin, as a store. All that reads a store can then read it.

Most files have not changed since the pin, so it asks the live store, and corrects the answer from
history for those that have. It therefore works on every store, and uses the live one's indexes.
"""

import functools
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NoReturn

from vfs._base import paths as path_rules
from vfs._past import differences, old_texts
from vfs._past.differences import Differences
from vfs._past.pins import Pin
from vfs.errors import AccessDeniedError, StoreUnavailableError
from vfs.store import WHOLE, Derived, Entry, Revision, Space, SpaceInfo, Store

_MOST_KEPT_FILE_BYTES = 2**14
_MOST_KEPT_FILES = 2000
_TRUST_SECONDS = 1.0
_TRIES = 3


@functools.lru_cache(maxsize=256)
def past_store(live: Store, space: Space, pin: Pin, *, is_tag: bool = False) -> "PastStore":
    """Return one object for one view, since the caches of context and search are keyed by it."""
    return PastStore(live, space, pin, is_tag)


class PastStore(Store):
    """At a tag, the space's records are the live ones, so that agents can still propose."""

    def __init__(self, live: Store, space: Space, pin: Pin, is_tag: bool) -> None:
        self.live, self.pin, self.is_tag = live, pin, is_tag
        self._space = space
        self._known: Differences | None = None
        self._checked_at = 0.0
        self.features = live.features & {"derived", "epochs", "grep_index", "read_counts"}

    @property
    def url(self) -> str:
        return self.live.url

    def differences(self) -> Differences:
        """Ask after reading from the live store, so that this covers all that was read."""
        asked_at = time.monotonic()
        known = differences.up_to_date(self.live, self._space, self.pin, self._known)
        self._known, self._checked_at = known, asked_at
        return known

    def read(
        self, space: Space, paths: Collection[str], span: tuple[int, int] = WHOLE
    ) -> Sequence[Entry]:
        if not all(path.startswith("/") for path in paths):
            return self.live.read(space, paths, span) if self.is_tag else []
        for _ in range(_TRIES):
            known = self._known
            asked = [path for path in paths if path not in known.then] if known else paths
            found = self.live.read(space, asked, span) if asked else []
            if known and self._are_unchanged(found, known) and len(found) == len(paths):
                return found
            now = self.differences()
            if known is None or now.contents is known.contents:
                old = [entry for path in paths if (entry := now.then.get(path))]
                if (filled := self._with_content(old, now, span)) is not None:
                    return [*(entry for entry in found if entry.path not in now.then), *filled]
        raise StoreUnavailableError("Erasures kept rewriting that part of history. Try again.")

    def list(
        self,
        space: Space,
        folder: str,
        *,
        recursive: bool = False,
        containing: str = "",
        named: str = "",
        after: str = "",
        limit: int | None = None,
    ) -> Sequence[Entry]:
        options: dict[str, Any] = {"recursive": recursive, "containing": containing, "named": named}
        if not folder.startswith("/"):
            records = self.live.list(space, folder, after=after, limit=limit, **options)
            return records if self.is_tag else []
        found, start = [], after
        while True:
            page = self.live.list(space, folder, after=start, limit=limit, **options)
            known = self.differences()
            found += [entry for entry in page if entry.path not in known.then]
            if limit is None or len(page) < limit or len(found) >= limit:
                break
            start = page[-1].path
        found += (
            entry
            for entry in known.inside(folder)
            if entry.path > after
            and containing in entry.path
            and (recursive or path_rules.parent(entry.path) == folder)
        )
        # A path that changed between two pages is there twice, and the same both times.
        return sorted({entry.path: entry for entry in found}.values())[:limit]

    def candidates(
        self, space: Space, folder: str, needles: Sequence[Sequence[str]]
    ) -> Sequence[str]:
        found = self.live.candidates(space, folder, needles)
        known = self.differences()
        old = [entry for entry in known.inside(folder) if not entry.is_folder]
        changed = old_texts.candidates(self.live, self.pin, known, old, needles)
        return sorted({*(path for path in found if path not in known.then), *changed})

    def log(
        self, space: Space, path: str, *, below: int | None = None, **options: Any
    ) -> Sequence[Revision]:
        end = self.differences().version + 1
        return self.live.log(
            space, path, below=end if below is None else min(below, end), **options
        )

    def read_version(self, space: Space, path: str, version: int) -> bytes | None:
        is_past = version <= self.differences().version
        return self.live.read_version(space, path, version) if is_past else None

    def describe(self, space: Space) -> SpaceInfo | None:
        """Describe the space without its size, which would change as the live space grows."""
        if space != self._space:
            return self.live.describe(space)
        known = self.differences()
        if known.head is None or not known.version:
            return None
        return known.head._replace(version=known.version, at=self.pin.at, size=0)

    def spaces(self, org: str | None = None) -> Sequence[SpaceInfo]:
        return self.live.spaces(org)

    def epoch(self, space: Space) -> int:
        return self.live.epoch(space)

    def purged_at(self, space: Space) -> int:
        return self.live.purged_at(space)

    def read_counts(self, space: Space) -> Sequence[Any]:
        return self.live.read_counts(space)

    def read_derived(self, space: Space, keys: Collection[str]) -> Mapping[str, bytes]:
        return self.live.read_derived(space, keys)

    def derived_keys(self, space: Space, folder: str) -> Sequence[str]:
        return self.live.derived_keys(space, folder)

    def save_derived(
        self, seen: SpaceInfo, rows: Sequence[Derived], drop: Collection[str] = ()
    ) -> None:
        """Save the rows but drop none, since the live files may still need them."""
        if self.is_tag and rows:
            self.live.save_derived(seen, rows)

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise AccessDeniedError(
            f"This is a view of {'a tag' if self.is_tag else 'the past'}, which cannot be changed. "
            "Make the change in the live files."
        )

    commit = redact = anonymise = purge = prune = refuse

    def _are_unchanged(self, found: Sequence[Entry], known: Differences) -> bool:
        """A live file that is older than the pin is the right answer, and needs no second look."""
        return time.monotonic() - self._checked_at < _TRUST_SECONDS and all(
            entry.version <= known.version and entry.at <= self.pin.at for entry in found
        )

    def _with_content(
        self, entries: Sequence[Entry], known: Differences, span: tuple[int, int]
    ) -> Sequence[Entry] | None:
        """Return `None` if a version has gone since the differences were worked out."""
        start, length = span
        contents = {e.path: known.contents.get(e.path) for e in entries if e.size and length}
        missing = {e.path: e.version for e in entries if contents.get(e.path, b"") is None}
        for path, content in self.live.read_versions(self._space, missing).items():
            contents[path] = content
            if len(content) <= _MOST_KEPT_FILE_BYTES and len(known.contents) < _MOST_KEPT_FILES:
                known.contents[path] = content
        if None in contents.values():
            return None
        return [
            entry._replace(content=(contents.get(entry.path) or b"")[start : start + length])
            for entry in entries
        ]

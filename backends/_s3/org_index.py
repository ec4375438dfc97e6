"""Which logs concern an org, so that its work never opens another org's.

Marks say so, with each id as a hash. `orgs/<org>/<space>` is written before a space's first
slot, and `guests/<org>/<space>` before an org first writes to a space of another.

The first release writes neither. So for as long as it may share the bucket, the names of all logs
are listed too. One that is not in the index is added, with `any` as its guest until it is read.
"""

from collections.abc import Iterable
from contextlib import suppress

from vfs._base import forks
from vfs.backends._s3 import objects
from vfs.backends._s3.bucket import Bucket, in_parallel
from vfs.backends._s3.log import checkpoint_key, slot_key
from vfs.backends._s3.objects import DamagedObjectError
from vfs.errors import StoreError
from vfs.store import Space

_ORGS = "orgs/"
_GUESTS = "guests/"
_UNREAD = f"{_GUESTS}any/"


def all_names(bucket: Bucket) -> set[str]:
    return {key.split("/")[1] for key in bucket.keys("spaces/", folders_only=True)}


def _digest(org: str) -> str:
    return Space("org", org).digest()


class OrgIndex:
    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket
        self._lock = forks.Lock()
        self._orgs: dict[str, str | None] = {}  # by log; a purged or damaged one may not say
        self._guests: set[str] = set()  # the keys that this process has written
        self._unread: set[str] = set()
        self._is_complete = False

    def add(self, space: Space) -> None:
        self._bucket.mark(f"{_ORGS}{_digest(space.org)}/{space.digest()}")

    def add_guests(self, space: Space, orgs: Iterable[str]) -> None:
        """Note who writes to a space. One that has no org concerns them all anyway."""
        for org in {*orgs} - {space.org, ""} if space.org else ():
            if (key := f"{_GUESTS}{_digest(org)}/{space.digest()}") not in self._guests:
                self._bucket.mark(key)
                self._guests.add(key)

    def mark_read(self, name: str) -> None:
        """Note that all of the log's guests have been added."""
        self._bucket.delete(_UNREAD + name)
        self._unread.discard(name)

    def owned_by(self, orgs: Iterable[str], *, is_shared: bool) -> list[str]:
        """Return the logs that are, or may be, theirs. `is_shared` with the first release."""
        own = {*map(_digest, orgs)}
        parts = in_parallel(self._read, own) if self._is_complete else [self._survey()]
        with self._lock:
            for part in parts:
                self._orgs.update(part)
            self._is_complete = not is_shared
            return [name for name, org in self._orgs.items() if org is None or org in own]

    def visited_by(self, org: str) -> set[str]:
        return self._names_in(f"{_GUESTS}{_digest(org)}/")

    def unread(self) -> set[str]:
        """Return the logs whose guests are unknown."""
        return self._names_in(_UNREAD) | self._unread

    def _names_in(self, folder: str) -> set[str]:
        return {key.removeprefix(folder) for key in self._bucket.keys(folder)}

    def _read(self, org: str = "") -> dict[str, str | None]:
        keys = (key.split("/") for key in self._bucket.keys(f"{_ORGS}{org}/" if org else _ORGS))
        return {key[2]: key[1] for key in keys if len(key) == 3}

    def _survey(self) -> dict[str, str | None]:
        """Return the orgs of the logs that this process has not met."""
        if not (new := [name for name in all_names(self._bucket) if name not in self._orgs]):
            return {}
        found = self._read()
        missing = [name for name in new if name not in found]
        return found | dict(zip(missing, in_parallel(self._adopt, missing), strict=True))

    def _adopt(self, name: str) -> str | None:
        for key in (checkpoint_key(name), slot_key(name, 1), slot_key(name, 2)):
            with suppress(DamagedObjectError):
                found = self._bucket.get(key)
                if found and (space := objects.decode(key, found.body)[0].space):
                    try:
                        self._bucket.mark(_UNREAD + name)
                        self.add(space)
                    except StoreError:  # A reader may not write.
                        self._unread.add(name)
                    return _digest(space.org)
        return None

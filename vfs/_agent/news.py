"""What a tool's result tells the agent about proposals, besides what the tool did.

Asking afterwards would add round trips to every call, so the questions go with the tool's own.
The answers are forgotten if the application's code runs meanwhile, since that may decide proposals.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from vfs._files.mounts import Mounted, MountTable
from vfs._review import storage
from vfs._review.storage import DECIDED, PENDING, StoredProposal
from vfs.store import Author
from vfs.store._requests import Later

_MOST_WAITING_READ = 20
_MOST_DECISIONS_READ = 200


class Earlier(NamedTuple):
    """One owner's proposals to some files, newest first."""

    waiting: Later[list[StoredProposal]]
    declined: Later[list[StoredProposal]]


class News:
    """The questions about proposals that one tool call has noted, and the proposals it made."""

    def __init__(self, *, is_wanted: bool = False) -> None:
        self.is_wanted = is_wanted
        #: The proposals that the call made, by id.
        self.made: dict[str, tuple[Mounted, StoredProposal]] = {}
        self._asked: set[str] = set()
        self._verdicts: list[tuple[Mounted, Later[list[StoredProposal]]]] = []
        self._earlier: dict[object, Earlier] = {}

    def verdicts(
        self, mounts: MountTable, author: Author, awaiting: Mapping[str, str]
    ) -> list[tuple[Mounted, Later[list[StoredProposal]]]]:
        """Note a question about those not yet asked about, and return all that have been noted."""
        known = {*self._asked, *self.made}
        new = {id: point for id, point in awaiting.items() if id not in known}
        self._asked.update(new)
        for mount in mounts if new else ():
            if ids := [id for id, point in new.items() if point == mount.path]:
                self._verdicts.append((mount, storage.decided_among(mount, author, ids)))
        return self._verdicts

    def earlier(self, mount: Mounted, proposal: StoredProposal) -> Earlier:
        files = frozenset(storage.shown_paths(proposal))
        if (key := (mount.live, files)) not in self._earlier:
            ask = partial(storage.of_owner, mount, author=proposal.author, paths=files)
            self._earlier[key] = Earlier(
                ask(PENDING, most=_MOST_WAITING_READ, whole=False),
                ask(DECIDED, most=_MOST_DECISIONS_READ, status="rejected"),
            )
        return self._earlier[key]

"""What a sync remembers of the last one. It is kept in the user's state folder, with no content."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from vfs._base.ids import digest
from vfs._files.mounts import Mounted
from vfs._merge.erased import Spans
from vfs._merge.folder import digest_of
from vfs.errors import ConflictError
from vfs.store import Entry

_WAIT_SECONDS = 60

#: One file as both sides last had it: a digest of its content, its kind, the version and time of
#: that content in memory (0 if not known), and a hash of its signature in the folder. It is a
#: plain list, since ten thousand are loaded for each sync.
Synced = list[Any]
DIGEST, KIND, VERSION, AT, SIGNATURE = range(5)


def summary_of(entry: Entry) -> list[Any]:
    """Return the first two fields of a `Synced`."""
    return [digest_of(entry.content), entry.kind]


class Head(NamedTuple):
    """How far a space has come. Each pruning counts as an erasure too."""

    version: int = 0
    at: int = 0
    erasures: int = 0
    pruned_before: int = 0


@dataclass
class State:
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    files: dict[str, Synced] = field(default_factory=dict)
    #: The space at the last sync.
    head: Head = field(default_factory=Head)
    #: Whether that sync left nothing to do or to report.
    is_settled: bool = False
    #: The digest and kind of what was sent from the folder, or `None` for a deletion. They become
    #: the base once `receipt` is found in memory, or `proposal` is approved.
    sent: dict[str, list[Any] | None] = field(default_factory=dict)
    receipt: str | None = None
    proposal: str | None = None
    #: What was about to be written to the folder, or `None` for a removal. Each becomes the base
    #: if the folder is found to be so.
    writing: dict[str, Synced | None] = field(default_factory=dict)
    #: The outline of each base that memory never held, by its digest.
    outlines: dict[str, list[str]] = field(default_factory=dict)
    #: The digest of each file that a reviewer declined, or "" for a deletion.
    declined: dict[str, str] = field(default_factory=dict)
    #: The digests of the folder's side and of memory's, when each conflict was last reported.
    conflicts: dict[str, list[str]] = field(default_factory=dict)
    #: Where a redacted text was in each line that held one, by the line's digest.
    erased_spans: dict[str, Spans] = field(default_factory=dict)
    #: The digests of the files that were erased whole.
    erased_files: list[str] = field(default_factory=list)

    def afresh(self) -> "State":
        """Return the state of a first sync, except that it still knows what was erased."""
        return State(self.id, erased_spans=self.erased_spans, erased_files=self.erased_files)

    def note_landed(self) -> None:
        for path, sent in self.sent.items():
            if sent is None:
                self.files.pop(path, None)
            else:
                self.files[path] = [*sent, 0, 0, None]
        self.sent, self.receipt, self.proposal, self.is_settled = {}, None, None, False

    def note_declined(self) -> None:
        self.declined |= {path: sent[DIGEST] if sent else "" for path, sent in self.sent.items()}
        self.sent = {}

    def drop_unused_outlines(self) -> None:
        bases = (each for each in (*self.files.values(), *self.sent.values()) if each)
        used = self.outlines.keys() & (base[DIGEST] for base in bases)
        self.outlines = {digest: self.outlines[digest] for digest in used}


class StateFile:
    def __init__(self, root: Path, mount: Mounted, top: str) -> None:
        import platformdirs

        store = mount.store
        identity = store.identity()[0] if "migration" in store.features else store.url
        name = digest(json.dumps([str(root), identity, mount.space, top, mount.path]))
        self.folder = platformdirs.user_state_path("vfs") / "sync"
        self._file = self.folder / f"{name}.json"

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with FileLock(self._file.with_suffix(".lock"), timeout=_WAIT_SECONDS):
                yield
        except Timeout:
            raise ConflictError("Another sync of this folder is still running.") from None

    def load(self) -> State:
        """Load the state. If it is unreadable, start afresh, since a first sync deletes nothing."""
        try:
            state = State(**json.loads(self._file.read_bytes()))
            state.head = Head(*state.head)
        except (FileNotFoundError, ValueError, TypeError):
            return State()
        return state

    def save(self, state: State) -> None:
        state.drop_unused_outlines()
        temporary = self._file.with_suffix(".new")
        temporary.write_text(json.dumps(vars(state), separators=(",", ":")), encoding="ascii")
        temporary.replace(self._file)

"""How proposals are stored: as records in the space that they would change.

That makes a decision and the change it approves one ordinary commit. A record's key is
`<folder>/<conversation>/<fingerprint>-<id>`, so each way of finding one is a listing. A
fingerprint ends with the labels that stores index and a mark for its file, except in the first
release's records.
"""

import functools
import hashlib
import io
import json
import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeGuard

from vfs._files import records
from vfs._files.draft import Draft
from vfs._files.mounts import Mounted
from vfs._files.records import NO_FIELDS, Fields, Record
from vfs._files.trees import in_batches
from vfs._text import diffs, lines
from vfs.store import ABSENT, FOLDER, WHOLE, Author, Entry, Space, Store
from vfs.store._proposal_keys import DECIDED as DECIDED
from vfs.store._proposal_keys import ID_LENGTH, all_labels, labels_of
from vfs.store._proposal_keys import PENDING as PENDING
from vfs.store._requests import Later, later

Status = Literal["pending", "approved", "rejected", "superseded", "withdrawn", "expired"]

_SEVERAL_FILES = "several"
_GIST_CHARS, _DIGEST_CHARS = 16, 24
#: Enough of a record for nearly any header, and for all of a small proposal.
_START_BYTES = 8192

_FIELDS = ("id", "at", "mount", "fingerprint", "status", "decided_by", "verdict", "successor")
_EDIT_FIELDS = ("path", "origin", "is_append")
_SIDE_FIELDS = ("kind", "version", "bytes")


class Edit(NamedTuple):
    """What a proposal does to one path of its space. `None` is a path that does not exist."""

    path: str
    old: Entry | None
    new: Entry | None
    origin: str | None = None  # where the file is moved from
    is_append: bool = False  # it also makes sense if someone else creates the file first
    unknown: Fields = NO_FIELDS  # what a later release stored with it


@dataclass(frozen=True, kw_only=True)
class StoredProposal:
    id: str
    author: Author
    at: int
    mount: str  # where the agent saw the space
    fingerprint: str
    edits: tuple[Edit, ...]  # their content is dropped once it is decided
    status: Status = "pending"
    decided_by: str | None = None
    verdict: str | None = None
    successor: str | None = None
    unknown: Fields = field(default_factory=dict)  # what a later release stored with it
    version: int = field(default=ABSENT, compare=False)  # of the stored record itself
    body_offset: int = field(default=0, compare=False)  # where the edits' content starts in that

    @property
    def gist(self) -> str:
        return self.fingerprint[:_GIST_CHARS]

    @property
    def change_digest(self) -> str:
        return self.fingerprint[: _GIST_CHARS + _DIGEST_CHARS]

    @property
    def is_edited(self) -> bool:
        """A verdict on an approval says so. A field of its own would stop the first release."""
        return self.status == "approved" and self.verdict is not None

    @property
    def key(self) -> str:
        folder = PENDING if self.status == "pending" else DECIDED
        return f"{folder_of(folder, self.author)}/{self.fingerprint}-{self.id}"

    def closed(self, status: Status, **details: Any) -> "StoredProposal":
        return replace(self.without_content(), status=status, version=ABSENT, **details)

    def without_content(self) -> "StoredProposal":
        bare = tuple(e._replace(old=_emptied(e.old), new=_emptied(e.new)) for e in self.edits)
        return replace(self, edits=bare)


def new_id() -> str:
    return secrets.token_hex(ID_LENGTH // 2)


def is_id(given: object) -> TypeGuard[str]:
    return isinstance(given, str) and given.isascii() and given.isalnum()


def _emptied(entry: Entry | None) -> Entry | None:
    return entry and entry._replace(content=b"")


def conversation_key(author: Author) -> str:
    owner = json.dumps([author.org, author.agent, author.user, author.conversation])
    return hashlib.sha256(owner.encode()).hexdigest()[:32]


def fingerprint(author: Author, edits: Sequence[Edit], at: int) -> str:
    file = _file_mark(edits[0].path) if len(edits) == 1 else _SEVERAL_FILES
    return change_digest(author, edits) + all_labels(author, at) + file


def _owner(author: Author) -> bytes:
    return json.dumps([author.org, author.agent, author.user]).encode()


def _file_mark(path: str) -> str:
    """It is too short to give away a name that is later redacted."""
    return hashlib.sha256(json.dumps(path).encode()).hexdigest()[:3]


def change_digest(author: Author, edits: Sequence[Edit]) -> str:
    """Equal for the same change by the same agent for the same user."""
    digest = hashlib.sha256(_owner(author))
    for edit in edits:
        sides = [side and (side.kind, len(side.content)) for side in (edit.old, edit.new)]
        digest.update(json.dumps([edit.path, edit.origin, sides]).encode())
        digest.update(b"".join(side.content for side in (edit.old, edit.new) if side))
    return gist(edits) + digest.hexdigest()[:_DIGEST_CHARS]


def gist(edits: Iterable[Edit]) -> str:
    """Equal for changes that add and remove the same lines, whatever else their files hold."""
    digest = hashlib.sha256()
    for edit in edits:
        old, new = (
            lines.split_bytes(side.content if side else b"") for side in (edit.old, edit.new)
        )
        digest.update(json.dumps([edit.path, edit.origin, edit.new and edit.new.kind]).encode())
        for hunk in diffs.hunks(old, new):
            digest.update(
                repr((old[hunk.start : hunk.end], new[hunk.new_start : hunk.new_end])).encode()
            )
    return digest.hexdigest()[:_GIST_CHARS]


def _as_record(proposal: StoredProposal) -> Record:
    """The record's body is the old and the new content of each edit in turn."""
    fields = {
        **proposal.unknown,
        **{name: getattr(proposal, name) for name in _FIELDS},
        "author": {**proposal.unknown.get("author", {}), **proposal.author._asdict()},
        "edits": [_edit_fields(edit) for edit in proposal.edits],
    }
    body = b"".join(side.content for e in proposal.edits for side in (e.old, e.new) if side)
    return Record(proposal.key, fields, body, proposal.version)


def _edit_fields(edit: Edit) -> Fields:
    fields = {**edit.unknown, **{name: getattr(edit, name) for name in _EDIT_FIELDS}}
    for name, side in (("old", edit.old), ("new", edit.new)):
        fields[name] = side and {
            **edit.unknown.get(name, {}),
            **dict(zip(_SIDE_FIELDS, (side.kind, side.version, len(side.content)), strict=True)),
        }
    return fields


def _from_record(record: Record, body_offset: int = 0) -> StoredProposal:
    fields, body = record.fields, io.BytesIO(record.body)

    def side(path: str, given: Fields | None) -> Entry | None:
        if given is None:
            return None
        kind, version, size = (given[name] for name in _SIDE_FIELDS)
        return Entry(path, kind, size, version, fields["at"], "", body.read(size))

    edits = tuple(
        Edit(
            **{name: edit[name] for name in _EDIT_FIELDS},
            old=side(edit["path"], edit["old"]),
            new=side(edit["path"], edit["new"]),
            unknown=_unknown(edit, _EDIT_FIELDS, old=_SIDE_FIELDS, new=_SIDE_FIELDS),
        )
        for edit in fields["edits"]
    )
    return StoredProposal(
        **{name: fields[name] for name in _FIELDS},
        author=Author(*(fields["author"][name] for name in Author._fields)),
        edits=edits,
        unknown=_unknown(fields, (*_FIELDS, "edits"), author=Author._fields),
        version=record.version,
        body_offset=body_offset,
    )


def _unknown(fields: Fields, known: Sequence[str], **nested: Sequence[str]) -> Fields:
    inside = {name: records.unknown(fields[name] or {}, its) for name, its in nested.items()}
    return {**records.unknown(fields, (*known, *nested)), **{n: f for n, f in inside.items() if f}}


def decode(stored: Entry) -> StoredProposal:
    """Return the proposal, with as much of its content as was read."""
    return _from_record(records.decode(stored), stored.content.find(b"\n") + 1)


def is_cut(entry: Entry | None) -> bool:
    return entry is not None and len(entry.content) < entry.size


def offsets(proposal: StoredProposal) -> Iterator[int]:
    """Yield where each edit's new content starts in the stored record."""
    offset = proposal.body_offset
    for edit in proposal.edits:
        offset += edit.old.size if edit.old else 0
        yield offset
        offset += edit.new.size if edit.new else 0


def load(mount: Mounted, folder: str, containing: str = "") -> Iterator[StoredProposal]:
    return map(_from_record, records.load(mount, records.keys(mount, folder, containing)))


def with_keys(mount: Mounted, wanted: Iterable[str]) -> Iterator[StoredProposal]:
    return map(_from_record, records.load(mount, wanted))


def find(
    mount: Mounted,
    folder: str,
    texts: Collection[str] = ("",),
    *,
    whole: bool = True,
    most: int | None = None,
    status: Status | None = None,
) -> Later[list[StoredProposal]]:
    """Ask for those whose key contains any of the texts, last stored first.

    Unless they are wanted `whole`, their content may be cut short. Only the `most` newest count.
    """
    holding = b"" if status is None else json.dumps({"status": status})[1:-1].encode()
    span = WHOLE if whole else (0, _START_BYTES)
    asked = later(
        mount.store, Store.find, mount.space, folder, texts, span, limit=most, holding=holding
    )

    @functools.cache
    def answer() -> list[StoredProposal]:
        entries = {entry.path: entry for entry in asked()}
        found = map(decode, with_headers(mount.store, mount.space, entries).values())
        return [proposal for proposal in found if status in (None, proposal.status)]

    return answer


def with_headers(store: Store, space: Space, starts: dict[str, Entry]) -> dict[str, Entry]:
    """Read on until each record has its first line. Those that have gone are left out."""
    asked = 0
    # A damaged record may never reach its size, so one that gave less than was asked is whole.
    while cut := {
        key
        for key, e in starts.items()
        if is_cut(e) and b"\n" not in e.content and len(e.content) >= asked
    }:
        asked = max(_START_BYTES, *(8 * len(starts[key].content) for key in cut))
        more = {e.path: e for keys in in_batches(cut) for e in store.read(space, keys, (0, asked))}
        starts = {k: more.get(k, e) for k, e in starts.items() if k in more or k not in cut}
    return starts


def folder_of(folder: str, author: Author) -> str:
    """Return where the author's conversation keeps its pending or its decided proposals."""
    return f"{folder}/{conversation_key(author)}"


def pending_of(mount: Mounted, author: Author) -> Later[list[StoredProposal]]:
    """Ask for a conversation's pending proposals, whose content may be cut short."""
    return find(mount, folder_of(PENDING, author), whole=False)


def of_conversation(
    mount: Mounted, folder: str, author: Author, containing: str = ""
) -> list[StoredProposal]:
    found = find(mount, folder_of(folder, author), [containing])()
    return sorted(found, key=lambda record: record.at)


def of_owner(
    mount: Mounted, folder: str, author: Author, paths: Collection[str], **options: Any
) -> Later[list[StoredProposal]]:
    """Ask what one agent proposed for one user to any of the paths. It takes `find`'s options.

    No one else's record is read.
    """
    if not paths:
        return list
    owner = labels_of(author, "agent", "user")
    marks = [f"{owner}{mark}-" for mark in {_SEVERAL_FILES, *map(_file_mark, paths)}]
    found, wanted = find(mount, folder, marks, **options), set(paths)
    return lambda: [
        proposal
        for proposal in found()
        if _owner(proposal.author) == _owner(author)
        and any(edit.path in wanted for edit in proposal.edits)
    ]


def decided_among(
    mount: Mounted, author: Author, ids: Collection[str]
) -> Later[list[StoredProposal]]:
    return find(mount, folder_of(DECIDED, author), [f"-{id}" for id in ids])


def copies(mount: Mounted, folder: str, proposal_id: str) -> Later[list[StoredProposal]]:
    """Ask for a record from each conversation that made the proposal, earliest first."""
    found = find(mount, folder, [f"-{proposal_id}"])
    return lambda: sorted((p for p in found() if p.id == proposal_id), key=lambda p: p.at)


def with_id(mount: Mounted, folder: str, proposal_id: str) -> list[StoredProposal]:
    return copies(mount, folder, proposal_id)()


def save(draft: Draft, mount: Mounted, proposal: StoredProposal) -> None:
    records.put(draft, mount, _as_record(proposal))


def discard(draft: Draft, mount: Mounted, proposal: StoredProposal) -> None:
    records.delete(draft, mount, proposal.key, proposal.version)


def close(
    draft: Draft, mount: Mounted, proposal: StoredProposal, status: Status, **details: Any
) -> StoredProposal:
    discard(draft, mount, proposal)
    save(draft, mount, closed := proposal.closed(status, **details))
    return closed


def shown_paths(record: StoredProposal) -> list[str]:
    """Its files, or its folders if it has only those."""
    files = [e.path for e in record.edits if any(s and s.kind != FOLDER for s in (e.old, e.new))]
    return files or [edit.path for edit in record.edits]

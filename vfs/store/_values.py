"""The values that cross the store interface. Times are microseconds since 1970, UTC."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from vfs.store._space import Space

# Kinds of entry.
FOLDER = 0
FILE = 1
EXECUTABLE = 2

#: The version of a path that does not exist. Commits count from 1.
ABSENT = 0


class Entry(NamedTuple):
    """A file or folder as it is now. `content` is only the part that was asked for."""

    path: str
    kind: int
    size: int = 0
    version: int = ABSENT
    at: int = 0
    actor: str = ""
    content: bytes = b""

    @property
    def is_folder(self) -> bool:
        return self.kind == FOLDER


class Author(NamedTuple):
    """Who made a commit, from which workspace, and why."""

    actor: str
    org: str
    agent: str
    user: str
    conversation: str | None = None
    reason: str | None = None
    approved_by: str | None = None


class Change(NamedTuple):
    """What one commit does to one path.

    `action` is `create`, `update`, `append`, `move`, `redact` or `delete`. A move is a `move` at
    the new path and a `delete` at the old one, each naming the other as `other_path`.
    """

    path: str
    action: str
    kind: int
    content: bytes = b""  # all of it, also for an append
    other_path: str | None = None
    extends: bool = False  # the old content is a prefix of the new, so history needs no copy
    kept_bytes: int = 0  # the size of that prefix, if it is known, so that it need not be sent


class Commit(NamedTuple):
    changes: Sequence[Change]
    expected: Mapping[str, int]  # the version of each changed path, and of others relied on
    author: Author
    at: int
    token: int  # random, so that a commit sent twice can be recognised
    max_bytes: int | None = None  # the space's files may not grow past this
    epochs: Mapping[Space, int] | None = None  # of the spaces that it read from or writes to


class Revision(NamedTuple):
    """One past change, without its content."""

    path: str
    version: int
    action: str
    kind: int
    size: int
    other_path: str | None
    at: int
    author: Author

    @property
    def leaves_file(self) -> bool:
        return self.action != "delete" and self.kind != FOLDER


class SpaceInfo(NamedTuple):
    space: Space
    version: int  # of the newest commit
    at: int
    size: int  # bytes in current files
    pruned_before: int  # history is whole from this time on
    pruned_through: int  # and from this version on
    erasures: int = 0  # how often history has been rewritten
    origin: str = ""  # what migration notes about a copy


class ReadCount(NamedTuple):
    path: str
    reads: int
    at: int  # of the latest


class Derived(NamedTuple):
    """Data that can be made again from the files, under a key such as `search/1/a3`.

    It comes from one version of the file `path`; from no file, if that is empty; or from any.
    """

    key: str
    data: bytes
    path: str | None = None
    version: int = ABSENT


class Delta(NamedTuple):
    """A past change with its content: all of it or, if it `extends` the last, what it added.

    Where no history is kept, a version that is no longer current has no `data`.
    """

    path: str
    action: str
    kind: int
    size: int
    other_path: str | None
    extends: bool = False
    data: bytes = b""


class Piece(NamedTuple):
    """A past commit, or part of a large one."""

    version: int
    at: int
    token: int | None
    author: Author
    deltas: Sequence[Delta]


class Question(NamedTuple):
    """A call of a store's reading method, put off so that it can share a request with others."""

    method: str
    args: Sequence[Any]  # The first is a space, or for `describe_all`, several.
    options: Mapping[str, Any]

    @property
    def _spaces(self) -> Sequence[Space]:
        return [self.args[0]] if isinstance(self.args[0], Space) else self.args[0]

    def put_to(self, store: object) -> Any:
        return getattr(store, self.method)(*self.args, **self.options)


class Risk(NamedTuple):
    """Something in a deployment that would break a guarantee or expose data, in whole sentences."""

    problem: str
    fix: str


class Rows(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]

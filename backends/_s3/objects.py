"""What the objects in the bucket hold. docs/storage.md has the layout.

Each is gzip: a line of JSON, and then for each piece of a commit a line of JSON and its bytes.
"""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any, Literal, NamedTuple

from vfs.backends._s3.bucket import spool
from vfs.errors import StoreError
from vfs.store import Author, Delta, Piece, ReadCount, Space, SpaceInfo

RESTORE = "Put back a good version of it, or migrate a backup to a new prefix."


class Pack(NamedTuple):
    """An immutable object with the commits of a range of versions."""

    key: str
    through: int
    slots: int  # how many it stands for, which decides when it is merged
    size: int


class Header(NamedTuple):
    """The start of a slot or a checkpoint.

    A `commits` slot adds pieces, and may set `info` and `reads`. A `reads` slot adds to the read
    counts. A `snapshot` replaces the whole space with `packs`, or with nothing if it has no
    `info`. A `hold` asks writers to wait. An erased slot is a `stub`.
    """

    kind: Literal["commits", "reads", "snapshot", "hold", "nothing", "stub", "pack"]
    id: str = ""
    space: Space | None = None
    info: SpaceInfo | None = None
    reads: list[ReadCount] | None = None
    packs: tuple[Pack, ...] = ()
    # A checkpoint is a snapshot that also says which slot it is of.
    slot: int = 0
    etag: str = ""
    epoch: int = 0


class DamagedObjectError(StoreError):
    pass


def encode(header: Header, pieces: Iterable[Piece] = ()) -> IO[bytes]:
    body = spool()
    with gzip.GzipFile("", "wb", 1, body, mtime=0) as stream:
        stream.write(
            _line({name: value for name, value in header._asdict().items() if value or value == []})
        )
        for piece in pieces:
            stream.write(_line([*piece[:4], [[*d[:-1], len(d.data)] for d in piece.deltas]]))
            for delta in piece.deltas:
                stream.write(delta.data)
    body.seek(0)
    return body


def decode(key: str, body: IO[bytes]) -> tuple[Header, Iterator[Piece]]:
    """The pieces are read as they are asked for, and the last is followed by gzip's checksum."""
    body.seek(0)
    stream = gzip.GzipFile("", "rb", fileobj=body)
    with _reading(key):
        fields = json.loads(stream.readline())
        stream.peek(1)  # which checks the checksum, if that was all
        header = Header(**fields)
        info, reads = fields.get("info"), fields.get("reads")
        header = header._replace(
            space=Space(*header.space) if header.space else None,
            info=SpaceInfo(Space(*info[0]), *info[1:]) if info else None,
            reads=None if reads is None else [ReadCount(*count) for count in reads],
            packs=tuple(Pack(*pack) for pack in header.packs),
        )
    return header, _pieces(key, stream)


def _pieces(key: str, stream: gzip.GzipFile) -> Iterator[Piece]:
    while True:
        with _reading(key):
            if not (line := stream.readline()):
                return
            version, at, token, author, deltas = json.loads(line)
            deltas = [Delta._make([*delta[:-1], stream.read(delta[-1])]) for delta in deltas]
            stream.peek(1)
            piece = Piece(version, at, token, Author(*author), deltas)
        yield piece


def _line(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


@contextmanager
def _reading(key: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, ValueError, TypeError, KeyError, IndexError):
        raise DamagedObjectError(f"The object {key} is damaged. {RESTORE}") from None

"""Open files. Content is held in memory, and a write is one commit, made on closing."""

import functools
import io
import warnings
from collections.abc import AsyncIterator, Callable, Iterable
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from vfs._base.limits import Limits, check_file_size
from vfs._base.threads import in_worker
from vfs.errors import InvalidInputError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


def parse_mode(mode: str) -> tuple[str, bool, bool]:
    """Return the mode's letter, whether it has a "+", and whether it is binary."""
    letters = [letter for letter in mode if letter in "rwax"]
    rest = "".join(sorted(letter for letter in mode if letter not in "rwax"))
    if len(letters) != 1 or rest not in ("", "b", "t", "+", "+b", "+t"):
        raise InvalidInputError(f"{mode!r} is not a file mode. Use r, w, a or x, with b or +.")
    return letters[0], "+" in mode, "b" in mode


class File(io.BytesIO):
    """`save` gets the new content, or in append mode only what was added."""

    fs: Any = None
    blocksize = 2**22
    autocommit = True  # if not, it is saved by `commit` after closing

    def __init__(
        self,
        path: str,
        mode: str,
        content: bytes,
        limits: Limits,
        save: Callable[[bytes], object] | None,
    ) -> None:
        super().__init__(content)
        letter, both_ways, _ = parse_mode(mode)
        self.path = self.name = path
        self._mode = f"{letter}b{'+' * both_ways}"
        self.size = len(content)
        self._limits = limits
        self._save = save
        self._held: Callable[[], object] | None = None
        self._can_read = letter == "r" or both_ways
        self._can_write = save is not None
        self._kept = self.seek(0, io.SEEK_END) if letter == "a" else None

    @property
    def mode(self) -> str:
        return self._mode

    @property
    def loc(self) -> int:
        return self.tell()

    @property
    def details(self) -> Any:
        return self.fs.info(self.path)

    def readable(self) -> bool:
        return self._can_read

    def writable(self) -> bool:
        return self._can_write

    def read(self, size: int | None = -1, /) -> bytes:
        if not self._can_read:
            raise io.UnsupportedOperation(f"{self.path} is not open for reading.")
        return super().read(size)

    def write(self, data: "ReadableBuffer", /) -> int:
        if self._kept is not None:
            self.seek(0, io.SEEK_END)
        self._check_size(self.tell() + memoryview(data).nbytes)
        written = super().write(data)
        self.size = max(self.size, self.tell())
        return written

    def writelines(self, lines: "Iterable[ReadableBuffer]", /) -> None:
        for line in lines:
            self.write(line)

    def truncate(self, size: int | None = None, /) -> int:
        size = self.tell() if size is None else size
        self._check_size(size)
        if self._kept is not None and size < self._kept:
            raise io.UnsupportedOperation(f"{self.path} is open for appending only.")
        if size > self.size:
            position = self.tell()
            self.seek(self.size)
            self.write(bytes(size - self.size))
            self.seek(position)
        self.size = size
        return super().truncate(size)

    def _check_size(self, size: int) -> None:
        if not self._can_write:
            raise io.UnsupportedOperation(f"{self.path} is not open for writing.")
        try:
            check_file_size(self.path, size, self._limits)
        except InvalidInputError:
            self._save = None  # a wrapper that closes regardless must not save the first part
            raise

    def discard(self) -> None:
        """Save nothing when closed."""
        self._save = self._held = None

    def commit(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            held()

    def close(self) -> None:
        if self.closed:
            return
        save, self._save = self._save, None
        content = self.getvalue()[self._kept :] if save else b""
        super().close()
        self._held = save and functools.partial(save, content)
        if self.autocommit:
            self.commit()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is not None:
            self.discard()
        self.close()

    def __del__(self) -> None:
        if getattr(self, "_save", None) is not None:
            self.discard()
            message = f"{self.path} was never closed, so what was written to it was not saved."
            warnings.warn(message, RuntimeWarning, stacklevel=2)


class TextFile(io.TextIOWrapper):
    """A plain wrapper would close, and so save, after a failure and when collected."""

    buffer: File

    @property
    def mode(self) -> str:
        return self.buffer.mode.replace("b", "")

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is not None:
            self.buffer.discard()
        self.close()

    def __del__(self) -> None:
        """Do nothing, so that the buffer warns that it was never closed."""


class AsyncFile:
    """What `open_async` gives. Only opening and closing reach the store."""

    def __init__(self, file: File | TextFile) -> None:
        self._file: Any = file

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    async def read(self, length: int = -1) -> Any:
        return self._file.read(length)

    async def __aiter__(self) -> AsyncIterator[Any]:
        for line in self._file:
            yield line

    async def write(self, data: Any) -> int:
        return int(self._file.write(data))

    async def flush(self, force: bool = False) -> None:
        self._file.flush()

    async def close(self) -> None:
        await in_worker(self._file.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await in_worker(self._file.__exit__, *failure)

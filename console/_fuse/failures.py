"""The `errno` for each failure, which is all that a program gets to hear of it."""

import errno

from vfs.errors import ConflictError, InvalidInputError, LimitError, StoreError, VfsError


class DiskError(VfsError, OSError):
    """A refusal for which a disk has a more exact `errno` than the core's errors give."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.errno = code


def errno_of(error: Exception) -> int:
    # Another library's ENOENT, say for a socket, must not pass for a missing file.
    if isinstance(error, StoreError) or not isinstance(error, VfsError):
        return errno.EIO
    if isinstance(error, OSError):
        return error.errno or errno.EIO
    if isinstance(error, ConflictError):
        return errno.ESTALE
    if isinstance(error, LimitError):
        return errno.EDQUOT
    return errno.EINVAL if isinstance(error, InvalidInputError) else errno.EIO

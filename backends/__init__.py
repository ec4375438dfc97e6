"""The stores that ship with vfs."""

from typing import TYPE_CHECKING

from vfs.backends._sql.store import SqlStore

if TYPE_CHECKING:
    from vfs.backends._s3.store import S3Store

__all__ = ["S3Store", "SqlStore"]


def __getattr__(name: str) -> object:
    if name != "S3Store":
        raise AttributeError(name)
    from vfs.backends._s3.store import S3Store  # only on use, to keep every command's start quick

    return S3Store

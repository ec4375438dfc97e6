"""The stores that ship with vfs."""

from vfs.backends._sql.store import SqlStore

__all__ = ["SqlStore"]

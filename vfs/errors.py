"""Every error that vfs raises. Each also subclasses the built-in that a caller would expect."""

import errno
from collections.abc import Sequence
from typing import Any

__all__ = [
    "AccessDeniedError",
    "AlreadyExistsError",
    "CommitOutcomeUnknownError",
    "ConfigurationError",
    "ConflictError",
    "CursorExpiredError",
    "EditError",
    "EmbeddingError",
    "FolderNotEmptyError",
    "FormatError",
    "FormatWarning",
    "InvalidInputError",
    "InvalidPathError",
    "IsAFolderError",
    "LimitError",
    "MissingExtraError",
    "ModelError",
    "NewerFormatError",
    "NotAFolderError",
    "NotFoundError",
    "ProposalClosedError",
    "ServerUnavailableError",
    "StoreError",
    "StoreUnavailableError",
    "TranscriptWarning",
    "VfsError",
]


class VfsError(Exception):
    """The root of the tree. If a change across spaces failed midway, `saved_paths` has landed."""

    saved_paths: Sequence[str] = ()


class _PathError(VfsError, OSError):
    """An error about one path, with the `errno` that a local disk would give."""

    _code: int

    def __init__(self, message: str, path: str | None = None) -> None:
        super().__init__(message)
        self.errno = self._code
        self.path = path


class NotFoundError(_PathError, FileNotFoundError):
    """No such file, folder or version. Never raised for an outage."""

    _code = errno.ENOENT


class AlreadyExistsError(_PathError, FileExistsError):
    """The name is taken."""

    _code = errno.EEXIST


class IsAFolderError(_PathError, IsADirectoryError):
    """A file was needed, and the path is a folder."""

    _code = errno.EISDIR


class NotAFolderError(_PathError, NotADirectoryError):
    """A folder was needed, and the path is a file."""

    _code = errno.ENOTDIR


class FolderNotEmptyError(_PathError):
    """The folder still holds something."""

    _code = errno.ENOTEMPTY


class AccessDeniedError(_PathError, PermissionError):
    """A mount or a rule forbids the change."""

    _code = errno.EACCES


class InvalidInputError(VfsError, ValueError):
    """An argument cannot be used."""


class InvalidPathError(InvalidInputError):
    """The text is not a path in the workspace."""


class LimitError(InvalidInputError):
    """The input is past a documented limit."""


class CursorExpiredError(InvalidInputError):
    """The change feed can no longer say all that happened after that cursor."""


class EditError(InvalidInputError):
    """The text to replace is missing or ambiguous, or the edit would damage the file."""


class FormatError(InvalidInputError):
    """No harness could load the resulting files. `problems` holds each `vfs.formats.Problem`."""

    def __init__(self, message: str, problems: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.problems = list(problems)


class FormatWarning(UserWarning):
    """A file was saved, though some harnesses would not load it as it is."""


class TranscriptWarning(UserWarning):
    """An adapter could not record part of a conversation, and let the agent go on."""


class ConfigurationError(InvalidInputError):
    """A URL, mount, rule or setting is wrong."""


class ConflictError(VfsError):
    """Someone else changed a file that this change relied on."""

    def __init__(self, message: str, path: str | None = None) -> None:
        super().__init__(message)
        self.path = path


class ProposalClosedError(ConflictError):
    """The proposal is no longer pending. `successor` is its new id, if it was changed."""

    def __init__(self, message: str, successor: str | None = None) -> None:
        super().__init__(message)
        self.successor = successor


class MissingExtraError(VfsError, ImportError):
    """A feature needs a package that is not installed."""


class EmbeddingError(VfsError):
    """The embedding model could not be fetched, or failed."""


class ModelError(VfsError):
    """The language model failed, or gave no usable answer. Nothing was changed."""


class ServerUnavailableError(VfsError, ConnectionError):
    """An MCP server that tools.json lists cannot be used."""


class StoreError(VfsError, OSError):
    """The store could not do what was asked."""


class StoreUnavailableError(StoreError, ConnectionError):
    """The store cannot be reached, or did not answer in time. Trying later may work."""


class NewerFormatError(StoreError):
    """A later release wrote this store. It was left untouched."""


class CommitOutcomeUnknownError(StoreError):
    """The store went away during a commit, which either landed whole or not at all."""

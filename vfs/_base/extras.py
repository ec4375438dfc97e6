"""Optional packages, imported on first use."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from vfs.errors import MissingExtraError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports that an extra provides."""
    try:
        yield
    except ImportError as error:
        module = (error.name or extra).partition(".")[0]
        raise MissingExtraError(
            f"This needs {module}, which is not installed or is too old. "
            f"Install the extra '{extra}': pip install 'agent-memory-vfs[{extra}]'",
            name=module,
        ) from error


def require(module: str, extra: str) -> ModuleType:
    with needing(extra):
        return importlib.import_module(module)

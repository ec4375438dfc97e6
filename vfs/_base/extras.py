"""Optional packages, imported on first use."""

import importlib
from types import ModuleType

from vfs.errors import MissingExtraError


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which is not installed. "
            f"Install the extra '{extra}': pip install 'agent-memory-vfs[{extra}]'"
        ) from error

"""Carries what a conversation has read from one `vfs tool` process to the next."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import platformdirs

from vfs.agent_tools import Toolkit

_KEPT_SECONDS = 7 * 86400


@contextmanager
def remembering(toolkit: Toolkit) -> Iterator[None]:
    """The file holds paths and checksums. Like any cache, it may be missing or unwritable."""
    session = toolkit._view.session
    key = repr((session.settings.store.identity()[0], session.author()))
    folder = platformdirs.user_cache_path("vfs") / "conversations"
    file = folder / hashlib.sha256(key.encode()).hexdigest()[:32]
    with suppress(OSError, ValueError, TypeError):
        session.recollection.loads(file.read_text())
    yield
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = file.with_suffix(f".{os.getpid()}")
        draft.write_text(session.recollection.dumps())
        draft.replace(file)
        for other in folder.iterdir():
            if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                other.unlink()

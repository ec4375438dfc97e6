"""How a filesystem is written down, for other processes and for people, and made from that."""

import dataclasses
import inspect
from datetime import datetime
from typing import Any

from vfs._agent.session import AgentSession
from vfs._base.ids import as_id
from vfs._base.limits import Limits
from vfs._files.mounts import Mount
from vfs._files.session import Session
from vfs._files.settings import Settings
from vfs.errors import ConfigurationError
from vfs.store import Space
from vfs.store._registry import open_store

# Accepted because fsspec and its callers pass them to any filesystem.
_FSSPEC_OPTIONS = {"use_listings_cache", "listings_expiry_time", "max_paths", "auto_mkdir"}


def public_options(session: Session) -> dict[str, Any]:
    """Return the filesystem's arguments as JSON values, with no password."""
    settings = session.settings
    options = {**settings.arguments, "store": settings.store.url}
    if options["mounts"]:
        options["mounts"] = {p: m and _mount_as_json(m) for p, m in options["mounts"].items()}
    if options["limits"]:
        options["limits"] = dataclasses.asdict(options["limits"])
    if isinstance(options["at"], datetime):
        options["at"] = options["at"].isoformat()
    if options["timezone"]:
        options["timezone"] = str(options["timezone"])
    options.update(checks=None, named_checks=None, on_proposal=None)  # which have no JSON form
    options.update(embedder=None, cards=None, stale_after=None)  # which no filesystem uses
    options["conversation"] = session.conversation
    return {name: value for name, value in options.items() if value is not None}


def session_from(store: object, conversation: str | None, options: dict[str, Any]) -> Session:
    """Make a session from `public_options`, or from the ordinary arguments of `vfs.connect`."""
    options = {name: value for name, value in options.items() if name not in _FSSPEC_OPTIONS}
    if unknown := options.keys() - inspect.signature(Settings).parameters:
        raise ConfigurationError(f"{min(unknown)} is not an argument of vfs.connect.")
    if isinstance(options.get("limits"), dict):
        options["limits"] = Limits(**options["limits"])
    if isinstance(options.get("mounts"), dict):
        options["mounts"] = {
            path: _mount_from_json(mount) if isinstance(mount, dict) else mount
            for path, mount in options["mounts"].items()
        }
    settings = Settings(store, **options)
    if conversation is None:
        return Session(settings)
    return AgentSession(settings, as_id(conversation, "conversation"))


def _mount_as_json(mount: Mount) -> dict[str, Any]:
    return {
        "space": mount.space if isinstance(mount.space, str) else list(mount.space),
        "store": None if mount.store is None else open_store(mount.store).url,
        "access": mount.access,
    }


def _mount_from_json(fields: dict[str, Any]) -> Mount:
    space = fields["space"]
    return Mount(**{**fields, "space": Space(*space) if isinstance(space, list) else space})

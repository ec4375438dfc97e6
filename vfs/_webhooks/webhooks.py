"""The operator's handle on webhooks. No token reaches it."""

import base64
import secrets
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TypeVar, get_args
from urllib.parse import urlsplit

from vfs._base.globs import compile_glob
from vfs._base.ids import Id, as_id, as_optional_id
from vfs._feed import cursors, pages
from vfs._feed.events import EventType
from vfs._files.records import Record
from vfs._webhooks import hooks
from vfs._webhooks.hooks import ChangedError, StoredHook, Webhook
from vfs.errors import InvalidInputError, NotFoundError
from vfs.store import Space, Store

T = TypeVar("T")

_TYPES = (*get_args(EventType), "proposal")
_FRESH = {"failures": 0, "problem": None, "retry_at": 0, "lease": None}


class Webhooks:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(
        self,
        url: str,
        *,
        org: Id | None,
        types: Iterable[str] = (),
        agents: Iterable[Id] = (),
        paths: Iterable[str] = (),
    ) -> tuple[Webhook, str]:
        """Send an org's events, or with `None` the whole store's, to a URL from now on.

        Returns the webhook and its signing secret, which is not shown again.
        """
        org = as_optional_id(org, "org")
        secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
        record = Record(f"{hooks.FOLDER}/{secrets.token_hex(6)}")
        hook = StoredHook(cursors.home_of(self._store, org), record).save(
            url=_as_url(url),
            types=[_as_type(each) for each in _several(types, "types")],
            agents=[as_id(each, "agent") for each in _several(agents, "agents")],
            paths=[_as_glob(each) for each in _several(paths, "paths")],
            secret=secret,
            cursor=self._now(org),
            sent=[],
            store=(store_id := hooks.id_of(self._store)),
            **_FRESH,
        )
        return hook.described(store_id), secret

    def list(self, org: Id | None = None) -> Sequence[Webhook]:
        store_id = hooks.id_of(self._store)
        found = hooks.stored(self._store, as_optional_id(org, "org"))
        return [hook.described(store_id) for hook in found]

    def remove(self, id: str) -> None:
        self._find(id).delete()

    def resume(self, id: str) -> None:
        """Start an expired webhook from now, a copied one from its cursor, or retry at once."""
        store_id = hooks.id_of(self._store)
        while (hook := self._find(id)).status(store_id) != "active":
            cursor = hook.record.fields["cursor"] or self._now(hook.org)
            with suppress(ChangedError):
                hook.save(cursor=cursor, store=store_id, **_FRESH)
                return

    def deliver(self, org: Id | None = None) -> int:
        """Send what is due, and return how many events the receivers took."""
        from vfs._webhooks import delivery

        return delivery.deliver(self._store, as_optional_id(org, "org"))

    def run(self, org: Id | None = None, *, stop: threading.Event | None = None) -> None:
        """Keep delivering until `stop` is set. Any number of workers may run at once."""
        from vfs._webhooks import delivery

        delivery.run(self._store, as_optional_id(org, "org"), stop or threading.Event())

    def _purge(self, org: str, agent: str) -> Sequence[Space]:
        """Take an agent out of filters, and remove the webhooks that were for it alone."""
        changed = set()
        while found := [
            hook for hook in hooks.stored(self._store, org) if agent in hook.record.fields["agents"]
        ]:
            changed.add((hook := found[0]).home.space)
            if others := [each for each in hook.record.fields["agents"] if each != agent]:
                with suppress(ChangedError):
                    hook.save(agents=others)
            else:
                hook.delete()
        return [*changed]

    def _now(self, org: str | None) -> str:
        return pages.of_org(self._store, org, None, 1).cursor

    def _find(self, id: str) -> StoredHook:
        for hook in hooks.stored(self._store, None):
            if hook.id == id:
                return hook
        raise NotFoundError("There is no webhook with that id. List them to see their ids.")


def _several(values: Iterable[T], name: str) -> Iterable[T]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InvalidInputError(f"{name} is a list. Put a single one in brackets.")
    return values


def _as_url(url: object) -> str:
    """Check a webhook's URL. The error does not quote it, as it may hold a password."""
    with suppress(ValueError):
        if isinstance(url, str) and url.isprintable() and " " not in url:
            parts = urlsplit(url)
            is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            if is_web and "@" not in parts.netloc:
                return url
    raise InvalidInputError(
        "A webhook's URL is like https://example.com/hook, with no user name or password. "
        "The receiver knows the sender by the signature."
    )


def _as_type(name: str) -> str:
    if name not in _TYPES:
        raise InvalidInputError(f"{name!r} is not a type of event. Use {', '.join(_TYPES)}.")
    return name


def _as_glob(pattern: object) -> str:
    if not isinstance(pattern, str):
        raise InvalidInputError(f"A path to filter by is text such as '/skills', not {pattern!r}.")
    compile_glob(pattern)
    return pattern

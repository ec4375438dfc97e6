"""Telling a client that a resource has changed, in both generations of the protocol."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    ResourcesListChanged,
    ResourceUpdated,
)

from vfs._entrances.agent import Watch
from vfs._entrances.basics import in_worker, paths
from vfs.errors import StoreError

Context = ServerRequestContext[Any, Any]

_POLL_SECONDS = 1.0
_KEY = "vfs.subscription"


class Subscription:
    """The resources that one client follows. It hears of all that happens after it is made."""

    def __init__(self, watch: Watch, is_admitted: Callable[[], bool]) -> None:
        self.paths: dict[str, str] = {}  # by URI, as the client spelt it
        self._watch, self._is_admitted = watch, is_admitted

    async def follow(self, notify: Callable[[list[str]], Awaitable[None]]) -> None:
        """After each change, call `notify` with the URIs affected. Ends if the token is revoked."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(StoreError):  # the next poll starts from the same place
                if not await in_worker(self._is_admitted):
                    return
                changed = await in_worker(self._watch.changed, {paths.ROOT, *self.paths.values()})
                if changed:
                    await notify([uri for uri, path in self.paths.items() if path in changed])


async def listen(
    context: Context, wanted: types.SubscriptionsListenRequestParams, subscription: Subscription
) -> types.SubscriptionsListenResult:
    """Each stream has its own bus, as the same URI is another file for another caller."""
    bus = InMemorySubscriptionBus()
    handler = ListenHandler(bus)

    async def notify(uris: list[str]) -> None:
        await bus.publish(ResourcesListChanged())
        for uri in uris:
            await bus.publish(ResourceUpdated(uri=uri))

    following = asyncio.create_task(subscription.follow(notify))
    following.add_done_callback(lambda _: handler.close())
    try:
        return await handler(context, wanted)
    finally:
        following.cancel()


def of_connection(context: Context) -> Subscription | None:
    """Return an older client's subscription, which lasts as long as its connection."""
    return context.session._connection.state.get(_KEY)


def keep_for_connection(context: Context, subscription: Subscription) -> Subscription:
    """Return the connection's subscription, which is this one unless another came first."""
    if earlier := of_connection(context):
        return earlier

    async def notify(uris: list[str]) -> None:
        for uri in uris:
            await context.session.send_resource_updated(uri)

    connection = context.session._connection
    connection.state[_KEY] = subscription
    connection.exit_stack.callback(asyncio.create_task(subscription.follow(notify)).cancel)
    return subscription

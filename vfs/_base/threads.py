"""The one bridge between async callers and the blocking core."""

import asyncio
import contextvars
import functools
import os
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_WORKERS = 32

#: In a worker thread, the loop that is waiting for it.
calling_loop: contextvars.ContextVar[asyncio.AbstractEventLoop | None] = contextvars.ContextVar(
    "vfs_calling_loop", default=None
)


@functools.cache
def _workers() -> ThreadPoolExecutor:
    # Not the loop's default executor: workers may wait on the loop, which needs that one for DNS.
    return ThreadPoolExecutor(_WORKERS, thread_name_prefix="vfs")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_workers.cache_clear)


async def in_worker(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a whole blocking operation in one hop. Cancelling never stops it halfway."""
    loop = asyncio.get_running_loop()
    context = contextvars.copy_context()
    context.run(calling_loop.set, loop)
    return await loop.run_in_executor(_workers(), lambda: context.run(function, *args, **kwargs))


def awaitable(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @functools.wraps(function)
    async def twin(*args: P.args, **kwargs: P.kwargs) -> T:
        return await in_worker(function, *args, **kwargs)

    return twin


def wait_for(result: Awaitable[T]) -> T:
    """From the core, finish an application's coroutine: on its own loop, if that is waiting."""

    async def finish() -> T:
        return await result

    loop = calling_loop.get()
    if loop is not None and loop.is_running() and loop is not running_loop():
        return asyncio.run_coroutine_threadsafe(finish(), loop).result()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, finish()).result()


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None

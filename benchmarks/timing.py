"""Takes the measurements."""

import gc
import os
import re
import resource
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

#: Does something once, checks the answer, and returns the seconds that the doing took.
Trial = Callable[[], float]


def settle() -> None:
    """Keep the setup out of the samples: its unwritten pages, and its objects' collection."""
    os.sync()
    gc.collect()
    gc.freeze()


def timed(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> tuple[float, T]:
    started = time.perf_counter()
    answer = function(*args, **kwargs)
    return time.perf_counter() - started, answer


async def awaited(work: Awaitable[T]) -> tuple[float, T]:
    started = time.perf_counter()
    answer = await work
    return time.perf_counter() - started, answer


def interleave(rounds: int, *trials: Trial) -> list[list[float]]:
    """The samples of each trial. They take turns, so that a noisy moment falls on all alike."""
    samples: list[list[float]] = [[] for _ in trials]
    turns = list(zip(trials, samples, strict=True))
    for _ in range(rounds):
        for trial, taken in turns:
            taken.append(trial())
        # Otherwise each would always inherit the caches and pending writes of the same rival.
        turns.reverse()
    return samples


def peak_megabytes() -> float:
    if sys.platform == "linux":
        # There, getrusage would start from the peak of the parent process.
        status = Path("/proc/self/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # bytes, on macOS

"""Each try is a process, which the system stops if it takes too much memory or processor."""

import multiprocessing
import os
import resource
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import vfs
from benchmarks.databases import temporary_folder
from benchmarks.driver import expect
from benchmarks.limits.inputs import MIB, Limit
from benchmarks.timing import peak_megabytes
from vfs.errors import InvalidInputError

_REFUSAL_SECONDS = 5
_REFUSAL_CHARS = 500


class Try(NamedTuple):
    refusal: str | None
    seconds: float  # of this process's processor time
    megabytes: float


def try_sizes(limit: Limit, new_url: Callable[[], str]) -> list[Try]:
    """At the limit, one past it, and far past it."""
    context, tries = multiprocessing.get_context("fork"), []
    for size in (limit.size, limit.size + 1, limit.far_past):
        with temporary_folder() as folder, ProcessPoolExecutor(1, context) as child:
            tries.append(child.submit(_under_caps, limit, size, new_url(), folder).result())
    return tries


def _under_caps(limit: Limit, size: int, url: str, folder: Path) -> Try:
    os.chdir(folder)
    warnings.simplefilter("ignore", vfs.errors.FormatWarning)
    call = limit.prepare(url, size)
    before, began = vfs.admin(url).spaces(), time.process_time()
    seconds = limit.seconds if size <= limit.size else _REFUSAL_SECONDS
    resource.setrlimit(resource.RLIMIT_CPU, (round(began) + seconds,) * 2)
    resource.setrlimit(resource.RLIMIT_DATA, (limit.mebibytes * MIB,) * 2)
    refusal = None
    try:
        call()
    except InvalidInputError as error:
        refusal = str(error)
        expect("the store after a refusal", vfs.admin(url).spaces(), before)
    return Try(refusal, time.process_time() - began, peak_megabytes())


def holds(limit: Limit, tries: list[Try]) -> bool:
    """All of it is taken, and more is refused in a few words that state the limit."""
    taken, *refusals = (each.refusal for each in tries)
    return taken is None and all(
        text and f"{limit.size:,}" in text and len(text) <= _REFUSAL_CHARS for text in refusals
    )

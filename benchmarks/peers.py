"""The deepagents backends, as they come. Neither keeps history."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from deepagents.backends import FilesystemBackend, StoreBackend
from deepagents.backends.protocol import BackendProtocol
from langgraph.store.postgres import PostgresStore
from langgraph.store.sqlite import SqliteStore

from benchmarks.databases import SQLITE_PREFIX
from benchmarks.driver import WrongAnswerError
from benchmarks.timing import timed
from benchmarks.workload import Match, Workload


class Peer:
    def __init__(self, backend: BackendProtocol) -> None:
        self.name = type(backend).__name__
        self._backend = backend

    def read(self, path: str) -> tuple[float, list[str]]:
        seconds, result = self._call(self._backend.read, path)
        return seconds, result.file_data["content"].splitlines()

    def write(self, path: str, text: str) -> float:
        return self._call(self._backend.write, path, text)[0]

    def edit(self, path: str, old: str, new: str) -> float:
        return self._call(self._backend.edit, path, old, new)[0]

    def ls(self, folder: str) -> tuple[float, list[str]]:
        seconds, result = self._call(self._backend.ls, folder)
        return seconds, [entry["path"] for entry in result.entries]

    def glob(self, pattern: str) -> tuple[float, list[str]]:
        seconds, result = self._call(self._backend.glob, pattern, "/")
        return seconds, [entry["path"] for entry in result.matches]

    def grep(
        self, word: str, *, regex: str | None = None, limit: int | None = None
    ) -> tuple[float, list[Match]]:
        """These backends search only for plain text, so `regex` goes unused."""
        seconds, result = self._call(self._backend.grep, word, "/", max_count=limit)
        return seconds, [Match(hit["path"], hit["line"], hit["text"]) for hit in result.matches]

    def _call(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[float, Any]:
        seconds, result = timed(method, *args, **kwargs)
        if result.error:
            raise WrongAnswerError(f"{self.name} {method.__name__}: {result.error}")
        return seconds, result


def filesystem_backend(root: Path, workload: Workload) -> Peer:
    if shutil.which("rg") is None:
        # The backend would quietly fall back to a far slower search, and flatter us.
        raise SystemExit("Install ripgrep: the grep targets are set against it.")
    for path, content in workload.contents().items():
        file = root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    return Peer(FilesystemBackend(root, virtual_mode=True))


@contextmanager
def langgraph_store(url: str) -> Iterator[SqliteStore | PostgresStore]:
    kind = SqliteStore if url.startswith(SQLITE_PREFIX) else PostgresStore
    with kind.from_conn_string(url.removeprefix(SQLITE_PREFIX)) as store:
        store.setup()
        yield store


def store_backend(store: SqliteStore | PostgresStore, tenant: str, workload: Workload) -> Peer:
    backend = StoreBackend(store=store, namespace=lambda _: (tenant,))
    # A commit per file. One batch would give them one timestamp, and PostgresStore, which pages
    # by timestamp, would then skip some files and repeat others.
    backend.upload_files(list(workload.contents().items()))
    return Peer(backend)

"""Fixtures and helpers that the suite's parts share."""

from collections.abc import Callable
from typing import Any

import pytest

import vfs
from vfs._agent.view import AgentView
from vfs._text.patterns import Pattern

Connect = Callable[..., vfs.Workspace]


class Fixtures:
    @pytest.fixture
    def store(self) -> object:
        raise NotImplementedError("Override the fixture `store` to return an empty store.")

    @pytest.fixture
    def connect(self, store: object) -> Connect:
        defaults = {"org": "acme", "agent": "notes", "user": "dana", "review": False}
        return lambda **options: vfs.connect(store, **{**defaults, **options})

    @pytest.fixture
    def ws(self, connect: Connect) -> vfs.Workspace:
        return connect()

    @pytest.fixture
    def stored_bytes(self) -> Callable[[], bytes] | None:
        """A function that reads all that is stored, without going through the store."""
        return None


def agent(ws: vfs.Workspace, conversation: str = "c-1") -> AgentView:
    return AgentView(ws._settings, conversation)


def grep(ws: vfs.Workspace, pattern: str, path: str = "/", **options: Any) -> list[str]:
    return [found.path for found in agent(ws).grep(Pattern(pattern, **options), path, None)]


def files(ws: vfs.Workspace, path: str = "/") -> dict[str, bytes]:
    found: dict[str, bytes] = ws.fs.cat(ws.fs.find(path))
    return found


def contents(ws: vfs.Workspace, path: str) -> list[bytes]:
    """Each version of a file, oldest first."""
    versions = [version for version in ws.history(path) if version.action != "delete"]
    return [ws.fs.cat_file(path, version=version.version) for version in reversed(versions)]


def filler(count: int = 150) -> dict[str, bytes]:
    """Enough files that a store with a text index will use it."""
    return {f"/filler/{n:04}.md": f"filler number {n}\n".encode() for n in range(count)}

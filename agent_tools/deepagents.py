"""deepagents: a backend, a whole agent in one call, and an importer for a LangGraph store."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any

from vfs import TransferReport, Workspace
from vfs._entrances.agent import Sandbox
from vfs._entrances.basics import needing, paths
from vfs._entrances.operations import App
from vfs._entrances.portability import Blob, Bundle, importer
from vfs._entrances.text import lines
from vfs.agent_tools._binding import Options
from vfs.errors import ConfigurationError, InvalidInputError, NotFoundError

with needing("deepagents"):
    from deepagents import create_deep_agent
    from langchain.chat_models import init_chat_model
    from langchain_core.language_models import BaseChatModel
    from langgraph.graph.state import CompiledStateGraph
    from langgraph.store.base import BaseStore, Item

    from vfs.agent_tools._deepagents.backend import VfsBackend
    from vfs.agent_tools._deepagents.middleware import (
        AgentSettings,
        WorkspaceMiddleware,
        file_tools,
    )
    from vfs.agent_tools._deepagents.sandbox import Backends, BackendSandbox
    from vfs.agent_tools.mcp import ToolLoader

__all__ = ["BackendSandbox", "VfsBackend", "create_agent", "import_store"]

_PAGE = 500
_OTHER_WRITERS = ("append", "move", "save_card", "execute")


def create_agent(
    workspace: Workspace | App,
    model: str | BaseChatModel,
    *,
    loader: ToolLoader | None = None,
    interrupt: bool = False,
    sandbox: Sandbox | Backends | None = None,
    **arguments: Any,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """A deep agent whose instructions, skills, subagents and tools are the workspace's.

    `loader` says what tools.json may do. With `interrupt=True`, the run pauses for a decision on
    each proposal. `arguments` are the adapters' options, and those of `create_deep_agent`.
    `sandbox` adds `execute`. It is a `Sandbox`, or else what `BackendSandbox` takes.
    """
    if arguments.pop("backend", None) is not None:
        raise ConfigurationError(
            "The workspace is this agent's backend, so backend= cannot be given. "
            "To run commands in a deepagents sandbox backend, pass it as sandbox=."
        )
    if arguments.get("permissions"):
        raise ConfigurationError(
            "permissions would bind only deepagents' own file tools, and not the prompt or search. "
            "Give the same limits as rules= to vfs.connect."
        )
    if asks := arguments.get("interrupt_on"):
        # Or the model could make, without a pause, the change that write_file would pause for.
        is_guarded = any(asks.get(name) for name in ("write_file", "edit_file", "delete"))
        arguments["interrupt_on"] = dict.fromkeys(_OTHER_WRITERS if is_guarded else (), True) | asks
    ours = {name: arguments.pop(name) for name in Options.__annotations__ if name in arguments}
    backend = VfsBackend(workspace, sandbox=sandbox, **ours)
    options = backend._binding.options
    chat = init_chat_model(model) if isinstance(model, str) else model
    settings = AgentSettings(
        workspace, options, backend, chat, loader or ToolLoader(), interrupt, arguments
    )
    middleware = [*arguments.pop("middleware", ()), WorkspaceMiddleware(settings)]
    if sandbox is not None and all(one.name != "FilesystemMiddleware" for one in middleware):
        middleware.insert(0, file_tools(backend))  # It replaces the framework's of that name.
    return create_deep_agent(model, backend=backend, middleware=middleware, **arguments)


def import_store(
    workspace: Workspace,
    store: BaseStore,
    namespace: Sequence[str],
    *,
    into: str = "/",
    dry_run: bool = False,
    overwrite: bool = False,
    skip_invalid: bool = False,
) -> TransferReport:
    """Copy the files that `StoreBackend` kept in exactly that namespace to the folder `into`."""
    if isinstance(namespace, str):
        raise InvalidInputError(f"A namespace is a tuple, such as ({namespace!r},).")
    items = list(_items(store, tuple(namespace)))
    if not items:
        raise NotFoundError(
            f"The namespace {tuple(namespace)} is empty. See store.list_namespaces()."
        )
    folder, bundle = paths.normalize(into), Bundle()
    for item in items:
        if (content := _content(item)) is None or ".." in item.key.replace("\\", "/").split("/"):
            bundle.notes.append(f"Left out, as it is not a file in the namespace: {item.key}")
        else:
            bundle.add(f"{folder}/{item.key.lstrip('/')}".lstrip("/"), Blob(content))
    options = importer.ImportOptions(
        dry_run=dry_run,
        overwrite=overwrite,
        skip_invalid=skip_invalid,
        into_mounts=folder != paths.ROOT,
    )
    reason = "Imported from a LangGraph store"
    return importer.import_bundle(workspace._session, "plain", bundle, options, reason)


def _items(store: BaseStore, namespace: tuple[str, ...]) -> Iterator[Item]:
    offset = 0
    while page := store.search(namespace, limit=_PAGE, offset=offset):
        offset += len(page)
        # A search also finds what is in longer namespaces, which may be other users'.
        yield from (item for item in page if tuple(item.namespace) == namespace)


def _content(item: Item) -> bytes | None:
    content = item.value.get("content")
    if isinstance(content, list) and all(isinstance(row, str) for row in content):
        content = "\n".join(content)  # as older releases stored it
    if not isinstance(content, str):
        return None
    return (
        base64.b64decode(content)
        if item.value.get("encoding") == "base64"
        else lines.encode(content)
    )

"""The workspace as a deepagents backend."""

import base64
import mimetypes
import re
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, TypeVar

from deepagents.backends.protocol import (
    BackendProtocol,
    DeleteResult,
    EditResult,
    ExecuteResponse,
    FileDownloadResponse,
    FileInfo,
    FileUploadResponse,
    GlobResult,
    GrepMatch,
    GrepResult,
    LsResult,
    ReadResult,
    SandboxBackendProtocol,
    WriteResult,
)
from langchain_core.runnables import ensure_config

from vfs import Workspace, errors
from vfs._entrances.agent import AgentView, Sandbox
from vfs._entrances.basics import Observing, clock, in_worker, one_operation, paths
from vfs._entrances.files import texts
from vfs._entrances.operations import App
from vfs._entrances.text import Pattern, lines
from vfs.agent_tools import _images, _pending, _write_tools
from vfs.agent_tools._binding import Binding
from vfs.agent_tools._deepagents.sandbox import BackendSandbox
from vfs.agent_tools._langchain import runs
from vfs.agent_tools._read_tools import outdated
from vfs.agent_tools._results import ToolResult, skipped_notes
from vfs.agent_tools._toolkit import HOST_ERRORS
from vfs.formats import read_skill
from vfs.store import Entry

R = TypeVar("R")

# Where the framework offloads what does not fit in the model's context.
_OFFLOADED = re.compile(r"/(?:large_tool_results|conversation_history)(?:/|$)|/blobs/[0-9a-f]{64}$")
_MOST_MATCHES = 10_000
_SENT_AS_FILES = (".pdf", ".ppt", ".pptx")  # whatever the backend returns for them
_LARGEST_FILE = 20 * 2**20  # Providers refuse a request that is much larger.
_CODES = {
    errors.NotFoundError: "file_not_found",
    errors.AccessDeniedError: "permission_denied",
    errors.IsAFolderError: "is_directory",
    errors.InvalidPathError: "invalid_path",
}


@dataclass
class ToolCall:
    """A call in progress, which carries the middleware's reason in and the result's text out."""

    reason: str | None
    result: ToolResult | None = None
    notices: list[str] = field(default_factory=list)
    #: One for the host, which the framework would catch and show to the model.
    error: Exception | None = None


tool_call: ContextVar[ToolCall | None] = ContextVar("vfs_tool_call", default=None)


class _NotedPath(str):
    """A path that prints with a note, such as "pending", for which the framework has no field."""

    note = ""

    def __format__(self, _: str) -> str:
        return f"{str.__str__(self)} [{self.note}]"


def _async_twin(name: str) -> Any:
    # The inherited twins would queue in the loop's default executor, which has few threads.
    async def twin(self: "VfsBackend", *args: Any, **kwargs: Any) -> Any:
        return await in_worker(getattr(self, name), *args, **kwargs)

    return twin


class VfsBackend(BackendProtocol):
    """Gives deepagents' file tools a workspace, under the agent's rules and with approval.

    `options` are those of every adapter. With a `sandbox`, as for `create_agent`, it can execute.
    """

    def __new__(cls, *_: Any, **options: Any) -> "VfsBackend":
        # The framework offers `execute` or not by the backend's class.
        if options.get("sandbox") is None or issubclass(cls, _ExecutingBackend):
            return super().__new__(cls)
        if cls is not VfsBackend:
            raise errors.ConfigurationError("A subclass of VfsBackend cannot take sandbox=.")
        return super().__new__(_ExecutingBackend)

    def __init__(self, workspace: Workspace | App, **options: Any) -> None:
        if not isinstance(sandbox := options.get("sandbox"), Sandbox | None):
            options["sandbox"] = BackendSandbox(sandbox)
        self._binding = Binding(workspace, **options)

    def ls(self, path: str) -> LsResult:
        def work(view: AgentView) -> LsResult:
            return LsResult(entries=[_info(entry) for entry in view.ls(_placed(path))])

        return self._look("ls", work, LsResult)

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        def work(view: AgentView) -> ReadResult:
            file, page = view.show(
                _placed(file_path), lambda f: (f, _content(view, f, max(offset, 0), limit))
            )
            if (call := tool_call.get()) and (since := view.stale_since(file)):
                call.notices.append(outdated(since))
            return page

        return self._look("read", work, ReadResult)

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        def work(view: AgentView) -> GlobResult:
            found = view.glob(_relative(pattern), _placed(path))
            return GlobResult(matches=[_info(entry) for entry in found if not entry.is_folder])

        return self._look("glob", work, GlobResult)

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> GrepResult:
        def work(view: AgentView) -> GrepResult:
            files = view.grep(
                Pattern(pattern, literal=True), _placed(path), glob and _relative(glob)
            )
            matches = (
                GrepMatch(path=file.path, line=row + 1, text=file.rows[row])
                for file in files
                for row, _ in (() if file.is_binary else file.hits)
            )
            most = _MOST_MATCHES if max_count is None else max(max_count, 0)
            found = list(islice(matches, most + 1))
            if call := tool_call.get():
                call.notices += skipped_notes(files.skipped)
            return GrepResult(matches=found[:most], truncated=len(found) > most)

        return self._look("grep", work, GrepResult)

    def write(self, file_path: str, content: str) -> WriteResult:
        def work(view: AgentView, reason: str | None) -> ToolResult:
            return _write_tools.written(view, view.write(_placed(file_path), content, reason))

        return self._change("write", file_path, work, WriteResult)

    def edit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> EditResult:
        count = None

        def work(view: AgentView, reason: str | None) -> ToolResult:
            nonlocal count
            outcome = view.edit(_placed(file_path), old_string, new_string, replace_all, reason)
            count = outcome.value.replacements
            return _write_tools.edited(view, outcome)

        return replace(self._change("edit", file_path, work, EditResult), occurrences=count)

    def delete(self, file_path: str) -> DeleteResult:
        def work(view: AgentView, reason: str | None) -> ToolResult:
            given = {"path": _placed(file_path), "recursive": True, "reason": reason}
            return _write_tools.delete.run(view, given)

        return self._change("delete", file_path, work, DeleteResult)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        view = runs.toolkit(self._binding)._view
        return [
            FileUploadResponse(path, _coded(view.upload, _placed(path), bytes(content))[1])
            for path, content in files
        ]

    @one_operation
    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        """Return the files' committed content. The framework builds prompts from it."""
        view = runs.toolkit(self._binding)._view
        got = [FileDownloadResponse(p, *_coded(view.committed_content, _placed(p))) for p in paths]
        return list(map(_unless_manual, got)) if _is_listing_skills() else got

    als, aread, aglob, agrep = map(_async_twin, ("ls", "read", "glob", "grep"))
    awrite, aedit, adelete = map(_async_twin, ("write", "edit", "delete"))
    aupload_files, adownload_files = map(_async_twin, ("upload_files", "download_files"))

    @one_operation
    def _look(self, name: str, work: Callable[[AgentView], R], result: Callable[..., R]) -> R:
        toolkit = runs.toolkit(self._binding)
        if Observing.by:
            Observing.by.tool_called(name)
        try:
            return work(toolkit._view)
        except errors.VfsError as error:
            return result(error=toolkit._explain(name, error).text.removeprefix("Error: "))

    def _change(
        self,
        name: str,
        path: str,
        work: Callable[[AgentView, str | None], ToolResult],
        result: Callable[..., R],
    ) -> R:
        call = tool_call.get() or ToolCall(None)
        done = call.result = runs.toolkit(self._binding)._run(name, lambda v: work(v, call.reason))
        if not done.ok:
            return result(error=done.text)
        if done.proposal_id or "\n" in done.text:
            path = _NotedPath(path)
            path.note = done.text
        return result(path=path)


class _ExecutingBackend(VfsBackend, SandboxBackendProtocol):
    @property
    def id(self) -> str:
        return f"vfs-{id(self):x}"

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        """Run a command as the shell tool does. The time limit is the sandbox's, not `timeout`."""
        call = tool_call.get() or ToolCall(None)
        try:
            toolkit = runs.toolkit(self._binding)
            done = call.result = toolkit.call("shell", command=command, reason=call.reason)
        except errors.ConfigurationError as error:
            call.error = error
            raise
        return ExecuteResponse(done.text, _pending.exit_code(done.text))

    aexecute = _async_twin("execute")


def _placed(path: str | None) -> str:
    return "/scratch" + path if path and _OFFLOADED.match(path) else path or paths.ROOT


def _relative(pattern: str) -> str:
    """In deepagents, a leading slash anchors a glob to the folder that is searched."""
    return f".{pattern}" if pattern.startswith("/") else pattern


def _is_listing_skills() -> bool:
    step = ensure_config().get("metadata", {}).get("langgraph_node", "")
    return str(step).endswith("SkillsMiddleware.before_agent")


def _unless_manual(file: FileDownloadResponse) -> FileDownloadResponse:
    """Withhold a skill with `disable-model-invocation`, a field that deepagents ignores."""
    skill = read_skill(file.path, file.content).value if file.content else None
    return (
        FileDownloadResponse(file.path, None, "file_not_found")
        if skill and skill._is_manual
        else file
    )


def _coded(work: Callable[..., R], *arguments: object) -> tuple[R | None, str | None]:
    try:
        return work(*arguments), None
    except HOST_ERRORS:
        raise
    except errors.VfsError as error:
        return None, _CODES.get(type(error), str(error))


def _info(entry: Entry) -> FileInfo:
    path = paths.prefix(entry.path) if entry.is_folder else entry.path
    at = clock.to_datetime(entry.at).isoformat() if entry.at else ""
    return FileInfo(path=path, is_dir=entry.is_folder, size=entry.size, modified_at=at)


def _content(view: AgentView, file: Entry, offset: int, limit: int) -> ReadResult:
    """Return a file as a page of text, or as bytes.

    The framework goes by a file's name. Only our middleware can correct what it then sends.
    """
    call, named_type = tool_call.get(), mimetypes.guess_type(file.path)[0]
    is_pdf = named_type == "application/pdf" and b"%PDF-" in file.content[:1024]
    is_named_as_file = file.path.lower().endswith(_SENT_AS_FILES)
    if file.size <= _LARGEST_FILE and (is_pdf or (is_named_as_file and not call)):
        return _as_bytes(file.content)
    if is_named_as_file and not call:
        raise errors.LimitError(f"{file.path} is over the {_LARGEST_FILE:,} bytes a model takes.")
    found = view.text(file)
    if found.text is None and (shown := _images.shown(file)):
        if call:
            call.result = shown
        elif shown.images[0].media_type != named_type:
            return ReadResult(error=f"{shown.text} It cannot be shown under that name.")
        return _as_bytes(shown.images[0].content)
    if call and named_type in _images.MEDIA_TYPES:
        raise errors.InvalidInputError(f"{file.path} is not an image, despite its name.")
    if found.text is None and not found.is_document:
        return _as_bytes(file.content)
    page = _page(texts.require(file, found), offset, limit)
    if call and found.problem:
        call.notices.append(f"Some is missing: {found.problem}.")
    if call and is_named_as_file and page.file_data:
        call.result = ToolResult(True, page.file_data["content"].rstrip("\n"))
        if page.next_offset:
            call.notices.append(f"There is more. Continue with offset={page.next_offset}.")
    return page


def _page(text: str, offset: int, limit: int) -> ReadResult:
    rows = lines.split(text)
    if not rows or limit <= 0:
        nothing_asked = bool(rows)
        return ReadResult(
            None, {"content": "", "encoding": "utf-8"}, no_lines_requested=nothing_asked
        )
    if offset >= len(rows):
        raise errors.InvalidInputError(
            f"offset {offset} is past the end: it has {len(rows)} lines."
        )
    end = min(offset + limit, len(rows))
    last_break = "\n" if end < len(rows) or text.endswith("\n") else ""
    return ReadResult(
        file_data={"content": "\n".join(rows[offset:end]) + last_break, "encoding": "utf-8"},
        total_lines=len(rows),
        start_line=offset + 1,
        end_line=end,
        next_offset=end if end < len(rows) else None,
    )


def _as_bytes(content: bytes) -> ReadResult:
    encoded = base64.b64encode(content).decode()
    return ReadResult(file_data={"content": encoded, "encoding": "base64"})

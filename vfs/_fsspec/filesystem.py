"""The fsspec filesystem. Its blocking methods do the work, and its coroutines call them."""

import hashlib
import json
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from datetime import datetime
from glob import has_magic
from typing import Any

from fsspec.asyn import AsyncFileSystem, get_loop
from fsspec.callbacks import DEFAULT_CALLBACK
from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from vfs._base import clock, paths
from vfs._base.paths import PathLike
from vfs._base.threads import in_worker
from vfs._files.draft import Draft
from vfs._files.session import Session, warn_of
from vfs._files.trees import as_file, as_folder, not_found
from vfs._fsspec import expansion, open_modes, progress, serialization, transfers
from vfs._fsspec.expansion import Named, TreeSource, strip_protocol
from vfs._fsspec.files import AsyncFile, TextFile, parse_mode
from vfs._fsspec.transaction import TransactionBlock
from vfs._history import versions
from vfs.errors import InvalidInputError, InvalidPathError, LimitError, NotFoundError
from vfs.store import EXECUTABLE, NO_CONTENT, WHOLE, Entry
from vfs.store._operation import one_operation

Info = dict[str, Any]


def _coroutine_for(name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
    async def method(self: "FileSystem", *args: Any, **kwargs: Any) -> Any:
        kwargs.pop("batch_size", None)
        return await in_worker(getattr(self, name), *args, **kwargs)

    method.__name__ = f"_{name}"
    return method


class FileSystem(AsyncFileSystem):  # type: ignore[misc]
    """A workspace's files. Takes the arguments of `vfs.connect`.

    With `conversation` it acts as the agent, under its rules; without, as a person. Methods that
    change something take `reason=`, and `open` and `cat_file` take `version=`. `pipe_file`, `open`
    and `rm` take `if_version=`, and then fail unless the file is still at that version.
    """

    protocol = "vfs"
    root_marker = "/"
    cachable = False
    mirror_sync_methods = False

    def __init__(
        self,
        store: object = None,
        *,
        conversation: str | None = None,
        asynchronous: bool = False,
        loop: Any = None,
        batch_size: int | None = None,
        **options: Any,
    ) -> None:
        AbstractFileSystem.__init__(self)  # the async base would start a thread that we never use
        self.asynchronous = asynchronous
        self.batch_size = batch_size
        self._loop = loop
        self._session = (
            store
            if isinstance(store, Session)
            else serialization.session_from(store, conversation, options)
        )

    # Identity

    @property
    def loop(self) -> Any:
        return self._loop or (None if self.asynchronous else get_loop())

    # fsspec assigns these two after construction, with any password still in them.
    storage_args = property(lambda self: (), lambda self, _: None)
    storage_options = property(
        lambda self: serialization.public_options(self._session), lambda self, _: None
    )

    @property
    def _fs_token(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()[:32]

    @property
    def fsid(self) -> str:
        return f"vfs_{self._fs_token}"

    def to_dict(self, *, include_password: bool = False) -> dict[str, Any]:
        return {"cls": "vfs:FileSystem", "protocol": "vfs", "args": [], **self.storage_options}

    def to_json(self, *, include_password: bool = False) -> str:
        return json.dumps(self.to_dict())

    def __reduce__(self) -> tuple[Any, ...]:
        """Unlike the JSON form, a pickle holds the password, which the worker needs."""
        return _unpickle, (self._session.settings.arguments, self._session.conversation)

    def __repr__(self) -> str:
        s = self._session.settings
        return f"<vfs.FileSystem {s.store.url} org={s.org!r} agent={s.agent!r} user={s.user!r}>"

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        return [strip_protocol(p) for p in path] if isinstance(path, list) else strip_protocol(path)

    # Looking

    def info(self, path: PathLike, **kwargs: Any) -> Info:
        _refuse_version(kwargs)
        path = strip_protocol(path)
        if (entry := self._session.view().stat(path)) is None:
            raise not_found(path)
        return _info(entry)

    def exists(self, path: PathLike, **kwargs: Any) -> bool:
        _refuse_version(kwargs)
        return self._type_of(path) is not None

    def isfile(self, path: PathLike) -> bool:
        return self._type_of(path) == "file"

    def isdir(self, path: PathLike) -> bool:
        return self._type_of(path) == "directory"

    def _type_of(self, path: PathLike) -> str | None:
        try:
            strip_protocol(path)
        except (InvalidPathError, LimitError):  # nothing can be at such a path
            return None
        try:
            return str(self.info(path)["type"])
        except NotFoundError:
            return None

    def modified(self, path: PathLike) -> datetime:
        return clock.to_datetime(round(self.info(path)["mtime"] * 1e6))

    def created(self, path: PathLike) -> datetime:
        """Return when the oldest kept version of this file was made, under any name."""
        path = strip_protocol(path)
        modified = self.modified(path)
        mount = self._session.mounts.find(path)
        if mount is None or not (log := mount.store.log(mount.space, mount.inner(path), limit=1)):
            return modified
        return clock.to_datetime(min(r.at for r in (log[0], *versions.ancestry(mount, log[0]))))

    def ls(self, path: PathLike, detail: bool = True, **kwargs: Any) -> list[Any]:
        _refuse_version(kwargs)
        entries = self._session.view().listing(strip_protocol(path))
        return [_info(entry) if detail else entry.path for entry in entries]

    def walk(
        self,
        path: PathLike,
        maxdepth: int | None = None,
        topdown: bool = True,
        on_error: Any = "omit",
        **kwargs: Any,
    ) -> Iterator[Any]:
        def handle(error: OSError) -> None:
            if on_error == "raise" or not isinstance(error, NotFoundError):
                raise error
            if callable(on_error):
                on_error(error)

        yield from super().walk(path, maxdepth, topdown, handle, **kwargs)

    def find(
        self,
        path: PathLike,
        maxdepth: int | None = None,
        withdirs: bool = False,
        detail: bool = False,
        **kwargs: Any,
    ) -> Any:
        _refuse_version(kwargs)
        path, view = strip_protocol(path), self._session.view()
        entries = [*filter(None, [view.stat(path)]), *expansion.below(view, path, maxdepth)]
        return _listed([entry for entry in entries if withdirs or not entry.is_folder], detail)

    def glob(self, path: PathLike, maxdepth: int | None = None, **kwargs: Any) -> Any:
        _refuse_version(kwargs)
        entries = expansion.glob(self._session.view(), path, maxdepth)
        entries = [e for e in entries if kwargs.get("withdirs", True) or not e.is_folder]
        return _listed(entries, kwargs.get("detail", False))

    def du(
        self,
        path: PathLike,
        total: bool = True,
        maxdepth: int | None = None,
        withdirs: bool = False,
        **kwargs: Any,
    ) -> Any:
        _refuse_version(kwargs)
        found = self.find(path, maxdepth, withdirs, detail=True)
        sizes = {name: info["size"] for name, info in found.items()}
        return sum(sizes.values()) if total else sizes

    def expand_path(
        self, path: Named, recursive: bool = False, maxdepth: int | None = None, **kwargs: Any
    ) -> list[str]:
        found = expansion.expand(TreeSource(self._session.view()), path, recursive, maxdepth)
        return [item.path for item in found]

    # Reading

    def cat_file(
        self,
        path: PathLike,
        start: int | None = None,
        end: int | None = None,
        version: int | None = None,
        **kwargs: Any,
    ) -> bytes:
        path = strip_protocol(path)
        if version is not None:
            return versions.content_at(self._session, path, version)[start:end]
        first, last = start or 0, WHOLE[1] if end is None else end
        if first < 0 or last < 0:
            return self.cat_file(path)[start:end]
        first, last = min(first, WHOLE[1]), min(last, WHOLE[1])
        found = self._session.fetch([path], (first, max(0, last - first)))
        return as_file(path, found.get(path)).content

    def cat(
        self, path: Named, recursive: bool = False, on_error: str = "raise", **kwargs: Any
    ) -> Any:
        """Several files of one space are read at one moment."""
        names = [strip_protocol(name) for name in expansion.each(path)]
        view = self._session.view()
        unsure = [name for name in names if recursive or has_magic(name)]
        literal = view.read(unsure, NO_CONTENT)
        patterns = {n for n in unsure if n not in literal or (recursive and literal[n].is_folder)}
        if expansion.is_one(path) and not patterns:
            return self.cat_file(names[0], **kwargs)
        expanded = expansion.expand(TreeSource(view), list(patterns), recursive, None)
        wanted = {*(set(names) - patterns), *(item.path for item in expanded if not item.is_folder)}
        found = {} if kwargs else self._session.fetch(wanted)
        out: dict[str, bytes | Exception] = {}
        for name in sorted(wanted):
            try:
                entry = found.get(name)
                out[name] = (
                    self.cat_file(name, **kwargs) if kwargs else as_file(name, entry).content
                )
            except (NotFoundError, IsADirectoryError) as error:
                if on_error == "raise":
                    raise
                if on_error == "return":
                    out[name] = error
        return out

    @one_operation
    def open(
        self,
        path: PathLike,
        mode: str = "rb",
        block_size: int | None = None,
        cache_options: Any = None,
        compression: str | None = None,
        *,
        version: int | None = None,
        if_version: int | None = None,
        reason: str | None = None,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
        **kwargs: Any,
    ) -> Any:
        if not (is_binary := parse_mode(mode)[2]):
            "".encode(encoding := encoding or "utf-8")  # fail before there is a file to discard
        file = open_modes.open_file(
            self._session,
            strip_protocol(path),
            mode,
            version=version,
            if_version=if_version,
            reason=reason,
            compression=compression,
        )
        file.fs = self
        file.autocommit = kwargs.get("autocommit", True)
        return file if is_binary else TextFile(file, encoding, errors, newline)

    def _open(self, path: PathLike, mode: str = "rb", **kwargs: Any) -> Any:
        if mode == "rb" and kwargs.get("cache_type") == "none":
            # blockcache:: asks for this, and then gives the file its own cache to read through.
            _refuse_version(kwargs)
            return AbstractBufferedFile(self, strip_protocol(path), mode, **kwargs)
        return self.open(path, mode, **kwargs)

    async def open_async(self, path: PathLike, mode: str = "rb", **kwargs: Any) -> AsyncFile:
        return AsyncFile(await in_worker(self.open, path, mode, **kwargs))

    def get(
        self,
        rpath: Named,
        lpath: Named,
        recursive: bool = False,
        callback: Any = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **kwargs: Any,
    ) -> None:
        _refuse_version(kwargs)
        pairs = transfers.pairs_out_of(self._session.view(), rpath, lpath, recursive, maxdepth)
        transfers.download(self._session, pairs, progress.by_file(callback, len(pairs)))

    def get_file(
        self,
        rpath: PathLike,
        lpath: Any = None,
        callback: Any = DEFAULT_CALLBACK,
        outfile: Any = None,
        **kwargs: Any,
    ) -> None:
        if outfile is not None or hasattr(lpath, "write"):
            content = self.cat_file(rpath, **kwargs)
            (lpath if outfile is None else outfile).write(content)
            progress.in_bytes(callback, len(content))
        else:
            _refuse_version(kwargs)
            pairs = transfers.pairs_out_of(self._session.view(), [rpath], [lpath], False, None)
            transfers.download(self._session, pairs, progress.by_byte(callback))

    # Changing

    def _change(self, plan: Callable[[Draft], object], kwargs: Mapping[str, Any]) -> None:
        _refuse_version(kwargs)
        warn_of(self._session.change(plan, kwargs.get("reason")))

    def pipe_file(
        self,
        path: PathLike,
        value: Any,
        mode: str = "overwrite",
        *,
        if_version: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.pipe({path: value}, mode=mode, if_version=if_version, **kwargs)

    def pipe(
        self,
        path: Any,
        value: Any = None,
        mode: str = "overwrite",
        *,
        if_version: int | None = None,
        **kwargs: Any,
    ) -> None:
        if mode not in ("overwrite", "create", "append"):
            raise InvalidInputError(f"mode is 'overwrite', 'create' or 'append', not {mode!r}.")
        given = path if isinstance(path, Mapping) else {path: value}
        contents = {strip_protocol(name): _as_bytes(data) for name, data in given.items()}

        def plan(draft: Draft) -> None:
            draft.load_for_writing(contents)
            _expect(draft, list(contents), if_version)
            for name, content in contents.items():
                if mode == "append":
                    draft.append(name, content)
                else:
                    self._session.replace(draft, name, content, exclusive=mode == "create")

        self._change(plan, kwargs)

    def touch(self, path: PathLike, truncate: bool = False, **kwargs: Any) -> None:
        """Unlike fsspec's default, this keeps the content unless told to truncate."""
        name = strip_protocol(path)
        if truncate:
            self.pipe_file(name, b"", **kwargs)
        else:
            self._change(lambda draft: draft.touch(name), kwargs)

    def mkdir(self, path: PathLike, create_parents: bool = True, **kwargs: Any) -> None:
        name = strip_protocol(path)

        def plan(draft: Draft) -> None:
            if not create_parents:
                as_folder(paths.parent(name), draft.entry(paths.parent(name)))
            draft.mkdir(name, exist_ok=False)

        self._change(plan, kwargs)

    def makedirs(self, path: PathLike, exist_ok: bool = False, **kwargs: Any) -> None:
        self._change(lambda draft: draft.mkdir(strip_protocol(path), exist_ok=exist_ok), kwargs)

    def rmdir(self, path: PathLike, **kwargs: Any) -> None:
        self._change(lambda draft: draft.rmdir(strip_protocol(path)), kwargs)

    def rm_file(self, path: PathLike, *, if_version: int | None = None, **kwargs: Any) -> None:
        name = strip_protocol(path)

        def plan(draft: Draft) -> None:
            _expect(draft, name, if_version)
            draft.remove(draft.file(name).path)

        self._change(plan, kwargs)

    def rm(
        self,
        path: Named,
        recursive: bool = False,
        maxdepth: int | None = None,
        *,
        if_version: int | None = None,
        **kwargs: Any,
    ) -> None:
        def plan(draft: Draft) -> None:
            _expect(draft, path, if_version)
            transfers.remove(draft, path, recursive, maxdepth)

        self._change(plan, kwargs)

    def cp_file(self, path1: PathLike, path2: PathLike, **kwargs: Any) -> None:
        self.copy([path1], [path2], **kwargs)

    def copy(
        self,
        path1: Named,
        path2: Named,
        recursive: bool = False,
        maxdepth: int | None = None,
        on_error: str | None = None,
        **kwargs: Any,
    ) -> None:
        def plan(draft: Draft) -> None:
            source = TreeSource(draft.view)
            sources, targets = path1, path2
            if on_error == "ignore" or (on_error is None and recursive):
                sources, targets = expansion.without_missing(source, path1, path2)
                if not sources and on_error is None and expansion.is_one(path2):
                    sources = path1  # as in fsspec, it is an error if there is nothing to copy
            pairs = transfers.pairs_into(draft.view, source, sources, targets, recursive, maxdepth)
            transfers.copy(self._session, draft, pairs)

        self._change(plan, kwargs)

    def mv(
        self,
        path1: Named,
        path2: Named,
        recursive: bool = False,
        maxdepth: int | None = None,
        **kwargs: Any,
    ) -> None:
        self._change(
            lambda draft: transfers.move(self._session, draft, path1, path2, maxdepth), kwargs
        )

    def put(
        self,
        lpath: Named,
        rpath: Named,
        recursive: bool = False,
        callback: Any = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **kwargs: Any,
    ) -> None:
        view, local = self._session.view(), transfers.LocalSource()
        pairs = transfers.pairs_into(view, local, lpath, rpath, recursive, maxdepth)
        self._upload(pairs, progress.by_file(callback, len(pairs)), kwargs)

    def _upload(
        self, pairs: transfers.Pairs, report: progress.Report, kwargs: Mapping[str, Any]
    ) -> None:
        _refuse_version(kwargs)
        if (mode := kwargs.get("mode", "overwrite")) == "append":
            raise InvalidInputError("put cannot append. Use pipe_file with mode='append'.")
        transfers.upload(self._session, pairs, report, kwargs.get("reason"), mode)

    def put_file(
        self,
        lpath: PathLike,
        rpath: PathLike,
        callback: Any = DEFAULT_CALLBACK,
        mode: str = "overwrite",
        **kwargs: Any,
    ) -> None:
        view, local = self._session.view(), transfers.LocalSource()
        pairs = transfers.pairs_into(view, local, [lpath], [rpath], False, None)
        self._upload(pairs, progress.by_byte(callback), {**kwargs, "mode": mode})

    @property
    def transaction(self) -> TransactionBlock:
        return TransactionBlock(self._session)

    def start_transaction(self) -> TransactionBlock:
        block = self.transaction
        block.start()
        return block

    def end_transaction(self) -> None:
        self.transaction.complete()

    async def _walk(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        steps = self.walk(*args, **kwargs)
        while step := await in_worker(next, steps, None):
            yield step

    _mv_file = _coroutine_for("mv")


_AWAITABLE = """
    cat cat_file cat_ranges copy cp_file du exists expand_path find get get_file glob info isdir
    isfile ls makedirs mkdir modified mv pipe pipe_file put put_file rm rm_file rmdir size sizes
    read_text touch write_text"""
for _name in _AWAITABLE.split():
    setattr(FileSystem, _name, one_operation(getattr(FileSystem, _name)))
    setattr(FileSystem, f"_{_name}", _coroutine_for(_name))


def _refuse_version(kwargs: Mapping[str, Any]) -> None:
    if kwargs.get("version") is not None:
        raise InvalidInputError("Only open, cat and cat_file take a version.")
    if kwargs.get("if_version") is not None:
        raise InvalidInputError("Only pipe_file, open and rm take if_version.")


def _expect(draft: Draft, named: Named, version: int | None) -> None:
    if version is None:
        return
    if len(names := expansion.each(named)) != 1:
        raise InvalidInputError("if_version is for one file. For several, use a transaction.")
    draft.expect(strip_protocol(names[0]), version)


def _unpickle(arguments: dict[str, Any], conversation: str | None) -> FileSystem:
    return FileSystem(conversation=conversation, **arguments)


def _info(entry: Entry) -> Info:
    return {
        "name": entry.path,
        "size": entry.size,
        "type": "directory" if entry.is_folder else "file",
        "version": entry.version,
        "mtime": entry.at / 1e6,
        "actor": entry.actor,
        "executable": entry.kind == EXECUTABLE,
    }


def _listed(entries: list[Entry], detail: bool) -> Any:
    return {e.path: _info(e) for e in entries} if detail else [e.path for e in entries]


def _as_bytes(value: Any) -> bytes:
    try:
        return value if isinstance(value, bytes) else memoryview(value).tobytes()
    except TypeError:
        raise InvalidInputError(
            f"Content is bytes, not {type(value).__name__}. For text, use write_text."
        ) from None

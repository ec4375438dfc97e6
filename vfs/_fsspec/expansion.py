"""fsspec's way of naming many paths: globs, recursion, and pairing sources with targets.

It differs from fsspec's own in one way: a name that exists is never taken as a pattern.
"""

import os
from collections.abc import Sequence
from glob import has_magic
from typing import NamedTuple, Protocol

from fsspec.utils import other_paths

from vfs._base import paths
from vfs._base.globs import compile_glob
from vfs._files.trees import Hint, Tree, not_found
from vfs.errors import InvalidInputError
from vfs.store import Entry

Named = paths.PathLike | Sequence[paths.PathLike]


def strip_protocol(path: paths.PathLike) -> str:
    if isinstance(path, str):
        path = path.removeprefix("vfs://").removeprefix("vfs::")
    return paths.normalize(path)


def is_one(named: Named) -> bool:
    return not isinstance(named, list | tuple | set)


def each(named: Named) -> list[paths.PathLike]:
    return [named] if is_one(named) else list(named)  # type: ignore[arg-type,list-item]


def ends_in_slash(path: paths.PathLike) -> bool:
    return os.fspath(path).endswith(("/", "\\"))


def check_depth(maxdepth: int | None) -> None:
    if maxdepth is not None and maxdepth < 1:
        raise InvalidInputError("maxdepth must be at least 1.")


def below(tree: Tree, folder: str, maxdepth: int | None) -> list[Entry]:
    check_depth(maxdepth)
    entries = tree.scan(folder, recursive=maxdepth != 1)
    if maxdepth is None:
        return list(entries)
    return [entry for entry in entries if paths.depth(entry.path) <= paths.depth(folder) + maxdepth]


def glob(tree: Tree, raw: paths.PathLike, maxdepth: int | None) -> list[Entry]:
    """Patterns are anchored and have no braces. A final slash keeps only folders."""
    check_depth(maxdepth)
    pattern = strip_protocol(raw)
    found = tree.stat(pattern)
    entries = [found] if found else _matching(tree, pattern, maxdepth) if has_magic(pattern) else []
    return [entry for entry in entries if entry.is_folder or not ends_in_slash(raw)]


def _matching(tree: Tree, pattern: str, maxdepth: int | None) -> list[Entry]:
    compiled = compile_glob(pattern, braces=False)
    deepest = compiled.depth
    if deepest is None and maxdepth is not None:
        deepest = pattern[: pattern.index("**")].count("/") - 1 + maxdepth
    recursive = deepest != paths.depth(compiled.folder) + 1
    # "folder/**" takes in the folder too.
    stem = pattern.removesuffix("/**") if pattern.endswith("/**") else ""
    itself = compile_glob(stem, braces=False) if stem else None
    entries = list(
        tree.scan(compiled.folder, recursive=recursive, hint=Hint(compiled.literal, compiled.name))
    )
    if stem == compiled.folder and (top := tree.stat(stem)):
        entries.insert(0, top)
    return [
        entry
        for entry in entries
        if (deepest is None or paths.depth(entry.path) <= deepest)
        and (
            compiled.matches(entry.path)
            or (itself and entry.is_folder and itself.matches(entry.path))
        )
    ]


class Found(NamedTuple):
    path: str
    is_folder: bool


class PathSource(Protocol):
    """The side of a transfer that files come from."""

    def normalize(self, path: paths.PathLike) -> str: ...

    def stat(self, path: str) -> Found | None: ...

    def glob(self, pattern: str, maxdepth: int | None) -> list[Found]: ...

    def below(self, folder: str, maxdepth: int | None) -> list[Found]: ...


class TreeSource:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def normalize(self, path: paths.PathLike) -> str:
        return strip_protocol(path)

    def stat(self, path: str) -> Found | None:
        entry = self._tree.stat(path)
        return Found(path, entry.is_folder) if entry else None

    def glob(self, pattern: str, maxdepth: int | None) -> list[Found]:
        return [Found(e.path, e.is_folder) for e in _matching(self._tree, pattern, maxdepth)]

    def below(self, folder: str, maxdepth: int | None) -> list[Found]:
        return [Found(e.path, e.is_folder) for e in below(self._tree, folder, maxdepth)]


def expand(source: PathSource, named: Named, recursive: bool, maxdepth: int | None) -> list[Found]:
    """Return all that the names and patterns stand for. Each must stand for something."""
    check_depth(maxdepth)
    found: set[Found] = set()
    for path in map(source.normalize, each(named)):
        literal = source.stat(path)
        tops = [literal] if literal else source.glob(path, maxdepth) if has_magic(path) else []
        if not tops:
            raise not_found(path)
        found.update(tops)
        depth = maxdepth if literal or maxdepth is None else maxdepth - 1
        if recursive and depth != 0:
            found.update(f for top in tops if top.is_folder for f in source.below(top.path, depth))
    return sorted(found)


def pair(
    source: PathSource,
    named: Named,
    target: str | list[str],
    *,
    into_folder: bool,
    recursive: bool,
    maxdepth: int | None,
) -> list[tuple[Found, str]]:
    """Give each source its target, as `cp` would."""
    if not is_one(named) and not isinstance(target, list):
        return [
            each_pair
            for name in each(named)
            for each_pair in pair(
                source, name, target, into_folder=True, recursive=recursive, maxdepth=maxdepth
            )
        ]
    if isinstance(target, list) and not is_one(named):
        names = [source.normalize(name) for name in each(named)]
        found = [source.stat(name) or _raise_not_found(name) for name in names]
    else:
        found = expand(source, named, recursive, maxdepth)
    if is_one(named) and (not recursive or maxdepth is not None):
        found = [item for item in found if not item.is_folder]
    if isinstance(target, list):
        if len(target) != len(found):
            raise InvalidInputError(f"There are {len(found)} sources for {len(target)} targets.")
        return list(zip(found, target, strict=True))

    (raw,) = each(named)
    top = source.stat(source.normalize(raw))
    if top is None:
        sources = [item.path for item in found]
        targets = other_paths(sources, target, exists=len(found) == 1) if found else []
        return list(zip(found, targets, strict=True))
    if into_folder and not (top.is_folder and ends_in_slash(raw)) and top.path != paths.ROOT:
        target = paths.prefix(target) + paths.name(top.path)
    return [(item, paths.rebase(item.path, top.path, target)) for item in found]


def without_missing(source: PathSource, named: Named, target: Named) -> tuple[Named, Named]:
    names = each(named)
    kept = [
        i
        for i, n in enumerate(map(source.normalize, names))
        if source.stat(n) or source.glob(n, None)
    ]
    if len(kept) == len(names):
        return named, target
    return [names[i] for i in kept], target if is_one(target) else [each(target)[i] for i in kept]


def _raise_not_found(path: str) -> Found:
    raise not_found(path)

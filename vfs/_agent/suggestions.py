"""What a wrong path was probably meant to be."""

from itertools import islice

from vfs._base import paths
from vfs._files.session import Session
from vfs._files.trees import Hint, Tree

_MOST = 3
_LIKENESS = 75  # percent
_SIBLINGS = 5000


def similar_paths(session: Session, path: str) -> list[str]:
    tree = session.view()
    if (moved := _moved_to(session, path)) and tree.stat(moved):
        return [moved]
    name = paths.name(path)
    elsewhere = (
        entry.path
        for entry in tree.scan(paths.ROOT, recursive=True, hint=Hint(name, name))
        if paths.name(entry.path) == name
    )
    found = dict.fromkeys([*_respellings(tree, path), *islice(elsewhere, _MOST)])
    return [other for other in found if other != path][:_MOST]


def _moved_to(session: Session, path: str) -> str | None:
    mount = session.mounts.find(path)
    if mount is None or (session.rules is not None and session.rules.hides(path)):
        return None
    last = mount.store.log(mount.space, mount.inner(path), limit=1)
    return mount.outer(last[0].other_path) if last and last[0].other_path else None


def _respellings(tree: Tree, path: str) -> list[str]:
    """Walk down from the root, taking the closest names at each level."""
    from rapidfuzz import fuzz, process

    def likeness(wanted: str, name: str, **_: object) -> float:
        stem = name.rpartition(".")[0] or name
        if len(start := wanted.rpartition(".")[0] or wanted) > 3 and stem.startswith(start):
            return max(_LIKENESS, fuzz.ratio(start, stem))
        return max(fuzz.ratio(wanted.rpartition(".")[0] or wanted, stem), fuzz.ratio(wanted, stem))

    found = [paths.ROOT]
    for segment in path.split("/")[1:]:
        folder = paths.prefix(found[0])
        if tree.stat(folder + segment) is not None:
            found = [folder + segment]
            continue
        names = [
            paths.name(e.path) for e in islice(tree.scan(found[0], recursive=False), _SIBLINGS)
        ]
        close = process.extract(
            segment, names, scorer=likeness, processor=str.casefold, score_cutoff=_LIKENESS
        )
        if not (found := [folder + name for name, *_ in close]):
            break
    return found

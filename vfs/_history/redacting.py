"""Erasing a text from the present and the past."""

from vfs._base import clock, paths
from vfs._files.mounts import Mounted
from vfs._files.session import Session
from vfs._files.trees import not_found
from vfs._review import records, upkeep
from vfs.store import Erasure


def redact(session: Session, path: str, erasure: Erasure) -> list[str]:
    """Return the paths that held the text, with it erased from them too."""
    settings = session.settings
    places = session.mounts.covering(path)
    if settings.has_scratch and path in (paths.ROOT, "/scratch"):
        scratch = Mounted("/scratch", settings.store, settings.private_space("scratch"), "allow")
        places.append((scratch, paths.ROOT))

    author = session.author("Redacted")
    found: list[str] = []
    for mount, inner in places:
        roots = _with_former_names(mount, inner)
        # Proposals first, so that approving one meanwhile cannot bring the text back.
        for record in upkeep.redact(mount, roots, erasure, author):
            if settings.may_see_details(mount.space, record.author):
                found += map(mount.outer, records.shown_paths(record))
        found += map(
            mount.outer, mount.store.redact(mount.space, roots, erasure, author, clock.now())
        )
    is_known = found or path in session.mounts.fixed or path == "/scratch"
    if not is_known and not any(m.store.log(m.space, inner, limit=1) for m, inner in places):
        raise not_found(path)
    for store in {mount.store for mount, _ in places}:
        store.scrub()
    return sorted(set(map(erasure.apply_to_text, found)))


def _with_former_names(mount: Mounted, root: str) -> set[str]:
    """History follows moves, so versions under earlier names are versions of these files too."""
    roots, todo = {root}, [] if root == paths.ROOT else [root]
    while todo:
        path = todo.pop()
        for recursive in (False, True):
            for revision in mount.store.log(mount.space, path, recursive=recursive):
                former = revision.other_path if revision.action == "move" else None
                if former and former not in roots and not paths.is_inside(former, root):
                    roots.add(former)
                    todo.append(former)
    return roots

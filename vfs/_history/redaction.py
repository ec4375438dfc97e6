"""Erasing a text from the present and the past."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from vfs._base import clock, paths
from vfs._documents import cache
from vfs._files.mounts import Mounted, MountTable
from vfs._files.session import Session
from vfs._files.trees import not_found
from vfs._history import case_variants, kept_documents, renames
from vfs._review import cleanup, storage
from vfs.errors import ConflictError
from vfs.store import Author, Erasure, Reach
from vfs.store._erasure import mark_for_any_case

_log = logging.getLogger("vfs")

_MOST_ROUNDS = 10


class Redaction(list[str]):
    """The paths that held the text. `other_spellings` are those that hold it in another case.

    `documents` still hold it, and only erasing them removes it. `unchecked` says, by path, why
    other documents could not be read to find out.
    """

    def __init__(
        self,
        erased: Iterable[str] = (),
        other_spellings: Iterable[str] = (),
        documents: Iterable[str] = (),
        unchecked: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(erased)
        self.other_spellings = list(other_spellings)
        self.documents = list(documents)
        self.unchecked = dict(unchecked or {})


def redact(session: Session, path: str, text: str, *, ignore_case: bool = False) -> Redaction:
    """Stores erase only exact texts, so to ignore case, each spelling that is found is erased."""
    session.refuse_in_transaction("redact")
    erasures = {text: Erasure(text)}
    places = _places(session, path)
    reaches: defaultdict[Mounted, set[Reach]] = defaultdict(set)
    numbers: dict[tuple[Mounted, str], int] = {}
    found: set[str] = set()

    def erase_once() -> bool:
        for mount, one in [*places, *_under_other_names(session.mounts, path)]:
            reaches[mount].add(one)
        if ignore_case:
            erasures.update({s: Erasure(s) for s in case_variants.find(session, reaches, text)})
        is_changed = False
        spared = kept_documents.of_custom_formats(session, reaches)
        for spelling, erasure in erasures.items():
            erasure._spared = spared
            if ignore_case:
                erasure.mark = mark_for_any_case(text)
            for mount, reach in reaches.items():
                # A proposal that lands late must get the name that its file got in the first round.
                erasure.number = numbers.setdefault((mount, spelling), _next_number(mount))
                is_changed |= _erase_from(session, mount, reach, erasure, found)
        return is_changed

    until_idle(erase_once, reaches, f"that text under {path}")
    is_known = found or path in session.mounts.fixed or path == "/scratch"
    if not is_known and not any(m.store.log(m.space, reach.path, limit=1) for m, reach in places):
        raise not_found(path)
    for erasure in erasures.values():
        found = set(map(erasure.apply_to_text, found))
    others = {} if ignore_case else case_variants.find(session, reaches, text)
    if others:
        _log.warning("Other spellings of the redacted text remain. Ignore case to erase them too.")
    documents, unchecked = kept_documents.holding(session, reaches, text)
    if documents:
        _log.warning("The redacted text remains in documents. Erase those files to remove it.")
    if unchecked:
        _log.warning("The redacted text may remain in documents that could not be read.")
    return Redaction(sorted(found), sorted(set().union(*others.values())), documents, unchecked)


def until_idle(erase_once: Callable[[], bool], reached: Collection[Mounted], what: str) -> None:
    """Erase until a round changes nothing, and then scrub the spaces that were reached.

    A proposal or an approval can land between the passes of a round, so the last must be idle.
    """
    is_idle = any(not erase_once() for _ in range(_MOST_ROUNDS))
    cache.forget()
    for store in {mount.store for mount in reached}:
        store.scrub([mount.space for mount in reached if mount.store is store])
    if not is_idle:
        raise ConflictError(
            f"Something keeps writing {what}. It was erased {_MOST_ROUNDS} times. "
            "Stop the writer, and try again."
        )


def erase_from_files(
    mount: Mounted, reach: Collection[Reach], erasure: Erasure, author: Author, found: set[str]
) -> bool:
    """Add the paths that changed to `found`, and say whether there were any."""
    held = {*map(mount.outer, mount.store.redact(mount.space, reach, erasure, author, clock.now()))}
    # A store that cannot refuse late writers may also name a file in which nothing changed.
    is_changed = bool(held if "epochs" in mount.store.features else held - found)
    found |= held
    return is_changed


def _erase_from(
    session: Session, mount: Mounted, reach: Collection[Reach], erasure: Erasure, found: set[str]
) -> bool:
    """Erase from a space's proposals and then from its files, and say whether any changed."""
    author = session.author("Redacted")
    records = cleanup.redact(mount, {each.path for each in reach}, erasure, author)
    for record in records:
        if session.settings.may_see_details(mount.space, record.author):
            found.update(map(mount.outer, storage.shown_paths(record)))
    here = erasure._after_records() if records else erasure
    return erase_from_files(mount, reach, here, author, found) or bool(records)


def _next_number(mount: Mounted) -> int:
    info = mount.store.describe(mount.space)
    return info.erasures + 1 if info else 1


def _places(session: Session, path: str) -> list[tuple[Mounted, Reach]]:
    settings = session.settings
    places = [(mount, Reach(inner)) for mount, inner in session.mounts.covering(path)]
    if settings.effective.has_scratch and path in (paths.ROOT, "/scratch"):
        scratch = Mounted("/scratch", settings.store, settings.private_space("scratch"), "allow")
        places.append((scratch, Reach(paths.ROOT)))
    return places


def _under_other_names(mounts: MountTable, top: str) -> Iterator[tuple[Mounted, Reach]]:
    """Yield the versions that files at or under `top` had before they came and after they left."""
    for mount, inner in mounts.covering(top) if top != paths.ROOT else ():
        for recursive in (False, True):
            for revision in mount.store.log(mount.space, inner, recursive=recursive):
                if not revision.leaves_file or revision.action not in ("create", "move"):
                    continue
                span = renames.span_of(mount, revision)
                for other in (*renames.backwards(mounts, span), *renames.onwards(mounts, span)):
                    if not paths.is_at_or_inside(other.path, top):
                        until = other.end.version if other.end else None
                        yield other.mount, Reach(other.first.path, other.first.version, until)

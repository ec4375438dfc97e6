"""Copying spaces between stores, commit for commit.

Each step leaves the target a whole, earlier state of the source, marked with where it came from.
That is all that resuming, copying only what is new and noticing divergence need.
"""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from vfs._operations.spaces import Progress, label
from vfs._operations.steps import Step, Summary
from vfs.errors import ConflictError, InvalidInputError, NotFoundError, StoreError
from vfs.store import Space, SpaceInfo, Store
from vfs.store._features import not_offered
from vfs.store._operation import one_operation
from vfs.store._polling import note_change

_STEP = 500  # commits in one transaction of the target, or more until the space is whole
_TRIES = 5


@dataclass
class MigrationReport:
    spaces: int = 0
    commits: int = 0  # copied in this run
    recopied: int = 0  # spaces copied afresh, because their history was erased or pruned since
    purged: int = 0  # spaces removed from the target, because the source purged them
    replaced: int = 0  # spaces that the target had changed or purged, and `replace` overwrote
    kept: int = 0  # spaces that only the target has, which `replace` leaves alone


class _Origin(NamedTuple):
    store: str
    version: int
    erasures: int
    verified: int  # through this version

    @classmethod
    def of_untouched(cls, info: SpaceInfo | None, store: str) -> "_Origin | None":
        """Return the mark on a copy from that store, if no one else has written to it since."""
        if not (info and info.origin):
            return None
        origin = cls(*json.loads(info.origin))
        return origin if origin[:3] == (store, info.version, info.erasures) else None


class Comparison:
    """How the spaces of two stores, or of one org in them, stand to each other."""

    def __init__(self, source: Store, target: Store, org: str | None) -> None:
        for store in (source, target):
            if "migration" not in store.features:
                raise not_offered(store, "migration")
        self.source_id = source_id = source.identity()[0]
        if source is target or (source.url, source_id) == (target.url, target.identity()[0]):
            raise InvalidInputError("The source and the target are the same store.")
        self.theirs = theirs = {info.space: info for info in target.spaces(org)}
        self.ours = ours = {info.space: info for info in source.spaces(org)}
        copies = {space for space, info in theirs.items() if _Origin.of_untouched(info, source_id)}
        if not ours and not copies:
            of_org = f" of the org {org!r}" if org else ""
            raise NotFoundError(f"{source.url} holds nothing{of_org}.")
        orgs = {space.org for space in ours}
        #: Where the target has changes or erasures that the source lacks.
        self.diverged = {
            space
            for space in {*ours, *copies, *(space for space in theirs if space.org in orgs)}
            if _has_diverged(source, target, ours.get(space), theirs.get(space), space in copies)
        }
        self.purged = copies - ours.keys() - self.diverged


def migrate(
    source: Store, target: Store, org: str | None, replace: bool, progress: Progress | None
) -> MigrationReport:
    if replace and org is None:
        raise InvalidInputError("Replacing works on one org at a time. Name the org.")
    found = Comparison(source, target, org)
    if found.diverged and not replace:
        raise _diverged(target, max(found.diverged, key=lambda s: (target.purged_at(s), s)))

    report = MigrationReport(spaces=len(found.ours), purged=len(found.purged))
    report.kept = len(found.diverged - found.ours.keys())
    for space in found.purged:
        target.purge(space, source.purged_at(space))
    if found.purged:
        target.scrub(found.purged)
    total, done = sum(info.version for info in found.ours.values()), 0
    for space, info in found.ours.items():
        for version in _Copier(source, target, found.source_id, space, replace, report).run():
            if progress is not None:
                progress(done + min(version, info.version), total)
        done += info.version
    note_change()
    return report


def _has_diverged(
    source: Store, target: Store, ours: SpaceInfo | None, theirs: SpaceInfo | None, is_copy: bool
) -> bool:
    """The target may lose only what the source purged, and never regain what it purged itself."""
    if theirs is None:
        if ours is None or not (purged_at := target.purged_at(ours.space)):
            return False
        first = next(source.export(ours.space, 0, ours.version), None)
        return first is not None and first.at <= purged_at
    was_purged = is_copy and source.purged_at(theirs.space) >= theirs.at
    return not was_purged and not _is_past_of(source, ours, theirs, is_copy)


def _is_past_of(source: Store, ours: SpaceInfo | None, theirs: SpaceInfo, is_copy: bool) -> bool:
    """Return whether the target's newest commit is one of the source's, going by its time."""
    if ours is None or theirs.erasures > ours.erasures or theirs.version > ours.version:
        return False
    if theirs.version == ours.version:
        return theirs.at == ours.at
    if piece := next(source.export(ours.space, theirs.version - 1, theirs.version), None):
        return piece.at == theirs.at
    is_pruned = theirs.version <= ours.pruned_through and theirs.at < ours.pruned_before
    return is_pruned and (is_copy or theirs.pruned_before == ours.pruned_before)


def _diverged(target: Store, space: Space) -> ConflictError:
    """It never advises the other direction, which would carry a mistaken purge into a backup."""
    problem, advice = "has changes or erasures that the source lacks", ""
    if space.org and target.purged_at(space):
        problem = "was purged there, and is not what the source has"
        advice = (
            f" To undo that purge, add --org {shlex.quote(space.org)} --replace, "
            "which says what it would overwrite and asks first."
        )
    return ConflictError(
        f"The target has diverged: its space {label(space)} {problem}. "
        f"To keep both as they are, migrate to an empty store.{advice}"
    )


class _ErasedError(Exception):
    """The source's history was rewritten, so what was read from it is out of date."""


@dataclass
class _Copier:
    source: Store
    target: Store
    source_id: str
    space: Space
    may_overwrite: bool
    report: MigrationReport

    def run(self) -> Iterator[int]:
        """Yield each version reached. An erasure at the source meanwhile means starting again."""
        for _ in range(_TRIES):
            purged_at = self.source.purged_at(self.space)
            if (ours := self.source.describe(self.space)) is None:
                self._carry_purge()
                return
            try:
                try:
                    yield from self._copy(ours, purged_at)
                except (StoreError, ConflictError):
                    self._stop_if_erased(ours, purged_at)
                    raise
                self._stop_if_erased(ours, purged_at)
            except _ErasedError:
                continue
            return
        raise ConflictError("The source's history keeps being erased. Run this again afterwards.")

    def _stop_if_erased(self, ours: SpaceInfo, purged_at: int) -> None:
        now = self.source.describe(self.space)
        if not now or now.erasures != ours.erasures:
            raise _ErasedError
        if self.source.purged_at(self.space) != purged_at:
            raise _ErasedError

    def _carry_purge(self) -> None:
        self.report.spaces -= 1
        if (theirs := self.target.describe(self.space)) is None:
            return
        is_copy = _Origin.of_untouched(theirs, self.source_id) is not None
        if _has_diverged(self.source, self.target, None, theirs, is_copy):
            raise _diverged(self.target, self.space)
        self.target.purge(self.space, self.source.purged_at(self.space))
        self.target.scrub([self.space])
        self.report.purged += 1

    def _copy(self, ours: SpaceInfo, purged_at: int) -> Iterator[int]:
        source, target, space = self.source, self.target, self.space
        theirs = target.describe(space)
        origin = _Origin.of_untouched(theirs, self.source_id)
        afresh = self._must_start_afresh(ours, theirs, origin is not None)
        onto = theirs.version if theirs else 0
        done = 0 if afresh else onto
        verified = origin.verified if origin and not afresh else 0
        sent = Summary(space)
        while done < ours.version:
            # Pruned history is no state to stop in, and a fresh copy must not set a backup back.
            least = min(max(done + _STEP, ours.pruned_through, onto), ours.version)
            with Step(source, ours, sent) as step:
                step.read(done, least)
                self._stop_if_erased(ours, purged_at)
                # Asked after reading, as these very commits may have raised the source's format.
                target.raise_format(source.stored_format())
                marked = self._marked(ours._replace(version=step.version, at=step.at), verified)
                target.ingest(marked, step.pieces(), None, onto=onto, replace=afresh)
            self.report.commits += step.commits
            onto, done, afresh = step.version, step.version, False
            yield done
        reads = source.read_counts(space)
        if verified < done or reads != target.read_counts(space):
            self._verify(verified, done, sent)
            # This run, or a killed one, may have replaced it.
            if theirs is not None and not verified:
                target.scrub([space])
            marked = self._marked(ours._replace(version=done), done)
            target.ingest(marked, [], reads, onto=done, replace=False)
        yield done

    def _must_start_afresh(self, ours: SpaceInfo, theirs: SpaceInfo | None, is_copy: bool) -> bool:
        if _has_diverged(self.source, self.target, ours, theirs, is_copy):
            if not self.may_overwrite:
                raise _diverged(self.target, self.space)
            self.report.replaced += 1
            return theirs is not None
        afresh = theirs is not None and not (
            theirs.erasures == ours.erasures and _is_past_of(self.source, ours, theirs, is_copy)
        )
        self.report.recopied += afresh
        return afresh

    def _marked(self, info: SpaceInfo, verified: int) -> SpaceInfo:
        origin = _Origin(self.source_id, info.version, info.erasures, verified)
        return info._replace(origin=json.dumps(origin))

    @one_operation
    def _verify(self, above: int, through: int, sent: Summary) -> None:
        """What the source has replaced since is compared with what it held when it was read."""
        ours, theirs = (
            Summary(self.space, store.export(self.space, above, through))
            for store in (self.source, self.target)
        )
        expected = ours.contents | sent.contents
        if ours.history() != theirs.history() or not expected.items() <= theirs.contents.items():
            raise StoreError(
                f"The copy of {label(self.space)} differs from its source. "
                "Run vfs verify on both stores."
            )

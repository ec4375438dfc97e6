"""One pass over memory's files and history, which every check shares.

A file is read only if it has changed since this process last examined it.
"""

import functools
import logging
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from vfs._audit import bloat, cross_file_checks, history_checks, old_secrets, spaces, text_checks
from vfs._audit.report import Audit, Finding, Holding
from vfs._audit.spaces import Examined
from vfs._base import clock
from vfs._base.caches import Cache
from vfs._cards import staleness
from vfs._cards.duplicates import Embed
from vfs._context import builder, summaries
from vfs._context.definition import is_index
from vfs._conversations import read_counts
from vfs._files.format_checks import kind_in
from vfs._files.heads import heads_of
from vfs._files.settings import Settings
from vfs._files.trees import MountedTree, read_files
from vfs._text import lines
from vfs._text.decoding import text_of
from vfs.errors import EmbeddingError
from vfs.formats._cards import Card, kind_by_folder
from vfs.formats._checks import check_kind
from vfs.formats._frontmatter import read_leniently
from vfs.formats._layers import in_layer
from vfs.formats._problems import errors_in
from vfs.formats._rule_files import is_rule_file
from vfs.store import Entry, Revision

_log = logging.getLogger("vfs.audit")

_HEAVY_READS = 5
# A file is called unused only once it has had its chance, in time or in reads of others.
_CHANCE = timedelta(days=14)
_CHANCE_READS = 20
_RECENT = timedelta(days=30)
_COMPARED = ("rule", "note", "knowledge", "skill", "subagent")  # the kinds that can be duplicates
# In memory, roughly.
_KEY_BYTES, _FINDING_BYTES = 4000, 500

_across_files: Cache[list[Finding]] = Cache(8 * 2**20)


def audit(settings: Settings, embed: Embed | None) -> Audit:
    read_counts.flush({mount.live.store for mount in settings.mounts})
    return _Auditor(settings).run(embed)


class _Auditor:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._mounts = settings, settings.mounts.of_memory()
        self._checks = settings.checks
        self._tree = MountedTree(self._mounts)
        heads = heads_of(list(self._mounts))
        self._spaces = {m: spaces.at_head(self._mounts, m, head) for m, head in heads.items()}
        entries = (each for space in self._spaces.values() for each in space.entries.items())
        self._entries = dict(sorted(entries, key=lambda each: each[0]))
        self._kind = functools.cache(self._kind_of)
        self._reads = {
            m.outer(c.path): c for m in self._mounts for c in m.store.read_counts(m.space)
        }
        self._last_read = max((count.at for count in self._reads.values()), default=0)
        self._is_busy = sum(count.reads for count in self._reads.values()) >= _CHANCE_READS
        changes = (change for space in self._spaces.values() for change in space.changes)
        self._changes = sorted(changes, key=lambda change: change[1].at)
        self._logs: dict[str, list[Revision]] = defaultdict(list)
        for path, revision in self._changes:
            self._logs[path].append(revision)

    def run(self, embed: Embed | None) -> Audit:
        files, state_cards = self._all_examined(), {}
        found: list[Finding] = []
        for file, examined in files:
            found += [*self._by_age(file, examined.card), *examined.findings]
            if examined.card and self._kind(file.path) == "state":
                state_cards[file.path] = examined.card
        found += [*self._across(files), *_similar_keys(state_cards, embed)]
        context = builder.context(self._settings, None)
        found += bloat.cut_indexes(context)
        in_history = {
            path: versions
            for mount, space in self._spaces.items()
            for path, versions in old_secrets.find(mount, space.changes, space.checked).items()
        }
        reported = {finding.path for finding in found if finding.kind == "secret"}
        found += (
            old_secrets.finding(path, in_history[path], is_deleted=path not in self._entries)
            for path in in_history.keys() - reported
        )
        report = Audit(
            found,
            self._inventory(context.costs),
            history_checks.growth(self._changes, self._settings.timezone),
        )
        report._old_secrets = in_history
        return report

    def _across(self, files: list[tuple[Entry, Examined]]) -> list[Finding]:
        """Return the broken links and the duplicates, which stay as they are until a commit."""
        mounts = self._settings.mounts
        key = mounts.key, frozenset(space.head for space in self._spaces.values())
        if (found := _across_files.get(key)) is None:
            links = cross_file_checks.Links(mounts, self._entries)
            duplicates = cross_file_checks.Duplicates()
            for file, examined in files:
                if examined.links:
                    links.add(file.path, examined.links)
                if examined.sketch:
                    duplicates.add(file.path, examined.sketch)
            found = [*links.findings(), *duplicates.findings()]
            _across_files.put(key, found, _KEY_BYTES + _FINDING_BYTES * len(found))
        return found

    def _all_examined(self) -> list[tuple[Entry, Examined]]:
        files = [entry for entry in self._entries.values() if not entry.is_folder]
        known = {
            path: its for s in self._spaces.values() for path, its in s.examined.copy().items()
        }
        known = {path: its for path, its in known.items() if its.basis == self._basis(path)}
        due = (file.path for file in files if file.path not in known)
        for file in read_files(self._tree, due, most=old_secrets.LARGEST_READ):
            space = self._spaces[self._mounts.require(file.path)]
            known[file.path] = space.examined[file.path] = self._examine(file)
        for mount, space in self._spaces.items():
            spaces.keep(self._mounts, mount, space)
        return [(file, known[file.path]) for file in files if file.path in known]

    def _basis(self, path: str) -> object:
        return self._is_heavy(path), self._checks.given if self._checks.covers(path) else None

    def _is_heavy(self, path: str) -> bool:
        is_steering = self._kind(path) in ("instructions", "state")  # it is in every context
        return is_steering or (path in self._reads and self._reads[path].reads >= _HEAVY_READS)

    def _examine(self, file: Entry) -> Examined:
        path, kind, is_cut = file.path, self._kind(file.path), len(file.content) < file.size
        found = [] if is_cut else [*self._invalid(file)]
        examined = Examined(self._basis(path), found, staleness.card_of(self._settings, file))
        if (written := text_of(file.content, is_cut=is_cut)) is None:
            return examined
        found += text_checks.secrets(path, text := lines.unify(written))
        may_grow = kind not in ("instructions", *_COMPARED)
        mount, log = self._mounts.require(path), self._logs.get(path, ())
        is_heavy = self._is_heavy(path)
        found += history_checks.findings(mount, file, log, is_heavy=is_heavy, may_grow=may_grow)
        if not summaries.is_prose(path):
            return examined
        found += _as_prose(file, kind, text)
        header = read_leniently(written)
        names = [*header.texts("aliases"), *header.texts("title")]
        return examined._replace(
            links=cross_file_checks.links_of(text, is_index=kind == "index", names=names),
            sketch=cross_file_checks.sketch_of(header.body) if kind in _COMPARED else None,
        )

    def _by_age(self, file: Entry, card: Card | None) -> Iterator[Finding]:
        kind, is_heavy = self._kind(file.path), self._is_heavy(file.path)
        if since := staleness.stale_since(self._settings, file.path, file.at, card):
            detail = (
                f"It was last changed or confirmed on {since}{', and is much used' * is_heavy}."
            )
            fix = "Check it, then update it, delete it or run vfs confirm."
            yield Finding("stale-in-use" if is_heavy else "stale", file.path, detail, fix)
        had_its_chance = file.at < clock.ago(_CHANCE) or (
            self._is_busy and file.at < self._last_read
        )
        # A harness loads these itself, or they are there to be found if ever they are needed.
        is_counted = kind not in ("tools", "subagent", "support", "event")
        if file.path not in self._reads and had_its_chance and is_counted:
            detail = "No agent has read it, found it or had it in its context."
            yield Finding(
                "unused", file.path, detail, "Give it a better description, or delete it."
            )

    def _invalid(self, file: Entry) -> Iterator[Finding]:
        problems = check_kind(
            kind_in(self._mounts, file.path), file.path, file.content, strict=False
        )
        problems += self._checks.run(file.path, file.content)
        for error in errors_in(problems)[:1]:
            detail = f"{error.field}: {error.message}" if error.field else error.message
            yield Finding(
                "invalid", file.path, detail, "Mend it with vfs edit, or restore it.", error.line
            )

    def _kind_of(self, path: str) -> str:
        kind = kind_in(self._mounts, path)
        if kind == "card":
            return kind_by_folder(path)
        if kind not in (None, "json"):
            return str(kind)
        if is_index(path):
            return "index"
        if is_rule_file(path):
            return "rule"
        inner = in_layer(path).lower()
        if inner.startswith(("/skills/", "/subagents/")) or inner == "/cards/tags.md":
            return "support"
        return "note" if summaries.is_prose(path) else "other"

    def _inventory(self, costs: dict[str, int]) -> list[Holding]:
        cutoff = clock.ago(_RECENT)
        totals: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0, 0, 0])
        for path, log in self._logs.items():
            entry = self._entries.get(path)
            size = entry.size if entry else 0
            then = next((r.size * r.leaves_file for r in reversed(log) if r.at < cutoff), 0)
            row = totals[self._mounts.require(path).path, self._kind(path)]
            for column, value in enumerate(
                (entry is not None, size, costs.get(path, 0), size - then)
            ):
                row[column] += value
        return [Holding(*group, *row) for group, row in sorted(totals.items()) if any(row)]


def _as_prose(file: Entry, kind: str, text: str) -> Iterator[Finding]:
    if kind == "instructions":
        yield from text_checks.over_budget(file.path, file.content)
    # In a procedure, "last week" rightly means the week before each time that it is followed.
    if kind in ("instructions", "rule", "note", "knowledge", "state", "event"):
        yield from text_checks.relative_dates(file.path, text, clock.to_datetime(file.at).date())


def _similar_keys(cards: dict[str, Card], embed: Embed | None) -> list[Finding]:
    try:
        return list(cross_file_checks.similar_keys(cards, embed))
    except EmbeddingError as error:
        _log.warning("Comparing keys without the embedder. %s", error)
        return _similar_keys(cards, None)

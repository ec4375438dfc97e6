"""Whether what was shown of a proposal is outdated, so that a list redoes only those that are.

Its warnings, its conflicts and the turns that led to it take many requests to work out, and most
commits change none of them. In doubt, it is outdated.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vfs._base import paths
from vfs._base.ids import as_segment
from vfs._files.heads import Since
from vfs._files.imported import imported_paths
from vfs._files.mounts import Mounted
from vfs._policy.storage import space_of
from vfs._review.review import Proposal
from vfs._review.triage import Summary
from vfs.formats._layers import layer_of
from vfs.store import Space, SpaceInfo, Store

_MOST_CHANGES = 200


class Basis(NamedTuple):
    """What a proposal was shown from."""

    summary: Summary
    heads: dict[Space, SpaceInfo]  # of its space, its transcripts and the policies
    rivals: list[str]  # the ids of all that wait for any of its files


class Present:
    """An inbox as it is now. Describe the spaces before reading anything that is shown."""

    def __init__(
        self, store: Store, spaces: Iterable[SpaceInfo], waiting: Sequence[Summary]
    ) -> None:
        self._store, self._heads = store, {info.space: info for info in spaces}
        self._by_path = defaultdict(list)
        for one in waiting:
            for path in one.paths:
                self._by_path[path].append(one)
        self._changed = functools.cache(self._changed_since)
        self._imported: dict[tuple[Space, str], frozenset[str]] = {}

    def basis(self, one: Summary) -> Basis:
        org, agent, user = (getattr(one.header.author, part) for part in ("org", "agent", "user"))
        policies = (space_of(org, None), space_of(org, agent))
        spaces = (one.space, Space("conversations", org, agent, user), *policies)
        heads = {space: self._heads[space] for space in spaces if space in self._heads}
        rivals = (other for path in one.paths for other in self._by_path[path])
        return Basis(one, heads, [other.id for other in rivals if other.space == one.space])

    def outdates(self, then: Basis, shown: Proposal, conversations: Iterable[str]) -> bool:
        """`conversations` are those whose turns were looked for."""
        now = self.basis(then.summary)
        if now.rivals != then.rivals or now.heads.keys() != then.heads.keys():
            return True
        names = [as_segment(id) for id in conversations]
        for space, head in then.heads.items():
            if head == now.heads[space]:
                continue
            if space.scope == "policy" or (changed := self._changed(head)) is None:
                return True
            if any(name in path for name in names for path in changed):
                return True
            if space == then.summary.space and changed and self._concerns(shown, changed):
                return True
        return False

    def _changed_since(self, then: SpaceInfo) -> set[str] | None:
        now = self._heads[then.space]
        if now.pruned_before != then.pruned_before:
            return None
        mount = Mounted(paths.ROOT, self._store, then.space, "allow")
        return Since(mount, then, most=_MOST_CHANGES).changed_paths(now)

    def _concerns(self, shown: Proposal, changed: set[str]) -> bool:
        """A warning, a move, a folder's deletion and an @import each depend on other files."""
        return bool(shown.warnings) or any(
            edit.origin
            or (edit.old and edit.old.is_folder)
            or (edit.new and b"@" in edit.new.content)
            or not changed.isdisjoint([edit.path, *paths.ancestors(edit.path)])
            or self._is_imported(shown, shown._mount.outer(edit.path))
            for edit in shown._record.edits
        )

    def _is_imported(self, shown: Proposal, path: str) -> bool:
        if (key := (shown._mount.space, layer_of(path))) not in self._imported:
            self._imported[key] = imported_paths(shown._session.mounts, key[1])
        return path in self._imported[key]

"""Spaces as an operator reaches them: whole, and with no workspace."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from vfs._base import paths
from vfs._files.mounts import Mounted, MountTable
from vfs._files.session import Session
from vfs._files.settings import Settings, login_name
from vfs.formats._checks import Check
from vfs.store import Author, Space, SpaceInfo, Store

#: Told how many steps are done, and how many there are.
Progress = Callable[[int, int], object]


class Operator(NamedTuple):
    store: Store
    actor: str | None
    named_checks: Mapping[str, Check] | None = None

    def author(self) -> Author:
        return Author(self.actor or login_name(), "", "", "")

    def session(self, space: Space, at: str = paths.ROOT, *, governed: bool = False) -> Session:
        """Open one whole space with no name reserved, under its owner's policy if `governed`."""
        org, agent = space.org or "default", space.agent or "default"
        settings = Settings(
            self.store, org=org, agent=agent, actor=self.actor, named_checks=self.named_checks
        )
        settings = settings if governed else settings.governed_as(None)
        return Session(settings, MountTable({paths.ROOT: None, at: whole(self.store, space, at)}))


def whole(store: Store, space: Space, at: str = paths.ROOT) -> Mounted:
    return Mounted(at, store, space, "allow")


def label(space: Space) -> str:
    return "/".join(filter(None, space))


def one_by_one(found: Sequence[SpaceInfo | Space], progress: Progress | None) -> Iterator[Space]:
    for done, each in enumerate(found, start=1):
        yield each if isinstance(each, Space) else each.space
        if progress is not None:
            progress(done, len(found))

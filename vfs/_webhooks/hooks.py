"""A webhook, and the record that holds it.

The record is in its org's space for the feed. So the feed leaves out what delivery writes, and
purging the org removes its webhooks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from vfs._base import clock, paths
from vfs._base.globs import compile_glob
from vfs._feed import cursors
from vfs._feed.events import Event
from vfs._files import records
from vfs._files.draft import Draft
from vfs._files.mounts import Mounted
from vfs._files.records import Record
from vfs._files.session import Session
from vfs.errors import ConflictError
from vfs.store import Store

FOLDER = "#webhook"

Status = Literal["active", "retrying", "expired", "copied"]


class ChangedError(ConflictError):
    """Another worker or the operator has changed the webhook since it was read."""


@dataclass(frozen=True, kw_only=True)
class Webhook:
    """Where events go, and how that is going. An empty filter lets everything through.

    One that is `expired` or `copied` delivers nothing until it is resumed. `problem` says why.
    """

    id: str
    url: str
    org: str | None
    types: list[str]
    agents: list[str]
    paths: list[str]
    status: Status
    problem: str | None
    retry_at: datetime | None


class StoredHook(NamedTuple):
    home: Mounted
    record: Record

    @property
    def id(self) -> str:
        return paths.name(self.record.key)

    @property
    def org(self) -> str | None:
        return self.home.space.org or None

    def status(self, store_id: str) -> Status:
        fields = self.record.fields
        if fields["store"] != store_id:
            return "copied"
        if fields["cursor"] is None:
            return "expired"
        return "retrying" if fields["failures"] else "active"

    def described(self, store_id: str) -> Webhook:
        fields, status = self.record.fields, self.status(store_id)
        resume = f"vfs webhook resume {self.id}"
        problems = {
            "retrying": fields["problem"],
            "expired": f"Events that it had not delivered are gone. To start from now: {resume}",
            "copied": f"It was migrated from another store. To deliver from this one: {resume}",
        }
        return Webhook(
            id=self.id,
            org=self.org,
            status=status,
            problem=problems.get(status),
            retry_at=clock.to_datetime(fields["retry_at"]) if status == "retrying" else None,
            **{name: fields[name] for name in ("url", "types", "agents", "paths")},
        )

    def wants(self, event: Event) -> bool:
        """Apply the filters. An erasure passes those on paths, and a purge those on agents too."""
        types, agents, globs = (self.record.fields[name] for name in ("types", "agents", "paths"))
        if types and not {event.type, event.type.partition(".")[0]} & {*types}:
            return False
        is_erasure = event.type == "erasure"
        if agents and event.agent not in agents and not (is_erasure and event.agent is None):
            return False
        return is_erasure or not globs or any(_covers(g, p) for g in globs for p in event.paths)

    def save(self, **fields: object) -> "StoredHook":
        """Change these fields, or raise `ChangedError` if the record changed since it was read."""
        record = self.record.with_fields(**fields)

        def plan(draft: Draft) -> None:
            if records.read(self.home, record.key).version != record.version:
                raise ChangedError("The webhook was changed meanwhile. Try again.")
            records.put(draft, self.home, record)

        outcome = Session.of_space(self.home).change_as(cursors.AUTHOR, plan)
        return self._replace(record=record._replace(version=outcome.versions[self.home.path]))

    def delete(self) -> None:
        def plan(draft: Draft) -> None:
            if version := records.read(self.home, self.record.key).version:
                records.delete(draft, self.home, self.record.key, version)

        Session.of_space(self.home).change_as(cursors.AUTHOR, plan)


def stored(store: Store, org: str | None) -> Iterator[StoredHook]:
    """Yield an org's webhooks, or with no org, all of them."""
    for head in store.spaces(org):
        if head.space.scope == cursors.SCOPE:
            home = cursors.home_of(store, head.space.org)
            for record in records.load(home, records.keys(home, FOLDER)):
                yield StoredHook(home, record)


def id_of(store: Store) -> str:
    """Migration leaves the target its own id, which is how a copied webhook is known."""
    return store.identity()[0] if "migration" in store.features else ""


def _covers(pattern: str, path: str) -> bool:
    """A pattern that matches a folder covers all that is in it."""
    glob = compile_glob(pattern)
    while not (is_match := glob.matches(path)) and path != paths.ROOT:
        path = paths.parent(path)
    return is_match

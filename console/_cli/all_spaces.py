"""The workspaces that a command with --all goes through."""

from collections.abc import Iterator
from typing import Any

import click

import vfs
from vfs._entrances.files import holds_memory
from vfs.console._cli.options import Globals
from vfs.console._cli.output import show
from vfs.errors import AccessDeniedError

all_option = click.option(
    "--all", "everywhere", is_flag=True, help="Every agent's: in the whole store, or in --org."
)


def each_space(given: Globals) -> Iterator[tuple[str, vfs.Workspace]]:
    """Yield each space that holds memory: its owner's name, and a workspace of it alone."""
    for space in (info.space for info in given.admin.spaces(given.named_org)):
        if holds_memory(space):
            point = f"/{space.scope}" if space.scope in ("user", "org") else "/"
            mounts = {"/": None, "/org": None, point: vfs.Mount(space)}
            owner = f"{space.scope} {'/'.join(filter(None, space[1:]))}"
            ownerless = given.org if given.app else "default"  # An app need not know "default".
            org, agent = space.org or ownerless, space.agent or given.agent
            if alone := _if_served(given, org=org, agent=agent, user=None, mounts=mounts):
                yield owner, vfs.Workspace(alone._settings.with_fixed_mounts())


def with_conversations(given: Globals, everywhere: bool) -> Iterator[vfs.Workspace]:
    """Yield the workspaces that have conversations. With no --user, they are every user's."""
    for info in given.admin.spaces(given.named_org if everywhere else given.org):
        space = info.space
        is_wanted = (everywhere or space.agent == given.agent) and given.user in (None, space.user)
        if space.scope == "conversations" and is_wanted:
            user = space.user or None
            if workspace := _if_served(given, org=space.org, agent=space.agent, user=user):
                yield workspace


def _if_served(given: Globals, **changes: Any) -> vfs.Workspace | None:
    """One tenant that the app refuses must not stop the work for the others."""
    try:
        return given.connect(**changes)
    except AccessDeniedError as error:
        show(f"warning: Skipped {changes['org']}/{changes['agent']}: {error}", err=True)
        return None

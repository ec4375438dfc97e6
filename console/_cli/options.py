"""What the commands share: the workspace that the global options name, and common options."""

import sys
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
from click.core import ParameterSource
from click.shell_completion import CompletionItem

import vfs
from vfs._entrances.basics import ages
from vfs._entrances.operations import Tenants, as_tag_name
from vfs.console._cli import apps, bindings
from vfs.console._cli.bindings import FolderBinding
from vfs.console._cli.output import confirm, show
from vfs.store import Store

STALE_AFTER = "90d"

_IDENTITY = ("org", "agent", "user")

#: Commands that would call a mistyped store healthy.
_NEED_A_STORE = {"status", "verify", "webhook run"}
#: Commands that only read or change what is there already, and so have no cause to create a store.
_CREATE_NOTHING = {
    *"ls tree cat glob grep search reindex get mv rm log diff blame restore revert redact".split(),
    *"review check export context conversations audit why confirm compact consolidate".split(),
    *"erase spaces clone purge gc sql export-user".split(),
    *(f"policy {name}" for name in ("get", "explain", "log", "remove")),
    *("merge", "tag set", "tag delete", "tag log"),
    "token list",
    "token revoke",
    *(f"webhook {name}" for name in ("list", "remove", "resume")),
}


@dataclass
class Globals:
    store: str | None
    org: str
    agent: str
    user: str | None
    actor: str | None
    embedder: str | None
    timezone: str | None
    stale_after: timedelta
    no_cards: bool
    yolo: bool
    as_json: bool
    app: str | None = None
    at: datetime | str | None = None
    no_binding: bool = False
    telemetry: bool = False
    binding: FolderBinding | None = None
    bound: dict[str, str] = field(default_factory=dict)  # the options that the binding gave

    def find_binding(self) -> FolderBinding | None:
        return None if self.no_binding else bindings.nearest()

    def follow(
        self, binding: FolderBinding | None, context: click.Context, *, only_store: bool = False
    ) -> None:
        """Take from a binding the options that no flag or variable named."""
        if binding is None:
            return
        root = context.find_root()
        named = {
            name: getattr(self, name)
            for name in ("store", "app", *_IDENTITY)
            if root.get_parameter_source(name) is not ParameterSource.DEFAULT
        }
        self.binding = binding
        for name, value in binding.settings_beside(named).items():
            if not (only_store and name in _IDENTITY):
                self.bound[name] = value
                setattr(self, name, value)

    @cached_property
    def ws(self) -> vfs.Workspace:
        return self.connect()

    @cached_property
    def live(self) -> vfs.Workspace:
        """The workspace on the live files, even if the app pins it."""
        return self.connect(at=None)

    @property
    def source(self) -> Any:
        """What a server finds its tenants' workspaces through: the app, or else the workspace."""
        if (tenants := self.tenants) is None:
            return self.ws
        if self.at is None:
            return tenants.source

        @wraps(tenants.source)  # type: ignore[arg-type]
        def pinned(**identity: str | None) -> vfs.Workspace:
            return tenants.workspace(**identity).at(self.at)

        return pinned

    def check_at(self) -> None:
        """Fail now, and not in a server's first call, if the tag or moment cannot be shown."""
        if self.at is not None:
            self.ws.fs.ls("/")

    def keep_to_live_files(self) -> None:
        """Refuse --at, and ignore VFS_AT, which may be set for other commands."""
        if _is_typed("at"):
            command = click.get_current_context().command_path
            raise click.UsageError(f"The global --at does not apply to {command} as it was given.")
        self.at = None

    @cached_property
    def tenants(self) -> Tenants | None:
        """What --app names. It sets all that is not identity, so flags for that are refused."""
        if self.app is None:
            return None
        for name in filter(_is_typed, ("embedder", "timezone", "stale_after", "no_cards", "yolo")):
            flag = name.replace("_", "-")
            raise click.UsageError(f"With --app, your function decides that. Drop --{flag}.")
        return apps.load(self.app)

    def connect(self, **changes: Any) -> vfs.Workspace:
        if self.at is not None:
            changes.setdefault("at", self.at)
        if self.tenants is not None:
            parts = {part: changes.pop(part, getattr(self, part)) for part in _IDENTITY}
            found = self.tenants.workspace(**parts)
            actor = {"actor": self.actor} if self.actor else {}
            is_missing = found.store is self._named_store is not self._store
            stand_in = {"store": self._store} if is_missing else {}
            return self.tenants.for_person(found, **actor, **stand_in, **changes)
        same = ("org", "agent", "user", "actor", "embedder", "timezone", "stale_after")
        options = {name: getattr(self, name) for name in same} | changes
        return vfs.connect(self._store, review=not self.yolo, cards=not self.no_cards, **options)

    @property
    def named_org(self) -> str | None:
        """Commands that span the store keep to one org only if one was named."""
        return None if is_defaulted("org") else self.org

    @cached_property
    def admin(self) -> vfs.Admin:
        if self.tenants is not None:
            return self.tenants.admin(self._store, self.actor)
        return vfs.admin(self._store, actor=self.actor)

    @cached_property
    def _named_store(self) -> Store:
        if self.tenants is None:
            return vfs.admin(self.store).store
        store = self.tenants.workspace(org=self.org, agent=self.agent, user=self.user).store
        if _is_typed("store") and vfs.admin(self.store).store.url != store.url:
            raise click.UsageError(f"The app's store is {store.url}. Drop --store.")
        return store

    @cached_property
    def _store(self) -> Store:
        """The store that was named, or a temporary empty one if this command may not create it."""
        store, names = self._named_store, command_names()
        only_reads = names & (_NEED_A_STORE | _CREATE_NOTHING) or names in ({"policy"}, {"tag"})
        if not only_reads or store.is_set_up():
            return store
        problem = f"There is no store at {store.url}. Check --store, or create it with vfs init."
        if names & _NEED_A_STORE:
            raise click.ClickException(problem)
        show(f"warning: {problem}", err=True)
        return _empty_store()


def _empty_store() -> Store:
    """Return a store that is deleted when the command ends."""
    root = click.get_current_context().find_root()
    folder = root.with_resource(TemporaryDirectory(prefix="vfs-"))
    return root.with_resource(closing(vfs.admin(Path(folder, "empty.db")).store))


def command_names() -> set[str]:
    """Return the running command's name, and its group's: "token list" and "token"."""
    context, words = click.get_current_context(silent=True), list[str]()
    while context is not None and context.parent is not None:
        words.insert(0, str(context.command.name))
        context = context.parent
    return {" ".join(words[: count + 1]) for count in range(len(words))}


def covers_all() -> bool:
    """Return whether the running command, or its group, was given --all."""
    context = click.get_current_context()
    return any(one.params.get("everywhere") for one in (context, context.parent) if one)


def is_defaulted(global_option: str) -> bool:
    root = click.get_current_context().find_root()
    return root.get_parameter_source(global_option) is ParameterSource.DEFAULT


def _is_typed(global_option: str) -> bool:
    context = click.get_current_context(silent=True)  # There is none while a shell completes.
    source = context and context.find_root().get_parameter_source(global_option)
    return source is ParameterSource.COMMANDLINE


def refuse_if_typed(name: str, why: str) -> None:
    """Refuse an option that would be ignored. Its variable may be set for other commands."""
    if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE:
        raise click.UsageError(why)


def _or_global(context: click.Context, _: click.Parameter, given: bool) -> bool:
    return given or bool(context.find_root().params.get("as_json"))


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_or_global, help="Print JSON."
)
reason_option = click.option("-m", "--reason", help="Why, for the history.")
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
budget_option = click.option("--budget", type=int, help="Most tokens of context [8000].")
prompts_option = click.option(
    "--prompts",
    type=click.Path(path_type=Path),
    envvar="VFS_PROMPTS",
    show_envvar=True,
    help="A folder of your own prompt files.",
)
recursive_option = click.option("-r", "--recursive", is_flag=True, help="Take folders whole.")


def conversation_option(text: str) -> Callable[[Any], Any]:
    return click.option(
        "--conversation", envvar="VFS_CONVERSATION", show_envvar=True, metavar="ID", help=text
    )


class WorkspacePath(click.ParamType):  # type: ignore[type-arg]
    """Text that the shell completes from the workspace."""

    name = "path"

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        folder = incomplete.rpartition("/")[0]
        try:
            given = Globals(**ctx.find_root().params)
            given.follow(given.find_binding(), ctx)
            ws = given.ws
            entries = ws.fs.ls(folder) if ws.store.is_set_up() else []
        except (vfs.VfsError, click.ClickException):
            return []
        names = (e["name"] + "/" * (e["type"] == "directory") for e in entries)
        typed = (name if incomplete.startswith("/") else name[1:] for name in names)
        return [CompletionItem(name) for name in typed if name.startswith(incomplete)]


PATH = WorkspacePath()


def age(text: Any) -> timedelta:
    """Parse an age such as 30m, 12h, 7d or 2w."""
    try:
        return ages.parse(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


class TagOrMoment(click.ParamType):  # type: ignore[type-arg]
    """A tag, a time or an age, and for some commands, a version."""

    name = "when"

    def __init__(self, *, or_version: bool = False) -> None:
        self._or_version = or_version

    def convert(self, value: Any, param: Any, ctx: Any) -> int | datetime | str:
        if not isinstance(value, str):
            return value  # type: ignore[no-any-return]
        if self._or_version and value.isdecimal():
            return int(value)
        with suppress(ValueError):
            return datetime.fromisoformat(value)
        with suppress(ValueError, OverflowError):
            return datetime.now(UTC) - ages.parse(value.removesuffix("ago").strip())
        with suppress(ValueError):
            return as_tag_name(value)
        kinds = "a version, " * self._or_version + "a tag, a time such as 2026-06-17T09:30"
        raise click.BadParameter(f"{value!r} is not {kinds}, or an age such as 2h.")


WHEN = TagOrMoment()
VERSION_OR_WHEN = TagOrMoment(or_version=True)


def lockout_announcer(given: Globals, yes: bool) -> Callable[[str], None]:
    """Return what tells a person that older releases are about to be locked out, and asks."""

    def announce(notice: str) -> None:
        """A script cannot be asked, and an empty store has no one to lock out."""
        if yes or not sys.stdin.isatty() or not given.admin.spaces():
            show(notice, err=True)
        else:
            confirm(f"{notice} Go on?", yes=False)

    return announce

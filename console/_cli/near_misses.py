"""Says what the user may have meant, when a result is empty or a name is new."""

import shlex
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress

import click

import vfs
from vfs._entrances.basics import paths
from vfs.agent_tools._results import plural
from vfs.console._cli.options import Globals
from vfs.console._cli.output import one_line, show
from vfs.store import Space

_MOST_NAMED = 5


def name_queues(
    given: Globals, is_wanted: Callable[[vfs.Proposal], bool] = lambda proposal: True
) -> None:
    """Name the other agents, users and orgs that have such proposals waiting."""
    name_typos(given)
    with suppress(vfs.VfsError):  # trouble elsewhere in the store must not fail this command
        queues = Counter((p.org, p.agent, p.user) for p in given.admin.pending() if is_wanted(p))
        closest = sorted(queues, key=lambda q: (q[0] != given.org, q[1] != given.agent, -queues[q]))
        for org, agent, user in closest[:_MOST_NAMED]:
            owner = f"Agent {agent} of org {org}" + f", for user {user}," * bool(user)
            count = plural(queues[org, agent, user], "proposal")
            _say(f"{owner} has {count} waiting: {_review_command(given, org, agent, user)}")
        if len(closest) > _MOST_NAMED:
            _say(f"And {len(closest) - _MOST_NAMED:,} more like these. See vfs review list --all.")


def name_typos(given: Globals) -> None:
    """Name an org, agent or user in the store that is close to one that has nothing there."""
    with suppress(vfs.VfsError):
        if not (spaces := [info.space for info in given.admin.spaces(given.org)]):
            everyone = [info.space for info in given.admin.spaces()]
            with_agent = {space.org for space in everyone if space.agent == given.agent}
            _suggest("org", given.org, {space.org for space in everyone}, with_agent)
            return
        _suggest("agent", given.agent, {space.agent for space in spaces})
        if given.user is not None:
            _suggest("user", given.user, {space.user for space in spaces})


def name_org_typo(given: Globals) -> None:
    """Name a near miss only if the whole org is new, as for a change to its policy."""
    with suppress(vfs.VfsError):
        if given.admin.store.is_set_up() and not given.admin.spaces(given.org):
            name_typos(given)


def name_typos_before_writing(given: Globals, path: str | None) -> None:
    """List the store's spaces only if this write is the agent's first, or the user's."""
    with suppress(vfs.VfsError):
        space = Space.of_agent(given.org, given.agent)
        if given.user and path and paths.normalize(path).split("/")[1] == "user":
            space = Space.of_user(given.org, given.user)
        store = given.admin.store
        if store.is_set_up() and store.describe(space) is None:
            name_typos(given)


def _suggest(kind: str, name: str, known: set[str], otherwise: Collection[str] = ()) -> None:
    from rapidfuzz.distance import OSA

    if name in known:
        return
    distances = {other: OSA.distance(name.casefold(), other.casefold()) for other in known - {""}}
    least = min(distances.values(), default=0)
    close = [other for other, far in distances.items() if far == least <= max(1, len(name) // 4)]
    # Whoever gets the name "default" forgot to give one, so any name may be the one meant.
    if meant := sorted(close or otherwise or (distances if name == "default" else ())):
        _say(f"new {kind} {name}; did you mean {' or '.join(meant[:_MOST_NAMED])}?")


def _review_command(given: Globals, org: str, agent: str, user: str | None) -> str:
    """Return a command that shows a queue when it is typed here, with the same variables set."""
    root = click.get_current_context().find_root()
    typed = {
        name: root.params[name]
        for name in ("store", "app", "org")
        if root.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE
    }
    options = typed | {"org": org} if org != given.org else typed
    options |= {"agent": agent} | ({"user": user} if user else {})
    if "store" in options:
        options["store"] = given.admin.store.url  # it has no password
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    words += ["--no-binding"] * given.no_binding
    # No option takes a user away, and only --all shows a user what was proposed for nobody.
    if user is None and given.user is not None:
        return shlex.join(
            ["vfs", *words, *["--org", org] * ("org" not in options), "review", "--all"]
        )
    return shlex.join(["vfs", *words, "review"])


def _say(text: str) -> None:
    show(one_line(text), err=True)

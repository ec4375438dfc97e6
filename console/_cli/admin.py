"""Commands for whoever runs the store."""

import time
from collections import Counter
from dataclasses import asdict
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

import click

from vfs._entrances.basics import ages, clock
from vfs.agent_tools._results import plural
from vfs.console._cli.options import WHEN, Globals, age, json_option, yes_option
from vfs.console._cli.output import (
    aligned,
    confirm,
    one_line,
    progress,
    show,
    show_json,
    show_table,
    when,
)
from vfs.store import Space


@click.command()
@click.option("--sql", is_flag=True, help="Print the statements instead of running them.")
@click.pass_obj
def init(given: Globals, sql: bool) -> None:
    """Create or upgrade the store's tables, so that an application needs no right to."""
    store = given.admin.store
    if sql:
        show(store.setup_script().rstrip())
    else:
        store.setup()
        show(f"{store.url} is ready.")


@click.command()
@json_option
@click.pass_obj
def status(given: Globals, as_json: bool) -> None:
    """Show the store and its risks, the folder's binding, the mounts, and usage by org."""
    ws = given.ws
    mounts = []
    for mount in ws._session.mounts:
        info = mount.store.describe(mount.space)
        entries = mount.store.list(mount.space, "/", recursive=True)
        mounts.append(
            {
                "path": mount.path,
                "agents": mount.access,
                "files": sum(not entry.is_folder for entry in entries),
                "bytes": sum(entry.size for entry in entries),
                "version": info.version if info else 0,
            }
        )
    began = time.perf_counter()
    format_version = ws.store.stored_format()
    milliseconds = (time.perf_counter() - began) * 1000
    stores = dict.fromkeys([ws.store, *(mount.store for mount in ws._session.mounts)])
    risks = [{"store": store.url, **risk._asdict()} for store in stores for risk in store.risks()]
    verdict = plural(len(risks), "risk") if risks else "ok"
    health = f"{verdict}, answered in {milliseconds:.0f} ms"
    facts: dict[str, Any] = {"store": ws.store.url, "format": format_version, "health": health}
    facts |= {"org": ws.org, "agent": ws.agent, "user": ws.user}
    usage = _usage_by_org(given)
    owners = {"org": None, "agent": ws.agent}
    policy = {kind: given.admin.policy(ws.org, agent) is not None for kind, agent in owners.items()}
    if as_json:
        binding = given.binding and {**asdict(given.binding), "used": list(given.bound)}
        facts |= {"risks": risks, "binding": binding, "policy": policy}
        show_json({**facts, "mounts": mounts, "orgs": usage})
        return
    stored_for = " and ".join(f"the {kind}" for kind, is_stored in policy.items() if is_stored)
    facts["policy"] = stored_for and f"stored for {stored_for}; see vfs policy"
    for name, value in facts.items():
        show(f"{name + ':':<8}{one_line(value or '(none)')}")
    for risk in risks:
        where = "" if risk["store"] == ws.store.url else f" in {one_line(risk['store'])}"
        show(f"\nRisk{where}: {one_line(risk['problem'])}\n  Fix: {one_line(risk['fix'])}")
    _show_binding(given)
    show("\nMounts")
    for path, row in zip(aligned([one_line(row["path"]) for row in mounts]), mounts, strict=True):
        show(f"  {path}  {_counted(row, 'file', 'byte')}, version {row['version']}")
    show("\nOrgs")
    orgs = aligned([one_line(each["org"] or "(shared)") for each in usage])
    for org, each in zip(orgs, usage, strict=True):
        numbers = f"{_counted(each, 'space', 'byte', 'commit')}, {each['pending']} pending"
        show(f"  {org}  {numbers}")


def _show_binding(given: Globals) -> None:
    if (binding := given.binding) is None:
        return
    show(f"\nBinding of {one_line(binding.folder)}, from vfs setup {one_line(binding.harness)}")
    for name in ("store", "app", "org", "agent", "user"):
        if value := getattr(binding, name):
            unused = "" if name in given.bound else " (set aside by a flag or variable)"
            show(f"  {name:<15} {one_line(value)}{unused}")


def _counted(row: dict[str, Any], *nouns: str) -> str:
    return ", ".join(plural(row[f"{noun}s"], noun) for noun in nouns)


def _usage_by_org(given: Globals) -> list[dict[str, object]]:
    spaces = sorted(given.admin.spaces(given.named_org), key=lambda info: info.space.org)
    groups = given.admin._inbox(given.named_org).groups("org")
    waiting = Counter({oldest.org: size for oldest, size in groups})
    by_org = {org: list(own) for org, own in groupby(spaces, key=lambda info: info.space.org)}
    return [
        {
            "org": org,
            "spaces": len(own),
            "bytes": sum(info.size for info in own),
            "commits": sum(info.version for info in own),
            "pending": waiting[org],
        }
        for org, own in by_org.items()
    ]


@click.command()
@json_option
@click.pass_obj
def spaces(given: Globals, as_json: bool) -> None:
    """List the store's spaces: all of them, or those of --org."""
    found = given.admin.spaces(given.named_org)
    rows = [{**info.space._asdict(), "version": info.version, "bytes": info.size} for info in found]
    times = [clock.to_datetime(info.at) for info in found]
    if as_json:
        show_json([{**row, "changed": at} for row, at in zip(rows, times, strict=True)])
        return
    show_table(
        ["SCOPE", "ORG", "AGENT", "USER", "NAME", "VERSION", "BYTES", "CHANGED"],
        ([*row.values(), when(at)] for row, at in zip(rows, times, strict=True)),
    )


@click.command()
@click.argument("source")
@click.argument("target")
@click.option("--to-org", help="The new agent's org, if it is another.")
@click.option("--at", type=WHEN, help="Take SOURCE at one of its tags, a time or an age.")
@click.pass_obj
def clone(
    given: Globals, source: str, target: str, to_org: str | None, at: datetime | str | None
) -> None:
    """Start the agent TARGET with a copy of the agent SOURCE's files, which can be merged later."""
    count = given.admin.clone(given.org, source, target, to_org=to_org, at=at)
    show(f"Copied {plural(count, 'file')} from {source} to {target}.")


@click.command()
@click.argument("kind", type=click.Choice(["user", "agent", "org"]))
@click.argument("name")
@yes_option
@json_option
@click.pass_obj
def purge(given: Globals, kind: str, name: str, yes: bool, as_json: bool) -> None:
    """Erase a user or an agent of --org, or a whole org, with all its history."""
    org, within = (name, {}) if kind == "org" else (given.org, {kind: name})
    subject = f"the {kind} {name!r}" + (f" of the org {org!r}" if within else "")
    confirm(
        f"Purge {subject} from {given.admin.store.url}, with all its files and history?", yes=yes
    )
    with progress("Purging") as advance:
        report = given.admin.purge(org, progress=advance, **within)
    if not (report.spaces or report.anonymised_commits or report.dropped_proposals):
        raise click.ClickException(f"The store holds nothing of {subject}. See vfs spaces.")
    if as_json:
        show_json(report)
        return
    spaces = plural(len(report.spaces), "space")
    show(f"Erased {spaces}; anonymised {plural(report.anonymised_commits, 'commit')}.")
    if report.remaining_lines:
        show("They wrote these lines in shared spaces. Use vfs redact on any that are personal.")
    show_table(
        ["SCOPE", "OWNER", "PATH", "OLD VERSION", "LINE", "TEXT"],
        (
            [r.space.scope, _owner(r.space), r.path, r.version, r.line, r.text]
            for r in report.remaining_lines
        ),
    )


def _owner(space: Space) -> str:
    return space.agent or space.name or space.org


@click.command()
@click.option("--scratch", type=age, default="7d", help="Delete scratch idle for this long [7d].")
@click.option("--history", type=age, help="Also prune versions that were replaced this long ago.")
@click.option("--proposals", type=age, help="Also expire proposals that have waited this long.")
@click.option(
    "--conversations",
    type=age,
    envvar="VFS_KEEP_CONVERSATIONS",
    show_envvar=True,
    help="Also erase conversations that have been idle for this long.",
)
@yes_option
@json_option
@click.pass_obj
def gc(
    given: Globals,
    scratch: timedelta,
    history: timedelta | None,
    proposals: timedelta | None,
    conversations: timedelta | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Delete expired scratch files and, only if asked, old history: everywhere, or in --org."""
    org, url = given.named_org, given.admin.store.url
    where = "every org" if org is None else f"the org {org!r}"
    early = scratch if scratch < age("7d") else None
    asked = {"history": history, "proposals": proposals, "conversations": conversations}
    verbs = {"history": "Prune", "proposals": "Expire", "conversations": "Erase"}
    for what, older_than in {**asked, "scratch": early}.items():
        if older_than is not None:
            verb, limit = verbs.get(what, "Delete"), ages.as_text(older_than)
            confirm(f"{verb} the {what} older than {limit} in {where} of {url}?", yes=yes)
    with progress("Collecting") as advance:
        report = given.admin.gc(scratch=scratch, org=org, progress=advance, **asked)
    if as_json:
        show_json(report)
    else:
        show(
            f"Deleted {plural(report.scratch_files, 'scratch file')} and "
            f"{plural(report.versions, 'old version')}, "
            f"and expired {plural(report.proposals, 'proposal')} and "
            f"{plural(report.conversations, 'conversation')}."
        )
        for hold in report.held:
            owner, since = "/".join(filter(None, hold.space)), when(hold.since)
            show(one_line(f"Kept the history of {owner} since {since}, for {hold.cause}."))


COMMANDS = [status, init, spaces, clone, purge, gc]

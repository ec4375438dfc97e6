"""Merging one agent's changes into another, or into all its copies."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

import click

import vfs
from vfs._entrances.operations import copies
from vfs.agent_tools._results import plural
from vfs.console._cli.options import (
    WHEN,
    Globals,
    json_option,
    reason_option,
    refuse_if_typed,
    yes_option,
)
from vfs.console._cli.output import confirm, one_line, progress, show, show_json, when

#: What both sides started from, if it is not recorded.
_Base = datetime | str | None


class _Wording(NamedTuple):
    write: str
    delete: str
    changed: str


_DONE = _Wording("Wrote", "Deleted", "updated")
_PROPOSED = _Wording("Proposed writing", "Proposed deleting", "proposed")
_DRY = _Wording("Would write", "Would delete", "would change")


@click.command()
@click.argument("source")
@click.option("--from-org", metavar="ID", help="The org of SOURCE, if it is not --org.")
@click.option("--at", type=WHEN, help="Take SOURCE at one of its tags, a time or an age.")
@click.option("--base", type=WHEN, help="When SOURCE had what both began with, if not recorded.")
@click.option("--all", "everywhere", is_flag=True, help="Merge into every copy of SOURCE.")
@click.option("--adopt", is_flag=True, help="With --all, also the clones that 0.1.0 made.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@click.option("--propose", is_flag=True, help="Send the changes through review.")
@reason_option
@yes_option
@json_option
@click.pass_obj
def merge(
    given: Globals,
    /,
    source: str,
    from_org: str | None,
    base: _Base,
    everywhere: bool,
    adopt: bool,
    yes: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Bring in what the agent SOURCE has changed since the clone or the last merge.

    Exits with 1 if a file conflicts or is refused, or if a copy fails.

    \b
      vfs --org acme --agent support merge template --from-org vendor
      vfs merge template --from-org vendor --at v2 --all
    """
    template = vfs.Space.of_agent(given.org if from_org is None else from_org, source)

    wording = _DRY if options["dry_run"] else _PROPOSED if options["propose"] else _DONE

    def merge_into(space: vfs.Space, base: _Base) -> vfs.MergeReport:
        ws = given.connect(org=space.org, agent=space.agent, user=None, at=None)
        return ws.merge_from(source, org=template.org, base=base, **options)

    if everywhere:
        if not adopt:
            refuse_if_typed("base", "With --all, --base is only for the clones that --adopt takes.")
        only_org = None if from_org is None else given.named_org
        targets = _recorded(given, template, options["at"], only_org)
        unrecorded = _unrecorded(given, template, only_org)
        if unrecorded and _are_adopted(unrecorded, template, adopt, yes or options["dry_run"]):
            targets |= {space: base or at for space, at in unrecorded.items()}
        if not targets:
            raise click.ClickException(f"No agent is recorded as a copy of {_name(template)}.")
        outcomes = _merge_all(targets, merge_into)
        _show_all(outcomes, as_json, wording)
    else:
        refuse_if_typed("adopt", "--adopt needs --all. For one agent, give --base.")
        report = given.live.merge_from(source, org=template.org, base=base, **options)
        outcomes = {template: report}
        _show_one(report, as_json, wording)
    if any(isinstance(o, str) or o.conflicts or o.refused for o in outcomes.values()):
        raise SystemExit(1)


def _recorded(
    given: Globals, template: vfs.Space, at: datetime | str | None, only_org: str | None
) -> dict[vfs.Space, _Base]:
    # A wrong tag is then one error, and not one for each copy.
    vfs.connect(given.admin.store)._settings.other_agent(template.org, template.agent, at)
    found = given.admin.copies(template.org, template.agent)
    return {space: None for space in found if only_org in (None, space.org)}


def _unrecorded(
    given: Globals, template: vfs.Space, only_org: str | None
) -> dict[vfs.Space, datetime]:
    found = copies.unrecorded(given.admin.store, template)
    return {space: at for space, at in found.items() if only_org in (None, space.org)}


def _are_adopted(
    clones: dict[vfs.Space, datetime], template: vfs.Space, adopt: bool, yes: bool
) -> bool:
    for space, at in clones.items():
        show(one_line(f"{_name(space)} was cloned at {when(at)}, with no record."), err=True)
    if adopt:
        confirm(f"Were they all cloned from {_name(template)}, and not a namesake?", yes=yes)
    else:
        show(f"These are left out. If they came from {_name(template)}, add --adopt.", err=True)
    return adopt


def _merge_all(
    targets: dict[vfs.Space, _Base], merge_into: Callable[[vfs.Space, _Base], vfs.MergeReport]
) -> dict[vfs.Space, vfs.MergeReport | str]:
    """Return each copy's report, or why it failed."""
    outcomes: dict[vfs.Space, vfs.MergeReport | str] = {}
    with progress("Merging") as advance:
        for space, base in targets.items():
            try:
                outcomes[space] = merge_into(space, base)
            except Exception as error:  # An app may raise anything for one tenant.
                outcomes[space] = str(error) if isinstance(error, vfs.VfsError) else repr(error)
            advance(len(outcomes), len(targets))
    return outcomes


def _show_one(report: vfs.MergeReport, as_json: bool, wording: _Wording) -> None:
    if as_json:
        show_json(report)
        return
    rows = [f"{wording.write} {path}" for path in report.written]
    rows += [f"{wording.delete} {path}" for path in report.deleted]
    show("\n".join(map(one_line, rows + _remarks(report))) or "Nothing needed changing.")
    if report.proposal_ids:
        show(f"See vfs review for {plural(len(report.proposal_ids), 'proposal')}.")


def _show_all(
    outcomes: dict[vfs.Space, vfs.MergeReport | str], as_json: bool, wording: _Wording
) -> None:
    if as_json:
        show_json([_as_row(space, outcome) for space, outcome in outcomes.items()])
        return
    for space, outcome in outcomes.items():
        for remark in [f"Failed. {outcome}"] if isinstance(outcome, str) else _remarks(outcome):
            show(one_line(f"{_name(space)}: {remark}"))
    counts = Counter(_verdict(outcome, wording) for outcome in outcomes.values())
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
    show(f"{len(outcomes)} {'copy' if len(outcomes) == 1 else 'copies'}: {tally}.")
    if any(not isinstance(o, str) and o.proposal_ids for o in outcomes.values()):
        show("See vfs review --all for what waits.")


def _as_row(space: vfs.Space, outcome: vfs.MergeReport | str) -> dict[str, object]:
    error, report = (outcome, None) if isinstance(outcome, str) else (None, outcome)
    return {"org": space.org, "agent": space.agent, "report": report, "error": error}


def _verdict(outcome: vfs.MergeReport | str, wording: _Wording) -> str:
    if isinstance(outcome, str):
        return "failed"
    if outcome.conflicts or outcome.refused:
        return "with files left out"
    if outcome.written or outcome.deleted:
        return wording.changed
    return "up to date"


def _remarks(report: vfs.MergeReport) -> list[str]:
    labels = dict.fromkeys(report.refused, "Refused")
    labels |= dict.fromkeys(report.conflicts, "Conflict in")
    return [f"{labels.get(path, 'Note on')} {path}: {note}" for path, note in report.notes.items()]


def _name(space: vfs.Space) -> str:
    return f"{space.org}/{space.agent}"


COMMANDS: list[click.Command] = [merge]

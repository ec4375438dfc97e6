"""Commands that copy, check and query a whole store."""

import csv
import io
import math
from decimal import Decimal

import click

import vfs
from vfs._entrances.operations import Comparison, label
from vfs.agent_tools._results import listed, plural
from vfs.console._cli.options import Globals, json_option, yes_option
from vfs.console._cli.output import (
    confirm,
    on_terminal,
    one_line,
    progress,
    show,
    show_json,
    show_table,
)
from vfs.store import Store

_MOST_NAMED = 10
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


@click.command()
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
@click.option("--org", help="Copy only this org.")
@click.option("--replace", is_flag=True, help="Restore the org over what TO changed or purged.")
@yes_option
@json_option
@click.pass_obj
def migrate(
    given: Globals,
    source: str,
    target: str,
    org: str | None,
    replace: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Copy a store, with its history, to another. Run it again to copy what is new."""
    org, admin = org or given.named_org, vfs.admin(source)
    if not admin.store.is_set_up():
        raise click.ClickException(f"There is no store at {admin.store.url}. Check FROM.")
    if replace:
        if org is None:
            raise click.UsageError("--replace works on one org at a time. Name it with --org.")
        confirm(_what_is_replaced(admin.store, vfs.admin(target).store, org), yes=yes)
    with progress("Copying") as advance:
        report = admin.migrate(target, org=org, replace=replace, progress=advance)
    if as_json:
        show_json(report)
        return
    show(
        f"Copied {plural(report.commits, 'commit')} and verified {plural(report.spaces, 'space')}."
    )
    if org is not None:
        show(f"That is only the org {org!r}.")
    if report.recopied or report.purged:
        spaces = plural(report.recopied, "space")
        show(f"After erasures, copied {spaces} afresh and purged {report.purged}.")
    if replace:
        show(f"Restored {plural(report.replaced, 'space')} that the target had changed or purged.")
    if report.kept:
        show(f"Kept {plural(report.kept, 'space')} that only the target has.")


def _what_is_replaced(source: Store, target: Store, org: str) -> str:
    found = Comparison(source, target, org)
    lost = sorted((found.diverged & found.ours.keys() & found.theirs.keys()) | found.purged)
    question = f"Replace the org {org!r} in {target.url} with the one in {source.url}?"
    question += " What was purged or redacted there since the copy comes back."
    if not lost:
        return f"{question} No file there is lost."
    names = listed([*map(label, lost)], _MOST_NAMED)
    spaces = plural(len(lost), "space")
    return f"{question} It discards what only the target has, in {spaces}: {names}."


@click.command()
@json_option
@click.pass_obj
def verify(given: Globals, as_json: bool) -> None:
    """Read the whole store, or --org, and say what is damaged."""
    with progress("Verifying") as advance:
        found = given.admin.verify(given.named_org, progress=advance)
    if not found and not given.admin.spaces(given.named_org):
        raise click.ClickException("There is nothing to verify. Check the store's URL and the org.")
    if as_json:
        show_json(found)
    elif found:
        rows = ([label(d.space) if d.space else "", d.path, d.problem] for d in found)
        show_table(["SPACE", "PATH", "PROBLEM"], rows)
    else:
        show("No damage found.")
    if found:
        raise SystemExit(1)


@click.command()
@click.argument("query")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe in a spreadsheet.")
@json_option
@click.pass_obj
def sql(given: Globals, query: str, as_csv: bool, as_json: bool) -> None:
    """Run a read-only query on vfs_files, vfs_history, vfs_proposals and vfs_reads."""
    columns, found = given.admin.sql(query)
    rows = [[_cell(value) for value in row] for row in found]
    if as_json:
        if len(set(columns)) < len(columns):
            raise click.ClickException("Two columns have one name. Rename one with AS.")
        show_json([dict(zip(columns, row, strict=True)) for row in rows])
    elif as_csv:
        text = io.StringIO()
        csv.writer(text).writerows([_inert(cell) for cell in row] for row in (columns, *rows))
        if on_terminal():
            show(text.getvalue().rstrip())
        else:
            click.echo(text.getvalue().encode(), nl=False)
    else:
        show_table([one_line(column) for column in columns], rows)


def _cell(value: object) -> object:
    if isinstance(value, bytes | memoryview):
        return bytes(value).hex()
    if isinstance(value, list | tuple):
        return [_cell(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, Decimal) and value.is_finite():
        return int(value) if value == int(value) else float(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if isinstance(cell, str) and (
        cell.lstrip().startswith(_FORMULA_STARTS) or cell[:1] in ("\t", "\r")
    ):
        return "'" + cell
    return cell


COMMANDS = [migrate, verify, sql]

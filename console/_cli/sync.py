"""The command that keeps the memory and a local folder equal."""

import json
import signal
import sys
import time
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import vfs
from vfs._entrances.operations import Folder, MassDeleteError, why_ignored
from vfs.agent_tools._results import listed, plural
from vfs.console._cli.options import PATH, Globals, json_option, reason_option
from vfs.console._cli.output import one_line, show, show_json
from vfs.errors import ConflictError, LimitError, ServerUnavailableError, StoreError

_POLL_SECONDS = 1.0
#: A folder that never comes to rest is synced anyway, after this many looks.
_MOST_POLLS = 30
_MOST_NAMED = 20
_MOST_SKIPPED_NAMED = 5
#: Errors that may pass, or that the person can put right while the watch goes on.
_PASSING = (StoreError, ServerUnavailableError, ConflictError, LimitError)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--path", type=PATH, default="/", help="The part of memory to sync, such as /user.")
@click.option("--watch", is_flag=True, help="Keep syncing until stopped.")
@click.option("--dry-run", is_flag=True, help="Only say what would happen.")
@click.option("--propose", is_flag=True, help="Send the folder's changes through review.")
@click.option("--prefer", type=click.Choice(["folder", "memory"]), help="Who wins a conflict.")
@click.option("-y", "--yes", "force", is_flag=True, help="Do not ask before a mass delete.")
@reason_option
@json_option
@click.pass_obj
def sync(given: Globals, /, folder: Path, watch: bool, as_json: bool, **options: Any) -> None:
    """Carry changes both ways between the memory and a folder.

    Exits with 1 if a file conflicts or was refused.
    """
    if watch:
        if options["dry_run"] or options["force"]:
            raise click.UsageError("--dry-run and --yes are for one sync. Drop --watch.")
        # A sync may be cut short at any point, so a request to stop is taken at once.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            _watch(folder, lambda: given.ws.sync(folder, **options), as_json)
        return
    try:
        report = given.ws.sync(folder, **options)
    except MassDeleteError as error:
        if options["dry_run"] or not sys.stdin.isatty():
            raise click.ClickException(_advice(error)) from None
        click.confirm(f"{one_line(error.finding)}. Delete them from memory?", abort=True, err=True)
        options["force"] = True
        report = given.ws.sync(folder, **options)
    if as_json:
        show_json(report)
    else:
        for line in (*_moves(report), *_remarks(report), _total(report, options["dry_run"])):
            show(line)
    if report.conflicts or report.refused:
        raise SystemExit(1)


def _watch(folder: Path, run: Callable[[], vfs.SyncReport], as_json: bool) -> None:
    """Say what moved, and each other thing only when it is new."""
    last: vfs.SyncReport | None = None
    failure: object = None
    for _ in _quiet_moments(folder):
        try:
            report = run()
        except _PASSING as error:
            # The words of an outage can differ at each try.
            if failure != (failure := StoreError if isinstance(error, OSError) else str(error)):
                why = _advice(error) if isinstance(error, MassDeleteError) else error
                show(f"vfs: {why} Still watching.", err=True)
            continue
        if failure:
            show("Syncing again.", err=True)
        said = set(_remarks(last) if last else ())
        is_same_proposal = last and report.proposal_ids and report.proposal_ids == last.proposal_ids
        news = [*_moves(report, to_memory=not is_same_proposal)]
        news += [line for line in _remarks(report) if line not in said]
        if last is None or (_is_held(last) and not _is_held(report)):
            news.append(_total(report, dry_run=False))
        for line in [json.dumps(vfs.to_json(report))] if as_json and news else news:
            show(line)
        last, failure = report, None


def _quiet_moments(root: Path) -> Iterator[None]:
    """Yield whenever the folder has stayed the same between two looks, with git not at work."""
    root, polls = root.expanduser().resolve(), 0
    before = _files_in(root, ())
    while True:
        time.sleep(_POLL_SECONDS)
        now, polls = _files_in(root, before), polls + 1
        is_git_busy = any((above / ".git/index.lock").exists() for above in (root, *root.parents))
        if (now == before and not is_git_busy) or polls >= _MOST_POLLS:
            polls = 0
            yield
        before = now


def _files_in(root: Path, known: Container[str]) -> Mapping[str, object]:
    (folder := Folder(root, "/", why_ignored)).scan(known, tidy=False)
    return folder.files


def _advice(error: MassDeleteError) -> str:
    return (
        f"{error.finding}, so nothing was changed. Check that it is the right folder. To fill it "
        "again, sync with --prefer memory. To delete them from memory, sync with --yes."
    )


def _moves(report: vfs.SyncReport, *, to_memory: bool = True) -> Iterator[str]:
    where = "proposal" if report.proposal_ids else "memory"
    for label, paths in (
        (f"{where}: write", report.written if to_memory else []),
        (f"{where}: delete", report.deleted if to_memory else []),
        ("folder: write", report.folder_written),
        ("folder: delete", report.folder_deleted),
    ):
        yield from (one_line(f"{label} {path}") for path in paths[:_MOST_NAMED])
        if len(paths) > _MOST_NAMED:
            yield f"{label} {len(paths) - _MOST_NAMED:,} more"


def _remarks(report: vfs.SyncReport) -> Iterator[str]:
    labels = dict.fromkeys(report.conflicts, "conflict") | dict.fromkeys(report.refused, "refused")
    for path in sorted(report.notes.keys() - {*report.skipped} | labels.keys()):
        yield one_line(f"{labels.get(path, 'note')}: {path}: {report.notes[path]}")
    by_cause: dict[str, list[str]] = {}
    for path in report.skipped:
        by_cause.setdefault(report.notes[path], []).append(path)
    for cause, paths in by_cause.items():
        yield one_line(f"skipped: {listed(paths, _MOST_SKIPPED_NAMED)}: {cause}")
    yield from (f"Proposal {each} waits for review." for each in report.proposal_ids)


def _total(report: vfs.SyncReport, dry_run: bool) -> str:
    sent = len(report.written) + len(report.deleted)
    received = len(report.folder_written) + len(report.folder_deleted)
    if not (sent or received or _is_held(report)):
        return "Up to date."
    where = "review" if report.proposal_ids else "memory"
    total = f"{plural(sent, 'change')} to {where} and {received:,} to the folder"
    if report.conflicts or report.refused:
        total += f"; {plural(len(report.conflicts), 'conflict')}, {len(report.refused):,} refused"
    return f"{'Would send' if dry_run else 'Sent'} {total}."


def _is_held(report: vfs.SyncReport) -> bool:
    return bool(report.conflicts or report.refused or report.proposal_ids)


COMMANDS = [sync]

"""Commands that trace and undo changes."""

import shlex
import sys
from datetime import datetime
from functools import partial

import click

import vfs
from vfs._entrances.basics import paths
from vfs._entrances.operations import comparison, prepare
from vfs.console._cli import feed, near_misses
from vfs.console._cli.options import (
    PATH,
    VERSION_OR_WHEN,
    Globals,
    json_option,
    reason_option,
    refuse_if_typed,
    yes_option,
)
from vfs.console._cli.output import (
    aligned,
    confirm,
    one_line,
    show,
    show_diff,
    show_json,
    show_table,
    when,
)
from vfs.store import NO_CONTENT

_State = int | datetime | str


def _who(version: vfs.Version) -> str:
    approval = f", approved by {version.approved_by}" if version.approved_by else ""
    return version.actor + approval


def _what(version: vfs.Version) -> str:
    if version.moved_from or version.moved_to:
        return f"move {version.moved_from or version.path} -> {version.moved_to or version.path}"
    return f"{version.action} {version.path}"


def _report_undoing(ws: vfs.Workspace, changed: list[str], as_json: bool) -> None:
    if as_json:
        show_json(changed)
        return
    left = ws._session.committed.read(changed, NO_CONTENT)
    rows = (f"{'Changed' if path in left else 'Deleted'} {path}" for path in changed)
    show("\n".join(rows) or "Nothing needed changing.")


@click.command()
@click.argument("path", type=PATH, default="/")
@click.option("-n", "--limit", type=click.IntRange(1), help="Most changes to show.")
@click.option("-f", "--follow", is_flag=True, help="Print the change feed from now on.")
@click.option("--after", metavar="CURSOR", help="Print the feed since this cursor.")
@click.option("--all", "everywhere", is_flag=True, help="The feed of the store, or all of --org.")
@json_option
@click.pass_obj
def log(
    given: Globals,
    path: str,
    limit: int | None,
    follow: bool,
    after: str | None,
    everywhere: bool,
    as_json: bool,
) -> None:
    """Show who changed a file or folder, when and why, newest first.

    The feed is oldest first, and also tells of proposals, tags, policy and erasures.
    """
    if follow or after is not None:
        refuse_if_typed("limit", "The feed has no limit. Drop -n.")
        changes = partial(given.admin.changes, given.named_org) if everywhere else given.ws.changes
        feed.show_feed(changes, after, paths.normalize(path), follow=follow, as_json=as_json)
        return
    refuse_if_typed("everywhere", "--all goes with --follow or --after.")
    versions = given.ws.history(path, limit=limit)
    if not versions:
        given.ws.fs.info(path)  # a wrong path is an error, not an empty history
        near_misses.name_typos(given)
    if as_json:
        show_json(versions)
        return
    show_table(
        ["VERSION", "WHEN", "WHO", "CHANGE", "CONVERSATION", "REASON"],
        ([v.version, when(v.at), _who(v), _what(v), v.conversation, v.reason] for v in versions),
    )


@click.command()
@click.argument("path", type=PATH)
@click.argument("old", type=VERSION_OR_WHEN, required=False)
@click.argument("new", type=VERSION_OR_WHEN, required=False)
@click.option("--names", is_flag=True, help="With tags or times, only list the files that differ.")
@json_option
@click.pass_obj
def diff(
    given: Globals, path: str, old: _State | None, new: _State | None, names: bool, as_json: bool
) -> None:
    """Show a file's latest change, or all since OLD, or from OLD to NEW.

    Each is a file's version, or for a folder too, a tag, a time or an age.

    \b
      vfs diff / prod
    """
    if names:
        files = comparison.changed_files(given.ws._settings, paths.normalize(path), old, new)
        if as_json:
            show_json([{"action": file.action, "path": file.path} for file in files])
        else:
            show_table(["CHANGE", "PATH"], ([file.action, file.path] for file in files))
        return
    text = given.ws.diff(path, old, new)
    if as_json:
        show_json({"diff": text})
    else:
        show_diff(text)


@click.command()
@click.argument("path", type=PATH)
@json_option
@click.pass_obj
def blame(given: Globals, path: str, as_json: bool) -> None:
    """Show which version wrote each line of a file."""
    blamed = given.ws.blame(path)
    if as_json:
        show_json(blamed)
        return
    labels = [
        one_line(f"v{origin.version} {when(origin.at)[:10]} {_who(origin)}" if origin else "pruned")
        for origin in (line.origin for line in blamed)
    ]
    for label, line in zip(aligned(labels), blamed, strict=True):
        show(f"{label} {line.line:>4}) {line.text}")


@click.command()
@click.argument("path", type=PATH)
@click.argument("to", metavar="VERSION|TAG|TIME", type=VERSION_OR_WHEN)
@click.option("--with-mounts", is_flag=True, help="Also the mounts below PATH, such as /org.")
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@reason_option
@json_option
@click.pass_obj
def restore(
    given: Globals,
    path: str,
    to: _State,
    with_mounts: bool,
    dry_run: bool,
    reason: str | None,
    as_json: bool,
) -> None:
    """Put a file or folder back as it was, as a new commit. / is the whole agent.

    Give a version from `vfs log`, a tag, a time such as 2026-06-17T09:30, or an age such as 2h.
    """
    ws = given.ws
    if dry_run and not as_json:
        stays = prepare(ws._session, paths.normalize(path), to, with_mounts).preview(ws._session)
        rows = (f"Would {'change' if stays[each] else 'delete'} {each}" for each in stays)
        show("\n".join(rows) or "Nothing needs changing.")
        return
    changed = ws.restore(path, to, reason=reason, with_mounts=with_mounts, dry_run=dry_run)
    _report_undoing(ws, changed, as_json)


@click.command()
@click.argument("conversation")
@reason_option
@json_option
@click.pass_obj
def revert(given: Globals, conversation: str, reason: str | None, as_json: bool) -> None:
    """Undo all that one conversation changed, and keep later work."""
    _report_undoing(given.ws, given.ws.revert(conversation, reason=reason), as_json)


@click.command()
@click.argument("path", type=PATH)
@click.argument("text", required=False)
@click.option("-i", "--ignore-case", is_flag=True, help="Redact it in any capitals.")
@yes_option
@json_option
@click.pass_obj
def redact(
    given: Globals, path: str, text: str | None, ignore_case: bool, yes: bool, as_json: bool
) -> None:
    """Erase a text, such as a leaked key, from every version at or under PATH.

    Leave out TEXT to type it unseen or pipe it in, which keeps it out of your shell's history.
    """
    if text is None and sys.stdin.isatty():
        text = click.prompt("Text to redact", hide_input=True, err=True)
    secret = sys.stdin.read().rstrip("\r\n") if text is None else text
    confirm(f"Redact that text from all versions under {path}?", yes=yes)
    erased = given.ws.redact(path, secret, ignore_case=ignore_case)
    if as_json:
        show_json(erased)
    elif erased:
        show("\n".join(f"Erased from {found}" for found in erased))
    elif not erased.documents and not erased.unchecked:
        show(f"No version under {path} holds that {'exact ' * bool(erased.other_spellings)}text.")
    for other in erased.other_spellings:
        show(one_line(f"Another spelling remains in {other}; use --ignore-case."), err=True)
    for name, problem in erased.unchecked.items():
        show(one_line(f"{name} may still hold the text: {problem}."), err=True)
    if [name for name in erased.documents if not _offer_to_erase(given, name, may_ask=not yes)]:
        raise SystemExit(1)


def _offer_to_erase(given: Globals, name: str, *, may_ask: bool) -> bool:
    """Say that a document still holds the text, and return whether the user had it erased."""
    show(one_line(f"The text remains in {name}, a document that cannot be changed."), err=True)
    if not name.startswith("/"):  # it is in scratch, or in another user's proposal
        return False
    question = "Erase that whole file, with all its versions?"
    if may_ask and sys.stdin.isatty() and click.confirm(question, err=True):
        show("\n".join(f"Erased {each}" for each in given.ws.erase(name)), err=True)
        return True
    show(one_line(f"To erase the whole file: vfs erase {shlex.quote(name)}"), err=True)
    return False


@click.command()
@click.argument("path", type=PATH)
@yes_option
@json_option
@click.pass_obj
def erase(given: Globals, path: str, yes: bool, as_json: bool) -> None:
    """Delete one file with its whole history, also under its former names."""
    confirm(f"Erase {path}, all its versions and the proposals that touch it?", yes=yes)
    names = given.ws.erase(path)
    if as_json:
        show_json(names)
    else:
        show("\n".join(f"Erased {name}" for name in names))


COMMANDS = [log, diff, blame, restore, revert, redact, erase]

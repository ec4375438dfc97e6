"""Printing. A pipe gets stored text as it is; a terminal never gets to act on it."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import Any

import click

from vfs import to_json
from vfs._entrances.text import reveal

_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan", "!": "yellow"}


def on_terminal() -> bool:
    return sys.stdout.isatty()


def show(text: str, *, colour: str | None = None, err: bool = False) -> None:
    if err or on_terminal():
        click.secho(reveal(text), fg=colour, err=err)
    else:
        click.echo(text.encode(errors="backslashreplace"))


def one_line(text: object) -> str:
    """Flatten a field of a report, so that it cannot pass for further rows."""
    return reveal(" ".join(str(text).split())) if text is not None else ""


def show_json(value: object) -> None:
    click.echo(json.dumps(to_json(value), indent=2))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows: aligned under a header on a terminal, and separated by tabs in a pipe."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    if not on_terminal():
        for row in cells:
            show("\t".join(row))
    elif cells:
        columns = map(aligned, zip(header, *cells, strict=True))
        for number, line in enumerate(zip(*columns, strict=True)):
            click.secho("  ".join(line).rstrip(), bold=number == 0)


def aligned(column: Sequence[str]) -> list[str]:
    """Pad the cells to one width on a terminal, where a Chinese character takes two places."""
    from wcwidth import wcswidth  # on use, to keep every command's start quick

    widths = [wcswidth(cell) for cell in column]
    widest = max(widths, default=0)
    return [cell + " " * (widest - width) for cell, width in zip(column, widths, strict=True)]


def show_diff(diff: str) -> None:
    for line in diff.removesuffix("\n").split("\n") if diff else ():
        show(line.removesuffix("\r") if on_terminal() else line, colour=_DIFF_COLOURS.get(line[:1]))


def when(moment: datetime) -> str:
    return moment.astimezone().isoformat(" ", "seconds")


def confirm(question: str, *, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise click.ClickException(f"{question} This cannot be undone. Pass --yes to go ahead.")
    click.confirm(f"{reveal(question)} This cannot be undone.", abort=True, err=True)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the steps done and their total. Draws only on a terminal."""
    with ExitStack() as stack:
        bars: list[Any] = []

        def advance(done: int, total: int) -> None:
            if bars and (total != bars[0].length or done < bars[0].pos):  # a further stage
                stack.close()
                bars.clear()
            if not bars and total > 1 and sys.stderr.isatty():
                bar = click.progressbar(length=total, label=label, file=sys.stderr)
                bars.append(stack.enter_context(bar))
            for bar in bars:
                bar.update(done - bar.pos)

        yield advance

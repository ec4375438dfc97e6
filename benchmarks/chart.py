"""Draws each ratio against its target."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from benchmarks.results import Comparison, Table

_COLOURS = {"met": "#1f6feb", "missed": "#d1570f"}
_LEFT_OUT = ("Growth", "At a tag", "A template", "Console")  # which compare vfs with itself


def draw(results: Sequence[tuple[str, Table]], file: Path) -> None:
    """One panel for each store."""
    panels: dict[str, list[Comparison]] = {}
    for store, table in results:
        if not table.title.startswith(_LEFT_OUT):
            panels.setdefault(store, []).extend(row for row in table.rows if row.target)
    heights = [len(rows) + 1 for rows in panels.values()]
    figure = Figure(figsize=(11, 1.4 + 0.235 * sum(heights)), layout="constrained")
    grid = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)
    for axes, (store, rows) in zip(grid.flat, panels.items(), strict=True):
        places, ratios = range(len(rows)), [row.ratio for row in rows]
        colours = [_COLOURS[row.verdict] for row in rows]
        axes.axvline(1, color="#999", linewidth=0.8)
        axes.scatter([row.target for row in rows], places, marker="|", s=150, color="black")
        axes.scatter(ratios, places, color=colours, zorder=3)
        axes.set_yticks(places, [_label(row) for row in rows], fontsize=9)
        axes.set(xscale="log", ylim=(len(rows) - 0.3, -0.7))
        axes.set_title(store, loc="left", fontweight="bold", fontsize=11)
        axes.grid(axis="y", color="#eee")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(
        "vfs's time as a share of the other's: further left is faster. "
        "A bar is the target, and orange misses it.",
        fontsize=10,
    )
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, metadata={"Date": None} if file.suffix == ".svg" else None)


def _label(row: Comparison) -> str:
    against = "imports alone" if row.against.startswith("`python") else row.against.split(", ")[0]
    return f"{row.name} / {against}".replace("`", "")

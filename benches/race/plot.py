"""Every heat's ratio to its fastest peer, a row for each table."""

from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from report import groups, on_threads
from results import Result

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")


def plot(path: Path, results: Sequence[Result]) -> None:
    rows = groups(result for result in results if result.ratio)
    if not rows:
        return
    counts = sorted({threads for by_threads in rows.values() for threads in by_threads})
    lane = 0.8 / len(counts)
    figure = Figure(figsize=(8, 1.2 + 0.28 * len(counts) * len(rows)), layout="constrained")
    axes = figure.subplots()
    jitter = np.random.default_rng(0)
    legend = {}
    for row, by_threads in enumerate(rows.values()):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95" if row % 2 else "white", zorder=0)
        for threads, heats in by_threads.items():
            place = counts.index(threads)
            y, colour = row - 0.4 + lane * (place + 0.5), COLOURS[place % len(COLOURS)]
            ratios = [heat.ratio for heat in heats if heat.ratio]
            heights = y + lane * jitter.uniform(-0.3, 0.3, len(ratios))
            legend[threads] = axes.scatter(ratios, heights, s=12, color=colour, alpha=0.6, lw=0)
            mean = geometric_mean(ratios)
            axes.vlines(mean, y - lane / 2, y + lane / 2, color="black", linewidth=2)
            margin = axes.get_yaxis_transform()
            axes.text(1.01, y, f"{mean:.2f}x", color=colour, va="center", transform=margin)
    axes.axvline(1, color="0.3", linewidth=1, linestyle="--")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:.3g}x"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(
        "Fastest peer's time over tensorops's: a dot is a case, a bar the geometric mean"
    )
    axes.set_yticks(range(len(rows)), list(rows), parse_math=False)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    handles, labels = [legend[threads] for threads in counts], map(on_threads, counts)
    figure.legend(handles, labels, loc="outside upper center", ncols=len(counts), frameon=False)
    # The same results give the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": "race"}):
        figure.savefig(path, metadata={"Date": None})

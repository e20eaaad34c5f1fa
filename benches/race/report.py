"""Results as text: a line for each heat, and a Markdown summary."""

import re
from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from results import Result
from workers import OURS

MOST_LOSSES_LISTED = 40


def duration(seconds: float) -> str:
    for unit, size in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def on_threads(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def line(result: Result) -> str:
    text = (
        f"{result.group:<22} {result.name:<28} {result.dtype} {duration(result.seconds[OURS]):>9}"
    )
    text += f" {result.share:5.0%} of the limit"
    if result.ratio:
        peer = result.fastest_peer
        text += f" {result.ratio:6.2f}x {peer:<9} {duration(result.seconds[peer]):>9}"
    if result.over_value:
        text += f" {result.over_value:5.2f} times the value alone"
    return text


def groups(results: Iterable[Result]) -> dict[str, dict[int, list[Result]]]:
    """By table and mode, and then by thread count."""
    grouped: dict[str, dict[int, list[Result]]] = {}
    for result in results:
        grouped.setdefault(result.group, {}).setdefault(result.threads, []).append(result)
    return grouped


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    def row(cells: Sequence[object]) -> str:
        escaped = (re.sub(r"([\\|*_`<\[])", r"\\\1", str(cell)) for cell in cells)
        return f"| {' | '.join(escaped)} |"

    return [row(header), "|---" * len(header) + "|", *map(row, rows), ""]


def summary(results: Sequence[Result], notes: Iterable[str]) -> str:
    rows, remarks = [], list(notes)
    for group, by_threads in groups(results).items():
        for threads, heats in by_threads.items():
            ratios = [heat.ratio for heat in heats if heat.ratio]
            standing = ["-", "-", "-"]
            if ratios:
                lost = sum(ratio < 1 for ratio in ratios)
                standing = [f"{geometric_mean(ratios):.2f}x", f"{min(ratios):.2f}x", str(lost)]
            share = geometric_mean(heat.share for heat in heats)
            rows.append([group, threads, len(heats), *standing, f"{share:.0%}"])
            if costs := [heat.over_value for heat in heats if heat.over_value]:
                remarks.append(
                    f"{heats[0].table}, {on_threads(threads)}: value and gradients take "
                    f"{geometric_mean(costs):.2f} times the value alone (at most {max(costs):.2f})"
                )
    header = ["Table", "Threads", "Cases", "Ratio", "Worst", "Lost", "Share of the limit"]
    lines = [
        "Ratio: the fastest peer's time for a case over ours. Means are geometric.",
        "",
        *markdown_table(header, rows),
        *(f"- {remark}" for remark in remarks),
        "",
    ]
    losses = sorted((r for r in results if r.ratio and r.ratio < 1), key=lambda r: r.ratio or 0)
    if losses:
        listed = losses[:MOST_LOSSES_LISTED]
        lines += [f"Cases lost, the worst first ({len(listed)} of {len(losses)}):", ""]
        lines += markdown_table(
            ["Table", "Threads", "Case", "Type", "Ratio", "Fastest peer"],
            (
                [r.group, r.threads, r.name, r.dtype, f"{r.ratio:.2f}x", r.fastest_peer]
                for r in listed
            ),
        )
    return "\n".join(lines)

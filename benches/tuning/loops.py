"""Judges the tiles' compiled loops, for processors that need not be at hand.

python benches/tuning/loops.py spills     fails if one keeps a vector on the stack
python benches/tuning/loops.py price      fails if llvm-mca finds one far from its ports' limit
"""

import argparse
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from disassembly import BRANCH, STORE, Loop, loops

ITERATIONS = 200
# The share of the limit that the full tiles must reach, and that every other must.
FULL_TILE_FLOOR = 0.75
FLOOR = 0.4


@dataclass(frozen=True)
class Core:
    """A processor by LLVM's name, and what it can do in a cycle with one set's vectors."""

    name: str
    instruction_set: str
    multiply_adds: int
    loads: int
    # Instructions issued, which for Intel's cores is fewer than LLVM's model dispatches.
    width: int
    latency: int = 4

    def limit(self, loop: Loop) -> float:
        """The fewest cycles that the tile's multiply-adds, loads and shuffles allow a turn."""
        tile = loop.tile
        of_a = {"broadcast": tile.rows * (1 + tile.is_complex), "dot": tile.rows}
        loads = tile.vectors + of_a.get(tile.reads, tile.rows * tile.vectors)
        shuffles = (loads - tile.vectors) * (tile.is_complex and tile.reads != "broadcast")
        issue = (tile.sums + loads + shuffles) / self.width
        each_point = max(tile.sums / self.multiply_adds, loads / self.loads, issue, self.latency)
        return each_point * loop.multiply_adds / tile.sums


CORES = (
    Core("znver3", "Avx2", 2, 2, 6),
    Core("znver4", "Avx2", 2, 2, 6),
    # LLVM charges each 512-bit broadcast from memory to a multiply-add port too.
    Core("znver4", "Avx512", 1, 1, 6),
    Core("skylake", "Avx2", 2, 2, 4),
    Core("skylake-avx512", "Avx512", 2, 2, 4),
    # LLVM gives it one 512-bit multiply-add port of its two.
    Core("icelake-server", "Avx512", 1, 2, 5),
    Core("neoverse-n2", "Neon", 2, 3, 5, latency=2),
    Core("neoverse-v2", "Neon", 4, 3, 8, latency=2),
)


def check_spills(found: Sequence[Loop]) -> bool:
    spilling = [loop for loop in found if loop.spills]
    for loop in spilling:
        print(f"{loop}: {'; '.join(loop.spills)}")
    print(f"{len(spilling)} of {len(found)} multiply-add loops spill")
    return not spilling


def cycles(mca: str, core: Core, found: Sequence[Loop]) -> list[float]:
    """For one turn of each loop."""
    is_arm = core.instruction_set == "Neon"
    triple, branch = ("aarch64", "b.ne .") if is_arm else ("x86_64", "jne .")
    lines = []
    for loop in found:
        lines += ["# LLVM-MCA-BEGIN", *loop.body, branch, "# LLVM-MCA-END"]
    options = [f"-mtriple={triple}", f"-mcpu={core.name}"]
    # LLVM's Arm models count finer operations than instructions, and have their own width.
    options += [] if is_arm else [f"-dispatch={core.width}"]
    options += [f"-iterations={ITERATIONS}", "-all-views=false", "-summary-view"]
    report = subprocess.check_output([mca, *options], input="\n".join(lines), text=True)
    return [int(total) / ITERATIONS for total in re.findall(r"Total Cycles: +(\d+)", report)]


def check_prices(mca: str, found: Sequence[Loop], verbose: bool) -> bool:
    print("| Core | Set | Loops | Worst full tile | Median | Worst of all |")
    print("|---|---|--:|--:|--:|---|")
    passes = True
    for core in CORES:
        # A tile's longest loop does its work. One that packs B runs once a panel, and llvm-mca
        # cannot follow the branches of NEON's masked loads.
        longest: dict[str, Loop] = {}
        for loop in sorted(found, key=lambda loop: loop.multiply_adds):
            is_plain = not any(STORE.match(line) or BRANCH.match(line) for line in loop.body)
            if is_plain and loop.instruction_set == core.instruction_set:
                longest[str(loop)] = loop
        if not (own := list(longest.values())):
            continue
        times = cycles(mca, core, own)
        shares = {loop: core.limit(loop) / time for loop, time in zip(own, times, strict=True)}
        broadcasts = [x for x in own if x.tile.reads == "broadcast" and not x.tile.is_masked]
        most = max(loop.tile.sums for loop in broadcasts)
        full = min(shares[loop] for loop in broadcasts if loop.tile.sums == most)
        worst = min(own, key=shares.__getitem__)
        cells = [core.name, core.instruction_set, len(own), f"{full:.0%}"]
        cells += [f"{median(shares.values()):.0%}", f"{shares[worst]:.0%}: {worst.tile}"]
        print(f"| {' | '.join(map(str, cells))} |")
        for loop in sorted(own, key=shares.__getitem__) if verbose else []:
            print(f"    {shares[loop]:4.0%} {loop.tile}")
        passes &= full >= FULL_TILE_FLOOR and shares[worst] >= FLOOR
    return passes


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("check", choices=("spills", "price"))
    parser.add_argument(
        "--targets", nargs="+", default=[None], help="Rust targets; default: the host"
    )
    parser.add_argument("--mca", default="llvm-mca", help="the command, of LLVM 17 or later")
    parser.add_argument("--verbose", action="store_true", help="list every loop's price")
    options = parser.parse_args()
    found = [loop for target in options.targets for loop in loops(target)]
    if options.check == "spills":
        raise SystemExit(not check_spills(found))
    raise SystemExit(not check_prices(options.mca, found, options.verbose))


if __name__ == "__main__":
    main()

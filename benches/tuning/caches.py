"""Counts the misses of L2 under cachegrind, for several sizes of it.

Blocks that follow the cache miss little. The last column shows the blocks for a cache four times as
large in the same cache. Valgrind runs the AVX2 kernels, and ignores prefetches.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / "target" / "race" / "ours"
# In KiB, with the ways of Skylake, Zen 3, Zen 4 and Sapphire Rapids.
L2_SIZES = {256: 4, 512: 8, 1024: 8, 2048: 16}
LINE = 64
# Two multiply-adds of four `f64` each.
FLOP_A_CYCLE = 16
# A core streams 8 bytes a cycle or more from L3, so half of that does not bound a step.
MAX_BYTES_A_CYCLE = 4.0
CASES = (
    ("product", "f64", "ik,kj->ij", "i=512,j=512,k=512", 2 * 512**3),
    ("product", "c64", "ki,jk->ij", "i=300,j=300,k=300", 8 * 300**3),
    ("rank 4", "f64", "njmi,mknl->lkji", "i=24,j=20,k=20,l=24,m=20,n=20", 184_320_000),
    ("short sum", "f64", "amji,cbkm->kjicba", "a=24,b=8,c=8,i=24,j=8,k=8,m=24", 113_246_208),
)


def misses(row: str, calls: int, l2: int, planned_l2: int) -> int:
    """Of a process that makes the case's operands and contracts them so often."""
    with tempfile.NamedTemporaryFile() as counts:
        command = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", f"--D1=32768,8,{LINE}"]
        command += [
            f"--LL={l2 << 10},{L2_SIZES[l2]},{LINE}",
            f"--cachegrind-out-file={counts.name}",
        ]
        variables = {"TENSOROPS_CACHES": f"32K,{planned_l2}K,32M", "RAYON_NUM_THREADS": "1"}
        run = subprocess.run(
            [*command, str(TARGET / "release" / "race-tensorops"), "plan"],
            input=f"load\tassign\t{row}\ntime\t{calls}\t1\n",
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=True,
        )
    if not (total := re.search(r"LLd misses: +([\d,]+)", run.stderr)):
        raise SystemExit(f"cachegrind gave no count:\n{run.stderr}")
    return int(total[1].replace(",", ""))


def bytes_a_cycle(row: str, flop: int, l2: int, planned_l2: int) -> float:
    """What a repeated call brings into L2, for each cycle that it takes at the peak."""
    lines = misses(row, 2, l2, planned_l2) - misses(row, 1, l2, planned_l2)
    return lines * LINE / (flop / FLOP_A_CYCLE)


def main() -> None:
    build = ["cargo", "build", "--release", "--target-dir", str(TARGET)]
    subprocess.run(build, cwd=ROOT / "benches" / "race" / "ours", check=True)
    print("| Bytes a cycle |", *(f"{l2} KiB |" for l2 in L2_SIZES), "512 KiB, planned for 2048 |")
    print("|---|" + "--:|" * (len(L2_SIZES) + 1))
    worst = 0.0
    for name, dtype, einsum, extents, flop in CASES:
        row = "\t".join([name, dtype, einsum, extents, "0*1", str(flop)])
        fitted = [bytes_a_cycle(row, flop, l2, l2) for l2 in L2_SIZES]
        cells = (f"{traffic:.2f} |" for traffic in [*fitted, bytes_a_cycle(row, flop, 512, 2048)])
        print(f"| `{einsum}` {dtype}, {name} |", *cells, flush=True)
        worst = max(worst, *fitted)
    raise SystemExit(worst > MAX_BYTES_A_CYCLE)


if __name__ == "__main__":
    main()

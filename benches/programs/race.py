"""Races whole programs against PyTorch: python benches/programs/race.py [--threads 1] [CASE ...]

The two sides take turns, start from the same numbers, and must agree. Memory is read from Linux.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
# The program, its sites or D, its bond or chi, and the timed runs after one to warm up.
CASES = {
    "dmrg-32": ("dmrg", 32, 32, 7),
    "dmrg-256": ("dmrg", 28, 256, 3),
    "ipeps-2": ("ipeps", 2, 16, 15),
    "ipeps-3": ("ipeps", 3, 36, 5),
    "ipeps-4": ("ipeps", 4, 48, 3),
}


class Side:
    """One running program."""

    def __init__(self, command: list[str], threads: int) -> None:
        names = ["RAYON_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"]
        environment = os.environ | dict.fromkeys(names, str(threads))
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True
        )
        self.seconds: list[float] = []
        self.results: list[float] = []
        self.read()
        self.idle = self.memory("VmRSS")
        print("set up", file=self.process.stdin, flush=True)

    def read(self) -> str:
        assert self.process.stdout
        return str(self.process.stdout.readline()) or sys.exit(f"{self.process.args!r} failed")

    def run(self) -> None:
        print("run", file=self.process.stdin, flush=True)
        seconds, self.results = json.loads(self.read())
        self.seconds.append(seconds)

    def memory(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024

    def finish(self) -> tuple[float, float]:
        """The median time, and the MiB by which the process grew at its peak."""
        grown = self.memory("VmHWM") - self.idle
        self.process.communicate()
        return median(self.seconds[1:]), grown


def build() -> str:
    command = "cargo bench --features linalg --bench programs --no-run --message-format=json"
    output = subprocess.run(command.split(), cwd=HERE, stdout=subprocess.PIPE, check=True).stdout
    return str(
        [path for line in output.splitlines() if (path := json.loads(line).get("executable"))][-1]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--ours", help="a built `programs` benchmark; by default cargo builds it")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    commands = [[options.ours or build()], [sys.executable, str(HERE / "pytorch.py")]]
    print("| Case | tensorops | PyTorch | Ratio | Memory | PyTorch's | Difference |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in options.cases or CASES:
        *arguments, runs = CASES[name]
        sides = [Side([*command, *map(str, arguments)], options.threads) for command in commands]
        for side in sides * (1 + runs):
            side.run()
        difference = max(abs(a - b) for a, b in zip(*(side.results for side in sides), strict=True))
        (ours, our_memory), (theirs, their_memory) = (side.finish() for side in sides)
        print(
            f"| {name} | {ours * 1e3:.1f} ms | {theirs * 1e3:.1f} ms | {theirs / ours:.2f} "
            f"| {our_memory:.0f} MiB | {their_memory:.0f} MiB | {difference:.0e} |",
            flush=True,
        )
        if not difference < 1e-6:
            sys.exit(f"the two sides disagree on {name}")


if __name__ == "__main__":
    main()

"""The machine's FMA peak and copy bandwidth, and the least time that they allow a heat."""

import math
import statistics
from dataclasses import dataclass

import numpy as np

from cases import Case, Heat
from contest import best_time, load
from workers import Unable, Worker

PEAK_FLOP_A_THREAD = 500_000_000
COPY_BYTES = (16 << 10, 256 << 10, 1 << 20, 4 << 20, 16 << 20, 64 << 20, 200 << 20)
SECONDS = 0.1


@dataclass(frozen=True)
class Limits:
    """Operations a second in f64, and bytes a second at each of COPY_BYTES, read plus written."""

    peak: float
    bandwidths: list[float]

    @staticmethod
    def measure(ours: Worker, threads: int, avx2: bool) -> "Limits":
        def time(mode: str, elements: int, flop: int) -> float:
            case = Case(mode, "f64", ("a",), "a", {"a": elements}, (), flop)
            seconds = best_time(ours, load(ours, mode, [case]), SECONDS)
            ours.ask("clear")
            return seconds

        flop = PEAK_FLOP_A_THREAD * threads
        try:
            peak = flop / time("peak-avx2" if avx2 else "peak", 1, flop)
        except Unable:
            peak = math.inf
        return Limits(peak, [2 * size / time("copy", size // 8, 0) for size in COPY_BYTES])

    def least_time(self, heat: Heat) -> float:
        """The larger of operations over peak and bytes over bandwidth."""
        # Each step has two reverse steps of its own cost. A mixed product needs at least half.
        factor = 3 if heat.value_mode else {"sum": 2, "mixed": 0.5}.get(heat.mode, 1)

        def least(case: Case) -> float:
            moved = case.bytes_moved
            bandwidth = np.interp(math.log(moved / 2), np.log(COPY_BYTES), self.bandwidths)
            peak = self.peak * (2 if case.is_single else 1)
            return max(factor * case.flop / peak, moved / float(bandwidth))

        return statistics.fmean(map(least, heat.variants()))

    def __str__(self) -> str:
        copies = ", ".join(
            f"{bandwidth / 1e9:.0f} at {size / (1 << 20):.3g} MiB"
            for size, bandwidth in zip(COPY_BYTES, self.bandwidths, strict=True)
        )
        return f"FMA peak {self.peak / 1e9:.0f} GFLOP/s in f64; copy in GB/s: {copies}"

"""The race: `python benches/race`. benches/README.md is its manual."""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cache
from itertools import product

from cases import Heat
from contest import race
from limits import Limits
from options import parse_options, select_heats
from plot import plot
from report import line, on_threads, summary
from results import Result, read_results, write_results
from workers import OURS, VALUE, Setting, Worker, able_peers, build_ours, cargo_build


class Race:
    """The heats of one run, and what there is to say about them afterwards."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.reused = {r.key: r.peers for r in read_results(options.reuse)} if options.reuse else {}
        self.notes = ["The peers' times are from an earlier run"] if options.reuse else []
        self.limits: dict[tuple[int, bool], Limits] = {}
        self.failures = 0

    def peers(self, heat: Heat) -> list[str]:
        able = [] if self.options.reuse else able_peers(heat)
        return [peer for peer in able if peer in self.options.peers]

    def build(self, heats: Sequence[Heat]) -> None:
        build_ours(heats if self.options.front == "macro" else [])
        if any("cpueinsum" in self.peers(heat) for heat in heats):
            cargo_build("cpueinsum")

    def run(self, heats: Sequence[Heat], setting: Setting) -> Iterator[Result]:
        """Runs the heats that share one set of workers."""
        options, threads, avx2 = self.options, setting.threads, setting.avx2
        with ExitStack() as stack:

            @cache
            def worker(side: str) -> Worker:
                return stack.enter_context(closing(Worker(side, setting, options.front)))

            if not (limits := self.limits.get((threads, avx2))):
                limits = self.limits[threads, avx2] = Limits.measure(worker(OURS), threads, avx2)
                self.notes.append(f"{on_threads(threads)}{', AVX2' * avx2}: {limits}")
                print(f"\n{self.notes[-1]}")
            for heat in heats:
                is_gradient = heat.value_mode is not None
                sides = [OURS, *self.peers(heat), *[VALUE] * is_gradient]
                reference = (
                    None if options.no_check else worker("torch" if is_gradient else "numpy")
                )
                outcome = race(heat, list(map(worker, sides)), reference, options.seconds)
                key = heat.table, heat.mode, threads, heat.case.name, heat.case.dtype
                for side, reason in outcome.failures.items():
                    failure = f"{side} has no time for {' '.join(map(str, key))}: {reason}"
                    print(failure, file=sys.stderr)
                    if side == OURS:
                        self.failures += 1
                        self.notes.append(failure)
                if OURS in outcome.seconds:
                    seconds = self.reused.get(key, {}) | outcome.seconds
                    yield Result(*key, limits.least_time(heat), seconds)


def main() -> None:
    options = parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    contest, results = Race(options), []
    if options.report:
        earlier = {result.key: result for path in options.report for result in read_results(path)}
        results = list(earlier.values())
    else:
        heats = select_heats(options)
        contest.build(heats)
        if options.build_only:
            return
        start = time.monotonic()
        by_setting: dict[Setting, list[Heat]] = {}
        for threads, heat in product(options.threads, heats):
            by_setting.setdefault(Setting.of(heat, threads), []).append(heat)
        for setting, together in by_setting.items():
            for result in contest.run(together, setting):
                print(line(result), flush=True)
                results.append(result)
                # An interrupted race keeps what it has.
                write_results(options.out / "results.tsv", results)
        print(f"\nThe race took {time.monotonic() - start:.0f} s.")
    text = summary(results, contest.notes)
    (options.out / "summary.md").write_text(text)
    plot(options.out / "ratios.svg", results)
    print(f"\n{text}\nThe results are in {options.out}")
    if contest.failures:
        raise SystemExit(f"tensorops failed on {contest.failures} heats")


if __name__ == "__main__":
    main()

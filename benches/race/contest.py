"""Runs one heat: the sides are checked against each other, and timed in turn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from time import monotonic

from cases import Case, Heat
from workers import OURS, PEERS, VALUE, Unable, Worker

ROUNDS = 3
BATCH_SECONDS = 0.002
MOST_BATCHES = 5
# A call that takes longer than this gets one round fewer.
SLOW_SECONDS = 0.1
# A peer sits the second or third round out if it is this many times slower than the fastest peer.
FAR_BEHIND = (2.0, 1.4)
# Errors are relative to the largest part in the sample.
SINGLE_TOLERANCE = 1e-3
DOUBLE_TOLERANCE = 1e-10


@dataclass
class Outcome:
    """Each side's best time for one call, and why a side has none."""

    seconds: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def load(worker: Worker, mode: str, variants: Sequence[Case]) -> float:
    """Prepares a worker, and gives the time of its first call."""
    for case in variants:
        worker.ask("load", mode, case.row)
    return worker.ask("time", 1, 1)[0]


def best_time(worker: Worker, best: float, seconds: float) -> float:
    """Improves on a time with the batches that fit in `seconds`, and with one call at least."""
    end = monotonic() + seconds
    while True:
        # The batches lengthen as the estimate falls: a first call may be far off.
        calls = math.ceil(BATCH_SECONDS / max(best, 1e-8))
        batches = min(max(1, int(seconds / (calls * best))), MOST_BATCHES)
        best = min(best, *worker.ask("time", calls, batches))
        if monotonic() + best >= end:
            return best


def disagreement(case: Case, found: Sequence[float], expected: Sequence[float]) -> str | None:
    if len(found) != len(expected):
        return "its results have the wrong shape"
    tolerance = SINGLE_TOLERANCE if case.is_single else DOUBLE_TOLERANCE
    allowed = tolerance * max(map(abs, expected))
    for ours, theirs in zip(found, expected, strict=True):
        if not abs(ours - theirs) <= allowed:
            return f"WRONG VALUE: {ours} where the reference has {theirs}"
    return None


def race(heat: Heat, sides: Sequence[Worker], reference: Worker | None, seconds: float) -> Outcome:
    """Times each side for about `seconds`. `reference` may be one of the sides."""
    outcome, variants = Outcome(), heat.variants()
    everyone = list(dict.fromkeys([*sides, *([reference] if reference else [])]))
    times: dict[Worker, float] = {}
    samples: dict[Worker, list[float]] = {}
    for worker in everyone:
        try:
            mode = heat.value_mode if worker.side == VALUE else None
            times[worker] = load(worker, mode or heat.mode, variants)
            if reference and worker.side != VALUE:
                samples[worker] = worker.ask("sample")
        except Unable as reason:
            outcome.failures[worker.side] = str(reason)
    if reference and reference not in samples:
        outcome.failures.setdefault(OURS, f"unchecked, since {reference.side} failed")
    elif reference:
        for worker, found in samples.items():
            if fault := disagreement(heat.case, found, samples[reference]):
                outcome.failures[worker.side] = fault

    for round_number in range(ROUNDS):
        running = [worker for worker in sides if worker.side not in outcome.failures]
        for worker in running:
            lead = min((times[w] for w in running if w.side in PEERS), default=math.inf)
            if not deserves_round(worker.side, round_number, times[worker], lead):
                continue
            try:
                times[worker] = best_time(worker, times[worker], seconds / ROUNDS)
            except Unable as reason:
                outcome.failures[worker.side] = str(reason)

    for worker in everyone:
        worker.ask("clear")
    finished = (worker for worker in sides if worker.side not in outcome.failures)
    outcome.seconds = {worker.side: times[worker] / len(variants) for worker in finished}
    return outcome


def deserves_round(side: str, round_number: int, time: float, lead: float) -> bool:
    """Whether a side runs again, given its best time so far and the fastest peer's."""
    if time > SLOW_SECONDS and round_number == ROUNDS - 1:
        return False
    # A first call may have had page faults or imports in it, and one stall can spoil a short round.
    sure_rounds = 2 if time < MOST_BATCHES * BATCH_SECONDS else 1
    if side not in PEERS or round_number < sure_rounds:
        return True
    return time < FAR_BEHIND[round_number - 1] * lead

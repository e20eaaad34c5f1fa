"""A product in NumPy at its best: all views and buffers are made once, outside the timing.

Each step runs as `einsum`'s plain loop or as `matmul`, whichever a trial finds faster.
"""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from cases import Case
from inputs import Tensor

# Computes a step or a whole product, and returns the result.
Run = Callable[[], Tensor]
# More operations a second than the plain loop ever does. If it would lose even so, it is not tried.
LOOP_RATE_BOUND = 2e10
TRIAL_SECONDS = 0.002


def in_turn(calls: Sequence[Run]) -> Run:
    """Runs all the calls, and gives the last one's result."""
    *earlier, last = calls

    def run() -> Tensor:
        for call in earlier:
            call()
        return last()

    return run if earlier else last


def copy(source: Tensor, out: Tensor | None) -> Run:
    if out is None:
        return partial(source.copy, "C")

    def run() -> Tensor:
        out[...] = source
        return out

    return run


def as_loop(spec: str, xs: Sequence[Tensor], out: Tensor | None) -> Run:
    inputs, output = spec.split("->")
    if len(xs) == 1 and set(inputs) == set(output):
        # Such an `einsum` only makes a view.
        return copy(np.einsum(spec, *xs), out)
    return partial(np.einsum, spec, *xs, out=out, order="C" if out is None else "K")


def as_matmul(case: Case, spec: str, xs: Sequence[Tensor], out: Tensor | None) -> Run | None:
    """None for a step that is no batch of matrix products."""
    inputs, output = spec.split("->")
    tensors = [*inputs.split(","), output]
    if len(xs) != 2 or any(len(set(labels)) < len(labels) for labels in tensors):
        return None
    if any(spec.count(label) == 1 for label in "".join(tensors)):
        return None
    first, second = sorted(
        zip(tensors, xs, strict=False),
        key=lambda x: min(
            (output.index(k) for k in x[0] if spec.count(k) == 2 and k in output), default=0
        ),
    )
    batch = [label for label in output if spec.count(label) == 3]
    rows, columns = ([k for k in x[0] if k in output and k not in batch] for x in (first, second))
    # The larger operand is the one to leave in place.
    summed = [
        label for label in max(first, second, key=lambda x: x[1].size)[0] if label not in output
    ]
    calls: list[Run] = []

    def extents(*groups: list[str]) -> list[int]:
        return [case.size("".join(group)) for group in (*[batch] * bool(batch), *groups)]

    def matrices(labels: str, x: Tensor, *groups: list[str]) -> Tensor:
        view = x.transpose([labels.index(k) for group in (batch, *groups) for k in group])
        merged = view.reshape(extents(*groups))
        if np.may_share_memory(merged, x) and x.itemsize in merged.strides[-2:]:
            return merged
        buffer = np.empty(view.shape, x.dtype)
        calls.append(copy(view, buffer))
        return buffer.reshape(merged.shape)

    product = partial(np.matmul, matrices(*first, rows, summed), matrices(*second, summed, columns))
    natural, shape = "".join(batch + rows + columns), case.shape(output)
    if natural != output:
        buffer = np.empty(case.shape(natural), np.result_type(*xs))
        calls.append(partial(product, out=buffer.reshape(extents(rows, columns))))
        calls.append(copy(buffer.transpose([natural.index(label) for label in output]), out))
    elif out is None:
        calls.append(lambda: product().reshape(shape))
    else:
        calls.append(partial(product, out=out.reshape(extents(rows, columns))))
    return in_turn(calls)


def seconds(run: Run) -> float:
    """The best of two calls, or of as many as fit in a short trial."""
    times: list[float] = []
    while len(times) < 2 or math.fsum(times) < TRIAL_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def plan_step(case: Case, spec: str, xs: Sequence[Tensor], out: Tensor | None) -> Run:
    loop, matmul = as_loop(spec, xs, out), as_matmul(case, spec, xs, out)
    if not matmul:
        return loop
    bar = seconds(matmul)
    return loop if 2 * case.size(spec) / LOOP_RATE_BOUND < bar and seconds(loop) < bar else matmul


def plan_product(case: Case, xs: Sequence[Tensor], out: Tensor | None) -> Run:
    """Writes the product of `xs` to `out`, or returns it as a new array if there is none."""
    tensors, steps, calls = list(xs), case.steps(), []
    for step in steps:
        operands = [tensors[number] for number in step.operands]
        shape = case.shape(step.einsum.split("->")[1])
        tensors.append(out if step is steps[-1] else np.zeros(shape, np.result_type(*operands)))
        calls.append(plan_step(case, step.einsum, operands, tensors[-1]))
    return in_turn(calls)

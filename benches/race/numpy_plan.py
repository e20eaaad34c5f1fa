"""A product in NumPy, with its views and buffers made once, outside the timing.

Each step runs in the way that a trial finds fastest: as `matmul`, as a ufunc or as `einsum`'s loop.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Any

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


class Buffers:
    """Lends memory by lifetime, so that a chain of steps reuses it as with an allocator."""

    def __init__(self, free: Sequence[Tensor] = ()) -> None:
        self.free = list(free)

    def take(self, shape: Sequence[int], dtype: Any) -> Tensor:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        self.free.sort(key=len)
        place = next((n for n, block in enumerate(self.free) if len(block) >= size), None)
        block = np.zeros(size, np.uint8) if place is None else self.free.pop(place)
        return block[:size].view(dtype).reshape(shape)

    def give_back(self, buffer: Tensor) -> None:
        self.free.append(buffer.base)


class Ways:
    """The ways to compute one einsum of one or two tensors into `out`, or into a new array."""

    def __init__(self, case: Case, spec: str, xs: Sequence[Tensor], out: Tensor | None) -> None:
        inputs, self.output = spec.split("->")
        self.case, self.spec, self.xs, self.out = case, spec, xs, out
        self.inputs = inputs.split(",")
        self.summed = [k for k in dict.fromkeys("".join(self.inputs)) if k not in self.output]

    def own(self, side: int, labels: str) -> list[str]:
        """Those of `labels` that only this operand and the output have."""
        return [k for k in labels if k in self.output and k not in self.inputs[1 - side]]

    def aligned(self, side: int, labels: Sequence[str]) -> Tensor:
        """An operand with its axes in this order, and of extent 1 where it lacks the label."""
        own = self.inputs[side]
        view = self.xs[side].transpose([own.index(k) for k in labels if k in own])
        return view[(*(slice(None) if k in own else None for k in labels), ...)]

    def loop(self) -> Run:
        if len(self.xs) == 1 and not self.summed:
            # Such an `einsum` only makes a view.
            return copy(np.einsum(self.spec, *self.xs), self.out)
        order = "C" if self.out is None else "K"
        return partial(np.einsum, self.spec, *self.xs, out=self.out, order=order)

    def matmul(self, first: int, groups: Sequence[Sequence[str]], buffers: Buffers) -> Run:
        """With these batch labels, rows of the `first` operand, and columns of the other."""
        batch, rows, columns = groups
        # The larger operand is the one to leave in place.
        larger = self.inputs[self.xs[1].size > self.xs[0].size]
        summed, dtype = [k for k in larger if k in self.summed], np.result_type(*self.xs)
        calls: list[Run] = []

        def matrices(side: int, *two: Sequence[str]) -> Tensor:
            view = self.aligned(side, [*batch, *two[0], *two[1]])
            shape = [*view.shape[: len(batch)], *(self.case.size("".join(group)) for group in two)]
            merged = view.reshape(shape)
            is_view = np.may_share_memory(merged, view) and view.dtype == dtype
            if is_view and view.itemsize in merged.strides[-2:]:
                return merged
            buffer = buffers.take(view.shape, dtype)
            calls.append(copy(view, buffer))
            return buffer.reshape(shape)

        left, right = matrices(first, rows, summed), matrices(1 - first, summed, columns)
        product, natural = partial(np.matmul, left, right), "".join([*batch, *rows, *columns])
        merged = [*self.case.shape("".join(batch)), left.shape[-2], right.shape[-1]]
        if natural != self.output:
            buffer = buffers.take(self.case.shape(natural), dtype)
            calls.append(partial(product, out=buffer.reshape(merged)))
            calls.append(copy(buffer.transpose([natural.index(k) for k in self.output]), self.out))
        elif self.out is None:
            shape = self.case.shape(self.output)
            calls.append(lambda: product().reshape(shape))
        else:
            calls.append(partial(product, out=self.out.reshape(merged)))
        return in_turn(calls)

    def others(self, buffers: Buffers) -> Iterator[Run]:
        """All but the loop. Each has its own claim on the free buffers."""
        if any(len(set(labels)) < len(labels) for labels in [*self.inputs, self.output]):
            return
        if len(self.xs) == 1:
            if self.summed and self.out is not None:
                axes = tuple(range(len(self.output), len(self.inputs[0])))
                view = self.aligned(0, [*self.output, *self.summed])
                yield partial(np.add.reduce, view, axes, out=self.out)
            return
        if any(self.spec.count(k) == 1 for k in self.summed):
            return
        if not self.summed:
            factors = (self.aligned(side, self.output) for side in (0, 1))
            yield partial(np.multiply, *factors, out=self.out, order="C")
        # The operand with the output's last label gives the columns.
        first = int(any(self.own(0, self.output[-1:])))
        shared = [k for k in self.output if self.spec.count(k) == 3]
        whole = [shared, *(self.own(side, self.inputs[side]) for side in (first, 1 - first))]
        yield self.matmul(first, whole, Buffers(buffers.free))
        # Broadcasting over the output's leading labels needs no copy of the result.
        rest = self.output
        ends: list[list[str]] = []
        for side in (1 - first, first):
            count = len(list(takewhile(partial(self.own, side), reversed(rest))))
            rest, end = rest[: len(rest) - count], rest[len(rest) - count :]
            ends.insert(0, list(end))
        if (broadcast := [list(rest), *ends]) != whole and ends[0] and ends[1]:
            yield self.matmul(first, broadcast, Buffers(buffers.free))

    def fastest(self, buffers: Buffers) -> Run:
        best, bar = self.loop(), math.inf
        for way in self.others(buffers):
            if (taken := seconds(way, bar)) < bar:
                best, bar = way, taken
        may_win = 2 * self.case.size(self.spec) / LOOP_RATE_BOUND < bar < math.inf
        return self.loop() if may_win and seconds(self.loop(), bar) < bar else best


def seconds(run: Run, bar: float) -> float:
    """The best time in a short trial, which ends after one call that is far above `bar`."""
    times: list[float] = []
    while len(times) < 2 or math.fsum(times) < TRIAL_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
        if times[0] > 3 * bar + TRIAL_SECONDS:
            break
    return min(times)


def plan_product(case: Case, xs: Sequence[Tensor], out: Tensor | None) -> Run:
    """Writes the product of `xs` to `out`, or returns it as a new array if there is none."""
    tensors, steps, calls, buffers = list(xs), case.steps(), [], Buffers()
    for step in steps:
        operands = [tensors[number] for number in step.operands]
        shape, dtype = case.shape(step.einsum.split("->")[1]), np.result_type(*operands)
        tensors.append(out if step is steps[-1] else buffers.take(shape, dtype))
        calls.append(Ways(case, step.einsum, operands, tensors[-1]).fastest(buffers))
        for number in step.operands:
            if number >= len(xs):
                buffers.give_back(tensors[number])
    return in_turn(calls)

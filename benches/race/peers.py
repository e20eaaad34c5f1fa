"""The worker for a Python peer: `peers.py numpy|tblis|torch|jax`. workers.py has the protocol.

A peer gets the table's order, and an existing output where it can take one.
"""

import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cases import Case
from inputs import TARGET, Tensor, parent_shape, sample, values
from numpy_plan import in_turn, plan_product


@dataclass
class Call:
    """A case that is ready to run. `results` makes NumPy arrays of what `run` returned."""

    run: Callable[[], Any]
    results: Callable[[Any], Sequence[Tensor]] = lambda result: [np.asarray(result)]


def operands(mode: str, case: Case) -> list[Tensor]:
    """The arrays of which the operands are views. A sum has a second set."""
    real = case.dtype.replace("c", "f")
    return [
        values(
            number,
            real if mode == "mixed" and number == 0 else case.dtype,
            parent_shape(mode, case.shape(labels)),
        )
        for number, labels in enumerate(case.inputs * (2 if mode == "sum" else 1))
    ]


def target(case: Case) -> Tensor:
    return values(TARGET, case.dtype, case.shape(case.output))


def views(mode: str, parents: Sequence[Tensor]) -> list[Tensor]:
    if mode == "column-major":
        return [x.T for x in parents]
    if mode == "sliced":
        return [x[..., :-1][::2] if x.ndim else x for x in parents]
    return list(parents)


def chain(case: Case, einsum: Callable[..., Tensor]) -> Callable[[Sequence[Tensor]], Tensor]:
    """The product of one term, step by step."""
    steps = [(step.einsum, step.operands) for step in case.steps()]
    if len(steps) == 1 and steps[0][1] in ((0,), (0, 1)):
        only = steps[0][0]
        return lambda xs: einsum(only, *xs)

    def product(xs: Sequence[Tensor]) -> Tensor:
        # Popping frees each intermediate once it is used.
        live = dict(enumerate(xs))
        for number, (spec, (left, right)) in enumerate(steps, len(xs)):
            live[number] = einsum(spec, live.pop(left), live.pop(right))
        return live.popitem()[1]

    return product


def expression(mode: str, term: Callable[..., Tensor]) -> Callable[[Sequence[Tensor]], Tensor]:
    """The right side of the mode's statement."""
    if mode == "conj":
        return lambda xs: term([xs[0].conj(), *xs[1:]])
    if mode == "sum":
        return lambda xs: term(xs[: len(xs) // 2]) - 0.5 * term(xs[len(xs) // 2 :])
    return term


def numpy_call(mode: str, case: Case) -> Call:
    xs, y = views(mode, operands(mode, case)), target(case)
    if mode == "first":
        # NumPy's default cap on intermediates can leave it a hopeless order.
        uncapped: Any = ("greedy", sys.maxsize)
        return Call(lambda: np.einsum(case.einsum, *xs, optimize=uncapped))

    if mode == "conj":
        conjugate = np.zeros_like(xs[0])
        product = plan_product(case, [conjugate, *xs[1:]], y)
        return Call(in_turn([partial(np.conjugate, xs[0], out=conjugate), product]))
    if mode not in ("accumulate", "sum"):
        return Call(plan_product(case, xs, None if mode == "fresh" else y))
    term, count = np.zeros_like(y), len(case.inputs)
    calls = [plan_product(case, xs[-count:], term)]
    if mode == "sum":
        calls += [partial(np.multiply, term, -0.5, out=term), plan_product(case, xs[:count], y)]
    return Call(in_turn([*calls, partial(np.add, y, term, out=y)]))


def tblis_call(mode: str, case: Case) -> Call:
    import pytblis

    xs, y = views(mode, operands(mode, case)), target(case)
    steps, count = case.steps(), len(case.inputs)

    def term(first: int, **last: Any) -> Callable[[], Tensor]:
        """Conjugation, alpha and beta are TBLIS's own arguments."""
        plan = []
        for step in steps:
            options = dict(last) if step is steps[-1] else {}
            if mode == "conj" and 0 in step.operands:
                options["conja" if step.operands[0] == 0 else "conjb"] = True
            plan.append((step.einsum, step.operands, options))
        primitive = pytblis.contract if count > 1 else pytblis.transpose_add

        def run() -> Tensor:
            live = dict(enumerate(xs[first : first + count]))
            for number, (spec, used, options) in enumerate(plan, count):
                live[number] = primitive(spec, *map(live.pop, used), **options)
            return live.popitem()[1]

        return run

    if mode == "fresh":
        return Call(term(0))
    if mode == "sum":
        first, second = term(0, out=y), term(count, out=y, alpha=-0.5, beta=1.0)
        return Call(lambda: (first(), second())[1])
    return Call(term(0, out=y, beta=float(mode == "accumulate")))


def torch_call(mode: str, case: Case) -> Call:
    import torch

    xs = [torch.from_numpy(x) for x in views(mode, operands(mode, case))]
    y = torch.from_numpy(target(case))
    term = chain(case, torch.einsum)
    value = expression(mode, term)

    def arrays(tensors: Sequence[Tensor]) -> list[Tensor]:
        return [tensor.detach().resolve_conj().numpy() for tensor in tensors]

    def with_gradients() -> list[Tensor]:
        result = value(xs)
        return [result, *torch.autograd.grad(result, xs, y)]

    if mode == "gradient":
        xs = [x.requires_grad_() for x in xs]
        return Call(with_gradients, arrays)

    def promoted(xs: Sequence[Tensor]) -> Tensor:
        return term([xs[0].to(y.dtype), *xs[1:]])

    is_view = case.is_permute and mode == "column-major"

    def assign() -> Tensor:
        result = value(xs)
        is_done = not is_view and result.is_contiguous() and not result.is_conj()
        return result if is_done else y.copy_(result)

    if mode == "mixed":
        value = promoted
    runs = {"accumulate": lambda: y.add_(value(xs)), "fresh": lambda: value(xs).contiguous()}
    return Call(runs.get(mode, assign), lambda result: arrays([result]))


def jax_call(mode: str, case: Case) -> Call:
    import jax

    jax.config.update("jax_enable_x64", True)
    xs, y = [jax.numpy.array(x) for x in operands(mode, case)], jax.numpy.array(target(case))
    jax.block_until_ready((xs, y))
    of_views = expression(mode, chain(case, jax.numpy.einsum))

    def value(*parents: Tensor) -> Tensor:
        return of_views(views(mode, parents))

    def with_gradients(cotangent: Tensor, *xs: Tensor) -> tuple[Tensor, ...]:
        result, pullback = jax.vjp(value, *xs)
        return result, *pullback(cotangent)

    def statement(old: Tensor, *xs: Tensor) -> Tensor:
        return old + value(*xs) if mode == "accumulate" else value(*xs)

    if mode == "gradient":
        # JAX's cotangents and gradients are the conjugates of ours and PyTorch's.
        cotangent = y.conj()
        both = jax.jit(with_gradients).lower(cotangent, *xs).compile()
        return Call(
            lambda: jax.block_until_ready(both(cotangent, *xs)),
            lambda results: [np.asarray(results[0]), *map(np.conj, results[1:])],
        )
    # Donating the old result is how JAX writes into an existing output.
    donated = () if mode == "fresh" else (0,)
    compiled = jax.jit(statement, donate_argnums=donated, keep_unused=True).lower(y, *xs).compile()

    def run() -> Tensor:
        nonlocal y
        y = compiled(y, *xs).block_until_ready()
        return y

    return Call(run)


def batch(loaded: list[Call], calls: int, last: list[Any]) -> float:
    """Seconds for one call of every loaded case. Several cases take turns."""
    turns = [call.run for call in loaded] * (calls - 1)
    last.clear()
    start = time.perf_counter()
    for run in turns:
        run()
    last.extend([call.run() for call in loaded])
    return (time.perf_counter() - start) / calls


def serve(load: Callable[[str, Case], Call]) -> None:
    loaded: list[Call] = []
    last: list[Any] = []

    def answer(request: list[str]) -> Sequence[float]:
        match request:
            case ["load", mode, row]:
                loaded.append(load(mode.removeprefix("avx2-"), Case.from_row(row)))
            case ["time", calls, batches]:
                return [min(batch(loaded, int(calls), last) for _ in range(int(batches)))]
            case ["sample"]:
                results = (r for call, x in zip(loaded, last, strict=True) for r in call.results(x))
                return [part for result in results for part in sample(result)]
            case ["clear"]:
                loaded.clear()
                last.clear()
            case _:
                raise SystemExit(f"unknown request: {request}")
        return []

    for line in sys.stdin:
        try:
            print("ok", *answer(line.rstrip("\n").split("\t", 2)), sep="\t", flush=True)
        except Exception as error:  # noqa: BLE001 (a peer that cannot run a case has no time for it)
            print(f"unable\t{error!r:.200}", flush=True)


if __name__ == "__main__":
    peers = {"numpy": numpy_call, "tblis": tblis_call, "torch": torch_call, "jax": jax_call}
    serve(peers[sys.argv[1]])

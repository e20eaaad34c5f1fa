"""Compares `einsum` with NumPy's, and gradients with PyTorch's, on seeded random cases."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from specs import FOREIGN, damage, sound

Array = NDArray[Any]

FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "conj": torch.conj,
    "sin": torch.sin,
    "exp": torch.exp,
    "tanh": torch.tanh,
    "re": lambda x: x.real.to(x.dtype),
    "abs": lambda x: x.abs().to(x.dtype),
    "none": lambda x: x,
}


@dataclass
class Case:
    question: dict[str, Any]
    expected: list[Array] | str
    """The peer's arrays, or its refusal."""
    tolerance: float


def array(shape: list[int], dtype: str, draw: Callable[[], float]) -> Array:
    parts = np.array([draw() for _ in range(2 * int(np.prod(shape)))], dtype=np.float64)
    values = parts.view(np.complex128).reshape(shape)
    return (values if "complex" in dtype else values.real).astype(dtype)


def encode(values: Array, rng: Random) -> dict[str, Any]:
    return {
        "shape": values.shape,
        "parts": values.astype(np.complex128).ravel().view(np.float64).tolist(),
        "layout": rng.choice(["standard", "transposed", "reversed"]),
    }


def value_case(rng: Random) -> Case:
    """Small whole numbers, so that the values must agree exactly."""
    spec = sound(rng, [0, 1, 1, *[2, 3, 4, 5] * 4])
    while rng.random() < 0.4:
        damage(spec, rng)
    dtype = rng.choice(["int64", "float32", "float64", "complex64", "complex128"])
    operands = [array(shape, dtype, lambda: rng.randint(-2, 2)) for shape in spec.shapes]
    expected: list[Array] | str
    try:
        expected = [np.asarray(np.einsum(spec.text, *operands))]
    except ValueError as refusal:
        expected = str(refusal)
    # NumPy takes only ASCII letters, so it gets their stand-ins.
    text = spec.text.translate(FOREIGN) if rng.random() < 0.2 else spec.text
    question = {"spec": text, "type": dtype, "operands": [encode(x, rng) for x in operands]}
    return Case(question, expected, 0.0)


def gradient_case(rng: Random) -> Case:
    """A least-squares loss, its gradients, and the gradients of their squared norm."""
    spec = sound(rng, [1, 2, 2, 3, 3, 4])
    dtype = rng.choice(["float64", "complex128"])
    operands: list[Array] = []
    factors: list[dict[str, Any]] = []
    for shape in spec.shapes:
        alike = [n for n, operand in enumerate(operands) if list(operand.shape) == shape]
        if not alike or rng.random() < 0.3:
            alike = [len(operands)]
            operands.append(array(shape, dtype, lambda: rng.uniform(-1, 1)))
        function = rng.choice([*FUNCTIONS, "conj", "none", "none"])
        factors.append({"leaf": rng.choice(alike), "function": function})

    def squares(x: Any) -> Any:
        return (x * x.conj()).sum().real

    leaves = [torch.tensor(operand, requires_grad=True) for operand in operands]
    result = torch.einsum(
        spec.text, *(FUNCTIONS[f["function"]](leaves[f["leaf"]]) for f in factors)
    )
    goal = array(list(result.shape), dtype, lambda: rng.uniform(-1, 1))
    loss = squares(result - torch.tensor(goal))
    first = torch.autograd.grad(loss, leaves, create_graph=True)
    second = torch.autograd.grad(sum(map(squares, first)), leaves)
    question = {
        "spec": spec.text,
        "type": dtype,
        "operands": [encode(x, rng) for x in operands],
        "factors": factors,
        "goal": encode(goal, rng),
    }
    return Case(question, [x.numpy(force=True) for x in (loss, *first, *second)], 1e-10)


def agrees(case: Case, answer: Any) -> bool:
    if isinstance(case.expected, str) or isinstance(answer, str):
        return isinstance(case.expected, str) and isinstance(answer, str)
    for theirs, ours in zip(case.expected, answer, strict=True):
        values = np.array(ours["parts"], dtype=np.float64).view(np.complex128)
        bound = case.tolerance * np.abs(theirs).max(initial=1)
        if list(theirs.shape) != ours["shape"] or not all(abs(values - theirs.ravel()) <= bound):
            return False
    return True


def compare(peer: str, make: Callable[[Random], Case], count: int) -> int:
    """Prints and counts the differences."""
    cases = [make(Random(seed)) for seed in range(count)]
    answers = subprocess.run(
        ["cargo", "test", "--quiet", "--test", "peers"],
        cwd=Path(__file__).parent,
        input="".join(json.dumps(case.question) + "\n" for case in cases),
        stdout=subprocess.PIPE,
        text=True,
        encoding="utf-8",
        check=True,
    ).stdout.splitlines()
    differences = 0
    for seed, (case, answer) in enumerate(zip(cases, answers, strict=True)):
        if not agrees(case, json.loads(answer)):
            differences += 1
            shapes = [operand["shape"] for operand in case.question["operands"]]
            print(f"seed {seed}: {case.question['spec']!r} on {shapes}")
            print(f"  {peer}: {case.expected!r:.200}\n  tensorops: {answer:.200}")
    refusals = sum(isinstance(case.expected, str) for case in cases)
    print(f"{peer}: {count} cases, {refusals} of them refused; {differences} differences")
    return differences


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--values", type=int, default=10_000, help="cases for NumPy")
    parser.add_argument("--gradients", type=int, default=1000, help="cases for PyTorch")
    options = parser.parse_args()
    torch.set_num_threads(1)
    wrong = compare(f"NumPy {np.__version__}", value_case, options.values)
    wrong += compare(f"PyTorch {torch.__version__}", gradient_case, options.gradients)
    sys.exit(wrong > 0)

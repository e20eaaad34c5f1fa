"""PyTorch's side of the gradient benchmarks: one request a line in, one number a line out."""

import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

STEPS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": lambda y, w: y + w,
    "multiply": lambda y, w: y * w,
    "sine": lambda y, _: y.sin(),
    "transpose": lambda y, _: y.t(),
    "element": lambda y, w: y + w[1, 2],
    "matmul": lambda y, w: y @ w,
    "einsum": lambda y, w: torch.einsum("ji,jk->ki", y, w),
}


def leaf(shape: tuple[int, ...], entry: float) -> Tensor:
    return torch.full(shape, entry, dtype=torch.float64, requires_grad=True)


def small(name: str, length: str) -> float:
    """The seconds to record a chain of small operations and pull it back."""
    step, count, x, w = STEPS[name], int(length), leaf((4, 4), 0.5), leaf((4, 4), 0.25)

    def chain() -> None:
        y = x
        for _ in range(count):
            y = step(y, w)
        torch.autograd.grad(y.sum(), (x, w), allow_unused=True)

    calls = 1 + 100 // count
    return min(timeit.repeat(chain, number=calls, repeat=8)) / calls


def peak_mebibytes() -> float:
    return float(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def sines(y: Tensor, count: int) -> Tensor:
    for _ in range(count):
        y = y.sin()
    return y


def chain_gradient(x: Tensor, steps: int, segment: int) -> None:
    y = x if segment else sines(x, steps)
    for _ in range(steps // segment if segment else 0):
        y = checkpoint(sines, y, segment, use_reentrant=False)
    torch.autograd.grad(y.sum(), x)


def memory(steps: str, segment: str) -> float:
    """How much the gradient of a chain adds to the peak resident size."""
    # The first checkpoint imports modules, which are not the chain's memory.
    chain_gradient(leaf((1,), 0.5), 1, 1)
    x, before = leaf((1 << 15,), 0.5), peak_mebibytes()
    chain_gradient(x, int(steps), int(segment))
    return peak_mebibytes() - before


if __name__ == "__main__":
    torch.set_num_threads(1)
    for line in sys.stdin:
        request, first, second = line.split()
        print((small if request == "small" else memory)(first, second), flush=True)

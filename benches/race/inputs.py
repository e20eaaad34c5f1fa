"""The numbers that every side starts from, and the sample that is compared afterwards.

benches/harness/src/inputs.rs is the same for the Rust workers.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# An array of a peer's own library.
Tensor = Any
DTYPES = {"f32": np.float32, "f64": np.float64, "c32": np.complex64, "c64": np.complex128}
PERIOD = 8191
SAMPLES = 256
TARGET = 40


def values(number: int, dtype: str, shape: list[int]) -> NDArray[Any]:
    """The memory of operand `number`: a scrambled period, repeated."""
    i = np.arange(PERIOD)
    real, imaginary = (
        (31 * i * i + (101 * i + 977) * (seed + 1)) % PERIOD / 8192 - 0.375
        for seed in (2 * number, 2 * number + 1)
    )
    period = real + 1j * imaginary if dtype.startswith("c") else real
    return np.resize(period.astype(DTYPES[dtype]), math.prod(shape)).reshape(shape)


def parent_shape(mode: str, shape: list[int]) -> list[int]:
    """The row-major array of which an operand is a view."""
    parent = shape[::-1] if mode == "column-major" else shape[:]
    if mode == "sliced" and parent:
        parent[0] *= 2
        parent[-1] += 1
    return parent


def sample(result: NDArray[Any]) -> list[float]:
    """The real and imaginary parts at scattered positions, the last included."""
    positions = (np.arange(SAMPLES) * 2_654_435_761 + result.size - 1) % result.size
    picked = result.reshape(-1)[positions]
    return [float(part) for value in picked for part in (value.real, value.imag)]

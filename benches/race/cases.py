"""Case tables, and the modes in which a case can run."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

HEADER = "name\tdtype\teinsum\textents\torder\tflop"
ITEM_BYTES = {"f32": 4, "f64": 8, "c32": 8, "c64": 16}
MODES = (
    "assign",
    "fresh",
    "accumulate",
    "conj",
    "mixed",
    "sum",
    "column-major",
    "sliced",
    "varying",
    "avx2",
    "first",
    "gradient",
    "avx2-gradient",
)
# The varying mode cycles through more shapes than a call site keeps plans for.
VARIANTS = 24
LEAST_VARYING_EXTENT = 6
MOST_VARYING_BYTES = 4 << 20


@dataclass(frozen=True)
class Step:
    """One pairwise or unary contraction, on numbered operands and earlier results."""

    einsum: str
    operands: tuple[int, ...]


@dataclass(frozen=True)
class Case:
    """A row of a table. benches/README.md describes the columns."""

    name: str
    dtype: str
    inputs: tuple[str, ...]
    output: str
    extents: dict[str, int]
    order: tuple[tuple[int, ...], ...]
    flop: int

    @staticmethod
    def from_row(row: str) -> "Case":
        name, dtype, einsum, extents, order, flop = row.split("\t")
        if dtype not in ITEM_BYTES:
            raise ValueError(f"the type {dtype!r} is none of {', '.join(ITEM_BYTES)}")
        inputs, output = einsum.split("->")
        entries = (entry.split("=") for entry in extents.split(","))
        sizes = {label: int(extent) for label, extent in entries}
        for label in inputs.replace(",", "") + output:
            if not (label.isascii() and label.isalpha() and sizes.get(label, 0) > 0):
                raise ValueError(f"{label!r} must be a letter with a positive extent")
        pairs = [] if order == "-" else order.split(",")
        steps = tuple(tuple(map(int, pair.split("*"))) for pair in pairs)
        return Case(name, dtype, tuple(inputs.split(",")), output, sizes, steps, int(flop))

    @property
    def row(self) -> str:
        extents = ",".join(f"{label}={n}" for label, n in sorted(self.extents.items()))
        order = ",".join(f"{left}*{right}" for left, right in self.order) or "-"
        return "\t".join([self.name, self.dtype, self.einsum, extents, order, str(self.flop)])

    @property
    def einsum(self) -> str:
        return f"{','.join(self.inputs)}->{self.output}"

    @property
    def is_complex(self) -> bool:
        return self.dtype.startswith("c")

    @property
    def is_single(self) -> bool:
        return self.dtype.endswith("32")

    @property
    def is_permute(self) -> bool:
        """A peer may answer such a case with a view, which must then be copied."""
        return len(self.inputs) == 1 and len(self.inputs[0]) == len(self.output)

    @property
    def bytes_moved(self) -> int:
        """The elements that must be read or written. A trace reads only its diagonal."""
        tensors = (*self.inputs, self.output)
        return ITEM_BYTES[self.dtype] * sum(self.size(labels) for labels in tensors)

    def shape(self, labels: str) -> list[int]:
        return [self.extents[label] for label in labels]

    def size(self, labels: str) -> int:
        """The product of the extents of the distinct letters."""
        return math.prod(self.extents[label] for label in set(labels) if label.isalpha())

    def steps(self) -> list[Step]:
        """The table's order as einsums. Batch labels come first, where a GEMM leaves them."""
        if not self.order:
            return [Step(self.einsum, (0,))]
        tensors, steps = dict(enumerate(self.inputs)), []
        for number, pair in enumerate(self.order, len(self.inputs)):
            left, right = (tensors.pop(operand) for operand in pair)
            needed = self.output + "".join(tensors.values())
            batch = "".join(label for label in left if label in right)
            kept = "".join(
                label for label in dict.fromkeys(batch + left + right) if label in needed
            )
            tensors[number] = kept if tensors else self.output
            steps.append(Step(f"{left},{right}->{tensors[number]}", pair))
        return steps

    def recounted(self) -> "Case":
        """The case with the operations that its extents and order imply."""
        products = sum(self.size(step.einsum) for step in self.steps()) if self.order else 0
        return replace(self, flop=products * (8 if self.is_complex else 2))


@dataclass(frozen=True)
class Heat:
    """A case in a mode: what the sides race on."""

    table: str
    mode: str
    case: Case

    @property
    def is_avx2(self) -> bool:
        return self.mode.startswith("avx2")

    @property
    def value_mode(self) -> str | None:
        """For a mode with gradients, the one that computes the value alone."""
        return {"gradient": "assign", "avx2-gradient": "avx2"}.get(self.mode)

    @property
    def applies(self) -> bool:
        case = self.case
        return {
            "conj": case.is_complex,
            "mixed": case.is_complex and len(case.inputs) > 1,
            "varying": max(case.extents.values()) >= LEAST_VARYING_EXTENT
            and case.bytes_moved <= MOST_VARYING_BYTES,
        }.get(self.mode, True)

    def variants(self) -> list[Case]:
        """The shapes that one timed call goes through."""
        if self.mode != "varying":
            return [self.case]
        rng = random.Random(0)

        def shrunk(extent: int) -> int:
            return extent - rng.randint(0, extent // 4) * (extent >= LEAST_VARYING_EXTENT)

        extents = self.case.extents.items()
        shapes = ({label: shrunk(n) for label, n in extents} for _ in range(VARIANTS))
        return [replace(self.case, extents=shape).recounted() for shape in shapes]


def read_table(path: Path) -> Iterator[Case]:
    for number, row in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        try:
            if row.strip() not in ("", HEADER):
                yield Case.from_row(row.strip())
        except ValueError as error:
            raise SystemExit(f"{path}, line {number}: {error}") from error

"""Seeded tables of cases that nobody tuned for: odd extents, high ranks and shuffled labels."""

import random
import string
from collections.abc import Callable, Sequence
from dataclasses import replace

import opt_einsum

from cases import ITEM_BYTES, Case

# Each case draws its extents from one of these.
EXTENTS = {
    "prime": (3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 43, 53, 61, 79, 101, 127, 211, 307),
    "odd": tuple(range(3, 130, 2)),
    "twos_and_threes": (2, 3),
    "skewed": (2, 2, 3, 4, 5, 6, 12, 20, 50, 100, 300, 1000),
}
MOST_RANK = 20
MOST_TENSOR_BYTES = 16 << 20
MOST_FLOP = 2e9
# Small cases are the likeliest draws, so each case has a floor on its work: a power of ten in here.
FLOOR_EXPONENTS = (4, 7.3)

# The labels of each operand, and of the result.
Structure = tuple[list[str], str]


def split(counts: list[int]) -> list[str]:
    """Disjoint sets of labels with these sizes."""
    letters = iter(string.ascii_letters)
    return ["".join(next(letters) for _ in range(count)) for count in counts]


def pair(rng: random.Random, most: int) -> Structure:
    left, right, summed = split([rng.randint(1, most) for _ in range(3)])
    return [left + summed, right + summed], left + right


def gate(rng: random.Random, _: int) -> Structure:
    """A small operator on a few axes of a state, which stay where they were."""
    state, new = split([rng.choice((12, 16, MOST_RANK)), rng.randint(1, 4)])
    old = "".join(rng.sample(state, len(new)))
    return [new + old, state], state.translate(str.maketrans(old, new))


def batched(rng: random.Random, most: int) -> Structure:
    counts = [rng.randint(least, (most + 1) // 2) for least in (1, 0, 0, 0)]
    batch, left, right, summed = split(counts)
    return [batch + left + summed, batch + right + summed], batch + left + right


def network(rng: random.Random, most: int) -> Structure:
    """A random tree of tensors, with further bonds and open legs."""
    count = rng.randint(3, 6)
    legs = [[tensor, rng.randrange(tensor)] for tensor in range(1, count)]
    legs += [rng.sample(range(count), 2) for _ in range(rng.randint(1, 2 * most))]
    legs += [[rng.randrange(count), count] for _ in range(rng.randint(1, most + 1))]
    named = list(zip(string.ascii_letters, legs, strict=False))
    tensors = ["".join(label for label, ends in named if t in ends) for t in range(count + 1)]
    return tensors[:-1], tensors[-1]


def permute(rng: random.Random, most: int) -> Structure:
    (labels,) = split([rng.randint(most - 1, 2 * most)])
    return [labels], labels


FAMILIES: dict[str, Callable[[random.Random, int], Structure]] = {
    "pair": pair,
    "gate": gate,
    "batched": batched,
    "network": network,
    "permute": permute,
}


def with_best_order(case: Case) -> Case:
    if len(case.inputs) == 1:
        return case
    shapes = [tuple(case.shape(labels)) for labels in case.inputs]
    path, _ = opt_einsum.contract_path(case.einsum, *shapes, shapes=True, optimize="optimal")
    live, order = list(range(len(case.inputs))), []
    for number, places in enumerate(path, len(live)):
        order.append(tuple(live[place] for place in sorted(places)))
        live = [tensor for tensor in live if tensor not in order[-1]] + [number]
    return replace(case, order=tuple(order)).recounted()


def shuffled(rng: random.Random, labels: str) -> str:
    return "".join(rng.sample(labels, len(labels)))


def varied(case: Case, seed: int) -> Case:
    """The same network in other label orders, with each extent above 2 moved by up to a quarter."""
    rng = random.Random(f"{seed} {case.name} {case.dtype}")
    moved = {n: round(n * rng.uniform(0.75, 1.25)) for n in sorted(set(case.extents.values()))}
    extents = {label: moved[n] if n > 2 else n for label, n in case.extents.items()}
    inputs, output = tuple(shuffled(rng, x) for x in case.inputs), shuffled(rng, case.output)
    if len(output) >= MOST_RANK:
        # A state vector keeps its order, since no circuit code permutes all its qubits.
        return case
    return with_best_order(replace(case, inputs=inputs, output=output, extents=extents))


def draw(rng: random.Random, family: str, kind: str, dtype: str, floor: float) -> Case | None:
    """A random case, if it is neither trivial nor too large."""
    inputs, output = FAMILIES[family](rng, MOST_RANK // 2 if kind == "twos_and_threes" else 3)
    if family != "gate":
        *inputs, output = (shuffled(rng, x) for x in (*inputs, output))
    # Only a prefix of the extents lets a high rank fit.
    choices = EXTENTS[kind][: rng.randint(1, len(EXTENTS[kind]))]
    extents = {label: rng.choice(choices) for label in sorted(set("".join(inputs)))}
    case = Case(f"{family}_{kind}", dtype, tuple(inputs), output, extents, (), 0)

    def fits(tensors: list[str]) -> bool:
        largest = max(map(case.size, tensors)) * ITEM_BYTES[dtype]
        return largest <= MOST_TENSOR_BYTES and max(map(len, tensors)) <= MOST_RANK

    if not fits([*inputs, output]) or inputs == [output]:
        return None
    case = with_best_order(case)
    intermediates = [step.einsum.split("->")[1] for step in case.steps()]
    work = max(case.flop, case.bytes_moved)
    return case if fits(intermediates) and floor <= work <= MOST_FLOP else None


def wide_table(seed: int, count: int, families: Sequence[str] = tuple(FAMILIES)) -> list[Case]:
    """Goes through the families, and within them the kinds of extents."""
    rng, cases = random.Random(seed), []
    for number in range(count):
        turn, place = divmod(number, len(families))
        family = families[place]
        kind = "twos_and_threes" if family == "gate" else list(EXTENTS)[turn % len(EXTENTS)]
        dtype, floor = rng.choice(list(ITEM_BYTES)), 10 ** rng.uniform(*FLOOR_EXPONENTS)
        while not (case := draw(rng, family, kind, dtype, floor)):
            pass
        cases.append(replace(case, name=f"{case.name}@{seed}:{number}"))
    return cases

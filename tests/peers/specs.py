"""Seeded einsum strings with shapes for their operands, sound or damaged."""

from dataclasses import dataclass
from random import Random

# In code-point order, as the characters that stand in for them are.
LETTERS = "ABZabcz"
FOREIGN = str.maketrans(LETTERS, "1A_\u00d7é\u03b2字")
NOISE = [*LETTERS, ",", ".", "..", "...", "-", ">", "->", " "]


@dataclass
class Spec:
    text: str
    shapes: list[list[int]]


def sound(rng: Random, extents: list[int]) -> Spec:
    """Diagonals, lone sums, batches, `...`, broadcasting, spaces and implicit outputs."""
    extent = {letter: rng.choice(extents) for letter in rng.sample(LETTERS, rng.randint(1, 5))}
    hidden = rng.choices(extents, k=rng.randint(0, 2))
    has_ellipsis = rng.random() < 0.35
    words, shapes = [], []
    for _ in range(rng.choice([1, 1, 2, 2, 2, 3, 3, 4, 5])):
        own = {letter: 1 if rng.random() < 0.1 else n for letter, n in extent.items()}
        word = rng.choices(list(extent), k=rng.randint(0, 4))
        shape = [own[letter] for letter in word]
        if has_ellipsis and rng.random() < 0.7:
            place, covered = rng.randint(0, len(word)), hidden[rng.randint(0, len(hidden)) :]
            word.insert(place, "...")
            shape[place:place] = [1 if rng.random() < 0.2 else n for n in covered]
        words.append("".join(word))
        shapes.append(shape)
    text = rng.choice([",", ",", ", ", " , "]).join(words)
    if rng.random() < 0.7:
        used = [letter for letter in extent if letter in text]
        output = rng.sample(used, rng.randint(0, len(used)))
        if has_ellipsis:
            output.insert(rng.randint(0, len(output)), "...")
        text += rng.choice(["->", " -> "]) + "".join(output)
    return Spec(text, shapes)


def damage(spec: Spec, rng: Random) -> None:
    """One slip in the string, in a shape or in the number of operands."""
    place, shape = rng.randint(0, len(spec.text)), rng.choice(spec.shapes)
    before, after = spec.text[:place], spec.text[place:]
    match rng.randrange(8):
        case 0 | 1:
            spec.text = before + rng.choice(NOISE) + after
        case 2:
            spec.text = before + after[1:]
        case 3:
            spec.text = before + rng.choice(NOISE) + after[1:]
        case 4 | 5 if shape:
            shape[rng.randrange(len(shape))] = rng.randint(0, 4)
        case 6:
            spec.shapes.append(list(shape))
        case _:
            shape.insert(rng.randint(0, len(shape)), rng.randint(1, 3))

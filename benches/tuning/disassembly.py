"""Finds the multiply-add loops of the tile kernels in the compiled library."""

import json
import platform
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The instruction set, and the parameters of `Tile` in tile_kernel.rs.
KERNEL = re.compile(r"::(\w+) as [\w:]+Isa>::enter::<[\w:]+::Tile<([^>]*)>")
INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(.*?) *(?://.*|# .*|<.*)?$", re.MULTILINE)
BRANCH = re.compile(r"(?:j\w+|b\.\w+|b|[ct]bn?z)\s(?:.*\s)?([0-9a-f]+)$")
READS = ("broadcast", "lanewise", "dot", "dots")
STORE = re.compile(r"v(mov|extract)\w+ (\$\w+,)?%[xyz]mm\d+,[^%]*\(|st(u?r|p) [qds]|st1")
MULTIPLY_ADD = re.compile(r"vfmadd|fmla")


@dataclass(frozen=True)
class Tile:
    real: str
    rows: int
    vectors: int
    is_complex: bool
    reads: str
    is_masked: bool

    @staticmethod
    def parse(parameters: str) -> "Tile":
        real, rows, vectors, is_complex, reads, masked = re.sub(r": \w+", "", parameters).split(
            ", "
        )
        kind = READS[int(reads)]
        return Tile(real, int(rows), int(vectors), is_complex == "true", kind, masked == "true")

    @property
    def sums(self) -> int:
        return self.rows * self.vectors * (1 + self.is_complex)

    def __str__(self) -> str:
        words = ["complex"] * self.is_complex + [self.real, f"{self.rows}x{self.vectors}"]
        return " ".join(words + [self.reads] + ["masked"] * self.is_masked)


@dataclass(frozen=True)
class Loop:
    """An innermost loop, without the branch that closes it."""

    instruction_set: str
    tile: Tile
    body: tuple[str, ...]
    # The register that the function's stack is reached by, as a pattern.
    stack: str

    @property
    def multiply_adds(self) -> int:
        return sum(bool(MULTIPLY_ADD.match(line)) for line in self.body)

    @property
    def is_along_sum(self) -> bool:
        """Other backward branches only join the paths that store a tile."""
        leaves = any(re.match(r"(jmp|ret|b)\b", line) for line in self.body)
        stores = sum(bool(STORE.match(line)) for line in self.body)
        points, rest = divmod(self.multiply_adds, self.tile.sums)
        return (
            points > 0
            and rest == 0
            and not leaves
            and stores <= self.tile.vectors + len(self.spills)
        )

    @property
    def spills(self) -> list[str]:
        """The instructions that move a vector to or from the stack."""
        vector = r"%[xyz]mm\d|\bq\d"
        return [x for x in self.body if re.search(vector, x) and re.search(self.stack, x)]

    def __str__(self) -> str:
        return f"{self.instruction_set} {self.tile}"


def build(target: str | None) -> Path:
    """A release build of the library, with its generic parameters kept in the symbols' names."""
    command = ["cargo", "rustc", "--release", "-p", "tensorops", "--message-format=json"]
    command += ["--target", target] if target else []
    command += ["--", "-Csymbol-mangling-version=v0"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT, text=True).splitlines())
    files = [name for message in messages for name in message.get("filenames", [])]
    return Path([name for name in files if name.endswith(".rlib")][-1])


def innermost(code: list[tuple[int, str]]) -> Iterator[tuple[str, ...]]:
    """The bodies of the backward branches that have no other inside them."""
    last_closed = -1
    for address, text in code:
        if (branch := BRANCH.match(text)) and (start := int(branch[1], 16)) <= address:
            if start > last_closed:
                yield tuple(line for at, line in code if start <= at < address)
            last_closed = address


def loops(target: str | None) -> list[Loop]:
    """The loops along the sum of every tile, for this machine or for a Rust target."""
    machine = target.partition("-")[0] if target else platform.machine()
    objdump = "objdump" if machine == platform.machine() else f"{machine}-linux-gnu-objdump"
    command = [objdump, "--disassemble", "--demangle", "--no-show-raw-insn", str(build(target))]
    # The library also holds its metadata, which objdump complains of.
    listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    found, unread = [], []
    for function in listing.split("\n\n"):
        if kernel := KERNEL.search(re.sub(r"\[\w+\]", "", function.partition("\n")[0])):
            code = [(int(at, 16), " ".join(x.split())) for at, x in INSTRUCTION.findall(function)]
            has_frame = any(text == "mov %rsp,%rbp" for _, text in code)
            stack = r"\(%r[sb]p\)" if has_frame else r"\(%rsp\)|\[sp\b|\[x29, #-"
            tile = Tile.parse(kernel[2])
            own = [Loop(kernel[1], tile, body, stack) for body in innermost(code)]
            along_sum = [loop for loop in own if loop.is_along_sum]
            # NEON's masked loads branch on each word, which can leave no loop in one piece.
            if not along_sum and not (kernel[1] == "Neon" and tile.is_masked):
                unread.append(f"{kernel[1]} {tile}")
            found += along_sum
    if unread or not found:
        raise SystemExit(f"objdump's listing shows no loop for the tiles {unread or 'at all'}")
    return found

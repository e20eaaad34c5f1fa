"""Builds, starts and talks to the workers: one long-lived process for each side.

A request is a line of tab-separated words, and so is its answer: `ok` and numbers, or `unable`
and a reason.

    load MODE ROW        make the operands of a table row, and plan it
    time CALLS BATCHES   the best batch's seconds for one call of all that is loaded
    sample               parts of the last results
    clear                drop all that is loaded
"""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cases import Heat

HERE = Path(__file__).resolve().parent
TARGET = HERE.parents[1] / "target" / "race"
OURS = "tensorops"
# A second worker of ours, which computes the value alone while the others add the gradients.
VALUE = "value"
PEERS = ("cpueinsum", "numpy", "torch", "jax", "tblis")
# cpueinsum and JAX's matrix products choose their kernels from the CPU, with no switch.
MODE_PEERS = {
    "avx2": ("numpy", "torch", "tblis"),
    "avx2-gradient": ("torch",),
    "first": ("numpy",),
    "gradient": ("torch", "jax"),
}
HELD_TO_AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "BLIS_ARCH_TYPE": "haswell",
}
# Faulting in fresh pages for a huge permute takes far longer than timing it. Keeping freed memory
# changes no time, since no side allocates while it permutes into an existing array.
HUGE_BYTES = 128 << 20
KEEPING_MEMORY = {
    "GLIBC_TUNABLES": ":".join(
        f"glibc.malloc.{knob}"
        for knob in (
            "mmap_max=0",
            "trim_threshold=0x100000000",
            "arena_max=1",
            "tcache_count=0",
            "mxfast=0",
        )
    )
}


@dataclass(frozen=True)
class Setting:
    """What a worker must know when it starts."""

    threads: int
    avx2: bool
    keeps_memory: bool

    @staticmethod
    def of(heat: Heat, threads: int) -> "Setting":
        return Setting(threads, heat.is_avx2, is_huge_permute(heat) and heat.mode == "assign")


def is_huge_permute(heat: Heat) -> bool:
    return len(heat.case.inputs) == 1 and heat.case.bytes_moved >= HUGE_BYTES


def able_peers(heat: Heat) -> list[str]:
    """cpueinsum is far behind on huge permutes, and slow to plan one."""
    able = MODE_PEERS.get(heat.mode, PEERS)
    return [peer for peer in able if not (peer == "cpueinsum" and is_huge_permute(heat))]


class Unable(Exception):
    """A side cannot run a case."""


def cargo_build(crate: str, **variables: str) -> None:
    """A release build with no compiler flags, as a user's would be."""
    environment = {key: value for key, value in os.environ.items() if "RUSTFLAGS" not in key}
    command = ["cargo", "build", "--release", "--target-dir", str(TARGET / crate)]
    if subprocess.run(
        command, cwd=HERE / crate, env=environment | variables, check=False
    ).returncode:
        raise SystemExit(f"the worker in {HERE / crate} did not build")


def build_ours(heats: Iterable[Heat]) -> None:
    """Builds our worker with call sites for these heats."""
    sites = "".join(
        f"{mode}\t{heat.case.row}\n"
        for heat in heats
        for mode in (heat.mode, heat.value_mode)
        if mode not in (None, "first")
    )
    path = TARGET / "sites.tsv"
    path.parent.mkdir(parents=True, exist_ok=True)
    # Cargo rebuilds whenever the file is written.
    if not path.exists() or path.read_text() != sites:
        path.write_text(sites)
    cargo_build("ours", RACE_SITES=str(path))


def environment(setting: Setting) -> dict[str, str]:
    # These two override OpenBLAS's own, better choices.
    slowing = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    variables = {key: value for key, value in os.environ.items() if key not in slowing}
    for library in ("OMP", "OPENBLAS", "MKL", "TBLIS", "RAYON"):
        variables[f"{library}_NUM_THREADS"] = str(setting.threads)
    variables["JAX_PLATFORMS"] = "cpu"
    # TBLIS falls back to a slow kernel on a CPU that it does not know.
    if "avx512f" in Path("/proc/cpuinfo").read_text():
        variables["BLIS_ARCH_TYPE"] = "skx"
    variables |= HELD_TO_AVX2 if setting.avx2 else {}
    return variables | (KEEPING_MEMORY if setting.keeps_memory else {})


class Worker:
    """A side's process. It is stopped between requests, so its idle threads cannot spin."""

    def __init__(self, side: str, setting: Setting, front: str) -> None:
        self.side = side
        if side in (OURS, VALUE):
            self.command = [str(TARGET / "ours/release/race-tensorops"), front]
        elif side == "cpueinsum":
            self.command = [str(TARGET / "cpueinsum/release/race-cpueinsum")]
        else:
            self.command = [sys.executable, str(HERE / "peers.py"), side]
        self.environment = environment(setting)
        self.cpus = sorted(os.sched_getaffinity(0))[-setting.threads :]
        self.process = self.start()

    def start(self) -> "subprocess.Popen[str]":
        # The child inherits the affinity, which is all that limits JAX's threads.
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, self.cpus)
        try:
            pipe = subprocess.PIPE
            return subprocess.Popen(
                self.command, stdin=pipe, stdout=pipe, env=self.environment, text=True
            )
        finally:
            os.sched_setaffinity(0, allowed)

    def ask(self, *words: object) -> list[float]:
        """The numbers in the answer. A worker that dies is replaced, and loses only this case."""
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        # A worker that is gone gives an empty answer below.
        with contextlib.suppress(BrokenPipeError):
            print(*words, sep="\t", file=self.process.stdin, flush=True)
        status, *answer = self.process.stdout.readline().rstrip("\n").split("\t")
        self.process.send_signal(signal.SIGSTOP)
        if status == "ok":
            return [float(word) for word in answer]
        if status != "unable":
            self.close()
            answer = [f"its worker ended with status {self.process.returncode}"]
            self.process = self.start()
        raise Unable(" ".join(answer))

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

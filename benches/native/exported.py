"""Stormdrop's side: tuning from the command line, and the export called as a user would call it."""

import ctypes
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np

from contender import Ready
from problems import ROOT, Array, Problem, aligned

BINARY = Path(os.environ.get("STORMDROP_BINARY", ROOT / "target/release/stormdrop"))


def tune(name: str, sizes: dict[str, int], device: str, strategy: str, trials: int, seed: int, folder: Path) -> float:
    """Exports into the folder, and gives the seconds that took. A finished tuning is not repeated."""
    clock = folder / "seconds.txt"
    if not (folder / "manifest.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        options = [f"--trials={trials}", f"--seed={seed}", f"--log={folder}/log.jsonl", f"--out={folder}"]
        options += [f"--size={size}={value}" for size, value in sizes.items()]
        start = time.perf_counter()
        try:
            with (folder / "progress.txt").open("a") as progress:
                command = [str(BINARY), "tune", name, f"--device={device}", f"--strategy={strategy}", *options]
                subprocess.run(command, stdout=progress, stderr=progress, check=True)
        finally:
            with clock.open("a") as file:
                print(time.perf_counter() - start, file=file)
    return sum(map(float, clock.read_text().split()))


def compiled(source: Path, flags: list[str], library: Path) -> ctypes.CDLL:
    compiler = os.environ.get("CC", "cc").split()
    if not library.exists() or library.stat().st_mtime < source.stat().st_mtime:
        subprocess.run([*compiler, *flags, "-shared", "-fPIC", str(source), "-o", str(library)], check=True)
    return ctypes.CDLL(str(library))


def export(problem: Problem, folder: Path) -> Ready:
    manifest = json.loads((folder / "manifest.json").read_text())
    library = compiled(folder / "kernel.c", manifest["cflags"], folder / "kernel.so")
    output = aligned(np.zeros(problem.expected.shape))
    library.kernel_create.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.kernel_create(pointers(list(problem.weights.values()))))
    inputs, outputs = pointers(resident := [aligned(x) for x in problem.inputs.values()]), pointers([output])
    return Ready(lambda: (library.kernel_run(state, inputs, outputs), resident), lambda: output)


def pointers(arrays: list[Array]) -> ctypes.Array[ctypes.c_void_p]:
    return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))

"""OpenBLAS through NumPy, where a workload is one of its routines, and the processor's own peak."""

import ctypes
import os
from functools import partial
from pathlib import Path

import numpy as np

from contender import CORES, Contender, Ready
from exported import compiled
from problems import Array, Problem, aligned

PEAK_OPERATIONS = 5e8


def openblas(problem: Problem) -> dict[str, Contender]:
    tensors = problem.inputs | problem.weights
    match problem.name:
        case "matmul":
            products = {"sgemm": (tensors["A"], tensors["B"])}
        case "gemv":
            products = {"sgemv": (tensors["W"], tensors["x"]), "sgemv, transposed": (tensors["x"], tensors["W"].T)}
        case "row_sum":
            products = {"sgemv with ones": (tensors["X"], np.ones(tensors["X"].shape[1]))}
        case _:
            products = {}
    return {f"OpenBLAS: {name}": partial(product, *operands) for name, operands in products.items()}


def product(left: Array, right: Array) -> Ready:
    left, right = aligned(left), aligned(right)
    output = aligned(left @ right)
    # Left alone, its threads may share a core for a while after they wake.
    threads = sorted(map(int, os.listdir("/proc/self/task")))
    for thread, core in zip(threads, CORES * len(threads), strict=False):
        os.sched_setaffinity(thread, [core])
    return Ready(lambda: np.dot(left, right, out=output), lambda: output)


def peak_library(folder: Path) -> ctypes.CDLL:
    os.environ |= {"OMP_PROC_BIND": "true", "OMP_WAIT_POLICY": "active"}
    flags = ["-O3", "-march=native", "-ffp-contract=fast", "-fopenmp"]
    return compiled(Path(__file__).with_name("peak.c"), flags, folder / "peak.so")


def peak(folder: Path) -> Ready:
    library = peak_library(folder)
    return Ready(lambda: library.spin(ctypes.c_double(PEAK_OPERATIONS), len(CORES)), None)

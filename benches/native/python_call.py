"""Measures what a call through the Python package adds to a kernel's time. Needs the package, with PyTorch."""

import ctypes
import statistics
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import stormdrop
import torch

import exported
from report import table

CALLS, ROUNDS = 2000, 25
WORKLOADS = {
    "One input": "input x[64]\noutput y[i < 64] = x[i] + 1",
    "Three inputs of a ranged size, and two outputs": """size T = 1..=64
        input a[T], b[T], c[T]
        output y[t < T] = a[t] * b[t]
        output z[t < T] = b[t] + c[t]""",
}


def bare(result: stormdrop.Result, kernel: stormdrop.Kernel, arrays: list[Any]) -> Callable[[], Any]:
    """The export's own function, on buffers that are ready. It includes ctypes' own call."""
    library = exported.compiled(result.out / "kernel.c", kernel.manifest["cflags"], result.out / "kernel.so")
    library.kernel_create.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.kernel_create(None))
    if "ranged" in kernel.manifest:
        library.kernel_resize(state, ctypes.byref(ctypes.c_int64(64)))
    return partial(library.kernel_run, state, exported.pointers(arrays[:3]), exported.pointers(arrays[3:]))


def main() -> None:
    arrays, rows = [np.ones(64, np.float32) for _ in range(5)], []
    for name, text in WORKLOADS.items():
        with tempfile.TemporaryDirectory() as folder:
            result = stormdrop.tune(text, trials=0, out=folder)
            kernel = stormdrop.load(result)
            inputs = arrays[: len(kernel.inputs)]
            calls: list[Callable[[], Any]] = [
                bare(result, kernel, arrays),
                partial(kernel, *inputs),
                partial(kernel, *map(torch.tensor, inputs)),
            ]
            rounds = [[timeit.timeit(call, number=CALLS) / CALLS for call in calls] for _ in range(ROUNDS)]
        rows.append([name, *(f"{1e6 * statistics.median(own):.1f}" for own in zip(*rounds, strict=True))])
    print(table(["A whole call, in µs", "Bare ctypes", "NumPy", "PyTorch"], rows))


if __name__ == "__main__":
    main()

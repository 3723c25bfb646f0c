"""Tunes `gemv_q4` on this CPU, and compares how fast it reads its weights from memory with a loop that only reads.

Needs what cpu.py does. A finished tuning is reused.
"""

import argparse
import ctypes
import json
import statistics
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import exported
from contender import CORES, Ready
from libraries import peak_library
from problems import aligned, declared_sizes
from race import race
from report import TUNED, Row

NAME, READING = "gemv_q4", "Reading"
BLOCK = 32
STREAMED_BYTES = 300_000_000


def operands() -> tuple[Any, Any, Any]:
    rng, sizes = np.random.default_rng(1), declared_sizes(NAME)
    x = aligned(rng.standard_normal(sizes["K"]))
    weights = rng.integers(0, 16, (sizes["N"], sizes["K"]), np.uint8)
    return x, weights, rng.uniform(0.5, 2, (sizes["N"], sizes["K"] // BLOCK)).astype(np.float16)


def rotated(folder: Path) -> Ready:
    x, weights, scales = operands()
    packed, y = weights[:, 0::2] | weights[:, 1::2] << 4, aligned(np.zeros(len(weights)))
    flags = [*json.loads((folder / "manifest.json").read_text())["cflags"], f"-I{folder}"]
    library = exported.compiled(Path(__file__).with_name("rotation.c"), flags, folder / "rotation.so")
    library.create_copies(exported.pointers([packed, scales]))
    inputs, outputs = exported.pointers([x]), exported.pointers([y])
    return Ready(lambda: (library.run_next(inputs, outputs), x), lambda: y)


def reading(folder: Path) -> Ready:
    library, memory = peak_library(folder), aligned(np.ones(STREAMED_BYTES // 4, np.float32))
    size = ctypes.c_long(STREAMED_BYTES)
    return Ready(lambda: library.stream(ctypes.c_void_p(memory.ctypes.data), size, len(CORES)), None)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--trials", type=int, default=300)
    options.add_argument("--logs", type=Path, default=Path(__file__).with_name("logs"))
    arguments = options.parse_args()
    folder = arguments.logs.resolve() / f"{NAME}-{arguments.trials}"
    exported.tune(NAME, {}, "cpu", "stormdrop", arguments.trials, 1, folder)

    x, weights, scales = operands()
    expected = ((weights - 8.0) * np.repeat(scales, BLOCK, axis=1)) @ x
    row = Row(NAME, {}, {}, race({TUNED: partial(rotated, folder), READING: partial(reading, folder)}, expected, 25))
    share = row.lead(TUNED, READING) * (weights.size / 2 + scales.nbytes) / STREAMED_BYTES
    bandwidth = STREAMED_BYTES / statistics.median(row.samples()[READING])
    print(f"{NAME} takes {row.time(TUNED)} ms, and reads its weights at {share:.0%} of {bandwidth / 1e9:.1f} GB/s")


if __name__ == "__main__":
    main()

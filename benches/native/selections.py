"""Races a scan, a top-k, a histogram and a sparse product against NumPy and SciPy, each at two sizes.

Needs what cpu.py does. A finished tuning is reused, so use a new --logs after changing Stormdrop.
"""

import argparse
import ctypes
import json
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import exported
from contender import Contender, Ready
from problems import aligned
from race import race
from report import TUNED, Row, table

PEER = "NumPy or SciPy"
ROW_LENGTH = 32


@dataclass
class Selection:
    text: str
    inputs: list[Any]
    peer: Callable[[], Any]


def floats(count: int) -> Any:
    return np.random.default_rng(0).standard_normal(count, np.float32)


def indices(count: int, extent: int) -> Any:
    return np.random.default_rng(1).integers(extent, size=count, dtype=np.int32)


def scan(n: int) -> Selection:
    x = floats(n)
    return Selection(f"input X[{n}]\noutput Y[i < {n}] = sum[k < {n} if k <= i](X[k])", [x], partial(np.cumsum, x))


def top_8(n: int) -> Selection:
    x = floats(n)

    def peer() -> Any:
        found = np.argpartition(x, -8)[-8:]
        return found[np.argsort(-x[found])].astype(np.int32)

    return Selection(f"input X[{n}]\noutput Y[p < 8]: i32 = argmax[k < {n}](X[k], p)", [x], peer)


def histogram(n: int) -> Selection:
    ids = indices(n, 256)
    text = f"input ids[{n}]: i32\noutput Y[b < 256]: i32 = sum[k < {n}](ids[k] == b)"
    # `bincount` would otherwise convert them on each call.
    wide = ids.astype(np.intp)
    return Selection(text, [ids], lambda: np.bincount(wide, minlength=256).astype(np.int32))


def sparse_product(n: int) -> Selection:
    rows = n // ROW_LENGTH
    starts = np.array([0, *np.sort(indices(rows - 1, n)), n], np.int32)
    columns, values, x = indices(n, rows), floats(n), floats(rows)
    text = f"""input starts[{rows + 1}]: i32, columns[{n}]: i32, values[{n}], x[{rows}]
output y[i < {rows}] = sum[k < {n} if starts[i] <= k && k < starts[i + 1]](values[k] * (x[columns[k]] ?? 0))"""
    matrix = scipy.sparse.csr_array((values, columns, starts), (rows, rows))
    return Selection(text, [starts, columns, values, x], lambda: matrix @ x)


Maker = Callable[[int], Selection]


def library(make: Maker, n: int) -> Ready:
    peer = make(n).peer
    return Ready(peer, peer)


def export(make: Maker, n: int, folder: Path) -> Ready:
    own, manifest = make(n), json.loads((folder / "manifest.json").read_text())
    kernel = exported.compiled(folder / "kernel.c", manifest["cflags"], folder / "kernel.so")
    kernel.kernel_create.restype = ctypes.c_void_p
    state, shaped = ctypes.c_void_p(kernel.kernel_create(None)), own.peer()
    resident, output = [aligned(x, x.dtype) for x in own.inputs], aligned(np.zeros_like(shaped), shaped.dtype)
    inputs, outputs = exported.pointers(resident), exported.pointers([output])
    return Ready(lambda: (kernel.kernel_run(state, inputs, outputs), resident), lambda: output)


def measure(make: Maker, n: int, arguments: argparse.Namespace) -> Row:
    own, folder = make(n), arguments.logs / f"{make.__name__}-{n}-{arguments.trials}"
    arguments.logs.mkdir(parents=True, exist_ok=True)
    (source := folder.with_suffix(".drop")).write_text(own.text)
    exported.tune(str(source), {}, "cpu", "stormdrop", arguments.trials, 1, folder)
    contenders: dict[str, Contender] = {TUNED: partial(export, make, n, folder), PEER: partial(library, make, n)}
    return Row(make.__name__, {}, {}, race(contenders, own.peer(), arguments.rounds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=100_000, help="the elements of the smaller input")
    parser.add_argument("--trials", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--logs", type=Path, default=Path(__file__).with_name("logs") / "selections")
    arguments, cells = parser.parse_args(), []
    for make in [scan, top_8, histogram, sparse_product]:
        rows = [measure(make, n, arguments) for n in [arguments.size, 10 * arguments.size]]
        small, large = (statistics.median(row.samples()[TUNED]) for row in rows)
        leads = [f"{row.lead(TUNED, PEER):.2f}×" for row in rows]
        cells.append([make.__name__, rows[0].time(TUNED), *leads, f"{large / small:.1f}×"])
        print(*cells[-1], flush=True)
    print("\n" + table(["Workload", "Its ms", f"Over {PEER}", "At ten times the size", "Its time then"], cells))


if __name__ == "__main__":
    main()

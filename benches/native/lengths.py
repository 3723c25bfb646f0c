"""Tunes a text model once for a range of lengths, and races that export against ONNX Runtime at several of them.

Needs what networks.py does. It first compares the outputs at every length. A finished tuning is reused.
"""

import argparse
import ctypes
import gzip
import statistics
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import models
import networks
import onnx_runtime
from contender import Contender, Ready
from models import Model
from race import race
from report import TUNED, Row, table

PEER, FIXED = "ONNX Runtime", "Stormdrop, for one length"
SIZE = "sequence_length"


def at_length(path: Path, session: Any, length: int) -> Model:
    rng = np.random.default_rng(length)
    inputs = {port.name: models.draw(port, (1, length), rng) for port in session.get_inputs()}
    return Model(path.stem, path, inputs, session.run(None, inputs)[0], models.tolerance(path))


def ranged(model: Model, folder: Path) -> Ready:
    def resize(library: ctypes.CDLL, state: ctypes.c_void_p) -> None:
        if library.kernel_resize(state, ctypes.byref(ctypes.c_int64(model.expected.shape[1]))):
            raise ValueError("the length is out of range")

    return networks.export(model, folder, resize)


def tuned(model: Model, lengths: str, arguments: argparse.Namespace) -> Path:
    folder = arguments.logs / model.name / f"{lengths}-{arguments.time}-seed{arguments.seed}"
    search = [f"--time={arguments.time}", f"--seed={arguments.seed}"]
    return networks.tuned(model, folder, ["--device=cpu", "--size=batch_size=1", f"--size={SIZE}={lengths}", *search])


def distance(values: Any, expected: Any) -> float:
    return float(np.linalg.norm(values.ravel() - expected.ravel()) / np.linalg.norm(expected))


def agreement(path: Path, folder: Path, longest: int) -> str:
    """Rounding an activation can flip, so ONNX Runtime's own optimised graph is compared too."""
    plain, optimised = models.session(path, is_optimised=False), models.session(path, is_optimised=True)
    ours, theirs = [], []
    for length in range(1, longest + 1):
        model = at_length(path, plain, length)
        ready = ranged(model, folder)
        ready.run()
        ours.append(distance(ready.output and ready.output(), model.expected))
        theirs.append(distance(optimised.run(None, model.inputs)[0], model.expected))
        ready.close()
    if not np.max(ours) <= max(1e-4, 2 * np.max(theirs)):
        raise SystemExit(f"{path.stem} is off by {np.max(ours):.1e} at {np.argmax(ours) + 1} tokens")
    code = gzip.compress((folder / "kernel.c").read_bytes())
    return (
        f"{path.stem}: {(folder / 'weights.bin').stat().st_size / 1e6:.1f} MB of weights, {len(code) / 1e3:.0f} kB of "
        f"gzipped code. Relative error from the unoptimised graph at every length: median {np.median(ours):.1e}, worst "
        f"{np.max(ours):.1e}. ONNX Runtime's optimised graph has {np.median(theirs):.1e} and {np.max(theirs):.1e}."
    )


def measure(path: Path, arguments: argparse.Namespace) -> str:
    cases = {n: at_length(path, models.session(path, is_optimised=False), n) for n in arguments.lengths}
    folder = tuned(cases[arguments.lengths[0]], f"1..={arguments.longest}", arguments)
    cells, leads = [], []
    for length, model in cases.items():
        contenders: dict[str, Contender] = {
            TUNED: partial(ranged, model, folder),
            PEER: partial(onnx_runtime.whole, model),
        }
        if length in arguments.fixed:
            contenders[FIXED] = partial(networks.export, model, tuned(model, str(length), arguments))
        row = Row(model.name, {}, {}, race(contenders, model.expected, arguments.rounds))
        if outs := {name: why for name, why in row.outcomes.items() if isinstance(why, str)}:
            raise SystemExit(f"at {length} tokens: {outs}")
        leads.append(row.lead(TUNED, PEER))
        of_fixed = f"{row.lead(TUNED, FIXED):.2f}×" if FIXED in contenders else ""
        cells.append([str(length), row.time(PEER), row.time(TUNED), f"{leads[-1]:.2f}×", of_fixed])
    head = ["Tokens", f"{PEER} ms", "Ranged ms", f"Over {PEER}", "Over one tuned for that length"]
    mean = ["Geometric mean", "", "", f"**{statistics.geometric_mean(leads):.2f}×**", ""]
    return f"{agreement(path, folder, arguments.longest)}\n\n{table(head, [*cells, mean])}\n"


def main() -> None:
    options = networks.parser(__doc__)
    options.add_argument("--longest", type=int, default=256)
    options.add_argument("--lengths", type=int, nargs="+", default=[9, 32, 128, 250])
    options.add_argument("--fixed", type=int, nargs="*", default=[], help="lengths that also get a tuning of their own")
    arguments = options.parse_args()
    for path in arguments.models:
        print(measure(path, arguments), flush=True)


if __name__ == "__main__":
    main()

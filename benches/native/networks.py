"""Tunes whole networks on the CPU, and races their exports against ONNX Runtime, OpenVINO, PyTorch and TensorFlow.

Needs Linux, `cargo build --release` and requirements.txt; a framework that is not installed is left out. A graph
without its weights gets random ones. A finished tuning is reused, so use a new --logs after changing Stormdrop.
"""

import argparse
import ctypes
import json
import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import exported
import frameworks
import models
import onnx_runtime
import openvino_peer
from contender import Contender, Ready
from models import Model
from problems import aligned
from race import race
from report import TUNED, UNTUNED, Row, table

LIBRARIES = ["ONNX Runtime", "OpenVINO", "PyTorch", "TensorFlow"]
DTYPES = {"f32": np.float32, "i32": np.int32, "i8": np.int8, "u8": np.uint8}


def tuned(model: Model, folder: Path, options: list[str]) -> Path:
    if not (folder / "weights.bin").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "progress.txt").open("a") as progress:
            command = [str(exported.BINARY), "tune", str(model.path), *options, f"--log={folder}/log.jsonl"]
            subprocess.run([*command, f"--out={folder}"], stdout=progress, stderr=progress, check=True)
    return folder


def export(model: Model, folder: Path, resize: Callable[[ctypes.CDLL, ctypes.c_void_p], None] | None = None) -> Ready:
    manifest = json.loads((folder / "manifest.json").read_text())
    library = exported.compiled(folder / "kernel.c", manifest["cflags"], folder / "kernel.so")
    library.kernel_load.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.kernel_load(bytes(folder / "weights.bin")))
    if resize:
        resize(library, state)
    given, made = ([port for port in manifest["tensors"] if port["role"] == role] for role in ["input", "output"])
    resident = [aligned(model.inputs[port["name"]], DTYPES[port["dtype"]]) for port in given]
    results = [aligned(np.zeros(port["shape"]), DTYPES[port["dtype"]]) for port in made]
    inputs, outputs = exported.pointers(resident), exported.pointers(results)
    return Ready(
        lambda: (library.kernel_run(state, inputs, outputs), resident),
        lambda: results[0].ravel()[: model.expected.size],
        tolerance=model.tolerance,
        close=lambda: library.kernel_destroy(state),
    )


def both_exports(model: Model, device: str, arguments: argparse.Namespace) -> tuple[Path, Path]:
    """The untuned and the tuned."""
    folder, (time, seed) = arguments.logs / model.name, (arguments.time, arguments.seed)
    return (
        tuned(model, folder / f"{device}-untuned", [f"--device={device}", "--trials=0"]),
        tuned(
            model, folder / f"{device}-{time}-seed{seed}", [f"--device={device}", f"--time={time}", f"--seed={seed}"]
        ),
    )


def measure(model: Model, arguments: argparse.Namespace) -> Row:
    untuned, best = both_exports(model, "cpu", arguments)
    contenders: dict[str, Contender] = {
        TUNED: partial(export, model, best),
        UNTUNED: partial(export, model, untuned),
        "ONNX Runtime: all": partial(onnx_runtime.whole, model),
        "OpenVINO: latency": partial(openvino_peer.whole, model),
        "PyTorch: eager": partial(frameworks.pytorch, model, False),
        "PyTorch: compiled": partial(frameworks.pytorch, model, True),
        "TensorFlow: graph": partial(frameworks.tensorflow, model),
    }
    return Row(model.name, {}, {}, race(contenders, model.expected, arguments.rounds))


def speeds(rows: list[Row]) -> str:
    def entrants(row: Row, library: str) -> list[str]:
        return [name for name in row.samples() if name.startswith(library)]

    libraries = [library for library in LIBRARIES if all(entrants(row, library) for row in rows)]

    def leads(row: Row) -> list[float]:
        theirs = [max(entrants(row, library), key=lambda name: row.lead(name, TUNED)) for library in libraries]
        return [row.lead(UNTUNED, theirs[0]), *(row.lead(TUNED, name) for name in theirs)]

    cells = [[row.workload, row.time(TUNED), *(f"{lead:.2f}×" for lead in leads(row))] for row in rows]
    means = [f"**{statistics.geometric_mean(column):.2f}×**" for column in zip(*map(leads, rows), strict=True)]
    head = ["Model", "Tuned ms", f"Untuned, over {libraries[0]}", *(f"Tuned, over {name}" for name in libraries)]
    outs = [(row, name, why) for row in rows for name, why in row.outcomes.items() if isinstance(why, str)]
    notes = "".join(f"\nOut of {row.workload}: {name} ({why})" for row, name, why in outs)
    return table(head, [*cells, ["Geometric mean", "", *means]]) + notes


def check(model: Model, arguments: argparse.Namespace) -> bool:
    """Runs the untuned export with `stormdrop run`."""
    options = [f"--device={arguments.check}", "--trials=0"]
    folder = tuned(model, arguments.logs / model.name / f"{arguments.check}-untuned", options)
    for name, array in model.inputs.items():
        np.save(folder / f"{name}.npy", array)
    inputs = [f"--input={name}={folder / name}.npy" for name in model.inputs]
    command = [str(exported.BINARY), "run", str(folder), *inputs, f"--out={folder}/outputs"]
    subprocess.run(command, stderr=subprocess.DEVNULL, check=True)
    scale = np.abs(model.expected).max()
    error = np.abs(np.load(next((folder / "outputs").iterdir())) - model.expected).max() / scale
    print(
        f"{model.name}: off by {error:.1e} of {scale:.2g}; another input moves it {model.sensitivity:.1e}", flush=True
    )
    return bool(error <= model.tolerance)


def parser(description: str) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    made.add_argument("models", nargs="+", type=Path, metavar="MODEL.onnx")
    made.add_argument("--time", default="20m", help="of each tuning")
    made.add_argument("--seed", type=int, default=1)
    made.add_argument("--rounds", type=int, default=25)
    made.add_argument("--logs", type=Path, default=Path(__file__).with_name("logs") / "networks")
    return made


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--check", metavar="DEVICE", help="only compares outputs with ONNX Runtime's, on any device")
    arguments = options.parse_args()
    prepared = (models.prepare(path, arguments.logs) for path in arguments.models)
    if not arguments.check:
        print(speeds([measure(model, arguments) for model in prepared]))
    elif wrong := [model.name for model in prepared if not check(model, arguments)]:
        raise SystemExit(f"wrong outputs: {', '.join(wrong)}")


if __name__ == "__main__":
    main()

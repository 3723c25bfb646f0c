"""Tunes a decoder on the CPU, compares its logits with ONNX Runtime's, and races its prompt and its decoding.

Needs what networks.py does. With --llama, the folder of the model's own files from Hugging Face, llama.cpp races too.
That needs the packages gguf, safetensors and torch, and `npm install --prefix benches --no-save node-llama-cpp`.
"""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import decoder_engines
import networks
from contender import Contender, Ready
from decoder_engines import Engine
from models import Model
from race import PROCESSES, race
from report import TUNED, Row, table

STEPS = 64
# Decoding goes this many tokens past its context, and then starts again.
WINDOW = 48
Start = Callable[[], Engine]


def tokens(count: int) -> list[int]:
    return [int(token) for token in np.random.default_rng(0).integers(100, 10_000, count)]


def prompt(start: Start, count: int) -> Ready:
    engine, given = start(), tokens(count)
    return Ready(lambda: (engine.reset(), engine.feed(given))[1], None, times_itself=True)


def decoding(start: Start, context: int) -> Ready:
    engine, given, left = start(), tokens(context + WINDOW), list[int]()

    def step() -> float:
        if not left:
            engine.reset()
            engine.feed(given[:context])
            left.extend(given[context:])
        return engine.feed([left.pop()])

    return Ready(step, None, times_itself=True)


def agreement(ours: Start, theirs: Start) -> str:
    """After a prompt, both are given ONNX Runtime's likeliest token at each step."""
    engines, given, errors = [ours(), theirs()], tokens(13), []
    for _ in range(STEPS):
        got, wanted = ((engine.feed(given), engine.logits and engine.logits())[1] for engine in engines)
        assert got is not None and wanted is not None
        errors.append(np.abs(got.astype(float) - wanted).max() / np.abs(wanted).max())
        given = [int(wanted.argmax())]
    return f"Over {STEPS} steps, the logits differ from ONNX Runtime's by at most {np.max(errors):.1e} of the largest."


def measure(path: Path, arguments: argparse.Namespace) -> str:
    name, context = path.parent.name if path.stem == "model" else path.stem, arguments.context
    folder = arguments.logs / name / f"context{context}-{arguments.time}-seed{arguments.seed}"
    search = ["--trials=0"] if arguments.time == "0" else [f"--time={arguments.time}", f"--seed={arguments.seed}"]
    networks.tuned(Model(name, path, {}, np.zeros(0), 0), folder, ["--device=cpu", f"--context={context}", *search])
    engines: dict[str, Start] = {
        TUNED: partial(decoder_engines.stormdrop, folder),
        "ONNX Runtime: cache in place": partial(decoder_engines.onnx_runtime, path, context),
    }
    # In a process of its own, since ONNX Runtime's thread is pinned.
    with PROCESSES.Pool(1) as pool:
        parts = [pool.apply(agreement, list(engines.values()))]
    if arguments.llama:
        if not (converted := folder.with_name("q4_0.gguf")).exists():
            import gguf_model

            gguf_model.write(arguments.llama, converted)
        for attention in ["plain", "flash"]:
            engines[f"llama.cpp: {attention}"] = partial(decoder_engines.llama_cpp, converted, context, attention)

    cases: dict[str, tuple[Callable[[Start, int], Ready], int, int]] = {}
    cases |= {f"A prompt of {n}": (prompt, n, n) for n in arguments.prompts}
    cases |= {f"Decoding after {n}": (decoding, n, 1) for n in arguments.after}
    cells = []
    for label, (case, length, count) in cases.items():
        contenders: dict[str, Contender] = {own: partial(case, start, length) for own, start in engines.items()}
        row = Row(name, {}, {}, race(contenders, np.zeros(0), arguments.rounds))
        if outs := {own: why for own, why in row.outcomes.items() if isinstance(why, str)}:
            raise SystemExit(f"{label}: {outs}")
        rates = [f"{count / statistics.median(row.samples()[own]):.0f}" for own in engines]
        cells.append([label, *rates, f"{row.lead(TUNED, row.best_library()):.2f}×"])
    return "\n\n".join([*parts, table([f"{name}, tokens a second", *engines, "Over the fastest"], cells)])


def main() -> None:
    options = networks.parser(__doc__)
    options.add_argument("--context", type=int, default=2048)
    options.add_argument("--prompts", type=int, nargs="*", default=[128])
    options.add_argument("--after", type=int, nargs="*", default=[128, 2000], help="the tokens before decoding")
    options.add_argument("--llama", type=Path, metavar="FOLDER")
    options.set_defaults(time="5m", rounds=15)
    arguments = options.parse_args()
    for path in arguments.models:
        print(measure(path, arguments), flush=True)


if __name__ == "__main__":
    main()

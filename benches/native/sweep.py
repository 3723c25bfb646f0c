"""Races each operator alone against ONNX Runtime and OpenVINO, untuned and tuned.

Needs what networks.py does. A finished case is not repeated, so use a new --logs after changing Stormdrop.
"""

import argparse
import json
import re
import statistics
from dataclasses import asdict
from functools import partial
from pathlib import Path

import onnx

import frameworks
import models
import networks
import onnx_runtime
import openvino_peer
from contender import Contender
from models import Model
from operators import CASES, Case
from race import race
from report import TUNED, UNTUNED, Row, table

# A lead counts as no more than this in a mean.
CAP = 4


def measure(case: Case, time: str | None, arguments: argparse.Namespace) -> Row:
    folder = arguments.logs / case.name()
    result, path = folder / f"race-{time}.json", folder / "model.onnx"
    if not result.exists():
        folder.mkdir(parents=True, exist_ok=True)
        graph, inputs = case.model()
        onnx.save(graph, path)
        expected = models.session(path, is_optimised=False).run(None, inputs)[0]
        model = Model(case.name(), path, inputs, expected, 1e-2 if expected.itemsize == 1 else 1e-3)
        searches = {UNTUNED: "--trials=0"} | ({TUNED: f"--time={time}"} if time else {})
        contenders: dict[str, Contender] = {
            "ONNX Runtime: all": partial(onnx_runtime.whole, model),
            "OpenVINO: latency": partial(openvino_peer.whole, model),
        }
        if case.operator == "Attention":
            contenders["PyTorch: fused"] = partial(frameworks.attention, model, bool(case.attributes.get("is_causal")))
        for name, search in searches.items():
            export = networks.tuned(model, folder / search.lstrip("-"), ["--device=cpu", search])
            contenders[name] = partial(networks.export, model, export)
        result.write_text(json.dumps(asdict(Row(case.name(), {}, {}, race(contenders, expected, arguments.rounds)))))
    return Row(**json.loads(result.read_text()))


def tuned_if_slow(case: Case, arguments: argparse.Namespace) -> Row:
    if arguments.below and leads(untuned := measure(case, None, arguments))[0] >= arguments.below:
        return untuned
    return measure(case, arguments.time, arguments)


def leads(row: Row) -> list[float]:
    """Untuned and tuned, which are the same if there was no tuning. Zero where Stormdrop is out."""
    ours = [UNTUNED, TUNED if TUNED in row.outcomes else UNTUNED]
    return [row.lead(name, row.best_library()) if name in row.samples() else 0 for name in ours]


def cells(row: Row) -> list[str]:
    return [row.workload, row.best_library(), row.time(row.best_library()), *(f"{lead:.2f}×" for lead in leads(row))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="races only the cases whose names begin with a match")
    parser.add_argument("--time", help="of each tuning, such as 40s; without it nothing is tuned")
    parser.add_argument("--below", type=float, help="tunes only the cases whose untuned speed is below this ratio")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--logs", type=Path, default=Path(__file__).with_name("logs") / "sweep")
    arguments, rows = parser.parse_args(), []
    for case in CASES:
        if re.match(arguments.pattern, case.name()):
            rows.append(tuned_if_slow(case, arguments))
            print(*cells(rows[-1]), flush=True)
    rows.sort(key=lambda row: leads(row)[-1])
    columns = list(zip(*map(leads, rows), strict=True))
    means = [
        f"**{statistics.geometric_mean(min(lead, CAP) for lead in own):.2f}×**" if all(own) else "" for own in columns
    ]
    head = ["Case", "Faster peer", "Its ms", "Untuned", "Tuned, if it was"]
    print("\n" + table(head, [*map(cells, rows), ["Geometric mean", "", "", *means]]))


if __name__ == "__main__":
    main()

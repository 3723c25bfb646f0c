"""Races each operator alone against ONNX Runtime and OpenVINO, untuned or tuned.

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


def measure(case: Case, arguments: argparse.Namespace) -> Row:
    folder, time = arguments.logs / case.name(), arguments.time
    result, path = folder / f"race-{time}.json", folder / "model.onnx"
    if not result.exists():
        folder.mkdir(parents=True, exist_ok=True)
        graph, inputs = case.model()
        onnx.save(graph, path)
        expected = models.session(path, is_optimised=False).run(None, inputs)[0]
        model = Model(case.name(), path, inputs, expected, 1e-2 if expected.itemsize == 1 else 1e-3)
        name, search = (TUNED, f"--time={time}") if time else (UNTUNED, "--trials=0")
        export = networks.tuned(model, folder / search.lstrip("-"), ["--device=cpu", search])
        contenders: dict[str, Contender] = {
            "ONNX Runtime: all": partial(onnx_runtime.whole, model),
            "OpenVINO: latency": partial(openvino_peer.whole, model),
            name: partial(networks.export, model, export),
        }
        if case.operator == "Attention":
            contenders["PyTorch: fused"] = partial(frameworks.attention, model, bool(case.attributes.get("is_causal")))
        result.write_text(json.dumps(asdict(Row(case.name(), {}, {}, race(contenders, expected, arguments.rounds)))))
    return Row(**json.loads(result.read_text()))


def lead(row: Row) -> float:
    """Zero where Stormdrop is out."""
    name = TUNED if TUNED in row.outcomes else UNTUNED
    return row.lead(name, row.best_library()) if name in row.samples() else 0


def cells(row: Row) -> list[str]:
    return [row.workload, row.best_library(), row.time(row.best_library()), f"{lead(row):.2f}×"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="races only the cases whose names begin with a match")
    parser.add_argument("--time", help="of each tuning, such as 40s; without it nothing is tuned")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--logs", type=Path, default=Path(__file__).with_name("logs") / "sweep")
    arguments, rows = parser.parse_args(), []
    for case in CASES:
        if re.match(arguments.pattern, case.name()):
            rows.append(measure(case, arguments))
            print(*cells(rows[-1]), flush=True)
    rows.sort(key=lead)
    leads = [min(lead(row), CAP) for row in rows]
    mean = ["Geometric mean", "", "", f"**{statistics.geometric_mean(leads):.2f}×**" if all(leads) else ""]
    print("\n" + table(["Case", "Faster peer", "Its ms", "Speed"], [*map(cells, rows), mean]))


if __name__ == "__main__":
    main()

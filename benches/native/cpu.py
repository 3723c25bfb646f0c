"""Tunes the suite on this CPU, and races the exports against ONNX Runtime, OpenVINO, OpenBLAS and TVM.

Needs Linux, `cargo build --release` and requirements.txt; with --tvm, requirements-tvm.txt too.
A finished tuning is reused and an unfinished one resumes, so use a new --logs after changing Stormdrop.
"""

import argparse
import json
import sys
from dataclasses import asdict
from functools import partial

import exported
import options
import problems
import tvm_peer
from contender import Contender
from libraries import openblas, peak
from onnx_runtime import onnx_runtime
from openvino_peer import openvino
from race import race
from report import PEAK, TUNED, TVM, UNTUNED, Row, markdown


def measure(name: str, arguments: argparse.Namespace) -> Row:
    sizes, folder = options.sizes_and_folder(name, arguments)
    problem = problems.problem(name, sizes)

    contenders: dict[str, Contender] = onnx_runtime(problem) | openvino(problem) | openblas(problem)
    seconds = {}
    for label, trials in [(UNTUNED, 0), (TUNED, arguments.trials)]:
        export = folder / f"cpu{trials}-seed{arguments.seed}"
        seconds[label] = exported.tune(name, sizes, "cpu", arguments.strategy, trials, arguments.seed, export)
        contenders[label] = partial(exported.export, problem, export)
    if arguments.tvm and name in tvm_peer.NAMES:
        work = folder / f"tvm{arguments.tvm}-seed{arguments.seed}"
        seconds[TVM] = tvm_peer.tune(name, sizes, arguments.tvm, arguments.seed, work)
        contenders[TVM] = partial(tvm_peer.load, problem, work)
    if name == "matmul":
        contenders[PEAK] = partial(peak, folder)
    return Row(name, sizes, seconds, race(contenders, problem.expected, arguments.rounds))


def main() -> None:
    parser = options.parser(__doc__)
    parser.add_argument("--tvm", type=int, metavar="TRIALS", help=f"also tune {', '.join(tvm_peer.NAMES)} with TVM")
    arguments, rows = parser.parse_args(), []
    for name in arguments.workloads:
        rows.append(row := measure(name, arguments))
        print(f"{name}: {row.lead(TUNED, row.best_library()):.2f}× {row.best_library()}", file=sys.stderr)
        (arguments.logs / "cpu.json").write_text(json.dumps([asdict(row) for row in rows]))
    (arguments.logs / "cpu.md").write_text(markdown(rows))
    print(markdown(rows))


if __name__ == "__main__":
    main()

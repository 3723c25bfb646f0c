"""Checks CUDA and native WebGPU on this machine's GPU, tunes the suite on both, and races PyTorch.

Needs Linux, Rust, an NVIDIA driver with Vulkan, NVRTC on LD_LIBRARY_PATH, requirements.txt and torch.
A finished tuning is reused and an unfinished one resumes, so use a new --logs after changing Stormdrop.
"""

import argparse
import json
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import exported
import options
import problems
from contender import Ready
from pytorch_peer import pytorch
from race import race
from report import Row, table

DEVICES = ["cuda", "webgpu"]


def check() -> None:
    for suite in [
        ["--test=lowering", "--test=recipes", "--test=device"],
        ["--test=native", "gpu::", "--", "--ignored"],
    ]:
        subprocess.run(["cargo", "test", "--release", *suite], cwd=problems.ROOT, check=True)


def through_worker(name: str, folder: Path) -> Ready:
    """A worker checks the winner, and times it with the device's own clock."""
    manifest = json.loads((folder / "manifest.json").read_text())
    records = map(json.loads, (folder / "log.jsonl").read_text().splitlines())
    winner = next(record for record in records if record["parameters"] == manifest["schedule"])
    worker = subprocess.Popen([exported.BINARY, "worker"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(answer: str, **request: object) -> Any:
        assert worker.stdin and worker.stdout
        print(json.dumps(request), file=worker.stdin, flush=True)
        reply = next(reply for reply in map(json.loads, worker.stdout) if reply["type"] != "working")
        if answer not in reply:
            raise RuntimeError(reply)
        return reply[answer]

    text = (problems.ROOT / "examples" / f"{name}.drop").read_text()
    ask("hardware", type="open", protocol=1, device=manifest["target"], workload=text, sizes=manifest["sizes"])
    kernel = {"schedule": manifest["schedule"], "sourceHash": winner["sourceHash"]}
    ask("verdict", type="check", kernel=kernel)
    return Ready(partial(ask, "seconds", type="time", kernel=kernel), None, times_itself=True)


def measure(name: str, arguments: argparse.Namespace) -> Row:
    sizes, folder = options.sizes_and_folder(name, arguments)
    problem = problems.problem(name, sizes)
    contenders, seconds = pytorch(problem), {}
    for device in DEVICES:
        export = folder / f"{device}{arguments.trials}-seed{arguments.seed}"
        seconds[device] = exported.tune(
            name, sizes, device, arguments.strategy, arguments.trials, arguments.seed, export
        )
        contenders[device] = partial(through_worker, name, export)
    return Row(name, sizes, seconds, race(contenders, problem.expected, arguments.rounds))


def main() -> None:
    parser = options.parser(__doc__)
    parser.add_argument("--no-check", action="store_true", help="skips the property tests")
    arguments = parser.parse_args()
    subprocess.run(["cargo", "build", "--release"], cwd=problems.ROOT, check=True)
    devices = subprocess.run([exported.BINARY, "devices"], check=True, stdout=subprocess.PIPE, text=True).stdout
    if not arguments.no_check:
        check()
    rows = [measure(name, arguments) for name in arguments.workloads]
    names = [*DEVICES, "PyTorch: f32", "PyTorch: TF32"]
    cells = [[row.workload, *map(row.cell, names)] for row in rows]
    text = f"{devices}\n{table(['Workload, in ms', *names], cells)}\n"
    (arguments.logs / "gpu.md").write_text(text)
    print(text)


if __name__ == "__main__":
    main()

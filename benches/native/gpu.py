"""Checks CUDA and native WebGPU on this machine's GPU, tunes the suite on both, and races PyTorch.

Needs Linux, an NVIDIA driver with Vulkan, NumPy, PyTorch, whose NVRTC serves, and a built stormdrop: the one that
STORMDROP_BINARY names, or target/release's. With nvcc it also races the CUDA exports. It stops after --minutes with
exit code 3, and the same command carries on. All that is finished is reused, so use a new --logs after changing
Stormdrop.
"""

import argparse
import importlib.util
import json
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cuda_export
import options
import problems
from contender import Contender, Ready
from exported import BINARY
from pytorch_peer import PRECISIONS, pytorch
from race import race_here
from report import Row, table

UNFINISHED = 3
# What a piece must have left to start a step.
CHECK_SECONDS, TUNING_SECONDS, RACE_SECONDS = 300, 15, 20


class Piece:
    """One run of this script, which ends when its next step may not fit."""

    def __init__(self, minutes: float) -> None:
        self.end = time.monotonic() + 60 * minutes
        self.has_begun = False

    def reserve(self, seconds: float) -> float:
        """Gives the seconds that are left. The first step is always taken, so that every piece gets further."""
        left = self.end - time.monotonic()
        if left < seconds and self.has_begun:
            self.stop()
        self.has_begun = True
        return max(left, seconds)

    def stop(self) -> None:
        print("Out of time. Run the same command again to carry on.")
        sys.exit(UNFINISHED)


def check(device: str, logs: Path, piece: Piece) -> None:
    report, passed = logs / f"check-{device}.md", logs / f"check-{device}.passed"
    if not passed.exists():
        piece.reserve(CHECK_SECONDS)
        if subprocess.run([BINARY, "check", f"--device={device}", f"--out={report}"], check=False).returncode:
            sys.exit(f"The check of {device} failed, so nothing was timed.")
        passed.touch()


def tune(name: str, sizes: dict[str, int], flags: list[str], folder: Path, piece: Piece) -> None:
    """The log holds an unfinished tuning's trials, and result.json marks a finished one."""
    if (folder / "result.json").exists():
        return
    seconds = piece.reserve(TUNING_SECONDS)
    flags = [*flags, f"--time={seconds:.0f}s", f"--log={folder}/log.jsonl", f"--out={folder}", "--json"]
    flags += [f"--size={size}={value}" for size, value in sizes.items()]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "progress.txt").open("a") as progress:
        command = [str(BINARY), "tune", name, *flags]
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=progress, check=True).stdout
    if json.loads(result)["stop"] not in ["trials", "exhausted"]:
        piece.stop()
    if can_be_built(folder):
        cuda_export.build(folder)
    (folder / "result.json").write_bytes(result)


def can_be_built(folder: Path) -> bool:
    return (folder / "kernel.cu").exists() and bool(shutil.which("nvcc"))


def tune_all(name: str, arguments: argparse.Namespace, piece: Piece, device: str) -> dict[str, Path]:
    """The untuned export and the tuned one. Workers take turns on the GPU, so several tunings can run at once."""
    (sizes, folder), made = options.sizes_and_folder(name, arguments), {}
    for label, trials in {f"{device}, untuned": 1, device: arguments.trials}.items():
        made[label] = folder / f"{device}{trials}-seed{arguments.seed}"
        flags = [f"--strategy={arguments.strategy}", f"--trials={trials}", f"--seed={arguments.seed}"]
        flags += [f"--device={device}", f"--launch={shlex.quote(str(BINARY))} worker"]
        tune(name, sizes, flags, made[label], piece)
    return made


def through_worker(name: str, folder: Path) -> Ready:
    """A worker checks the winner, and times it with the device's own clock."""
    manifest = json.loads((folder / "manifest.json").read_text())
    records = map(json.loads, (folder / "log.jsonl").read_text().splitlines())
    winner = next(record for record in records if record["parameters"] == manifest["schedule"])
    worker = subprocess.Popen([BINARY, "worker"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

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
    return Ready(partial(ask, "seconds", type="time", kernel=kernel), None, times_itself=True, close=worker.communicate)


def measure(name: str, exports: dict[str, Path], arguments: argparse.Namespace, piece: Piece) -> Row:
    sizes, folder = options.sizes_and_folder(name, arguments)
    outcomes = folder / f"race-{'-'.join(arguments.devices)}{arguments.trials}-seed{arguments.seed}.json"
    if not outcomes.exists():
        piece.reserve(RACE_SECONDS)
        problem = problems.problem(name, sizes)
        contenders: dict[str, Contender] = pytorch(problem)
        for label, export in exports.items():
            if can_be_built(export):
                operands = problem.inputs.values(), problem.weights.values(), problem.expected.shape
                contenders[f"{label}, in a graph"] = partial(cuda_export.export, export, *operands)
            if label in arguments.devices:
                contenders[label] = partial(through_worker, name, export)
        outcomes.write_text(json.dumps(race_here(contenders, problem.expected, arguments.rounds)))
    return Row(name, sizes, {}, json.loads(outcomes.read_text()))


def markdown(rows: list[Row]) -> str:
    def against(precision: str) -> str:
        peers = [row.best_library(precision) for row in rows]
        leads = [[row.lead(name, peer) for name in ours] for row, peer in zip(rows, peers, strict=True)]
        cells = [
            [row.workload, peer, row.time(peer), *(f"{x:.2f}×" for x in own)]
            for row, peer, own in zip(rows, peers, leads, strict=True)
        ]
        means = [f"**{statistics.geometric_mean(column):.2f}×**" for column in zip(*leads, strict=True)]
        return table(["Workload", "PyTorch's fastest", "Its ms", *ours], [*cells, ["Geometric mean", "", "", *means]])

    ours = [name for name in rows[0].outcomes if ":" not in name and all(name in row.samples() for row in rows)]
    outs = [(row, name, why) for row in rows for name, why in row.outcomes.items() if isinstance(why, str)]
    notes = [f"Out of {row.workload}: {name} ({why})" for row, name, why in outs]
    return "\n\n".join([*map(against, PRECISIONS), *notes]) + "\n"


def main() -> None:
    parser = options.parser(__doc__)
    parser.add_argument("--devices", nargs="+", choices=["cuda", "webgpu"], default=["cuda", "webgpu"])
    parser.add_argument("--minutes", type=float, default=8, help="the length of one piece")
    parser.add_argument("--jobs", type=int, default=1, help="the tunings that run at once")
    parser.add_argument("--no-check", action="store_true", help="skips `stormdrop check`")
    arguments = parser.parse_args()
    if not BINARY.exists():
        parser.error(f"there is no {BINARY}: build it with `cargo build --release`, or set STORMDROP_BINARY")
    if not importlib.util.find_spec("torch"):
        parser.error("PyTorch is not installed, so there is nothing to race")
    piece = Piece(arguments.minutes)
    arguments.logs.mkdir(parents=True, exist_ok=True)
    for device in [] if arguments.no_check else arguments.devices:
        check(device, arguments.logs, piece)
    exports: dict[str, dict[str, Path]] = {name: {} for name in arguments.workloads}
    with ThreadPoolExecutor(arguments.jobs) as pool:
        jobs = [(name, pool.submit(tune_all, name, arguments, piece, x)) for x in arguments.devices for name in exports]
        for name, job in jobs:
            exports[name] |= job.result()
    rows = [measure(name, own, arguments, piece) for name, own in exports.items()]
    devices = subprocess.run([BINARY, "devices"], check=True, stdout=subprocess.PIPE, text=True).stdout
    text = f"{devices}\n{markdown(rows)}"
    (arguments.logs / "gpu.md").write_text(text)
    print(text)


if __name__ == "__main__":
    main()

"""TVM's MetaSchedule, followed by its Droplet pass. Tuning runs as a program of its own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from contender import CORES, Ready
from problems import Problem

NAMES = ["conv3x3", "depthwise", "matmul", "softmax"]

# Each of TVM's build processes would otherwise spend most of its time limit on importing
# intrinsics that no f32 kernel for a CPU uses.
SITE_CUSTOMIZE = """import sys, types
sys.modules["tvm.s_tir.tensor_intrin"] = types.ModuleType("tensor_intrin")
"""


def tune(name: str, sizes: dict[str, int], trials: int, seed: int, folder: Path) -> float:
    """Leaves kernel.so in the folder, and gives the seconds that took."""
    clock = folder / "seconds.txt"
    if not clock.exists():
        folder.mkdir(parents=True, exist_ok=True)
        for unfinished in folder.glob("*.json"):
            unfinished.unlink()
        environment = os.environ | {"TVM_NUM_THREADS": str(len(CORES))}
        with (folder / "progress.txt").open("w") as progress:
            command = [sys.executable, __file__, json.dumps([name, sizes, trials, seed, str(folder)])]
            subprocess.run(command, env=environment, stdout=progress, stderr=progress, check=True)
    return float(clock.read_text())


def load(problem: Problem, folder: Path) -> Ready:
    os.environ["TVM_NUM_THREADS"] = str(len(CORES))
    import tvm

    function = tvm.runtime.load_module(str(folder / "kernel.so"))["main"]
    output = np.zeros(problem.expected.shape, np.float32)
    tensors = [tvm.runtime.tensor(array) for array in [*problem.inputs.values(), *problem.weights.values(), output]]
    return Ready(lambda: function(*tensors), tensors[-1].numpy)


def definition(name: str, size: dict[str, int]) -> list[Any]:
    """The inputs, the weights and the output."""
    from tvm import te, topi

    if name == "matmul":
        a, b = te.placeholder((size["M"], size["K"])), te.placeholder((size["K"], size["N"]))
        k = te.reduce_axis((0, size["K"]))
        return [a, b, te.compute((size["M"], size["N"]), lambda i, j: te.sum(a[i, k] * b[k, j], k), "C")]
    if name == "softmax":
        rows = te.placeholder((size["R"], size["N"]))
        return [rows, topi.nn.softmax(rows)]
    x, r, s = te.placeholder((size["C"], size["H"], size["W"])), te.reduce_axis((0, 3)), te.reduce_axis((0, 3))
    padded = topi.nn.pad(x, [0, 1, 1])
    if name == "depthwise":
        taps = te.placeholder((size["C"], 3, 3))
        sums = te.compute(x.shape, lambda c, i, j: te.sum(padded[c, i + r, j + s] * taps[c, r, s], [r, s]), "sums")
        return [x, taps, topi.clip(sums, 0.0, 6.0)]
    taps, bias = te.placeholder((size["F"], size["C"], 3, 3)), te.placeholder((size["F"],))
    shape, c = (size["F"], size["H"], size["W"]), te.reduce_axis((0, size["C"]))
    sums = te.compute(shape, lambda f, i, j: te.sum(padded[c, i + r, j + s] * taps[f, c, r, s], [c, r, s]), "sums")
    return [x, taps, bias, te.compute(shape, lambda f, i, j: te.max(sums[f, i, j] + bias[f], 0.0), "Y")]


def search(name: str, sizes: dict[str, int], trials: int, seed: int, folder: str) -> None:
    import tvm
    import tvm.s_tir.tensor_intrin
    from tvm.s_tir import meta_schedule

    # Only for its children: on a processor with VNNI, the rules of the search name those intrinsics.
    Path(folder, "sitecustomize.py").write_text(SITE_CUSTOMIZE)
    os.environ["PYTHONPATH"] = folder
    function = tvm.te.create_prim_func(definition(name, sizes))
    processor = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": processor, "num-cores": len(CORES)})
    start = time.perf_counter()
    meta_schedule.tune_tir(
        function, target, folder, trials, seed=seed, num_tuning_cores=len(CORES), post_optimization=True
    )
    seconds = time.perf_counter() - start
    # Droplet appends its winner to the files, and not to the database that `tune_tir` gives.
    database = meta_schedule.database.JSONDatabase(work_dir=folder)
    schedule = meta_schedule.tir_integration.compile_tir(database, function, target)
    tvm.driver.build(schedule.mod, target=target).export_library(f"{folder}/kernel.so")
    Path(folder, "seconds.txt").write_text(str(seconds))


if __name__ == "__main__":
    search(*json.loads(sys.argv[1]))

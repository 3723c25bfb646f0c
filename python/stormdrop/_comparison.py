"""Checks a tuned model against ONNX Runtime, and races the two."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ._chart import duration
from ._errors import InputError, MismatchError
from ._kernel import Kernel, as_arrays, load
from ._manifest import Array
from ._result import Result

SAMPLE_SECONDS = 0.02
# The rounds in which ONNX Runtime's settings compete for the race.
TRIAL_ROUNDS = 3
# Of the rounds' speed-ups, as a share of their median.
MAX_QUIET_SPREAD = 0.1
Run = Callable[[], Any]


@dataclass(frozen=True, repr=False)
class Comparison:
    # By output, the greatest difference from ONNX Runtime's, as a share of its largest value.
    errors: dict[str, float]
    seconds: float
    onnxruntime_seconds: float
    # The setting at which it was fastest.
    onnxruntime_threads: int
    # The median of the rounds' speed-ups, and their quartiles.
    speedup: float
    low: float
    high: float

    @property
    def noisy(self) -> bool:
        return self.high - self.low > 2 * MAX_QUIET_SPREAD * self.speedup

    def __repr__(self) -> str:
        threads = f"{self.onnxruntime_threads} thread{'s' * (self.onnxruntime_threads > 1)}"
        return (
            f"Stormdrop     {duration(self.seconds)}\n"
            f"ONNX Runtime  {duration(self.onnxruntime_seconds)}, at its best with {threads}\n"
            f"Speed-up      {self.speedup:.2f}x, and from {self.low:.2f} to {self.high:.2f} in half of the rounds\n"
            f"Outputs       match to {max(self.errors.values()):.1e} of their largest value"
        ) + "\nWarning       the machine was too noisy to trust these times" * self.noisy


def compare(result: Result, inputs: Any, *, tolerance: float | None = None, rounds: int = 21) -> Comparison:
    """`inputs` are given by name, in order, or as one alone. Raises `MismatchError` unless the outputs match.

    `tolerance` is a share of each output's largest value. It is 1e-3 by default, or 1e-2 for a model with f16, or twice
    what ONNX Runtime's own optimisations change if that is more.
    """
    if result.model is None:
        raise InputError("only a model from an ONNX file or a PyTorch module can be compared with ONNX Runtime")
    if result.report["hardware"]["target"] != "cpu":
        raise InputError("only a model that was tuned for the CPU can be raced against ONNX Runtime")
    if rounds < 2:
        raise InputError("a race needs at least two rounds")
    kernel = load(result)
    arrays = as_arrays(inputs, kernel.inputs)
    got, exact = kernel.run(arrays), _exact_session(result.model)
    feed = _feed(exact, kernel, arrays)
    threads: int = kernel.manifest["device"]["threads"]
    sessions = {count: _session(result.model, count) for count in sorted({1, threads})}
    wanted, optimised = (_outputs(session, kernel, feed) for session in (exact, sessions[threads]))

    usual = 1e-2 if any(tensor["dtype"] == "f16" for tensor in kernel.manifest["tensors"]) else 1e-3
    errors = {name: _error(got[name], wanted[name]) for name in kernel.outputs}
    for name, error in errors.items():
        allowed = max(usual, min(2 * _error(optimised[name], wanted[name]), 0.5)) if tolerance is None else tolerance
        if error > allowed:
            raise MismatchError(
                f"`{name}` differs from ONNX Runtime's by {error:.1e} of its largest value; {allowed:.1e} is allowed"
            )

    def run_anew() -> None:
        kernel.reset()
        kernel.run(arrays)

    ours = run_anew if "context" in kernel.manifest else partial(kernel.run, arrays)
    peers = {count: partial(session.run, kernel.outputs, feed) for count, session in sessions.items()}
    times = map(statistics.median, _race(list(peers.values()), TRIAL_ROUNDS))
    _, fastest = min(zip(times, peers, strict=True))
    own, theirs = _race([ours, peers[fastest]], rounds)
    low, speedup, high = statistics.quantiles([b / a for a, b in zip(own, theirs, strict=True)], n=4)
    return Comparison(errors, statistics.median(own), statistics.median(theirs), fastest, speedup, low, high)


def _session(model: Path | bytes, threads: int, folder: Path | None = None) -> Any:
    """With the `folder` of its external weights, the model is given as bytes and is not optimised."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    if folder:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _exact_session(path: Path) -> Any:
    """It does not round activations to bytes where a model merely allows that, since Stormdrop does not."""
    try:
        import onnx
        import onnxruntime  # noqa: F401
    except ImportError as cause:
        raise ImportError(f"{cause}: compare needs `pip install onnx onnxruntime`") from cause

    model = onnx.load(path, load_external_data=False)
    for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 0
    return _session(model.SerializeToString(), 1, path.parent)


def _feed(session: Any, kernel: Kernel, arrays: dict[str, Array]) -> dict[str, Array]:
    """In the model's own types. A decoder also takes what its export works out, for a first run."""
    state = {tensor["name"]: tensor for tensor in kernel.manifest["tensors"] if tensor["role"] == "state"}
    feed = {}
    for port in session.get_inputs():
        dtype = "float32" if port.type == "tensor(float)" else port.type.removeprefix("tensor(").removesuffix(")")
        if port.name in arrays:
            array = arrays[port.name]
        elif port.name in state:
            *_, heads, size = state[port.name]["shape"]
            array = np.zeros((1, heads, 0, size))
        elif "logits_to_keep" in port.name:
            array = np.ones([1] * len(port.shape))
        else:
            tokens = arrays["input_ids"].size
            array = np.arange(tokens) if "position" in port.name else np.full(tokens, port.name == "attention_mask")
            array = array.reshape([1] * (len(port.shape) - 1) + [tokens])
        feed[port.name] = array.astype(dtype, "C", copy=False)
    return feed


def _outputs(session: Any, kernel: Kernel, feed: dict[str, Array]) -> dict[str, Array]:
    outputs = dict(zip(kernel.outputs, session.run(kernel.outputs, feed), strict=True))
    return {"logits": outputs["logits"][:, -1:]} if "context" in kernel.manifest else outputs


def _error(got: Array, wanted: Array) -> float:
    """It is infinite if the shapes differ, or what is not finite does, or an integer does."""
    if got.shape != wanted.shape or (wanted.dtype.kind != "f" and not np.array_equal(got, wanted)):
        return math.inf
    got, wanted, is_finite = got.astype(float), wanted.astype(float), np.isfinite(wanted) & np.isfinite(got)
    if not np.array_equal(got[~is_finite], wanted[~is_finite], equal_nan=True):
        return math.inf
    difference = np.abs(got[is_finite] - wanted[is_finite]).max(initial=0)
    return float(difference / np.abs(wanted[is_finite]).max(initial=np.finfo(np.float32).tiny))


def _race(runs: list[Run], rounds: int) -> list[list[float]]:
    """They take turns at going first."""
    samples: list[list[float]] = [[] for _ in runs]
    for turn in range(rounds):
        for at in np.roll(range(len(runs)), turn):
            samples[at].append(_sample(runs[at]))
    return samples


def _sample(run: Run) -> float:
    _await_idle_threads()
    run()
    times, end = list[float](), time.perf_counter() + SAMPLE_SECONDS
    while (start := time.perf_counter()) < end or not times:
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _await_idle_threads() -> None:
    """Each runtime's threads spin for a while after a run, which would take cores from the other."""
    for _ in range(40):
        start = time.process_time()
        time.sleep(0.005)
        if time.process_time() - start < 0.001:
            return

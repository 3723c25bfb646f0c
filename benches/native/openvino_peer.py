"""OpenVINO on the CPU in f32, set for latency, with pinned threads and buffers that it shares."""

from collections.abc import Callable
from functools import partial
from typing import Any

import onnx_runtime
from contender import CORES, Contender, Ready
from models import Model
from onnx_graphs import graphs
from problems import Problem, aligned


def openvino(problem: Problem) -> dict[str, Contender]:
    return {f"OpenVINO: {name}": partial(request, problem, name) for name in graphs(problem)}


def request(problem: Problem, name: str) -> Ready:
    graph = graphs(problem)[name]
    run, output = bound(onnx_runtime.model(graph), {tensor: aligned(array) for tensor, array in graph.inputs.items()})
    return Ready(run, lambda: graph.reorder(output()))


def whole(network: Model) -> Ready:
    return Ready(*bound(network.path.read_bytes(), network.inputs), tolerance=network.tolerance)


def bound(file: bytes, inputs: dict[str, Any]) -> tuple[Callable[[], Any], Callable[[], Any]]:
    # Imported late, so that no other contender's process has its threads.
    import openvino as ov

    core = ov.Core()
    model = core.read_model(file)
    model.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": True}
    runner = core.compile_model(model, "CPU", settings | {"INFERENCE_NUM_THREADS": len(CORES)}).create_infer_request()
    for name, array in inputs.items():
        runner.set_tensor(name, ov.Tensor(array, shared_memory=True))
    return lambda: (runner.infer(share_outputs=True), inputs), lambda: runner.get_output_tensor(0).data

"""ONNX Runtime, with all its graph optimisations, pinned threads and bound buffers."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from onnx import TensorProto, helper, numpy_helper

from contender import CORES, Contender, Ready
from models import Model
from onnx_graphs import Graph, graphs
from problems import Array, Problem, aligned


def onnx_runtime(problem: Problem) -> dict[str, Contender]:
    return {f"ONNX Runtime: {name}": partial(session, problem, name) for name in graphs(problem)}


def session(problem: Problem, name: str) -> Ready:
    graph = graphs(problem)[name]
    run, output = bound(model(graph), {tensor: aligned(array) for tensor, array in graph.inputs.items()})
    return Ready(run, lambda: graph.reorder(output))


def whole(network: Model) -> Ready:
    run, output = bound(network.path.read_bytes(), network.inputs)
    return Ready(run, lambda: output, tolerance=network.tolerance)


def pinned_session(file: bytes | Path) -> Any:
    # Imported late, so that no other contender's process has its threads.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = len(CORES), 4
    if len(CORES) > 1:
        others = ";".join(str(core + 1) for core in CORES[1:])
        options.add_session_config_entry("session.intra_op_thread_affinities", others)
    runner = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    os.sched_setaffinity(0, CORES[:1])
    return runner


def bound(file: bytes, inputs: dict[str, Any]) -> tuple[Callable[[], None], Array]:
    runner = pinned_session(file)
    outputs, binding = [aligned(array, array.dtype) for array in runner.run(None, inputs)], runner.io_binding()
    for tensor, array in inputs.items():
        binding.bind_cpu_input(tensor, array)
    for port, output in zip(runner.get_outputs(), outputs, strict=True):
        binding.bind_output(port.name, "cpu", 0, output.dtype, output.shape, output.ctypes.data)
    return lambda: (runner.run_with_iobinding(binding), inputs, outputs)[0], outputs[0]


def model(graph: Graph) -> bytes:
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape) for name, x in graph.inputs.items()]
    constants = [numpy_helper.from_array(array.copy(), name) for name, array in graph.constants.items()]
    outputs = [helper.make_tensor_value_info("out", TensorProto.FLOAT, None)]
    opsets = [helper.make_opsetid("", 23 if graph.nodes[0].op_type == "Attention" else 21)]
    whole = helper.make_graph(graph.nodes, "workload", inputs, outputs, constants)
    made = helper.make_model(whole, ir_version=11, opset_imports=[*opsets, helper.make_opsetid("com.microsoft", 1)])
    return bytes(made.SerializeToString())

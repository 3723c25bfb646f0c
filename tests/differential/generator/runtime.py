"""ONNX Runtime, on one thread."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from data import Array

Run = Callable[[Sequence[Array]], list[Array]]


class Rejected(Exception):
    """What was drawn is invalid, undefined or beyond ONNX Runtime, and is to be drawn again."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Rejected(otherwise)


def model_of(graph: onnx.GraphProto, opset: int) -> onnx.ModelProto:
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


def load(model: onnx.ModelProto, *, optimised: bool = False) -> Run:
    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimised else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    errors = onnxruntime.capi.onnxruntime_pybind11_state
    refusals = (errors.NotImplemented, errors.Fail, errors.InvalidArgument, errors.RuntimeException)
    names = [port.name for port in model.graph.input]
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except refusals as error:
        raise Rejected(str(error)) from error

    def run(operands: Sequence[Array]) -> list[Array]:
        try:
            return list(session.run(None, dict(zip(names, map(np.asarray, operands), strict=True))))
        except refusals as error:
            raise Rejected(str(error)) from error

    return run


def load_node(node: onnx.NodeProto, operands: Sequence[Array], opset: int) -> Run:
    """For operands of these types and shapes."""
    alone, names = onnx.NodeProto(), [f"operand{at}" for at in range(len(operands))]
    alone.CopyFrom(node)
    unused = iter(names)
    alone.input[:] = [name and next(unused) for name in node.input]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in zip(names, operands, strict=True)
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
    return load(model_of(helper.make_graph([alone], "node", inputs, outputs), opset))

"""A model's graph as calls to PyTorch or TensorFlow, each with channels last and its own graph compiler."""

import math
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter

from contender import CORES, Ready
from models import Model

Operators = dict[str, Callable[..., Any]]

COMMON: Operators = {
    "Add": lambda a, b: a + b,
    "Div": lambda a, b: a / b,
    "MatMul": lambda a, b: a @ b,
    "Mul": lambda a, b: a * b,
    "Sub": lambda a, b: a - b,
}


def simplified(model: Model) -> Any:
    """With constants folded, and layer norm and GELU as one node each, as the frameworks' own models have them."""
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(folder, "model.onnx"))
        onnxruntime.InferenceSession(
            version_converter.convert_version(onnx.load(model.path), 20).SerializeToString(), options
        )
        return onnx.load(options.optimized_model_filepath).graph


def as_function(model: Model, operators: Operators, constant: Callable[[Any], Any]) -> Callable[..., Any]:
    """Shapes and scalars stay Python's own."""
    graph = simplified(model)
    arrays = {tensor.name: numpy_helper.to_array(tensor).copy() for tensor in graph.initializer}
    weights = {name: x.tolist() if x.size <= 4 else constant(x) for name, x in arrays.items()}

    def run(*inputs: Any) -> Any:
        values = weights | dict(zip(model.inputs, inputs, strict=True))
        for node in graph.node:
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            values[node.output[0]] = (COMMON | operators)[node.op_type](*map(values.get, node.input), **attributes)
        return values[graph.output[0].name]

    return run


def torch_call(model: Model, device: str) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """The function, and its arguments."""
    import torch
    from torch.nn import functional as f

    def tensor(array: Any) -> Any:
        made = torch.from_numpy(array).to(device)
        return made.contiguous(memory_format=torch.channels_last) if array.ndim == 4 else made

    operators: Operators = {
        "Cast": lambda x, **_: x.float(),
        "Clip": f.hardtanh_,
        "Concat": lambda *parts, axis: torch.cat(parts, axis),
        "Conv": lambda x, w, b, strides, pads, group, **_: f.conv2d(x, w, b, strides, pads[:2], groups=group),
        "Flatten": lambda x, axis: x.reshape(math.prod(x.shape[:axis]), -1),
        "Gather": lambda table, ids, **_: f.embedding(ids, table),
        "Gelu": lambda x, **_: f.gelu(x),
        "Gemm": lambda x, w, b, transB, **_: f.linear(x, w, b) if transB else b.addmm(x, w),
        "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
        "LayerNormalization": lambda x, gain, bias, epsilon, **_: f.layer_norm(x, gain.shape, gain, bias, epsilon),
        "MaxPool": lambda x, kernel_shape, strides, pads, ceil_mode, **_: f.max_pool2d(
            x, kernel_shape, strides, pads[:2], ceil_mode=bool(ceil_mode)
        ),
        "Relu": f.relu_,
        "Reshape": lambda x, shape, **_: x.reshape(shape),
        "Softmax": lambda x, axis: x.softmax(axis),
        "Transpose": lambda x, perm: x.permute(perm),
        "Unsqueeze": lambda x, axes: x.unsqueeze(*axes),
    }
    torch.set_grad_enabled(False)
    return as_function(model, operators, tensor), tuple(map(tensor, model.inputs.values()))


def pytorch(model: Model, compiled: bool) -> Ready:
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    torch.set_num_threads(len(CORES))
    run, inputs = torch_call(model, "cpu")
    if compiled:
        # Freezing lets it pack the weights for oneDNN, and fuse what follows them.
        run = torch.compile(make_fx(run)(*inputs), options={"freezing": True, "cpp_wrapper": True})
    for _ in range(3):
        run(*inputs)
    return Ready(lambda: run(*inputs), lambda: run(*inputs).numpy(), tolerance=1e-3)


def attention(model: Model, is_causal: bool) -> Ready:
    """For a model that is one Attention."""
    import torch

    torch.set_num_threads(len(CORES))
    q, k, v = map(torch.from_numpy, model.inputs.values())

    def run() -> Any:
        with torch.inference_mode():
            fused = torch.nn.functional.scaled_dot_product_attention
            return fused(q, k, v, is_causal=is_causal, enable_gqa=q.shape != k.shape)

    return Ready(run, lambda: run().numpy(), tolerance=model.tolerance)


def tensorflow(model: Model) -> Ready:
    os.environ |= {"TF_ENABLE_ONEDNN_OPTS": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}
    import tensorflow as tf

    def padding(pads: list[int], more: int = 0) -> list[list[int]]:
        return [[0, 0], [pads[0], pads[2] + more], [pads[1], pads[3] + more], [0, 0]]

    def conv(x: Any, w: Any, b: Any, strides: list[int], pads: list[int], group: int, **_: Any) -> Any:
        sides = "VALID" if not any(pads) else "SAME" if strides == [1, 1] else padding(pads)
        if group == 1:
            return tf.nn.bias_add(tf.nn.conv2d(x, tf.transpose(w, [2, 3, 1, 0]), strides, sides), b)
        x, sides = (x, sides) if isinstance(sides, str) else (tf.pad(x, sides), "VALID")
        return tf.nn.bias_add(tf.nn.depthwise_conv2d(x, tf.transpose(w, [2, 3, 0, 1]), [1, *strides, 1], sides), b)

    def pool(x: Any, kernel_shape: list[int], strides: list[int], pads: list[int], ceil_mode: int, **_: Any) -> Any:
        more = ceil_mode * (x.shape[1] + 2 * pads[0] - kernel_shape[0]) % strides[0]
        return tf.nn.max_pool2d(x, kernel_shape, strides, padding(pads, more) if more or any(pads) else "VALID")

    def layer_norm(x: Any, gain: Any, bias: Any, epsilon: float, **_: Any) -> Any:
        return tf.nn.batch_normalization(x, *tf.nn.moments(x, [-1], keepdims=True), bias, gain, epsilon)

    operators: Operators = {
        "Cast": lambda x, **_: tf.cast(x, tf.float32),
        "Clip": lambda x, least, most: tf.nn.relu6(x) if (least, most) == (0, 6) else tf.clip_by_value(x, least, most),
        "Concat": lambda *parts, **_: tf.concat(parts, -1),
        "Conv": conv,
        "Flatten": lambda x, axis: tf.reshape(x, [math.prod(x.shape[:axis]), -1]),
        "Gather": lambda table, ids, **_: tf.gather(table, ids),
        "Gelu": lambda x, **_: tf.nn.gelu(x),
        "Gemm": lambda x, w, b, transB, **_: tf.nn.bias_add(x @ (tf.transpose(w) if transB else w), b),
        "GlobalAveragePool": lambda x: tf.reduce_mean(x, [1, 2], keepdims=True),
        "LayerNormalization": layer_norm,
        "MaxPool": pool,
        "Relu": tf.nn.relu,
        "Reshape": lambda x, shape, **_: tf.reshape(x, shape),
        "Softmax": tf.nn.softmax,
        "Transpose": tf.transpose,
        "Unsqueeze": lambda x, axes: tf.expand_dims(x, *axes),
    }
    tf.config.threading.set_intra_op_parallelism_threads(len(CORES))
    tf.config.threading.set_inter_op_parallelism_threads(1)
    inputs = [tf.constant(np.moveaxis(x, 1, -1) if x.ndim == 4 else x) for x in model.inputs.values()]
    run = tf.function(as_function(model, operators, lambda array: array), autograph=False)
    run = run.get_concrete_function(*inputs)
    return Ready(lambda: run(*inputs), lambda: run(*inputs).numpy(), tolerance=1e-3)

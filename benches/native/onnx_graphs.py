"""Each workload as ONNX Runtime would best be given it, in every spelling that might be its fastest."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from onnx import NodeProto, helper

from problems import Array, Problem


@dataclass
class Graph:
    """Its nodes read the inputs and constants by name, and the last writes `out`."""

    nodes: list[NodeProto]
    inputs: dict[str, Array]
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    # Puts the output in the workload's order, outside the timing.
    reorder: Callable[[Array], Array] = np.asarray


def node(operator: str, inputs: str, output: str = "out", **attributes: object) -> NodeProto:
    domain, _, name = operator.rpartition(":")
    names = [name if name != "-" else "" for name in inputs.split()]
    return helper.make_node(name, names, output.split(), None, None, domain or None, None, **attributes)


def graphs(problem: Problem) -> dict[str, Graph]:
    inputs, weights = problem.inputs, problem.weights
    batched = {name: array[None] for name, array in inputs.items()}
    match problem.name:
        case "attention":
            return attention(inputs)
        case "blur":
            taps = {"wide": weights["tap"].reshape(1, 1, 1, 9), "tall": weights["tap"].reshape(1, 1, 9, 1)}
            across = node("Conv", "image wide", "across", pads=[0, 4, 0, 4])
            down = node("Conv", "across tall", pads=[4, 0, 4, 0])
            return {"Conv, Conv": Graph([across, down], {"image": batched["image"][None]}, taps)}
        case "conv3x3":
            nodes = [node("Conv", "X K bias", "sum", pads=[1] * 4), node("Relu", "sum")]
            return {"Conv, Relu": Graph(nodes, batched, weights)}
        case "conv7x7_stem":
            return {"Conv": Graph([node("Conv", "X K", pads=[3] * 4, strides=[2, 2])], batched, weights)}
        case "dense_gelu":
            product = node("MatMul", "X W", "h")
            return {
                "MatMul, BiasGelu": Graph([product, node("com.microsoft:BiasGelu", "h bias")], inputs, weights),
                "Gemm, Gelu": Graph([node("Gemm", "X W bias", "h"), node("Gelu", "h")], inputs, weights),
            }
        case "depthwise":
            nodes = [node("Conv", "X K", "sum", pads=[1] * 4, group=len(weights["K"])), node("Clip", "sum low high")]
            bounds = {"low": np.array(0, np.float32), "high": np.array(6, np.float32)}
            return {"Conv, Clip": Graph(nodes, batched, {"K": weights["K"][:, None]} | bounds)}
        case "gemv":
            return {
                "Gemm": Graph([node("Gemm", "x W", transB=1)], batched, weights),
                "MatMul": Graph([node("MatMul", "x W")], batched, {"W": weights["W"].T}),
            }
        case "layer_norm":
            return {"LayerNormalization": Graph([node("LayerNormalization", "X gain bias")], inputs, weights)}
        case "matmul":
            return {"MatMul": Graph([node("MatMul", "A B")], inputs)}
        case "max_pool":
            return {"MaxPool": Graph([node("MaxPool", "X", kernel_shape=[3, 3], strides=[2, 2])], batched)}
        case "row_sum":
            return {"ReduceSum": Graph([node("ReduceSum", "X axes")], inputs, {"axes": np.array([1])})}
        case "softmax":
            return {"Softmax": Graph([node("Softmax", "X")], inputs)}
    raise ValueError(f"there is no graph for {problem.name}")


def attention(inputs: dict[str, Array]) -> dict[str, Graph]:
    heads, tokens, depth = inputs["Q"].shape
    by_head = {name: array[None] for name, array in inputs.items()}
    by_token = {name: array.transpose(1, 0, 2).reshape(1, tokens, -1) for name, array in inputs.items()}
    steps = [
        node("com.microsoft:FusedMatMul", "Q K", "scores", transB=1, alpha=depth**-0.5),
        node("Add", "scores mask", "masked"),
        node("Softmax", "masked", "shares"),
        node("MatMul", "shares V"),
    ]
    mask = {"mask": np.where(np.tri(tokens), 0, -1e30).astype(np.float32)}
    multi_head = node("com.microsoft:MultiHeadAttention", "Q K V", num_heads=heads, unidirectional=1)
    grouped = node(
        "com.microsoft:GroupQueryAttention",
        "Q K V - - last all",
        "out keys values",
        num_heads=heads,
        kv_num_heads=heads,
    )
    lengths = {"last": np.array([tokens - 1], np.int32), "all": np.array(tokens, np.int32)}

    def heads_first(output: Array) -> Array:
        return output.reshape(tokens, heads, depth).transpose(1, 0, 2)

    return {
        "MatMul, Softmax, MatMul": Graph(steps, inputs, mask),
        "Attention": Graph([node("Attention", "Q K V", is_causal=1)], by_head),
        "MultiHeadAttention": Graph([multi_head], by_token, reorder=heads_first),
        "GroupQueryAttention": Graph([grouped], by_token, lengths, heads_first),
    }

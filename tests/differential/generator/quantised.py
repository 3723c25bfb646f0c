"""Writes quantised models as generate.py writes random ones. Each seed takes a kind of model in turn."""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

import noise

Array = NDArray[np.generic]
# An element that moves when the floats move by this share is near a tie, so its rounding may flip.
NUDGE = 2e-5


@dataclass
class Model:
    rng: np.random.Generator
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    inputs: dict[str, Array] = field(default_factory=dict)
    constants: list[TensorProto] = field(default_factory=list)

    def pick(self, *choices: int) -> int:
        return int(self.rng.choice(choices))

    def given(self, array: Array) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs[name] = array
        return name

    def constant(self, array: Array) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def nibbles(self, shape: list[int], is_signed: bool) -> str:
        packed = self.rng.bytes((int(np.prod(shape)) + 1) // 2)
        element = TensorProto.INT4 if is_signed else TensorProto.UINT4
        self.constants.append(helper.make_tensor(f"c{len(self.constants)}", element, shape, packed, raw=True))
        return str(self.constants[-1].name)

    def floats(self, *shape: int) -> Array:
        return (self.rng.standard_normal(shape) * 3 + 1).astype(np.float32)

    def scales(self, *shape: int, size: float = 0.02) -> str:
        return self.constant(np.asarray(size * self.rng.uniform(0.5, 2, shape), np.float32))

    def bytes(self, shape: list[int], is_signed: bool, reach: int = 128) -> Array:
        values = self.rng.integers(-reach, reach, shape)
        return np.asarray(values, np.int8) if is_signed else np.asarray(values + 128, np.uint8)

    def weights(self, shape: list[int], is_signed: bool) -> str:
        """ONNX Runtime's own sums saturate on x86 if signed weights have more than seven bits."""
        return self.constant(self.bytes(shape, is_signed, 64 if is_signed else 128))

    def zeros(self, shape: list[int], is_signed: bool) -> str:
        return self.constant(self.bytes(shape, is_signed, self.pick(1, 40)))

    def node(self, operator: str, *inputs: str, outputs: int = 1, **attributes: object) -> list[str]:
        domain, _, name = operator.rpartition(".")
        results = [f"t{len(self.nodes)}_{at}" for at in range(outputs)]
        self.nodes.append(helper.make_node(name, inputs, results, None, None, domain, None, **attributes))
        return results

    def requantised(self, floats: str, size: float, is_signed: bool) -> list[str]:
        parameters = self.scales(size=size), self.zeros([], is_signed)
        return self.node("DequantizeLinear", *self.node("QuantizeLinear", floats, *parameters), *parameters)


def linear(model: Model) -> list[str]:
    """For a tensor, an axis or blocks, in eight bits or four."""
    shape, axis, block = [5, 20, 9], model.pick(0, 1, -1), model.pick(0, 0, 4)
    blocked = [-(-extent // max(block, 1)) if at == axis % 3 else extent for at, extent in enumerate(shape)]
    each = blocked if block else [shape[axis]] * model.pick(0, 1)
    is_signed, scale = bool(model.pick(0, 1)), model.scales(*each, size=0.3)
    zero = model.nibbles(each, is_signed) if model.pick(0, 1) else model.zeros(each, is_signed)
    values = model.node("QuantizeLinear", model.given(model.floats(*shape)), scale, zero, axis=axis, block_size=block)
    return model.node("DequantizeLinear", *values, scale, zero, axis=axis, block_size=block)


def dynamic(model: Model) -> list[str]:
    is_signed, columns = bool(model.pick(0, 1)), model.pick(7, 24)
    floats = model.floats(2, 11, 40) * model.pick(1, 1, 0) + model.pick(0, 20, -20)
    values, scale, zero = model.node("DynamicQuantizeLinear", model.given(floats.astype(np.float32)), outputs=3)
    weights, zeros = model.weights([40, columns], is_signed), model.zeros([columns] * model.pick(0, 1), is_signed)
    sums = model.node("MatMulInteger", values, weights, zero, zeros)
    return [*model.node("Mul", *model.node("Cast", *sums, to=TensorProto.FLOAT), scale), zero]


def integer_products(model: Model) -> list[str]:
    image, matrix = model.given(model.bytes([1, 8, 7, 9], False)), model.given(model.bytes([2, 9, 5], False))
    zeros = model.zeros([], False), model.zeros([], False)
    filters = model.weights([6, 4, 3, 2], False)
    sums = model.node("ConvInteger", image, filters, *zeros, group=2, pads=[1, 0, 1, 1], strides=[1, 2])
    return [*sums, *model.node("MatMulInteger", model.given(model.bytes([3, 9], False)), matrix, *zeros)]


def linear_products(model: Model) -> list[str]:
    is_signed, each = bool(model.pick(0, 1)), [16] * model.pick(0, 1)

    def operands(given: list[int], weights: list[int]) -> list[str]:
        first = model.given(model.bytes(given, is_signed)), model.scales(), model.zeros([], is_signed)
        second = model.weights(weights, True), model.scales(*each), model.constant(np.zeros(each, np.int8))
        return [*first, *second, model.scales(size=0.3), model.zeros([], is_signed)]

    bias = model.constant(model.rng.integers(-9000, 9000, 16).astype(np.int32))
    images = model.node("QLinearConv", *operands([1, 12, 6, 7], [16, 12, 3, 3]), bias, pads=[1, 1, 1, 1])
    return [*images, *model.node("QLinearMatMul", *operands([9, 36], [36, 16]))]


def qdq(model: Model) -> list[str]:
    """As a static quantiser writes a convolution, a Gemm or a MatMul."""
    is_signed, each, groups = bool(model.pick(0, 1)), [16] * model.pick(0, 1), model.pick(1, 16)
    kinds: list[tuple[str, list[int], list[int], int, dict[str, object]]] = [
        ("Conv", [1, 16, 9, 7], [16, 16 // groups, 3, 3], 0, {"group": groups, "pads": [1, 1, 1, 1]}),
        ("Gemm", [5, 32], [16, 32], 0, {"transB": 1, "alpha": 0.5}),
        ("MatMul", [2, 5, 32], [32, 16], 1, {}),
    ]
    operator, given, weights, axis, attributes = kinds[model.pick(0, 0, 1, 2)]
    signed_weights = bool(model.pick(0, 1))
    parts = model.weights(weights, signed_weights), model.scales(*each), model.zeros(each, signed_weights)
    bias = model.constant(model.rng.integers(-900, 900, 16).astype(np.int32)), model.scales(*each, size=1e-3)
    operands = [
        *model.requantised(model.given(model.floats(*given)), 0.05, is_signed),
        *model.node("DequantizeLinear", *parts, axis=axis),
        *(model.node("DequantizeLinear", *bias, axis=0) if operator != "MatMul" else []),
    ]
    sums = model.node(operator, *operands, outputs=1, **attributes)
    return [*sums, *model.requantised(sums[0], 0.5, is_signed)]


def blocks(model: Model) -> list[str]:
    bits, block, depth, columns = model.pick(4, 4, 8), model.pick(16, 32), model.pick(64, 72), model.pick(8, 19)
    count = -(-depth // block)
    weights = model.constant(model.bytes([columns, count, block * bits // 8], False))
    packed = model.constant(model.bytes([columns, -(-count * bits // 8)], False))
    zeros = [[], [packed], [model.scales(columns, count, size=7)]][model.pick(0, 1, 2 if bits == 4 else 0)]
    operands = model.given(model.floats(1, model.pick(1, 5), depth)), weights, model.scales(columns, count), *zeros
    return model.node("com.microsoft.MatMulNBits", *operands, K=depth, N=columns, bits=bits, block_size=block)


def gathered_blocks(model: Model) -> list[str]:
    indices, is_signed = model.given(model.rng.integers(-30, 30, [2, 5])), bool(model.pick(0, 1))
    if model.pick(0, 1):
        table, zeros = model.constant(model.bytes([30, 24], False)), model.constant(model.bytes([30, 2], False))
    else:
        table, zeros = model.nibbles([30, 48], is_signed), model.nibbles([30, 3], is_signed)
    operands = [table, indices, model.scales(30, 3), zeros][: model.pick(3, 4)]
    return model.node("com.microsoft.GatherBlockQuantized", *operands, block_size=16, quantize_axis=1)


KINDS: list[Callable[[Model], list[str]]] = [
    linear,
    dynamic,
    integer_products,
    linear_products,
    qdq,
    blocks,
    gathered_blocks,
]


def evaluate(model: onnx.ModelProto, inputs: dict[str, Array], factor: float) -> list[Array]:
    """With every scale multiplied by a factor, and with no operator fused into another."""
    moved = onnx.ModelProto.FromString(model.SerializeToString())
    for tensor in (each for each in moved.graph.initializer if each.data_type == TensorProto.FLOAT):
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * np.float32(factor), tensor.name))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return list(onnxruntime.InferenceSession(moved.SerializeToString(), options).run(None, inputs))


def write(kinds: list[Callable[[Model], list[str]]], seed: int, folder: Path) -> None:
    model = Model(np.random.default_rng(seed))
    names = kinds[seed % len(kinds)](model)

    def port(name: str, array: Array) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)

    inputs, untyped = [port(*each) for each in model.inputs.items()], map(helper.make_empty_tensor_value_info, names)
    graph = helper.make_graph(model.nodes, "case", inputs, list(untyped), model.constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    whole = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    exact, *moved = (evaluate(whole, model.inputs, factor) for factor in (1, 1 + NUDGE, 1 - NUDGE))
    outputs = dict(zip(names, exact, strict=True))
    del whole.graph.output[:]
    whole.graph.output.extend(port(*each) for each in outputs.items())

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(whole.SerializeToString())
    for name, array in (model.inputs | outputs).items():
        np.save(folder / f"{name}.npy", array)
    for at, (name, array) in enumerate(outputs.items()):
        flips = np.max([np.abs(run[at].astype(float) - array.astype(float)) for run in moved], axis=0)
        rounding = 1e-5 * np.abs(array.astype(float)).max() if array.dtype.kind == "f" else 0
        for device in noise.DEVICES:
            np.save(folder / f"{name}.{device}.npy", flips + rounding)

    def described(arrays: dict[str, Array]) -> list[dict[str, object]]:
        return [{"name": name, "dtype": array.dtype.name, "shape": array.shape} for name, array in arrays.items()]

    operators = sorted({node.op_type for node in model.nodes})
    case = {"text": onnx.printer.to_text(whole.graph), "operators": operators, "constants": []}
    case |= {"inputs": described(model.inputs), "outputs": described(outputs)}
    (folder / "case.json").write_text(json.dumps(case))


def main(write_case: Callable[[int, Path], None]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--step", type=int, default=1)
    parser.add_argument("--out", type=Path, required=True, help="receives a folder for each seed")
    arguments = parser.parse_args()
    for seed in range(arguments.start, arguments.stop, arguments.step):
        write_case(seed, arguments.out / str(seed))


if __name__ == "__main__":
    main(partial(write, KINDS))

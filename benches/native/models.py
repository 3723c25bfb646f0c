"""Whole models to race on: an ONNX file with every weight and dimension settled, its inputs, and its output."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

# The last two are Whisper's.
SIZES = {"batch_size": 1, "sequence_length": 128, "feature_size": 80, "encoder_sequence_length": 3000}
# Below the vocabulary of any tokeniser.
TOKENS = 20000


@dataclass
class Model:
    name: str
    path: Path
    inputs: dict[str, Any]
    # By ONNX Runtime, with no optimisation.
    expected: Any
    # Of the output's largest magnitude.
    tolerance: float
    # How far another input moves the output, as a share of its scale.
    sensitivity: float = 0.0


def session(path: Path, is_optimised: bool) -> Any:
    import onnxruntime

    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if is_optimised else levels.ORT_DISABLE_ALL
    # With more, its ScatterND loses some of the updates that it adds.
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


@functools.cache
def tolerance(path: Path) -> float:
    """Where activations are rounded to 8 bits, one that flips moves all that follows."""
    nodes = onnx.load(path, load_external_data=False).graph.node
    return 0.1 if any(node.op_type in ("QuantizeLinear", "DynamicQuantizeLinear") for node in nodes) else 1e-3


def prepare(source: Path, folder: Path) -> Model:
    """Also writes the inputs and the output as JSON, for the race in the browser."""
    path = folder / source.name
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(settled(source), path)
    plain, rng = session(path, is_optimised=False), np.random.default_rng(1)
    inputs, others = ({port.name: draw(port, port.shape, rng) for port in plain.get_inputs()} for _ in range(2))
    expected, other = (plain.run(None, feeds)[0] for feeds in [inputs, others])
    given = {name: as_json(array) for name, array in inputs.items()}
    described = {"inputs": given, "expected": as_json(expected), "tolerance": tolerance(path)}
    path.with_suffix(".json").write_text(json.dumps(described))
    sensitivity = float(np.abs(expected - other).max() / np.abs(expected).max())
    return Model(source.stem, path, inputs, expected, tolerance(path), sensitivity)


def as_json(array: Any) -> dict[str, Any]:
    return {"type": str(array.dtype), "shape": array.shape, "values": array.ravel().tolist()}


def draw(port: Any, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
    if "float" in port.type:
        return rng.standard_normal(shape, np.float32)
    if "mask" in port.name:
        return np.broadcast_to(np.arange(shape[-1]) < 0.9 * shape[-1], shape).astype(np.int64)
    return rng.integers(0, 2 if "type" in port.name else TOKENS, shape)


def settled(source: Path) -> Any:
    model = onnx.load(source, load_external_data=False)
    graph, rng = model.graph, np.random.default_rng(0)
    # Later outputs are for inspection, such as attention's weights.
    del graph.output[1:]
    for port in [*graph.input, *graph.output]:
        for dimension in port.type.tensor_type.shape.dim:
            if dimension.dim_param in SIZES:
                dimension.dim_value = SIZES[dimension.dim_param]
    readers = {name: (node, at) for node in reversed(graph.node) for at, name in enumerate(node.input)}
    for tensor in graph.initializer:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            values = random_weight(tensor.name, tuple(tensor.dims), readers, rng)
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float32), tensor.name))
    return model


def random_weight(name: str, shape: tuple[int, ...], readers: dict[str, Any], rng: np.random.Generator) -> Any:
    """He's initialisation, with residual branches damped, which keeps the variance from layer to layer."""
    node, position = readers[name]
    noise = rng.standard_normal(shape, np.float32)
    if len(shape) == 1:
        return 0.05 * noise + (node.op_type == "BatchNormalization" and position in (1, 4))
    follower = readers[node.output[0]][0].op_type if node.output[0] in readers else ""
    gain = {"Add": 0.3, "Conv": 1.0}.get(follower, 2.0)
    return noise * np.float32(np.sqrt(gain / np.prod(shape[1:])))

"""The suite's workloads in NumPy: their inputs, and the outputs that every contender must match."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike, NDArray

ROOT = Path(__file__).resolve().parents[2]

Array = NDArray[np.floating]


@dataclass
class Problem:
    name: str
    # In declaration order.
    inputs: dict[str, Array]
    weights: dict[str, Array]
    expected: Array


def declared_sizes(name: str) -> dict[str, int]:
    text = (ROOT / "examples" / f"{name}.drop").read_text()
    line = next(line for line in text.splitlines() if line.startswith("size "))
    return {size: int(value) for size, value in re.findall(r"(\w+) = (\d+)", line)}


def problem(name: str, sizes: dict[str, int]) -> Problem:
    text = (ROOT / "examples" / f"{name}.drop").read_text()
    random = np.random.default_rng(0)

    def draw(role: str) -> dict[str, Array]:
        lines = "".join(re.findall(rf"^{role} (.*)", text, re.MULTILINE))
        shapes = {
            tensor: [sizes.get(extent) or int(extent) for extent in shape.split(", ")]
            for tensor, shape in re.findall(r"(\w+)\[(.*?)\]", lines)
        }
        return {tensor: aligned(random.uniform(-1, 1, shape)) for tensor, shape in shapes.items()}

    inputs, weights = draw("input"), draw("weight")
    exact = (array.astype(np.float64) for array in [*inputs.values(), *weights.values()])
    return Problem(name, inputs, weights, REFERENCES[name](*exact))


def aligned(values: Array, dtype: DTypeLike = np.float32) -> Array:
    """On a cache line, which is how every runtime allocates its own tensors."""
    room = np.empty(values.size + 64, dtype)
    start = -room.ctypes.data % 64 // room.itemsize
    array = room[start : start + values.size].reshape(values.shape)
    array[...] = values
    return array


def windows(x: Array, size: int, padding: int, stride: int) -> Array:
    padded = np.pad(x, [(0, 0), (padding, padding), (padding, padding)])
    return sliding_window_view(padded, (size, size), axis=(1, 2))[:, ::stride, ::stride]


def convolve(x: Array, kernel: Array, stride: int) -> Array:
    size = kernel.shape[-1]
    return np.asarray(np.einsum("cyxrs,fcrs->fyx", windows(x, size, size // 2, stride), kernel, optimize=True))


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def attention(q: Array, k: Array, v: Array) -> Array:
    scores = q @ k.transpose(0, 2, 1) / np.sqrt(q.shape[-1])
    return softmax(np.where(np.tri(q.shape[1], dtype=bool), scores, -1e30)) @ v


def blur(image: Array, tap: Array) -> Array:
    across = sliding_window_view(np.pad(image, 4), 9, axis=1) @ tap
    return np.asarray(sliding_window_view(across, 9, axis=0) @ tap)


def gelu(x: Array) -> Array:
    return np.asarray(0.5 * x * (1 + np.vectorize(math.erf)(x / np.sqrt(2))))


def normalised(x: Array) -> Array:
    return np.asarray((x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5))


REFERENCES: dict[str, Callable[..., Array]] = {
    "attention": attention,
    "blur": blur,
    "conv3x3": lambda x, k, bias: np.maximum(convolve(x, k, 1) + bias[:, None, None], 0),
    "conv7x7_stem": lambda x, k: convolve(x, k, 2),
    "dense_gelu": lambda x, w, bias: gelu(x @ w + bias),
    "depthwise": lambda x, k: np.einsum("cyxrs,crs->cyx", windows(x, 3, 1, 1), k).clip(0, 6),
    "gemv": lambda x, w: w @ x,
    "layer_norm": lambda x, gain, bias: normalised(x) * gain + bias,
    "matmul": lambda a, b: a @ b,
    "max_pool": lambda x: windows(x, 3, 0, 2).max((-2, -1)),
    "row_sum": lambda x: x.sum(-1),
    "softmax": softmax,
}
NAMES = sorted(REFERENCES)

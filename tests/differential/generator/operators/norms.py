"""Normalisations."""

from typing import Any

import numpy as np

from accuracy import ULP, Accuracy, finite, function
from data import FLOATS, Array, Shape
from graph import Graph, Value, step
from runtime import require


def is_squarable(x: Array) -> Any:
    """ONNX does not say in what type or order a variance is summed, and so where it overflows."""
    return np.abs(x) < 1e15


def epsilon(graph: Graph) -> dict[str, float]:
    return graph.dice.some(epsilon=graph.dice.choice([1e-12, 1e-6, 1e-2]))


def standardised(rows: Shape, gains: Shape, epsilon: float, is_centred: bool = True) -> Accuracy:
    """Each row of the operand, in the shape `rows`, is scaled to unit variance. The gains broadcast as `gains`."""

    def parts(x: Array) -> tuple[Array, Array]:
        """The standard scores, and their errors, which the mean's own makes large where the variance is small."""
        flat = x.reshape(rows)
        centred = flat - flat.mean(-1, keepdims=True) if is_centred else flat
        deviation = np.sqrt((centred**2).mean(-1, keepdims=True) + epsilon)
        scores, share = centred / deviation, ULP * (4 + flat.shape[-1] / 4)
        shift = is_centred * share * np.abs(flat).mean(-1, keepdims=True) / deviation
        return scores.reshape(x.shape), (shift + np.abs(scores) * (share + shift**2)).reshape(x.shape)

    def truth(x: Array, gain: Array, bias: Array | None = None) -> Any:
        return parts(x)[0] * gain.reshape(gains) + (0 if bias is None else bias.reshape(gains))

    return function(truth, lambda y, x, gain, *_: parts(x)[1] * np.abs(gain.reshape(gains)))


@step("LayerNormalization RMSNormalization")
def by_row(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(FLOATS, (1, 2, 2, 3, 3, 4), is_squarable)
    given = epsilon(graph) | dice.some(axis=dice.signed(dice.randrange(x.rank), x.rank))
    axis, is_centred = int(given.get("axis", -1)), name == "LayerNormalization"
    weights = [graph.weight(x.dtype, x.shape[axis:]) for _ in range(1 + (is_centred and dice.chance(0.7)))]
    accuracy = standardised((*x.shape[:axis], -1), x.shape[axis:], given.get("epsilon", 1e-5), is_centred)
    return graph.add(name, x, *weights, accuracy=accuracy, **given)


@step("GroupNormalization InstanceNormalization")
def by_group(graph: Graph, name: str) -> Value:
    x, given = graph.operand(FLOATS, (3, 4, 4, 5), is_squarable), epsilon(graph)
    groups = channels = x.shape[1]
    if name == "GroupNormalization":
        groups = given["num_groups"] = graph.dice.choice([n for n in range(1, channels + 1) if channels % n == 0])
    accuracy = standardised((x.shape[0], groups, -1), by_channel(x), given.get("epsilon", 1e-5))
    return graph.add(name, x, *(graph.weight(x.dtype, (channels,)) for _ in range(2)), accuracy=accuracy, **given)


def by_channel(x: Value) -> Shape:
    return (-1,) + (1,) * (x.rank - 2)


@step("BatchNormalization")
def any_batch_norm(graph: Graph, name: str) -> Value:
    return batch_norm(graph, graph.operand(FLOATS, (2, 3, 4, 4)))


def batch_norm(graph: Graph, x: Value) -> Value:
    require(x.lies_in(lambda x: np.abs(finite(x)) < 1e33), "it may overflow once it is folded into a convolution")
    given, arrays = epsilon(graph), [graph.dice.mild(x.dtype, x.shape[1:2]) for _ in range(4)]
    constant = graph.dice.choice([0.5, 1, 1])
    operands = [graph.leaf(array, constant) for array in (*arrays[:3], np.abs(arrays[3]))]
    gain, bias, mean, variance = (value.array.astype(float).reshape(by_channel(x)) for value in operands)
    scale = gain / np.sqrt(variance + given.get("epsilon", 1e-5))
    # The mean may be scaled first, and join the bias.
    accuracy = function(
        lambda x, *_: (x - mean) * scale + bias,
        lambda y, x, *_: 4 * ULP * ((np.abs(x) + np.abs(mean)) * np.abs(scale) + np.abs(bias)),
    )
    return graph.add("BatchNormalization", x, *operands, accuracy=accuracy, **given)


@step("LRN")
def local_response(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(FLOATS, (4,), is_squarable)
    size, given = dice.choice([1, 3, 5]), dice.some(alpha=dice.choice([0.01, 2.0]), beta=0.5, bias=2.0)

    def truth(x: Array) -> Any:
        squares = np.pad(x**2, [(0, 0), (size // 2, size // 2), (0, 0), (0, 0)])
        energy = np.lib.stride_tricks.sliding_window_view(squares, size, 1).mean(-1)
        return x / (given.get("bias", 1) + given.get("alpha", 1e-4) * energy) ** given.get("beta", 0.75)

    # As for Pow.
    accuracy = function(truth, lambda y, x: 4 * ULP * np.abs(y * np.log(np.abs(y / x))))
    return graph.add(name, x, size=size, accuracy=accuracy, **given)

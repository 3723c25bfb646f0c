"""Convolutions and pools."""

from math import prod
from typing import Any

import numpy as np

from accuracy import Result, summed
from data import FLOATS, I8, LOWEST, U8, Array, Shape
from graph import Graph, Value, step
from operators.norms import batch_norm
from operators.reductions import is_number
from runtime import require

RANKS = (3, 4, 4, 4, 5)


def window(graph: Graph, rank: int, may_dilate: bool) -> tuple[Shape, dict[str, Any]]:
    """The taps, and the attributes that slide them."""
    dice = graph.dice
    taps = tuple(dice.choice([1, 2, 3, 3, 5]) for _ in range(rank))
    if dice.chance(0.3):
        # ONNX Runtime does not dilate these, and pads by a negative amount where a stride passes the window.
        strides = [dice.randint(1, min(3, count)) for count in taps]
        return taps, {"auto_pad": dice.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]), **dice.some(strides=strides)}
    given = dice.some(strides=[dice.randint(1, 3) for _ in taps], pads=[dice.randrange(count) for count in taps * 2])
    return taps, given | ({"dilations": [dice.randint(1, 3) for _ in taps]} if may_dilate and dice.chance(0.4) else {})


def require_fit(x: Value, taps: Shape, given: dict[str, Any]) -> None:
    """The first window fits, and none can step over the whole input, to lie in padding alone."""
    pads, rank = given.get("pads", [0] * 2 * len(taps)), len(taps)
    for at, dilation in enumerate(given.get("dilations", [1] * rank)):
        fits = (taps[at] - 1) * dilation < x.shape[2 + at] + pads[at] + pads[rank + at]
        require((fits or "SAME" in given.get("auto_pad", "")) and dilation <= x.shape[2 + at], "it does not fit")


@step("Conv ConvTranspose")
def convolution(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(FLOATS, RANKS)
    (taps, given), channels = window(graph, x.rank - 2, may_dilate=True), x.shape[1]
    groups = dice.choice([1, dice.choice([n for n in range(1, channels + 1) if channels % n == 0])])
    each = dice.extent() if groups == 1 else dice.randint(1, 3)
    if name == "Conv":
        require_fit(x, taps, given)
        weight = graph.weight(x.dtype, (groups * each, channels // groups, *taps))
    else:
        weight = graph.weight(x.dtype, (channels, each, *taps))
        if "strides" in given and "auto_pad" not in given:
            given |= dice.some(output_padding=[dice.randrange(stride) for stride in given["strides"]])
    bias = graph.weight(x.dtype, (groups * each,)) if dice.flag() else None
    given |= dice.some(kernel_shape=taps) | ({"group": groups} if groups > 1 else {})
    result = graph.add(name, x, weight, bias, accuracy=summed(channels // groups * prod(taps)), **given)
    return batch_norm(graph, result) if dice.chance(0.2) else result


@step("raster")
def raster(graph: Graph, _: str) -> Value:
    """A 3×3 convolution that Winograd's transform suits, where a few pixels say that there is no data."""
    dice, channels = graph.dice, graph.dice.choice([16, 17, 32])
    image = dice.mild(FLOATS[0], (1, channels, dice.randint(8, 14), dice.randint(8, 14)))
    for _pixel in range(dice.randint(1, 2)):
        row, column = dice.randrange(8), dice.randrange(8)
        image[0, :, row, column] = dice.choice([1e6, -9999, -1e30, -np.inf, np.nan])
    weight = graph.leaf(dice.mild(image.dtype, (dice.choice([16, 19, 32]), channels, 3, 3)), constant=1)
    return graph.add("Conv", graph.leaf(image, 0), weight, pads=[dice.flag()] * 4, accuracy=summed(9 * channels))


def maximum(result: Result) -> Array:
    """ONNX Runtime starts from the lowest float, which it gives for a window of -inf."""
    return np.where(result.value == LOWEST, np.inf, 0)


@step("AveragePool MaxPool")
def pool(graph: Graph, name: str) -> Value:
    dice, is_max = graph.dice, name == "MaxPool"
    x = graph.operand([*FLOATS, I8, U8], RANKS, is_number) if is_max else graph.operand(FLOATS, RANKS)
    taps, given = window(graph, x.rank - 2, may_dilate=graph.opset >= (10 if is_max else 19))
    require_fit(x, taps, given)
    if graph.opset >= 10 and "auto_pad" not in given:
        given |= dice.some(ceil_mode=dice.flag())
    if not is_max:
        given |= dice.some(count_include_pad=dice.flag())
    return graph.add(name, x, kernel_shape=taps, accuracy=maximum if is_max else summed(prod(taps)), **given)


@step("GlobalAveragePool GlobalMaxPool")
def global_pool(graph: Graph, name: str) -> Value:
    if name == "GlobalMaxPool":
        return graph.add(name, graph.operand(FLOATS, RANKS, is_number), accuracy=maximum)
    x = graph.operand(FLOATS, RANKS)
    return graph.add(name, x, accuracy=summed(prod(x.shape[2:])))

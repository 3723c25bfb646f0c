"""Resize, and Upsample before it."""

from typing import Any

import numpy as np

from accuracy import TINY, ULP, Result
from data import F32, FLOATS, I8, U8, Array
from graph import Graph, Value, step
from runtime import require

TRANSFORMATIONS = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def interpolated(result: Result) -> Array:
    """A source's place is rounded to a float, which moves a share of each neighbour into the result."""
    x = result.operands[0]
    largest = np.abs(x).max((-2, -1), keepdims=True)
    return np.broadcast_to(ULP * (8 + 2 * max(x.shape[-2:])) * largest + TINY, result.value.shape)


def require_no_tie(before: int, after: int, scale: float, transformation: str) -> None:
    """Unless a float holds the scale exactly, rounding decides which element is nearest to a tie."""
    if transformation == "align_corners" or (scale * 8).is_integer() and transformation != "half_pixel_symmetric":
        return
    shift = before / 2 * (1 - after / (before * scale)) if transformation == "half_pixel_symmetric" else 0
    halves = 2 * (shift + (np.arange(after) + 0.5 * (transformation != "asymmetric")) / scale)
    require(np.all((np.abs(halves - np.round(halves)) > 1e-3) | (halves == 0)), "a source is at a tie")


@step("Resize Upsample resize_cubic resize_linear")
def resize(graph: Graph, name: str) -> Value:
    dice, opset = graph.dice, graph.opset
    mode = dice.choice(["nearest", "linear"]) if name == "Upsample" else name.partition("_")[2] or "nearest"
    require(opset >= 11 or mode != "cubic", "the opset has no such mode")
    if mode == "nearest":
        x = graph.operand([*FLOATS, I8, U8], (1, 2, 3, 4, 4))
    else:
        # ONNX does not say whether a neighbour of no weight is read.
        x = graph.operand(FLOATS, (2, 4, 4), lambda x: np.abs(x) < 1e37)
    axes = dice.axes(x.rank) if mode == "nearest" else dice.sample([x.rank - 2, x.rank - 1], dice.choice([1, 2, 2]))
    factors = [1.25, 1.5, 1.7, 2, 2, 3] + ([] if name == "Upsample" else [0.3, 0.5, 0.6, 0.75])
    scales = [float(F32.type(dice.choice(factors))) if axis in axes else 1.0 for axis in range(x.rank)]
    sizes = [int(F32.type(extent) * F32.type(scale)) for extent, scale in zip(x.shape, scales, strict=True)]
    # ONNX Runtime copies an axis that keeps its extent, whatever the scale.
    require(all(0 < sizes[axis] != x.shape[axis] for axis in axes), "an axis vanishes or stays")

    given: dict[str, Any] = {"mode": mode}
    has_sizes = opset >= 11 and dice.flag()
    if has_sizes:
        scales = [after / before for before, after in zip(x.shape, sizes, strict=True)]
    if opset >= 11:
        choices = TRANSFORMATIONS + ["half_pixel_symmetric"] * (opset >= 19)
        choices += ["tf_half_pixel_for_nn"] * (opset < 13 and mode == "nearest")
        given |= dice.some(coordinate_transformation_mode=dice.choice(choices))
        given |= dice.some(nearest_mode=dice.choice(ROUNDINGS)) if mode == "nearest" else {}
        given |= dice.some(cubic_coeff_a=-0.5, exclude_outside=dice.flag()) if mode == "cubic" else {}
    if mode == "nearest":
        transformation = given.get("coordinate_transformation_mode", "half_pixel" if opset >= 11 else "asymmetric")
        for axis in axes:
            require_no_tie(x.shape[axis], sizes[axis], scales[axis], transformation)
    else:
        given["accuracy"] = interpolated
    if opset >= 18 and dice.chance(0.3):
        given["axes"], scales, sizes = axes, [scales[axis] for axis in axes], [sizes[axis] for axis in axes]

    operator = "Upsample" if name == "Upsample" else "Resize"
    if opset < 11:
        return graph.add(operator, x, graph.constant(scales, F32), **given)
    # Before opset 13, an operand that is not used is empty and not absent.
    unused = graph.constant([], F32) if opset < 13 else None
    last = [unused, graph.constant(sizes)] if has_sizes else [graph.constant(scales, F32)]
    return graph.add(operator, x, unused, *last, **given)

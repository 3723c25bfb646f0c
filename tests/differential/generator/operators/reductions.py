"""Reductions along whole axes, and softmaxes."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from accuracy import TINY, ULP, Accuracy, Result, finite, function, summed
from data import F32, FLOATS, INDICES, NUMBERS, Array
from graph import Graph, Value, step
from runtime import require

RANKS = (1, 2, 2, 3, 3, 4)


def is_number(x: Array) -> Any:
    return ~np.isnan(x)


def length(terms: int) -> Accuracy:
    """The root of a sum of squares, which may overflow or underflow."""

    def allowance(result: Result) -> Array:
        return summed(terms)(result) + np.where(result.value < 1e-15, np.sqrt(terms * TINY), 0)

    return allowance


@step("ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare")
def reduction(graph: Graph, name: str) -> Value:
    dice, extreme = graph.dice, {"ReduceMax": np.max, "ReduceMin": np.min}.get(name)
    x = graph.operand(NUMBERS if extreme else FLOATS + INDICES * 2, RANKS)
    axes = dice.axes(x.rank) if dice.chance(0.8) else None
    since = 13 if name == "ReduceSum" else 18
    operands, given = graph.listed(since, axes=axes and [graph.signed(axis, x.rank) for axis in axes])
    given |= dice.some(keepdims=dice.flag())
    if graph.opset >= since and dice.chance(0.3):
        given["noop_with_empty_axes"] = 1
    reduced = tuple(axes or (() if "noop_with_empty_axes" in given else range(x.rank)))
    terms = prod(x.shape[axis] for axis in reduced)
    if extreme:
        # ONNX Runtime drops a NaN or keeps it, depending on where it lies.
        along = partial(extreme, axis=reduced, keepdims=bool(given.get("keepdims", 1)))
        return graph.add(
            name, x, *operands, oracle=(lambda x, *_: along(x)) if np.isnan(x.runs).any() else None, **given
        )
    if x.dtype in INDICES:
        sums = (np.abs(x.array.astype(float)) ** (2 if name in ("ReduceL2", "ReduceSumSquare") else 1)).sum(reduced)
        require(name == "ReduceSum" or sums.max() < 2**31, "the sum overflows")
    return graph.add(name, x, *operands, accuracy=(length if name == "ReduceL2" else summed)(terms), **given)


@step("ArgMax ArgMin")
def position_of_extreme(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(NUMBERS, RANKS, is_number)
    given = dice.some(axis=graph.signed(dice.randrange(x.rank), x.rank), keepdims=dice.flag())
    return graph.add(name, x, **given, **(dice.some(select_last_index=1) if graph.opset >= 12 else {}))


@step("TopK")
def top(graph: Graph, name: str) -> list[Value]:
    dice, x = graph.dice, graph.operand(FLOATS + INDICES, RANKS, is_number)
    axis = dice.randrange(x.rank)
    count = graph.constant([dice.randint(1, x.shape[axis])])
    given = dice.some(largest=dice.flag()) if graph.opset >= 11 else {}
    return graph.add_several(name, [x, count], 2, axis=graph.signed(axis, x.rank), **given)


@step("CumSum")
def running_sum(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(FLOATS + INDICES * 2, RANKS)
    axis = dice.signed(dice.randrange(x.rank), x.rank)
    given = dice.some(exclusive=dice.flag(), reverse=dice.flag())
    return graph.add(name, x, graph.constant(axis, dice.choice(INDICES)), accuracy=summed(x.shape[axis]), **given)


@step("Softmax LogSoftmax")
def any_softmax(graph: Graph, name: str) -> Value:
    x = graph.operand(FLOATS, RANKS)
    return softmax(graph, name, x, **graph.dice.some(axis=graph.signed(graph.dice.randrange(x.rank), x.rank)))


def softmax(graph: Graph, name: str, x: Value, **given: int) -> Value:
    # Older opsets take all the axes from the given one on.
    first = given.get("axis", 1 if graph.opset < 13 else -1) % x.rank
    axes = tuple(range(first, x.rank if graph.opset < 13 else first + 1))
    terms = prod(x.shape[axis] for axis in axes)

    def logarithm(x: Array) -> Any:
        shifted = x - x.max(axes, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axes, keepdims=True))

    def error(x: Array) -> Any:
        """Of the logarithm: from the exponentials' arguments, and from their sum."""
        return ULP * (2 * np.abs(finite(logarithm(x))) + 8 + terms / 4)

    if name == "Softmax":
        accuracy = function(lambda x: np.exp(logarithm(x)), lambda y, x: y * error(x))
    else:
        accuracy = function(logarithm, lambda y, x: error(x))
    return graph.add(name, x, accuracy=accuracy, **given)


@step("Attention")
def attention(graph: Graph, name: str) -> Value:
    """Heads may share their keys. The values are mild, so that one allowance suits every result."""
    dice = graph.dice
    shared, size, queries, keys = dice.randint(1, 2), dice.choice([4, 8]), dice.extent(), dice.extent()
    shapes = [(1, shared * dice.randint(1, 2), queries, size), *[(1, shared, keys, size)] * 2]
    operands = [graph.leaf(dice.numpy().uniform(-2, 2, shape).astype(F32)) for shape in shapes]
    return graph.add(name, *operands, accuracy=lambda _: np.asarray(1e-5), **dice.some(is_causal=1))

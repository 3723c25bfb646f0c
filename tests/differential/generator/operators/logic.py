"""Comparisons, truths, bits and casts."""

import numpy as np
from onnx import helper

from data import ALL, BOOL, F16, F32, FLOATS, I32, I64, INTEGERS, NUMBERS, U8, U32, Array, limits
from graph import Graph, Value, step
from operators.arithmetic import pair
from runtime import require


@step("Equal Greater GreaterOrEqual Less LessOrEqual")
def compare(graph: Graph, name: str) -> Value:
    a, b = pair(graph, ALL if name == "Equal" else NUMBERS)
    if graph.dice.chance(0.4) and a.dtype != BOOL:
        b = graph.leaf(neighbours(graph, a))
    if name == "Equal" and a.dtype.kind == "f":
        # Noise would seldom land on the other operand, and so would not show that it can.
        gap = np.moveaxis(a.runs, 0, -1) - np.moveaxis(b.runs, 0, -1)
        crosses = (gap < 0).any(axis=-1) & (gap > 0).any(axis=-1) & (gap != 0).all(axis=-1)
        require(not crosses.any(), "the operands are within noise of each other")
    return graph.add(name, a, b)


def neighbours(graph: Graph, value: Value) -> Array:
    """Each element itself, or the next one of its type."""
    array = value.array.astype(value.dtype)
    next_one = np.nextafter(array, value.dtype.type(0)) if value.dtype.kind == "f" else array ^ value.dtype.type(1)
    return np.where(graph.dice.numpy().random(value.shape) < 0.5, array, next_one)


@step("And Or Xor")
def connective(graph: Graph, name: str) -> Value:
    return graph.add(name, *pair(graph, [BOOL]))


@step("Not")
def negation(graph: Graph, name: str) -> Value:
    return graph.add(name, graph.operand([BOOL]))


@step("IsNaN IsInf")
def classify(graph: Graph, name: str) -> Value:
    dice = graph.dice
    given = dice.some(detect_negative=dice.flag(), detect_positive=dice.flag()) if name == "IsInf" else {}
    if dice.chance(0.5):
        return graph.add(name, graph.operand(FLOATS), **given)
    dtype = dice.choice(FLOATS)
    specials = dice.numpy().choice([np.nan, np.inf, -np.inf, np.finfo(dtype).max, 0, 1], dice.shape(2))
    return graph.add(name, graph.leaf(specials.astype(dtype), constant=0), **given)


@step("Where")
def where(graph: Graph, name: str) -> Value:
    first = graph.operand()
    if first.dtype == BOOL:
        dtype = graph.dice.choice(ALL)
        operands = [first, graph.partner(first.shape, dtype), graph.partner(first.shape, dtype)]
    else:
        sides = graph.dice.sample([first, graph.partner(first.shape, first.dtype)], 2)
        operands = [graph.partner(first.shape, BOOL), *sides]
    # ONNX Runtime has no kernel for these.
    return graph.add(name, *operands, oracle=np.where if operands[1].dtype in (BOOL, U32) else None)


@step("BitwiseAnd BitwiseOr BitwiseXor")
def bitwise(graph: Graph, name: str) -> Value:
    return graph.add(name, *pair(graph, INTEGERS))


@step("BitwiseNot")
def complement(graph: Graph, name: str) -> Value:
    return graph.add(name, graph.operand(INTEGERS))


@step("BitShift")
def shift(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand([U8, U32])
    places = dice.numpy().integers(8 * x.dtype.itemsize, size=dice.broadcastable(x.shape))
    return graph.add(name, x, graph.leaf(np.asarray(places, x.dtype), 0.5), direction=dice.choice(["LEFT", "RIGHT"]))


@step("Cast CastLike")
def cast(graph: Graph, name: str) -> Value:
    """One cast, or a chain of two, as to float16 and back."""
    types = [graph.dice.choice([F32, F32, F16, F16, BOOL, *INTEGERS]) for _ in range(graph.dice.randint(1, 2))]

    def fits(x: Array) -> Array:
        if types[0].kind not in "iu" or (x.dtype.kind != "f" and types[0] != I64):
            return np.ones(x.shape, bool)
        low, high = limits(types[0])
        return (x.astype(float) > low - 1) & (x.astype(float) < high + 1)

    value = graph.operand(domain=fits)
    while types:
        require(value.lies_in(fits), "a float is out of range")
        to = types.pop(0)
        if name == "Cast":
            value = graph.add(name, value, to=helper.np_dtype_to_tensor_dtype(to))
        else:
            # The second operand is held in a wider type, which ONNX Runtime would take for its own.
            oracle = (lambda x, _, to=to: x.astype(to)) if to in (F16, I32) else None
            value = graph.add(name, value, graph.fresh(to, graph.dice.shape(1)), oracle=oracle)
    return value

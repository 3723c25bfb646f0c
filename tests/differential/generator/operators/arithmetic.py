"""Arithmetic on floats and integers. Narrow and unsigned integers wrap round."""

import numpy as np

from accuracy import ULP, Result, exact, function, rounded, summed
from data import F32, FLOATS, I8, INDICES, NUMBERS, Array, Type, limits
from graph import Domain, Graph, Value, step


def pair(graph: Graph, types: list[Type]) -> list[Value]:
    """Either may be the one that broadcasts."""
    first = graph.operand(types)
    return graph.dice.sample([first, graph.partner(first.shape, first.dtype)], 2)


@step("Abs Neg Sign")
def sign(graph: Graph, name: str) -> Value:
    return graph.add(name, graph.operand(NUMBERS))


@step("Ceil Floor Round")
def whole(graph: Graph, name: str) -> Value:
    return graph.add(name, graph.operand(FLOATS))


@step("Add Sub")
def add(graph: Graph, name: str) -> Value:
    def truth(a: Array, b: Array) -> Array:
        return a + b if name == "Add" else a - b

    return graph.add(name, *pair(graph, NUMBERS), accuracy=rounded(truth))


def product(result: Result) -> Array:
    """Within a fused multiply-add, a product does not overflow."""
    overflows = np.isinf(result.value) & np.isfinite(np.multiply(*result.operands))
    return np.where(overflows, np.inf, rounded(np.multiply)(result))


@step("Mul")
def multiply(graph: Graph, name: str) -> Value:
    return graph.add(name, *pair(graph, NUMBERS), accuracy=product)


# WGSL's division may be off by 2.5 ULPs. A quotient that a float can hold, such as 41 / 41, must still be exact.
QUOTIENT = rounded(np.divide, 2.5)


def divisors(dividend: Value) -> Domain | None:
    if dividend.dtype.kind == "f":
        return None
    has_least = dividend.dtype in (*INDICES, I8) and (dividend.runs == limits(dividend.dtype)[0]).any()
    return lambda x: (x != 0) & ((x != -1) | (not has_least))


@step("Div")
def divide(graph: Graph, name: str) -> Value:
    a = graph.operand(NUMBERS)
    return graph.add(name, a, graph.partner(a.shape, a.dtype, divisors(a)), accuracy=QUOTIENT)


@step("Mod")
def remainder(graph: Graph, name: str) -> Value:
    a = graph.operand(NUMBERS)
    fmod = 1 if a.dtype.kind == "f" else graph.dice.flag()
    return graph.add(name, a, graph.partner(a.shape, a.dtype, divisors(a)), fmod=fmod)


@step("Reciprocal")
def reciprocal(graph: Graph, name: str) -> Value:
    return graph.add(name, graph.operand(FLOATS), accuracy=rounded(np.reciprocal, 2.5))


@step("Pow")
def power(graph: Graph, name: str) -> Value:
    dice = graph.dice
    if dice.chance(0.3):
        shape, dtype, highest = dice.shape(dice.randint(0, 3)), dice.choice(INDICES), dice.choice([2, 3, 9, 30])
        reach = int((2**31 - 1) ** (1 / highest))
        base = graph.leaf(np.asarray(dice.numpy().integers(-reach, reach + 1, shape), dtype))
        exponents = dice.numpy().integers(0, highest + 1, dice.broadcastable(shape))
        return graph.add(name, base, graph.leaf(np.asarray(exponents, dice.choice([dtype, F32])), constant=0.5))
    base = graph.operand(FLOATS)
    if dice.chance(0.5):
        exponent = graph.constant(dice.choice([2, 2, 3, 1, 0, -1, -2, 0.5, -0.5, 1.5, 7]), base.dtype)
    elif dice.chance(0.3):
        exponent = graph.leaf(dice.mild(dice.choice(INDICES), dice.broadcastable(base.shape)))
    else:
        exponent = graph.partner(base.shape, base.dtype)
    # It may be exp2(b * log2(a)), and WGSL's logarithm has an absolute error near 1.
    accuracy = function(
        np.power,
        lambda y, a, b: 4 * ULP * np.abs(y * np.log(np.abs(y))),
        on_webgpu=lambda y, a, b: np.nan_to_num(4 * ULP * np.abs(y * b)),
    )
    return graph.add(name, base, exponent, accuracy=accuracy)


@step("Max Min Mean Sum")
def variadic(graph: Graph, name: str) -> Value:
    first = graph.operand(NUMBERS if name in ("Max", "Min") else FLOATS)
    others = [graph.partner(first.shape, first.dtype) for _ in range(graph.dice.choice([0, 1, 1, 1, 2, 3]))]
    operands = graph.dice.sample([first, *others], 1 + len(others))
    return graph.add(name, *operands, accuracy=exact if name in ("Max", "Min") else summed(len(operands)))

"""Constants, shapes, and operators that only give elements another shape."""

from math import prod

import numpy as np
from onnx import helper, numpy_helper

from accuracy import summed
from data import ALL, BOOL, F32, FLOATS, I64, INDICES
from graph import Graph, Value, step
from operators.movement import folded
from runtime import require


@step("Identity Size")
def plain(graph: Graph, name: str) -> Value:
    return graph.add(name, graph.operand())


@step("Shape")
def shape(graph: Graph, name: str) -> Value:
    dice = graph.dice
    given = dice.some(start=dice.randint(-5, 2), end=dice.choice([-1, 2, 9])) if graph.opset >= 15 else {}
    return graph.add(name, graph.operand(), **given)


@step("Dropout")
def dropout(graph: Graph, name: str) -> list[Value]:
    dice, x = graph.dice, graph.operand(FLOATS)
    if graph.opset < 12:
        return [graph.add(name, x, **dice.some(ratio=0.3))]
    operands = [x, graph.constant(0.3, F32), graph.constant(False, BOOL)][: dice.randint(1, 3)]
    return graph.add_several(name, operands, dice.randint(1, 2))


@step("Constant")
def constant(graph: Graph, name: str) -> Value:
    """In the forms other than a tensor, which any leaf may take."""
    require(graph.opset >= 12, "the opset has only tensors")
    dice = graph.dice
    dtype, rank = dice.choice([F32, I64]), dice.flag()
    value = graph.leaf(dice.hard(dtype, dice.shape(rank)), constant=1)
    graph.initializers = [other for other in graph.initializers if other is not value]
    graph.nodes = [node for node in graph.nodes if value.name not in node.output]
    attribute = ("value_float" if dtype == F32 else "value_int") + "s" * rank
    graph.nodes.append(helper.make_node(name, [], [value.name], **{attribute: value.array.tolist()}))
    return value


@step("ConstantOfShape")
def constant_of_shape(graph: Graph, name: str) -> Value:
    dice = graph.dice
    extents = graph.add("Shape", graph.operand()) if dice.flag() else graph.constant(dice.shape(dice.randint(1, 3)))
    return graph.add(name, extents, **dice.some(value=numpy_helper.from_array(dice.hard(dice.choice(ALL), (1,)))))


@step("Range")
def arithmetic_range(graph: Graph, name: str) -> Value:
    dice, dtype, count = graph.dice, graph.dice.choice([F32, *INDICES]), graph.dice.extent()
    if dtype == F32:
        start, delta = dice.choice([0, -2.5, 100]), dice.choice([1, 0.1, -0.75])
    else:
        start, delta = dice.choice([0, -7, 2**24 + 1, 2**31 - 999]), dice.choice([1, 3, -2])
    limit = start + delta * (count - 0.5 * (dtype == F32 or abs(delta) > 1))
    # ONNX Runtime adds the steps up one by one.
    accuracy = summed(count, lambda result: np.abs(result.value) + abs(start))
    return graph.add(name, *(graph.constant(bound, dtype) for bound in (start, limit, delta)), accuracy=accuracy)


@step("Reshape")
def reshape(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand()
    extents, left = [], prod(x.shape)
    for _ in range(dice.randint(0, 3)):
        extents.append(dice.choice([n for n in range(1, left + 1) if left % n == 0]))
        left //= extents[-1]
    extents = dice.sample([*extents, left], len(extents) + 1)
    extents = [0 if x.shape[at : at + 1] == (n,) and dice.flag() else n for at, n in enumerate(extents)]
    if dice.flag():
        extents[dice.randrange(len(extents))] = -1
    return graph.add(name, x, folded(graph, extents))


@step("Flatten")
def flatten(graph: Graph, name: str) -> Value:
    x = graph.operand()
    return graph.add(name, x, axis=graph.dice.randint(-x.rank * (graph.opset >= 11), x.rank))


@step("Squeeze")
def squeeze(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(suits=lambda shape: 1 in shape)
    ones = [graph.signed(axis, x.rank) for axis, extent in enumerate(x.shape) if extent == 1]
    operands, given = graph.listed(13, axes=dice.sample(ones, dice.randint(1, len(ones))) if dice.chance(0.7) else None)
    return graph.add(name, x, *operands, **given)


@step("Unsqueeze")
def unsqueeze(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand()
    rank = x.rank + dice.randint(1, 2)
    operands, given = graph.listed(13, axes=[graph.signed(at, rank) for at in dice.sample(range(rank), rank - x.rank)])
    return graph.add(name, x, *operands, **given)

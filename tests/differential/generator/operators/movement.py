"""Operators that move elements about, and compute nothing."""

from functools import partial
from itertools import pairwise

import numpy as np
from onnx import TensorProto

from accuracy import ULP, Result
from data import ALL, BOOL, FLOATS, I64, INDICES, Array, Shape
from graph import Graph, Value, step
from runtime import require

RANKS = (1, 2, 2, 3, 3, 4)
INT64_MAX = 2**63 - 1


@step("Transpose")
def transpose(graph: Graph, name: str) -> Value:
    x = graph.operand(ALL, (*RANKS, 5))
    return graph.add(name, x, **graph.dice.some(perm=graph.dice.sample(range(x.rank), x.rank)))


@step("Concat")
def concat(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(ALL, RANKS)
    axis, parts = dice.randrange(x.rank), [x]

    def resized(shape: Shape, extent: int) -> Shape:
        return (*shape[:axis], extent, *shape[axis + 1 :])

    for _ in range(dice.randint(0, 3)):
        alike = [y for y in graph.readable(None) if y.dtype == x.dtype and y.rank == x.rank]
        alike = [y for y in alike if resized(y.shape, 0) == resized(x.shape, 0)]
        if dice.chance(0.4):
            parts.append(dice.choice([x, *alike]))
        elif dice.chance(0.1):
            parts.append(graph.constant(np.zeros(resized(x.shape, 0)), x.dtype))
        else:
            parts.append(graph.fresh(x.dtype, resized(x.shape, dice.randint(1, 9))))
    return graph.add(name, *dice.sample(parts, len(parts)), axis=graph.signed(axis, x.rank))


@step("Split")
def split(graph: Graph, name: str) -> list[Value]:
    dice, x = graph.dice, graph.operand(ALL, RANKS)
    axis = dice.randrange(x.rank)
    whole = x.shape[axis]
    count = dice.randint(1, min(3, whole))
    if dice.flag():
        cuts = [0, *sorted(dice.sample(range(1, whole), count - 1)), whole]
        operands, given = graph.listed(13, split=[end - start for start, end in pairwise(cuts)])
    else:
        require(graph.opset >= 18 or whole % count == 0, "the parts are uneven")
        operands, given = [], {"num_outputs": count} if graph.opset >= 18 else {}
    return graph.add_several(name, [x, *operands], count, axis=graph.signed(axis, x.rank), **given)


def folded(graph: Graph, values: list[int]) -> Value:
    """A list that comes through a constant subgraph, as exporters write them. It need not fit an i32."""
    dice, plain = graph.dice, graph.constant(values)
    ways = [
        lambda: plain,
        lambda: graph.add("Cast", plain, to=TensorProto.INT64, may_be_wide=True),
        lambda: graph.add("Gather", plain, graph.constant(range(len(values))), may_be_wide=True),
        lambda: graph.add("Mul", plain, graph.constant(1), may_be_wide=True),
        lambda: graph.add("Reshape", plain, graph.constant([-1]), may_be_wide=True),
        lambda: graph.add("Where", graph.constant(True, BOOL), plain, graph.constant(0), may_be_wide=True),
        lambda: graph.add("Concat", plain, graph.constant([]), axis=0, may_be_wide=True),
    ]
    return dice.choice(ways)()


@step("Slice")
def cut(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(ALL, RANKS)
    axes, starts, ends = dice.axes(x.rank), [], []
    steps = [dice.choice([1, 1, 2, 3, -1, -1, -2, -5]) if graph.opset >= 10 else 1 for _ in axes]
    for axis, stride in zip(axes, steps, strict=True):
        extent = x.shape[axis]
        first, last = sorted((dice.randrange(extent), dice.randrange(extent)), reverse=stride < 0)
        end, sign = last + (1 if stride > 0 else -1), 1 if stride > 0 else -1
        starts.append(-sign * 1000 if dice.chance(0.15) else dice.signed(first, extent))
        is_open = not 0 <= end < extent or dice.chance(0.4)
        ends.append(sign * dice.choice([INT64_MAX, INT64_MAX, 1000]) if is_open else dice.signed(end, extent))
    if graph.opset < 10:
        return graph.add(name, x, starts=starts, ends=ends, axes=axes)
    signed = None if axes == list(range(x.rank)) else graph.constant([graph.signed(axis, x.rank) for axis in axes])
    strides = None if set(steps) == {1} else graph.constant(steps)
    return graph.add(name, x, graph.constant(starts), folded(graph, ends), signed, strides)


@step("Expand")
def expand(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand()
    shape = [dice.extent() if extent == 1 else dice.choice([1, extent]) for extent in (1,) * dice.flag() + x.shape]
    return graph.add(name, x, folded(graph, shape or [1]))


@step("Tile")
def tile(graph: Graph, name: str) -> Value:
    x = graph.operand(ALL, RANKS)
    return graph.add(name, x, graph.constant([graph.dice.randint(1, 3) for _ in x.shape]))


@step("Pad")
def pad(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(ALL if graph.opset >= 11 else FLOATS, RANKS)
    mode = dice.choice(["constant", "constant", "edge", "reflect"] + ["wrap"] * 2 * (graph.opset >= 19))
    axes = dice.axes(x.rank) if graph.opset >= 18 and dice.flag() else None
    extents = [x.shape[axis] for axis in axes or range(x.rank)] * 2
    # ONNX does not say whether an axis is cropped before it is reflected or wrapped, nor how to do that twice over.
    least = -1 if mode == "constant" else 0
    pads = [dice.randint(least * (n > 2), 3 if mode in ("constant", "edge") else min(3, n - 1)) for n in extents]
    if graph.opset < 11:
        return graph.add(name, x, mode=mode, pads=pads, **dice.some(value=dice.choice([1.5, -np.inf])))
    value = graph.fresh(x.dtype, (), constant=1) if mode == "constant" and dice.chance(0.7) else None
    signed = graph.constant([dice.signed(axis, x.rank) for axis in axes]) if axes else None
    return graph.add(name, x, graph.constant(pads), value, signed, mode=mode)


def indices(graph: Graph, shape: Shape, extents: int | Shape) -> Value:
    """`extents` is one for them all, or one for each place along the last axis."""
    dice, bounds = graph.dice, np.asarray(extents)
    drawn = dice.numpy().integers(-bounds * (graph.opset >= 11), bounds, shape)
    return graph.leaf(np.asarray(drawn, dice.choice(INDICES) if bounds.ndim == 0 else I64), constant=0.5)


@step("Gather")
def gather(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(ALL, RANKS)
    axis = dice.randrange(x.rank)
    chosen = indices(graph, dice.shape(dice.randint(0, 2)), x.shape[axis])
    return graph.add(name, x, chosen, axis=dice.signed(axis, x.rank))


@step("GatherElements")
def gather_elements(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(ALL, RANKS)
    axis = dice.randrange(x.rank)
    shape = tuple(dice.extent() if at == axis else dice.choice([n, dice.randint(1, n)]) for at, n in enumerate(x.shape))
    return graph.add(name, x, indices(graph, shape, x.shape[axis]), axis=dice.signed(axis, x.rank))


@step("GatherND")
def gather_nd(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(ALL, RANKS)
    batch = dice.randrange(x.rank) if graph.opset >= 12 else 0
    depth = dice.randint(1, x.rank - batch)
    chosen = indices(graph, (*x.shape[:batch], *dice.shape(dice.randint(0, 2)), depth), x.shape[batch:][:depth])
    return graph.add(name, x, chosen, **({"batch_dims": batch} if batch else {}))


def scatter(graph: Graph, name: str, x: Value, chosen: Value, shape: Shape, **given: int) -> Value:
    """Of several updates to one element, ONNX Runtime keeps the last. Its extremes drop a NaN."""
    is_number = x.dtype in FLOATS + INDICES and x.lies_in(np.isfinite)
    reduction = graph.dice.choice(["none", "add", "max", "min"]) if is_number and graph.opset >= 18 else "none"
    if reduction == "none":
        return graph.add(name, x, chosen, graph.fresh(x.dtype, shape), **given)
    updates, terms = graph.leaf(graph.dice.mild(x.dtype, shape)), chosen.array.size + 1
    return graph.add(name, x, chosen, updates, accuracy=partial(of_updates, terms), reduction=reduction, **given)


def of_updates(terms: int, result: Result) -> Array:
    return np.asarray(ULP * terms * (np.abs(result.operands[0]) + np.abs(result.operands[2]).max() * terms))


@step("ScatterElements")
def scatter_elements(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(ALL, RANKS)
    axis = dice.randrange(x.rank)
    shape = tuple(dice.extent() if at == axis else dice.choice([n, dice.randint(1, n)]) for at, n in enumerate(x.shape))
    return scatter(graph, name, x, indices(graph, shape, x.shape[axis]), shape, axis=dice.signed(axis, x.rank))


@step("ScatterND")
def scatter_nd(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(ALL, RANKS)
    depth, outer = dice.randint(1, x.rank), dice.shape(dice.randint(1, 2))
    return scatter(graph, name, x, indices(graph, (*outer, depth), x.shape[:depth]), outer + x.shape[depth:])


@step("DepthToSpace SpaceToDepth")
def blocks(graph: Graph, name: str) -> Value:
    dice, side = graph.dice, graph.dice.choice([2, 2, 3])
    if name == "SpaceToDepth":
        x = graph.operand(ALL, (4,), suits=lambda shape: shape[2] % side == shape[3] % side == 0)
        return graph.add(name, x, blocksize=side)
    x = graph.operand(ALL, (4,), suits=lambda shape: shape[1] % side**2 == 0)
    return graph.add(
        name, x, blocksize=side, **(dice.some(mode=dice.choice(["DCR", "CRD"])) if graph.opset >= 11 else {})
    )


@step("Trilu")
def triangle(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(ALL, (2, 2, 3, 4))
    diagonal = graph.constant(dice.choice([-100, -2, -1, 0, 1, 3, 100])) if dice.chance(0.7) else None
    return graph.add(name, x, diagonal, **dice.some(upper=dice.flag()))

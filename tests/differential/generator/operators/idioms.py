"""Chains of operators that models have, and that chance would seldom put together."""

import numpy as np

from accuracy import rounded, summed
from data import BOOL, F32, FLOATS
from graph import Graph, Value, step
from operators.arithmetic import QUOTIENT, product
from operators.reductions import softmax


@step("masked_softmax")
def masked_softmax(graph: Graph, _: str) -> Value:
    """As PyTorch exports attention: a row that is wholly masked is NaN, and then zeros."""
    dice = graph.dice
    rows, columns, dtype = dice.extent(), dice.extent(), dice.choice(FLOATS)
    scores = graph.leaf(dice.mild(dtype, (dice.randint(1, 3), rows, columns)), constant=0)
    lowest, is_kept = np.finfo(dtype).min, dice.numpy().random((rows, columns)) < dice.choice([0.2, 0.7])
    blocked = dice.choice([-np.inf, lowest])
    masks = [
        lambda: graph.add(
            "Where", graph.leaf(is_kept.astype(BOOL), 0.5), graph.constant(0, dtype), graph.constant(blocked, dtype)
        ),
        lambda: graph.add("Trilu", graph.constant(np.full(is_kept.shape, blocked), dtype), graph.constant(dice.flag())),
        lambda: graph.add(
            "Mul", graph.leaf((~is_kept).astype(dtype), 0.5), graph.constant(lowest, dtype), accuracy=product
        ),
    ]
    masked = graph.add("Add", scores, dice.choice(masks)(), accuracy=rounded(np.add))
    shares = softmax(graph, "Softmax", masked, axis=2)
    if dice.chance(0.7):
        shares = graph.add("Where", graph.add("IsNaN", shares), graph.constant(0, dtype), shares)
    if dice.flag():
        return graph.add("MatMul", shares, graph.weight(dtype, (columns, dice.extent())), accuracy=summed(columns))
    return shares


@step("whole_quotient")
def whole_quotient(graph: Graph, _: str) -> Value:
    """A product with the divisor's reciprocal would fall just short."""
    dice = graph.dice
    shape = dice.shape(dice.randint(1, 3))
    divisors = dice.numpy().choice([41, 47, 49, 55, 61, 3, 2.0**-130], dice.broadcastable(shape))
    dividends = graph.leaf((dice.numpy().integers(-9, 10, shape) * divisors).astype(F32), constant=0)
    quotient = graph.add("Div", dividends, graph.leaf(np.asarray(divisors, F32), 0.5), accuracy=QUOTIENT)
    return graph.add(dice.choice(["Floor", "Ceil"]), quotient)


@step("share_of_peak")
def share_of_peak(graph: Graph, _: str) -> Value:
    """x / max(x) == 1 finds each row's largest."""
    x = graph.leaf(np.abs(graph.dice.mild(F32, graph.dice.shape(2))), constant=0)
    operands, given = graph.listed(18, axes=[graph.dice.flag()])
    share = graph.add("Div", x, graph.add("ReduceMax", x, *operands, **given), accuracy=QUOTIENT)
    return graph.add("Equal", share, graph.constant(1, F32))

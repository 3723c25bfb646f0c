"""Matrix products and Einsum."""

from math import prod

import numpy as np

from accuracy import Result, finite, summed
from data import FLOATS, INDICES, Array
from graph import Graph, Value, step


@step("MatMul")
def matmul(graph: Graph, name: str) -> Value:
    dice, x = graph.dice, graph.operand(FLOATS + INDICES, (1, 2, 2, 3, 3, 4))
    is_left = dice.chance(0.75)
    inner = x.shape[-1] if is_left or x.rank == 1 else x.shape[-2]
    batch = dice.broadcastable(x.shape[:-2]) if x.rank > 2 else (dice.randint(1, 3),) * dice.flag()
    matrix = (inner, dice.extent()) if is_left else (dice.extent(), inner)
    other = graph.weight(x.dtype, (inner,) if dice.chance(0.15) else batch + matrix)
    return graph.add(name, *((x, other) if is_left else (other, x)), accuracy=summed(inner))


@step("Gemm")
def gemm(graph: Graph, name: str) -> Value:
    dice, a = graph.dice, graph.operand(FLOATS, (2,))
    given = dice.some(
        transA=dice.flag(), transB=dice.flag(), alpha=dice.choice([0.5, -1.3]), beta=dice.choice([0.3, -2.0])
    )
    (rows, inner), columns = a.shape[:: -1 if given.get("transA") else 1], dice.extent()
    b = graph.weight(a.dtype, (columns, inner) if given.get("transB") else (inner, columns))
    bias = graph.partner((rows, columns), a.dtype) if dice.chance(0.7) else None

    def magnitudes(result: Result) -> Array:
        left, right, *rest = (np.abs(finite(x)) for x in result.operands)
        product = (left.T if given.get("transA") else left) @ (right.T if given.get("transB") else right)
        return np.asarray(1.3 * product + 2 * sum(rest))

    return graph.add(name, a, b, bias, accuracy=summed(inner, magnitudes), **given)


EQUATIONS = [
    "i,i", "i,j->ij", "i->", "ij->ji", "ji", "ij->j", "ii->i", "ii", "ij,jk", "ij,kj->ik", "ij,ij->i", "ij, j -> i",
    "kj,ji", "Bi,ia", "ij,jk,kl->il", "bij,bjk->bik", "bii->bi", "ijk,ikl->lj", "...ij,...jk->...ik", "...i,...i",
    "i...->...", "...ij->...ji", "bhqd,bhkd->bhqk", "bchw,co->bohw",
]  # fmt: skip


@step("Einsum")
def einsum(graph: Graph, name: str) -> Value:
    dice, equation = graph.dice, graph.dice.choice(EQUATIONS)
    terms = equation.replace(" ", "").split("->")[0].replace("...", "YZ"[: dice.randint(0, 2)]).split(",")

    def suits(shape: tuple[int, ...]) -> bool:
        return len(set(zip(terms[0], shape, strict=True))) == len(set(terms[0]))

    # With an infinity, the result would depend on the order of the products and the sums.
    first = graph.operand(FLOATS + INDICES, (len(terms[0]),), lambda x: np.abs(x) < 1e15, suits)
    extents = {letter: dice.extent() for letter in "".join(terms)} | dict(zip(terms[0], first.shape, strict=True))
    others = [graph.leaf(dice.mild(first.dtype, tuple(map(extents.__getitem__, term))), 0.5) for term in terms[1:]]

    def accuracy(result: Result) -> Array:
        return summed(prod(extents.values()) // result.value.size)(result)

    return graph.add(name, first, *others, equation=equation, accuracy=accuracy)

"""If, with a constant condition."""

from dataclasses import replace

import onnx
from onnx import helper

from data import BOOL
from graph import STEPS, Graph, Value, step, take_step


@step("If")
def branch(graph: Graph, name: str) -> list[Value]:
    dice = graph.dice
    if dice.flag():
        condition = graph.constant([dice.flag()] if dice.flag() else dice.flag(), BOOL)
    else:
        # As exporters write a test of a shape.
        size = graph.add("Size", graph.operand())
        condition = graph.add("Equal", size, graph.constant(size.array + dice.flag()))

    taken = within(graph)
    results = take_step(taken, name if dice.chance(0.3) else dice.choice(sorted(STEPS)))
    graph.count = taken.count
    other = within(graph)
    decoys = [other.add("Identity", other.fresh(value.dtype, value.shape, constant=0.7)) for value in results]
    graph.count = other.count

    sides = [subgraph(taken, results), subgraph(other, decoys)][:: 1 if condition.array.all() else -1]
    outputs = [replace(value, name=graph.name("t")) for value in results]
    names = [value.name for value in outputs]
    graph.nodes.append(helper.make_node(name, [condition.name], names, then_branch=sides[0], else_branch=sides[1]))
    return outputs


def within(graph: Graph) -> Graph:
    """It reads the outer results, and its new inputs are the model's."""
    return replace(graph, nodes=[], initializers=[], results=[*graph.results])


def subgraph(graph: Graph, results: list[Value]) -> onnx.GraphProto:
    initializers = [value.tensor() for value in graph.initializers]
    return helper.make_graph(graph.nodes, "branch", [], [value.port() for value in results], initializers)

"""Writes a random model for each seed, with its inputs, ONNX Runtime's outputs, and each element's tolerance."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

import noise
from data import Dice
from graph import STEPS, Graph, Value, take_step
from runtime import Rejected, load, model_of, require

OPSETS = [9, 10, 11, 12, 13, 14, 16, 17, 18, 18, 19, 20, 20, 21, 22, 23, 24]
MOST_NODES = 6

for family in sorted(Path(__file__).with_name("operators").glob("[a-z]*.py")):
    import_module(f"operators.{family.stem}")
NAMES = sorted(STEPS)


def random_graph(seed: int) -> Graph:
    """Each seed features a step, in turn, so that any run of as many seeds as there are steps has them all."""
    dice, featured = Dice(seed), NAMES[seed % len(NAMES)]
    for _ in range(1000):
        try:
            return around(featured, Graph(dice, dice.choice(OPSETS)))
        except Rejected as rejection:
            cause = rejection
    raise RuntimeError(f"seed {seed} makes no {featured}: {cause}")


def around(featured: str, graph: Graph) -> Graph:
    dice = graph.dice
    if dice.chance(0.25):
        # The same choices twice, where they can be: on inputs, and then on constants.
        state = dice.getstate()
        graph = extended(graph, featured, is_folding=False)
        dice.setstate(state)
        return extended(graph, featured, is_folding=True)
    count = dice.randint(1, MOST_NODES)
    graph = filled(graph, dice.randrange(count))
    return filled(extended(graph, featured, is_folding=dice.chance(0.1)), count)


def filled(graph: Graph, count: int) -> Graph:
    while size(graph) < count:
        try:
            longer = extended(graph, graph.dice.choice(NAMES), is_folding=graph.dice.chance(0.15))
        except Rejected:
            continue
        # Mostly chains, since those are what is fused.
        read = {name for node in longer.nodes[len(graph.nodes) :] for name in node.input}
        if not graph.results or any(value.name in read for value in graph.results) or graph.dice.chance(0.1):
            graph = longer
    return graph


def extended(graph: Graph, name: str, is_folding: bool) -> Graph:
    """A copy, so that a rejected step leaves nothing behind."""
    copy = replace(graph, nodes=[*graph.nodes], initializers=[*graph.initializers], is_folding=is_folding)
    copy.leaves, copy.results = [*graph.leaves], [*graph.results]
    results = take_step(copy, name)
    require(any(np.isfinite(noise.tolerance(value.runs, "cpu")).any() for value in results), "all is unstable")
    require(size(copy) <= MOST_NODES, "it has too many nodes")
    return copy


def size(graph: Graph) -> int:
    return sum(node.op_type != "Constant" for node in graph.nodes)


def walk(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from walk(attribute.g)


def finished(graph: Graph) -> tuple[onnx.ModelProto, list[Value]]:
    """The outputs are the results that nothing reads, and now and then another."""
    inputs = [leaf.port() for leaf in graph.leaves if not leaf.is_constant]
    whole = helper.make_graph(graph.nodes, "case", inputs, [], [value.tensor() for value in graph.initializers])
    read = {name for node in walk(whole) for name in node.input}
    outputs = [value for value in graph.results if value.name not in read or graph.dice.chance(0.15)]
    whole.output.extend(value.port() for value in outputs)
    return model_of(whole, graph.opset), outputs


def lines(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        plain = [each for each in node.attribute if not each.HasField("g")]
        arguments = [*node.input, *map(helper.printable_attribute, plain)]
        if node.op_type != "Constant" or node.attribute[0].name != "value":
            yield f"{', '.join(node.output)} = {node.op_type}({', '.join(map(str, arguments))})"
        for branch in (each for each in node.attribute if each.HasField("g")):
            yield f"  {branch.name} gives {', '.join(port.name for port in branch.g.output)}"
            yield from (f"    {line}" for line in lines(branch.g))


def write(seed: int, folder: Path) -> None:
    graph = random_graph(seed)
    model, outputs = finished(graph)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    for value in graph.leaves + outputs:
        np.save(folder / f"{value.name}.npy", value.array.astype(value.dtype))
    for value in outputs:
        for device in noise.DEVICES:
            np.save(folder / f"{value.name}.{device}.npy", noise.tolerance(value.runs, device))

    def described(values: list[Value]) -> list[dict[str, object]]:
        return [{"name": value.name, "dtype": value.dtype.name, "shape": value.shape} for value in values]

    case = {
        "text": "\n".join([f"opset {graph.opset}", *lines(model.graph)]),
        "operators": sorted({node.op_type for node in walk(model.graph)}),
        "inputs": described([leaf for leaf in graph.leaves if not leaf.is_constant]),
        "constants": described([leaf for leaf in graph.leaves if leaf.is_constant]),
        "outputs": described(outputs),
    }
    (folder / "case.json").write_text(json.dumps(case))


def validate(seeds: range) -> None:
    """Puts ONNX Runtime in Stormdrop's place, on the whole model and with all its optimisations."""
    ran = alarms = 0
    for seed in seeds:
        graph = random_graph(seed)
        model, outputs = finished(graph)
        onnx.checker.check_model(model)
        inputs = [leaf.array.astype(leaf.dtype) for leaf in graph.leaves if not leaf.is_constant]
        operators = {node.op_type for node in walk(model.graph)}
        # It drops NaNs in these, and its optimiser can crash on an If.
        if operators & {"ReduceMax", "ReduceMin"} and any(
            np.isnan(x.array).any() for x in graph.leaves + graph.results
        ):
            continue
        try:
            found = load(model, optimised="If" not in operators)(inputs)
        except Rejected:
            continue
        ran += 1
        for value, array in zip(outputs, found, strict=True):
            is_wrong = noise.distance(array, value.array) > noise.tolerance(value.runs, "cpu")
            if is_wrong.any():
                alarms += 1
                print(f"seed {seed}: {value.name} has {array[is_wrong][0]} for {value.array[is_wrong][0]}")
                print(*(f"  {line}" for line in lines(model.graph)), sep="\n")
                break
    print(f"{alarms} alarms in the {ran} graphs that ONNX Runtime could run whole")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--step", type=int, default=1)
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("--out", type=Path, help="receives a folder for each seed")
    job.add_argument("--validate", action="store_true", help="looks for false alarms, with optimised ONNX Runtime")
    arguments = parser.parse_args()
    seeds = range(arguments.start, arguments.stop, arguments.step)
    # Infinities and NaNs are the point.
    np.seterr(all="ignore")
    if arguments.validate:
        validate(seeds)
    else:
        for seed in seeds:
            write(seed, arguments.out / str(seed))


if __name__ == "__main__":
    main()

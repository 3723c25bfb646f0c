"""A graph that is evaluated as it grows, so that each node can be chosen to suit its operands' values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import noise
from accuracy import Accuracy, Result, exact
from data import ALL, F16, F32, I32, I64, INDICES, Array, Dice, Shape, Type, limits
from runtime import Rejected, load_node, require

MOST_ELEMENTS = 12_000
# Which elements an operator is defined on.
Domain = Callable[[Array], Any]


@dataclass(eq=False)
class Value:
    name: str
    dtype: Type
    # See noise.py. float16 is held as float32, as Stormdrop computes it, and int32 as int64, so that overflow shows.
    runs: Array
    is_constant: bool

    @property
    def array(self) -> Array:
        return np.asarray(self.runs[0])

    @property
    def shape(self) -> Shape:
        return self.runs.shape[1:]

    @property
    def rank(self) -> int:
        return len(self.shape)

    def port(self) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(self.name, helper.np_dtype_to_tensor_dtype(self.dtype), self.shape)

    def tensor(self) -> onnx.TensorProto:
        return numpy_helper.from_array(self.array.astype(self.dtype), self.name)

    def lies_in(self, domain: Domain | None) -> bool:
        # On WebGPU a NaN is wild already, and what follows from it is left out.
        runs = self.runs[noise.UP_TO_CPU] if self.dtype.kind == "f" else self.runs
        return domain is None or bool(np.all(domain(runs)))


@dataclass
class Graph:
    dice: Dice
    opset: int
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    initializers: list[Value] = field(default_factory=list)
    # The inputs and the constants, of subgraphs too.
    leaves: list[Value] = field(default_factory=list)
    # What later operators may read.
    results: list[Value] = field(default_factory=list)
    # While this holds, every operand is a constant.
    is_folding: bool = False
    count: int = 0

    def name(self, letter: str) -> str:
        self.count += 1
        return f"{letter}{self.count}"

    def leaf(self, array: Array, constant: float = 0.3) -> Value:
        """An input, or with that probability a constant."""
        is_constant, is_node = self.dice.chance(constant) or self.is_folding, self.dice.chance(0.3)
        runs = np.repeat(widened(array)[None], noise.RUNS, axis=0)
        value = Value(self.name("c" if is_constant else "x"), array.dtype, runs, is_constant)
        self.disturb(value, lambda _: np.zeros(()))
        self.leaves.append(value)
        if is_constant and is_node:
            self.nodes.append(helper.make_node("Constant", [], [value.name], value=value.tensor()))
        elif is_constant:
            self.initializers.append(value)
        return value

    def constant(self, values: Any, dtype: Type = I64) -> Value:
        return self.leaf(np.asarray(values, dtype), constant=1)

    def fresh(self, dtype: Type, shape: Shape, domain: Domain | None = None, constant: float = 0.3) -> Value:
        array = self.dice.hard(dtype, shape)
        return self.leaf(np.where(domain(widened(array)), array, dtype.type(1)) if domain else array, constant)

    def weight(self, dtype: Type, shape: Shape) -> Value:
        """Finite, since a product of padding and an infinity is not defined."""
        if self.dice.chance(0.2):
            return self.fresh(dtype, shape, np.isfinite, constant=0.7)
        return self.leaf(self.dice.mild(dtype, shape), constant=0.7)

    def operand(
        self,
        types: Sequence[Type] = ALL,
        ranks: Sequence[int] = (0, 1, 1, 2, 2, 2, 3, 3, 4),
        domain: Domain | None = None,
        suits: Callable[[Shape], object] = lambda _: True,
    ) -> Value:
        """Usually the latest result that will do, and otherwise a new input."""
        for value in reversed(self.readable(domain)):
            if value.dtype in types and value.rank in ranks and suits(value.shape) and self.dice.chance(0.9):
                return value
        while not suits(shape := self.dice.shape(self.dice.choice(ranks))):
            pass
        return self.fresh(self.dice.choice(types), shape, domain, constant=0)

    def partner(self, shape: Shape, dtype: Type, domain: Domain | None = None) -> Value:
        """An operand that broadcasts to the shape."""
        for value in self.readable(domain) + [leaf for leaf in self.leaves if not leaf.is_constant]:
            fits = value.rank <= len(shape) and all(
                own in (1, extent) for own, extent in zip(value.shape[::-1], shape[::-1], strict=False)
            )
            is_allowed = value.is_constant or not self.is_folding
            if fits and is_allowed and value.dtype == dtype and value.lies_in(domain) and self.dice.chance(0.25):
                return value
        return self.fresh(dtype, self.dice.broadcastable(shape), domain, constant=0.4)

    def readable(self, domain: Domain | None) -> list[Value]:
        return [value for value in self.results if (value.is_constant or not self.is_folding) and value.lies_in(domain)]

    def listed(self, since: int, **lists: list[int] | None) -> tuple[list[Value], dict[str, Any]]:
        """Lists that are operands from an opset on, and attributes before it."""
        given = {name: values for name, values in lists.items() if values is not None}
        return ([self.constant(values) for values in given.values()], {}) if self.opset >= since else ([], given)

    def signed(self, axis: int, rank: int) -> int:
        return self.dice.signed(axis, rank) if self.opset >= 11 else axis

    def add(self, operator: str, *operands: Value | None, **options: Any) -> Value:
        return self.add_several(operator, operands, 1, **options)[0]

    def add_several(
        self,
        operator: str,
        operands: Sequence[Value | None],
        outputs: int,
        accuracy: Accuracy = exact,
        oracle: Callable[..., Any] | None = None,
        may_be_wide: bool = False,
        **attributes: Any,
    ) -> list[Value]:
        """An `oracle` replaces ONNX Runtime's kernel. With `may_be_wide`, an int64 need not fit an i32."""
        names = [operand.name if operand else "" for operand in operands]
        while names and not names[-1]:
            names.pop()
        node = helper.make_node(operator, names, [self.name("t") for _ in range(outputs)], **attributes)
        given = [operand for operand in operands if operand]
        types = self.output_types(node, given)
        if oracle:
            run: Any = lambda arrays: [np.asarray(oracle(*arrays))]  # noqa: E731
        else:
            run = load_node(node, [operand.array for operand in given], self.opset)
        first = run([operand.array for operand in given])
        require(all(0 < array.size <= MOST_ELEMENTS and array.ndim <= 6 for array in first), "too small or large")
        others = [run([operand.runs[at] for operand in given]) for at in range(1, noise.RUNS)]

        is_constant = operator in ("Shape", "Size") or all(operand.is_constant for operand in given)
        doubles = [x.array.astype(float) if x.dtype.kind == "f" else x.array for x in given]
        values = []
        for name, dtype, runs in zip(node.output, types, zip(first, *others, strict=True), strict=True):
            values.append(value := Value(name, dtype, widened(np.stack(runs)), is_constant))
            self.disturb(value, lambda device: accuracy(Result(first[0].astype(float), doubles, run, device)))
            if dtype in INDICES and not may_be_wide:
                within = value.runs.clip(*limits(I32))
                require(np.array_equal(within[noise.UP_TO_CPU], value.runs[noise.UP_TO_CPU]), "it overflows")
                value.runs = within
        self.nodes.append(node)
        return values

    def output_types(self, node: onnx.NodeProto, operands: list[Value]) -> list[Type]:
        """Rejects an operator, a type or an attribute that the opset lacks."""
        try:
            schema = onnx.defs.get_schema(node.op_type, self.opset)
            require(not schema.deprecated, "it is deprecated")
            types = {operand.name: operand.port().type for operand in operands}
            inferred = onnx.shape_inference.infer_node_outputs(schema, node, types)
        except (onnx.defs.SchemaError, onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            raise Rejected(str(error)) from error
        # An operator that is defined as a function may infer nothing.
        elements = [inferred.get(name, types[operands[0].name]).tensor_type.elem_type for name in node.output]
        return [helper.tensor_dtype_to_np_dtype(element) for element in elements]

    def disturb(self, value: Value, allowance: Callable[[str], Array]) -> None:
        if value.dtype.kind == "f":
            for device, own in noise.DEVICES.items():
                runs, rng = value.runs[own], self.dice.numpy()
                value.runs[own] = noise.disturb(runs, allowance(device), value.dtype, device, rng)
            value.runs[0] = value.array.astype(value.dtype)


def widened(array: Array) -> Array:
    return array.astype(F32 if array.dtype == F16 else I64 if array.dtype == I32 else array.dtype)


# Adds an operator of this name, with whatever makes its operands, and gives its results.
Step = Callable[[Graph, str], Value | list[Value]]
STEPS: dict[str, Step] = {}


def step(names: str) -> Callable[[Step], Step]:
    def register(function: Step) -> Step:
        STEPS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def take_step(graph: Graph, name: str) -> list[Value]:
    made = STEPS[name](graph, name)
    values = made if isinstance(made, list) else [made]
    graph.results += values
    return values

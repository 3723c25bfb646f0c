"""An export, as a function of arrays."""

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import InputError
from ._library import Library
from ._manifest import Array, Manifest, Shape, as_numpy, check_shape, is_tensor
from ._memory import Cuda, Host
from ._result import Result

MEMORIES: dict[str, type[Host] | type[Cuda]] = {"cpu": Host, "cuda": Cuda}


class Kernel:
    """Call it with its inputs, in order or by name. It gives its outputs by name, as PyTorch's tensors if it got any.

    Several threads may share one, and then take turns.
    """

    def __init__(self, folder: Path, weights: Mapping[str, Any]) -> None:
        manifest = Manifest(folder)
        if (target := manifest.fields["target"]) not in MEMORIES:
            raise InputError(f'{folder} is for {target}: run it with `stormdrop run`, or tune with device="cpu"')
        self.manifest = manifest.fields
        self.inputs = [tensor.name for tensor in manifest.inputs]
        self.outputs = [tensor.name for tensor in manifest.outputs]
        self._manifest, self._memory = manifest, MEMORIES[target]()
        self._plan = lru_cache(1024)(partial(_plan, manifest))

        wanted = [] if manifest.fields.get("carriesWeights") else manifest.weights
        _check_names("weights", [tensor.name for tensor in wanted], weights)
        taken = [self._memory.take(tensor, weights[tensor.name]) for tensor in wanted]
        for tensor, (shape, _) in zip(wanted, taken, strict=True):
            check_shape(tensor, shape, {})
        addresses = [address for _, (_, address) in taken]
        self._library = Library(self._memory.library(folder, manifest), folder, manifest, addresses)

    def __call__(self, /, *in_order: Any, **by_name: Any) -> dict[str, Any]:
        return self.run(named(self.inputs, in_order, by_name) if in_order else by_name)

    def run(self, inputs: Mapping[str, Any], sizes: Mapping[str, int] | None = None) -> dict[str, Any]:
        """`sizes` gives the lengths of any ranged sizes that the inputs' shapes leave open."""
        _check_names("inputs", self.inputs, inputs)
        memory, tensors, as_tensors = self._memory, self._manifest.outputs, False
        # Holding the arrays keeps any copies alive for the run.
        shapes, held, given = [], [], []
        for tensor in self._manifest.inputs:
            value = inputs[tensor.name]
            shape, (array, address) = memory.take(tensor, value)
            as_tensors = as_tensors or (type(value) is not np.ndarray and is_tensor(value))
            shapes.append(shape)
            held.append(array)
            given.append(address)
        lengths, wanted = self._plan(tuple(shapes), tuple(sizes.items()) if sizes else ())
        outputs = list(map(memory.empty, tensors, wanted))
        self._library.run(given, [address for _, address in outputs], lengths)
        return {tensor.name: memory.give(tensor, outputs[at][0], as_tensors) for at, tensor in enumerate(tensors)}

    def reset(self) -> None:
        """Empties its state, such as a decoder's cache."""
        self._library.reset()


def load(export: Result | str | os.PathLike[str], weights: Mapping[str, Any] | None = None) -> Kernel:
    """Compiles a CPU or CUDA export, given its result or its directory. A workload also needs its `weights`."""
    return Kernel(export.out if isinstance(export, Result) else Path(export), weights or {})


def named(names: list[str], in_order: Sequence[Any], by_name: Mapping[str, Any]) -> dict[str, Any]:
    given = dict(zip(names, in_order, strict=False), **by_name)
    if len(given) < len(in_order) + len(by_name):
        raise TypeError(f"the inputs are {names}, so there are too many, or one is given twice")
    return given


def as_arrays(inputs: Any, names: list[str]) -> dict[str, Array]:
    """They are given by name, in order, or as one alone."""
    if not isinstance(inputs, Mapping):
        inputs = named(names, inputs if isinstance(inputs, tuple | list) else [inputs], {})
    return {name: as_numpy(value) for name, value in inputs.items()}


def _check_names(role: str, names: list[str], given: Mapping[str, Any]) -> None:
    if given.keys() != set(names):
        raise TypeError(f"the {role} must be {names}, and not {list(given)}")


def _plan(
    manifest: Manifest, shapes: tuple[Shape, ...], sizes: tuple[tuple[str, int], ...]
) -> tuple[dict[str, int], list[Shape]]:
    """The lengths of a run, and the shapes of its outputs."""
    lengths = manifest.lengths(shapes, dict(sizes))
    return lengths, [tensor.shape(lengths) for tensor in manifest.outputs]

"""An export, as a function of arrays."""

import os
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from ._errors import InputError
from ._library import Library
from ._manifest import Array, Manifest, Shape, Tensor, as_numpy, check_shape, is_tensor
from ._result import Result


class Kernel:
    """Call it with its inputs, in order or by name. It gives its outputs by name, as PyTorch's tensors if it got any.

    Several threads may share one, and then take turns.
    """

    def __init__(self, folder: Path, weights: Mapping[str, Any]) -> None:
        manifest = Manifest(folder)
        if (target := manifest.fields["target"]) != "cpu":
            raise InputError(f'{folder} is for {target}: run it with `stormdrop run`, or tune with device="cpu"')
        wanted = [] if manifest.fields.get("carriesWeights") else manifest.weights
        arrays = _checked("weights", wanted, weights)
        for tensor, array in zip(wanted, arrays, strict=True):
            check_shape(tensor, array.shape, {})
        self.manifest = manifest.fields
        self.inputs = [tensor.name for tensor in manifest.inputs]
        self.outputs = [tensor.name for tensor in manifest.outputs]
        self._tensors, self._library = manifest.inputs, Library(folder, manifest, arrays)
        self._plan = lru_cache(1024)(partial(_plan, manifest))

    def __call__(self, /, *in_order: Any, **by_name: Any) -> dict[str, Any]:
        return self.run(named(self.inputs, in_order, by_name) if in_order else by_name)

    def run(self, inputs: Mapping[str, Any], sizes: Mapping[str, int] | None = None) -> dict[str, Any]:
        """`sizes` gives the lengths of any ranged sizes that the inputs' shapes leave open."""
        gives_tensors = False
        for name, value in inputs.items():
            if is_tensor(value):
                gives_tensors = True
                if not value.is_cpu:
                    raise InputError(f"`{name}` is on {value.device}, and this kernel is for the CPU")
        arrays = _checked("inputs", self._tensors, inputs)
        plan = self._plan(tuple([array.shape for array in arrays]), tuple(sizes.items()) if sizes else ())
        outputs = self._library.run(arrays, *plan)
        return dict(
            zip(self.outputs, map(sys.modules["torch"].from_numpy, outputs) if gives_tensors else outputs, strict=True)
        )

    def reset(self) -> None:
        """Empties its state, such as a decoder's cache."""
        self._library.reset()


def load(export: Result | str | os.PathLike[str], weights: Mapping[str, Any] | None = None) -> Kernel:
    """Compiles a CPU export, given its result or its directory. A workload also needs its `weights`."""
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


def _checked(role: str, tensors: list[Tensor], given: Mapping[str, Any]) -> list[Array]:
    arrays = [tensor.checked(given[tensor.name]) for tensor in tensors if tensor.name in given]
    if not len(arrays) == len(tensors) == len(given):
        raise TypeError(f"the {role} must be {[tensor.name for tensor in tensors]}, and not {list(given)}")
    return arrays


def _plan(
    manifest: Manifest, shapes: tuple[Shape, ...], sizes: tuple[tuple[str, int], ...]
) -> tuple[dict[str, int], list[Shape]]:
    """The lengths of a run, and the shapes of its outputs."""
    lengths = manifest.lengths(shapes, dict(sizes))
    return lengths, [tensor.shape(lengths) for tensor in manifest.outputs]

"""What an export says of its tensors, and the checks that hold arrays to that."""

import bisect
import json
import operator
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

FORMAT = 3
Array = NDArray[Any]
Shape = tuple[int, ...]

TYPES = {
    "f32": "float32",
    "f16": "float16",
    "i32": "int32",
    "u32": "uint32",
    "i16": "int16",
    "i8": "int8",
    "u8": "uint8",
    "i4": "int8",
    "u4": "uint8",
    "bool": "bool",
}
FOUR_BITS = {"i4": (-8, 7), "u4": (0, 15)}
OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.floordiv,
    "mod": operator.mod,
    "min": min,
    "max": max,
}


def is_tensor(value: Any) -> bool:
    """Whether it is PyTorch's, which this never imports by itself."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def as_numpy(value: Any) -> Array:
    """It shares the memory of an array, or of a tensor on the CPU."""
    return value.numpy(force=True) if is_tensor(value) else np.asarray(value)


class Tensor:
    def __init__(self, entry: dict[str, Any]) -> None:
        self.name: str = entry["name"]
        self.dtype = np.dtype(TYPES[entry["dtype"]])
        self.is_packed = entry["dtype"] in FOUR_BITS
        # Each is a number, a ranged size's name, or an operation with its two operands.
        self.extents: list[Any] = entry.get("extents", entry["shape"])
        indexes = entry.get("indexes")
        self._limits = (-indexes, indexes - 1) if indexes else FOUR_BITS.get(entry["dtype"])
        self.takes_any_value = not self._limits

    @cached_property
    def torch_dtype(self) -> Any:
        return getattr(sys.modules["torch"], self.dtype.name)

    def is_held_by(self, value: Any) -> bool:
        """Whether PyTorch's tensor has its type, and needs no check of its values."""
        return value.dtype is self.torch_dtype and self.takes_any_value and not value.is_neg()

    def shape(self, lengths: Mapping[str, int]) -> Shape:
        return tuple(_evaluate(extent, lengths) for extent in self.extents)

    def checked(self, value: Any) -> Array:
        """Row-major and of its type. That takes a copy only if the value is not so already."""
        array = as_numpy(value)
        limits = self._limits
        if array.dtype != self.dtype:
            is_same = array.dtype.newbyteorder("=") == self.dtype
            if not (is_same or (self.dtype.kind in "iu" and array.dtype.kind in "iub")):
                raise TypeError(f"`{self.name}` must be {self.dtype}, and not {array.dtype}: convert it first")
            if not (is_same or limits):
                limits = np.iinfo(self.dtype).min, np.iinfo(self.dtype).max
        if limits and array.size:
            for element in (array.item(array.argmin()), array.item(array.argmax())):
                if not limits[0] <= element <= limits[1]:
                    raise InputError(f"`{self.name}` holds {element}, and must be from {limits[0]} to {limits[1]}")
        array = array.astype(self.dtype, "C", copy=False)
        return array if array.flags.aligned else array.copy()


class Manifest:
    def __init__(self, folder: Path) -> None:
        path = folder / "manifest.json"
        try:
            self.fields: dict[str, Any] = json.loads(path.read_bytes())
        except (OSError, ValueError) as cause:
            raise InputError(f"{folder} is not an export of Stormdrop's: {cause}") from cause
        if self.fields.get("format", 0) > FORMAT:
            raise InputError(f"{path} has format {self.fields['format']}: upgrade Stormdrop to load it")
        if "tensors" not in self.fields:
            raise InputError(f"{folder} is the result for a {self.fields.get('kind')}, and not a generated kernel")
        self.inputs, self.weights, self.outputs = (
            [Tensor(entry) for entry in self.fields["tensors"] if entry["role"] == role]
            for role in ("input", "weight", "output")
        )
        self.ranges: dict[str, list[int]] = {name: self.fields["sizes"][name] for name in self.fields.get("ranged", [])}

    def lengths(self, shapes: tuple[Shape, ...], given: Mapping[str, int]) -> dict[str, int]:
        """Those of the ranged sizes, in order, at which the inputs have these shapes."""
        lengths = dict(given)
        for name in lengths.keys() - self.ranges.keys():
            raise InputError(f"there is no ranged size `{name}`; there are {list(self.ranges)}")
        known = [
            pair
            for tensor, own in zip(self.inputs, shapes, strict=True)
            for pair in zip(tensor.extents, own, strict=False)
        ]
        for extent, value in known * len(self.ranges):
            if len(unknown := _names(extent) - lengths.keys()) == 1:
                lengths |= _solve(extent, value, unknown.pop(), lengths)
        for name, (least, most) in self.ranges.items():
            if name not in lengths:
                raise InputError(f"the shapes {list(shapes)} do not settle `{name}`: give it to `run`, in `sizes`")
            if not least <= lengths[name] <= most:
                raise InputError(f"`{name}` is {lengths[name]}, and must be from {least} to {most}")
        for tensor, shape in zip(self.inputs, shapes, strict=True):
            check_shape(tensor, shape, lengths)
        return {name: lengths[name] for name in self.ranges}


def check_shape(tensor: Tensor, shape: Shape, lengths: Mapping[str, int]) -> None:
    if shape != (wanted := tensor.shape(lengths)):
        raise InputError(f"`{tensor.name}` must have the shape {wanted}, and not {shape}")


def _evaluate(extent: Any, lengths: Mapping[str, int]) -> int:
    if isinstance(extent, list):
        return OPERATIONS[extent[0]](_evaluate(extent[1], lengths), _evaluate(extent[2], lengths))
    return lengths[extent] if isinstance(extent, str) else int(extent)


def _names(extent: Any) -> set[str]:
    if isinstance(extent, list):
        return _names(extent[1]) | _names(extent[2])
    return {extent} if isinstance(extent, str) else set()


def _solve(extent: Any, value: int, name: str, lengths: dict[str, int]) -> dict[str, int]:
    """An extent is taken to grow with its size. It settles nothing if several lengths give it this value."""

    def at(length: int) -> int:
        return _evaluate(extent, lengths | {name: length})

    length = bisect.bisect_left(range(2**31), value, key=at)
    return {name: length} if at(length + 1) != value else {}

"""Where a kernel's tensors lie: in NumPy's arrays for the CPU, and in PyTorch's tensors for CUDA."""

import ctypes
import math
import sys
from pathlib import Path
from typing import Any, cast

import numpy as np

from . import _compiler
from ._errors import Error, InputError
from ._manifest import Array, Manifest, Shape, Tensor, is_tensor

# An array or a tensor, and the address of its elements.
Placed = tuple[Any, int]
# Together, they take a third of the time of `array.ctypes.data`.
_address_of, _first_byte = ctypes.addressof, cast(Any, ctypes.c_char.from_buffer)


class Host:
    # Kernels are fastest on whole cache lines.
    ALIGNMENT = 64

    def library(self, folder: Path, manifest: Manifest) -> Path:
        return _compiler.for_cpu(folder, manifest.fields["cflags"])

    def take(self, tensor: Tensor, value: Any) -> tuple[Shape, Placed]:
        # The usual cases take the fewest steps, since a call's whole cost is some microseconds.
        if type(value) is np.ndarray:
            if value.dtype is tensor.dtype and tensor.takes_any_value and value.flags.carray and value.size:
                return value.shape, (value, _address_of(_first_byte(value)))
        elif is_tensor(value):
            if not value.is_cpu:
                raise InputError(f"`{tensor.name}` is on {value.device}, and this kernel is for the CPU")
            if tensor.is_held_by(value) and value.is_contiguous() and not (address := value.data_ptr()) % 4:
                return value.shape, (value, address)
        array = tensor.checked(value)
        stored = _packed(array) if tensor.is_packed else array
        return array.shape, (stored, stored.ctypes.data)

    def empty(self, tensor: Tensor, shape: Shape) -> Placed:
        memory = np.empty(math.prod(shape) * tensor.dtype.itemsize + self.ALIGNMENT, np.uint8)
        start = _address_of(_first_byte(memory))
        offset = -start % self.ALIGNMENT
        return np.ndarray(shape, tensor.dtype, memory, offset), start + offset

    def give(self, tensor: Tensor, output: Any, as_tensor: bool) -> Any:
        array = _unpacked(output) if tensor.is_packed else output
        return sys.modules["torch"].from_numpy(array) if as_tensor else array


class Cuda:
    """An export works on the first GPU, and on the default stream."""

    ALIGNMENT = 16
    DEVICE = "cuda:0"

    def __init__(self) -> None:
        import torch

        if not torch.cuda.is_available():
            raise Error("a kernel for CUDA needs a GPU, and a build of PyTorch that can use it")
        self._torch = torch

    def library(self, folder: Path, _: Manifest) -> Path:
        return _compiler.for_cuda(folder, "sm_{}{}".format(*self._torch.cuda.get_device_capability(0)))

    def take(self, tensor: Tensor, value: Any) -> tuple[Shape, Placed]:
        torch = self._torch
        if torch.cuda.current_device() or torch.cuda.current_stream() != torch.cuda.default_stream():
            raise InputError("a kernel for CUDA must be called on the first GPU, and on its default stream")
        # Values that need a check go through the host.
        if is_tensor(value) and tensor.is_held_by(value):
            shape, stored = tuple(value.shape), value.detach().to(self.DEVICE).contiguous()
        else:
            array = tensor.checked(value)
            shape, stored = array.shape, torch.tensor(_packed(array) if tensor.is_packed else array, device=self.DEVICE)
        stored = stored.clone() if stored.data_ptr() % self.ALIGNMENT else stored
        return shape, (stored, stored.data_ptr())

    def empty(self, tensor: Tensor, shape: Shape) -> Placed:
        output = self._torch.empty(shape, dtype=tensor.torch_dtype, device=self.DEVICE)
        return output, output.data_ptr()

    def give(self, tensor: Tensor, output: Any, as_tensor: bool) -> Any:
        if tensor.is_packed:
            output = self._torch.from_numpy(_unpacked(output.numpy(force=True))).to(self.DEVICE)
        return output if as_tensor else output.numpy(force=True)


def _packed(array: Array) -> Array:
    nibbles = np.pad(array.ravel().view(np.uint8) & 15, (0, array.size % 2))
    return np.asarray(nibbles[::2] | nibbles[1::2] << 4)


def _unpacked(array: Array) -> Array:
    pairs = array.ravel()[: (array.size + 1) // 2]
    return np.stack([pairs << 4 >> 4, pairs >> 4], 1).ravel()[: array.size].reshape(array.shape)

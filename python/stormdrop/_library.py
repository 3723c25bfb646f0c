"""Compiles a CPU export, and calls it in this process."""

import ctypes
import hashlib
import math
import os
import shlex
import subprocess
import tempfile
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from ._errors import Error, InputError
from ._manifest import Array, Manifest, Shape, Tensor

# Kernels are fastest on whole cache lines.
ALIGNMENT = 64
CONTEXT_IS_FULL = -2


class Library:
    def __init__(self, folder: Path, manifest: Manifest, weights: list[Array]) -> None:
        library, prefix = ctypes.CDLL(str(_compiled(folder, manifest.fields["cflags"]))), manifest.fields["prefix"]

        def function(name: str, returns: Any, count: int) -> Any:
            found = getattr(library, f"{prefix}_{name}", None)
            if found:
                found.restype, found.argtypes = returns, [ctypes.c_void_p] * count
            return found

        if manifest.fields.get("carriesWeights"):
            self._state = function("load", ctypes.c_void_p, 1)(os.fsencode(folder / "weights.bin"))
            causes = "its weights.bin is missing or another model's, "
        else:
            packed = list(map(_packed, manifest.weights, weights))
            addresses = (ctypes.c_void_p * len(packed))(*(array.ctypes.data for array in packed))
            self._state, causes = function("create", ctypes.c_void_p, 1)(addresses), ""
        if not self._state:
            raise Error(f"cannot load {folder}: {causes}this processor lacks its instructions, or memory has run out")
        # At exit, a daemon thread may still be inside a run.
        weakref.finalize(self, function("destroy", None, 1), self._state).atexit = False

        self._manifest, self._context = manifest, manifest.fields.get("context")
        self._run = function("run", ctypes.c_int if self._context else None, 3)
        self._resize, self._reset = function("resize", ctypes.c_int, 2), function("reset", None, 1)
        self._inputs = (ctypes.c_void_p * len(manifest.inputs))()
        self._outputs = (ctypes.c_void_p * len(manifest.outputs))()
        self._lengths: dict[str, int] = {}
        self._packs = any(tensor.is_packed for tensor in manifest.inputs)
        self.lock = threading.Lock()
        with _registry:
            _all.add(self)

    def run(self, inputs: list[Array], lengths: dict[str, int], shapes: list[Shape]) -> list[Array]:
        if self._packs:
            inputs = list(map(_packed, self._manifest.inputs, inputs))
        outputs = []
        with self.lock:
            for at, array in enumerate(inputs):
                self._inputs[at] = _address(array)
            for at, tensor in enumerate(self._manifest.outputs):
                memory = np.empty(math.prod(shapes[at]) * tensor.dtype.itemsize + ALIGNMENT, np.uint8)
                start = _address(memory)
                self._outputs[at] = start + (offset := -start % ALIGNMENT)
                outputs.append(np.ndarray(shapes[at], tensor.dtype, memory, offset))
            if lengths != self._lengths:
                self._check(self._resize(self._state, (ctypes.c_int64 * len(lengths))(*lengths.values())))
                self._lengths = lengths
            self._check(self._run(self._state, self._inputs, self._outputs))
        return list(map(_unpacked, self._manifest.outputs, outputs))

    def _check(self, status: int | None) -> None:
        if status == CONTEXT_IS_FULL:
            raise InputError(f"this run would pass the context of {self._context}, so nothing changed: call `reset`")

    def reset(self) -> None:
        with self.lock:
            if self._reset:
                self._reset(self._state)


def _address(array: Any) -> int:
    # The first way takes a third of the time.
    return ctypes.addressof(ctypes.c_char.from_buffer(array)) if array.flags.writeable else array.ctypes.data


def _packed(tensor: Tensor, array: Array) -> Array:
    if not tensor.is_packed:
        return array
    nibbles = np.pad(array.ravel().view(np.uint8) & 15, (0, array.size % 2))
    return np.asarray(nibbles[::2] | nibbles[1::2] << 4)


def _unpacked(tensor: Tensor, array: Array) -> Array:
    if not tensor.is_packed:
        return array
    pairs = array.ravel()[: (array.size + 1) // 2]
    return np.stack([pairs << 4 >> 4, pairs >> 4], 1).ravel()[: array.size].reshape(array.shape)


def _compiled(folder: Path, flags: list[str]) -> Path:
    """It is kept in the user's cache, under the hash of what made it."""
    source = (folder / "kernel.c").read_bytes()
    command = [*shlex.split(os.environ.get("CC") or "cc"), *flags, "-shared", "-fPIC", "-xc", "-", "-lm", "-o"]
    cache = platformdirs.user_cache_path("stormdrop", ensure_exists=True)
    library = cache / f"{hashlib.sha256(repr(command).encode() + source).hexdigest()}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            built = Path(scratch, library.name)
            try:
                subprocess.run([*command, built], input=source, capture_output=True, check=True)
            except OSError as cause:
                raise Error(f"cannot run `{command[0]}` ({cause}): install gcc or clang, or set CC") from cause
            except subprocess.CalledProcessError as cause:
                raise Error(f"cannot compile {folder}:\n{cause.stderr.decode(errors='replace')[:2000]}") from None
            built.replace(library)
    return library


# A fork waits for the runs of other threads, since its child would find their locks held for ever.
_all: "weakref.WeakSet[Library]" = weakref.WeakSet()
_registry = threading.Lock()
_held: list[threading.Lock] = []


def _before_fork() -> None:
    _registry.acquire()
    for library in list(_all):
        library.lock.acquire()
        _held.append(library.lock)


def _after_fork() -> None:
    while _held:
        _held.pop().release()
    _registry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)

"""The C functions of an export, which one thread calls at a time."""

import ctypes
import os
import threading
import weakref
from pathlib import Path
from typing import Any

from ._errors import Error, InputError
from ._manifest import Manifest

CONTEXT_IS_FULL = -2


class Library:
    def __init__(self, file: Path, folder: Path, manifest: Manifest, weights: list[int]) -> None:
        library, prefix = ctypes.CDLL(str(file)), manifest.fields["prefix"]

        def function(name: str, returns: Any, count: int) -> Any:
            found = getattr(library, f"{prefix}_{name}", None)
            if found:
                found.restype, found.argtypes = returns, [ctypes.c_void_p] * count
            return found

        if manifest.fields.get("carriesWeights"):
            self._state = function("load", ctypes.c_void_p, 1)(os.fsencode(folder / "weights.bin"))
            causes = "its weights.bin is missing or another model's, "
        else:
            addresses = (ctypes.c_void_p * len(weights))(*weights)
            self._state, causes = function("create", ctypes.c_void_p, 1)(addresses), ""
        if not self._state:
            raise Error(f"cannot load {folder}: {causes}this device lacks its instructions, or memory has run out")
        # At exit, a daemon thread may still be inside a run.
        weakref.finalize(self, function("destroy", None, 1), self._state).atexit = False

        self._context = manifest.fields.get("context")
        self._run = function("run", ctypes.c_int if self._context else None, 3)
        self._resize, self._reset = function("resize", ctypes.c_int, 2), function("reset", None, 1)
        self._inputs: Any = (ctypes.c_void_p * len(manifest.inputs))()
        self._outputs: Any = (ctypes.c_void_p * len(manifest.outputs))()
        self._lengths: dict[str, int] = {}
        self.lock = threading.Lock()
        with _registry:
            _all.add(self)

    def run(self, inputs: list[int], outputs: list[int], lengths: dict[str, int]) -> None:
        """It is given the addresses of its tensors."""
        with self.lock:
            self._inputs[:], self._outputs[:] = inputs, outputs
            if lengths != self._lengths:
                self._check(self._resize(self._state, (ctypes.c_int64 * len(lengths))(*lengths.values())))
                self._lengths = lengths
            self._check(self._run(self._state, self._inputs, self._outputs))

    def _check(self, status: int | None) -> None:
        if status == CONTEXT_IS_FULL:
            raise InputError(f"this run would pass the context of {self._context}, so nothing changed: call `reset`")
        if status:
            raise Error("the device failed")

    def reset(self) -> None:
        with self.lock:
            if self._reset:
                self._reset(self._state)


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

"""A CUDA export, built with nvcc as its user would, and timed from a graph as PyTorch is."""

import ctypes
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytorch_peer
from contender import Ready

# As cudaStreamPerThread: the legacy default stream cannot be captured.
PER_THREAD_STREAM = 2


def build(folder: Path) -> Path:
    library = folder / "kernel.so"
    if not library.exists():
        flags = ["-O3", "-arch=native", "--default-stream=per-thread", "-shared", "-Xcompiler=-fPIC"]
        subprocess.run(["nvcc", *flags, "kernel.cu", "-o", library.name], cwd=folder, check=True, capture_output=True)
    return library


def export(folder: Path, inputs: Iterable[Any], weights: Iterable[Any] | None, shape: tuple[int, ...]) -> Ready:
    """Without `weights`, it loads its own."""
    import torch

    def on_device(arrays: Iterable[Any]) -> list[Any]:
        return [torch.from_numpy(x if x.dtype == "float32" else x.astype("int32")).cuda() for x in arrays]

    def pointers(tensors: list[Any]) -> ctypes.Array[ctypes.c_void_p]:
        return (ctypes.c_void_p * len(tensors))(*(tensor.data_ptr() for tensor in tensors))

    given, fixed, output = on_device(inputs), on_device(weights or []), torch.zeros(shape, device="cuda")
    torch.cuda.synchronize()
    library = ctypes.CDLL(str(build(folder)))
    create = library.kernel_load if weights is None else library.kernel_create
    create.restype = ctypes.c_void_p
    state = ctypes.c_void_p(create(bytes(folder / "weights.bin") if weights is None else pointers(fixed)))

    def run() -> Any:
        library.kernel_run(state, pointers(given), pointers([output]))
        return output

    return pytorch_peer.replayed(run, False, torch.cuda.ExternalStream(PER_THREAD_STREAM))

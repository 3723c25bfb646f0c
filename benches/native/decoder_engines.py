"""Three ways to run a decoder, each with its cache in place."""

import ctypes
import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import exported
from contender import CORES
from onnx_runtime import pinned_session

TYPES = {"f32": np.float32, "f16": np.float16, "tensor(float)": np.float32, "tensor(float16)": np.float16}


@dataclass
class Engine:
    reset: Callable[[], Any]
    # Takes the new tokens, and gives the seconds that they took.
    feed: Callable[[list[int]], float]
    # Those of the last token.
    logits: Callable[[], Any] | None


def timed(work: Callable[[list[int]], None]) -> Callable[[list[int]], float]:
    def feed(tokens: list[int]) -> float:
        start = time.perf_counter()
        work(tokens)
        return time.perf_counter() - start

    return feed


def stormdrop(folder: Path) -> Engine:
    manifest = json.loads((folder / "manifest.json").read_text())
    library = exported.compiled(folder / "kernel.c", manifest["cflags"], folder / "kernel.so")
    library.kernel_load.restype = ctypes.c_void_p
    state = ctypes.c_void_p(library.kernel_load(bytes(folder / "weights.bin")))
    port = next(port for port in manifest["tensors"] if port["role"] == "output")
    logits: Any = np.zeros(port["shape"][-1], TYPES[port["dtype"]])

    def run(tokens: list[int]) -> None:
        ids: Any = np.array(tokens, np.int32)
        if library.kernel_resize(state, ctypes.byref(ctypes.c_int64(len(tokens)))):
            raise ValueError("the context is full")
        library.kernel_run(state, exported.pointers([ids]), exported.pointers([logits]))

    return Engine(lambda: library.kernel_reset(state), timed(run), lambda: logits)


def onnx_runtime(path: Path, context: int) -> Engine:
    """GroupQueryAttention appends in place when its past and its present are one buffer. Other models must copy."""
    import onnx
    import onnxruntime

    session = pinned_session(path)
    nodes = onnx.load(path, load_external_data=False).graph.node
    is_in_place = any(node.op_type == "GroupQueryAttention" for node in nodes)
    ports = {port.name: port for port in session.get_inputs()}
    caches = {name: name.replace("past_key_values", "present") for name in ports if name.startswith("past_key_values")}
    binding, past, results = session.io_binding(), 0, []

    def reset() -> None:
        nonlocal past
        past = 0
        for name, present in caches.items():
            _, heads, _, size = ports[name].shape
            shape = (1, heads, context * is_in_place, size if isinstance(size, int) else head_size(path))
            cache = onnxruntime.OrtValue.ortvalue_from_numpy(np.ones(shape, TYPES[ports[name].type]))
            binding.bind_ortvalue_input(name, cache)
            if is_in_place:
                binding.bind_ortvalue_output(present, cache)

    def run(tokens: list[int]) -> None:
        nonlocal past, results
        total = past + len(tokens)
        given = {"input_ids": tokens, "attention_mask": np.ones(total), "position_ids": np.arange(past, total)}
        arrays = {name: np.array(values, np.int64)[None] for name, values in given.items() if name in ports}
        for name, array in arrays.items():
            binding.bind_cpu_input(name, array)
        for name in ["logits", *([] if is_in_place else caches.values())]:
            binding.bind_output(name)
        session.run_with_iobinding(binding)
        past, results = total, binding.get_outputs()
        for name, present in zip([] if is_in_place else caches, results[1:], strict=False):
            binding.bind_ortvalue_input(name, present)

    binding.bind_output("logits")
    reset()
    return Engine(reset, timed(run), lambda: results[0].numpy()[0, -1])


def head_size(path: Path) -> int:
    return int(json.loads(path.with_name("genai_config.json").read_text())["model"]["decoder"]["head_size"])


def llama_cpp(path: Path, context: int, attention: str) -> Engine:
    command = ["node", Path(__file__).with_name("llama-peer.js"), path, len(CORES), context, attention]
    peer = subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def feed(tokens: list[int]) -> float:
        assert peer.stdin and peer.stdout
        print(json.dumps(tokens), file=peer.stdin, flush=True)
        return float(peer.stdout.readline())

    return Engine(lambda: feed([]), feed, None)

"""Turns a PyTorch module into an ONNX file."""

import hashlib
import inspect
import logging
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import InputError
from ._kernel import as_arrays
from ._manifest import Array


def is_module(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def export(module: Any, inputs: Any, dynamic_shapes: Any, folder: Path) -> tuple[Path, dict[str, Array]]:
    """Gives a file in the folder that is named after its contents, and the example inputs by their names in it."""
    import torch

    if inputs is None:
        raise InputError("a PyTorch module needs example inputs, as in tune(module, (x,))")
    by_name = _in_order_of(module, inputs) if isinstance(inputs, Mapping) else {}
    if isinstance(dynamic_shapes, Mapping):
        dynamic_shapes = _in_order_of(module, dynamic_shapes)
    in_order = () if by_name else tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    in_order, by_name = torch.utils._pytree.tree_map_only(np.ndarray, torch.tensor, (in_order, by_name))

    modes, logger = {part: part.training for part in module.modules()}, logging.getLogger("torch.onnx")
    level = logger.level
    try:
        module.eval()
        logger.setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            program = torch.onnx.export(
                module, in_order, kwargs=by_name, dynamic_shapes=dynamic_shapes, dynamo=True, verbose=False
            )
    except torch.onnx.OnnxExporterError as cause:
        raise InputError(f"PyTorch cannot export the module to ONNX: {cause}") from cause
    finally:
        logger.setLevel(level)
        for part, is_training in modes.items():
            part.training = is_training

    graph = program.model.graph
    for at, output in enumerate(graph.outputs):
        output.name = f"output_{at}" if len(graph.outputs) > 1 else "output"
    with tempfile.TemporaryDirectory() as scratch:
        program.save(Path(scratch, "model.onnx"))
        digest = hashlib.sha256()
        for file in sorted(Path(scratch).iterdir()):
            digest.update(file.read_bytes())
        own = folder / re.sub(r"\W", "_", type(module).__name__ + "_" + digest.hexdigest()[:12])
        if not own.exists():
            shutil.copytree(scratch, own)
    leaves = [leaf for leaf in torch.utils._pytree.tree_leaves((in_order, by_name)) if isinstance(leaf, torch.Tensor)]
    names = [value.name for value in graph.inputs]
    return own / "model.onnx", as_arrays(by_name if by_name.keys() == set(names) else leaves, names)


def _in_order_of(module: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The exporter orders a model's inputs as they are given, and pairs them with their dynamic shapes in turn."""
    declared = inspect.signature(module.forward).parameters
    return {name: arguments[name] for name in declared if name in arguments} | dict(arguments)

"""Tunes a tensor computation, an ONNX model or a PyTorch module, and runs the result. docs/python.md is the manual."""

from ._comparison import Comparison, compare
from ._errors import Error, InputError, MismatchError
from ._kernel import Kernel, load
from ._result import Best, Result, Speedup, Throughput
from ._tuning import tune

__all__ = [
    "Best",
    "Comparison",
    "Error",
    "InputError",
    "Kernel",
    "MismatchError",
    "Result",
    "Speedup",
    "Throughput",
    "compare",
    "load",
    "tune",
]

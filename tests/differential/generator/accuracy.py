"""How far each element of an operator's float result may be from ONNX Runtime's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from data import F32, Array
from noise import distance
from runtime import Run

ULP = 2.0**-23
# A function's result may underflow early.
TINY = float(np.finfo(F32).smallest_normal)
# What a function that is not correctly rounded may be off by.
FUNCTION_ULPS = 16


@dataclass
class Result:
    """ONNX Runtime's, with the operands. Both are widened to float64."""

    value: Array
    operands: list[Array]
    run: Run
    device: str


Accuracy = Callable[[Result], Array]
Formula = Callable[..., Any]


def exact(result: Result) -> Array:
    return np.zeros(())


def finite(array: Array) -> Array:
    """Infinities and NaNs are compared as they are, and add no error."""
    return np.where(np.isfinite(array), array, 0)


def rounded(truth: Formula, ulps: float = 1) -> Accuracy:
    """Exact wherever a float can hold the true result. Elsewhere a fused multiply-add may skip the rounding."""

    def allowance(result: Result) -> Array:
        is_exact = distance(np.asarray(truth(*result.operands)), result.value) == 0
        return np.where(is_exact, 0, ulps * np.maximum(ULP * np.abs(finite(result.value)), ULP * TINY))

    return allowance


def function(truth: Formula, error: Formula = lambda *_: 0, on_webgpu: Formula = lambda *_: 0) -> Accuracy:
    """A few ULPs, and an absolute `error`, which is a formula of the true result and the operands.

    ONNX Runtime's own distance from the truth is allowed too. So the absolute errors of its Sigmoid, Tanh and Erf,
    and the cancellation in its Elu and its variances, loosen only the elements that they touch.
    """

    def allowance(result: Result) -> Array:
        true = np.asarray(truth(*result.operands))
        extra = error(true, *result.operands) + (result.device == "webgpu") * on_webgpu(true, *result.operands)
        ours = np.where(np.isfinite(true), FUNCTION_ULPS * ULP * np.abs(true) + TINY + np.nan_to_num(extra), 0)
        return np.asarray(np.where(np.isinf(true.astype(F32)), 0, ours) + distance(true.astype(F32), result.value))

    return allowance


def summed(terms: int, magnitudes: Callable[[Result], Array] | None = None) -> Accuracy:
    """A sum in any order errs in proportion to the sum of its terms' magnitudes, and may overflow if that does.

    Unless a formula is given, that sum is the operator's own result on its operands' magnitudes.
    """

    def allowance(result: Result) -> Array:
        total = (magnitudes or on_magnitudes)(result)
        error = (2 + terms / 4) * ULP * (total + TINY * terms)
        # A term that underflows may be flushed.
        error = error + (result.device == "webgpu") * TINY * terms
        return np.where(total < 1e38, error, np.inf)

    return allowance


def on_magnitudes(result: Result) -> Array:
    operands = [np.abs(finite(x)).astype(F32) if x.dtype.kind == "f" else x for x in result.operands]
    return np.asarray(np.abs(result.run(operands)[0]), float)

"""Tolerances, from how far a result moves when every operator before it errs as much as it may.

Each tensor is computed in several runs, which are stacked along a first axis. Run 0 is ONNX Runtime's own.
The others have the noise of a CPU, or of WebGPU.
"""

import numpy as np

from data import F16, F32, Array, Type

RUNS_EACH = 16
RUNS = 1 + 2 * RUNS_EACH
DEVICES = {"cpu": slice(1, 1 + RUNS_EACH), "webgpu": slice(1 + RUNS_EACH, RUNS)}
UP_TO_CPU = slice(DEVICES["cpu"].stop)
# What stands in for an element that could be anything.
WILD = np.array([np.nan, 0.0, 1e30, -1e30, 0.7, -3.0, np.inf, -np.inf])
# A tolerance is this many times the largest move.
MARGIN = 3
# An element is unstable if its tolerance passes this share of its magnitude, or of 1 if that is more.
LOOSEST = 0.05


def disturb(runs: Array, allowance: Array, dtype: Type, device: str, rng: np.random.Generator) -> Array:
    """One device's runs of a float tensor, off by at least the allowance. Where that is not finite, by anything."""
    shape, column = runs.shape, (RUNS_EACH,) + (1,) * (runs.ndim - 1)
    number = np.arange(RUNS_EACH).reshape(column)
    if dtype == F16:
        # An intermediate may be rounded to float16 or not.
        is_rounded = np.isfinite(runs) & (runs.astype(F16) != runs)
        allowance = allowance + np.where(is_rounded, np.maximum(np.abs(runs) * 2.0**-10, 2.0**-24), 0)
    # Errors are often biased, and then do not cancel in a sum. So in a few runs all go the same way.
    signs = np.where(number < 4, rng.permutation([1, -1] * (RUNS_EACH // 2)).reshape(column), signs_of(shape, rng))
    signs = np.where(number < 2, 1 - 2 * number, signs)
    # A zero is sometimes left alone, or a later test of it would never see one.
    allowance = np.where((runs == 0) & (number % 3 == 2) & np.isfinite(allowance), 0, allowance)
    moved = (runs + signs * rng.uniform(1, 1.5, shape) * allowance).astype(F32)

    is_wild = ~np.isfinite(allowance)
    if device == "webgpu":
        # WGSL leaves NaN indeterminate, and may flush subnormals.
        is_wild = is_wild | np.isnan(moved)
        is_flushed = np.where(number < 2, number == 0, signs_of(shape, rng) > 0)
        moved = np.where(is_flushed & (np.abs(moved) < np.finfo(dtype).smallest_normal), 0, moved)
    wild = WILD[(number + (number >= len(WILD)) * rng.integers(len(WILD), size=shape[1:])) % len(WILD)]
    # ONNX does not say what sign a zero has.
    return np.where(is_wild, wild, np.where(moved == 0, signs * 0.0, moved))


def signs_of(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    return rng.integers(2, size=shape) * 2 - 1


def distance(a: Array, b: Array) -> Array:
    """Zero between equal infinities and between NaNs, and infinite between those and anything else."""
    gap = np.abs(a.astype(float) - b.astype(float))
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.where(np.isnan(gap), np.inf, gap))


def tolerance(runs: Array, device: str) -> Array:
    """Of each element. It is infinite for one that is unstable, as at a tie or a threshold."""
    allowed = MARGIN * distance(runs[DEVICES[device]], runs[0]).max(axis=0)
    loosest = LOOSEST * np.fmax(np.abs(runs[0]), 1) if runs.dtype.kind == "f" else 0
    return np.where(allowed <= loosest, allowed, np.inf)

"""Random choices, shapes, and data that is hard to get right."""

import random
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Type = np.dtype[Any]
Shape = tuple[int, ...]

F32, F16, I32, I64, U32, I8, U8, BOOL = map(np.dtype, ["f4", "f2", "i4", "i8", "u4", "i1", "u1", "?"])
# A type is listed once for each share that it has of the draws.
FLOATS: list[Type] = [F32] * 7 + [F16]
INDICES: list[Type] = [I32, I64]
INTEGERS: list[Type] = [*INDICES, U32, I8, U8]
NUMBERS = FLOATS + INTEGERS
ALL = [*NUMBERS, BOOL]

LOWEST = float(np.finfo(F32).min)
MOST_DRAWN = 1500


def limits(dtype: Type) -> tuple[int, int]:
    """Stormdrop holds int64 as i32."""
    info = np.iinfo(I32 if dtype == I64 else dtype)
    return int(info.min), int(info.max)


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def flag(self) -> int:
        return self.randrange(2)

    def numpy(self) -> np.random.Generator:
        return np.random.default_rng(self.getrandbits(64))

    def extent(self) -> int:
        """Some are long enough for vectors and their tails."""
        return self.randint(17, 70) if self.chance(0.25) else self.choice([1, 2, 3, 3, 4, 5, 7, 8, 9])

    def shape(self, rank: int) -> Shape:
        while prod(shape := tuple(self.extent() for _ in range(rank))) > MOST_DRAWN:
            pass
        return shape

    def broadcastable(self, shape: Shape) -> Shape:
        """A shape that broadcasts to this one."""
        if self.chance(0.4):
            return shape
        return tuple(1 if self.chance(0.3) else extent for extent in shape[self.randint(0, len(shape)) :])

    def signed(self, index: int, count: int) -> int:
        """The same index, perhaps counted from the end."""
        return index - count * self.flag()

    def axes(self, rank: int) -> list[int]:
        return self.sample(range(rank), self.randint(1, rank))

    def some(self, **attributes: Any) -> dict[str, Any]:
        """The others are left to their defaults."""
        return {name: value for name, value in attributes.items() if self.chance(0.7)}

    def mild(self, dtype: Type, shape: Shape) -> Array:
        rng = self.numpy()
        if dtype.kind == "f":
            return np.asarray(rng.normal(size=shape), dtype)
        return np.asarray(rng.integers(-9 if dtype.kind == "i" else 0, 10, shape), dtype)

    def hard(self, dtype: Type, shape: Shape) -> Array:
        if dtype == BOOL:
            return np.asarray(self.numpy().random(shape) < self.choice([0.1, 0.5, 0.9]))
        draw = self.floats if dtype.kind == "f" else self.integers
        return np.asarray(draw(dtype, shape)).astype(dtype)

    def floats(self, dtype: Type, shape: Shape) -> Array:
        rng, info = self.numpy(), np.finfo(dtype)
        normal, largest, least = rng.normal(size=shape), float(info.max), float(info.smallest_normal)

        def magnitudes(low: float, high: float) -> Array:
            return np.asarray(np.sign(normal) * np.exp(rng.uniform(np.log(low), np.log(min(high, largest)), shape)))

        def among(base: Any, *values: float) -> Array:
            return np.where(rng.random(shape) < self.choice([0.03, 0.3, 0.8]), rng.choice(values, shape), base)

        kinds: list[Callable[[], Any]] = [
            lambda: normal,
            lambda: normal * 3,
            lambda: normal * 30,
            lambda: normal + 1000,
            lambda: among(normal, 0.0, -0.0, 1.0, -1.0),
            lambda: np.round(normal * 2),
            lambda: np.round(normal * 6) / 2,
            lambda: np.round(normal * 3) * self.choice([41, 49, 0.1]),
            lambda: magnitudes(1e-8, 1e-1),
            lambda: magnitudes(1e2, 1e10),
            lambda: magnitudes(least / 100, largest),
            lambda: among(normal, 1e4, -9999, least / 10, largest, -largest),
            lambda: among(normal * self.flag(), self.choice([-np.inf, -largest])),
            lambda: among(normal, np.inf, -np.inf, 0.0),
            lambda: among(normal, np.nan),
        ]
        return np.asarray(self.choice(kinds)())

    def integers(self, dtype: Type, shape: Shape) -> Array:
        rng, (low, high) = self.numpy(), limits(dtype)
        if self.chance(0.2):
            edges = [low, low + 1, -1, 0, 1, 2**24 + 1, 20240131, high // 2 + 1, high - 1, high]
            return np.asarray(rng.choice(np.clip(edges, low, high), shape))
        reach = self.choice([2, 10, 10, 200, 40_000, 2**26, 2**30, 2**32])
        return np.asarray(rng.integers(max(low, -reach), min(high, reach), shape, endpoint=True))

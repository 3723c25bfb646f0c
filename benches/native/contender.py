"""What a race needs of each entrant."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from problems import Array

CORES = sorted(os.sched_getaffinity(0))


@dataclass
class Ready:
    run: Callable[[], Any]
    # What the last run gave, or None where there is nothing to check here.
    output: Callable[[], Array] | None
    # `run` gives the seconds of one run, by the device's clock.
    times_itself: bool = False
    # Of the largest expected value.
    tolerance: float = 1e-4
    # Frees what it holds, where its process lives on.
    close: Callable[[], Any] = lambda: None


# Called in a process of its own.
Contender = Callable[[], Ready]

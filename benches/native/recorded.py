"""A recorded space, read apart from Stormdrop so that it can judge Stormdrop."""

import csv
import gzip
from pathlib import Path
from typing import NamedTuple


class Run(NamedTuple):
    strategy: str
    trials: int
    seed: int


class Space:
    def __init__(self, path: Path) -> None:
        with gzip.open(path, "rt") as file:
            head, *rows = csv.reader(file)
        self.names = head[: head.index("time_ms")]
        count = len(self.names)
        # By the parameters' values. A failure has none.
        self.times = {tuple(row[:count]): float(row[count]) if row[count] else None for row in rows}
        self.optimum = min(time for time in self.times.values() if time)

    def share(self, values: tuple[str, ...]) -> float:
        """Of the optimum's speed."""
        time = self.times[values]
        return self.optimum / time if time else 0.0

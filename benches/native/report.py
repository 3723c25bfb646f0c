"""The results as Markdown."""

import statistics
from dataclasses import dataclass

from libraries import PEAK_OPERATIONS
from race import Outcome

TUNED, UNTUNED, TVM, PEAK = "Stormdrop", "Stormdrop, untuned", "TVM", "FMA peak"


@dataclass
class Row:
    workload: str
    sizes: dict[str, int]
    # By tuner.
    tuning_seconds: dict[str, float]
    outcomes: dict[str, Outcome]

    def samples(self) -> dict[str, list[float]]:
        return {name: outcome for name, outcome in self.outcomes.items() if isinstance(outcome, list)}

    def best_library(self, prefix: str = "") -> str:
        libraries = {name: times for name, times in self.samples().items() if ":" in name and name.startswith(prefix)}
        return min(libraries, key=lambda name: statistics.median(libraries[name]))

    def lead(self, name: str, over: str) -> float:
        """The median over the rounds, which cancels the machine's drift."""
        samples = self.samples()
        return statistics.median(theirs / ours for ours, theirs in zip(samples[name], samples[over], strict=True))

    def time(self, name: str) -> str:
        low, middle, high = statistics.quantiles(self.samples()[name])
        return f"{middle * 1e3:#.4g} ± {(high - low) / 2 / middle:.0%}"

    def cell(self, name: str) -> str:
        """Its time, or why it is out."""
        return self.time(name) if name in self.samples() else str(self.outcomes[name])


def table(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [head, ["---"] * len(head), *rows])


def markdown(rows: list[Row]) -> str:
    parts = [against_libraries(rows)]
    for row in rows:
        if PEAK in row.outcomes:
            work = 2 * row.sizes["M"] * row.sizes["N"] * row.sizes["K"] / PEAK_OPERATIONS
            peak = PEAK_OPERATIONS / statistics.median(row.samples()[PEAK]) / 1e9
            shares = (f"{name} {work * row.lead(name, PEAK):.0%}" for name in [TUNED, row.best_library()])
            parts.append(f"The matmul's share of the FMA peak of {peak:.0f} GFLOP/s: {', '.join(shares)}.")
    if with_tvm := [row for row in rows if TVM in row.samples()]:
        parts.append(against_tvm(with_tvm))
    outs = ((row, name, why) for row in rows for name, why in row.outcomes.items() if isinstance(why, str))
    return "\n\n".join([*parts, *(f"Out of {row.workload}: {name} ({why})" for row, name, why in outs)]) + "\n"


def against_libraries(rows: list[Row]) -> str:
    leads = [[row.lead(name, row.best_library()) for name in [UNTUNED, TUNED]] for row in rows]
    cells = [
        [row.workload, row.best_library(), row.time(row.best_library()), row.time(TUNED)]
        + [f"{lead:.2f}×" for lead in pair]
        + [f"{row.tuning_seconds[TUNED]:.0f}"]
        for row, pair in zip(rows, leads, strict=True)
    ]
    means = [f"**{statistics.geometric_mean(column):.2f}×**" for column in zip(*leads, strict=True)]
    head = ["Workload", "Fastest library", "Its ms", "Tuned ms", "Untuned", "Tuned", "Tuning s"]
    return table(head, [*cells, ["Geometric mean", "", "", "", *means, ""]])


def against_tvm(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        ours, theirs = row.tuning_seconds[TUNED], row.tuning_seconds[TVM]
        speeds = [row.time(TVM), row.time(TUNED), f"{row.lead(TUNED, TVM):.2f}×"]
        return [row.workload, *speeds, f"{theirs:.0f}", f"{ours:.0f}", f"{ours / theirs:.2f}"]

    head = ["Workload", "TVM ms", "Stormdrop ms", "Speed", "TVM's tuning s", "Stormdrop's", "Share"]
    return table(head, [cells(row) for row in rows])

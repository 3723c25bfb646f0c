"""What a tuning found."""

import html
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._chart import chart


@dataclass(frozen=True)
class Best:
    seconds: float
    # The standard deviation of its samples.
    spread: float
    noisy: bool
    verdict: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Speedup:
    """Over the default schedule, with a 95% interval."""

    ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class Throughput:
    """Operations and bytes a second, and the share of the device's roofline that they reach."""

    operations: float | None
    bytes: float
    roofline_share: float | None


class Result:
    """Printing it gives the summary, and a notebook shows its chart too."""

    def __init__(self, report: dict[str, Any], events: list[dict[str, Any]], model: Path | None) -> None:
        best, rates = report["best"], report.get("throughput")
        # All that `stormdrop tune --json` prints.
        self.report = report
        self.out = Path(report["out"]).absolute()
        # The ONNX file that was tuned, if any.
        self.model = model
        self.best = Best(best["seconds"], best["spread"], "noisy" in best, best["verdict"], best["parameters"])
        self.speedup = Speedup(**report["speedup"]) if "speedup" in report else None
        self.throughput = (
            Throughput(rates.get("operations"), rates["bytes"], rates.get("rooflineShare")) if rates else None
        )
        # Rows for `pandas.DataFrame`.
        self.trials = [row(event) for event in events if event["type"] == "trial"]
        self._events = events

    def __repr__(self) -> str:
        return str(self.report["summary"])

    def _repr_html_(self) -> str:
        return f"{chart(self._events)}<pre>{html.escape(repr(self))}</pre>"


def row(trial: dict[str, Any]) -> dict[str, Any]:
    """Each decision has a column of its own, named as `pandas.json_normalize` would."""
    own = {key: trial.get(key) for key in ("number", "task", "phase", "sketch", "seconds", "replayed")}
    decisions = {f"parameters.{name}": value for name, value in trial["parameters"].items()}
    return own | {"failure": trial.get("failure", {}).get("kind")} | decisions

"""Trains Stormdrop's boosted trees and XGBoost's on the same features, and tests both on every fifth record.

Needs `cargo build --release` and requirements.txt.
"""

import argparse
import json
import subprocess
import tempfile
import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import xgboost

from exported import BINARY
from problems import Array
from report import table

# A line of a data set.
Series = dict[str, Any]

GROWTHS: dict[str, dict[str, Any]] = {
    "depth-trees": {"grow_policy": "depthwise"},
    "leaf-trees": {"grow_policy": "lossguide", "max_leaves": 31},
}


def rows_of(series: Series, names: list[str]) -> Array:
    hardware = [value for name, value in series["device"].items() if name != "name"]
    context = np.log1p([series["task"]["operations"], *hardware])
    named = (dict(zip(series["features"], record["features"], strict=True)) for record in series["records"])
    return np.array([[*(own.get(name, 0) for name in names), *context] for own in named], np.float32)


def speeds_of(series: Series) -> Array:
    speeds = np.array([1 / (record["seconds"] or np.inf) for record in series["records"]])
    return np.array(speeds / (speeds.max() or 1), np.float32)


def scores(test: list[Series], predictions: list[Array]) -> tuple[float, float]:
    """Pairwise accuracy and RMSE, as `stormdrop study` defines them."""
    parts = []
    for speeds, predicted in zip(map(speeds_of, test), predictions, strict=True):
        if (faster := speeds[:, None] > speeds).any():
            credit = (1 + np.sign(predicted[:, None] - predicted)[faster].mean()) / 2
            parts.append((len(speeds), credit, ((speeds - predicted) ** 2).mean()))
    weights, credits, squares = zip(*parts, strict=True)
    return float(np.average(credits, weights=weights)), float(np.sqrt(np.average(squares, weights=weights)))


def theirs(growth: str, training: list[Series], test: list[Series]) -> tuple[float, float, float]:
    """With the best of a few settings, on the records that also say when to stop. The seconds are that one's."""
    names = list(dict.fromkeys(name for series in training for name in series["features"]))
    rows = np.vstack([rows_of(series, names) for series in training])
    speeds = np.hstack([speeds_of(series) for series in training])
    validates = np.random.default_rng(0).random(len(rows)) < 0.1
    learning, validating = (xgboost.DMatrix(rows[part], speeds[part]) for part in (~validates, validates))
    models = []
    for depth, rate, share in product([6, 10], [0.05, 0.2], [0.67, 1.0]):
        settings = {"max_depth": depth, "eta": rate, "colsample_bytree": share, "nthread": 1}
        watch, start = [(validating, "validating")], time.perf_counter()
        model = xgboost.train(
            settings | GROWTHS[growth], learning, 600, evals=watch, early_stopping_rounds=36, verbose_eval=False
        )
        models.append((model.best_score, time.perf_counter() - start, model[: model.best_iteration + 1]))
    _, seconds, best = min(models, key=lambda entry: entry[0])
    return *scores(test, [best.inplace_predict(rows_of(series, names)) for series in test]), seconds


def ours(growth: str, training: list[Series], test: list[Series], folder: Path) -> tuple[float, float, float]:
    for name, data in [("training", training), ("test", test)]:
        (folder / name).write_text("".join(json.dumps(series) + "\n" for series in data))
    options = ["training", "--test=test", f"--model={growth}", "--out=model", "--json"]
    result = json.loads(subprocess.check_output([BINARY, "dataset", "train", *options], cwd=folder))
    return result["test"]["pairwise"], result["test"]["rmse"], result["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="data sets, logs, recordings or Ansor logs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        merged = Path(name) / "merged"
        subprocess.run([BINARY, "dataset", "merge", *arguments.files, f"--out={merged}"], check=True)
        data = [series for series in map(json.loads, merged.read_text().splitlines()) if len(series["records"]) > 1]
        test = [series | {"records": series["records"][::5]} for series in data]
        training = [series | {"records": [r for at, r in enumerate(series["records"]) if at % 5]} for series in data]
        rows = []
        for growth in GROWTHS:
            results = {"Stormdrop": ours(growth, training, test, Path(name)), "XGBoost": theirs(growth, training, test)}
            for who, (pairwise, rmse, seconds) in results.items():
                rows.append([growth, who, f"{pairwise:.4f}", f"{rmse:.4f}", f"{seconds:.1f}"])
    print(table(["Growth", "Trees", "Pairwise", "RMSE", "Seconds"], rows))


if __name__ == "__main__":
    main()

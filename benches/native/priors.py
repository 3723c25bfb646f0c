"""Tunes each recorded space with its kernel's other devices as the prior, with none, and with one that misleads.

A file is named KERNEL_DEVICE.csv.gz. The misleading prior is the same devices with their times in the reverse order,
so that the slowest configuration looks fastest. Needs `cargo build --release`.
"""

import argparse
import csv
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from exported import BINARY
from recorded import Space
from report import table

# A prior, and the trials that it gets.
COLUMNS = [("none", 25), ("others", 25), ("none", 100), ("others", 100), ("misleading", 100)]


def reversed_copy(path: Path, folder: Path) -> Path:
    space, copy = Space(path), folder / path.stem
    ranked = sorted((time, values) for values, time in space.times.items() if time)
    with copy.open("w", newline="") as file:
        rows = ([*values, time] for (_, values), (time, _) in zip(ranked, reversed(ranked), strict=True))
        csv.writer(file).writerows([[*space.names, "time_ms"], *rows])
    return copy


def speed(path: Path, others: list[Path], prior: str, trials: int, seeds: int) -> float:
    """The mean share of the optimum's."""
    with tempfile.TemporaryDirectory() as out:
        priors = [reversed_copy(other, Path(out)) if prior == "misleading" else other for other in others]
        options = [f"--prior={file}" for file in priors if prior != "none"]
        options += ["--strategy=stormdrop", f"--trials={trials}", f"--seeds={seeds}", f"--out={out}", "--json"]
        result = subprocess.run([BINARY, "compare", path, *options], capture_output=True, check=True)
    space, runs = Space(path), json.loads(result.stdout)["strategies"][0]["runs"]
    return statistics.mean(space.share(tuple(str(run["parameters"][name]) for name in space.names)) for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spaces", nargs="+", type=Path, metavar="SPACE.csv.gz")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--log", type=Path, default=Path(__file__).with_name("logs") / "priors.json")
    arguments = parser.parse_args()

    arguments.log.parent.mkdir(parents=True, exist_ok=True)
    logged: dict[str, float] = json.loads(arguments.log.read_text()) if arguments.log.exists() else {}
    rows: dict[str, list[float]] = {}
    for path in arguments.spaces:
        name, kernel = path.name.split(".")[0], path.name.split("_")[0]
        others = [other for other in arguments.spaces if other != path and other.name.split("_")[0] == kernel]
        for prior, trials in COLUMNS:
            if (key := f"{name} {prior} {trials} {arguments.seeds}") not in logged:
                logged[key] = speed(path, others, prior, trials, arguments.seeds)
                arguments.log.write_text(json.dumps(logged))
            rows.setdefault(name, []).append(logged[key])
    rows["Mean"] = [statistics.mean(column) for column in zip(*rows.values(), strict=True)]
    head = ["Space", *(f"{prior}, {trials} trials" for prior, trials in COLUMNS)]
    print(table(head, [[name, *(f"{share:.3f}" for share in shares)] for name, shares in rows.items()]))


if __name__ == "__main__":
    main()

"""Runs Stormdrop's strategies and Kernel Tuner's on recorded spaces, and scores each run's result by its recorded time.

Needs Linux, `cargo build --release` and requirements.txt. Finished runs are kept in --log, so use a new one after
changing Stormdrop.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import groupby, product
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from scipy import stats

import kernel_tuner_peer
from exported import BINARY
from recorded import Run, Space
from report import table

OURS = ["stormdrop", "dpansor", "ansor", "droplet", "annealing", "genetic", "random"]
BUDGETS = [100, 400]

# By space and run.
Shares = dict[tuple[str, Run], float]


def tune(path: Path, space: Space, runs: list[Run], report: Callable[[Run, float], None]) -> None:
    for (strategy, trials), group in groupby(runs, lambda run: (run.strategy, run.trials)):
        seeds = {run.seed for run in group}
        options = [f"--strategy={strategy}", f"--trials={trials}", f"--seed={min(seeds)}"]
        options.append(f"--seeds={max(seeds) - min(seeds) + 1}")
        with tempfile.TemporaryDirectory() as out:
            command = [str(BINARY), "compare", str(path), *options, f"--out={out}", "--json"]
            result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        for run in result["strategies"][0]["runs"]:
            values = tuple(str(run["parameters"][name]) for name in space.names)
            report(Run(strategy, trials, run["seed"]), space.share(values))


def summary(shares: Shares, strategy: str, trials: int, spaces: list[str]) -> str:
    """The mean over the spaces, and a 95% interval from the seeds that all of them have."""
    by_seed = defaultdict(list)
    for (space, run), share in shares.items():
        if (run.strategy, run.trials) == (strategy, trials) and space in spaces:
            by_seed[run.seed].append(share)
    means = [statistics.mean(of_seed) for of_seed in by_seed.values() if len(of_seed) == len(spaces)]
    if len(means) < 2:
        return ""
    margin = stats.t.ppf(0.975, len(means) - 1) * stats.sem(means)
    return f"{statistics.mean(means):.3f} ± {margin:.3f} ({len(means)} seeds)"


def main() -> None:
    everyone = OURS + kernel_tuner_peer.STRATEGIES
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spaces", nargs="+", type=Path, metavar="SPACE.csv.gz")
    parser.add_argument("--strategies", nargs="*", choices=everyone, default=everyone)
    parser.add_argument("--trials", nargs="+", type=int, default=BUDGETS)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--log", type=Path, default=Path(__file__).with_name("logs") / "spaces.jsonl")
    arguments = parser.parse_args()

    arguments.log.parent.mkdir(parents=True, exist_ok=True)
    arguments.log.touch()
    logged = map(json.loads, arguments.log.read_text().splitlines())
    shares: Shares = {(space, Run(*run)): share for space, run, share in logged}

    def report(space: str, run: Run, share: float) -> None:
        shares[space, run] = share
        with arguments.log.open("a") as log:
            print(json.dumps([space, run, share]), file=log)

    wanted = [Run(*run) for run in product(arguments.strategies, arguments.trials, range(1, arguments.seeds + 1))]
    for path in arguments.spaces:
        space, runs = Space(path), [run for run in wanted if (path.name, run) not in shares]
        tune(path, space, [run for run in runs if run.strategy in OURS], partial(report, path.name))
        if theirs := [run for run in runs if run.strategy not in OURS]:
            kernel_tuner_peer.tune(space, theirs, partial(report, path.name))

    names = [path.name for path in arguments.spaces]
    rows = [[name, *(summary(shares, name, trials, names) for trials in arguments.trials)] for name in everyone]
    print(table(["Strategy", *(f"{trials} trials" for trials in arguments.trials)], rows))


if __name__ == "__main__":
    main()

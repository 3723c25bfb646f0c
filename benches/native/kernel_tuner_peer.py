"""Kernel Tuner's strategies on a recorded space, in its simulation mode.

It sees each configuration's recorded mean, which has no noise, and is credited with the best that it visited.
"""

import json
import multiprocessing
import random
import signal
import tempfile
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from kernel_tuner import interface, util

from recorded import Run, Space

STRATEGIES = [
    "bayes_opt",
    "genetic_algorithm",
    "simulated_annealing",
    "hybrid_vndx",
    "greedy_ils",
    "pso",
]
# Its default method refits only when measuring is slow, which in a simulation is seldom.
SETTINGS = {"bayes_opt": {"method": "ei"}}
# A run that tries nothing new for this long has stalled, and keeps what it has found.
STALL_SECONDS = 2


@dataclass(eq=False)
class Relay:
    """A strategy that runs the real ones, each in a fork, so that the search space is built once."""

    space: Space
    runs: list[Run]
    report: Callable[[Run, float], None]

    def tune(self, searchspace: Any, runner: Any, options: Any) -> list[Any]:
        for run in self.runs:
            interface.strategy_map[run.strategy].tune  # noqa: B018 - imports it before the fork
            ours, theirs = multiprocessing.Pipe()
            child = multiprocessing.get_context("fork").Process(
                target=search, args=(run, searchspace, runner, options, theirs)
            )
            child.start()
            theirs.close()
            self.report(run, max(self.space.share(tuple(key.split(","))) for key in ours.recv()))
            child.join()
        return []


def search(run: Run, searchspace: Any, runner: Any, options: Any, pipe: Connection) -> None:
    visited = -1

    def watch(*_: object) -> None:
        nonlocal visited
        if visited == (visited := len(runner.visited_results)) and visited > 0:
            raise TimeoutError

    signal.signal(signal.SIGVTALRM, watch)
    signal.setitimer(signal.ITIMER_VIRTUAL, STALL_SECONDS, STALL_SECONDS)
    random.seed(run.seed)
    np.random.seed(run.seed)  # noqa: NPY002 - the generator that Kernel Tuner uses
    # As an attribute, which hides the item of that name.
    options.strategy_options = interface.Options({"max_fevals": run.trials} | SETTINGS.get(run.strategy, {}))
    options["max_fevals"], options["budget"] = run.trials, util.TuningBudget(None, run.trials)
    with suppress(TimeoutError):
        interface.strategy_map[run.strategy].tune(searchspace, runner, options)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    pipe.send(runner.visited_results)


def tune(space: Space, runs: list[Run], report: Callable[[Run, float], None]) -> None:
    rows = {tuple(map(int, key)): time for key, time in space.times.items()}
    # One failure's cost of 1e308 ruins the Gaussian process, so that strategy is spared them.
    if bayesian := [run for run in runs if run.strategy == "bayes_opt"]:
        simulate(space, {row: time for row, time in rows.items() if time}, Relay(space, bayesian, report))
    if others := [run for run in runs if run not in bayesian]:
        simulate(space, rows, Relay(space, others, report))


def simulate(space: Space, rows: Mapping[tuple[int, ...], float | None], relay: Relay) -> None:
    values = {name: sorted({row[at] for row in rows}) for at, name in enumerate(space.names)}
    unmetered = {"compile_time": 0, "verification_time": 0, "benchmark_time": 0}
    failed = {"time": "RuntimeFailedConfig", "__error__": "RuntimeFailedConfig"}
    entries = {
        ",".join(map(str, row)): dict(zip(values, row, strict=True)) | unmetered | ({"time": time} if time else failed)
        for row, time in rows.items()
    }
    head = {"device_name": "recorded", "kernel_name": "kernel", "problem_size": 1, "objective": "time"}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        cache = Path(folder, "cache.json")
        cache.write_text(json.dumps(head | {"tune_params_keys": space.names, "tune_params": values, "cache": entries}))
        restriction = util.FunctionConstraint(lambda *row: row in rows)
        interface.tune_kernel(
            "kernel",
            "__global__ void kernel() {}",
            1,
            [],
            values,
            restrictions=[restriction],
            strategy=relay,
            cache=cache,
            simulation_mode=True,
            quiet=True,
        )

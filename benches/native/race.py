"""Times contenders in shuffled rounds on the same cores.

Each has its own process, which is stopped while it waits: every runtime's idle threads spin, and
would otherwise slow whichever came next.
"""

import multiprocessing
import os
import random
import signal
import statistics
import time
from multiprocessing.connection import Connection

import numpy as np

from contender import Contender, Ready
from problems import Array

WARM_UP_SECONDS = 0.015
SAMPLE_SECONDS = 0.04
GPU_SAMPLE_SECONDS = 0.006

# Importing it in every contender would take half of a short race.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["onnx"])

# The seconds of each round's sample, or why the contender is out.
Outcome = list[float] | str


def race(contenders: dict[str, Contender], expected: Array, rounds: int) -> dict[str, Outcome]:
    outcomes: dict[str, Outcome] = {}
    samples: dict[str, list[float]] = {}
    entrants: dict[str, tuple[int, Connection]] = {}
    try:
        for name, contender in contenders.items():
            ours, theirs = multiprocessing.Pipe()
            process = PROCESSES.Process(target=serve, args=(contender, expected, theirs))
            process.start()
            theirs.close()
            try:
                problem = ours.recv()
            except EOFError:
                problem = "it crashed"
            if problem:
                outcomes[name] = problem
            elif process.pid:
                os.kill(process.pid, signal.SIGSTOP)
                entrants[name] = (process.pid, ours)
        for _ in range(rounds):
            for name, (pid, pipe) in random.sample(list(entrants.items()), len(entrants)):
                os.kill(pid, signal.SIGCONT)
                pipe.send(None)
                samples.setdefault(name, []).append(pipe.recv())
                os.kill(pid, signal.SIGSTOP)
    finally:
        for child in multiprocessing.active_children():
            child.kill()
            child.join()
    return outcomes | samples


def race_here(contenders: dict[str, Contender], expected: Array, rounds: int) -> dict[str, Outcome]:
    """In this process, for those on a GPU: none of them spins, and each would take seconds to start in its own."""
    outcomes: dict[str, Outcome] = {}
    entrants: dict[str, Ready] = {}
    for name, contender in contenders.items():
        ready = entered(contender, expected)
        if isinstance(ready, str):
            outcomes[name] = ready
        else:
            entrants[name] = ready
    samples: dict[str, list[float]] = {name: [] for name in entrants}
    for _ in range(rounds):
        for name in random.sample(list(entrants), len(entrants)):
            samples[name].append(median_seconds(entrants[name], GPU_SAMPLE_SECONDS))
    for ready in entrants.values():
        ready.close()
    return outcomes | samples


def entered(contender: Contender, expected: Array) -> Ready | str:
    """Or why it is out."""
    try:
        ready = contender()
        check(ready, expected)
    except Exception as error:  # noqa: BLE001 - a peer may lack an operator, and says so in its own way
        return str(error).strip().splitlines()[0][:200]
    return ready


def serve(contender: Contender, expected: Array, pipe: Connection) -> None:
    ready = entered(contender, expected)
    if isinstance(ready, str):
        pipe.send(ready)
        return
    pipe.send(None)
    while True:
        pipe.recv()
        median_seconds(ready, WARM_UP_SECONDS)
        pipe.send(median_seconds(ready, SAMPLE_SECONDS))


def check(ready: Ready, expected: Array) -> None:
    ready.run()
    if ready.output:
        wanted = expected.astype(np.float64)
        error = np.abs(ready.output().reshape(wanted.shape) - wanted).max() / (np.abs(wanted).max() or 1)
        if not error <= ready.tolerance:
            raise ValueError(f"its output is off by {error:.1e} of the largest value")


def median_seconds(ready: Ready, span: float) -> float:
    marks, results = [time.perf_counter()], []
    while marks[-1] - marks[0] < span:
        results.append(ready.run())
        marks.append(time.perf_counter())
    return float(statistics.median(results if ready.times_itself else np.diff(marks)))

"""`tune`, which passes its options on to the command line."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _command, _torch
from ._errors import InputError
from ._manifest import as_numpy
from ._progress import Progress
from ._result import Result, row

FilePath = str | os.PathLike[str]
DEFAULT_FOLDER = Path("stormdrop-out")


def tune(
    workload: Any,
    inputs: Any = None,
    *,
    device: str | Iterable[str] | None = None,
    sizes: Mapping[str, int | tuple[int, int]] | None = None,
    time: float | str | None = None,
    trials: int | None = None,
    strategy: str | None = None,
    explore: int | None = None,
    exploit: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    context: int | None = None,
    winograd: bool = False,
    random_weights: bool = False,
    limits: Mapping[str, int] | None = None,
    features: Iterable[str] | None = None,
    schedule: Mapping[str, Any] | list[Mapping[str, Any]] | FilePath | None = None,
    expected: Mapping[str, Any] | None = None,
    files: Mapping[str, str | bytes] | None = None,
    prior: FilePath | list[FilePath] | None = None,
    log: FilePath | None = None,
    fresh: bool = False,
    out: FilePath | None = None,
    dynamic_shapes: Any = None,
    progress: bool | None = None,
    on_trial: Callable[[dict[str, Any]], Any] | None = None,
    on_event: Callable[[dict[str, Any]], Any] | None = None,
) -> Result:
    """Finds the fastest kernel, and exports it to the directory `result.out`.

    `workload` is a file's path, a built-in name, a workload's or a template's text, or a PyTorch module. `inputs` are
    arrays to check on, by name. A module needs them as examples, and may have them in order. The device is the CPU,
    unless a template needs another. Interrupting ends the search, and gives the best so far.
    """
    with tempfile.TemporaryDirectory() as scratch:
        if _torch.is_module(workload):
            target, inputs = _torch.export(workload, inputs, dynamic_shapes, Path(out or DEFAULT_FOLDER))
            out = out or target.parent
        elif not isinstance(workload, str | os.PathLike):
            raise TypeError(f"tune takes a path, a name, a text or a PyTorch module, and not {type(workload).__name__}")
        elif isinstance(workload, str) and _is_text(workload):
            target = _written(Path(scratch), "workload", workload, files or {})
            out = out or DEFAULT_FOLDER / f"workload-{hashlib.sha256(workload.encode()).hexdigest()[:12]}"
        else:
            target = Path(workload)
        if isinstance(schedule, Mapping | list):
            schedule = _written(Path(scratch), ".schedule.json", json.dumps(schedule), {})

        options = {
            "device": device or [],
            "default-device": "cpu",
            "size": _pairs(sizes or {}),
            "time": time if time is None or isinstance(time, str) else f"{time}s",
            "trials": trials,
            "strategy": strategy,
            "explore": explore,
            "exploit": exploit,
            "seed": seed,
            "threads": threads,
            "context": context,
            "limits": None if limits is None else ",".join(_pairs(limits)) or "default",
            "features": None if features is None else ",".join(features) or "none",
            "schedule": schedule,
            "input": _saved(Path(scratch), "inputs", inputs),
            "expect": _saved(Path(scratch), "expected", expected),
            "prior": prior,
            "log": log,
            "out": out,
        }
        flags = {"winograd": winograd, "random-weights": random_weights, "fresh": fresh, "json": True, "events": True}
        arguments = [f"--{name}={value}" for name, given in options.items() for value in _each(given)]
        arguments += [f"--{name}" for name, is_on in flags.items() if is_on]

        messages: list[dict[str, Any]] = []
        bar = Progress(progress)

        def receive(message: dict[str, Any]) -> None:
            messages.append(message | {"source": None} if "source" in message else message)
            if "type" in message:
                bar.show(message)
                if on_event:
                    on_event(message)
                if on_trial and message["type"] == "trial":
                    on_trial(row(message))

        try:
            _command.run(["tune", *arguments, "--", str(target)], receive)
        except InputError as error:
            raise InputError(str(error).replace(scratch + os.sep, "")) from None
        finally:
            bar.close(is_done=bool(messages) and "out" in messages[-1])
    return Result(messages.pop(), messages, target.absolute() if target.suffix.lower() == ".onnx" else None)


def _is_text(workload: str) -> bool:
    return "\n" in workload or ("=" in workload and "[" in workload and not os.path.exists(workload))


def _written(folder: Path, name: str, text: str, beside: Mapping[str, str | bytes]) -> Path:
    for own, contents in {**beside, name: text}.items():
        if Path(own).name != own:
            raise InputError(f"`files` has plain names, with no folder, and not {own!r}")
        (folder / own).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return folder / name


def _saved(folder: Path, role: str, arrays: Any) -> list[str]:
    if arrays is not None and not isinstance(arrays, Mapping):
        raise TypeError(f"`{role}` must be a dict of arrays by name")
    options = []
    for at, (name, array) in enumerate((arrays or {}).items()):
        np.save(path := folder / f".{role}{at}.npy", as_numpy(array), allow_pickle=False)
        options.append(f"{name}={path}")
    return options


def _pairs(numbers: Mapping[str, int | tuple[int, int]]) -> list[str]:
    return [f"{name}=" + "..=".join(map(str, _each(number))) for name, number in numbers.items()]


def _each(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]

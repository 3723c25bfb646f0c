"""Runs the `stormdrop` binary that the wheel holds."""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import IO, Any

from ._errors import Error, InputError

BAD_INPUT = 2


@cache
def binary() -> str:
    files = metadata.distribution("stormdrop").files or []
    return str(next(file for file in files if file.name in ("stormdrop", "stormdrop.exe")).locate())


def run(arguments: list[str], receive: Callable[[Any], None]) -> None:
    """`receive` gets each line of JSON that it prints. A first interrupt only asks it to finish."""
    # It finds pip's NVRTC through the first Python on the path.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as messages:
        # In its own session, it gets an interrupt once, and not from the terminal too.
        process = subprocess.Popen(
            [binary(), *arguments],
            env=os.environ | {"PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=messages,
            start_new_session=True,
        )
        try:
            _follow(process, receive)
        except BaseException:
            process.kill()
            raise
        finally:
            process.wait()
        messages.seek(0)
        text = "\n" + messages.read()
    if process.returncode:
        cause = text.partition("\nerror: ")[2] or f"stormdrop ended with the code {process.returncode}:{text[-2000:]}"
        raise (InputError if process.returncode == BAD_INPUT else Error)(cause.partition("\nUsage: ")[0].strip())
    for line in text.splitlines():
        if line.startswith("warning: "):
            warnings.warn(line.removeprefix("warning: "), stacklevel=3)


def _follow(process: "subprocess.Popen[bytes]", receive: Callable[[Any], None]) -> None:
    assert process.stdout
    lines, is_stopping = _lines(process.stdout), False
    while True:
        try:
            while line := lines.get():
                if line.startswith(b"{"):
                    receive(json.loads(line))
            return
        except KeyboardInterrupt:
            if is_stopping:
                raise
            is_stopping = True
            # On Windows it shares the console, and so has had the interrupt already.
            if os.name == "posix":
                process.send_signal(signal.SIGINT)


def _lines(stream: IO[bytes]) -> queue.SimpleQueue[bytes]:
    """Another thread reads, so that an interrupt cannot lose a part of a line. An empty one is the end."""
    waiting = queue.SimpleQueue[bytes]()

    def read() -> None:
        with stream:
            for line in stream:
                waiting.put(line)
        waiting.put(b"")

    threading.Thread(target=read, daemon=True).start()
    return waiting

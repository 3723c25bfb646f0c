"""Compiles an export into a library, which is kept in the user's cache under the hash of what made it."""

import hashlib
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import platformdirs

from ._errors import Error


def for_cpu(folder: Path, flags: list[str]) -> Path:
    command = [*shlex.split(os.environ.get("CC") or "cc"), *flags, "-shared", "-fPIC", "kernel.c", "-lm"]
    return _compiled(folder / "kernel.c", command, "install gcc or clang, or set CC")


def for_cuda(folder: Path, architecture: str) -> Path:
    command = ["nvcc", "-O3", f"-arch={architecture}", "-shared", "-Xcompiler=-fPIC", "kernel.cu"]
    return _compiled(folder / "kernel.cu", command, "put the CUDA toolkit on PATH")


def _compiled(file: Path, command: list[str], advice: str) -> Path:
    source, cache = file.read_bytes(), platformdirs.user_cache_path("stormdrop", ensure_exists=True)
    library = cache / f"{hashlib.sha256(repr(command).encode() + source).hexdigest()}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            Path(scratch, file.name).write_bytes(source)
            try:
                subprocess.run([*command, "-o", library.name], cwd=scratch, capture_output=True, check=True)
            except OSError as cause:
                raise Error(f"cannot run `{command[0]}` ({cause}): {advice}") from cause
            except subprocess.CalledProcessError as cause:
                raise Error(f"cannot compile {file}:\n{cause.stderr.decode(errors='replace')[:2000]}") from None
            Path(scratch, library.name).replace(library)
    return library

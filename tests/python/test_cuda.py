"""The tests' stand-in for CUDA has the host's memory as its device's, so PyTorch's CPU stands in for the GPU."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import stormdrop

TEXT = """size T = 1..=3
input x[T, 8], codes[4]: u4
weight w[8]
output y[t < T] = sum[k < 8](x[t, k] * w[k]) + codes[t]"""


@pytest.fixture
def shim(root, tmp_path, monkeypatch):
    sources, driver = root / "tests/integration/native/cuda", tmp_path / "libcuda.so"
    defines = [f'-DFOLDER="{tmp_path}"', f'-DSHIM="{sources}/shim.h"']
    subprocess.run(["g++", "-shared", "-fPIC", "-o", driver, sources / "driver.cpp", *defines], check=True)
    (tmp_path / "libnvrtc.so.13").symlink_to(driver)
    build = f"g++ -w -shared -fPIC -include {shlex.quote(str(sources / 'shim.h'))} -xc++ $5 -xnone {driver} -o $7"
    Path(tmp_path, "nvcc").write_text(f"#!/bin/sh\n{build}")
    Path(tmp_path, "nvcc").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setattr("stormdrop._memory.Cuda.DEVICE", "cpu")
    answers = {"is_available": True, "get_device_capability": (8, 0), "current_device": 0}
    for name, answer in (answers | {"current_stream": 0, "default_stream": 0}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)


@pytest.mark.skipif(sys.platform != "linux", reason="needs g++ on Linux")
def test_a_cuda_export_takes_arrays_and_tensors(shim, monkeypatch):
    w, codes = np.arange(8, dtype="f4"), np.array([15, 0, 7, 1])
    kernel = stormdrop.load(stormdrop.tune(TEXT, device="cuda", trials=0), {"w": w})
    unaligned = torch.arange(25.0)[1:].view(3, 8)
    for x in [unaligned, unaligned.clone()[:2], unaligned.T.contiguous().T, unaligned.numpy()[::-1]]:
        y = kernel(x, codes)["y"]
        assert type(y) is type(x) and y.tolist() == (np.asarray(x) @ w + codes[: len(x)]).tolist()
    with pytest.raises(TypeError, match="float64"):
        kernel(unaligned.double(), codes)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: 1)
    with pytest.raises(stormdrop.InputError, match="default stream"):
        kernel(unaligned, codes)

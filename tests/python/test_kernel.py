import json
import os
import pickle
import shutil
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import stormdrop

DENSE = """size T = 1..=300, K = 64
input X[T, K]
weight W[K, 48]
output Y[t < T, j < 48] = sum[k < K](X[t, k] * W[k, j])
output pairs[t < T / 2 + 1] = X[t * 2 - 1, 0] ?? 7"""
random = np.random.default_rng(0)
W, X = random.normal(size=(64, 48)).astype("f4"), random.normal(size=(300, 64)).astype("f4")


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    return stormdrop.tune(DENSE, trials=0, out=tmp_path_factory.mktemp("dense"))


@pytest.fixture(scope="module")
def kernel(dense):
    return stormdrop.load(dense.out, {"W": W})


def is_right(kernel, x):
    return np.allclose(kernel(x)["Y"], np.asarray(x) @ W, atol=1e-4)


def test_any_layout_and_length_gives_numpys_result(kernel):
    unaligned = np.frombuffer(b"-" + X.tobytes(), "f4", offset=1).reshape(X.shape)
    read_only = np.frombuffer(X.tobytes(), "f4").reshape(X.shape)
    for x in [
        X,
        X[:1],
        X[::-3],
        np.asfortranarray(X),
        X.astype(">f4"),
        unaligned,
        read_only,
        np.broadcast_to(X[0], (9, 64)),
    ]:
        assert is_right(kernel, x)
    assert kernel(X=X[:5])["pairs"].tolist() == [7, X[1, 0], X[3, 0]]


def test_outputs_are_new_arrays(kernel):
    first, second = kernel(X[:9])["Y"], kernel(X[9:18])["Y"]
    assert not np.shares_memory(first, second) and np.allclose(pickle.loads(pickle.dumps(first)), X[:9] @ W, atol=1e-4)


def test_tensors_give_tensors_and_nothing_is_copied(kernel):
    tensor = torch.tensor(X, requires_grad=True)
    assert torch.allclose(kernel(tensor.T.contiguous().T)["Y"], tensor @ torch.tensor(W), atol=1e-4)
    for x in [X, tensor]:
        tracemalloc.start()
        output = kernel(x)["Y"]
        assert output.nbytes < tracemalloc.get_traced_memory()[1] < output.nbytes + X.nbytes / 4
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("in_order", "by_name", "error", "cause"),
    [
        ([X.astype("f8")], {}, TypeError, "must be float32, and not float64"),
        ([X[:, :9]], {}, ValueError, r"shape \(300, 64\), and not \(300, 9\)"),
        ([X[0]], {}, ValueError, "must have the shape"),
        ([X[:0]], {}, ValueError, "`T` is 0, and must be from 1 to 300"),
        ([np.tile(X, (2, 1))], {}, ValueError, "`T` is 600"),
        ([torch.zeros(9, 64, device="meta")], {}, ValueError, "is on meta"),
        ([], {"x": X}, TypeError, r"must be \['X'\], and not \['x'\]"),
        ([X], {"X": X}, TypeError, "twice"),
        ([X, X], {}, TypeError, "too many"),
    ],
)
def test_a_wrong_input_is_refused_and_harms_nothing(kernel, in_order, by_name, error, cause):
    with pytest.raises(error, match=cause):
        kernel(*in_order, **by_name)
    assert is_right(kernel, X[:7])


def test_what_cannot_be_loaded_says_why(dense, monkeypatch):
    with pytest.raises(TypeError, match=r"weights must be \['W'\]"):
        stormdrop.load(dense)
    with pytest.raises(stormdrop.InputError, match="`W` must have the shape"):
        stormdrop.load(dense, {"W": W.T})
    with pytest.raises(stormdrop.InputError, match="not an export"):
        stormdrop.load("nowhere")
    manifest = shutil.copytree(dense.out, dense.out.with_name("copy")) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"target": "webgpu"}))
    with pytest.raises(stormdrop.InputError, match="is for webgpu"):
        stormdrop.load(manifest.parent, {"W": W})
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(stormdrop.Error, match="set CC"):
        stormdrop.load(dense, {"W": W})


def test_threads_share_a_kernel(kernel):
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda length: is_right(kernel, X[:length]), range(1, 301)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_can_run_a_kernel_that_another_thread_was_running(kernel):
    is_over = threading.Event()

    def run():
        while not is_over.is_set():
            kernel(X)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        try:
            for _ in range(20):
                if not (child := os.fork()):
                    os._exit(int(not is_right(kernel, X[:33])))
                assert os.waitpid(child, 0)[1] == 0
        finally:
            is_over.set()
        running.result()


def test_narrow_types_are_converted_only_if_their_values_fit():
    text = """input a[7]: i4, b[7]: i32, keep[7]: bool
    weight w[7]: u4
    output low[i < 7]: i4 = a[i]
    output total[i < 7]: i32 = a[i] + b[i] * w[i] * keep[i]"""
    a, b, keep = np.array([-8, 7, 0, -1, 3, -5, 2]), np.arange(7) * 10**7, np.arange(7) % 3 > 0
    kernel = stormdrop.load(stormdrop.tune(text, trials=0), {"w": a + 8})
    outputs = kernel(a, b, keep)
    assert (outputs["low"].tolist(), outputs["total"].tolist()) == (a.tolist(), (a + b * (a + 8) * keep).tolist())
    with pytest.raises(ValueError, match="`a` holds 8"):
        kernel(a + 1, b, keep)
    with pytest.raises(ValueError, match="`b` holds 6000000000"):
        kernel(a, b * 100, keep)


def test_a_length_that_no_shape_settles_is_given():
    text = "size T = 1..=9\ninput x[]\noutput y[t < T] = x[] * t"
    kernel = stormdrop.load(stormdrop.tune(text, trials=0))
    assert kernel.run({"x": np.float32(2)}, {"T": 3})["y"].tolist() == [0, 2, 4]
    with pytest.raises(stormdrop.InputError, match="do not settle `T`"):
        kernel(np.float32(2))

"""cuBLAS and cuDNN through PyTorch, with cuDNN's own search on, timed by CUDA events."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from contender import Contender, Ready
from problems import Problem

RUNS_IN_A_GRAPH = 64
# TF32 keeps ten bits of each operand.
TF32_TOLERANCE = 1e-2
PRECISIONS = {"f32": False, "TF32": True}
IMAGES = ["conv3x3", "conv7x7_stem", "depthwise", "max_pool"]


def pytorch(problem: Problem) -> dict[str, Contender]:
    """Each way that might be the fastest, named as in "f32: conv2d, channels last"."""
    return {
        f"{precision}: {name}{', channels last' * channels_last}": partial(ready, problem, way, channels_last, tf32)
        for precision, tf32 in PRECISIONS.items()
        for name, way in ways()[problem.name].items()
        for channels_last in ([False, True] if problem.name in IMAGES else [False])
    }


def ways() -> dict[str, dict[str, Callable[..., Any]]]:
    import torch
    from torch.nn import functional as f

    def blur(image: Any, tap: Any) -> Any:
        across = f.conv2d(image[None], tap.view(1, 1, 1, 9), padding=(0, 4))
        return f.conv2d(across, tap.view(1, 1, 9, 1), padding=(4, 0))

    @cache
    def causal_mask(tokens: int) -> Any:
        return torch.full((tokens, tokens), -1e30, device="cuda").triu(1)

    @cache
    def ones(length: int) -> Any:
        return torch.ones(length, device="cuda")

    def attention(q: Any, k: Any, v: Any) -> Any:
        return causal_mask(q.shape[1]).baddbmm(q, k.mT, alpha=q.shape[2] ** -0.5).softmax(2) @ v

    def fused_attention(q: Any, k: Any, v: Any) -> Any:
        return f.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)

    def fused_convolution(x: Any, k: Any, bias: Any) -> Any:
        return torch.cudnn_convolution_relu(x, k, bias, (1, 1), (1, 1), (1, 1), 1)

    return {
        "attention": {"scaled_dot_product_attention": fused_attention, "baddbmm, softmax, bmm": attention},
        "blur": {"conv2d, conv2d": blur},
        "conv3x3": {
            "conv2d, relu": lambda x, k, bias: f.conv2d(x, k, bias, padding=1).relu_(),
            "cudnn_convolution_relu": fused_convolution,
        },
        "conv7x7_stem": {"conv2d": lambda x, k: f.conv2d(x, k, stride=2, padding=3)},
        "dense_gelu": {"addmm, gelu": lambda x, w, bias: f.gelu(bias.addmm(x, w))},
        "depthwise": {"conv2d, clamp": lambda x, k: f.conv2d(x, k[:, None], padding=1, groups=len(k)).clamp_(0, 6)},
        "gemv": {"mv": lambda x, w: w.mv(x)},
        "layer_norm": {"layer_norm": lambda x, gain, bias: f.layer_norm(x, gain.shape, gain, bias)},
        "matmul": {"mm": lambda a, b: a @ b},
        "max_pool": {"max_pool2d": lambda x: f.max_pool2d(x, 3, 2)},
        "row_sum": {"sum": lambda x: x.sum(1), "mv with ones": lambda x: x.mv(ones(x.shape[1]))},
        "softmax": {"softmax": lambda x: x.softmax(1)},
    }


def ready(problem: Problem, way: Callable[..., Any], channels_last: bool, tf32: bool) -> Ready:
    """An image is already in its layout, and the output stays in it."""
    import torch

    tensors = [torch.from_numpy(array).cuda() for array in (problem.inputs | problem.weights).values()]
    if problem.name in IMAGES:
        tensors[0] = tensors[0][None]
    if channels_last:
        tensors = [x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x for x in tensors]
    return replayed(partial(way, *tensors), tf32)


def replayed(run: Callable[[], Any], tf32: bool, stream: Any = None) -> Ready:
    """A graph keeps the host's overhead, which is longer than most of these kernels, out of their times."""
    import torch

    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
    run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        for _ in range(RUNS_IN_A_GRAPH):
            output = run()

    def sample() -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        # The first keeps the device busy while the others are queued.
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / RUNS_IN_A_GRAPH

    # The graph holds only the addresses of what `run` owns.
    made = Ready(sample, lambda: output.cpu().numpy(), times_itself=True, close=lambda: run)
    if tf32:
        made.tolerance = TF32_TOLERANCE
    return made

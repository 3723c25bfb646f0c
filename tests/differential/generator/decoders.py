"""Writes small decoders of many shapes, with the logits that ONNX Runtime gives as it takes some tokens in pieces."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from quantised import main

WORDS, LAYERS, CONTEXT = 83, 2, 72
PIECES = [5, 1, 1, 40, 2, 1, 21, 1]
# Each seed takes one in turn: onnxruntime-genai's two, two other operators, and two of plain operators.
STYLES = ["grouped", "rotated first", "multi-head", "standard", "compared", "triangle"]


@dataclass
class Decoder:
    rng: np.random.Generator
    style: str
    heads: int
    shared: int
    size: int
    weights: str
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[TensorProto] = field(default_factory=list)

    @property
    def width(self) -> int:
        return self.heads * self.size

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def constant(self, value: Any, dtype: Any = None) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def floats(self, value: Any) -> str:
        return self.constant(value, np.float16 if self.weights == "f16" else np.float32)

    def drawn(self, *shape: int, scale: float = 1, mean: float = 0) -> str:
        return self.floats(mean + scale * self.rng.standard_normal(shape))

    def op(self, operator: str, *inputs: Any, outputs: list[str] | None = None, **attributes: Any) -> str:
        """An input that is no name is integers. Microsoft's operators begin with `ms.`."""
        names = [own if isinstance(own, str) else self.constant(own, np.int64) for own in inputs]
        domain, outputs = "com.microsoft" if "." in operator else "", outputs or [f"t{len(self.nodes)}"]
        self.nodes.append(helper.make_node(operator.removeprefix("ms."), names, outputs, domain=domain, **attributes))
        return outputs[0]

    def linear(self, x: str, terms: int, columns: int) -> str:
        if self.weights != "4-bit":
            return self.op("MatMul", x, self.drawn(terms, columns, scale=terms**-0.5))
        blocks = terms // 16
        values = self.constant(self.rng.integers(0, 256, (columns, blocks, 8)), np.uint8)
        inputs = [x, values, self.drawn(columns, blocks, scale=0.2 * terms**-0.5)]
        inputs += [self.constant(self.rng.integers(0, 256, (columns, -(-blocks // 2))), np.uint8)] * (self.heads % 2)
        return self.op("ms.MatMulNBits", *inputs, K=terms, N=columns, bits=4, block_size=16)

    def normalised(self, x: str) -> str:
        gain = self.drawn(self.width, scale=0.2, mean=1)
        if self.style == "triangle":
            return self.op("LayerNormalization", x, gain, self.drawn(self.width, scale=0.1))
        if self.style != "compared":
            return self.op("SimplifiedLayerNormalization", x, gain, epsilon=1e-5)
        mean = self.op("ReduceMean", self.op("Pow", x, self.floats(2)), [-1])
        return self.op("Mul", gain, self.op("Div", x, self.op("Sqrt", self.op("Add", mean, self.floats(1e-5)))))

    def tables(self, pairs: int) -> list[str]:
        angles = np.arange(CONTEXT)[:, None] * 100.0 ** -(np.arange(pairs) / pairs)
        return [self.floats(np.cos(angles)), self.floats(np.sin(angles))]

    def by_head(self, x: str) -> str:
        return self.op("Transpose", self.op("Reshape", x, [0, 0, -1, self.size]), perm=[0, 2, 1, 3])


def grouped(model: Decoder, x: str, past: list[str], present: list[str]) -> str:
    widths, interleaved = [count * model.size for count in [model.heads, model.shared, model.shared]], model.pick(0, 1)
    total = model.op("Cast", model.op("Gather", model.op("Shape", "attention_mask"), 1), to=TensorProto.INT32)
    last = model.op("Sub", model.op("ReduceSum", "attention_mask", [1], keepdims=0), [1])
    lengths = [model.op("Cast", last, to=TensorProto.INT32), total]
    tables, options = model.tables(model.pick(8, model.size // 2)), {"local_window_size": model.pick(-1, 9)}
    if model.style == "grouped":
        inputs = [model.linear(x, model.width, sum(widths)), "", "", *past, *lengths, *tables]
        options |= {"do_rotary": 1, "rotary_interleaved": interleaved, "softcap": model.pick(0.0, 2.0)}
    else:
        q, k, v = (model.linear(x, model.width, width) for width in widths)
        tables = model.tables(model.size // 2)
        q, k = (model.op("ms.RotaryEmbedding", own, "position_ids", *tables, interleaved=interleaved) for own in [q, k])
        inputs = [q, k, v, *past, *lengths]
    counts = {"num_heads": model.heads, "kv_num_heads": model.shared}
    return model.op("ms.GroupQueryAttention", *inputs, outputs=[f"{present[0]} mean", *present], **counts, **options)


def attention(model: Decoder, x: str, past: list[str], present: list[str]) -> str:
    if model.style in ["grouped", "rotated first"]:
        return grouped(model, x, past, present)
    q, k, v = (model.linear(x, model.width, n * model.size) for n in [model.heads, model.shared, model.shared])
    outputs = [f"{present[0]} mean", *present]
    if model.style == "multi-head":
        inputs = [q, k, v, "", "", "", *past]
        return model.op("ms.MultiHeadAttention", *inputs, outputs=outputs, num_heads=model.heads, unidirectional=1)
    q, k, v = map(model.by_head, [q, k, v])
    if model.style == "standard":
        tables = model.tables(model.size // 2)
        q, k = (model.op("RotaryEmbedding", own, *tables, "position_ids") for own in [q, k])
        mean = model.op("Attention", q, k, v, "", *past, outputs=outputs, is_causal=1)
    else:
        if model.style == "compared":
            q, k = rotated(model, q), rotated(model, k)
        joined = zip(past, [k, v], present, strict=True)
        k, v = (repeated(model, model.op("Concat", old, new, axis=2, outputs=[name])) for old, new, name in joined)
        scores = model.op("MatMul", q, model.op("Transpose", k, perm=[0, 1, 3, 2]))
        scores = model.op("Add", model.op("Mul", scores, model.floats(model.size**-0.5)), mask(model, past[0]))
        mean = model.op("MatMul", model.op("Softmax", scores, axis=-1), v)
    return model.op("Reshape", model.op("Transpose", mean, perm=[0, 2, 1, 3]), [0, 0, -1])


def rotated(model: Decoder, x: str) -> str:
    half = model.size // 2
    cos, sin = (model.op("Unsqueeze", model.op("Gather", own, "position_ids"), [1]) for own in model.tables(half))
    cos, sin = (model.op("Concat", own, own, axis=-1) for own in [cos, sin])
    first, second = (model.op("Slice", x, [start], [start + half], [3]) for start in [0, half])
    turned = model.op("Concat", model.op("Neg", second), first, axis=-1)
    return model.op("Add", model.op("Mul", x, cos), model.op("Mul", turned, sin))


def repeated(model: Decoder, x: str) -> str:
    wide = model.op("Expand", model.op("Unsqueeze", x, [2]), [1, 1, model.heads // model.shared, 1, 1])
    return model.op("Reshape", wide, [1, model.heads, -1, model.size])


def mask(model: Decoder, cache: str) -> str:
    past = model.op("Gather", model.op("Shape", cache), 2)
    count, total = (model.op("Shape", name, start=1) for name in ["input_ids", "attention_mask"])
    lowest = model.floats(np.finfo(np.float16 if model.weights == "f16" else np.float32).min)
    if model.style == "compared":
        keys = model.op("Range", 0, model.op("Squeeze", total), 1)
        is_earlier = model.op("LessOrEqual", keys, model.op("Unsqueeze", "position_ids", [1, 3]))
        is_kept = model.op("And", is_earlier, model.op("Cast", "attention_mask", to=TensorProto.BOOL))
        return model.op("Where", is_kept, model.floats(0), lowest)
    later = model.op(
        "Trilu", model.op("Expand", lowest, model.op("Concat", count, total, axis=0)), model.op("Add", past, 1)
    )
    padding = model.op("Sub", model.floats(1), model.op("CastLike", "attention_mask", lowest))
    return model.op("Add", later, model.op("Mul", padding, lowest))


def caches(prefix: str, layer: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for part in ["key", "value"]]


def build(model: Decoder) -> onnx.ModelProto:
    width, inner, table = model.width, model.pick(48, 80), model.drawn(WORDS, model.width)
    x = model.op("Gather", table, "input_ids")
    if model.style in ["multi-head", "triangle"]:
        x = model.op("Add", x, model.op("Gather", model.drawn(CONTEXT, width), "position_ids"))
    for layer in range(LAYERS):
        mean = attention(model, model.normalised(x), caches("past_key_values", layer), caches("present", layer))
        x = model.op("Add", x, model.linear(mean, width, width))
        own = model.normalised(x)
        gate, up = (model.linear(own, width, inner) for _ in range(2))
        gated = model.op("Mul", model.op("Mul", gate, model.op("Sigmoid", gate)), up)
        x = model.op("Add", x, model.linear(gated, inner, width))
    model.op("MatMul", model.normalised(x), model.op("Transpose", table), outputs=["logits"])

    element = TensorProto.FLOAT16 if model.weights == "f16" else TensorProto.FLOAT
    read = {name for node in model.nodes for name in node.input}
    lengths = {"input_ids": "sequence_length", "attention_mask": "total", "position_ids": "sequence_length"}
    inputs = [
        helper.make_tensor_value_info(x, TensorProto.INT64, ["batch", n]) for x, n in lengths.items() if x in read
    ]
    outputs = [helper.make_tensor_value_info("logits", element, None)]
    shape = ["batch", model.shared, "earlier", "size" if model.style == "grouped" else model.size]
    for layer in range(LAYERS):
        inputs += [helper.make_tensor_value_info(name, element, shape) for name in caches("past_key_values", layer)]
        outputs += [helper.make_tensor_value_info(name, element, None) for name in caches("present", layer)]
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(model.nodes, "decoder", inputs, outputs, model.constants)
    return helper.make_model(graph, opset_imports=opsets, ir_version=11)


def write(seed: int, folder: Path) -> None:
    rng, style = np.random.default_rng(seed), STYLES[seed % len(STYLES)]
    heads, shared = [(2, 2), (3, 1), (4, 2)][0 if style == "multi-head" else rng.integers(3)]
    weights = ["4-bit", "f32", "f16"][(seed + seed // len(STYLES)) % 3]
    model = Decoder(rng, style, heads, shared, int(rng.choice([16, 32])), weights)
    file, options = build(model).SerializeToString(), onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(file, options)
    names = [port.name for port in session.get_inputs()]
    cached = [name for name in names if name.startswith("past")]
    cache = [np.zeros((1, shared, 0, model.size), np.float16 if weights == "f16" else np.float32) for _ in cached]
    runs, past = [], 0
    for count in PIECES:
        tokens = rng.integers(0, WORDS, (1, count))
        given = {"input_ids": tokens, "attention_mask": np.ones((1, past + count), np.int64)}
        given |= {"position_ids": np.arange(past, past + count)[None], **dict(zip(cached, cache, strict=True))}
        logits, *cache = session.run(None, {name: given[name] for name in names})
        runs.append({"tokens": tokens[0].tolist(), "logits": [round(x, 5) for x in logits[0, -1].tolist()]})
        past += count
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.onnx").write_bytes(file)
    case = {"label": f"{style}, {weights}", "context": CONTEXT, "layers": LAYERS, "runs": runs}
    (folder / "case.json").write_text(json.dumps(case | {"tolerance": 2e-2 if weights == "f16" else 1e-4}))


if __name__ == "__main__":
    main(write)

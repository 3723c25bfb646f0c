"""Writes the operators that ONNX Runtime's optimiser leaves in an encoder, as quantised.py writes its models."""

from functools import partial
from typing import Any

import numpy as np
from onnx import helper

from quantised import Model, main, write

BATCH, TOKENS, HEADS = 2, 7, 3


def node(model: Model, operator: str, inputs: list[str], outputs: list[str], **attributes: Any) -> list[str]:
    model.nodes.append(helper.make_node(operator, inputs, outputs, domain="com.microsoft", **attributes))
    return [name for name in outputs if name]


def weight(model: Model, *shape: int) -> str:
    return model.constant((model.rng.standard_normal(shape) / 4).astype(np.float32))


def small(model: Model, *shape: int) -> str:
    return model.given(model.rng.standard_normal(shape).astype(np.float32))


def padding(model: Model, keys: int, kinds: list[str]) -> str:
    ends, starts = model.rng.integers(3, keys + 1, BATCH), model.rng.integers(0, 2, BATCH)
    rows = np.arange(keys) < ends[:, None]
    each = rows[:, None] & ((model.rng.random((BATCH, TOKENS, keys)) < 0.7) | (np.arange(keys) == 0))
    masks = {"ends": ends, "both": np.concatenate([ends, starts]), "rows": rows, "each": each}
    kind = str(model.rng.choice(["", *kinds]))
    return kind and model.given(masks[kind].astype(np.int32))


def attention(model: Model) -> list[str]:
    widths, is_causal = [24, 24, model.pick(24, 12)], model.pick(0, 1)
    mask = padding(model, TOKENS, ["ends", "rows"] if is_causal else ["ends", "both", "rows", "each"])
    bias = small(model, 1, HEADS, TOKENS, TOKENS) if model.pick(0, 1) else ""
    inputs = [
        small(model, BATCH, TOKENS, 20),
        weight(model, 20, sum(widths)),
        weight(model, sum(widths)),
        mask,
        "",
        bias,
    ]
    return node(model, "Attention", inputs, ["y"], num_heads=HEADS, qkv_hidden_sizes=widths, unidirectional=is_causal)


def multi_head(model: Model) -> list[str]:
    keys, scale = model.pick(TOKENS, 11), model.pick(0, 1) * 0.3
    inputs = [small(model, BATCH, *shape) for shape in [(TOKENS, 24), (keys, 24), (keys, 12)]]
    inputs += [weight(model, 60) if model.pick(0, 1) else "", padding(model, keys, ["rows"])]
    inputs += [small(model, BATCH, HEADS, TOKENS, keys) if model.pick(0, 1) else ""]
    return node(model, "MultiHeadAttention", inputs, ["y"], num_heads=HEADS, scale=scale)


def skip_normalisation(model: Model) -> list[str]:
    inputs = [model.given(model.floats(BATCH, TOKENS, 20)), small(model, BATCH, TOKENS, 20), weight(model, 20)]
    is_centred = model.pick(0, 1)
    inputs += [weight(model, 20) for _ in range(model.pick(0, 1) + is_centred)]
    operator = "SkipLayerNormalization" if is_centred else "SkipSimplifiedLayerNormalization"
    return node(model, operator, inputs, ["y", "", "", "sum"], epsilon=1e-5)


def embedding(model: Model) -> list[str]:
    words, segments = (model.given(model.rng.integers(0, n, (BATCH, TOKENS), np.int32)) for n in [30, 2])
    tables = [weight(model, rows, 20) for rows in [30, 9, 2]]
    inputs = [words, segments, *tables, weight(model, 20), weight(model, 20), padding(model, TOKENS, ["rows"])]
    return node(model, "EmbedLayerNormalization", inputs, ["y", "lengths"])


def activation(model: Model) -> list[str]:
    x, bias = model.given(model.floats(TOKENS, 20)), weight(model, 20)
    uses = {"Gelu": [x], "BiasGelu": [x, bias], "FastGelu": [x, bias][: model.pick(1, 2)]}
    return [node(model, operator, inputs, [operator])[0] for operator, inputs in uses.items()]


if __name__ == "__main__":
    main(partial(write, [attention, multi_head, attention, skip_normalisation, embedding, activation]))

"""Each supported operator alone in a model, at sizes that it has in real ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Shape = tuple[int, ...]

# A ResNet's first block, BERT's hidden states and feed-forward layer, and its attention scores, at 128 tokens.
IMAGE, SMALL, TOKENS, HIDDEN, SCORES = (
    (1, 64, 56, 56),
    (1, 512, 14, 14),
    (1, 128, 768),
    (1, 128, 3072),
    (1, 12, 128, 128),
)
# YOLOv8's boxes, and GPT-2's vocabulary.
BOXES, LOGITS = (1, 84, 8400), (1, 50257)


@dataclass
class Drawn:
    """A random operand. Floats are normal unless they have a range, and integers are uniform in theirs."""

    shape: Shape
    dtype: Any = np.float32
    between: tuple[float, float] | None = None
    is_weight: bool = False

    def draw(self, rng: np.random.Generator) -> Any:
        values = rng.uniform(*self.between, self.shape) if self.between else rng.standard_normal(self.shape)
        return (values if self.dtype == np.float32 else np.floor(values)).astype(self.dtype)


@dataclass
class Case:
    operator: str
    # A tuple is the shape of a float input, and a list holds constant int64s. `None` leaves an input out.
    operands: tuple[Any, ...]
    attributes: dict[str, Any]

    def name(self) -> str:
        shapes = (
            own if isinstance(own, tuple) else own.shape for own in self.operands if isinstance(own, tuple | Drawn)
        )
        return "-".join([self.operator, *("x".join(map(str, shape)) for shape in shapes)])

    def model(self) -> tuple[onnx.ModelProto, dict[str, Any]]:
        rng, inputs, constants = np.random.default_rng(0), {}, []
        names = ["" if operand is None else f"x{at}" for at, operand in enumerate(self.operands)]
        for name, operand in zip(names, self.operands, strict=True):
            own = Drawn(operand) if isinstance(operand, tuple) else operand
            if isinstance(own, Drawn) and not own.is_weight:
                inputs[name] = own.draw(rng)
            elif name:
                constants.append(
                    numpy_helper.from_array(own.draw(rng) if isinstance(own, Drawn) else np.asarray(own), name)
                )
        outputs = [f"y{at}" for at in range(OUTPUTS.get(self.operator, 1))]
        domain = "com.microsoft" if self.operator in ("MatMulNBits", "GatherBlockQuantized") else ""
        graph = helper.make_graph(
            [helper.make_node(self.operator, names, outputs, domain=domain, **self.attributes)],
            self.operator,
            [
                helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
                for n, x in inputs.items()
            ],
            [
                helper.make_tensor_value_info(n, TensorProto.FLOAT, None)
                if domain
                else helper.make_empty_tensor_value_info(n)
                for n in outputs
            ],
            constants,
        )
        opsets = [helper.make_opsetid("", OPSETS.get(self.operator, 21)), helper.make_opsetid("com.microsoft", 1)]
        return onnx.shape_inference.infer_shapes(helper.make_model(graph, ir_version=10, opset_imports=opsets)), inputs


OUTPUTS = {"TopK": 2, "Split": 3, "DynamicQuantizeLinear": 3}
OPSETS = {"Attention": 23, "RMSNormalization": 23, "Swish": 24}


def case(operator: str, *operands: Any, **attributes: Any) -> Case:
    return Case(operator, operands, attributes)


def weight(*shape: int) -> Drawn:
    return Drawn(shape, is_weight=True)


def positive(shape: Shape, is_weight: bool = False) -> Drawn:
    return Drawn(shape, between=(0.1, 4), is_weight=is_weight)


def whole(shape: Shape, end: int, dtype: Any = np.int64, is_weight: bool = False) -> Drawn:
    return Drawn(shape, dtype, (-end if dtype == np.int8 else 0, end), is_weight)


def pointwise() -> list[Case]:
    unary = """Abs Ceil Cos Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsInf IsNaN LeakyRelu Mish Neg Relu Round
        Selu Sigmoid Sign Sin Softplus Softsign Swish Tanh ThresholdedRelu"""
    binary = "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Sub Sum"
    cases = []
    for shape, row in [(IMAGE, (64, 1, 1)), (HIDDEN, (3072,))]:
        truths, numbers = whole(shape, 2, np.bool_), whole(shape, 1000, np.int32)
        cases += [case(name, shape) for name in unary.split()]
        cases += [case(name, positive(shape)) for name in ["Log", "Reciprocal", "Sqrt"]]
        cases += [case(name, shape, positive(shape if shape == IMAGE else row)) for name in binary.split()]
        cases += [case(name, truths, truths) for name in ["And", "Or", "Xor"]]
        cases += [case(f"Bitwise{name}", numbers, numbers) for name in ["And", "Or", "Xor"]]
        cases += [case("Not", truths), case("BitwiseNot", numbers), case("Where", truths, shape, np.float32(-1e4))]
        cases += [case("BitShift", whole(shape, 256, np.uint8), np.uint8(4), direction="RIGHT")]
        cases += [case("Clip", shape, np.float32(0), np.float32(6)), case("PRelu", shape, weight(*row))]
        cases += [
            case("Pow", positive(shape), np.float32(2 if shape == IMAGE else 0.7)),
            case("Mod", numbers, np.int32(7)),
        ]
        cases += [case("Cast", numbers, to=TensorProto.FLOAT)]
    return cases


def movement() -> list[Case]:
    doubled = np.array([1, 1, 2, 2], np.float32)
    return [
        case("Concat", IMAGE, IMAGE, axis=1),
        case("Concat", (1, 12, 127, 64), (1, 12, 1, 64), axis=2),
        case("DepthToSpace", IMAGE, blocksize=2, mode="CRD"),
        case("DepthToSpace", (1, 9, 224, 224), blocksize=3),
        case("SpaceToDepth", IMAGE, blocksize=2),
        case("SpaceToDepth", (1, 3, 640, 640), blocksize=2),
        case("Expand", (1, 1, 1, 128), list(SCORES)),
        case("Expand", (1, 64, 1, 1), list(IMAGE)),
        case("Gather", weight(30522, 384), whole((1, 128), 30522)),
        case("Gather", BOXES, whole((300,), 8400), axis=2),
        case("GatherElements", (1, 8400, 84), whole((1, 300, 84), 8400), axis=1),
        case("GatherElements", (12, 128, 512), whole((12, 128, 128), 512), axis=2),
        case("GatherND", (128, 128, 64), whole((2000, 2), 128)),
        case("GatherND", (512, 512), whole((20000, 2), 512)),
        case("ScatterElements", (2708, 64), whole((10556, 64), 2708), (10556, 64), axis=0, reduction="add"),
        case("ScatterElements", (128, 1000), whole((128, 1), 1000), (128, 1), axis=1),
        case("ScatterND", (2708, 64), whole((10556, 1), 2708), (10556, 64), reduction="add"),
        case("ScatterND", (512, 768), np.arange(0, 512, 4)[:, None], (128, 768)),
        case("Pad", IMAGE, [0, 0, 1, 1, 0, 0, 1, 1]),
        case("Pad", (1, 32, 128, 128), [0, 0, 4, 4, 0, 0, 4, 4], mode="reflect"),
        case("Slice", BOXES, [4], [84], [1]),
        case("Slice", (1, 3, 640, 640), [0, 1], [640, 640], [2, 3], [2, 2]),
        case("Split", (1, 128, 2304), axis=2, num_outputs=3),
        case("Split", (1, 192, 40, 40), axis=1, num_outputs=3),
        case("Tile", (1, 128, 64), [12, 1, 1]),
        case("Tile", (1, 300, 1), [1, 1, 256]),
        case("Transpose", IMAGE, perm=[0, 2, 3, 1]),
        case("Transpose", (1, 128, 12, 64), perm=[0, 2, 1, 3]),
        case("Transpose", BOXES, perm=[0, 2, 1]),
        case("Trilu", SCORES, upper=0),
        case("Trilu", (1024, 1024)),
        case("Reshape", IMAGE, [1, 64, -1]),
        case("Reshape", TOKENS, [1, 128, 12, 64]),
        case("Resize", (1, 256, 20, 20), None, doubled, mode="nearest",
             coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
        case("Resize", IMAGE, None, doubled, mode="linear"),
        case("Resize", (1, 3, 480, 640), None, None, [1, 3, 224, 224], mode="linear"),
    ]  # fmt: skip


def products() -> list[Case]:
    same = {"pads": [1, 1, 1, 1]}
    return [
        case("Conv", IMAGE, weight(64, 64, 3, 3), weight(64), **same),
        case("Conv", SMALL, weight(512, 1, 3, 3), weight(512), group=512, **same),
        case("Conv", (1, 80, 3000), weight(384, 80, 3), weight(384), pads=[1, 1]),
        case("ConvTranspose", (1, 128, 32, 32), weight(128, 64, 4, 4), strides=[2, 2], **same),
        case("ConvTranspose", (1, 128, 56, 56), weight(128, 64, 3, 3), strides=[2, 2], output_padding=[1, 1], **same),
        case("ConvTranspose", (1, 256, 256), weight(256, 128, 16), strides=[8], pads=[4, 4]),
        case("MatMul", TOKENS, weight(768, 3072)),
        case("MatMul", SCORES, (1, 12, 128, 64)),
        case("Gemm", (1, 2048), weight(1000, 2048), weight(1000), transB=1),
        case("Gemm", (32, 768), weight(768, 768), weight(768)),
        case("Einsum", (1, 12, 128, 64), (1, 12, 128, 64), equation="bhid,bhjd->bhij"),
        case("Einsum", (1, 100, 256), (1, 256, 64, 64), equation="bqc,bchw->bqhw"),
        case("Attention", *[(1, 6, 1500, 64)] * 3),
        case("Attention", *[(1, 8, 2048, 64)] * 3, is_causal=1),
        case("Attention", (1, 9, 1, 64), *[(1, 3, 2000, 64)] * 2),
        case("MaxPool", (1, 64, 112, 112), kernel_shape=[3, 3], strides=[2, 2], **same),
        case("MaxPool", (1, 256, 20, 20), kernel_shape=[5, 5], pads=[2, 2, 2, 2]),
        case("AveragePool", (1, 128, 56, 56), kernel_shape=[2, 2], strides=[2, 2]),
        case("AveragePool", (1, 192, 35, 35), kernel_shape=[3, 3], **same),
        case("LRN", IMAGE, size=5),
        case("LRN", (1, 256, 27, 27), size=5),
    ]


def reductions() -> list[Case]:
    cases = []
    for name in ["L1", "L2", "Max", "Mean", "Min", "Sum", "SumSquare"]:
        cases += [case(f"Reduce{name}", HIDDEN, [-1]), case(f"Reduce{name}", BOXES, [1])]
    for name in ["ArgMax", "ArgMin"]:
        cases += [case(name, LOGITS, axis=1), case(name, (1, 21, 128, 128), axis=1)]
    for name in ["Softmax", "LogSoftmax"]:
        cases += [case(name, SCORES), case(name, LOGITS), case(name, (1, 16, 4, 8400), axis=1)]
    for shape in [IMAGE, SMALL]:
        gain = positive(shape[1:2], is_weight=True)
        cases += [case("GlobalAveragePool", shape), case("GlobalMaxPool", shape)]
        cases += [case("BatchNormalization", shape, *[gain] * 4), case("InstanceNormalization", shape, gain, gain)]
        cases += [case("GroupNormalization", shape, gain, gain, num_groups=32)]
    for tokens in [TOKENS, (1, 3136, 96)]:
        cases += [
            case("LayerNormalization", tokens, *[weight(tokens[2])] * 2),
            case("RMSNormalization", tokens, weight(tokens[2])),
        ]
    cases += [
        case("CumSum", (30000,), np.int64(0)),
        case("CumSum", (1, 500, 256), np.int64(1)),
        case("CumSum", (128, 512), np.int64(1)),
    ]
    return [*cases, case("TopK", LOGITS, [50]), case("TopK", (1, 8400), [300]), case("TopK", (512, 64), [4])]


def quantised() -> list[Case]:
    scale, zero, none = np.float32(0.02), np.uint8(128), np.int8(0)
    cases = []
    for shape in [IMAGE, HIDDEN]:
        cases += [case("QuantizeLinear", shape, scale, zero), case("DynamicQuantizeLinear", shape)]
        cases += [case("DequantizeLinear", whole(shape, 256, np.uint8), scale, zero)]
    for left, right in [(TOKENS, (768, 768)), ((1, 2048), (2048, 1000))]:
        a, b = whole(left, 256, np.uint8), whole(right, 64, np.int8, is_weight=True)
        cases += [
            case("MatMulInteger", a, b, zero),
            case("QLinearMatMul", a, scale, zero, b, scale, none, np.float32(2), zero),
        ]
    for image, kernel in [(IMAGE, (64, 64, 3, 3)), (SMALL, (128, 512, 1, 1))]:
        a, b = whole(image, 256, np.uint8), whole(kernel, 64, np.int8, is_weight=True)
        cases += [
            case("ConvInteger", a, b, zero),
            case("QLinearConv", a, scale, zero, b, scale, none, np.float32(2), zero),
        ]
    packed, scales = whole((1536, 18, 16), 256, np.uint8, is_weight=True), weight(1536, 18)
    for tokens in [1, 128]:
        cases += [case("MatMulNBits", (tokens, 576), packed, scales, K=576, N=1536, bits=4, block_size=32)]
        table = whole((8000, 288), 256, np.uint8, is_weight=True)
        cases += [case("GatherBlockQuantized", table, whole((1, 4 * tokens), 8000), weight(8000, 18), block_size=32)]
    return cases


CASES = [*pointwise(), *movement(), *products(), *reductions(), *quantised()]

//! The table of supported operators. A pointwise one is a formula here, and the others are functions in the files beside this.

use std::collections::BTreeSet;
use std::f32::consts::FRAC_1_SQRT_2;

use super::context::OpContext;
use super::{
    attention, attention_variants, encoders, gathers, integer_products, movement, pointwise, products,
    quantisation, rankings, reductions, resize, rotation, scatters, shapes, windows,
};
use crate::graph::Result;
use crate::graph::model::Node;
use crate::workload::TensorId;
use crate::workload::build::Relation::*;
use crate::workload::build::*;

/// How an operator defines its outputs.
pub enum Operator {
    /// A formula of each element of one input.
    Unary(fn(&Ast) -> Ast),
    /// The same, where the formula depends on attributes.
    Parametric(fn(&Ast, &OpContext) -> Ast),
    /// A formula of the elements of two inputs, which are broadcast against each other.
    Binary(fn(&Ast, &Ast) -> Ast),
    /// A function that defines one output.
    Single(fn(&mut OpContext) -> Result<TensorId>),
    Several(fn(&mut OpContext) -> Result<Vec<TensorId>>),
    /// Applies the nodes of one branch.
    If,
}

/// The definition of an ONNX operator. Booleans are 1 or 0. A formula that serves integers too must have no float in it.
pub fn operator(name: &str) -> Option<Operator> {
    use Operator::*;
    Some(match name {
        "Abs" => Unary(|x| abs(x)),
        "Add" => Binary(|a, b| a + b),
        "And" | "Mul" => Binary(|a, b| a * b),
        "BitwiseAnd" => Binary(|a, b| a & b),
        "BitwiseNot" => Unary(|x| x ^ -1),
        "BitwiseOr" => Binary(|a, b| a | b),
        "BitwiseXor" => Binary(|a, b| a ^ b),
        "Ceil" => Unary(|x| neg(floor(neg(x)))),
        "Cos" => Unary(|x| cos(x)),
        "Erf" => Unary(|x| erf(x)),
        "Exp" => Unary(|x| exp(x)),
        "Floor" => Unary(|x| floor(x)),
        "HardSwish" => Unary(|x| x * min(max(x * (Ast::from(1.0) / 6.0) + 0.5, 0.0), 1.0)),
        "Identity" => Single(|op| op.input(0)),
        "Log" => Unary(|x| log(x)),
        "Mish" => Unary(mish),
        "Neg" => Unary(|x| neg(x)),
        "Not" => Unary(|x| 1 - x),
        "Or" => Binary(|a, b| max(a, b)),
        "PRelu" => Binary(|x, slope| select(x.compare(Less, 0.0), slope * x, x)),
        "Reciprocal" => Unary(|x| 1.0 / x),
        "Relu" => Unary(|x| max(x, 0)),
        "Round" => Unary(|x| round(x)),
        "Sigmoid" => Unary(|x| sigmoid(x)),
        "Sin" => Unary(|x| sin(x)),
        "Softplus" => Unary(softplus),
        "Softsign" => Unary(|x| x / (1.0 + abs(x))),
        "Sqrt" => Unary(|x| sqrt(x)),
        "Sub" => Binary(|a, b| a - b),
        "Tanh" => Unary(|x| tanh(x)),
        "Xor" => Binary(|a, b| abs(a - b)),

        "Elu" => Parametric(|x, op| elu(x, op.float("alpha", 1.0))),
        "Gelu" => Parametric(|x, op| match op.text("approximate", "none").as_str() {
            "tanh" => tanh_gelu(x),
            _ => gelu(x),
        }),
        "HardSigmoid" => {
            Parametric(|x, op| min(max(op.float("alpha", 0.2) * x + op.float("beta", 0.5), 0.0), 1.0))
        }
        "LeakyRelu" => Parametric(|x, op| max(x, 0.0) + op.float("alpha", 0.01) * min(x, 0.0)),
        "Selu" => Parametric(|x, op| op.float("gamma", 1.050_701) * elu(x, op.float("alpha", 1.673_263_2))),
        "Swish" => Parametric(|x, op| x * sigmoid(op.float("alpha", 1.0) * x)),
        "ThresholdedRelu" => Parametric(|x, op| select(x.compare(Greater, op.float("alpha", 1.0)), x, 0.0)),

        "Equal" => Single(|op| pointwise::compare(op, Equal)),
        "Greater" => Single(|op| pointwise::compare(op, Greater)),
        "GreaterOrEqual" => Single(|op| pointwise::compare(op, GreaterOrEqual)),
        "Less" => Single(|op| pointwise::compare(op, Less)),
        "LessOrEqual" => Single(|op| pointwise::compare(op, LessOrEqual)),

        "BitShift" => Single(pointwise::shift),
        "Cast" | "CastLike" => Single(pointwise::convert),
        "Clip" => Single(pointwise::clip),
        "Div" => Single(pointwise::divide),
        "Dropout" => Several(pointwise::dropout),
        "IsInf" | "IsNaN" => Single(pointwise::classify),
        "Max" | "Mean" | "Min" | "Sum" => Single(pointwise::variadic),
        "Mod" => Single(pointwise::remainder),
        "Pow" => Single(pointwise::power),
        "Sign" => Single(pointwise::sign),
        "Where" => Single(pointwise::choose),

        "Constant" => Single(shapes::constant),
        "ConstantOfShape" => Single(shapes::constant_of_shape),
        "Flatten" | "Reshape" | "Squeeze" | "Unsqueeze" => Single(shapes::reshape),
        "If" => If,
        "Range" => Single(shapes::range),
        "Shape" | "Size" => Single(shapes::shape),

        "Concat" => Single(movement::concat),
        "DepthToSpace" => Single(movement::depth_to_space),
        "Expand" => Single(movement::expand),
        "Gather" => Single(|op| gathers::gather_along(op, op.integer("axis", 0))),
        "GatherElements" => Single(gathers::gather_elements),
        "GatherND" => Single(gathers::gather_tuples),
        "Pad" => Single(movement::pad),
        "Scatter" | "ScatterElements" => Single(scatters::scatter_elements),
        "ScatterND" => Single(scatters::scatter_tuples),
        "Slice" => Single(movement::slice),
        "SpaceToDepth" => Single(movement::space_to_depth),
        "Split" => Several(movement::split),
        "Tile" => Single(movement::tile),
        "Transpose" => Single(movement::transpose),
        "Trilu" => Single(movement::triangle),
        "Resize" | "Upsample" => Single(resize::resize),

        "AveragePool" | "MaxPool" => Single(windows::pool),
        "Conv" => Single(integer_products::convolution),
        "ConvTranspose" => Single(windows::transposed_convolution),
        "LRN" => Single(windows::local_response),
        "Attention" => Several(attention::attention),
        "Einsum" => Single(products::einsum),
        "Gemm" => Single(integer_products::gemm),
        "MatMul" => Single(integer_products::matmul),

        "ConvInteger" => Single(integer_products::conv_integer),
        "DequantizeLinear" => Single(quantisation::dequantise),
        "DynamicQuantizeLinear" => Several(quantisation::quantise_dynamically),
        "MatMulInteger" => Single(integer_products::matmul_integer),
        "QLinearConv" => Single(integer_products::linear_convolution),
        "QLinearMatMul" => Single(integer_products::linear_matmul),
        "QuantizeLinear" => Single(quantisation::quantise),
        "com.microsoft.GatherBlockQuantized" => Single(quantisation::gather_blocks),
        "com.microsoft.MatMulNBits" => Single(integer_products::matmul_in_blocks),

        "RotaryEmbedding" | "com.microsoft.RotaryEmbedding" => Single(rotation::rotary_embedding),
        "com.microsoft.Attention" => Single(attention_variants::with_projection),
        "com.microsoft.GroupQueryAttention" => Several(attention_variants::grouped),
        "com.microsoft.MultiHeadAttention" => Several(attention_variants::multi_head),
        "com.microsoft.BiasGelu" | "com.microsoft.Gelu" => Single(|op| encoders::after_bias(op, gelu)),
        "com.microsoft.FastGelu" => Single(|op| encoders::after_bias(op, tanh_gelu)),
        "com.microsoft.EmbedLayerNormalization" => Several(encoders::embedding),
        "com.microsoft.SkipLayerNormalization" | "com.microsoft.SkipSimplifiedLayerNormalization" => {
            Several(encoders::skip_normalisation)
        }

        "ArgMax" | "ArgMin" => Single(rankings::position_of_extreme),
        "TopK" => Several(rankings::top),
        "BatchNormalization" => Single(reductions::batch_norm),
        "CumSum" => Single(reductions::running_sum),
        "GlobalAveragePool" | "GlobalMaxPool" => Single(reductions::global_pool),
        "GroupNormalization" => Single(reductions::group_norm),
        "InstanceNormalization"
        | "LayerNormalization"
        | "RMSNormalization"
        | "SimplifiedLayerNormalization" => Single(reductions::normalise),
        "LogSoftmax" | "Softmax" => Single(reductions::softmax),
        "ReduceL1" | "ReduceL2" | "ReduceMax" | "ReduceMean" | "ReduceMin" | "ReduceSum"
        | "ReduceSumSquare" => Single(reductions::reduction),
        _ => return None,
    })
}

/// If a node rounds to integers, the floats that decide which way each rounds: those that it rounds, or their scale.
pub fn rounded_input(node: &Node) -> Option<&str> {
    let position = match node.operator.as_str() {
        "DynamicQuantizeLinear" | "QuantizeLinear" => 0,
        "QLinearConv" | "QLinearMatMul" => 6,
        _ => return None,
    };
    node.inputs.get(position).map(String::as_str)
}

/// `log(1 + exp(x))`, in a form that does not overflow.
fn softplus(x: &Ast) -> Ast {
    max(x, 0.0) + log1p(exp(neg(abs(x))))
}

/// `x * tanh(softplus(x))`, with one exponential.
fn mish(x: &Ast) -> Ast {
    let power = exp(min(x, 20.0));
    let grown = &power * (&power + 2.0);
    x * (&grown / (&grown + 2.0))
}

fn gelu(x: &Ast) -> Ast {
    0.5 * x * (1.0 + erf(x * FRAC_1_SQRT_2))
}

fn tanh_gelu(x: &Ast) -> Ast {
    0.5 * x * (1.0 + tanh(0.797_884_6 * (x + 0.044715 * x * x * x)))
}

fn elu(x: &Ast, alpha: f32) -> Ast {
    max(x, 0.0) + alpha * expm1(min(x, 0.0))
}

/// Refuses unsupported operators, and names them all at once.
pub fn check_known(nodes: &[Node]) -> Result<()> {
    let names = nodes.iter().map(|node| node.operator.as_str());
    let unknown = Vec::from_iter(BTreeSet::from_iter(names.filter(|name| operator(name).is_none())));
    if unknown.is_empty() {
        return Ok(());
    }
    let advice = if unknown.iter().any(|name| name.starts_with("com.microsoft.Q")) {
        "Quantise it in the QDQ format"
    } else {
        "Export it without them, or cut out the part before or after them with onnx.utils.extract_model"
    };
    Err(format!("it has unsupported operators: {}. {advice}", unknown.join(", ")))
}

//! ONNX's operators, each defined as tensor expressions.

mod call;
mod control;
mod gathers;
mod movement;
mod pointwise;
mod products;
mod reductions;
mod resize;
mod shapes;
mod windows;

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Result;
use super::model::{Model, Node, elements};
use super::net::{Maker, Net, Source};
use crate::workload::{TensorId, limits};
use call::{Call, unsupported};

enum Operator {
    /// Of one element of each operand.
    Formula(&'static str),
    Single(fn(&mut Call) -> Result<TensorId>),
    Several(fn(&mut Call) -> Result<Vec<TensorId>>),
}

fn operator(name: &str) -> Option<Operator> {
    Some(Operator::Single(match name {
        "Dropout" => return Some(Operator::Several(pointwise::dropout)),
        "If" => return Some(Operator::Several(control::choose)),
        "Split" => return Some(Operator::Several(movement::split)),

        "BitShift" => pointwise::shift,
        "Cast" | "CastLike" => pointwise::cast,
        "Clip" => pointwise::clip,
        "Div" => pointwise::divide,
        "Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" => pointwise::compare,
        "Elu" | "Gelu" | "HardSigmoid" | "LeakyRelu" | "Selu" | "Swish" => pointwise::activation,
        "Identity" => |call| call.input(0),
        "IsInf" | "IsNaN" => pointwise::classify,
        "Max" | "Mean" | "Min" | "Sum" => pointwise::variadic,
        "Mod" => pointwise::remainder,
        "Pow" => pointwise::power,
        "Sign" => pointwise::sign,
        "Where" => pointwise::select,

        "Constant" => shapes::constant,
        "ConstantOfShape" => shapes::constant_of_shape,
        "Flatten" | "Reshape" | "Squeeze" | "Unsqueeze" => shapes::reshape,
        "Range" => shapes::range,
        "Shape" | "Size" => shapes::shape,

        "Concat" => movement::concat,
        "DepthToSpace" => movement::depth_to_space,
        "Expand" => movement::expand,
        "Gather" => gathers::gather,
        "GatherElements" => gathers::gather_elements,
        "GatherND" => gathers::gather_tuples,
        "Pad" => movement::pad,
        "Slice" => movement::slice,
        "SpaceToDepth" => movement::space_to_depth,
        "Tile" => movement::tile,
        "Transpose" => movement::transpose,
        "Trilu" => movement::triangle,
        "Resize" | "Upsample" => resize::resize,

        "AveragePool" | "MaxPool" => windows::pool,
        "Conv" => windows::convolution,
        "ConvTranspose" => windows::transposed_convolution,
        "LRN" => windows::local_response,
        "Einsum" => products::einsum,
        "Gemm" => products::gemm,
        "MatMul" => products::matmul,

        "ArgMax" | "ArgMin" => reductions::position_of_extreme,
        "BatchNormalization" => reductions::batch_norm,
        "CumSum" => reductions::running_sum,
        "GlobalAveragePool" | "GlobalMaxPool" => reductions::global_pool,
        "GroupNormalization" => reductions::group_norm,
        "InstanceNormalization" | "LayerNormalization" | "RMSNormalization" => reductions::normalise,
        "LogSoftmax" | "Softmax" => reductions::softmax,
        "ReduceL1" | "ReduceL2" | "ReduceMax" | "ReduceMean" | "ReduceMin" | "ReduceSum"
        | "ReduceSumSquare" => reductions::reduce,
        _ => return pointwise::formula(name).map(Operator::Formula),
    }))
}

/// Names all the unsupported operators at once.
pub fn check_known(nodes: &[Node]) -> Result<()> {
    let names = nodes.iter().map(|node| node.operator.as_str());
    let unknown = Vec::from_iter(BTreeSet::from_iter(names.filter(|name| operator(name).is_none())));
    if unknown.is_empty() {
        Ok(())
    } else {
        let is_quantised = unknown
            .iter()
            .any(|name| ["uantize", "Integer", "QLinear", "NBits"].iter().any(|part| name.contains(part)));
        let advice = if is_quantised {
            "Use the model from before it was quantised"
        } else {
            "Export it without them, or cut out the part before or after them with onnx.utils.extract_model"
        };
        Err(format!("it has unsupported operators: {}. {advice}", unknown.join(", ")))
    }
}

/// The net of a sorted model, whose inputs come first in it, and the tensor of each output.
pub fn apply_all(model: &Model, sizes: &[(String, i64)]) -> Result<(Net, Vec<TensorId>)> {
    let (mut net, mut named, uses) = (Net::default(), FxHashMap::default(), model.uses());
    for input in &model.inputs {
        let name = input.name.as_str();
        let shape = input.shape(sizes).ok_or(format!(
            "the input `{name}` has no declared shape: export the model with an example input"
        ))?;
        if shape.len() > limits::RANK || !(1..=limits::ELEMENTS).contains(&elements(&shape)) {
            let (rank, most) = (limits::RANK, limits::ELEMENTS);
            let reader = model.nodes.iter().find(|node| node.inputs.contains(&input.name));
            let reader = reader.map(|node| format!(" of {}", node.label())).unwrap_or_default();
            return Err(format!(
                "the input `{name}`{reader} has the shape {shape:?}, and a tensor has 1 to {most} elements in at most {rank} dimensions"
            ));
        }
        named.insert(name, net.add(&Maker::given(name), &shape, input.element, Source::Input));
    }
    let find = |net: &mut Net, named: &mut FxHashMap<_, _>, name| {
        *named.entry(name).or_insert_with(|| net.constant(&Maker::given(name), model.constants[name].clone()))
    };
    let declared =
        model.outputs.iter().filter_map(|port| Some((port.name.as_str(), port.shape(sizes)?))).collect();

    for node in &model.nodes {
        let inputs =
            node.inputs.iter().map(|name| (!name.is_empty()).then(|| find(&mut net, &mut named, name)));
        let inputs = inputs.collect();
        let results = apply(&mut net, node, inputs, model.opset, &declared)?;
        if let Some(extra) = node.outputs.iter().skip(results.len()).find(|name| uses.contains_key(*name)) {
            return Err(format!(
                "{}: {}",
                node.label(),
                unsupported(&format!("its further output `{extra}`"))
            ));
        }
        named.extend(node.outputs.iter().map(String::as_str).zip(results));
    }

    let mut outputs = Vec::new();
    for name in model.outputs.iter().map(|port| &port.name) {
        let id = find(&mut net, &mut named, name);
        if net[id].elements() == 0 {
            let maker = &net[id].maker;
            return Err(format!(
                "{} `{}`: its output `{name}` is empty, which is not supported: check the sizes given",
                maker.operator, maker.name
            ));
        }
        outputs.push(id);
    }
    Ok((net, outputs))
}

/// A node's first outputs. `declared` has the shapes that the graph declares.
pub fn apply(
    net: &mut Net,
    node: &Node,
    inputs: Vec<Option<TensorId>>,
    opset: i64,
    declared: &FxHashMap<&str, Vec<i64>>,
) -> Result<Vec<TensorId>> {
    let declared = node.outputs.iter().map(|name| declared.get(name.as_str()).cloned()).collect();
    let maker = Rc::new(Maker { name: node.name.clone(), operator: node.operator.clone() });
    let call = &mut Call { net, node, maker, opset, inputs, declared };
    let results = match operator(&node.operator) {
        Some(Operator::Formula(formula)) => pointwise::apply(call, formula).map(|id| vec![id]),
        Some(Operator::Single(define)) => define(call).map(|id| vec![id]),
        Some(Operator::Several(define)) => define(call),
        None => Err(unsupported("this operator")),
    };
    results.map_err(|cause| format!("{}: {cause}", node.label()))
}

//! ONNX's operators, each defined as tensor expressions.

mod call;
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
use call::Call;

enum Operator {
    /// Of one element of each operand.
    Formula(&'static str),
    Single(fn(&mut Call) -> Result<TensorId>),
    Several(fn(&mut Call) -> Result<Vec<TensorId>>),
}

fn operator(name: &str) -> Option<Operator> {
    Some(Operator::Single(match name {
        "Dropout" => return Some(Operator::Several(pointwise::dropout)),
        "Split" => return Some(Operator::Several(movement::split)),

        "Cast" | "CastLike" => pointwise::cast,
        "Clip" => pointwise::clip,
        "Div" => pointwise::divide,
        "Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" => pointwise::compare,
        "Elu" | "Gelu" | "HardSigmoid" | "LeakyRelu" | "Selu" | "Swish" => pointwise::activation,
        "Identity" => |call| call.input(0),
        "Max" | "Mean" | "Min" | "Sum" => pointwise::variadic,
        "Mod" => pointwise::remainder,

        "Constant" => shapes::constant,
        "ConstantOfShape" => shapes::constant_of_shape,
        "Flatten" | "Reshape" | "Squeeze" | "Unsqueeze" => shapes::reshape,
        "Range" => shapes::range,
        "Shape" | "Size" => shapes::shape,

        "Concat" => movement::concat,
        "DepthToSpace" => movement::depth_to_space,
        "Expand" => movement::expand,
        "Gather" => movement::gather,
        "GatherElements" => movement::gather_elements,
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
        "Gemm" => products::gemm,
        "MatMul" => products::matmul,

        "ArgMax" | "ArgMin" => reductions::position_of_extreme,
        "BatchNormalization" => reductions::batch_norm,
        "CumSum" => reductions::running_sum,
        "GlobalAveragePool" | "GlobalMaxPool" => reductions::global_pool,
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
        Err(format!("it has unsupported operators: {}", unknown.join(", ")))
    }
}

/// The net of a sorted model, whose inputs come first in it, and the tensor of each output.
pub fn apply_all(model: &Model, sizes: &[(String, i64)]) -> Result<(Net, Vec<TensorId>)> {
    let (mut net, mut named, uses) = (Net::default(), FxHashMap::default(), model.uses());
    let given = |name: &str| Rc::new(Maker { name: name.into(), operator: String::new() });
    for input in &model.inputs {
        let name = input.name.as_str();
        let shape = input.shape(sizes).ok_or(format!("the input `{name}` has no declared shape"))?;
        if shape.len() > limits::RANK || !(1..=limits::ELEMENTS).contains(&elements(&shape)) {
            let (rank, most) = (limits::RANK, limits::ELEMENTS);
            let reader = model.nodes.iter().find(|node| node.inputs.contains(&input.name));
            let reader = reader.map(|node| format!(" of {}", node.label())).unwrap_or_default();
            return Err(format!(
                "the input `{name}`{reader} has the shape {shape:?}, and a tensor has 1 to {most} elements in at most {rank} dimensions"
            ));
        }
        named.insert(name, net.add(&given(name), &shape, input.dtype, Source::Input));
    }
    let find = |net: &mut Net, named: &mut FxHashMap<_, _>, name| {
        *named.entry(name).or_insert_with(|| net.constant(&given(name), model.constants[name].clone()))
    };
    let declared: FxHashMap<_, _> =
        model.outputs.iter().map(|port| (&port.name, port.shape(sizes))).collect();

    for node in &model.nodes {
        let inputs =
            node.inputs.iter().map(|name| (!name.is_empty()).then(|| find(&mut net, &mut named, name)));
        let mut call = Call {
            inputs: inputs.collect(),
            declared: node.outputs.iter().map(|name| declared.get(name).cloned().flatten()).collect(),
            maker: Rc::new(Maker { name: node.name.clone(), operator: node.operator.clone() }),
            net: &mut net,
            opset: model.opset,
            node,
        };
        let results = apply(&mut call).map_err(|cause| format!("{}: {cause}", node.label()))?;
        if let Some(extra) = node.outputs.iter().skip(results.len()).find(|name| uses.contains_key(*name)) {
            return Err(format!("{}: its further output, `{extra}`, is not supported", node.label()));
        }
        named.extend(node.outputs.iter().map(String::as_str).zip(results));
    }

    let mut outputs = Vec::new();
    for name in model.outputs.iter().map(|port| &port.name) {
        let id = find(&mut net, &mut named, name);
        if net[id].elements() == 0 {
            let maker = &net[id].maker;
            return Err(format!(
                "{} `{}`: its output `{name}` is empty, which is not supported",
                maker.operator, maker.name
            ));
        }
        outputs.push(id);
    }
    Ok((net, outputs))
}

fn apply(call: &mut Call) -> Result<Vec<TensorId>> {
    match operator(&call.node.operator).ok_or("it is not supported")? {
        Operator::Formula(formula) => pointwise::apply(call, formula).map(|id| vec![id]),
        Operator::Single(define) => define(call).map(|id| vec![id]),
        Operator::Several(define) => define(call),
    }
}

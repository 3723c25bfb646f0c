//! ONNX's operators, each defined as tensor expressions.

mod attention;
mod attention_variants;
mod context;
mod encoders;
mod gathers;
mod integer_products;
mod movement;
mod pointwise;
mod products;
mod quantisation;
mod ranged_resize;
mod rankings;
mod reductions;
mod resize;
mod rotation;
mod scatters;
mod shapes;
mod table;
mod windows;

pub use table::{check_known, rounded_input};

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Result;
use super::model::{Attribute, Model, Node};
use super::tensor::{Origin, TensorSource};
use super::tensor_graph::TensorGraph;
use crate::workload::{Index, Length, Sizes, TensorId, limits, product};
use context::{OpContext, unsupported};
use table::{Operator, operator};

/// Builds the graph of a sorted model, and gives the tensor of each output. The model's inputs come first in the graph.
pub fn apply_all(model: &Model, sizes: &Sizes) -> Result<(TensorGraph, Vec<TensorId>)> {
    let (mut graph, mut named, uses) = (TensorGraph::default(), FxHashMap::default(), model.uses());
    for input in &model.inputs {
        let name = input.name.as_str();
        let shape = input.shape(sizes).ok_or(format!(
            "the input `{name}` has no declared shape: export the model with an example input"
        ))?;
        if shape.len() > limits::RANK || !(1..=limits::ELEMENTS).contains(&product(&shape).range().max) {
            let (rank, most) = (limits::RANK, limits::ELEMENTS);
            let reader = model.nodes.iter().find(|node| node.inputs.contains(&input.name));
            let reader = reader.map(|node| format!(" of {}", node.label())).unwrap_or_default();
            return Err(format!(
                "the input `{name}`{reader} has the shape {shape:?}, and a tensor has 1 to {most} elements in at most {rank} dimensions"
            ));
        }
        named.insert(name, graph.add(&Origin::given(name), &shape, input.element, TensorSource::Input));
    }
    for input in &model.derived {
        let lengths = [0, 1].map(|number| Length::of(sizes[number].1, number));
        named.insert(&input.port.name, input.define(&mut graph, &lengths)?);
    }
    let find = |graph: &mut TensorGraph, named: &mut FxHashMap<_, _>, name| {
        *named
            .entry(name)
            .or_insert_with(|| graph.constant(&Origin::given(name), model.constants[name].clone()))
    };
    let declared =
        model.outputs.iter().filter_map(|port| Some((port.name.as_str(), port.shape(sizes)?))).collect();

    for node in &model.nodes {
        let inputs =
            node.inputs.iter().map(|name| (!name.is_empty()).then(|| find(&mut graph, &mut named, name)));
        let inputs = inputs.collect();
        let results = apply(&mut graph, node, inputs, model.opset, &declared)?;
        if let Some(extra) = node.outputs.iter().skip(results.len()).find(|name| uses.contains_key(*name)) {
            let cause = unsupported(&format!("its further output `{extra}`"));
            return Err(format!("{}: {cause}", node.label()));
        }
        named.extend(node.outputs.iter().map(String::as_str).zip(results));
    }

    let mut outputs = Vec::new();
    for name in model.outputs.iter().map(|port| &port.name) {
        let id = find(&mut graph, &mut named, name);
        if graph[id].elements() == 0 {
            let origin = &graph[id].origin;
            return Err(format!(
                "{} `{}`: its output `{name}` is empty, which is not supported: check the sizes given",
                origin.operator, origin.name
            ));
        }
        outputs.push(id);
    }
    Ok((graph, outputs))
}

/// Adds a node's outputs, which may be fewer than it names. `declared` has the shapes that the model declares.
pub fn apply(
    graph: &mut TensorGraph,
    node: &Node,
    inputs: Vec<Option<TensorId>>,
    opset: i64,
    declared: &FxHashMap<&str, Vec<Index>>,
) -> Result<Vec<TensorId>> {
    let declared = node.outputs.iter().map(|name| declared.get(name.as_str()).cloned()).collect();
    let origin = Rc::new(Origin { name: node.name.clone(), operator: node.operator.clone() });
    let op = &mut OpContext { graph, node, origin, opset, inputs, declared };
    let results = match operator(&node.operator) {
        Some(Operator::Unary(formula)) => op.unary(|x, _| formula(x)).map(|id| vec![id]),
        Some(Operator::Parametric(formula)) => op.unary(formula).map(|id| vec![id]),
        Some(Operator::Binary(formula)) => op.binary(formula).map(|id| vec![id]),
        Some(Operator::Single(define)) => define(op).map(|id| vec![id]),
        Some(Operator::Several(define)) => define(op),
        Some(Operator::If) => apply_branch(op),
        None => Err(unsupported("this operator")),
    };
    results.map_err(|cause| format!("{}: {cause}", node.label()))
}

/// An `If` must have a constant condition. The branch that is taken becomes part of the graph around it.
fn apply_branch(op: &mut OpContext) -> Result<Vec<TensorId>> {
    let condition = op.constant_scalar(0, "cond")?.ok_or("it has no condition")?;
    let name = if condition != 0.0 { "then_branch" } else { "else_branch" };
    let Some(Attribute::Graph(branch)) = op.node.attributes.get(name) else {
        return Err(format!("it has no `{name}`"));
    };
    check_known(&branch.nodes)?;
    let around = op.node.inputs.iter().zip(&op.inputs);
    let mut named: FxHashMap<_, _> = around.filter_map(|(name, id)| Some((name, (*id)?))).collect();
    for (name, constant) in &branch.constants {
        named.insert(name, op.graph.constant(&Origin::given(name), constant.clone()));
    }
    let find = |named: &FxHashMap<&String, TensorId>, name: &String| {
        let missing = || unsupported(&format!("a further or later output, as `{name}` is,"));
        named.get(name).copied().ok_or_else(missing)
    };
    for node in &branch.nodes {
        let inputs =
            node.inputs.iter().map(|name| (!name.is_empty()).then(|| find(&named, name)).transpose());
        let results = apply(op.graph, node, inputs.collect::<Result<_>>()?, op.opset, &FxHashMap::default())?;
        named.extend(node.outputs.iter().zip(results));
    }
    branch.outputs.iter().map(|name| find(&named, name)).collect()
}

//! Reads ONNX files.

pub mod proto;
mod tensors;

pub use tensors::{BOOL, dtype};

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

use super::Result;
use super::model::{Attribute, Dimension, Model, Node, Port};

const OLDEST_OPSET: i64 = 9;

/// Gives a file by its path within the model's folder, or `None` if there is no such file.
pub type External<'a> = dyn FnMut(&str) -> Result<Option<Bytes>> + 'a;

pub fn read(file: Bytes, external: &mut External) -> Result<Model> {
    if file.starts_with(b"version https://git-lfs") {
        return Err("it is a Git LFS pointer, and not the model itself: run `git lfs pull`".into());
    }
    let damaged = |cause: &str| format!("it is truncated, damaged or not an ONNX model ({cause})");
    let proto::Model { graph, opsets } =
        proto::Model::decode(file).map_err(|error| damaged(&error.to_string()))?;
    let graph = graph.ok_or_else(|| damaged("it has no graph"))?;
    let opset = opsets.iter().find(|opset| is_standard(&opset.domain)).map(|opset| opset.version);
    let opset = opset.or(opsets.first().map(|_| i64::MAX)).ok_or_else(|| damaged("it names no opset"))?;
    if opset < OLDEST_OPSET {
        return Err(format!("it has opset {opset}, and the oldest supported is {OLDEST_OPSET}: convert it"));
    }
    let mut model = Model { opset, ..Model::default() };
    for node in graph.nodes {
        model.nodes.push(self::node(node, external)?);
    }
    // Before any tensor is refused, since a quantised model is better told of its operators.
    super::operators::check_known(&model.nodes)?;

    for tensor in graph.initializers {
        let (name, shape) = (tensor.name.clone(), tensor.shape.clone());
        match tensors::constant(tensor, external).map_err(|cause| format!("the weight `{name}`: {cause}"))? {
            Some(constant) => _ = model.constants.insert(name, constant),
            None => _ = model.absent.insert(name, shape),
        }
    }
    // Older files list their weights among the inputs too.
    let is_weight = |name: &str| model.constants.contains_key(name) || model.absent.contains_key(name);
    let inputs = graph.inputs.into_iter().filter(|input| !is_weight(&input.name));
    model.inputs = inputs.map(|input| port("input", input)).collect::<Result<_>>()?;
    model.outputs = graph.outputs.into_iter().map(|output| port("output", output)).collect::<Result<_>>()?;
    Ok(model)
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn node(node: proto::Node, external: &mut External) -> Result<Node> {
    let proto::Node { inputs, outputs, name, operator, attributes, domain } = node;
    let operator = if is_standard(&domain) { operator } else { format!("{domain}.{operator}") };
    let name = if name.is_empty() { outputs.first().cloned().unwrap_or_default() } else { name };
    let mut node = Node { name, operator, inputs, outputs, attributes: BTreeMap::new() };
    for attribute in attributes {
        // Saturated, so that sums and products of a few cannot overflow.
        let narrow = |integer: i64| integer.clamp(i32::MIN.into(), i32::MAX.into());
        let value = match (attribute.kind, attribute.tensor) {
            (1, _) => Attribute::Floats(vec![attribute.float]),
            (2, _) => Attribute::Integers(vec![narrow(attribute.integer)]),
            (3, _) => Attribute::Text(String::from_utf8_lossy(&attribute.text).into()),
            (4, Some(tensor)) => Attribute::Tensor(
                tensors::constant(tensor, external)
                    .and_then(|constant| constant.ok_or("the file with its value is missing".into()))
                    .map_err(|cause| format!("{}: {cause}", node.label()))?,
            ),
            (6, _) => Attribute::Floats(attribute.floats),
            (7, _) => Attribute::Integers(attribute.integers.into_iter().map(narrow).collect()),
            _ => continue,
        };
        node.attributes.insert(attribute.name, value);
    }
    Ok(node)
}

fn port(role: &str, proto::Port { name, kind }: proto::Port) -> Result<Port> {
    let tensor = kind.and_then(|kind| kind.tensor);
    let tensor =
        tensor.ok_or(format!("the {role} `{name}` is not a tensor, and only tensors are supported"))?;
    let dtype = dtype(tensor.element).map_err(|cause| format!("the {role} `{name}`: {cause}"))?;
    let dimension = |(axis, dimension): (usize, proto::Dimension)| match dimension.extent {
        Some(extent @ 0..) => Dimension::Fixed(extent),
        _ if dimension.name.is_empty() => Dimension::Named(format!("{name}.{axis}")),
        _ => Dimension::Named(dimension.name),
    };
    let dimensions =
        tensor.shape.map(|shape| shape.dimensions.into_iter().enumerate().map(dimension).collect());
    Ok(Port { name, dtype, dimensions })
}

//! Reads ONNX files.

pub mod proto;
mod tensors;

pub use tensors::External;

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

use super::Result;
use super::constant::{Constant, ElementType};
use super::model::{Attribute, Branch, Dimension, Model, Node, Port};

const OLDEST_OPSET: i64 = 9;

pub fn read(file: Bytes, external: &mut External) -> Result<Model> {
    if file.starts_with(b"version https://git-lfs") {
        return Err("it is a Git LFS pointer, and not the model itself: run `git lfs pull`".into());
    }
    let damaged = |cause: &str| {
        format!("it is truncated, damaged or not an ONNX model ({cause}): download or export it again")
    };
    let proto::ModelProto { graph, opsets } =
        proto::ModelProto::decode(file).map_err(|error| damaged(&error.to_string()))?;
    let graph = graph.ok_or_else(|| damaged("it has no graph"))?;
    let opset = opsets.iter().find(|opset| is_standard(&opset.domain)).map(|opset| opset.version);
    let opset = opset.or(opsets.first().map(|_| i64::MAX)).ok_or_else(|| damaged("it names no opset"))?;
    if opset < OLDEST_OPSET {
        return Err(format!(
            "it has opset {opset}, and the oldest supported is {OLDEST_OPSET}: convert it with onnx.version_converter"
        ));
    }
    let mut model = Model { opset, ..Model::default() };
    for node in graph.nodes {
        model.nodes.push(self::node(node, external)?);
    }
    // Before any tensor is refused, since a model is better told of all the operators that it lacks.
    super::operators::check_known(&model.nodes)?;

    for tensor in graph.initializers {
        let (name, shape) = (tensor.name.clone(), tensor.shape.clone());
        match tensors::constant(tensor, external).map_err(|cause| format!("the weight `{name}`: {cause}"))? {
            Some(constant) => _ = model.constants.insert(name, constant),
            None => _ = model.missing_weights.insert(name, shape),
        }
    }
    // Older files list their weights among the inputs too.
    let is_weight =
        |name: &str| model.constants.contains_key(name) || model.missing_weights.contains_key(name);
    let inputs = graph.inputs.into_iter().filter(|input| !is_weight(&input.name));
    model.inputs = inputs.map(|input| port("input", input)).collect::<Result<_>>()?;
    model.outputs = graph.outputs.into_iter().map(|output| port("output", output)).collect::<Result<_>>()?;
    Ok(model)
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn node(node: proto::NodeProto, external: &mut External) -> Result<Node> {
    let proto::NodeProto { inputs, outputs, name, operator, attributes, domain } = node;
    let operator = if is_standard(&domain) { operator } else { format!("{domain}.{operator}") };
    let name = if name.is_empty() { outputs.first().cloned().unwrap_or_default() } else { name };
    let mut node = Node { name, operator, inputs, outputs, attributes: BTreeMap::new() };
    for attribute in attributes {
        let labelled = |cause| format!("{}: {cause}", node.label());
        let value = match (attribute.kind, attribute.tensor, attribute.graph) {
            (1, ..) => Attribute::Floats(vec![attribute.float]),
            (2, ..) => Attribute::Integers(vec![attribute.integer]),
            (3, ..) => Attribute::Text(String::from_utf8_lossy(&attribute.text).into()),
            (4, Some(tensor), _) => Attribute::Tensor(present(tensor, external).map_err(labelled)?),
            (5, _, Some(graph)) => Attribute::Graph(branch(graph, external).map_err(labelled)?),
            (6, ..) => Attribute::Floats(attribute.floats),
            (7, ..) => Attribute::Integers(attribute.integers),
            _ => continue,
        };
        if let Attribute::Graph(branch) = &value {
            node.inputs.extend(branch.captured().map(String::from));
        }
        node.attributes.insert(attribute.name, value);
    }
    Ok(node)
}

fn branch(graph: proto::GraphProto, external: &mut External) -> Result<Branch> {
    let nodes = graph.nodes.into_iter().map(|own| node(own, external)).collect::<Result<_>>()?;
    let constants =
        graph.initializers.into_iter().map(|tensor| Ok((tensor.name.clone(), present(tensor, external)?)));
    let outputs = graph.outputs.into_iter().map(|port| port.name).collect();
    Ok(Branch { nodes, constants: constants.collect::<Result<_>>()?, outputs })
}

/// Random values stand in only for the model's own weights.
fn present(tensor: proto::TensorProto, external: &mut External) -> Result<Constant> {
    tensors::constant(tensor, external)?
        .ok_or("the file with its value is missing: put it beside the model".into())
}

fn port(role: &str, proto::ValueInfoProto { name, kind }: proto::ValueInfoProto) -> Result<Port> {
    let tensor = kind.and_then(|kind| kind.tensor);
    let tensor = tensor.ok_or(format!(
        "the {role} `{name}` is not a tensor, and only tensors are supported: export the model without it"
    ))?;
    let element =
        ElementType::from_onnx(tensor.element).map_err(|cause| format!("the {role} `{name}`: {cause}"))?;
    let dimension = |(axis, dimension): (usize, proto::DimensionProto)| match dimension.extent {
        Some(extent @ 0..) => Dimension::Fixed(extent),
        _ if dimension.name.is_empty() => Dimension::Named(format!("{name}.{axis}")),
        _ => Dimension::Named(dimension.name),
    };
    let dimensions =
        tensor.shape.map(|shape| shape.dimensions.into_iter().enumerate().map(dimension).collect());
    Ok(Port { name, element, dimensions })
}

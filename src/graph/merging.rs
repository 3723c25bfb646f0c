//! Merges the products that make queries, keys and values of one input, so that they take one launch.

use indexmap::IndexMap;

use super::constant::{Constant, ElementType};
use super::model::{Attribute, Model, Node};

/// Two products of one input are a gate, which one layer computes without merging.
const LEAST_PRODUCTS: usize = 3;

pub fn merge_products(model: &mut Model) {
    let mut sharing = IndexMap::<_, Vec<usize>>::new();
    for (at, node) in model.nodes.iter().enumerate().filter(|(_, node)| columns(model, node).is_some()) {
        let given = Vec::from_iter(
            node.inputs.iter().map(|name| model.constants.get(name).map(|own| own.element.bits())),
        );
        sharing
            .entry((
                &node.operator,
                &node.inputs[0],
                given,
                ["bits", "block_size", "accuracy_level"].map(|name| integer(node, name)),
            ))
            .or_default()
            .push(at);
    }
    let groups = Vec::from_iter(sharing.into_values().filter(|group| group.len() >= LEAST_PRODUCTS));
    let mut replacements = vec![None; model.nodes.len()];
    for group in groups {
        let nodes = Vec::from_iter(group.iter().map(|&at| model.nodes[at].clone()));
        let Some(merged) = merged(model, &nodes) else { continue };
        group.iter().for_each(|&at| replacements[at] = Some(Vec::new()));
        replacements[group[0]] = Some(merged.into());
    }
    let nodes = std::mem::take(&mut model.nodes).into_iter().zip(replacements);
    model.nodes = nodes.flat_map(|(node, replacement)| replacement.unwrap_or_else(|| vec![node])).collect();
}

fn integer(node: &Node, name: &str) -> Option<i64> {
    if let Attribute::Integers(values) = node.attributes.get(name)? { values.first().copied() } else { None }
}

/// Those of a product's result, if all its operands but the first are weights.
fn columns(model: &Model, node: &Node) -> Option<i64> {
    let weight = model
        .constants
        .get(node.inputs.get(1)?)
        .filter(|_| node.given_inputs().skip(1).all(|name| model.constants.contains_key(name)))?;
    match (node.operator.as_str(), &weight.shape[..]) {
        ("MatMul", &[rows, columns]) if rows > 1 => Some(columns),
        ("com.microsoft.MatMulNBits", _) => integer(node, "N"),
        _ => None,
    }
    .filter(|&columns| columns > 0 && node.outputs.len() == 1)
}

/// One product, and the node that splits its result.
fn merged(model: &mut Model, nodes: &[Node]) -> Option<[Node; 2]> {
    let (first, widths) =
        (&nodes[0], nodes.iter().map(|node| columns(model, node)).collect::<Option<Vec<_>>>()?);
    let named = |what: &dyn std::fmt::Display| format!("{} (merged {what})", first.outputs[0]);
    let mut product = Node { outputs: vec![named(&"result")], ..first.clone() };
    for at in (1..first.inputs.len()).filter(|&at| !first.inputs[at].is_empty()) {
        let parts = Vec::from_iter(nodes.iter().map(|node| &model.constants[&node.inputs[at]]));
        // Each column's weights in MatMulNBits lie together.
        let rows = if first.operator == "MatMul" { parts[0].shape[0] } else { 1 };
        let joined = side_by_side(&parts, rows, &widths)?;
        product.inputs[at] = named(&at);
        model.constants.insert(named(&at), joined);
    }
    product
        .attributes
        .entry("N".into())
        .and_modify(|columns| *columns = Attribute::Integers(vec![widths.iter().sum()]));
    model
        .constants
        .insert(named(&"widths"), Constant::integers(&[widths.len() as i64], ElementType::Int64, widths));
    let split = Node {
        name: first.name.clone(),
        operator: "Split".into(),
        inputs: vec![named(&"result"), named(&"widths")],
        outputs: nodes.iter().map(|node| node.outputs[0].clone()).collect(),
        attributes: [("axis".into(), Attribute::Integers(vec![-1]))].into(),
    };
    Some([product, split])
}

/// `None` unless the parts are alike but for their widths.
fn side_by_side(parts: &[&Constant], rows: i64, widths: &[i64]) -> Option<Constant> {
    let (element, each) = (parts[0].element, parts[0].len() as i64 / widths[0]);
    let is_alike = |(part, width): (&&Constant, &i64)| {
        part.element == element && part.len() as i64 == each * width && element.bits() >= 8
    };
    if each == 0 || !parts.iter().zip(widths).all(is_alike) {
        return None;
    }
    let row = |row: usize| {
        parts.iter().filter_map(move |part| part.bytes.chunks(part.bytes.len() / rows as usize).nth(row))
    };
    let (bytes, length) =
        (Vec::from_iter((0..rows as usize).flat_map(row)).concat(), each * widths.iter().sum::<i64>());
    Some(Constant {
        shape: if rows > 1 { vec![rows, length / rows] } else { vec![length] },
        element,
        bytes: bytes.into(),
    })
}

//! Control flow that is settled before the model runs.

use rustc_hash::FxHashMap;

use super::call::{Call, unsupported};
use super::{apply, check_known};
use crate::graph::Result;
use crate::graph::model::Attribute;
use crate::graph::net::Maker;
use crate::workload::TensorId;

/// The branch that is taken becomes part of the graph around it.
pub fn choose(call: &mut Call) -> Result<Vec<TensorId>> {
    let condition =
        call.known(0, "cond")?.and_then(|values| values.first().copied()).ok_or("it has no condition")?;
    let name = if condition != 0.0 { "then_branch" } else { "else_branch" };
    let Some(Attribute::Graph(branch)) = call.node.attributes.get(name) else {
        return Err(format!("it has no `{name}`"));
    };
    check_known(&branch.nodes)?;
    let around = call.node.inputs.iter().zip(&call.inputs);
    let mut named: FxHashMap<_, _> = around.filter_map(|(name, id)| Some((name, (*id)?))).collect();
    for (name, constant) in &branch.constants {
        named.insert(name, call.net.constant(&Maker::given(name), constant.clone()));
    }
    let find = |named: &FxHashMap<&String, TensorId>, name: &String| {
        named
            .get(name)
            .copied()
            .ok_or_else(|| unsupported(&format!("a further or later output, as `{name}` is,")))
    };
    for node in &branch.nodes {
        let inputs =
            node.inputs.iter().map(|name| (!name.is_empty()).then(|| find(&named, name)).transpose());
        let results =
            apply(call.net, node, inputs.collect::<Result<_>>()?, call.opset, &FxHashMap::default())?;
        named.extend(node.outputs.iter().zip(results));
    }
    branch.outputs.iter().map(|name| find(&named, name)).collect()
}

//! From fused groups to a network's plan, in which equal layers share a task.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::Result;
use super::concat::Home;
use super::fusion::Group;
use super::model::Model;
use super::net::Net;
use super::network::{Layer, Operand, Plan, Task, Tensor};
use super::rewrite::reduction_terms;
use super::text;
use super::weight::Weight;
use crate::workload::{Role, TensorId};

/// With the weights in the order of its tensors. The net begins with the model's inputs.
pub fn plan(
    model: &Model,
    net: &Net,
    outputs: &[TensorId],
    mut groups: Vec<Group>,
    homes: &FxHashMap<TensorId, Home>,
) -> Result<(Plan, Vec<Weight>)> {
    groups.sort_by_key(|group| group.position);
    let window = |id| homes.get(&id).map(|home| home.window(net, id));
    let host = |id| homes.get(&id).map_or(id, |home| home.host);
    let texts: Vec<_> = groups.iter().map(|group| text::workload(net, group, window)).collect();

    let used = || texts.iter().flat_map(|(_, declared)| declared).map(|&id| host(id));
    let weights = used().filter(|&id| net[id].constant().is_some());
    let inputs = net.ids().take(model.inputs.len());
    let ids: IndexSet<_> = inputs.chain(weights).chain(outputs.iter().copied()).chain(used()).collect();

    let (mut tasks, mut layers) = (IndexMap::<&String, Task>::new(), Vec::new());
    for (group, (text, declared)) in groups.iter().zip(&texts) {
        let task = tasks.entry(text);
        let operand = |&id: &TensorId| Operand {
            tensor: ids.get_index_of(&host(id)).expect("it is used"),
            window: window(id),
        };
        layers.push(Layer {
            name: name(net, group),
            task: task.index(),
            operands: declared.iter().map(operand).collect(),
        });
        task.or_insert_with(|| Task { operators: operators(net, group), text: text.clone() });
    }

    let mut weights = Vec::new();
    let names: FxHashMap<_, _> = outputs.iter().zip(model.outputs.iter().map(|port| &port.name)).collect();
    let mut tensor = |id: TensorId| {
        let (own, mut moments) = (&net[id], (0.0, 1.0));
        let (role, name) = match (own.constant(), names.get(&id)) {
            (Some(constant), _) => {
                let constant = constant
                    .exported()
                    .map_err(|cause| format!("the constant `{}` {cause}", own.maker.name))?;
                let weight = Weight { constant, order: own.order.clone() };
                moments = weight.moments();
                weights.push(weight);
                (Role::Weight, format!("{} ({})", own.maker.name, weights.len()))
            }
            (_, Some(&name)) => (Role::Output, name.clone()),
            _ if id.0 < model.inputs.len() => (Role::Input, own.maker.name.clone()),
            _ => (Role::Temporary, String::new()),
        };
        Ok(Tensor {
            name,
            role,
            dtype: own.dtype,
            shape: own.order.iter().map(|&at| own.shape[at]).collect(),
            moments,
            indexes: own.indexes,
        })
    };
    let tensors = ids.iter().map(|&id| tensor(id)).collect::<Result<_>>()?;
    Ok((Plan { sizes: Vec::new(), tasks: tasks.into_values().collect(), tensors, layers }, weights))
}

/// That of the node which does most of its work.
fn name(net: &Net, group: &Group) -> String {
    let terms =
        |id: &&TensorId| net[**id].definition().and_then(|definition| reduction_terms(&definition.body));
    group.members.iter().max_by_key(terms).map(|&id| net[id].maker.name.clone()).unwrap_or_default()
}

fn operators(net: &Net, group: &Group) -> String {
    let operators = group.members.iter().map(|&member| net[member].maker.operator.as_str());
    let named = IndexSet::<_>::from_iter(operators.filter(|operator| !operator.is_empty()));
    if named.is_empty() { "Copy".into() } else { Vec::from_iter(named).join("+") }
}

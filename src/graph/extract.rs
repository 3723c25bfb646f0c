//! Turns fused groups into a network's plan, in which equal layers share a task.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::Result;
use super::concat::Placement;
use super::fusion::FusionGroup;
use super::model::Model;
use super::network::{Layer, Operand, Plan, PlanTensor, Task};
use super::tensor::TensorSource;
use super::tensor_graph::TensorGraph;
use super::text;
use super::weight::Weight;
use crate::workload::{Extent, Role, Sizes, TensorId};

/// The plan, and the weights in the order of its tensors. The graph must begin with the model's inputs.
pub fn plan(
    (model, sizes): (&Model, &Sizes),
    graph: &TensorGraph,
    outputs: &[TensorId],
    mut groups: Vec<FusionGroup>,
    placements: &FxHashMap<TensorId, Placement>,
) -> Result<(Plan, Vec<Weight>)> {
    groups.sort_by_cached_key(|group| group.position);
    let window = |id| placements.get(&id).map(|placement| placement.window(graph, id));
    let state_of =
        |id| if let TensorSource::State { rows, .. } = graph[id].source { Some((rows, id)) } else { None };
    let states: IndexMap<_, _> = graph.ids().filter_map(state_of).collect();
    let parent =
        |id| placements.get(&id).map(|placement| placement.parent).or(states.get(&id).copied()).unwrap_or(id);
    let texts: Vec<_> = groups.iter().map(|group| text::workload(graph, (group, sizes), window)).collect();

    let used = || texts.iter().flat_map(|(_, declared)| declared).map(|&id| parent(id));
    let weights = used().filter(|&id| graph[id].constant().is_some());
    let inputs = graph.ids().take(model.inputs.len());
    let shared = inputs
        .chain(weights)
        .chain(outputs.iter().copied())
        .chain(used().filter(|&id| state_of(id).is_some()));
    let ids: IndexSet<_> = shared.chain(used()).collect();

    let (mut tasks, mut layers) = (IndexMap::<&String, Task>::new(), Vec::new());
    for (group, (text, declared)) in groups.iter().zip(&texts) {
        let task = tasks.entry(text);
        let operand = |&id: &TensorId| Operand {
            tensor: ids.get_index_of(&parent(id)).expect("it is used"),
            window: window(id),
        };
        layers.push(Layer {
            name: name(graph, group),
            task: task.index(),
            operands: declared.iter().map(operand).collect(),
        });
        task.or_insert_with(|| Task { operators: operators(graph, group), text: text.clone() });
    }

    let mut weights = Vec::new();
    let names: FxHashMap<_, _> = outputs.iter().zip(model.outputs.iter().map(|port| &port.name)).collect();
    let mut tensor = |id: TensorId| {
        let (own, mut moments) = (&graph[id], (0.0, 1.0));
        let (role, name) = match (own.constant(), names.get(&id)) {
            (Some(constant), _) => {
                let constant = constant
                    .exported()
                    .map_err(|cause| format!("the constant `{}` {cause}", own.origin.name))?;
                let weight = Weight { constant, order: own.order.clone() };
                moments = weight.moments();
                weights.push(weight);
                (Role::Weight, format!("{} ({})", own.origin.name, weights.len()))
            }
            (_, Some(&name)) => (Role::Output, name.clone()),
            _ if id.0 < model.inputs.len() => (Role::Input, own.origin.name.clone()),
            _ if state_of(id).is_some() => (Role::State, own.origin.name.clone()),
            _ => (Role::Temporary, String::new()),
        };
        Ok(PlanTensor {
            name,
            role,
            dtype: own.dtype,
            shape: own.order.iter().map(|&at| own.shape[at]).collect(),
            extents: Extent::of_shape(
                &Vec::from_iter(own.order.iter().map(|&at| own.extents[at].clone())),
                sizes,
            ),
            moments,
            indexes: own.indexes,
        })
    };
    let tensors = ids.iter().map(|&id| tensor(id)).collect::<Result<_>>()?;
    Ok((Plan::new(sizes, tasks.into_values().collect(), tensors, layers), weights))
}

/// A layer is named after the node that does most of its work.
fn name(graph: &TensorGraph, group: &FusionGroup) -> String {
    let terms =
        |id: &&TensorId| graph[**id].definition().and_then(|definition| definition.body.largest_reduction());
    group.members.iter().max_by_key(terms).map(|&id| graph[id].origin.name.clone()).unwrap_or_default()
}

fn operators(graph: &TensorGraph, group: &FusionGroup) -> String {
    let operators = group.members.iter().map(|&member| graph[member].origin.operator.as_str());
    let named = IndexSet::<_>::from_iter(operators.filter(|operator| !operator.is_empty()));
    if named.is_empty() { "Copy".into() } else { Vec::from_iter(named).join("+") }
}

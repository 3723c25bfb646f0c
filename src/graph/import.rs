//! The passes that turn a model into a network of tasks, in their order.

use std::rc::Rc;

use super::model::{Model, Port};
use super::network::Network;
use super::reference::Reference;
use super::tensor_graph::TensorGraph;
use super::weight::Weight;
use super::{
    Result, bands, batch_norm, concat, decoder, extract, formulas, fusion, layout, merging, operators,
    random_weights, sharing,
};
use crate::workload::{Length, Sizes, TensorId, context, ranged};

pub struct Imported {
    pub network: Rc<Network>,
    /// In the order of the network's tensors.
    pub weights: Vec<Weight>,
    /// How many of the model's weights were missing, and are random here.
    pub random_weights: usize,
    pub reference: Reference,
    /// What is odd about the model, but does not stop it.
    pub warnings: Vec<String>,
}

/// `sizes` gives each of the model's dynamic dimensions a value or a range.
pub fn import(mut model: Model, sizes: &Sizes) -> Result<Imported> {
    model.sort()?;
    // The sizes that an import gives make the same import again.
    model.context = model.context.or_else(|| context(sizes));
    let sizes = match model.context {
        Some(context) => decoder::adapt(&mut model, context, sizes)?,
        None => model.sizes(sizes)?,
    };
    let random_weights = model.missing_weights.len();
    random_weights::fill(&mut model)?;
    let reference = Reference { model: model.clone(), sizes: sizes.clone() };
    batch_norm::fold(&mut model);
    if model.context.is_some() {
        merging::merge_products(&mut model);
    }
    let legend = ranged(&sizes)
        .enumerate()
        .map(|(number, (name, size))| format!("{} is `{name}`, {size}", Length::name(number)));
    let legend = Vec::from_iter(legend).join("; ");
    let with_legend = |message| if legend.is_empty() { message } else { format!("{message} ({legend})") };
    let (mut graph, mut results) = operators::apply_all(&model, &sizes).map_err(with_legend)?;
    let warnings = misdeclared(&model, &graph, &results, &sizes);
    if model.context.is_some() {
        formulas::inline(&mut graph)?;
        results = vec![decoder::last_logits(&mut model, &mut graph, &results)?];
    }
    let outputs = outputs(&model, &mut graph, results)?;
    bands::compute_bands(&mut graph);
    sharing::share_weights(&mut graph);
    layout::assign(&mut graph, &outputs);
    if model.context.is_some() {
        sharing::mark_tied(&mut graph);
    }
    let (mut groups, concats) = fusion::fuse(&graph, &outputs);
    let placements = concat::place(&mut graph, &mut groups, &concats, &outputs);
    let (plan, weights) = extract::plan((&model, &sizes), &graph, &outputs, groups, &placements)?;
    let network = Network::new(plan).map_err(with_legend)?.into();
    Ok(Imported { network, weights, random_weights, reference, warnings })
}

/// Warns of outputs with a wrong declared shape. Exporters often leave that of the example that they traced, or a scalar's.
fn misdeclared(model: &Model, graph: &TensorGraph, results: &[TensorId], sizes: &Sizes) -> Vec<String> {
    let warning = |(port, &id): (&Port, &TensorId)| {
        let (name, found) = (&port.name, &graph[id].extents);
        let declared = port.shape(sizes).filter(|declared| declared != found && !declared.is_empty())?;
        Some(format!(
            "the output `{name}` is declared as {declared:?}, but its operators give {found:?}, which is used"
        ))
    };
    model.outputs.iter().zip(results).filter_map(warning).collect()
}

/// Adds a copy wherever an output is not computed, is not of its declared type, or is another output too.
fn outputs(model: &Model, graph: &mut TensorGraph, results: Vec<TensorId>) -> Result<Vec<TensorId>> {
    let mut outputs = Vec::new();
    for (port, id) in model.outputs.iter().zip(results) {
        let dtype = port.element.dtype();
        let is_ready = graph[id].definition().is_some() && graph[id].dtype == dtype && !outputs.contains(&id);
        outputs.push(if is_ready { id } else { graph.copy(&graph[id].origin.clone(), id, dtype) });
    }
    if outputs.is_empty() { Err("the graph has no output".into()) } else { Ok(outputs) }
}

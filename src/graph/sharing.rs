//! Stores once a weight that a model has twice. Exporters write a tied embedding again, transposed, for the last product.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::constant::Constant;
use super::tensor_graph::TensorGraph;
use crate::workload::{DType, Index, TensorId};

/// A smaller weight is not worth a layout that may suit its reader less.
const LEAST_ELEMENTS: i64 = 1 << 12;

pub fn share_weights(graph: &mut TensorGraph) {
    let definitions = graph.tensors.iter().filter_map(|tensor| tensor.definition());
    let read =
        BTreeSet::from_iter(definitions.flat_map(|own| own.body.accesses()).map(|access| access.tensor));
    let mut earlier = FxHashMap::<_, Vec<TensorId>>::default();
    for id in read {
        // An index is read from a buffer, and never through a view.
        let is_large = graph[id].elements() >= LEAST_ELEMENTS && graph[id].dtype != DType::I32;
        let Some(own) = graph[id].constant().filter(|_| is_large) else { continue };
        let alike = earlier.entry((own.bytes.len(), graph[id].dtype)).or_default();
        match alike.iter().find_map(|&other| Some((other, dimensions_in(graph[other].constant()?, own)?))) {
            Some((other, dimensions)) => graph.alias(id, other, &dimensions),
            None => alike.push(id),
        }
    }
}

/// The dimension of a copy that each of the original's is, if the copy is the same or its transpose.
fn dimensions_in(original: &Constant, copy: &Constant) -> Option<Vec<usize>> {
    if (&original.shape, &original.bytes) == (&copy.shape, &copy.bytes) {
        return Some((0..copy.shape.len()).collect());
    }
    let [rows, columns] = original.shape[..]
        .try_into()
        .ok()
        .filter(|&[rows, columns]: &[i64; 2]| copy.shape == [columns, rows])?
        .map(|extent| extent as usize);
    let is_mirrored =
        |at: usize| original.float(at).to_bits() == copy.float(at % columns * rows + at / columns).to_bits();
    (0..original.len()).all(is_mirrored).then(|| vec![1, 0])
}

/// Marks the tables of floats that a gather and a product both read, and stores them by the gathered row. One token's product
/// is as fast along those rows as in any other layout.
pub fn mark_tied(graph: &mut TensorGraph) {
    let (mut gathered, mut multiplied) = (Vec::new(), BTreeSet::new());
    for body in graph.tensors.iter().filter_map(|tensor| tensor.definition()).map(|own| &own.body) {
        multiplied
            .extend(body.reductions().flat_map(|(_, term)| term.accesses()).map(|access| access.tensor));
        gathered.extend(
            body.reads()
                .filter_map(|read| Some((read.tensor, read.indices.iter().position(Index::has_gather)?))),
        );
    }
    for (id, rows) in gathered.into_iter().filter(|(id, _)| multiplied.contains(id)) {
        if graph[id].constant().is_some() && graph[id].shape.len() == 2 && is_float_table(graph, id) {
            (graph[id].is_tied, graph[id].order) = (true, vec![rows, 1 - rows]);
        }
    }
}

/// The scales of a quantised table are floats too, but are laid out with their integers.
fn is_float_table(graph: &TensorGraph, id: TensorId) -> bool {
    !graph[id].dtype.is_integer()
        && graph.tensors.iter().filter_map(|tensor| tensor.definition()).all(|own| {
            let read = || own.body.accesses().map(|access| access.tensor);
            read().all(|other| other != id) || read().all(|other| !graph[other].dtype.is_narrow())
        })
}

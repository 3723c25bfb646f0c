//! Stores once a weight that a model has twice. Exporters write a tied embedding again, transposed, for the last product.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::constant::Constant;
use super::tensor_graph::TensorGraph;
use crate::workload::{DType, TensorId};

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

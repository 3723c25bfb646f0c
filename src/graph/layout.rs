//! Chooses the order of each tensor in memory, and reads through views so that they need no copy.
//!
//! A convolution asks for channels last. Every other tensor follows the largest that it reads, so a
//! layout spreads from layer to layer, and a transposition only renames axes.

use std::cmp::Reverse;

use super::tensor::{GraphTensor, TensorSource};
use super::tensor_graph::TensorGraph;
use crate::statistics::sort_by_float;
use crate::workload::{Atom, Condition, Definition, Expr, Index, Read, TensorAccess, TensorId, Var};

/// A view whose indices name more variables than this is stored, or a chain of them would grow without bound.
const MOST_VARIABLES: usize = 32;

/// Gives every tensor its order. Outputs are row-major.
pub fn assign(graph: &mut TensorGraph, outputs: &[TensorId]) {
    store_products_as_transposed(graph);
    for &output in outputs {
        graph[output].order = row_major(&graph[output]);
    }
    for id in graph.ids() {
        if let Some(definition) = graph[id].definition() {
            let reduces = definition.body.largest_reduction().is_some();
            let body = definition.body.map_reads(|read| through_view(graph, read, reduces));
            graph[id].source = TensorSource::Computed(Definition { axes: definition.axes.clone(), body });
        }
        if graph[id].order.is_empty() {
            graph[id].order = inherited_order(graph, &graph[id]).unwrap_or_else(|| row_major(&graph[id]));
        }
        // The parts of a concatenation can share its buffer only where their places there are fixed.
        if let GraphTensor { source: TensorSource::Concat { axis, .. }, order, extents, .. } = &graph[id]
            && order.iter().skip_while(|at| *at != axis).any(|&at| extents[at].has_length())
        {
            graph.compute_concat(id);
        }
    }
}

fn row_major(tensor: &GraphTensor) -> Vec<usize> {
    (0..tensor.shape.len()).collect()
}

/// A view is a tensor that consists of one read.
fn view<'a>(graph: &TensorGraph, tensor: &'a GraphTensor) -> Option<(&'a Definition, &'a Read)> {
    let definition @ Definition { body: Expr::Read(read), .. } = tensor.definition()? else { return None };
    [tensor.dtype.widened(), graph[read.tensor].dtype].contains(&tensor.dtype).then_some((definition, read))
}

/// The formula, at some indices, of a tensor that its readers compute for themselves. A weight that is worked out from narrow
/// integers is then never stored any wider, and a mask that depends on indices alone is not stored at all.
fn recomputed(graph: &TensorGraph, Read { tensor, indices, fallback }: &Read) -> Option<Expr> {
    let (own, definition) = (&graph[*tensor], graph[*tensor].definition()?);
    let operands = || definition.body.accesses().map(|access| &graph[access.tensor]);
    let is_dequantised = operands().all(|operand| operand.constant().is_some())
        && operands().any(|operand| operand.dtype.is_narrow());
    let is_choice =
        |value: &Expr| matches!(value, Expr::If(..) | Expr::Const(_) | Expr::Int(_) | Expr::Convert(..));
    let is_mask = operands().count() == 0 && definition.body.values().all(is_choice);
    if !(is_dequantised || is_mask)
        || definition.body.largest_reduction().is_some()
        || definition.body.values().count() > MOST_VARIABLES
    {
        return None;
    }
    let value = match definition.at(indices) {
        value if own.dtype.is_integer() => Expr::Convert(own.dtype.arithmetic(), own.dtype, value.into()),
        value => value,
    };
    let Some(fallback) = fallback else { return Some(value) };
    let unsure =
        indices.iter().zip(&own.extents).filter(|(index, extent)| !graph.bounds.keeps_within(index, extent));
    let guards = unsure
        .flat_map(|(index, extent)| [index.clone(), extent.clone() - index - 1])
        .map(Condition::NonNegative);
    let inside = guards.reduce(|a, b| Condition::And(a.into(), b.into()));
    Some(inside.map_or(value.clone(), |inside| Expr::If(inside.into(), value.into(), fallback.clone())))
}

/// If a view only reorders dimensions, the place in the view of each dimension of what it reads.
fn permutation(graph: &TensorGraph, tensor: &GraphTensor) -> Option<Vec<usize>> {
    let (Definition { axes, .. }, read) = view(graph, tensor)?;
    let mut unused = Vec::from_iter(axes.iter().copied().enumerate());
    let own = |(index, extent): (&Index, &Index)| {
        let is_it = |&(_, axis): &(usize, Var)| graph.bounds.of(axis) == *extent && *index == axis.into();
        Some(unused.remove(unused.iter().position(is_it)?).0)
    };
    let found: Vec<_> =
        read.indices.iter().zip(&graph[read.tensor].extents).map(own).collect::<Option<_>>()?;
    unused.is_empty().then_some(found)
}

/// Attention joins its heads by transposing a product and merging axes. Stored that way, it is free.
fn store_products_as_transposed(graph: &mut TensorGraph) {
    for id in graph.ids() {
        let (Some((_, read)), Some(places)) = (view(graph, &graph[id]), permutation(graph, &graph[id]))
        else {
            continue;
        };
        let (product, last) = (read.tensor, places.len().saturating_sub(1));
        let is_product =
            graph[product].definition().is_some_and(|definition| matches!(definition.body, Expr::Reduce(..)));
        if is_product
            && graph[product].order.is_empty()
            && places.last() == Some(&last)
            && !places.is_sorted()
        {
            let mut order = row_major(&graph[product]);
            order.sort_by_cached_key(|&dimension| places[dimension]);
            graph[product].order = order;
        }
    }
}

/// Whether it is elementwise work on state alone. Storing that would copy the whole state in every run.
fn is_of_state(graph: &TensorGraph, Definition { body, .. }: &Definition) -> bool {
    let mut operands = body.accesses().map(|access| &graph[access.tensor].source);
    matches!((operands.next(), operands.next()), (Some(TensorSource::State { .. }), None))
        && body.largest_reduction().is_none()
}

/// Replaces a read of a view by a read of what the view reads, where that is cheap.
fn through_view(graph: &TensorGraph, read: Read, reduces: bool) -> Expr {
    let tensor = &graph[read.tensor];
    if let Some(definition) =
        tensor.definition().filter(|own| read.fallback.is_none() && is_of_state(graph, own))
    {
        return definition.at(&read.indices);
    }
    let Some((definition, inner)) = view(graph, tensor) else {
        return recomputed(graph, &read).unwrap_or(Expr::Read(read));
    };
    // A reduction would divide again for every term, where a copy divides once.
    // A decoder's embedding is stored, so that its first layer shares the tasks of the others.
    let is_costly = definition.body.variables().count() > MOST_VARIABLES
        || (graph.has_state() && inner.indices.iter().any(Index::has_gather))
        || (reduces && graph[inner.tensor].address(&inner.indices).nonlinear_terms() > 0);
    match (&read.fallback, permutation(graph, tensor)) {
        _ if is_costly => Expr::Read(read),
        (None, _) => definition.at(&read.indices),
        // Each index moves whole: one that misses an extent of one has no variable to stand for.
        (Some(_), Some(places)) if inner.fallback.is_none() => {
            let indices = places.into_iter().map(|at| read.indices[at].clone()).collect();
            Expr::Read(Read { tensor: inner.tensor, indices, ..read })
        }
        (Some(_), _) => Expr::Read(read),
    }
}

/// The order that follows the largest tensor that this one reads.
fn inherited_order(graph: &TensorGraph, tensor: &GraphTensor) -> Option<Vec<usize>> {
    let definition = match &tensor.source {
        TensorSource::Computed(definition) => definition,
        TensorSource::Concat { parts, .. } => {
            let computed = parts.iter().map(|&part| &graph[part]).filter(|part| part.definition().is_some());
            return computed.min_by_key(|part| Reverse(part.elements())).map(|part| part.order.clone());
        }
        TensorSource::Input | TensorSource::Past | TensorSource::State { .. } | TensorSource::Constant(_) => {
            return None;
        }
    };
    let reads = definition.body.accesses().filter(|read| graph[read.tensor].constant().is_none());
    // Of equals, a computed tensor says more than an input, which had no choice.
    let merit = |read: &TensorAccess| {
        Reverse((graph[read.tensor].elements(), !matches!(graph[read.tensor].source, TensorSource::Input)))
    };
    let largest = reads.min_by_key(merit)?;
    let address = graph[largest.tensor].address(largest.indices);
    let of_axis = |&axis: &Var| if axis.extent > 1 { stride(&address, axis) } else { f64::MAX };
    let strides = Vec::from_iter(definition.axes.iter().map(of_axis));
    if strides.contains(&0.0) {
        return None;
    }
    let mut order = row_major(tensor);
    sort_by_float(&mut order, |&at| -strides[at]);
    Some(order)
}

/// The mean step, or the first if that is shorter, as along merged axes. Zero where the address does not follow the axis in a
/// way that can be seen.
fn stride(address: &Index, axis: Var) -> f64 {
    let (plain, _) = address.partition(|atom: &Atom, _| !atom.has_gather());
    let at = |position| plain.probe(&|var| if var == axis { position } else { 0 });
    let [first, mean] = [1, axis.extent - 1].map(|end| (at(end) - at(0)).abs() as f64 / end as f64);
    if first > 0.0 { first.min(mean) } else { mean }
}

//! A decoder spells out its masks and positions in many operators, on tensors that depend on nothing but indices and
//! lengths. This gives each reader their formula instead, so that a causal mask is a comparison that kernels can act on.

use super::Result;
use super::simplify::simplify;
use super::tensor::TensorSource;
use super::tensor_graph::TensorGraph;
use crate::workload::{BinaryOp, Definition, Expr, Gather, Index, Read, Rewrite, TensorId};

/// A longer formula is stored.
const MOST_VALUES: usize = 16;

pub fn inline(graph: &mut TensorGraph) -> Result<()> {
    for id in graph.ids() {
        // Copying the parts would take a launch for each.
        graph.compute_concat(id);
        let Some(Definition { axes, body }) = graph[id].definition() else { continue };
        let mut inliner = Inliner { graph, shortfall: None };
        let body = simplify(inliner.expr(body));
        if let Some(positions) = inliner.shortfall {
            let origin = &graph[id].origin;
            return Err(format!(
                "{} `{}` has a table of {positions} positions: give a context of no more",
                origin.operator, origin.name
            ));
        }
        graph[id].source = TensorSource::Computed(Definition { axes: axes.clone(), body });
    }
    Ok(())
}

struct Inliner<'a> {
    graph: &'a TensorGraph,
    /// The extent of a table that a position within the context would miss.
    shortfall: Option<i64>,
}

impl Inliner<'_> {
    fn are_within(&self, id: TensorId, indices: &[Index]) -> bool {
        indices
            .iter()
            .zip(&self.graph[id].extents)
            .all(|(index, extent)| self.graph.bounds.keeps_within(index, extent))
    }

    fn formula(&self, id: TensorId, indices: &[Index]) -> Option<Expr> {
        let (own, definition) = (&self.graph[id], self.graph[id].definition()?);
        let body = &definition.body;
        let is_formula = body.accesses().next().is_none()
            && body.largest_reduction().is_none()
            && body.values().count() <= MOST_VALUES;
        let value = is_formula.then(|| definition.at(indices))?;
        Some(simplify(if own.dtype.is_integer() {
            Expr::Convert(own.dtype.arithmetic(), own.dtype, value.into())
        } else {
            value
        }))
    }

    /// A run never passes the context, though the ranges of the past and of the new tokens would let their sum.
    fn keep_in_table(&mut self, read: &mut Read) {
        for (index, extent) in read.indices.iter_mut().zip(&self.graph[read.tensor].extents) {
            let is_position = index.has_past() && !index.has_gather() && index.range().min >= 0;
            let Some(extent) = extent.as_constant().filter(|_| is_position) else { continue };
            if self.graph.bounds.greatest(index).most_in_context() >= extent {
                self.shortfall = Some(extent);
            }
            *index = Index::binary(BinaryOp::Min, index.clone(), (extent - 1).into());
        }
    }
}

impl Rewrite for Inliner<'_> {
    fn read(&mut self, mut read: Read) -> Expr {
        if read.fallback.is_some() && self.graph[read.tensor].constant().is_some() {
            self.keep_in_table(&mut read);
        }
        if self.are_within(read.tensor, &read.indices) {
            read.fallback = None;
        }
        self.formula(read.tensor, &read.indices)
            .filter(|_| read.fallback.is_none())
            .unwrap_or(Expr::Read(read))
    }

    fn gather(&self, gather: Gather) -> Index {
        let definition = self.graph[gather.tensor].definition();
        let is_sure = gather.fallback.is_none() || self.are_within(gather.tensor, &gather.indices);
        match definition.filter(|_| is_sure).map(|own| {
            self.formula(gather.tensor, &gather.indices).unwrap_or_else(|| own.at(&gather.indices))
        }) {
            Some(Expr::Int(value)) => value,
            // The tokens, under another shape.
            Some(Expr::Read(Read { tensor, indices, fallback: None }))
                if self.graph[tensor].dtype == gather.dtype =>
            {
                Gather { tensor, indices, fallback: None, ..gather }.into()
            }
            _ => gather.into(),
        }
    }
}

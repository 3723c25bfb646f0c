//! Operators that read where a tensor of indices says.
//!
//! A negative index counts from the end. One that is out of range is refused if it is a constant. Otherwise it gives
//! NaN, or zero in a tensor of integers, and never another element.

use super::context::{OpContext, axes_with, require, resolve_axis};
use crate::graph::Result;
use crate::workload::build::{Ast, axes, max, min, read, read_or};
use crate::workload::{Expr, Index, TensorId};

/// The operators whose result has every element of their operand.
const KEEP_ALL: [&str; 8] =
    ["Cast", "Expand", "Flatten", "Reshape", "Squeeze", "Tile", "Transpose", "Unsqueeze"];

pub fn gather_along(op: &mut OpContext, axis: i64) -> Result<TensorId> {
    let ((_, dims), (_, inner)) = (op.operand(0)?, op.operand(1)?);
    let along = resolve_axis(axis, dims.len())?;
    let shape = [&dims[..along], &inner, &dims[along + 1..]].concat();
    let all = axes(shape.len());
    let (before, (within, after)) = (&all[..along], all[along..].split_at(inner.len()));
    let position = positions(op, &dims[along..=along], |_| within.to_vec())?;
    pick(op, &shape, &[before, &position, after].concat())
}

pub fn gather_elements(op: &mut OpContext) -> Result<TensorId> {
    let ((_, dims), (_, shape)) = (op.operand(0)?, op.operand(1)?);
    let along = resolve_axis(op.integer("axis", 0), dims.len())?;
    let fits = shape.len() == dims.len()
        && (0..dims.len()).all(|at| at == along || (dims[at].clone() - &shape[at]).range().min >= 0);
    require(fits, || format!("indices of {shape:?} cannot pick from {dims:?}"))?;
    let position = positions(op, &dims[along..=along], |_| axes(dims.len()))?;
    pick(op, &shape, &axes_with(dims.len(), along, &position[0]))
}

/// The last axis of the indices runs along a tuple, which indexes the table's first axes after the batch's.
pub fn gather_tuples(op: &mut OpContext) -> Result<TensorId> {
    let ((_, dims), (_, inner)) = (op.operand(0)?, op.operand(1)?);
    let (batch, outer) =
        (op.integer("batch_dims", 0).max(0) as usize, &inner[..inner.len().saturating_sub(1)]);
    let length = inner.last().and_then(Index::as_constant).unwrap_or(0);
    let end = batch + length as usize;
    require(length > 0 && end <= dims.len() && outer.get(..batch) == dims.get(..batch), || {
        format!("indices of {inner:?} cannot pick from {dims:?}")
    })?;
    let shape = [outer, &dims[end..]].concat();
    let all = axes(shape.len());
    let (within, after) = all.split_at(outer.len());
    let tuple = positions(op, &dims[batch..end], |part| [within, &[(part as i64).into()]].concat())?;
    pick(op, &shape, &[&all[..batch], &tuple, after].concat())
}

/// The position along each of some extents, which the indices give in turn. `place` says where each one's index is.
pub fn positions(
    op: &mut OpContext,
    extents: &[Index],
    place: impl Fn(usize) -> Vec<Ast>,
) -> Result<Vec<Ast>> {
    let chosen = op.input(1)?;
    require(op.graph[chosen].dtype.is_integer(), || "its indices are not integers".into())?;
    let parts = extents.iter().enumerate().map(|(part, extent)| (read(chosen, &place(part)), extent));
    let Some(known) = op.graph[chosen].constant() else {
        // A ranged extent is not known when the inputs are checked.
        let longest = extents.iter().try_fold(0, |longest, extent| Some(extent.as_constant()?.max(longest)));
        longest.inspect(|&extent| note_indices(op, chosen, extent));
        return Ok(parts.map(|(index, extent)| &index - max(min(&index, 0), -1) * extent).collect());
    };
    let mut all = known.all_integers().zip(extents.iter().map(|extent| extent.range().min).cycle());
    if let Some((stray, extent)) = all.find(|(index, extent)| !(-*extent..*extent).contains(index)) {
        return Err(format!("its index {stray} is out of range for an extent of {extent}"));
    }
    let only = (known.len() == 1).then(|| known.integer(0));
    Ok(parts.map(|(index, extent)| only.map_or(index, Ast::from) % extent).collect())
}

/// Records the extent on the tensor that the indices come from, so that an input with a stray index can be refused.
fn note_indices(op: &mut OpContext, mut id: TensorId, extent: i64) {
    while let Some(Expr::Read(read)) = op.graph[id].definition().map(|definition| &definition.body)
        && KEEP_ALL.contains(&op.graph[id].origin.operator.as_str())
    {
        id = read.tensor;
    }
    let known = &mut op.graph[id].indexes;
    *known = Some(known.map_or(extent, |other| other.min(extent)));
}

fn pick(op: &mut OpContext, shape: &[Index], indices: &[Ast]) -> Result<TensorId> {
    let stray = if op.element(0)?.is_integer() { Ast::from(0) } else { f32::NAN.into() };
    op.define(shape, read_or(op.input(0)?, indices, stray))
}

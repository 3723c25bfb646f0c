//! Operators that find where the greatest or the least elements are. Of equal ones, the first wins.

use super::context::{OpContext, axes_with, require, resolve_axis};
use super::reductions::perhaps_squeezed;
use crate::graph::Result;
use crate::graph::constant::ElementType;
use crate::workload::build::{Ast, axes, axis, ranked, read, read_or};
use crate::workload::{ReduceOp, TensorId};

pub fn position_of_extreme(op: &mut OpContext) -> Result<TensorId> {
    let (input, mut shape) = op.operand(0)?;
    let (rank, along) = (shape.len(), resolve_axis(op.integer("axis", 0), shape.len())?);
    let kind = if op.node.operator == "ArgMax" { ReduceOp::Max } else { ReduceOp::Min };
    let (count, is_reversed) = (std::mem::replace(&mut shape[along], 1.into()), op.flag("select_last_index"));
    let turned = |position: Ast| if is_reversed { Ast::from(count.clone() - 1) - position } else { position };
    let body = turned(ranked(kind, &count, |k| read(input, &axes_with(rank, along, turned(k))), 0.into()));
    let result = op.define_as(ElementType::Int64, &shape, body)?;
    perhaps_squeezed(op, result, &[along])
}

/// The values and their positions, sorted whether or not that is asked for.
pub fn top(op: &mut OpContext) -> Result<Vec<TensorId>> {
    let (input, mut shape) = op.operand(0)?;
    let (rank, along) = (shape.len(), resolve_axis(op.integer("axis", -1), shape.len())?);
    let wanted = op.sizes(1, "k")?.and_then(|values| values.first().cloned()).ok_or("it has no `k`")?;
    let count = std::mem::replace(&mut shape[along], wanted.clone());
    require(wanted.range().min >= 0 && (count.clone() - &wanted).range().max >= 0, || {
        format!("there are not {wanted:?} among {count:?} elements")
    })?;
    let kind = if op.integer("largest", 1) != 0 { ReduceOp::Max } else { ReduceOp::Min };
    let body = ranked(kind, &count, |k| read(input, &axes_with(rank, along, k)), axis(along));
    let positions = op.define_as(ElementType::Int64, &shape, body)?;
    let position = read(positions, &axes(rank));
    Ok(vec![op.define(&shape, read_or(input, &axes_with(rank, along, position), 0))?, positions])
}

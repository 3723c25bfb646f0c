//! Operators that write where a tensor of indices says. Indices are as a gather's, and an update whose index is out of range is dropped.
//! Where several updates replace one element, the last wins.

use super::context::{OpContext, require, resolve_axis, unsupported};
use super::gathers::positions;
use super::shapes::reshaped;
use crate::graph::Result;
use crate::graph::constant::ElementType;
use crate::workload::build::Relation::{Equal, Less};
use crate::workload::build::*;
use crate::workload::{Index, ReduceOp, TensorId, product};

pub fn scatter_elements(op: &mut OpContext) -> Result<TensorId> {
    let ((_, dims), (_, given), (updates, shape)) = (op.operand(0)?, op.operand(1)?, op.operand(2)?);
    let (rank, along) = (dims.len(), resolve_axis(op.integer("axis", 0), dims.len())?);
    let fits = |at: usize| at == along || (dims[at].clone() - &given[at]).range().min >= 0;
    require(given == shape && given.len() == rank && (0..rank).all(fits), || {
        format!("indices of {given:?} and updates of {shape:?} do not suit {dims:?}")
    })?;
    if shape.contains(&0.into()) {
        return op.input(0);
    }
    let shorter = Vec::from_iter((0..rank).filter(|&at| at != along && given[at] != dims[at]));
    let place = |k: &Ast| {
        let index =
            |at: usize| if shorter.contains(&at) { min(axis(at), given[at].clone() - 1) } else { axis(at) };
        Vec::from_iter((0..rank).map(|at| if at == along { k.clone() } else { index(at) }))
    };
    let position = positions(op, &dims[along..=along], |_| place(&reduced(0)))?.remove(0);
    let lands = shorter
        .iter()
        .map(|&at| axis(at).compare(Less, &given[at]))
        .fold(position.compare(Equal, axis(along)), Ast::and);
    scatter(op, (&dims, &given[along]), lands, updates, place)
}

/// The last axis of the indices runs along a tuple, which indexes the first axes of the data.
pub fn scatter_tuples(op: &mut OpContext) -> Result<TensorId> {
    let ((_, dims), (_, given), (updates, shape)) = (op.operand(0)?, op.operand(1)?, op.operand(2)?);
    let (outer, length) = (
        &given[..given.len().saturating_sub(1)],
        given.last().and_then(Index::as_constant).unwrap_or(0) as usize,
    );
    require((1..=dims.len()).contains(&length) && shape == [outer, &dims[length..]].concat(), || {
        format!("indices of {given:?} and updates of {shape:?} do not suit {dims:?}")
    })?;
    let count = product(outer);
    if count == 0.into() {
        return op.input(0);
    }
    let digit = |at: usize| reduced(0) / product(&outer[at + 1..]) % &outer[at];
    let tuple = positions(op, &dims[..length], |part| {
        (0..outer.len()).map(digit).chain([(part as i64).into()]).collect()
    })?;
    let lands =
        tuple.iter().enumerate().map(|(at, position)| position.compare(Equal, axis(at))).reduce(Ast::and);
    let updates = reshaped(op, updates, &[std::slice::from_ref(&count), &dims[length..]].concat())?;
    let place = |k: &Ast| [k.clone()].into_iter().chain((length..dims.len()).map(axis)).collect();
    scatter(op, (&dims[..length], &count), lands.expect("a tuple has a part"), updates, place)
}

/// There are `count` updates for the data's first axes, `indexed`. `lands` says whether the one at [`reduced`] is for an element,
/// and `place` where it is among the updates.
fn scatter(
    op: &mut OpContext,
    (indexed, count): (&[Index], &Index),
    lands: Ast,
    updates: TensorId,
    place: impl Fn(&Ast) -> Vec<Ast>,
) -> Result<TensorId> {
    let (data, dims) = op.operand(0)?;
    let (held, all) = (read(data, &axes(dims.len())), |kind, term| {
        reduce_where(kind, &[count], |_| (Some(lands.clone()), term))
    });
    let update = read(updates, &place(&reduced(0)));
    let body = match op.text("reduction", "none").as_str() {
        "none" => {
            let last = op.define_as(ElementType::Int32, indexed, all(ReduceOp::Max, reduced(0)))?;
            read_or(updates, &place(&read(last, &axes(indexed.len()))), held)
        }
        "add" => held + all(ReduceOp::Sum, update),
        "max" => max(held, all(ReduceOp::Max, update)),
        "min" => min(held, all(ReduceOp::Min, update)),
        other => return Err(unsupported(&format!("the reduction `{other}`"))),
    };
    op.define(&dims, body)
}

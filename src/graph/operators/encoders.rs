//! The operators into which ONNX Runtime's optimiser fuses a transformer's embeddings, residuals and activations.

use super::context::{OpContext, resolve_axis, unsupported};
use super::gathers::gather_along;
use super::reductions::normalised;
use crate::graph::Result;
use crate::graph::constant::ElementType;
use crate::workload::build::Relation::Equal;
use crate::workload::build::*;
use crate::workload::{ReduceOp, TensorId};

/// Normalises the sum of two inputs and a bias. Its fourth output is that sum.
pub fn skip_normalisation(op: &mut OpContext) -> Result<Vec<TensorId>> {
    if op.node.outputs.iter().skip(1).take(2).any(|name| !name.is_empty()) {
        return Err(unsupported("giving its mean or its deviation"));
    }
    let is_centred = !op.node.operator.contains("Simplified");
    let mut sum = op.binary(|input, skip| input + skip)?;
    if let Some(bias) = op.optional(3 + usize::from(is_centred)) {
        sum = op.pointwise([sum, bias], |[sum, bias]| sum + bias)?;
    }
    let factors = Vec::from_iter([op.input(2)?].into_iter().chain(op.optional(3).filter(|_| is_centred)));
    let last = resolve_axis(-1, op.graph[sum].shape.len())?;
    Ok(vec![normalised(op, sum, last, &factors, (is_centred, 1e-12))?, sum, sum, sum])
}

/// Normalises the sum of the embeddings of words, positions and segments. Also gives each row's length, and that sum.
pub fn embedding(op: &mut OpContext) -> Result<Vec<TensorId>> {
    let (words, shape) = op.operand(0)?;
    let positions = match op.optional(8) {
        Some(given) => given,
        None => op.define(&shape, axis(resolve_axis(1, shape.len())?))?,
    };
    let mut sum = looked_up(op, 2, words)?;
    for (table, indices) in [(3, Some(positions)), (4, op.optional(1))] {
        let Some(indices) = indices else { continue };
        let rows = looked_up(op, table, indices)?;
        sum = op.pointwise([sum, rows], |[sum, rows]| sum + rows)?;
    }
    let length = match op.optional(7) {
        Some(mask) => {
            reduce(ReduceOp::Sum, &shape[1..], |k| read(mask, &[axis(0), k[0].clone()]).compare(Equal, 1))
        }
        None => 0.into(),
    };
    let (lengths, factors) =
        (op.define_as(ElementType::Int32, &shape[..1], length)?, [op.input(5)?, op.input(6)?]);
    Ok(vec![normalised(op, sum, 2, &factors, (true, 1e-12))?, lengths, sum])
}

fn looked_up(op: &mut OpContext, table: usize, indices: TensorId) -> Result<TensorId> {
    let operands = vec![Some(op.input(table)?), Some(indices)];
    let own = std::mem::replace(&mut op.inputs, operands);
    let rows = gather_along(op, 0);
    op.inputs = own;
    rows
}

/// An activation of the first input, with the second added if there is one.
pub fn after_bias(op: &mut OpContext, activation: fn(&Ast) -> Ast) -> Result<TensorId> {
    let sum = if op.optional(1).is_some() { op.binary(|input, bias| input + bias)? } else { op.input(0)? };
    op.pointwise([sum], |[sum]| activation(sum))
}

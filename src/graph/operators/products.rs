//! Matrix products.

use super::call::{Call, broadcast, broadcast_axes, read, require};
use crate::graph::Result;
use crate::workload::TensorId;

pub fn matmul(call: &mut Call) -> Result<TensorId> {
    let ((a, left), (b, right)) = (call.operand(0)?, call.operand(1)?);
    // A vector has no rows on the left, and no columns on the right.
    let (left_batch, rows_and_inner) = left.split_at(left.len().saturating_sub(2));
    let (right_batch, inner_and_columns) = right.split_at(right.len().saturating_sub(2));
    let (inner, rows, columns) = match (rows_and_inner, inner_and_columns) {
        ([rows @ .., inner], [other, columns @ ..]) if inner == other => (inner, rows, columns),
        _ => return Err(format!("its shapes are inconsistent: {left:?} cannot multiply {right:?}")),
    };
    let batch = broadcast(left_batch, right_batch)?;
    let shape = [&batch, rows, columns].concat();
    let (mut first, mut second) =
        (broadcast_axes(left_batch, batch.len()), broadcast_axes(right_batch, batch.len()));
    first.extend(rows.iter().map(|_| format!("i{}", batch.len())).chain(["k".into()]));
    second.extend(["k".into()].into_iter().chain(columns.iter().map(|_| format!("i{}", shape.len() - 1))));
    call.define(&shape, &[a, b], &format!("sum[k < {inner}]({} * {})", read('A', &first), read('B', &second)))
}

pub fn gemm(call: &mut Call) -> Result<TensorId> {
    let ((a, mut left), (b, mut right)) = (call.operand(0)?, call.operand(1)?);
    let (mut first, mut second) = (["i0", "k"].map(String::from), ["k", "i1"].map(String::from));
    for (name, shape, indices) in [("transA", &mut left, &mut first), ("transB", &mut right, &mut second)] {
        if call.flag(name) {
            shape.reverse();
            indices.reverse();
        }
    }
    require(left.len() == 2 && right.len() == 2 && left[1] == right[0], || {
        format!("{left:?} cannot multiply {right:?}")
    })?;
    let scaled = |name, term: String| match call.floats(name) {
        Some(factor) if factor != [1.0] => format!("{} * {term}", call.float(name, 1.0)),
        _ => term,
    };
    let (shape, mut operands) = ([left[0], right[1]], vec![a, b]);
    let mut body =
        scaled("alpha", format!("sum[k < {}]({} * {})", left[1], read('A', &first), read('B', &second)));
    if let Ok((bias, own)) = call.operand(2) {
        require(broadcast(&own, &shape)? == shape, || format!("a bias of {own:?} does not suit {shape:?}"))?;
        body = format!("{body} + {}", scaled("beta", read('C', &broadcast_axes(&own, 2))));
        operands.push(bias);
    }
    call.define(&shape, &operands, &body)
}

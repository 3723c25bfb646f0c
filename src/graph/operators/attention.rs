//! ONNX's Attention, as the two products and the softmax that it stands for.

use super::context::{OpContext, axes_with, broadcast, broadcast_axes, fixed, require, unsupported};
use super::reductions::softmax_along;
use super::shapes::reshaped;
use crate::graph::Result;
use crate::graph::constant::ElementType;
use crate::workload::build::Relation::{Less, LessOrEqual, NotEqual};
use crate::workload::build::*;
use crate::workload::{Index, TensorId};

/// The result, and all the keys and values. A query that may attend to no key gives zeros.
pub fn attention(op: &mut OpContext) -> Result<Vec<TensorId>> {
    if op.optional(6).is_some() {
        return Err(unsupported("`nonpad_kv_seqlen`"));
    }
    let queries = by_head(op, 0, "q_num_heads")?;
    let [keys, values] = [1, 2].map(|position| {
        by_head(op, position, "kv_num_heads").and_then(|new| after_past(op, position + 3, new))
    });
    let (keys, values) = (keys?, values?);
    let [q, k, v] = [queries, keys, values].map(|id| op.graph[id].extents.clone());
    let (heads, shared) = (fixed(&q[1], "the number of heads")?, fixed(&k[1], "the number of heads")?);
    require(q[0] == k[0] && q[3] == k[3] && k[..3] == v[..3] && shared > 0 && heads % shared == 0, || {
        format!("queries of {q:?}, keys of {k:?} and values of {v:?} do not match")
    })?;
    let (head, shape) = (axis(1) / (heads / shared), [&q[..3], &k[2..3]].concat());
    let product = sum(&q[3..], |d| {
        read(queries, &axes_with(4, 3, &d[0])) * read(keys, &[axis(0), head.clone(), axis(3), d[0].clone()])
    });
    let scale = op.float("scale", (fixed(&q[3], "the size of a head")? as f32).sqrt().recip());
    let scores = masked(op, product * scale, &shape)?;
    let scores = op.define(&shape, scores)?;
    let mut weights = softmax_along(op, scores, &[3])?;
    if op.optional(3).is_some() {
        weights = op.pointwise([weights], |[weight]| select(isnan(weight), 0.0, weight))?;
    }
    let mean = sum(&k[2..3], |j| {
        read(weights, &axes_with(4, 3, &j[0])) * read(values, &[axis(0), head.clone(), j[0].clone(), axis(3)])
    });
    let mut result = op.define(&[&q[..3], &v[3..]].concat(), mean)?;
    if op.operand(0)?.1.len() == 3 {
        let by_token =
            op.view(&[&q[0], &q[2], &q[1], &v[3]].map(Index::clone), result, &[0, 2, 1, 3].map(axis))?;
        result = reshaped(op, by_token, &[q[0].clone(), q[2].clone(), v[3].clone() * heads])?;
    }
    Ok(vec![result, keys, values])
}

/// An input as `[batch, heads, tokens, size]`.
fn by_head(op: &mut OpContext, position: usize, attribute: &str) -> Result<TensorId> {
    let ((id, shape), heads) = (op.operand(position)?, op.integer(attribute, 0));
    if shape.len() == 4 {
        return Ok(id);
    }
    let width = shape
        .get(2)
        .and_then(Index::as_constant)
        .filter(|width| shape.len() == 3 && heads > 0 && width % heads == 0);
    require(width.is_some(), || format!("{shape:?} does not hold the {heads} heads of `{attribute}`"))?;
    let size = width.unwrap_or_default() / heads;
    op.view(
        &[shape[0].clone(), heads.into(), shape[1].clone(), size.into()],
        id,
        &[axis(0), axis(2), axis(1) * size + axis(3)],
    )
}

fn after_past(op: &mut OpContext, position: usize, new: TensorId) -> Result<TensorId> {
    let Ok((past, before)) = op.operand(position) else { return Ok(new) };
    let mut shape = op.graph[new].extents.clone();
    require(before.len() == 4 && [0, 1, 3].iter().all(|&at| before[at] == shape[at]), || {
        format!("{shape:?} cannot follow {before:?}")
    })?;
    shape[2] = shape[2].clone() + &before[2];
    let later = read(new, &axes_with(4, 2, axis(2) - &before[2]));
    op.define_as(
        op.graph[new].element,
        &shape,
        select(axis(2).compare(Less, &before[2]), read(past, &axes(4)), later),
    )
}

fn masked(op: &OpContext, mut score: Ast, shape: &[Index]) -> Result<Ast> {
    let cap = op.float("softcap", 0.0);
    if cap > 0.0 {
        score = cap * tanh(score / cap);
    }
    if let Ok((mask, own)) = op.operand(3) {
        require(broadcast(&own, shape)? == shape, || {
            format!("a mask of {own:?} does not suit scores of {shape:?}")
        })?;
        let element = read(mask, &broadcast_axes(&own, 4));
        score = match op.graph[mask].element {
            ElementType::Bool => select(element.compare(NotEqual, 0.0), score, f32::NEG_INFINITY),
            _ => score + element,
        };
    }
    let past = op.operand(4).map_or(0.into(), |(_, past)| past[2].clone());
    Ok(if op.flag("is_causal") {
        select(axis(3).compare(LessOrEqual, axis(2) + past), score, f32::NEG_INFINITY)
    } else {
        score
    })
}

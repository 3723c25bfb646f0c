//! Attention, as the two products and the softmax that it stands for, and ONNX's own operator for it.

use std::ops::Range;

use super::context::{OpContext, axes_with, broadcast, broadcast_axes, fixed, require, unsupported};
use super::movement::appended;
use super::reductions::softmax_along;
use super::shapes::reshaped;
use crate::graph::Result;
use crate::graph::constant::ElementType;
use crate::graph::tensor::TensorSource;
use crate::workload::build::Relation::{Less, LessOrEqual, NotEqual};
use crate::workload::build::*;
use crate::workload::{Index, TensorId};

/// Each is `[batch, heads, tokens, size]`. Several heads of queries may share one of keys and values.
#[derive(Clone, Copy)]
pub struct Heads {
    pub queries: TensorId,
    pub keys: TensorId,
    pub values: TensorId,
}

/// The result, and all the keys and values. A query that may attend to no key gives zeros.
pub fn attention(op: &mut OpContext) -> Result<Vec<TensorId>> {
    if op.optional(6).is_some() {
        return Err(unsupported("`nonpad_kv_seqlen`"));
    }
    let queries = by_head(op, op.input(0)?, op.integer("q_num_heads", 0))?;
    let [keys, values] = [1, 2].map(|position| {
        let new = by_head(op, op.input(position)?, op.integer("kv_num_heads", 0))?;
        after_past(op, position + 3, new)
    });
    let heads = Heads { queries, keys: keys?, values: values? };
    let mut weights = heads.weights(op, masked)?;
    if op.optional(3).is_some() {
        weights = op.pointwise([weights], |[weight]| select(isnan(weight), 0.0, weight))?;
    }
    let result = heads.mean(op, weights)?;
    Ok(vec![
        if op.operand(0)?.1.len() == 3 { by_token(op, result)? } else { result },
        heads.keys,
        heads.values,
    ])
}

impl Heads {
    /// The softmax of the scores. `masked` is given a score at [`axes`], and the scores' shape.
    pub fn weights(
        self,
        op: &mut OpContext,
        masked: impl FnOnce(&OpContext, Ast, &[Index]) -> Result<Ast>,
    ) -> Result<TensorId> {
        let [q, k, v] = [self.queries, self.keys, self.values].map(|id| op.graph[id].extents.clone());
        let (heads, shared) = (fixed(&q[1], "the number of heads")?, fixed(&k[1], "the number of heads")?);
        require(
            q[0] == k[0] && q[3] == k[3] && k[..3] == v[..3] && shared > 0 && heads % shared == 0,
            || format!("queries of {q:?}, keys of {k:?} and values of {v:?} do not match"),
        )?;
        let (head, shape) = (self.shared_head(op), [&q[..3], &k[2..3]].concat());
        let product = sum(&q[3..], |d| {
            read(self.queries, &axes_with(4, 3, &d[0]))
                * read(self.keys, &[axis(0), head, axis(3), d[0].clone()])
        });
        let usual = (fixed(&q[3], "the size of a head")? as f32).sqrt().recip();
        let (mut score, cap) = (
            product * op.node.float("scale").filter(|&scale| scale != 0.0).unwrap_or(usual),
            op.float("softcap", 0.0),
        );
        if cap > 0.0 {
            score = cap * tanh(score / cap);
        }
        let scores = masked(op, score, &shape)?;
        let scores = op.define(&shape, scores)?;
        softmax_along(op, scores, &[3])
    }

    pub fn mean(self, op: &mut OpContext, weights: TensorId) -> Result<TensorId> {
        let ([q, v], head) =
            ([self.queries, self.values].map(|id| op.graph[id].extents.clone()), self.shared_head(op));
        let mean = sum(&v[2..3], |j| {
            read(weights, &axes_with(4, 3, &j[0]))
                * read(self.values, &[axis(0), head, j[0].clone(), axis(3)])
        });
        op.define(&[&q[..3], &v[3..]].concat(), mean)
    }

    fn shared_head(self, op: &OpContext) -> Ast {
        axis(1) / (op.graph[self.queries].shape[1] / op.graph[self.keys].shape[1])
    }
}

/// A tensor of `[batch, tokens, width]` as `[batch, heads, tokens, size]`, unless it is that already.
pub fn by_head(op: &mut OpContext, id: TensorId, heads: i64) -> Result<TensorId> {
    match op.graph[id].shape[..] {
        [_, _, _, _] => Ok(id),
        ref shape => heads_in(op, id, 0..shape.last().copied().unwrap_or(0), heads),
    }
}

/// The same for some of its columns.
pub fn heads_in(op: &mut OpContext, id: TensorId, columns: Range<i64>, heads: i64) -> Result<TensorId> {
    let (shape, width) = (op.graph[id].extents.clone(), columns.end - columns.start);
    let has_them = shape.len() == 3
        && shape[2].as_constant() >= Some(columns.end)
        && width > 0
        && heads > 0
        && width % heads == 0;
    require(has_them, || format!("{shape:?} does not hold {heads} heads"))?;
    let size = width / heads;
    op.view(
        &[shape[0].clone(), heads.into(), shape[1].clone(), size.into()],
        id,
        &[axis(0), axis(2), axis(1) * size + axis(3) + columns.start],
    )
}

/// Undoes [`by_head`].
pub fn by_token(op: &mut OpContext, id: TensorId) -> Result<TensorId> {
    let [batch, heads, tokens, size] = [0, 1, 2, 3].map(|at| op.graph[id].extents[at].clone());
    let width = size.expanded_product(&heads);
    let moved = op.view(&[batch.clone(), tokens.clone(), heads, size], id, &[0, 2, 1, 3].map(axis))?;
    reshaped(op, moved, &[batch, tokens, width])
}

/// New keys or values, after those of the input at a position if there is one.
pub fn after_past(op: &mut OpContext, position: usize, new: TensorId) -> Result<TensorId> {
    let Some((past, before)) = op.operand(position).ok().filter(|(past, _)| op.graph[*past].elements() > 0)
    else {
        return Ok(new);
    };
    if matches!(op.graph[past].source, TensorSource::Past) {
        return appended(op, [past, new], 2);
    }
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

/// A score with the input at a position added, or kept only where that is true.
pub fn biased(op: &OpContext, position: usize, score: Ast, shape: &[Index]) -> Result<Ast> {
    let Ok((mask, own)) = op.operand(position) else { return Ok(score) };
    require(broadcast(&own, shape)? == shape, || {
        format!("a mask of {own:?} does not suit scores of {shape:?}")
    })?;
    let element = read(mask, &broadcast_axes(&own, 4));
    Ok(match op.graph[mask].element {
        ElementType::Bool => select(element.compare(NotEqual, 0.0), score, f32::NEG_INFINITY),
        _ => score + element,
    })
}

/// A score, if its key is not after its query. `past` keys come before the first query.
pub fn causal(score: Ast, past: Index) -> Ast {
    select(axis(3).compare(LessOrEqual, axis(2) + past), score, f32::NEG_INFINITY)
}

fn masked(op: &OpContext, score: Ast, shape: &[Index]) -> Result<Ast> {
    let (score, past) =
        (biased(op, 3, score, shape)?, op.operand(4).map_or(0.into(), |(_, past)| past[2].clone()));
    Ok(if op.flag("is_causal") { causal(score, past) } else { score })
}

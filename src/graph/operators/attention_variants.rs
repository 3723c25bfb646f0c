//! Microsoft's three operators for attention.

use super::attention::{Heads, after_past, biased, by_head, by_token, causal, heads_in};
use super::context::{OpContext, inconsistent, require, unsupported};
use super::products::multiply;
use super::rotation::{Rotation, rotated};
use crate::graph::Result;
use crate::graph::tensor::TensorSource;
use crate::workload::build::Relation::{Greater, GreaterOrEqual, Less};
use crate::workload::build::*;
use crate::workload::{Index, TensorId};

/// GroupQueryAttention: causal, and perhaps with rotation. Gives all the keys and values too.
pub fn grouped(op: &mut OpContext) -> Result<Vec<TensorId>> {
    refuse(op, &[(11, "head_sink")], &["smooth_softmax"])?;
    if op.inputs.iter().skip(12).any(Option::is_some) {
        return Err(unsupported("a scale or a normalisation among its inputs"));
    }
    let [heads, shared] = ["num_heads", "kv_num_heads"].map(|name| op.integer(name, 0));
    let [mut queries, mut keys, values] = match op.optional(1) {
        Some(_) => each(|at| by_head(op, op.input(at)?, [heads, shared, shared][at]))?,
        None => {
            let (packed, shape) = op.operand(0)?;
            let size = shape.last().map_or(0, Index::offset) / (heads + 2 * shared).max(1);
            unpacked(op, packed, [heads, shared, shared].map(|count| (count, count * size)))?
        }
    };
    let past = op.operand(3).ok().and_then(|(_, shape)| shape.get(2).cloned()).unwrap_or_default();
    check_all_tokens_count(op, past.clone() + &op.graph[keys].extents[2])?;
    if op.flag("do_rotary") {
        let position = op.optional(9).map_or(axis(2) + &past, |given| read(given, &[axis(0), axis(2)]));
        let rotation = Rotation {
            tables: [op.input(7)?, op.input(8)?],
            row: vec![position],
            is_interleaved: op.flag("rotary_interleaved"),
            width: None,
        };
        (queries, keys) = (rotated(op, queries, &rotation)?, rotated(op, keys, &rotation)?);
    }
    let heads = Heads { queries, keys: after_past(op, 3, keys)?, values: after_past(op, 4, values)? };
    attend(op, heads, |op, score, shape| {
        let score = causal(biased(op, 10, score, shape)?, past.clone());
        Ok(match op.integer("local_window_size", -1) {
            window @ 1.. => {
                select(axis(3).compare(Greater, axis(2) + past - window), score, f32::NEG_INFINITY)
            }
            _ => score,
        })
    })
}

/// Its input `seqlens_k` can make part of the cache padding, but not in a decoder, whose mask is all ones.
fn check_all_tokens_count(op: &OpContext, total: Index) -> Result<()> {
    let is_decoder = op.optional(3).is_some_and(|past| matches!(op.graph[past].source, TensorSource::Past));
    let lasts = op.graph[op.input(5)?].constant();
    if is_decoder || lasts.is_some_and(|lasts| lasts.all_integers().all(|last| total == (last + 1).into())) {
        return Ok(());
    }
    Err("it is supported only in a decoder: give a context, as in --context 2048".into())
}

/// MultiHeadAttention. Gives all the keys and values too.
pub fn multi_head(op: &mut OpContext) -> Result<Vec<TensorId>> {
    refuse(op, &[(8, "past_sequence_length"), (9, "cache_indirection")], &[])?;
    if op.optional(2).is_none() {
        return Err(unsupported("packing its queries, keys or values"));
    }
    let mut start = 0;
    let [queries, keys, values] = each(|at| {
        let (mut id, shape) = op.operand(at)?;
        if let (Some(bias), [_, _, width]) = (op.optional(3), &shape[..]) {
            id = op.define(&shape, read(id, &axes(3)) + read(bias, &[axis(2) + start]))?;
            start += width.offset();
        }
        by_head(op, id, op.integer("num_heads", 0))
    })?;
    let heads = Heads { queries, keys: after_past(op, 6, keys)?, values: after_past(op, 7, values)? };
    attend(op, heads, |op, score, shape| padded(op, 4, score, shape))
}

/// Attention, which also has the product that gives its queries, keys and values.
pub fn with_projection(op: &mut OpContext) -> Result<TensorId> {
    refuse(op, &[(4, "past")], &["do_rotary"])?;
    let mut packed = multiply(op, [op.input(0)?, op.input(1)?], op.element(0)?)?;
    if let Some(bias) = op.optional(2) {
        packed = op.pointwise([packed, bias], |[sum, bias]| sum + bias)?;
    }
    let (heads, width) = (op.integer("num_heads", 0), op.graph[packed].shape.last().copied().unwrap_or(0));
    let widths =
        op.integers("qkv_hidden_sizes").and_then(|own| own.try_into().ok()).unwrap_or([width / 3; 3]);
    let [queries, keys, values] = unpacked(op, packed, widths.map(|width| (heads, width)))?;
    Ok(attend(op, Heads { queries, keys, values }, |op, score, shape| padded(op, 3, score, shape))?[0])
}

fn attend(
    op: &mut OpContext,
    heads: Heads,
    masked: impl FnOnce(&OpContext, Ast, &[Index]) -> Result<Ast>,
) -> Result<Vec<TensorId>> {
    let weights = heads.weights(op, masked)?;
    let result = heads.mean(op, weights)?;
    Ok(vec![by_token(op, result)?, heads.keys, heads.values])
}

/// Queries, keys and values that lie side by side, given the heads and the width of each.
fn unpacked(op: &mut OpContext, packed: TensorId, parts: [(i64, i64); 3]) -> Result<[TensorId; 3]> {
    let end = |count: usize| parts[..count].iter().map(|(_, width)| width).sum();
    require(op.graph[packed].shape.last() == Some(&end(3)), || {
        format!("{:?} does not hold its heads", op.graph[packed].extents)
    })?;
    each(|at| heads_in(op, packed, end(at)..end(at + 1), parts[at].0))
}

fn each(mut define: impl FnMut(usize) -> Result<TensorId>) -> Result<[TensorId; 3]> {
    Ok([define(0)?, define(1)?, define(2)?])
}

/// A score with its bias, and with the mask of padding at this position: ones and zeros, or where each row ends and starts.
fn padded(op: &OpContext, position: usize, score: Ast, shape: &[Index]) -> Result<Ast> {
    let mut score = biased(op, 5, score, shape)?;
    if let Ok((mask, own)) = op.operand(position) {
        let is_before = |row: Ast| axis(3).compare(Less, read(mask, &[row]));
        let is_kept = match &own[..] {
            [batch] if *batch == shape[0] => is_before(axis(0)),
            [both] if *both == shape[0].clone() * 2 => {
                is_before(axis(0)) * axis(3).compare(GreaterOrEqual, read(mask, &[axis(0) + &shape[0]]))
            }
            [batch, keys] if [batch, keys] == [&shape[0], &shape[3]] => {
                read(mask, &[axis(0), axis(3)]).compare(Greater, 0)
            }
            [batch, rest @ ..] if (batch, rest) == (&shape[0], &shape[2..]) => {
                read(mask, &[0, 2, 3].map(axis)).compare(Greater, 0)
            }
            _ => return Err(inconsistent(&format!("a mask of {own:?} does not suit scores of {shape:?}"))),
        };
        score = score + select(is_kept, 0.0, op.float("mask_filter_value", -10000.0));
    }
    Ok(if op.flag("unidirectional") { causal(score, shape[3].clone() - &shape[2]) } else { score })
}

fn refuse(op: &OpContext, inputs: &[(usize, &str)], flags: &[&str]) -> Result<()> {
    let given = inputs.iter().filter(|(position, _)| op.optional(*position).is_some()).map(|(_, name)| name);
    let found = given.chain(flags.iter().filter(|name| op.integer(name, 0) > 0)).next();
    found.map_or(Ok(()), |name| Err(unsupported(&format!("`{name}`"))))
}

//! Rotary embeddings: pairs of a head's elements are turned by angles that depend on the token's position.

use super::attention::{by_head, by_token};
use super::context::{OpContext, axes_with, require};
use crate::graph::Result;
use crate::workload::TensorId;
use crate::workload::build::Relation::{Equal, Less};
use crate::workload::build::*;

pub struct Rotation {
    /// The cosines and the sines. Their last dimension has one for each pair.
    pub tables: [TensorId; 2],
    /// Their other indices, for the token at [`axes`].
    pub row: Vec<Ast>,
    /// A pair is two neighbours, and not two that are half the width apart.
    pub is_interleaved: bool,
    /// How many of a head's elements turn, unless the tables say.
    pub width: Option<i64>,
}

/// Of `[batch, heads, tokens, size]`.
pub fn rotated(
    op: &mut OpContext,
    id: TensorId,
    Rotation { tables, row, is_interleaved, width }: &Rotation,
) -> Result<TensorId> {
    let (shape, [table, sines]) = (op.graph[id].extents.clone(), tables.map(|table| &op.graph[table].shape));
    let (size, pairs) = (op.graph[id].shape[3], table.last().copied().unwrap_or(0));
    let half = width.map_or(pairs, |width| width / 2);
    require(
        table == sines && table.len() == row.len() + 1 && (1..=pairs.min(size / 2)).contains(&half),
        || format!("angles of {table:?} cannot turn heads of {size}"),
    )?;
    let (within, element) = (axis(3) % (2 * half), |index: Ast| read(id, &axes_with(4, 3, index)));
    let (pair, partner, is_first) = match is_interleaved {
        true => (&within / 2, &within / 2 * 2 + 1 - &within % 2, (&within % 2).compare(Equal, 0)),
        false => (&within % half, (&within + half) % (2 * half), within.compare(Less, half)),
    };
    let [cosine, sine] =
        tables.map(|table| read_or(table, &[&row[..], std::slice::from_ref(&pair)].concat(), f32::NAN));
    let turned = element(axis(3)) * cosine + element(partner) * select(is_first, -1.0, 1.0) * sine;
    op.define(
        &shape,
        if 2 * half == size {
            turned
        } else {
            select(axis(3).compare(Less, 2 * half), turned, element(axis(3)))
        },
    )
}

/// ONNX's operator and Microsoft's, which takes the positions before the tables, and may be given only the first.
pub fn rotary_embedding(op: &mut OpContext) -> Result<TensorId> {
    let (tables, positions) = if op.node.operator == "RotaryEmbedding" { (1, 3) } else { (2, 1) };
    let (tables, (input, shape)) = ([op.input(tables)?, op.input(tables + 1)?], op.operand(0)?);
    let row = match op.operand(positions) {
        Ok((first, own)) if own.len() < 2 => vec![op.scalar(first) + axis(2)],
        Ok((positions, _)) => vec![read(positions, &[axis(0), axis(2)])],
        Err(_) => vec![axis(0), axis(2)],
    };
    let last = |id: TensorId| op.graph[id].shape.last().copied().unwrap_or(1).max(1);
    let heads = Some(op.integer("num_heads", 0))
        .filter(|&heads| heads > 0)
        .unwrap_or(last(input) / (2 * last(tables[0])));
    let width = Some(op.integer("rotary_embedding_dim", 0)).filter(|&width| width > 0);
    let heads = by_head(op, input, heads)?;
    let result =
        rotated(op, heads, &Rotation { tables, row, is_interleaved: op.flag("interleaved"), width })?;
    if shape.len() == 3 { by_token(op, result) } else { Ok(result) }
}

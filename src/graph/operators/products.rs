//! The matrix product, Gemm and Einsum.

use std::collections::BTreeMap;
use std::slice::from_ref;

use super::context::{OpContext, broadcast, broadcast_axes, inconsistent, require};
use crate::graph::Result;
use crate::graph::constant::ElementType;
use crate::workload::build::{Ast, axis, read, sum};
use crate::workload::{Index, TensorId};

/// As NumPy's `matmul`.
pub fn multiply(op: &mut OpContext, [a, b]: [TensorId; 2], element: ElementType) -> Result<TensorId> {
    let [left, right] = [a, b].map(|id| op.graph[id].extents.clone());
    // A vector has no rows on the left, and no columns on the right.
    let (left_batch, rows_and_inner) = left.split_at(left.len().saturating_sub(2));
    let (right_batch, inner_and_columns) = right.split_at(right.len().saturating_sub(2));
    let (inner, rows, columns) = match (rows_and_inner, inner_and_columns) {
        ([rows @ .., inner], [other, columns @ ..]) if inner == other => (inner, rows, columns),
        _ => return Err(inconsistent(&format!("{left:?} cannot multiply {right:?}"))),
    };
    let batch = broadcast(left_batch, right_batch)?;
    let shape = [&batch, rows, columns].concat();
    let (mut first, mut second) =
        (broadcast_axes(left_batch, batch.len()), broadcast_axes(right_batch, batch.len()));
    let body = sum(&[inner], |k| {
        first.extend(rows.iter().map(|_| axis(batch.len())).chain(k.to_vec()));
        second.extend(k.iter().cloned().chain(columns.iter().map(|_| axis(shape.len() - 1))));
        read(a, &first) * read(b, &second)
    });
    op.define_as(element, &shape, body)
}

pub fn gemm(op: &mut OpContext) -> Result<TensorId> {
    let ((a, mut left), (b, mut right)) = (op.operand(0)?, op.operand(1)?);
    let [a_is_transposed, b_is_transposed] = ["transA", "transB"].map(|name| op.flag(name));
    for (shape, is_transposed) in [(&mut left, a_is_transposed), (&mut right, b_is_transposed)] {
        if is_transposed {
            shape.reverse();
        }
    }
    require(left.len() == 2 && right.len() == 2 && left[1] == right[0], || {
        format!("{left:?} cannot multiply {right:?}")
    })?;
    let entry = |matrix, is_transposed, row: Ast, column: Ast| {
        read(matrix, &if is_transposed { [column, row] } else { [row, column] })
    };
    let scaled = |name, term: Ast| match op.float(name, 1.0) {
        1.0 => term,
        factor => factor * term,
    };
    let product = sum(&[&left[1]], |k| {
        entry(a, a_is_transposed, axis(0), k[0].clone()) * entry(b, b_is_transposed, k[0].clone(), axis(1))
    });
    let (shape, mut body) = ([left[0].clone(), right[1].clone()], scaled("alpha", product));
    if let Ok((bias, own)) = op.operand(2) {
        require(broadcast(&own, &shape)? == shape, || format!("a bias of {own:?} does not suit {shape:?}"))?;
        body = body + scaled("beta", read(bias, &broadcast_axes(&own, 2)));
    }
    op.define(&shape, body)
}

/// What names an axis in an equation. The axes of an ellipsis count back from its last, and come before the letters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Ellipsis(i64),
    Letter(char),
}

/// Operands are multiplied two at a time, and an axis is summed as soon as nothing later has it.
pub fn einsum(op: &mut OpContext) -> Result<TensorId> {
    let equation = op.text("equation", "").replace(' ', "");
    let unsuited = || inconsistent(&format!("the equation `{equation}` does not suit its operands"));
    let (left, right) =
        equation.split_once("->").map_or((&*equation, None), |(left, right)| (left, Some(right)));
    let (mut operands, mut extents) = (Vec::new(), BTreeMap::new());
    for (position, term) in left.split(',').enumerate() {
        let (id, shape) = op.operand(position)?;
        let spare = shape.len().saturating_sub(term.replace("...", "").len());
        let own = labels(term, spare).filter(|own| own.len() == shape.len()).ok_or_else(unsuited)?;
        for (&label, extent) in own.iter().zip(&shape) {
            let known = extents.entry(label).or_insert(Index::from(1));
            *known = broadcast(from_ref(known), from_ref(extent))?.remove(0);
        }
        operands.push((id, own));
    }
    let is_ellipsis = |label: &Label| matches!(label, Label::Ellipsis(_));
    let is_single =
        |label: &Label| operands.iter().flat_map(|(_, own)| own).filter(|own| *own == label).count() == 1;
    let result = match right {
        Some(term) => {
            labels(term, extents.keys().copied().filter(is_ellipsis).count()).ok_or_else(unsuited)?
        }
        None => extents.keys().copied().filter(|label| is_ellipsis(label) || is_single(label)).collect(),
    };
    let is_sound =
        |(at, label): (usize, &Label)| extents.contains_key(label) && !result[..at].contains(label);
    if !result.iter().enumerate().all(is_sound) || operands.len() != op.inputs.len() {
        return Err(unsuited());
    }
    while operands.len() > 2 {
        let pair = Vec::from_iter(operands.drain(..2));
        let has =
            |some: &[(TensorId, Vec<Label>)], label: &Label| some.iter().any(|(_, own)| own.contains(label));
        let is_kept = |label: &Label| has(&pair, label) && (result.contains(label) || has(&operands, label));
        let kept = Vec::from_iter(extents.keys().copied().filter(is_kept));
        operands.insert(0, (contract(op, &pair, &kept, &extents)?, kept));
    }
    contract(op, &operands, &result, &extents)
}

/// The labels of one operand's term, whose ellipsis, if it has one, stands for `spare` axes.
fn labels(term: &str, spare: usize) -> Option<Vec<Label>> {
    let letters = |text: &str| {
        text.chars()
            .map(|letter| letter.is_ascii_alphabetic().then_some(Label::Letter(letter)))
            .collect::<Option<Vec<_>>>()
    };
    let Some((before, after)) = term.split_once("...") else { return letters(term) };
    Some([letters(before)?, (-(spare as i64)..0).map(Label::Ellipsis).collect(), letters(after)?].concat())
}

/// The product of some operands, summed over the axes that are not kept.
fn contract(
    op: &mut OpContext,
    operands: &[(TensorId, Vec<Label>)],
    kept: &[Label],
    extents: &BTreeMap<Label, Index>,
) -> Result<TensorId> {
    let is_summed =
        |label: &&Label| !kept.contains(label) && operands.iter().any(|(_, own)| own.contains(label));
    let summed = Vec::from_iter(extents.keys().filter(is_summed));
    let product = |k: &[Ast]| {
        let index = |(label, extent): (&Label, &Index)| match kept.iter().position(|own| own == label) {
            _ if extent.is_one() => 0.into(),
            Some(at) => axis(at),
            None => k[summed.partition_point(|own| *own < label)].clone(),
        };
        let factor = |(id, own): &(TensorId, Vec<Label>)| {
            read(*id, &Vec::from_iter(own.iter().zip(&op.graph[*id].extents).map(index)))
        };
        operands.iter().map(factor).reduce(|a, b| a * b).expect("there is an operand")
    };
    let over = Vec::from_iter(summed.iter().map(|label| &extents[label]));
    let body = if over.is_empty() { product(&[]) } else { sum(&over, product) };
    op.define(&Vec::from_iter(kept.iter().map(|label| extents[label].clone())), body)
}

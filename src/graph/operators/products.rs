//! Matrix products, and Einstein's sums.

use std::collections::BTreeMap;

use super::call::{Call, broadcast, broadcast_axes, inconsistent, read, require};
use crate::graph::Result;
use crate::workload::TensorId;

pub fn matmul(call: &mut Call) -> Result<TensorId> {
    let ((a, left), (b, right)) = (call.operand(0)?, call.operand(1)?);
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

/// What names an axis in an equation. The axes of an ellipsis count back from its last, and come before the letters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Ellipsis(i64),
    Letter(char),
}

/// Operands are multiplied two at a time, and an axis is summed as soon as nothing later has it.
pub fn einsum(call: &mut Call) -> Result<TensorId> {
    let equation = call.text("equation", "").replace(' ', "");
    let unsuited = || inconsistent(&format!("the equation `{equation}` does not suit its operands"));
    let (left, right) =
        equation.split_once("->").map_or((&*equation, None), |(left, right)| (left, Some(right)));
    let (mut operands, mut extents) = (Vec::new(), BTreeMap::new());
    for (position, term) in left.split(',').enumerate() {
        let (id, shape) = call.operand(position)?;
        let spare = shape.len().saturating_sub(term.replace("...", "").len());
        let own = labels(term, spare).filter(|own| own.len() == shape.len()).ok_or_else(unsuited)?;
        for (&label, &extent) in own.iter().zip(&shape) {
            let known = extents.entry(label).or_insert(1);
            *known = broadcast(&[*known], &[extent])?[0];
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
    if !result.iter().enumerate().all(is_sound) || operands.len() != call.inputs.len() {
        return Err(unsuited());
    }
    while operands.len() > 2 {
        let pair = Vec::from_iter(operands.drain(..2));
        let has =
            |some: &[(TensorId, Vec<Label>)], label: &Label| some.iter().any(|(_, own)| own.contains(label));
        let is_kept = |label: &Label| has(&pair, label) && (result.contains(label) || has(&operands, label));
        let kept = Vec::from_iter(extents.keys().copied().filter(is_kept));
        operands.insert(0, (contract(call, &pair, &kept, &extents)?, kept));
    }
    contract(call, &operands, &result, &extents)
}

/// Of a term whose ellipsis, if it has one, stands for this many axes.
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
    call: &mut Call,
    operands: &[(TensorId, Vec<Label>)],
    kept: &[Label],
    extents: &BTreeMap<Label, i64>,
) -> Result<TensorId> {
    let is_summed =
        |label: &&Label| !kept.contains(label) && operands.iter().any(|(_, own)| own.contains(label));
    let summed = Vec::from_iter(extents.keys().filter(is_summed));
    let variable = |label: &Label| match kept.iter().position(|own| own == label) {
        Some(axis) => format!("i{axis}"),
        None => format!("k{}", summed.partition_point(|own| *own < label)),
    };
    let factor = |((id, own), name): (&(TensorId, Vec<Label>), char)| {
        let index = |(label, &extent): (&Label, &i64)| if extent == 1 { "0".into() } else { variable(label) };
        read(name, &Vec::from_iter(own.iter().zip(&call.net[*id].shape).map(index)))
    };
    let product = Vec::from_iter(operands.iter().zip('A'..).map(factor)).join(" * ");
    let bounds =
        Vec::from_iter(summed.iter().map(|label| format!("{} < {}", variable(label), extents[label])));
    let body = if bounds.is_empty() { product } else { format!("sum[{}]({product})", bounds.join(", ")) };
    let shape = Vec::from_iter(kept.iter().map(|label| extents[label]));
    call.define(&shape, &Vec::from_iter(operands.iter().map(|(id, _)| *id)), &body)
}

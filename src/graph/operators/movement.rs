//! Operators that move elements about, and compute nothing.

use super::context::{
    OpContext, axes_with, broadcast, broadcast_axes, fixed, require, resolve_axes, resolve_axis, unsupported,
};
use crate::graph::Result;
use crate::graph::constant::{Constant, ElementType, elements};
use crate::graph::tensor::TensorSource;
use crate::workload::build::*;
use crate::workload::{Atom, BinaryOp, Index, Length, TensorId, limits, product};

pub fn transpose(op: &mut OpContext) -> Result<TensorId> {
    let (input, shape) = op.operand(0)?;
    let rank = shape.len();
    let order = resolve_axes(&op.integers("perm").unwrap_or((0..rank as i64).rev().collect()), rank)?;
    require(order.len() == rank, || format!("{order:?} is no order of {shape:?}"))?;
    let mut indices = axes(rank);
    order.iter().zip(axes(rank)).for_each(|(&from, axis)| indices[from] = axis);
    op.view(&Vec::from_iter(order.iter().map(|&from| shape[from].clone())), input, &indices)
}

pub fn slice(op: &mut OpContext) -> Result<TensorId> {
    let (input, mut shape) = op.operand(0)?;
    let (starts, ends) =
        (op.sizes(1, "starts")?.unwrap_or_default(), op.sizes(2, "ends")?.unwrap_or_default());
    let cut = resolve_axes(&op.list(3, "axes")?.unwrap_or((0..starts.len() as i64).collect()), shape.len())?;
    let steps = op.list(4, "steps")?.unwrap_or(vec![1; starts.len()]);
    require([ends.len(), cut.len(), steps.len()] == [starts.len(); 3] && !steps.contains(&0), || {
        format!("the starts are {starts:?}, the ends {ends:?}, the axes {cut:?} and the steps {steps:?}")
    })?;
    let mut indices = axes(shape.len());
    for (at, along) in cut.into_iter().enumerate() {
        let (extent, step, back) = (shape[along].clone(), steps[at], i64::from(steps[at] < 0));
        let bound = |given: &Index, least: i64| {
            let (range, counted) = (given.range(), given.clone() + &extent);
            require(range.min >= 0 || range.max < 0, || {
                format!("the bound {given:?} counts from the end at only some lengths")
            })?;
            let position = Index::binary(
                BinaryOp::Max,
                if range.max < 0 { counted } else { given.clone() },
                least.into(),
            );
            Ok::<_, String>(Index::binary(BinaryOp::Min, position, extent.clone() - back))
        };
        let (start, end, most) = (bound(&starts[at], 0)?, bound(&ends[at], -back)?, extent.range().max);
        shape[along] =
            Index::binary(BinaryOp::Max, ((end - &start) * step.signum()).ceil_div(step.abs()), 0.into());
        indices[along] = axis(along) * step.clamp(-most, most) + start;
    }
    op.view(&shape, input, &indices)
}

pub fn split(op: &mut OpContext) -> Result<Vec<TensorId>> {
    let (input, mut shape) = op.operand(0)?;
    let along = resolve_axis(op.integer("axis", 0), shape.len())?;
    let (whole, count) = (shape[along].clone(), op.node.outputs.len() as i64);
    let declared =
        || op.declared.iter().map(|shape| shape.as_ref()?.get(along).cloned()).collect::<Option<_>>();
    let given = op.sizes(1, "split").or_else(|cause| declared().map(Some).ok_or(cause))?;
    let edge = |at: i64| {
        if at == count {
            whole.clone()
        } else {
            Index::binary(BinaryOp::Min, whole.ceil_div(count) * at, whole.clone())
        }
    };
    let extents = given.unwrap_or((0..count).map(|at| edge(at + 1) - edge(at)).collect());
    let total = extents.iter().fold(Index::default(), |total, extent| total + extent);
    require(extents.iter().all(|extent| extent.range().max >= 0) && total == whole, || {
        format!("{extents:?} are no parts of {whole:?}")
    })?;
    let mut end = Index::default();
    let part = |extent: Index| {
        let index = axis(along) + &end;
        (end, shape[along]) = (end.clone() + &extent, extent);
        op.view(&shape, input, &axes_with(shape.len(), along, index))
    };
    extents.into_iter().map(part).collect()
}

pub fn concat(op: &mut OpContext) -> Result<TensorId> {
    let (first, mut shape) = op.operand(0)?;
    let (along, mut parts) = (resolve_axis(op.integer("axis", 1), shape.len())?, Vec::new());
    if let (TensorSource::Past, [_, Some(new)]) = (&op.graph[first].source, &op.inputs[..]) {
        return appended(op, [first, *new], along);
    }
    shape[along] = 0.into();
    for part in op.inputs.iter().flatten().copied().filter(|&part| op.graph[part].elements() > 0) {
        let dims = &op.graph[part].extents;
        let agree =
            dims.len() == shape.len() && (0..dims.len()).all(|at| at == along || dims[at] == shape[at]);
        require(agree, || format!("{dims:?} cannot join {:?} along axis {along}", op.graph[first].extents))?;
        shape[along] = shape[along].clone() + &dims[along];
        match &op.graph[part].source {
            TensorSource::Concat { axis, parts: inner } if *axis == along => parts.extend(inner),
            _ => parts.push(part),
        }
    }
    if product(&shape).range().max > limits::ELEMENTS || parts.len() > limits::DEFINITIONS * limits::RANK {
        return Err(format!("{} parts of {shape:?} in all are past the limits", parts.len()));
    }
    let element = op.graph[first].element;
    require(parts.iter().all(|&part| op.graph[part].element.is_integer() == element.is_integer()), || {
        "its parts differ in type".into()
    })?;
    let constants: Option<Vec<_>> = parts.iter().map(|&part| op.graph[part].constant()).collect();
    Ok(match (&parts[..], constants) {
        ([], _) => first,
        ([only], _) => *only,
        (_, Some(constants)) => {
            let joined = joined(&constants, &Vec::from_iter(shape.iter().map(Index::offset)), along, element);
            op.graph.constant_as(&op.origin, joined, element)
        }
        _ => {
            let known = parts
                .iter()
                .map(|&part| &op.graph[part])
                .flat_map(|part| (0..part.elements() as usize).map(|at| part.known(at)));
            let sizes = known.collect::<Option<_>>().filter(|_| along == 0);
            let id = op.graph.add(&op.origin, &shape, element, TensorSource::Concat { axis: along, parts });
            op.graph[id].sizes = sizes;
            id
        }
    })
}

/// A decoder's cache, with new rows after its past.
pub fn appended(op: &mut OpContext, both @ [past, new]: [TensorId; 2], along: usize) -> Result<TensorId> {
    let [before, rows] = both.map(|id| &op.graph[id].extents);
    let agrees = |at: usize| match at == along {
        true => {
            before[at].has_past()
                && matches!(
                    (rows[at].terms(), rows[at].offset()),
                    ([(Atom::Length(Length { number: 1, .. }), 1)], 0)
                )
        }
        false => !rows[at].has_length() && (before[at] == rows[at] || before[at].is_one()),
    };
    require(before.len() == rows.len() && (0..rows.len()).all(agrees), || {
        format!("{rows:?} cannot follow {before:?} in a cache")
    })?;
    if (product(rows).range().max / rows[along].range().max * op.graph[past].dtype.bits()) % 32 != 0 {
        return Err(unsupported("a cache whose rows are not a multiple of four bytes"));
    }
    Ok(op.graph.append(&op.origin, [past, new], along))
}

fn joined(parts: &[&Constant], shape: &[i64], along: usize, element: ElementType) -> Constant {
    let rows = elements(&shape[..along]) as usize;
    let row = |row| {
        parts.iter().flat_map(move |part| {
            (0..part.len() / rows).map(move |at| (part, row * (part.len() / rows) + at))
        })
    };
    let places = (0..rows).flat_map(row);
    if element.is_integer() {
        Constant::integers(shape, element, places.map(|(part, at)| part.integer(at)))
    } else {
        Constant::floats(shape, places.map(|(part, at)| part.float(at)))
    }
}

pub fn expand(op: &mut OpContext) -> Result<TensorId> {
    let (input, dims) = op.operand(0)?;
    let shape = broadcast(&dims, &op.sizes(1, "shape")?.unwrap_or_default())?;
    op.view(&shape, input, &broadcast_axes(&dims, shape.len()))
}

pub fn tile(op: &mut OpContext) -> Result<TensorId> {
    let ((input, dims), repeats) = (op.operand(0)?, op.sizes(1, "repeats")?.unwrap_or_default());
    require(repeats.len() == dims.len(), || format!("{dims:?} cannot be repeated {repeats:?} times"))?;
    let indices: Vec<_> = dims
        .iter()
        .enumerate()
        .map(|(at, extent)| if repeats[at].is_one() { axis(at) } else { axis(at) % extent })
        .collect();
    op.view(
        &Vec::from_iter(dims.iter().zip(repeats).map(|(extent, count)| extent.expanded_product(&count))),
        input,
        &indices,
    )
}

pub fn pad(op: &mut OpContext) -> Result<TensorId> {
    let (input, mut shape) = op.operand(0)?;
    let (rank, pads, mode) =
        (shape.len(), op.sizes(1, "pads")?.unwrap_or_default(), op.text("mode", "constant"));
    let padded = resolve_axes(&op.list(3, "axes")?.unwrap_or((0..rank as i64).collect()), rank)?;
    require(pads.len() == 2 * padded.len(), || format!("the pads {pads:?} do not suit {shape:?}"))?;
    let mut indices = axes(rank);
    for (at, &along) in padded.iter().enumerate() {
        let (shifted, last) = (axis(along) - &pads[at], shape[along].clone() - 1);
        shape[along] = shape[along].clone() + &pads[at] + &pads[at + padded.len()];
        indices[along] = match mode.as_str() {
            "constant" => shifted,
            _ if shape[along] == last.clone() + 1 && pads[at] == 0.into() => continue,
            "reflect" if last.range().max > 0 => {
                let phase = shifted % max(last.clone() * 2, 1);
                max(min(&phase, Ast::from(last.clone() * 2) - &phase), 0)
            }
            "edge" | "reflect" => max(shifted, 0),
            "wrap" => shifted % (last.clone() + 1),
            _ => return Err(unsupported(&format!("the mode `{mode}`"))),
        };
        if mode != "constant" {
            indices[along] = min(&indices[along], last);
        }
    }
    let given = op.constant_scalar(2, "constant_value")?;
    let value: Ast = match given {
        _ if op.graph[input].element.is_integer() => (given.unwrap_or_default() as i64).into(),
        Some(value) => (value as f32).into(),
        None => op.float("value", 0.0).into(),
    };
    op.define(&shape, read_or(input, &indices, value))
}

pub fn depth_to_space(op: &mut OpContext) -> Result<TensorId> {
    let (input, [batch, depth, height, width], side) = blocked_image(op)?;
    let depth = fixed(&depth, "the number of channels")?;
    require(depth % (side * side) == 0, || format!("{depth} channels make no blocks of {side} by {side}"))?;
    let (channels, within) = (depth / (side * side), axis(2) % side * side + axis(3) % side);
    let channel = match op.text("mode", "DCR").as_str() {
        "CRD" => axis(1) * (side * side) + within,
        _ => within * channels + axis(1),
    };
    let indices = [axis(0), channel, axis(2) / side, axis(3) / side];
    op.view(&[batch, channels.into(), height * side, width * side], input, &indices)
}

pub fn space_to_depth(op: &mut OpContext) -> Result<TensorId> {
    let (input, [batch, depth, height, width], side) = blocked_image(op)?;
    let (depth, [(rows, below), (columns, beside)]) =
        (fixed(&depth, "the number of channels")?, [height.div_mod(side), width.div_mod(side)]);
    require([below, beside] == [0.into(), 0.into()], || {
        format!("{height:?} by {width:?} has no blocks of {side}")
    })?;
    let block = axis(1) / depth;
    let indices = [axis(0), axis(1) % depth, axis(2) * side + &block / side, axis(3) * side + block % side];
    op.view(&[batch, depth.saturating_mul(side * side).into(), rows, columns], input, &indices)
}

fn blocked_image(op: &OpContext) -> Result<(TensorId, [Index; 4], i64)> {
    let (input, shape) = op.operand(0)?;
    let image =
        shape.try_into().map_err(|shape| format!("its input has the shape {shape:?}, and is no image"))?;
    Ok((input, image, op.integer("blocksize", 1).max(1)))
}

pub fn triangle(op: &mut OpContext) -> Result<TensorId> {
    let (input, shape) = op.operand(0)?;
    let row = resolve_axis(-2, shape.len())?;
    let diagonal = op.sizes(1, "k")?.and_then(|values| values.first().cloned()).unwrap_or_default();
    let side = if op.integer("upper", 1) == 0 { Relation::LessOrEqual } else { Relation::GreaterOrEqual };
    let is_kept = (axis(row + 1) - axis(row)).compare(side, diagonal);
    op.define(&shape, select(is_kept, read(input, &axes(shape.len())), 0))
}

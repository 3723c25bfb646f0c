//! Constants, shapes, and operators that only give elements another shape.

use super::context::{OpContext, fixed, require, resolve_axes, resolve_axis, unsupported};
use crate::graph::Result;
use crate::graph::constant::{Constant, ElementType, elements};
use crate::graph::model::Attribute;
use crate::workload::build::{Ast, Relation, axis, select, sized};
use crate::workload::{BinaryOp, Index, TensorId, product};

/// The elements of a tensor that is made from a few numbers.
const MOST_GENERATED: i64 = 1 << 27;

pub fn constant(op: &mut OpContext) -> Result<TensorId> {
    let (name, value) = op.node.attributes.first_key_value().ok_or(unsupported("its kind of value"))?;
    let shape = |length: usize| Vec::from_iter(name.ends_with('s').then_some(length as i64));
    Ok(op.constant(match value {
        Attribute::Tensor(constant) => constant.clone(),
        Attribute::Integers(values) => {
            Constant::integers(&shape(values.len()), ElementType::Int64, values.clone())
        }
        Attribute::Floats(values) => {
            Constant::floats(&shape(values.len()), values.iter().map(|&value| value.into()))
        }
        Attribute::Text(_) | Attribute::Graph(_) => return Err(unsupported("its kind of value")),
    }))
}

pub fn constant_of_shape(op: &mut OpContext) -> Result<TensorId> {
    let extents = or_declared(op, op.sizes(0, "shape").map(Option::unwrap_or_default))?;
    let shape = generated_shape(&extents)?;
    let Constant { element, bytes, .. } = match op.node.attributes.get("value") {
        Some(Attribute::Tensor(value)) if elements(&value.shape) == 1 => value.clone(),
        Some(_) => return Err("its value is not one number".into()),
        None => Constant::floats(&[], [0.0]),
    };
    if extents.iter().any(Index::has_length) {
        let value = op.constant(Constant { bytes, shape: Vec::new(), element });
        return op.view(&extents, value, &[]);
    }
    Ok(op.constant(Constant { bytes: bytes.repeat(elements(&shape) as usize).into(), shape, element }))
}

pub fn range(op: &mut OpContext) -> Result<TensorId> {
    let scalar = |position, what| op.constant_scalar(position, what)?.ok_or(format!("it has no `{what}`"));
    if op.inputs.iter().flatten().any(|&id| op.graph[id].sizes.is_some()) {
        let size = |position, what| -> Result<Index> {
            op.sizes(position, what)?.and_then(|mut own| own.pop()).ok_or(format!("it has no `{what}`"))
        };
        let (start, limit, step): (Index, Index, i64) =
            (size(0, "start")?, size(1, "limit")?, fixed(&size(2, "delta")?, "its step")?);
        let is_whole = |&id: &TensorId| op.graph[id].known(0).is_some_and(|own| own.denominator == 1);
        require(step != 0 && op.inputs.iter().flatten().all(is_whole), || {
            "a range that follows a ranged size needs whole numbers".into()
        })?;
        return op.define(&[((limit - &start) * step.signum()).ceil_div(step.abs())], axis(0) * step + start);
    }
    let (start, limit, step) = (scalar(0, "start")?, scalar(1, "limit")?, scalar(2, "delta")?);
    let count = (((limit - start) / step).ceil() as i64).max(0);
    generated_shape(&[count.into()])?;
    Ok(op.constant(Constant::new(&[count], op.element(0)?, (0..count).map(|at| start + at as f64 * step))))
}

/// The most that each extent can be.
fn generated_shape(extents: &[Index]) -> Result<Vec<i64>> {
    let shape = Vec::from_iter(extents.iter().map(|extent| extent.range().max));
    if shape.iter().any(|&extent| extent < 0) || elements(&shape) > MOST_GENERATED {
        return Err(format!("it would have the shape {shape:?}, and the limit is {MOST_GENERATED} elements"));
    }
    Ok(shape)
}

pub fn shape(op: &mut OpContext) -> Result<TensorId> {
    let (_, shape) = op.operand(0)?;
    let rank = shape.len() as i64;
    let bound = |given: i64| (given + if given < 0 { rank } else { 0 }).clamp(0, rank) as usize;
    let part = shape.get(bound(op.integer("start", 0))..bound(op.integer("end", rank))).unwrap_or_default();
    let (shape, values) = if op.node.operator == "Size" {
        (vec![], vec![product(&shape)])
    } else {
        (vec![part.len() as i64], part.to_vec())
    };
    if let Some(numbers) = values.iter().map(Index::as_constant).collect::<Option<Vec<_>>>() {
        return Ok(op.constant(Constant::integers(&shape, ElementType::Int64, numbers)));
    }
    let choose =
        |earlier, (value, at): (&Index, i64)| select(axis(0).compare(Relation::Less, at), earlier, value);
    op.define_as(
        ElementType::Int64,
        &sized(&shape),
        values[1..].iter().zip(1..).fold(Ast::from(&values[0]), choose),
    )
}

pub fn reshape(op: &mut OpContext) -> Result<TensorId> {
    let (input, before) = op.operand(0)?;
    let after = or_declared(op, new_shape(op, &before))?;
    reshaped(op, input, &after)
}

/// Where a shape is known only at run time, the graph's declaration of it will do.
fn or_declared(op: &OpContext, shape: Result<Vec<Index>>) -> Result<Vec<Index>> {
    let is_late = op.inputs.last().copied().flatten().is_some_and(|id| op.graph[id].constant().is_none());
    let has_shape_input = op.inputs.len() > 1 || op.node.operator == "ConstantOfShape";
    shape.or_else(|cause| op.declared[0].clone().filter(|_| is_late && has_shape_input).ok_or(cause))
}

fn new_shape(op: &OpContext, before: &[Index]) -> Result<Vec<Index>> {
    let rank = before.len();
    Ok(match op.node.operator.as_str() {
        "Flatten" => {
            let given = op.integer("axis", 1);
            let (outer, inner) =
                before.split_at(if given == rank as i64 { rank } else { resolve_axis(given, rank)? });
            vec![product(outer), product(inner)]
        }
        "Squeeze" => {
            let dropped = op.list(1, "axes")?.map(|axes| resolve_axes(&axes, rank)).transpose()?;
            if let Some(extent) = before.iter().find(|extent| dropped.is_none() && extent.range().min <= 1) {
                fixed(extent, "without `axes`, an extent that may be one")?;
            }
            let is_kept =
                |&at: &usize| dropped.as_ref().map_or(!before[at].is_one(), |axes| !axes.contains(&at));
            (0..rank).filter(is_kept).map(|at| before[at].clone()).collect()
        }
        "Unsqueeze" => {
            let added = op.list(1, "axes")?.unwrap_or_default();
            let (mut added, mut after) = (resolve_axes(&added, rank + added.len())?, before.to_vec());
            added.sort_unstable();
            added.into_iter().for_each(|at| after.insert(at, 1.into()));
            after
        }
        _ => {
            let mut after = op.sizes(1, "shape")?.ok_or("it has no shape")?;
            for (extent, kept) in after.iter_mut().zip(before).filter(|_| !op.flag("allowzero")) {
                *extent = if *extent == 0.into() { kept } else { &*extent }.clone();
            }
            if let Some(open) = after.iter().position(|extent| *extent == (-1).into()) {
                // What both shapes have is left out, since a sum of lengths cannot be divided by.
                let (mut own, mut others) = (before.to_vec(), after.clone());
                others.retain(|extent| {
                    own.iter()
                        .position(|same| same == extent && same.has_length())
                        .map(|at| own.remove(at))
                        .is_none()
                });
                after[open] = Index::binary(BinaryOp::Div, product(&own), -product(&others));
            }
            after
        }
    })
}

pub fn reshaped(op: &mut OpContext, input: TensorId, after: &[Index]) -> Result<TensorId> {
    let before = op.graph[input].extents.clone();
    require(
        product(&before) == product(after) && after.iter().all(|extent| extent.range().max >= 0),
        || format!("{before:?} cannot become {after:?}"),
    )?;
    if let Some(constant) = op.graph[input].constant() {
        let constant =
            Constant { shape: after.iter().map(|extent| extent.range().max).collect(), ..constant.clone() };
        return Ok(op.graph.constant_as(&op.origin, constant, op.graph[input].element));
    }
    let (mut indices, mut start) = (Vec::new(), 0);
    for (own, end) in matching_runs(&before, after) {
        let (from, to) = (&before[indices.len()..own], &after[..end]);
        let position = (start..end).fold(Ast::from(0), |outer, at| outer + axis(at) * product(&to[at + 1..]));
        let index = |at: usize| match from {
            [only] if to[start..].iter().filter(|extent| !extent.is_one()).eq([only]) => position.clone(),
            _ => &position / product(&from[at + 1..]) % &from[at],
        };
        indices.extend(Vec::from_iter((0..from.len()).map(index)));
        start = end;
    }
    op.view(after, input, &indices)
}

/// The ends of the runs of dimensions that have as many elements in both shapes. Indices need divide only within a run,
/// which simplifying finds by itself unless extents are ranged.
fn matching_runs(before: &[Index], after: &[Index]) -> Vec<(usize, usize)> {
    let is_ranged = before.iter().any(Index::has_length);
    let end_of =
        |own: usize| (0..=after.len()).find(|&end| product(&after[..end]) == product(&before[..own]));
    let inner = (1..before.len()).filter(|_| is_ranged).filter_map(|own| Some((own, end_of(own)?)));
    inner.chain([(before.len(), after.len())]).collect()
}

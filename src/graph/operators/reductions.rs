//! Reductions along whole axes, and the normalisations that are made of them.

use super::context::{OpContext, axes_with, fixed, require, resolve_axes, resolve_axis, unsupported};
use super::pointwise::quotient;
use super::shapes::reshaped;
use crate::graph::Result;
use crate::workload::build::Relation::*;
use crate::workload::build::*;
use crate::workload::{Index, ReduceOp, TensorId, product};

const EPSILON: f32 = 1e-5;

/// The elements of a tensor that are reduced to one element of the result.
struct ReducedRow<'a> {
    tensor: TensorId,
    rank: usize,
    reduced: &'a [usize],
    extents: Vec<Index>,
}

impl ReducedRow<'_> {
    /// Reduces a function of each element.
    fn reduce(&self, kind: ReduceOp, term: fn(Ast) -> Ast) -> Ast {
        reduce(kind, &self.extents, |variables| {
            let mut indices = axes(self.rank);
            self.reduced.iter().zip(variables).for_each(|(&at, variable)| indices[at] = variable.clone());
            term(read(self.tensor, &indices))
        })
    }

    fn sum(&self) -> Ast {
        self.reduce(ReduceOp::Sum, |x| x)
    }

    fn count(&self) -> Index {
        product(&self.extents)
    }
}

/// Defines a tensor by a formula of each row along some axes, which keep an extent of one.
fn over(
    op: &mut OpContext,
    tensor: TensorId,
    reduced: &[usize],
    formula: impl FnOnce(&ReducedRow) -> Ast,
) -> Result<TensorId> {
    let mut shape = op.graph[tensor].extents.clone();
    let mut extents = Vec::from_iter(reduced.iter().map(|&at| std::mem::replace(&mut shape[at], 1.into())));
    extents.extend(reduced.is_empty().then_some(1.into()));
    let body = formula(&ReducedRow { tensor, rank: shape.len(), reduced, extents });
    op.define_as(op.graph[tensor].element, &shape, body)
}

/// Drops the reduced axes, unless `keepdims` is set.
pub fn perhaps_squeezed(op: &mut OpContext, result: TensorId, reduced: &[usize]) -> Result<TensorId> {
    if op.integer("keepdims", 1) != 0 {
        return Ok(result);
    }
    let kept = op.graph[result].extents.iter().enumerate().filter(|(axis, _)| !reduced.contains(axis));
    let shape: Vec<_> = kept.map(|(_, extent)| extent.clone()).collect();
    reshaped(op, result, &shape)
}

pub fn reduction(op: &mut OpContext) -> Result<TensorId> {
    let (input, shape) = op.operand(0)?;
    let reduced = match op.list(1, "axes")?.unwrap_or_default()[..] {
        [] if !op.flag("noop_with_empty_axes") => (0..shape.len()).collect(),
        ref given => resolve_axes(given, shape.len())?,
    };
    let (name, is_integer) = (op.node.operator.as_str(), op.element(0)?.is_integer());
    let result = over(op, input, &reduced, |row| match name {
        "ReduceL1" => row.reduce(ReduceOp::Sum, abs),
        "ReduceL2" => sqrt(row.reduce(ReduceOp::Sum, |x| pow(x, 2.0))),
        "ReduceMax" => row.reduce(ReduceOp::Max, |x| x),
        "ReduceMean" => quotient(&row.sum(), &row.count().into(), is_integer),
        "ReduceMin" => row.reduce(ReduceOp::Min, |x| x),
        "ReduceSumSquare" => row.reduce(ReduceOp::Sum, |x| pow(x, 2)),
        _ => row.sum(),
    })?;
    perhaps_squeezed(op, result, &reduced)
}

pub fn global_pool(op: &mut OpContext) -> Result<TensorId> {
    let (input, shape) = op.operand(0)?;
    let is_max = op.node.operator == "GlobalMaxPool";
    let pooled =
        |row: &ReducedRow| if is_max { row.reduce(ReduceOp::Max, |x| x) } else { row.sum() / row.count() };
    over(op, input, &Vec::from_iter(2..shape.len()), pooled)
}

pub fn running_sum(op: &mut OpContext) -> Result<TensorId> {
    let (input, shape) = op.operand(0)?;
    let given = op.list(1, "axis")?.and_then(|values| values.first().copied()).ok_or("it has no axis")?;
    let along = resolve_axis(given, shape.len())?;
    let relation = [[LessOrEqual, Less], [GreaterOrEqual, Greater]][usize::from(op.flag("reverse"))]
        [usize::from(op.flag("exclusive"))];
    let body = sum(&[&shape[along]], |k| {
        select(k[0].compare(relation, axis(along)), read(input, &axes_with(shape.len(), along, &k[0])), 0)
    });
    op.define(&shape, body)
}

pub fn softmax(op: &mut OpContext) -> Result<TensorId> {
    let (input, shape) = op.operand(0)?;
    // Older opsets take all the axes from the given one on.
    let is_old = op.opset < 13;
    let first = resolve_axis(op.integer("axis", if is_old { 1 } else { -1 }), shape.len())?;
    let reduced = Vec::from_iter(first..if is_old { shape.len() } else { first + 1 });
    softmax_along(op, input, &reduced)
}

pub fn softmax_along(op: &mut OpContext, input: TensorId, reduced: &[usize]) -> Result<TensorId> {
    let peak = over(op, input, reduced, |row| row.reduce(ReduceOp::Max, |x| x))?;
    let powers = op.pointwise([input, peak], |[x, peak]| exp(x - peak))?;
    let total = over(op, powers, reduced, |row| row.sum())?;
    match op.node.operator.as_str() {
        "LogSoftmax" => op.pointwise([input, peak, total], |[x, peak, total]| x - peak - log(total)),
        _ => op.pointwise([powers, total], |[power, total]| power / total),
    }
}

pub fn normalise(op: &mut OpContext) -> Result<TensorId> {
    let (input, shape) = op.operand(0)?;
    let (is_by_channel, has_bias) = (op.node.operator == "InstanceNormalization", op.optional(2).is_some());
    let first = if is_by_channel { 2 } else { resolve_axis(op.integer("axis", -1), shape.len())? };
    let factor = |position| if is_by_channel { by_channel(op, position) } else { op.input(position) };
    let factors = (1..2 + usize::from(has_bias)).map(factor).collect::<Result<Vec<_>>>()?;
    let is_centred =
        !["RMSNormalization", "SimplifiedLayerNormalization"].contains(&op.node.operator.as_str());
    normalised(op, input, first, &factors, (is_centred, EPSILON))
}

/// The gain and the bias have a value for each channel, or in opset 18 for each group.
pub fn group_norm(op: &mut OpContext) -> Result<TensorId> {
    let ((input, shape), groups) = (op.operand(0)?, op.integer("num_groups", 0));
    let channels = shape.get(1).map_or(Ok(0), |extent| fixed(extent, "the number of channels"))?;
    require(channels > 0 && groups > 0 && channels % groups == 0, || {
        format!("{shape:?} has no {groups} groups of channels")
    })?;
    let grouped =
        reshaped(op, input, &[&shape[..1], &sized(&[groups, channels / groups]), &shape[2..]].concat())?;
    let factor = |position| {
        let (vector, dims) = op.fixed_operand(position)?;
        require(dims == [groups] || dims == [channels], || {
            format!("{dims:?} values do not suit the channels of {shape:?}")
        })?;
        reshaped(op, vector, &sized(&[vec![groups, dims[0] / groups], vec![1; shape.len() - 2]].concat()))
    };
    let factors = (1..3).map(factor).collect::<Result<Vec<_>>>()?;
    let result = normalised(op, grouped, 2, &factors, (true, EPSILON))?;
    reshaped(op, result, &shape)
}

/// Normalises over the axes from `first` on. `factors` are the gain and perhaps a bias. `epsilon` is that attribute's default.
pub fn normalised(
    op: &mut OpContext,
    input: TensorId,
    first: usize,
    factors: &[TensorId],
    (is_centred, epsilon): (bool, f32),
) -> Result<TensorId> {
    let (reduced, mut centred) = (Vec::from_iter(first..op.graph[input].shape.len()), input);
    if is_centred {
        let mean = over(op, input, &reduced, |row| row.sum() / row.count())?;
        centred = op.pointwise([input, mean], |[x, mean]| x - mean)?;
    }
    let epsilon = op.float("epsilon", epsilon);
    let scale = over(op, centred, &reduced, |row| {
        rsqrt(row.reduce(ReduceOp::Sum, |x| pow(x, 2.0)) / row.count() + epsilon)
    })?;
    match *factors {
        [gain, bias] => {
            op.pointwise([centred, scale, gain, bias], |[x, scale, gain, bias]| x * scale * gain + bias)
        }
        _ => op.pointwise([centred, scale, factors[0]], |[x, scale, gain]| x * scale * gain),
    }
}

pub fn batch_norm(op: &mut OpContext) -> Result<TensorId> {
    if op.flag("training_mode") {
        return Err(unsupported("training mode"));
    }
    let (gain, bias) = (by_channel(op, 1)?, by_channel(op, 2)?);
    let (mean, variance) = (by_channel(op, 3)?, by_channel(op, 4)?);
    let epsilon = op.float("epsilon", EPSILON);
    let scale = op.pointwise([gain, variance], |[gain, variance]| gain * rsqrt(variance + epsilon))?;
    let shift = op.pointwise([bias, mean, scale], |[bias, mean, scale]| bias - mean * scale)?;
    op.pointwise([op.input(0)?, scale, shift], |[x, scale, shift]| x * scale + shift)
}

/// An operand with a value for each channel, shaped to broadcast against the first.
fn by_channel(op: &mut OpContext, position: usize) -> Result<TensorId> {
    let ((_, shape), (vector, dims)) = (op.operand(0)?, op.operand(position)?);
    require(shape.get(1..2) == Some(&dims), || {
        format!("{dims:?} values do not suit the channels of {shape:?}")
    })?;
    reshaped(op, vector, &[dims, vec![1.into(); shape.len() - 2]].concat())
}

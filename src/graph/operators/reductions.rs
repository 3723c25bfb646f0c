//! Reductions along whole axes, and the normalisations that are made of them.

use super::call::{Call, axes, axes_with, axis, distinct_axes, read, require, unsupported};
use super::shapes::reshaped;
use crate::graph::Result;
use crate::graph::constant::Element;
use crate::workload::TensorId;

/// A formula over some axes of a tensor, which keep an extent of one. In it `[]` stands for the
/// variables of a reduction, `A` for an element, and `N` for their count.
fn over(call: &mut Call, input: TensorId, reduced: &[usize], formula: &str) -> Result<TensorId> {
    let mut shape = call.net[input].shape.clone();
    let (mut indices, mut bounds, mut count) = (axes(shape.len()), Vec::new(), 1);
    for &axis in reduced {
        indices[axis] = format!("r{axis}");
        bounds.push(format!("r{axis} < {}", shape[axis]));
        count *= std::mem::replace(&mut shape[axis], 1);
    }
    bounds.extend(reduced.is_empty().then(|| "r < 1".into()));
    let body = formula.replace("[]", &format!("[{}]", bounds.join(", "))).replace('N', &count.to_string());
    call.define(&shape, &[input], &body.replace('A', &read('A', &indices)))
}

fn perhaps_squeezed(call: &mut Call, result: TensorId, reduced: &[usize]) -> Result<TensorId> {
    if call.integer("keepdims", 1) != 0 {
        return Ok(result);
    }
    let kept = call.net[result].shape.iter().enumerate().filter(|(axis, _)| !reduced.contains(axis));
    let shape: Vec<_> = kept.map(|(_, &extent)| extent).collect();
    reshaped(call, result, &shape)
}

pub fn reduce(call: &mut Call) -> Result<TensorId> {
    let (input, shape) = call.operand(0)?;
    let reduced = match call.list(1, "axes")?.unwrap_or_default()[..] {
        [] if !call.flag("noop_with_empty_axes") => (0..shape.len()).collect(),
        ref given => distinct_axes(given, shape.len())?,
    };
    let formula = match call.node.operator.as_str() {
        "ReduceL1" => "sum[](abs(A))",
        "ReduceL2" => "sqrt(sum[](pow(A, 2.0)))",
        "ReduceMax" => "max[](A)",
        // A mean of integers is truncated.
        "ReduceMean" if call.element(0)?.is_integer() => "(sum[](A) - fmod(sum[](A), N)) / N",
        "ReduceMean" => "sum[](A) / N",
        "ReduceMin" => "min[](A)",
        "ReduceSumSquare" => "sum[](pow(A, 2))",
        _ => "sum[](A)",
    };
    let result = over(call, input, &reduced, formula)?;
    perhaps_squeezed(call, result, &reduced)
}

pub fn global_pool(call: &mut Call) -> Result<TensorId> {
    let (input, shape) = call.operand(0)?;
    let formula = if call.node.operator == "GlobalMaxPool" { "max[](A)" } else { "sum[](A) / N" };
    over(call, input, &Vec::from_iter(2..shape.len()), formula)
}

pub fn position_of_extreme(call: &mut Call) -> Result<TensorId> {
    let (input, mut shape) = call.operand(0)?;
    let (rank, along) = (shape.len(), axis(call.integer("axis", 0), shape.len())?);
    let extreme =
        over(call, input, &[along], if call.node.operator == "ArgMax" { "max[](A)" } else { "min[](A)" })?;
    let count = std::mem::replace(&mut shape[along], 1);
    let (pick, otherwise) = if call.flag("select_last_index") { ("max", 0) } else { ("min", count - 1) };
    let (element, wanted) = (read('A', &axes_with(rank, along, "k")), read('B', &axes(rank)));
    // A NaN is the extreme of its row.
    let dtype = call.net[input].dtype.widened();
    let or_nan = if dtype.is_integer() { String::new() } else { format!(" || isnan({element})") };
    let body =
        format!("{pick}[k < {count}](if {dtype}({element}) == {wanted}{or_nan} then k else {otherwise})");
    let result = call.define_as(Element::Int64, &shape, &[input, extreme], &body)?;
    perhaps_squeezed(call, result, &[along])
}

pub fn running_sum(call: &mut Call) -> Result<TensorId> {
    let (input, shape) = call.operand(0)?;
    let given = call.list(1, "axis")?.and_then(|values| values.first().copied()).ok_or("it has no axis")?;
    let along = axis(given, shape.len())?;
    let relation =
        [["<=", "<"], [">=", ">"]][usize::from(call.flag("reverse"))][usize::from(call.flag("exclusive"))];
    let element = read('A', &axes_with(shape.len(), along, "k"));
    let body = format!("sum[k < {}](if k {relation} i{along} then {element} else 0)", shape[along]);
    call.define(&shape, &[input], &body)
}

pub fn softmax(call: &mut Call) -> Result<TensorId> {
    let (input, shape) = call.operand(0)?;
    // Older opsets take all the axes from the given one on.
    let is_old = call.opset < 13;
    let first = axis(call.integer("axis", if is_old { 1 } else { -1 }), shape.len())?;
    let reduced = Vec::from_iter(first..if is_old { shape.len() } else { first + 1 });
    let peak = over(call, input, &reduced, "max[](A)")?;
    let powers = call.pointwise(None, &[input, peak], "exp(A - B)")?;
    let total = over(call, powers, &reduced, "sum[](A)")?;
    match call.node.operator.as_str() {
        "Softmax" => call.pointwise(None, &[powers, total], "A / B"),
        _ => call.pointwise(None, &[input, peak, total], "A - B - log(C)"),
    }
}

pub fn normalise(call: &mut Call) -> Result<TensorId> {
    let (input, shape) = call.operand(0)?;
    let (is_by_channel, has_bias) =
        (call.node.operator == "InstanceNormalization", call.optional(2).is_some());
    let first = if is_by_channel { 2 } else { axis(call.integer("axis", -1), shape.len())? };
    let factor = |position| if is_by_channel { by_channel(call, position) } else { call.input(position) };
    let factors = (1..2 + usize::from(has_bias)).map(factor).collect::<Result<Vec<_>>>()?;
    normalised(call, input, first, &factors)
}

/// Its gain and bias have a value for each channel, or in opset 18 for each group.
pub fn group_norm(call: &mut Call) -> Result<TensorId> {
    let ((input, shape), groups) = (call.operand(0)?, call.integer("num_groups", 0));
    require(shape.len() > 1 && groups > 0 && shape[1] % groups == 0, || {
        format!("{shape:?} has no {groups} groups of channels")
    })?;
    let grouped = reshaped(call, input, &[&[shape[0], groups, shape[1] / groups], &shape[2..]].concat())?;
    let factor = |position| {
        let (vector, own) = call.operand(position)?;
        require(own == [groups] || own == shape[1..2], || {
            format!("{own:?} values do not suit the channels of {shape:?}")
        })?;
        reshaped(call, vector, &[vec![groups, own[0] / groups], vec![1; shape.len() - 2]].concat())
    };
    let factors = (1..3).map(factor).collect::<Result<Vec<_>>>()?;
    let result = normalised(call, grouped, 2, &factors)?;
    reshaped(call, result, &shape)
}

/// Over the axes from the first on, with a gain and perhaps a bias.
fn normalised(call: &mut Call, input: TensorId, first: usize, factors: &[TensorId]) -> Result<TensorId> {
    let (reduced, mut centred) = (Vec::from_iter(first..call.net[input].shape.len()), input);
    if call.node.operator != "RMSNormalization" {
        let mean = over(call, input, &reduced, "sum[](A) / N")?;
        centred = call.pointwise(None, &[input, mean], "A - B")?;
    }
    let formula = format!("rsqrt(sum[](pow(A, 2.0)) / N + {})", call.float("epsilon", 1e-5));
    let operands = [&[centred, over(call, centred, &reduced, &formula)?], factors].concat();
    call.pointwise(None, &operands, if operands.len() > 3 { "A * B * C + D" } else { "A * B * C" })
}

pub fn batch_norm(call: &mut Call) -> Result<TensorId> {
    if call.flag("training_mode") {
        return Err(unsupported("training mode"));
    }
    let (gain, bias) = (by_channel(call, 1)?, by_channel(call, 2)?);
    let (mean, variance) = (by_channel(call, 3)?, by_channel(call, 4)?);
    let scale =
        call.pointwise(None, &[gain, variance], &format!("A * rsqrt(B + {})", call.float("epsilon", 1e-5)))?;
    let shift = call.pointwise(None, &[bias, mean, scale], "A - B * C")?;
    call.pointwise(None, &[call.input(0)?, scale, shift], "A * B + C")
}

/// An operand with a value for each channel, shaped to broadcast against the first.
fn by_channel(call: &mut Call, position: usize) -> Result<TensorId> {
    let ((_, shape), (vector, own)) = (call.operand(0)?, call.operand(position)?);
    require(shape.get(1..2) == Some(&own), || {
        format!("{own:?} values do not suit the channels of {shape:?}")
    })?;
    reshaped(call, vector, &[own, vec![1; shape.len() - 2]].concat())
}

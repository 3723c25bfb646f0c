//! Products of quantised tensors, whose sums are of integers and so are exact. An ordinary product is one of these
//! when both of its operands are dequantised, as in a model in QDQ form.
//!
//! A dot product takes bytes, and a byte less its zero point is no byte. So the first operand's zero point is taken out of
//! the sum: `Σ (a - z) w = Σ a w - z Σ w`, and the last sum is a constant if the second operand is.

use super::context::{OpContext, fixed, require, unsupported};
use super::quantisation::{in_blocks, unpacked};
use super::shapes::reshaped;
use super::{products, windows};
use crate::graph::Result;
use crate::graph::constant::ElementType;
use crate::graph::tensor::Quantised;
use crate::workload::build::*;
use crate::workload::{DType, Index, Range, TensorId, product};

/// A longer sum of products of bytes could pass 32 bits.
const MAX_TERMS: i64 = 1 << 15;

/// Integers, and the zero point to take from them, in a shape that broadcasts against theirs.
type Offset = (TensorId, Option<TensorId>);

/// The two operands as integers, if both are dequantised and their scales are the same for all the terms of a sum.
/// The second's may differ along one axis.
fn as_integers(
    op: &OpContext,
    operands: [TensorId; 2],
    free_axis: usize,
    terms: &Index,
) -> Option<[Quantised; 2]> {
    let [a, b] = [op.graph[operands[0]].quantised?, op.graph[operands[1]].quantised?];
    let is_uniform =
        |own: Quantised| [own.scale].into_iter().chain(own.zero).all(|id| op.graph[id].elements() == 1);
    let are_bytes = [a, b].iter().all(|own| op.graph[own.values].dtype.bits() <= 8);
    let suits = is_uniform(a) && (is_uniform(b) || (b.axis, b.block) == (free_axis, 0));
    (are_bytes && suits && terms.range().max <= MAX_TERMS).then_some([a, b])
}

/// A parameter for each position along an axis that has so many others after it. One of any other shape stays as it is.
fn along(op: &mut OpContext, id: TensorId, after: usize) -> Result<TensorId> {
    match &op.graph[id].extents[..] {
        _ if op.graph[id].elements() == 1 => reshaped(op, id, &[]),
        [extent] => reshaped(op, id, &[vec![extent.clone()], vec![1.into(); after]].concat()),
        _ => Ok(id),
    }
}

fn offset(op: &mut OpContext, values: TensorId, zero: Option<TensorId>, after: usize) -> Result<Offset> {
    require(op.graph[values].dtype.is_narrow(), || "its operands are not bytes".into())?;
    Ok((values, op.nonzero(zero).map(|zero| along(op, zero, after)).transpose()?))
}

/// The differences, which are bytes if they are known to fit them.
fn centred(op: &mut OpContext, (values, zero): Offset) -> Result<TensorId> {
    let Some(zero) = zero else { return Ok(values) };
    let range = |id: TensorId| op.graph[id].constant()?.all_integers().map(Range::of).reduce(Range::with);
    let fits = range(values).zip(range(zero)).is_some_and(|(own, zero)| {
        Range { min: own.min - zero.max, max: own.max - zero.min }.fits(DType::I8)
    });
    op.pointwise_as(
        if fits { ElementType::Int8 } else { ElementType::Int32 },
        [values, zero],
        |[value, zero]| value - zero,
    )
}

/// `Σ (w - zero)` for each sum, given `Σ w` and the number of terms.
fn centred_sums(
    op: &mut OpContext,
    sums: TensorId,
    zero: Option<TensorId>,
    terms: &Index,
) -> Result<TensorId> {
    zero.map_or(Ok(sums), |zero| op.pointwise([sums, zero], |[sum, zero]| sum - zero * terms))
}

fn multiply(op: &mut OpContext, (a, zero): Offset, b: Offset) -> Result<TensorId> {
    let weights = centred(op, b)?;
    let sums = products::multiply(op, [a, weights], ElementType::Int32)?;
    let Some(zero) = zero else { return Ok(sums) };
    let (terms, outer) = op.graph[a]
        .extents
        .split_last()
        .map(|(last, outer)| (last.clone(), outer.len()))
        .expect("it was multiplied");
    let ones = op.define_as(
        ElementType::Int32,
        &[vec![1.into(); outer.min(1)], vec![terms.clone()]].concat(),
        1.into(),
    )?;
    let columns = products::multiply(op, [ones, b.0], ElementType::Int32)?;
    let columns = centred_sums(op, columns, b.1, &terms)?;
    let excess = op.pointwise([columns, zero], |[sum, zero]| sum * zero)?;
    op.pointwise([sums, excess], |[sum, excess]| sum - excess)
}

/// The product of two dequantised matrices.
fn scaled_product(op: &mut OpContext, [a, b]: [Quantised; 2]) -> Result<TensorId> {
    let (left, right) = (offset(op, a.values, a.zero, 1)?, offset(op, b.values, b.zero, 0)?);
    let (sums, scales) = (multiply(op, left, right)?, [along(op, a.scale, 1)?, along(op, b.scale, 0)?]);
    let scale = op.pointwise(scales, |[a, b]| a * b)?;
    let id = op.pointwise([scale, sums], |[scale, sum]| sum * scale)?;
    op.graph[id].is_rescaled = true;
    Ok(id)
}

pub fn matmul_integer(op: &mut OpContext) -> Result<TensorId> {
    let (a, b) = (offset(op, op.input(0)?, op.optional(2), 1)?, offset(op, op.input(1)?, op.optional(3), 0)?);
    multiply(op, a, b)
}

/// An operand of a `QLinear` operator, which is followed by its scale and its zero point.
fn linear(op: &OpContext, position: usize) -> Result<Quantised> {
    Ok(Quantised {
        values: op.input(position)?,
        scale: op.input(position + 1)?,
        zero: op.optional(position + 2),
        axis: 0,
        block: 0,
    })
}

fn requantised(op: &mut OpContext, floats: TensorId) -> Result<TensorId> {
    op.quantise(op.quantised(floats, [6, 7], 1, 0)?, op.element(7)?)
}

pub fn linear_matmul(op: &mut OpContext) -> Result<TensorId> {
    let floats = scaled_product(op, [linear(op, 0)?, linear(op, 3)?])?;
    requantised(op, floats)
}

/// `finish` is given each sum, and a function that reads a parameter of its filter.
fn convolve(
    op: &mut OpContext,
    [(input, zero), (weight, weight_zero)]: [(TensorId, Option<TensorId>); 2],
    element: ElementType,
    finish: impl FnOnce(Ast, &dyn Fn(TensorId) -> Ast) -> Ast,
) -> Result<TensorId> {
    let kernel = op.graph[weight].extents.clone();
    let (filters, window) = kernel.split_at(kernel.len().min(1));
    require(zero.is_none_or(|zero| op.graph[zero].elements() == 1), || {
        "its input has several zero points".into()
    })?;
    let ((_, zero), own) = (offset(op, input, zero, 0)?, offset(op, weight, weight_zero, window.len())?);
    let (weights, mut excess) = (centred(op, own)?, None);
    if let Some(zero) = zero {
        let sums = op.define_as(
            ElementType::Int32,
            filters,
            sum(window, |tap| read(weight, &[&[axis(0)], tap].concat())),
        )?;
        let own_zero = offset(op, weight, weight_zero, 0)?.1;
        let sums = centred_sums(op, sums, own_zero, &product(window))?;
        excess = Some(op.pointwise([sums, zero], |[sum, zero]| sum * zero)?);
    }
    let padding = zero.map_or(0.into(), |zero| op.scalar(zero));
    windows::convolve(op, [input, weights], element, padding, |op, total, filter| {
        let of_filter = |id: TensorId| {
            if op.graph[id].elements() == 1 { op.scalar(id) } else { read(id, std::slice::from_ref(&filter)) }
        };
        Ok(finish(
            cast(DType::I32, excess.map_or(total.clone(), |excess| total - of_filter(excess))),
            &of_filter,
        ))
    })
}

/// The convolution of two dequantised tensors. A bias of integers has the scale of their sums.
fn scaled_convolution(
    op: &mut OpContext,
    [x, w]: [Quantised; 2],
    bias: Option<TensorId>,
) -> Result<TensorId> {
    let (scale, filters) =
        (along(op, x.scale, 0)?, op.graph[w.values].extents.first().cloned().unwrap_or_default());
    let scale = op.pointwise([scale, w.scale], |[a, b]| a * b)?;
    for own in bias.into_iter().chain([scale]).map(|id| &op.graph[id]).filter(|own| own.elements() > 1) {
        require(own.extents == [filters.clone()], || {
            format!("{:?} values do not suit {filters:?} filters", own.extents)
        })?;
    }
    let is_integer = bias.is_some_and(|bias| op.graph[bias].element.is_integer());
    let id =
        convolve(op, [(x.values, x.zero), (w.values, w.zero)], op.graph[scale].element, |sum, of_filter| {
            match bias {
                Some(bias) if is_integer => cast(DType::I32, sum + of_filter(bias)) * of_filter(scale),
                Some(bias) => sum * of_filter(scale) + of_filter(bias),
                None => sum * of_filter(scale),
            }
        })?;
    op.graph[id].is_rescaled = true;
    Ok(id)
}

pub fn conv_integer(op: &mut OpContext) -> Result<TensorId> {
    convolve(
        op,
        [(op.input(0)?, op.optional(2)), (op.input(1)?, op.optional(3))],
        ElementType::Int32,
        |sum, _| sum,
    )
}

pub fn linear_convolution(op: &mut OpContext) -> Result<TensorId> {
    let floats = scaled_convolution(op, [linear(op, 0)?, linear(op, 3)?], op.optional(8))?;
    requantised(op, floats)
}

/// Its activations stay floats, whatever `accuracy_level` allows.
pub fn matmul_in_blocks(op: &mut OpContext) -> Result<TensorId> {
    if op.optional(4).is_some() {
        return Err(unsupported("`g_idx`"));
    }
    let ([depth, columns, bits], (bytes, shape)) =
        (["K", "N", "bits"].map(|name| op.integer(name, 4)), op.operand(1)?);
    let row = fixed(&product(&shape), "the size of its weights")? / columns.max(1);
    let rows = reshaped(op, bytes, &sized(&[columns, row]))?;
    let values = unpacked(op, rows, bits, &depth.into())?;
    let own = in_blocks(op, values, [2, 3], 1, Some(bits))?;
    let weights = op.dequantise(own, op.element(0)?)?;
    let weights = op.view(&sized(&[depth, columns]), weights, &[axis(1), axis(0)])?;
    let sums = products::multiply(op, [op.input(0)?, weights], op.element(0)?)?;
    op.optional(5).map_or(Ok(sums), |bias| op.pointwise([sums, bias], |[sum, bias]| sum + bias))
}

pub fn matmul(op: &mut OpContext) -> Result<TensorId> {
    let ((a, left), (b, right)) = (op.operand(0)?, op.operand(1)?);
    let columns = if right.len() > 1 { right.len() - 1 } else { usize::MAX };
    match left.last().and_then(|terms| as_integers(op, [a, b], columns, terms)) {
        Some(operands) => scaled_product(op, operands),
        None => products::multiply(op, [a, b], op.element(0)?),
    }
}

pub fn gemm(op: &mut OpContext) -> Result<TensorId> {
    let ((a, left), (b, right)) = (op.operand(0)?, op.operand(1)?);
    let is_transposed = ["transA", "transB"].map(|name| op.flag(name));
    let terms = left.get(usize::from(!is_transposed[0])).filter(|_| (left.len(), right.len()) == (2, 2));
    let Some(mut operands) =
        terms.and_then(|terms| as_integers(op, [a, b], usize::from(!is_transposed[1]), terms))
    else {
        return products::gemm(op);
    };
    for (own, _) in operands.iter_mut().zip(is_transposed).filter(|(_, is_transposed)| *is_transposed) {
        let shape = Vec::from_iter(op.graph[own.values].extents.iter().rev().cloned());
        own.values = op.view(&shape, own.values, &[axis(1), axis(0)])?;
    }
    let (sums, [alpha, beta]) =
        (scaled_product(op, operands)?, ["alpha", "beta"].map(|name| op.float(name, 1.0)));
    match op.optional(2) {
        Some(bias) => op.pointwise([sums, bias], |[sum, bias]| alpha * sum + beta * bias),
        None => op.pointwise([sums], |[sum]| alpha * sum),
    }
}

pub fn convolution(op: &mut OpContext) -> Result<TensorId> {
    let (weight, kernel) = op.operand(1)?;
    match as_integers(op, [op.input(0)?, weight], 0, &product(kernel.iter().skip(1))) {
        Some(operands) => scaled_convolution(op, operands, op.optional(2)),
        None => windows::convolution(op),
    }
}

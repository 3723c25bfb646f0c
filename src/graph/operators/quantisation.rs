//! Operators that turn floats into narrow integers and back.

use super::context::{OpContext, axes_with, require, resolve_axis, unsupported};
use super::gathers;
use super::shapes::reshaped;
use crate::graph::Result;
use crate::graph::constant::{Constant, ElementType};
use crate::graph::tensor::Quantised;
use crate::workload::build::*;
use crate::workload::{DType, Index, ReduceOp, TensorId};

impl OpContext<'_> {
    /// Some values, with the inputs at two positions as their scale and their zero point.
    pub fn quantised(
        &self,
        values: TensorId,
        [scale, zero]: [usize; 2],
        axis: i64,
        block: i64,
    ) -> Result<Quantised> {
        let (scale, zero, shape) = (self.input(scale)?, self.optional(zero), &self.graph[values].extents);
        let parameters =
            || [scale].into_iter().chain(zero).map(|id| &self.graph[id]).filter(|own| own.elements() > 1);
        let axis = if parameters().count() > 0 { resolve_axis(axis, shape.len())? } else { 0 };
        let wanted = || match block {
            ..=0 => vec![shape[axis].clone()],
            _ => [&shape[..axis], &[shape[axis].ceil_div(block)], &shape[axis + 1..]].concat(),
        };
        for own in parameters() {
            require(own.extents == wanted(), || {
                format!("a scale or a zero point of {:?} does not suit {shape:?}", own.extents)
            })?;
        }
        Ok(Quantised { values, scale, zero, axis, block: block.max(0) })
    }

    /// The element of a scale or a zero point that goes with the value at [`axes`].
    fn parameter(&self, Quantised { values, axis: along, block, .. }: Quantised, id: TensorId) -> Ast {
        match block {
            _ if self.graph[id].elements() == 1 => self.scalar(id),
            0 => read(id, &[axis(along)]),
            _ => read(id, &axes_with(self.graph[values].shape.len(), along, axis(along) / block)),
        }
    }

    /// The one element of a tensor.
    pub fn scalar(&self, id: TensorId) -> Ast {
        read(id, &vec![0.into(); self.graph[id].shape.len()])
    }

    /// Its zero point, unless that is known to be zero everywhere.
    pub fn nonzero(&self, zero: Option<TensorId>) -> Option<TensorId> {
        zero.filter(|&id| {
            self.graph[id].constant().is_none_or(|own| own.values().iter().any(|&value| value != 0.0))
        })
    }

    pub fn dequantise(&mut self, own: Quantised, element: ElementType) -> Result<TensorId> {
        let shape = self.graph[own.values].extents.clone();
        let value = read(own.values, &axes(shape.len()));
        let centred = self.nonzero(own.zero).map_or(value.clone(), |zero| value - self.parameter(own, zero));
        let id = self.define_as(element, &shape, centred * self.parameter(own, own.scale))?;
        self.graph[id].quantised = Some(own);
        Ok(id)
    }

    /// `own.values` are the floats. Ties round to even, and what does not fit saturates.
    pub fn quantise(&mut self, own: Quantised, element: ElementType) -> Result<TensorId> {
        let (shape, dtype) = (self.graph[own.values].extents.clone(), element.dtype());
        if !dtype.is_narrow() {
            return Err(unsupported(&format!("quantising to {dtype}")));
        }
        let (value, scale) = (read(own.values, &axes(shape.len())), &self.graph[own.scale]);
        let reciprocal =
            scale.constant().filter(|_| scale.elements() == 1).map(|scale| 1.0 / scale.float(0) as f32);
        // Beside a short sum, a division would take a tenth of the time.
        let steps = round(
            match reciprocal.filter(|number| number.is_normal() && self.graph[own.values].is_rescaled) {
                Some(reciprocal) => value * reciprocal,
                None => value / self.parameter(own, own.scale),
            },
        );
        let shifted = self.nonzero(own.zero).map_or(steps.clone(), |zero| steps + self.parameter(own, zero));
        self.define_as(
            element,
            &shape,
            cast(dtype, min(max(shifted, dtype.range().min as f32), dtype.range().max as f32)),
        )
    }

    fn named_type(&self, attribute: &str) -> Result<Option<ElementType>> {
        Some(self.integer(attribute, 0) as i32)
            .filter(|&number| number != 0)
            .map(ElementType::from_onnx)
            .transpose()
    }
}

fn linear(op: &OpContext) -> Result<Quantised> {
    op.quantised(op.input(0)?, [1, 2], op.integer("axis", 1), op.integer("block_size", 0))
}

pub fn quantise(op: &mut OpContext) -> Result<TensorId> {
    let element = op.element(2).ok().or(op.named_type("output_dtype")?).unwrap_or(ElementType::Uint8);
    op.quantise(linear(op)?, element)
}

pub fn dequantise(op: &mut OpContext) -> Result<TensorId> {
    op.dequantise(linear(op)?, op.named_type("output_dtype")?.unwrap_or(op.element(1)?))
}

/// The range is that of the whole tensor, and includes zero.
pub fn quantise_dynamically(op: &mut OpContext) -> Result<Vec<TensorId>> {
    let (values, shape) = op.operand(0)?;
    // How far it reaches below zero and above, in one pass.
    let signed = |indices: &[Ast]| read(values, &indices[..shape.len()]) * (2 * axis(0) - 1);
    let reach = op.define(
        &[2.into()],
        max(
            reduce(ReduceOp::Max, &[&shape[..], &sized(&vec![1; shape.is_empty().into()])].concat(), signed),
            0.0,
        ),
    )?;
    let (below, above) = (read(reach, &[0.into()]), read(reach, &[1.into()]));
    let scale = select((&above + &below).compare(Relation::Equal, 0.0), 1.0, (above + &below) / 255.0);
    let zero = op.define_as(ElementType::Uint8, &[], cast(DType::U8, round(min(below / &scale, 255.0))))?;
    let scale = op.define(&[], scale)?;
    let quantised =
        op.quantise(Quantised { values, scale, zero: Some(zero), axis: 0, block: 0 }, ElementType::Uint8)?;
    Ok(vec![quantised, scale, zero])
}

/// The integers of so many bits that the bytes along a tensor's last dimension hold, and of which the first `count` are used.
pub fn unpacked(op: &mut OpContext, bytes: TensorId, bits: i64, count: &Index) -> Result<TensorId> {
    if ![2, 4, 8].contains(&bits) {
        return Err(unsupported(&format!("a width of {bits} bits")));
    }
    let (mut shape, each) = (op.graph[bytes].extents.clone(), 8 / bits);
    let last = resolve_axis(-1, shape.len())?;
    let room = std::mem::replace(&mut shape[last], count.clone()) * each;
    require((room.clone() - count).range().min >= 0, || format!("{room:?} values do not make {count:?}"))?;
    let whole = match op.graph[bytes].constant().filter(|_| bits == 4).cloned() {
        Some(mut nibbles) => {
            nibbles.shape[last] *= 2;
            op.constant(Constant { element: ElementType::Uint4, ..nibbles })
        }
        None if bits < 8 => {
            let byte = read(bytes, &axes_with(shape.len(), last, axis(last) / each));
            return op.define_as(
                ElementType::Int32,
                &shape,
                (byte >> (axis(last) % each * bits)) & ((1 << bits) - 1),
            );
        }
        None => bytes,
    };
    if room == *count { Ok(whole) } else { op.view(&shape, whole, &axes(shape.len())) }
}

/// Weights in blocks, whose zero point is the middle of their range unless it is given. One of bytes is packed as they are.
pub fn in_blocks(
    op: &mut OpContext,
    values: TensorId,
    [scale, zero]: [usize; 2],
    along: usize,
    bits: Option<i64>,
) -> Result<Quantised> {
    let (block, mut shape) = (op.integer("block_size", 128), op.graph[values].extents.clone());
    require(block > 0, || format!("there are no blocks of {block}"))?;
    shape[along] = shape[along].ceil_div(block);
    let scale = reshaped(op, op.input(scale)?, &shape)?;
    let zero = match (op.optional(zero), bits) {
        (Some(zero), Some(bits @ 1..)) if op.graph[zero].element == ElementType::Uint8 => {
            let (count, outer) = shape.split_last().expect("it has the axis");
            let packed = reshaped(op, zero, &[outer, &[(count.clone() * bits).ceil_div(8)]].concat())?;
            Some(unpacked(op, packed, bits, count)?)
        }
        (Some(zero), _) => Some(reshaped(op, zero, &shape)?),
        (None, bits) => {
            bits.map(|bits| op.constant(Constant::integers(&[], ElementType::Uint8, [1 << (bits - 1)])))
        }
    };
    Ok(Quantised { values, scale, zero, axis: along, block })
}

pub fn gather_blocks(op: &mut OpContext) -> Result<TensorId> {
    let (mut values, shape) = op.operand(0)?;
    let bits = (op.element(0)? == ElementType::Uint8).then(|| op.integer("bits", 4));
    if let Some((bits, bytes)) = bits.zip(shape.last()) {
        values = unpacked(op, values, bits, &(bytes.clone() * (8 / bits.max(1))))?;
    }
    let own =
        in_blocks(op, values, [2, 3], resolve_axis(op.integer("quantize_axis", 1), shape.len())?, bits)?;
    op.inputs[0] = Some(op.dequantise(own, op.element(2)?)?);
    gathers::gather_along(op, op.integer("gather_axis", 0))
}

//! Resizing along an axis whose extent is ranged. No table can serve every length, so the kernel works out each
//! element's place in the input, as an exact fraction.

use super::context::{OpContext, axes_with, unsupported};
use crate::graph::Result;
use crate::graph::constant::ElementType;
use crate::graph::size_arithmetic::Fraction;
use crate::workload::build::{self, Ast, max, min, read};
use crate::workload::{BinaryOp, Index, TensorId};

pub fn transformation(op: &OpContext) -> String {
    op.text("coordinate_transformation_mode", if op.opset < 11 { "asymmetric" } else { "half_pixel" })
}

pub fn rounding(op: &OpContext, scale: f64) -> String {
    let usual = match op.opset {
        11.. => "round_prefer_floor",
        _ if scale < 1.0 => "ceil",
        _ => "floor",
    };
    op.text("nearest_mode", usual)
}

/// A scale's numerator and denominator.
pub fn ratio(scale: f64) -> Result<[i64; 2]> {
    let fraction = Fraction::of_float(scale).filter(|_| scale > 0.0);
    let refusal = || unsupported(&format!("a scale of {scale} on a ranged size"));
    fraction.map(|own| [own.numerator.offset(), own.denominator]).ok_or_else(refusal)
}

pub fn along(
    op: &mut OpContext,
    input: TensorId,
    shape: &[Index],
    axis: usize,
    scale: Option<f64>,
) -> Result<TensorId> {
    let (before, after, at) = (op.graph[input].extents[axis].clone(), &shape[axis], build::axis(axis));
    let [p, q] = match (scale, after.exact_quotient(&before)) {
        (Some(scale), _) => ratio(scale)?.map(Index::from),
        (None, Some(times)) => [times, 1.into()],
        (None, None) => [after.clone(), before.clone()],
    };
    let (place, denominator) = match transformation(op).as_str() {
        "align_corners" => {
            (at * (before.clone() - 1), Index::binary(BinaryOp::Max, after.clone() - 1, 1.into()))
        }
        "asymmetric" => (at * q, p),
        "half_pixel" => ((2 * at + 1) * q - &p, p * 2),
        "pytorch_half_pixel" => (((2 * at + 1) * q - &p) * min(after.clone() - 1, 1), p * 2),
        other => return Err(unsupported(&format!("the transformation `{other}` on a ranged size"))),
    };
    let element =
        |position: Ast| read(input, &axes_with(shape.len(), axis, min(max(position, 0), before.clone() - 1)));
    match op.text("mode", "nearest").as_str() {
        "nearest" => {
            let twice = denominator.clone() * 2;
            let nudge = match rounding(op, scale.unwrap_or(1.0)).as_str() {
                "floor" => 0.into(),
                "ceil" => twice.clone() - 1,
                "round_prefer_ceil" => denominator,
                _ => denominator - 1,
            };
            op.define_as(op.graph[input].element, shape, element((2 * place + nudge) / twice))
        }
        "linear" | "bilinear" => {
            let (lower, weight) = (&place / &denominator, &place % &denominator / &denominator);
            let own =
                Some(op.graph[input].element).filter(|own| !own.is_integer()).unwrap_or(ElementType::Float);
            op.define_as(own, shape, element(lower.clone()) * (1.0 - &weight) + element(lower + 1) * weight)
        }
        other => Err(unsupported(&format!("the mode `{other}` on a ranged size"))),
    }
}

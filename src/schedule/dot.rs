//! Which sums can use a target's dot product: those of products of small integers.

use super::capabilities::DotProduct;
use super::pipeline::{Computation, Pipeline, Stage};
use crate::workload::{Arithmetic, BinaryOp, DType, Expr, Range, ReduceOp};

/// How many stages a range is followed through.
const MAX_DEPTH: usize = 3;

/// For each of the term's two factors, the type in which the dot product takes it.
pub fn operand_types(pipeline: &Pipeline, stage: &Stage, dot: DotProduct) -> Option<[DType; 2]> {
    let reduction = stage.reduction().filter(|own| own.op == ReduceOp::Sum && stage.dtype == DType::I32)?;
    let Expr::Binary(BinaryOp::Mul, a, b) = &reduction.term else { return None };
    let offered: &[_] = if dot == DotProduct::Pairs { &[DType::I16] } else { &[DType::I8, DType::U8] };
    let fitting = |factor| {
        let range = range(pipeline, factor, MAX_DEPTH)?;
        offered.iter().copied().find(|&dtype| range.fits(dtype))
    };
    Some([fitting(a)?, fitting(b)?])
}

/// Bounds on a signed integer, if they are easily seen and it cannot wrap round.
fn range(pipeline: &Pipeline, expr: &Expr, depth: usize) -> Option<Range> {
    let of = |expr| range(pipeline, expr, depth);
    let found = match expr {
        Expr::Int(index) => index.range(),
        Expr::Read(read) => {
            let own = match pipeline.stage(read.tensor) {
                Stage { dtype: DType::I32, computation: Computation::Map(body), .. } => {
                    range(pipeline, body, depth.checked_sub(1)?)?
                }
                stage => stage.dtype.range(),
            };
            read.fallback.as_deref().map_or(Some(own), |fallback| Some(own.with(of(fallback)?)))?
        }
        Expr::Convert(_, to, _) if to.is_narrow() => to.range(),
        Expr::Convert(Arithmetic::Signed | Arithmetic::Unsigned, _, operand) => of(operand)?,
        Expr::If(_, a, b) => of(a)?.with(of(b)?),
        Expr::Binary(BinaryOp::And, a, b) => {
            of(b).or_else(|| of(a)).filter(|mask| mask.min >= 0)?.with(Range::of(0))
        }
        Expr::Binary(
            op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max),
            a,
            b,
        ) => op.range(of(a)?, of(b)?),
        Expr::Binary(BinaryOp::ShiftRight, a, _) => of(a)?.with(Range::of(0)),
        _ => return None,
    };
    found.fits(DType::I32).then_some(found)
}

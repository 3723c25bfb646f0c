//! Which sums can use a target's dot product: those of products of small integers.

use super::capabilities::{Capabilities, DotProduct};
use super::lift;
use super::pipeline::{Computation, Pipeline, Stage};
use crate::hardware::Hardware;
use crate::workload::{Arithmetic, BinaryOp, DType, Expr, Range, ReduceOp, Workload};

/// How many stages a range is followed through.
const MAX_DEPTH: usize = 3;

impl Capabilities {
    /// With the fastest dot product that suits all of a workload's sums. It is one for all, since it decides the type of their
    /// operands' copies.
    pub fn for_workload(hardware: &Hardware, workload: &Workload) -> Capabilities {
        let own = Capabilities::of(hardware);
        let Some(restricted) = own.restricted_dot else { return own };
        let pipeline = lift::pipeline(workload);
        let count = |dot| {
            pipeline.stages.iter().filter(|stage| operand_types(&pipeline, stage, dot).is_some()).count()
        };
        let suits = count(restricted) >= count(own.dot).max(1);
        Capabilities { dot: if suits { restricted } else { own.dot }, ..own }
    }
}

/// For each of the term's two factors, the type in which the dot product takes it.
pub fn operand_types(pipeline: &Pipeline, stage: &Stage, dot: DotProduct) -> Option<[DType; 2]> {
    let reduction =
        stage.plain_reduction().filter(|own| own.op == ReduceOp::Sum && stage.dtype == DType::I32)?;
    let Expr::Binary(BinaryOp::Mul, a, b) = &reduction.term else { return None };
    let [a, b] = [range(pipeline, a, MAX_DEPTH)?, range(pipeline, b, MAX_DEPTH)?];
    if let DotProduct::SmallBytes | DotProduct::SevenBits = dot {
        let products = BinaryOp::Mul.range(a, b);
        let types = [[DType::U8, DType::I8], [DType::I8, DType::U8]];
        let is_exact = BinaryOp::Add.range(products, products).fits(DType::I16);
        let fits = |range: Range, dtype| {
            range.fits(dtype) && (dot == DotProduct::SmallBytes || range.fits(DType::I8))
        };
        return types.into_iter().find(|&[left, right]| is_exact && fits(a, left) && fits(b, right));
    }
    let offered: &[_] = if dot == DotProduct::Pairs { &[DType::I16] } else { &[DType::I8, DType::U8] };
    let fitting = |range: Range| offered.iter().copied().find(|&dtype| range.fits(dtype));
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
                stage => stage.range.unwrap_or(stage.dtype.range()),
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

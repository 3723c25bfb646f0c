//! Adjusts expressions to say where a kernel may round differently from the workload, and where it must not.

use std::sync::Arc;

use super::pipeline::{Computation, Pipeline};
use crate::workload::{Arithmetic, BinaryOp, DType, Expr, Read, ReduceOp, UnaryOp};

pub fn apply(mut pipeline: Pipeline) -> Pipeline {
    let mut reads = vec![Vec::new(); pipeline.stages.len()];
    for &reader in &pipeline.order {
        pipeline.stage(reader).reads().for_each(|read| reads[read.tensor.0].push(reader));
    }
    for id in pipeline.order.clone() {
        let mut stage = pipeline.stage(id).clone();
        match &mut stage.computation {
            Computation::Map(body) => {
                body.rewrite_bottom_up(&mut |expr| use_reciprocal(&pipeline, expr));
                if stage.dtype == DType::F32 && reads[id.0].iter().any(|&reader| reader != reads[id.0][0]) {
                    round_products(body);
                }
            }
            Computation::Reduce(reduction) => {
                reduction.term.rewrite_bottom_up(&mut |expr| use_reciprocal(&pipeline, expr))
            }
            Computation::Given | Computation::Derived(_) => continue,
        }
        pipeline.stages[id.0] = Arc::new(stage);
    }
    pipeline
}

/// A product that several stages read must not fuse into an addition in one of them. A scaled mask of -1e30, minus its
/// own maximum, would then be 1e22 and not zero.
pub fn round_products(value: &mut Expr) {
    match value {
        Expr::Binary(BinaryOp::Mul, ..) => {
            *value = Expr::Convert(Arithmetic::Float, DType::F32, value.clone().into())
        }
        Expr::Unary(UnaryOp::Neg, operand) => round_products(operand),
        Expr::If(_, a, b) => [a, b].into_iter().for_each(|side| round_products(side)),
        _ => {}
    }
}

/// A reciprocal can be hoisted out of a loop, but it rounds twice: 41 times the reciprocal of 41 is less than one. So it takes
/// the place of a division only by a sum of exponentials, whose last bits already depend on the device and the schedule.
fn use_reciprocal(pipeline: &Pipeline, expr: &mut Expr) {
    if let Expr::Binary(op @ BinaryOp::Div, _, divisor) = expr
        && let Some(Computation::Reduce(sum)) = computation(pipeline, divisor)
        && sum.op == ReduceOp::Sum
        && is_exponential(pipeline, &sum.term)
    {
        *op = BinaryOp::Mul;
        **divisor = Expr::Binary(BinaryOp::Div, Expr::Const(1.0).into(), divisor.clone());
    }
}

fn is_exponential(pipeline: &Pipeline, expr: &Expr) -> bool {
    match computation(pipeline, expr) {
        Some(Computation::Map(body)) => is_exponential(pipeline, body),
        _ => matches!(expr, Expr::Unary(UnaryOp::Exp, _)),
    }
}

/// If an expression is only a read, how the stage that it reads is computed.
fn computation<'a>(pipeline: &'a Pipeline, expr: &Expr) -> Option<&'a Computation> {
    let Expr::Read(Read { tensor, fallback: None, .. }) = expr else { return None };
    Some(&pipeline.stage(*tensor).computation)
}

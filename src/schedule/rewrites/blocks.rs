//! Takes out of a sum the factors that are the same for a whole block of its terms, as the scales of a quantised weight
//! are: `sum[k](x[k] * q[k] * s[k / 32])` becomes `sum[b](s[b] * sum[j < 32](x[32 * b + j] * q[32 * b + j]))`.

use super::factor::reused_factor;
use crate::schedule::editor::PipelineEditor;
use crate::schedule::pipeline::{Computation, Pipeline, Reduction, Stage};
use crate::workload::{Atom, BinaryOp, DType, Expr, Index, Read, ReduceOp, Subexpr, Var};

/// A shorter block saves too few multiplications.
const LEAST_BLOCK: i64 = 8;
/// How many elementwise stages a product is followed through.
const MAX_DEPTH: usize = 2;

pub fn apply(editor: &mut PipelineEditor, stage: &Stage, _: usize) -> Option<Stage> {
    let reduction =
        stage.plain_reduction().filter(|own| own.op == ReduceOp::Sum && stage.dtype == DType::F32)?;
    // Many rows share a dequantised tile instead, and need their registers for that.
    let var = reduction.sole_variable().filter(|_| reused_factor(editor.original, stage).is_none())?;
    let factors = factors(editor.original, &reduction.term, MAX_DEPTH);
    let divisors = factors.iter().flat_map(Expr::walk).filter_map(|part| match part {
        Subexpr::Atom(Atom::Op(BinaryOp::Div, operands)) if operands[0] == var.into() => {
            operands[1].as_constant()
        }
        _ => None,
    });
    let length = divisors.filter(|&length| length >= LEAST_BLOCK && var.extent % length == 0).min()?;
    let split = |[block, within]: [Var; 2]| {
        let at = [Index::from(block) * length + within];
        let (outer, inner): (Vec<_>, Vec<_>) = factors
            .iter()
            .map(|factor| factor.at(&[var], &at))
            .partition(|factor| factor.variables().all(|used| used != within));
        Some((product(outer)?, product(inner)?))
    };
    let unnamed =
        [(u32::MAX, var.extent / length), (u32::MAX - 1, length)].map(|(id, extent)| Var { id, extent });
    split(unnamed).filter(|_| !editor.original.bounds.is_ranged(var))?;

    let vars @ [block, within] =
        [editor.variable(var, "block", var.extent / length), editor.variable(var, "within", length)];
    let (outer, inner) = split(vars)?;
    let axes = [&stage.axes[..], &[block]].concat();
    let sums = Computation::Reduce(Reduction::new(ReduceOp::Sum, vec![within], inner));
    let sums = editor.add(Stage::temporary(&format!("{}.blocks", stage.name), axes, sums));
    let term = Expr::Binary(BinaryOp::Mul, outer.into(), sums.into());
    Some(Stage {
        computation: Computation::Reduce(Reduction { over: vec![block], term, ..reduction.clone() }),
        ..stage.clone()
    })
}

fn factors(pipeline: &Pipeline, expr: &Expr, depth: usize) -> Vec<Expr> {
    match expr {
        Expr::Binary(BinaryOp::Mul, a, b) => {
            [factors(pipeline, a, depth), factors(pipeline, b, depth)].concat()
        }
        Expr::Read(Read { tensor, indices, fallback: None }) if depth > 0 => match pipeline.stage(*tensor) {
            Stage {
                dtype: DType::F32,
                axes,
                computation: Computation::Map(body @ Expr::Binary(BinaryOp::Mul, ..)),
                ..
            } => factors(pipeline, &body.at(axes, indices), depth - 1),
            _ => vec![expr.clone()],
        },
        _ => vec![expr.clone()],
    }
}

fn product(factors: Vec<Expr>) -> Option<Expr> {
    factors.into_iter().reduce(|a, b| Expr::Binary(BinaryOp::Mul, a.into(), b.into()))
}

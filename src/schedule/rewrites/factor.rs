//! Gives a stage of its own to a product's factor that is worked out from narrow weights, as in `sum[k](x[m, k] * (q[n, k] * s[n]))`.
//! A tile of it can then be computed once, and serve many rows.

use crate::schedule::editor::PipelineEditor;
use crate::schedule::pipeline::{Computation, Pipeline, Reduction, Stage};
use crate::workload::{BinaryOp, DType, Expr, ReduceOp, Role};

/// A register tile shares the factor among nearly this many rows by itself.
const MIN_REUSE: i64 = 16;

pub fn apply(editor: &mut PipelineEditor, stage: &Stage, _: usize) -> Option<Stage> {
    let (reduction, [factor, other]) = (stage.plain_reduction()?, reused_factor(editor.original, stage)?);
    let is_used = |var| factor.variables().any(|used| used == var);
    let axes = stage.axes.iter().chain(&reduction.over).copied().filter(|&var| is_used(var)).collect();
    let own = Stage::temporary(&format!("{}.factor", stage.name), axes, Computation::Map(factor.clone()));
    let term =
        Expr::Binary(BinaryOp::Mul, other.clone().into(), editor.add(Stage { is_local: true, ..own }).into());
    Some(Stage { computation: Computation::Reduce(Reduction { term, ..reduction.clone() }), ..stage.clone() })
}

/// The dequantised factor of a product that typically has many rows, and the other factor.
pub fn reused_factor<'a>(pipeline: &Pipeline, stage: &'a Stage) -> Option<[&'a Expr; 2]> {
    let reduction =
        stage.plain_reduction().filter(|own| own.op == ReduceOp::Sum && stage.dtype == DType::F32)?;
    let Expr::Binary(BinaryOp::Mul, a, b) = &reduction.term else { return None };
    let is_dequantised = |factor: &Expr| {
        let tensors = || factor.accesses().map(|access| pipeline.stage(access.tensor));
        matches!(factor, Expr::Binary(..))
            && tensors().all(|tensor| tensor.role == Role::Weight)
            && tensors().any(|tensor| tensor.dtype.is_narrow())
    };
    let both @ [factor, _] = [[&**a, b], [b, a]].into_iter().find(|[factor, _]| is_dequantised(factor))?;
    let rows = stage.axes.iter().filter(|&&axis| factor.variables().all(|used| used != axis));
    let rows = rows.map(|&axis| pipeline.bounds.of(axis).probe(&|_| 0));
    (rows.fold(1, i64::saturating_mul) >= MIN_REUSE).then_some(both)
}

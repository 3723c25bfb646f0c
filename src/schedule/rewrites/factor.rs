//! Gives a stage of its own to a product's factor that is worked out from narrow weights, as in `sum[k](x[m, k] * (q[n, k] * s[n]))`.
//! A tile of it can then be computed once, and serve many rows.

use crate::schedule::editor::PipelineEditor;
use crate::schedule::pipeline::{Computation, Reduction, Stage};
use crate::workload::{BinaryOp, DType, Expr, ReduceOp, Role};

/// A register tile shares the factor among nearly this many rows by itself.
const MIN_REUSE: i64 = 16;

pub fn apply(editor: &mut PipelineEditor, stage: &Stage, _: usize) -> Option<Stage> {
    let pipeline = editor.original;
    // Buckets share one layout of each weight, and those with few rows need another than this would choose.
    let suits =
        |own: &&Reduction| own.op == ReduceOp::Sum && stage.dtype == DType::F32 && pipeline.lengths == 0;
    let reduction = stage.plain_reduction().filter(suits)?;
    let Expr::Binary(BinaryOp::Mul, a, b) = &reduction.term else { return None };
    let is_dequantised = |factor: &Expr| {
        let tensors = || factor.accesses().map(|access| pipeline.stage(access.tensor));
        matches!(factor, Expr::Binary(..))
            && tensors().all(|tensor| tensor.role == Role::Weight)
            && tensors().any(|tensor| tensor.dtype.is_narrow())
    };
    let (factor, other) = [(a, b), (b, a)].into_iter().find(|(factor, _)| is_dequantised(factor))?;
    let is_used = |var| factor.variables().any(|used| used == var);
    let rows = stage.axes.iter().filter(|&&axis| !is_used(axis));
    if rows.fold(1, |count, axis| axis.extent.saturating_mul(count)) < MIN_REUSE {
        return None;
    }
    let axes = stage.axes.iter().chain(&reduction.over).copied().filter(|&var| is_used(var)).collect();
    let own = Stage::temporary(&format!("{}.factor", stage.name), axes, Computation::Map((**factor).clone()));
    let term = Expr::Binary(BinaryOp::Mul, other.clone(), editor.add(Stage { is_local: true, ..own }).into());
    Some(Stage { computation: Computation::Reduce(Reduction { term, ..reduction.clone() }), ..stage.clone() })
}

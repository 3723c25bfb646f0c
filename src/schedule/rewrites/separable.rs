//! Reduces a large window one axis at a time: `max[r, s](X[y + r, x + s])` becomes `max[r](rows[y + r, x])`, where `rows` takes
//! the maximum along `s`. Windows that overlap then share their rows.

use super::window::axis_and_tap;
use crate::schedule::editor::PipelineEditor;
use crate::schedule::pipeline::{Computation, Reduction, Stage};
use crate::workload::{DType, Expr, Index, Read, ReduceOp, Var};

/// It must save this many terms of each element to pay for a second stage.
const MIN_SAVING: i64 = 10;

pub fn apply(editor: &mut PipelineEditor, stage: &Stage, _: usize) -> Option<Stage> {
    let Reduction { op, over, term: Expr::Read(read), .. } = stage.plain_reduction()? else { return None };
    // A row of nothing but padding must reduce to the padding.
    let is_idempotent =
        |padding: &Expr| matches!(*padding, Expr::Const(own) if *op != ReduceOp::Sum || own == 0.0);
    if stage.dtype != DType::F32
        || editor.original.lengths > 0
        || !read.fallback.as_deref().is_none_or(is_idempotent)
    {
        return None;
    }
    let (dimension, (axis, tap)) = read
        .indices
        .iter()
        .enumerate()
        .find_map(|(at, index)| Some((at, axis_and_tap(stage, read, index)?)))?;
    let (others, rows) = (
        Vec::from_iter(over.iter().copied().filter(|&var| var != tap)),
        editor.original.stage(read.tensor).shape[dimension],
    );
    let width = others.iter().fold(1, |count, var| var.extent.saturating_mul(count));
    if width.saturating_mul(tap.extent - rows / axis.extent) - tap.extent < MIN_SAVING {
        return None;
    }

    let (row, mut within) = (editor.variable(axis, "row", rows), read.clone());
    within.indices[dimension] = row.into();
    let axes = Vec::from_iter(stage.axes.iter().map(|&own| if own == axis { row } else { own }));
    let reduced = Computation::Reduce(Reduction::new(*op, others, Expr::Read(within)));
    let Expr::Read(Read { tensor, .. }) =
        editor.add(Stage::temporary(&format!("{}.rows", stage.name), axes, reduced))
    else {
        unreachable!("a stage is read")
    };
    let index = |&own: &Var| if own == axis { read.indices[dimension].clone() } else { Index::from(own) };
    let term = Expr::Read(Read {
        tensor,
        indices: stage.axes.iter().map(index).collect(),
        fallback: read.fallback.clone(),
    });
    Some(Stage { computation: Computation::Reduce(Reduction::new(*op, vec![tap], term)), ..stage.clone() })
}

//! Makes a running sum, maximum or minimum take linear time. Each block of terms is scanned by itself, and then starts from the
//! total of the blocks before it. Those totals are a shorter scan of the same kind.

use crate::schedule::editor::PipelineEditor;
use crate::schedule::pipeline::{Computation, Reduction, Stage};
use crate::workload::{BinaryOp, DType, Expr, Index, Limit, Read, ReduceOp, Scan, Selection, Var};

/// Each element takes in every term of its block. So a block is short, unless vectors must run along it.
const BLOCK_OF_VECTORS: i64 = 16;
const SHORT_BLOCK: i64 = 4;

struct Scanner<'a, 'p> {
    editor: &'a mut PipelineEditor<'p>,
    op: ReduceOp,
    dtype: DType,
    block: i64,
    /// The other axes of the terms: those before the scanned one, and those after it.
    around: [Vec<Var>; 2],
}

pub fn apply(editor: &mut PipelineEditor, stage: &Stage, _: usize) -> Option<Stage> {
    let (&Reduction { op, ref over, ref term, .. }, arithmetic) =
        (stage.plain_reduction()?, stage.dtype.arithmetic());
    let Scan { var, limit, along, mut term } =
        Selection::of(op, arithmetic, term).scan(op, arithmetic, over)?;
    if var.extent.min(along.iter().fold(1, |count, axis| axis.extent.saturating_mul(count)))
        <= BLOCK_OF_VECTORS
    {
        return None;
    }
    let (before, after) = stage.axes.split_at(stage.axes.iter().rposition(|axis| along.contains(axis))?);
    let used =
        |axes: &[Var]| axes.iter().copied().filter(|&axis| term.variables().any(|var| var == axis)).collect();
    let (length, around): (_, [Vec<_>; 2]) = (editor.bound(var), [used(before), used(after)]);
    let mut count = Limit::clamped(&limit.at, &length);
    if editor.edited.bounds.keeps_within(&limit.at, &(length.clone() + 1)) {
        count = limit.at;
    }
    if limit.is_lower {
        (term, count) = (term.at(&[var], &[length.clone() - var - 1]), length - count);
    }
    let has_rows = around[1].last().is_some_and(|row| row.extent >= BLOCK_OF_VECTORS);
    let mut scanner = Scanner {
        editor,
        op,
        dtype: stage.dtype,
        block: if has_rows { SHORT_BLOCK } else { BLOCK_OF_VECTORS },
        around,
    };
    if !matches!(term, Expr::Read(Read { fallback: None, .. })) {
        term = scanner.define(format!("{}.terms", stage.name), &[var], Computation::Map(term));
    }
    Some(Stage {
        computation: Computation::Map(scanner.total(&stage.name, var, &term, count)),
        ..stage.clone()
    })
}

impl Scanner<'_, '_> {
    /// The reduction of the first `count` terms.
    fn total(&mut self, name: &str, var: Var, term: &Expr, count: Index) -> Expr {
        let (length, identity) = (self.editor.bound(var), self.op.identity(self.dtype.arithmetic()));
        let size = self.block;
        let only_if = |guard, value| {
            Selection { guards: vec![guard], tests: Vec::new(), value }.or_else(identity.clone())
        };
        let [step, place] =
            ["step", "place"].map(|suffix| self.editor.variable(var, suffix, size.min(var.extent)));
        let term_of = |block: Var| term.at(&[var], &[Index::from(block) * size + step]);
        let block = self.editor.variable(var, "block", length.ceil_div(size));
        let within = Reduction::new(self.op, vec![step], only_if(Index::from(place) - step, term_of(block)));
        let mut totals = self.define(format!("{name}.within"), &[block, place], Computation::Reduce(within));
        if block.extent > 1 {
            let whole = Index::binary(BinaryOp::Max, (length - 1).div_mod(size).0, 1.into());
            let (earlier, inner) = (self.editor.variable(var, "earlier", whole), format!("{name}.blocks"));
            let blocks = Computation::Reduce(Reduction::new(self.op, vec![step], term_of(earlier)));
            let blocks = self.define(inner.clone(), &[earlier], blocks);
            let carried = self.total(&inner, earlier, &blocks, block.into());
            let joined = Expr::Binary(self.op.combiner(), carried.into(), totals.into());
            totals = self.define(format!("{name}.running"), &[block, place], Computation::Map(joined));
        }
        let last = count - 1;
        let value = totals.at(&[block, place], &<[_; 2]>::from(last.div_mod(size)));
        if last.range().min < 0 { only_if(last, value) } else { value }
    }

    fn define(&mut self, name: String, own: &[Var], computation: Computation) -> Expr {
        self.editor.define(&name, self.dtype, &[&self.around[0], own, &self.around[1]].concat(), computation)
    }
}

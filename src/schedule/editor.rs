//! The pipeline that a rewrite is making, to which it adds stages and variables.

use std::sync::Arc;

use super::pipeline::{Computation, Pipeline, Stage};
use crate::workload::{DType, Expr, Index, TensorId, Var};

pub struct PipelineEditor<'a> {
    pub original: &'a Pipeline,
    /// Its order has only the stages that have been visited or added so far.
    pub edited: Pipeline,
}

impl PipelineEditor<'_> {
    pub fn new(original: &Pipeline) -> PipelineEditor<'_> {
        PipelineEditor { original, edited: Pipeline { order: Vec::new(), ..original.clone() } }
    }

    /// Adds a stage before the one being rewritten, and gives a read of it at its own axes.
    pub fn add(&mut self, stage: Stage) -> Expr {
        let id = TensorId(self.edited.stages.len());
        self.edited.stages.push(Arc::new(stage));
        self.edited.order.push(id);
        self.edited.stage(id).read_at_axes(id)
    }

    /// The same for a temporary of a type.
    pub fn define(&mut self, name: &str, dtype: DType, axes: &[Var], computation: Computation) -> Expr {
        self.add(Stage { dtype, ..Stage::temporary(name, axes.to_vec(), computation) })
    }

    /// The same for a stage that has no decisions.
    pub fn add_inline(&mut self, name: &str, axes: &[Var], body: Expr) -> Expr {
        self.add(Stage { is_inline: true, ..Stage::temporary(name, axes.to_vec(), Computation::Map(body)) })
    }

    /// A new variable that is named after another, as in `y-tile`.
    pub fn variable(&mut self, like: Var, suffix: &str, bound: impl Into<Index>) -> Var {
        let Pipeline { variable_names: names, bounds, .. } = &mut self.edited;
        *names = names.iter().cloned().chain([format!("{}-{suffix}", names[like.id as usize])]).collect();
        Arc::make_mut(bounds).declare(names.len() as u32 - 1, &bound.into())
    }

    pub fn bound(&self, var: Var) -> Index {
        self.edited.bounds.of(var)
    }

    /// Visits the stages in order. `edit` may add stages, and gives what takes the place of the one at hand.
    pub fn edit(
        original: &Pipeline,
        mut edit: impl FnMut(&mut PipelineEditor, TensorId) -> Stage,
    ) -> Pipeline {
        let mut editor = PipelineEditor::new(original);
        for &id in &original.order {
            editor.edited.stages[id.0] = Arc::new(edit(&mut editor, id));
            editor.edited.order.push(id);
        }
        editor.edited.pruned()
    }
}

//! Where each of a reduction's terms counts for only one element, visits the terms once, and not once for each element.

use std::collections::BTreeSet;

use crate::schedule::editor::PipelineEditor;
use crate::schedule::pipeline::{Computation, Reduction, Stage};
use crate::schedule::ranking::as_index;
use crate::workload::{DType, Selection};

pub fn apply(editor: &mut PipelineEditor, stage: &Stage, _: usize) -> Option<Stage> {
    let (reduction @ Reduction { op, over, term, .. }, arithmetic) =
        (stage.plain_reduction()?, stage.dtype.arithmetic());
    let mut selection = Selection::of(*op, arithmetic, term);
    // A target must be an index, so one that is computed gets a stage.
    for test in std::mem::take(&mut selection.tests) {
        match Selection::computed_target(&test, &stage.axes) {
            Some((axis, value)) if value.variables().any(|var| over.contains(&var)) => {
                let name = format!("{}.{}", stage.name, editor.original.variable_names[axis.id as usize]);
                let axes = Vec::from_iter(BTreeSet::from_iter(value.variables()));
                let gap = as_index(&editor.define(&name, DType::I32, &axes, Computation::Map(value))) - axis;
                selection.guards.extend([gap.clone(), -gap]);
            }
            _ => selection.tests.push(test),
        }
    }
    let (targets, term) = (selection.targets(&stage.axes, over), selection.or_else(op.identity(arithmetic)));
    (!targets.is_empty()).then(|| Stage {
        computation: Computation::Reduce(Reduction { targets, term, ..reduction.clone() }),
        ..stage.clone()
    })
}

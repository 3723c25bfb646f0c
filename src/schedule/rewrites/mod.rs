//! The algebraic rewrites of a stage. To add one, write a file with its `apply` and add an entry to [`REWRITES`].
//! The ordinary rules then place, stage and tile whatever stages it makes.

mod blocks;
mod editor;
mod winograd;

use std::collections::VecDeque;
use std::sync::Arc;

use super::pipeline::{Pipeline, Stage};
use crate::workload::TensorId;
use editor::PipelineEditor;

/// The mixtures grow exponentially with the stages that match. These are all that three convolutions have.
const MAX_MIXED_FORMS: usize = 24;

/// Logs hold the names of forms, so none may change.
static REWRITES: [StageRewrite; 2] = [
    StageRewrite { name: "blocks", variants: &[""], is_opt_in: false, apply: blocks::apply },
    StageRewrite { name: "winograd", variants: &winograd::VARIANTS, is_opt_in: true, apply: winograd::apply },
];

struct StageRewrite {
    name: &'static str,
    /// A form's name is the rewrite's followed by the variant's. A sole variant's may be empty.
    variants: &'static [&'static str],
    /// It can change a result by more than reordering a sum does, so the user has to allow it.
    is_opt_in: bool,
    /// Applies the variant at this position to a stage: adds any stages that it needs, and gives the stage's
    /// replacement. If the stage does not match, it adds nothing and gives `None`.
    apply: fn(&mut PipelineEditor, &Stage, usize) -> Option<Stage>,
}

/// A variant of a rewrite, for a stage that it matches.
pub struct Match {
    name: String,
    rewrite: &'static StageRewrite,
    variant: usize,
    stage: TensorId,
}

/// Those of one variant are together.
pub fn matches(pipeline: &Pipeline) -> Vec<Match> {
    let (mut editor, mut found) = (PipelineEditor::new(pipeline), Vec::new());
    for rewrite in &REWRITES {
        for (variant, suffix) in rewrite.variants.iter().enumerate() {
            for &stage in &pipeline.order {
                if (rewrite.apply)(&mut editor, pipeline.stage(stage), variant).is_some() {
                    found.push(Match { name: format!("{}{suffix}", rewrite.name), rewrite, variant, stage });
                }
            }
        }
    }
    found
}

/// The rewritten pipelines, by name. First each variant is applied wherever it matches, as in `winograd6`. Then each
/// stage chooses for itself, as in `winograd4(H)+winograd6(Y)`, starting with the fewest rewritten stages.
pub fn forms(original: &Pipeline, matches: &[Match], opt_in: bool) -> Vec<(String, Pipeline)> {
    let allowed = Vec::from_iter(matches.iter().filter(|one| opt_in || !one.rewrite.is_opt_in));
    let uniform = allowed.chunk_by(|a, b| a.name == b.name);
    let mut forms = Vec::from_iter(uniform.map(|all| (all[0].name.clone(), rewritten(original, all))));
    let (mut queue, limit) = (VecDeque::from([Vec::<&Match>::new()]), forms.len() + MAX_MIXED_FORMS);
    while let Some(chosen) = queue.pop_front().filter(|_| forms.len() < limit) {
        let later = allowed.iter().filter(|one| chosen.last().is_none_or(|last| last.stage < one.stage));
        queue.extend(later.map(|&one| [&chosen[..], &[one]].concat()));
        let count = |among: &[&Match]| among.iter().filter(|one| one.name == chosen[0].name).count();
        if !chosen.is_empty() && (count(&chosen) < count(&allowed) || count(&chosen) < chosen.len()) {
            let names = chosen.iter().map(|one| format!("{}({})", one.name, original.stage(one.stage).name));
            forms.push((Vec::from_iter(names).join("+"), rewritten(original, &chosen)));
        }
    }
    forms
}

/// Whether the form of this name has a rewrite that the user has to allow.
pub fn is_opt_in(form: &str) -> bool {
    form.split('+').any(|part| REWRITES.iter().any(|one| one.is_opt_in && part.starts_with(one.name)))
}

fn rewritten(original: &Pipeline, chosen: &[&Match]) -> Pipeline {
    let mut editor = PipelineEditor::new(original);
    for &id in &original.order {
        let (stage, choice) = (original.stage(id), chosen.iter().find(|one| one.stage == id));
        let replacement = choice.and_then(|one| (one.rewrite.apply)(&mut editor, stage, one.variant));
        let stage = replacement.unwrap_or_else(|| with_inherited_periods(&editor.edited, stage));
        editor.edited.stages[id.0] = Arc::new(stage);
        editor.edited.order.push(id);
    }
    editor.edited.pruned()
}

/// An epilogue is tiled as the stage that is fused into it.
fn with_inherited_periods(pipeline: &Pipeline, stage: &Stage) -> Stage {
    let mut periods = Vec::new();
    for read in stage.reads().filter(|_| stage.reduction().is_none()) {
        let producer = pipeline.stage(read.tensor);
        for (index, &own) in read.indices.iter().zip(&producer.axes) {
            let axis = stage.axes.iter().find(|&&axis| *index == axis.into());
            periods.extend(axis.map(|&axis| (axis, producer.period(own))).filter(|(_, period)| *period > 1));
        }
    }
    Stage { periods, ..stage.clone() }
}

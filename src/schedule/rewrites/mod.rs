//! The algebraic rewrites of a stage. To add one, write a file with its `apply` and add an entry to [`REWRITES`].
//! The ordinary rules then place, stage and tile whatever stages it makes.

mod blocks;
mod factor;
mod phases;
mod scan;
mod scatter;
mod separable;
mod softmax;
mod window;
mod winograd;

use std::collections::VecDeque;

use super::editor::PipelineEditor;
use super::pipeline::{Pipeline, Stage};
use crate::workload::TensorId;

/// The mixtures grow exponentially with the stages that match. These are all that three convolutions have.
const MAX_MIXED_FORMS: usize = 24;

/// Logs hold the names of forms, so none may change.
static REWRITES: [StageRewrite; 8] = [
    StageRewrite { name: "scan", variants: &[""], policy: Policy::Default, apply: scan::apply },
    StageRewrite { name: "scatter", variants: &[""], policy: Policy::Default, apply: scatter::apply },
    StageRewrite { name: "phases", variants: &[""], policy: Policy::Default, apply: phases::apply },
    StageRewrite {
        name: "softmax",
        variants: &softmax::VARIANTS,
        policy: Policy::Default,
        apply: softmax::apply,
    },
    StageRewrite { name: "factor", variants: &[""], policy: Policy::Default, apply: factor::apply },
    StageRewrite { name: "separable", variants: &[""], policy: Policy::Default, apply: separable::apply },
    StageRewrite { name: "blocks", variants: &[""], policy: Policy::Default, apply: blocks::apply },
    StageRewrite {
        name: "winograd",
        variants: &winograd::VARIANTS,
        policy: Policy::OptIn,
        apply: winograd::apply,
    },
];

/// What may choose a rewrite.
#[derive(Clone, Copy, PartialEq)]
enum Policy {
    /// The default schedule. It saves so much that all of these are applied together.
    Default,
    /// Only the user, since it can change a result by more than reordering a sum does.
    OptIn,
}

struct StageRewrite {
    name: &'static str,
    /// A form's name is the rewrite's followed by the variant's. A sole variant's may be empty.
    variants: &'static [&'static str],
    policy: Policy,
    /// Applies the variant at this position to a stage: adds any stages that it needs, and gives the stage's
    /// replacement. If the stage does not match, it gives `None`.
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

/// The pipelines that may be the default, by name: one with each variant of the rewrites that have several.
pub fn default_forms(original: &Pipeline, matches: &[Match]) -> Vec<(String, Pipeline)> {
    let eligible = || matches.iter().filter(|one| one.rewrite.policy == Policy::Default);
    let form = |variant: usize| {
        let chosen = Vec::from_iter(
            eligible().filter(|one| one.variant == variant.min(one.rewrite.variants.len() - 1)),
        );
        let names = chosen.chunk_by(|a, b| a.name == b.name).map(|same| same[0].name.as_str());
        (Vec::from_iter(names).join("+"), rewritten(original, &chosen))
    };
    (0..eligible().map(|one| one.variant + 1).max().unwrap_or(0)).map(form).collect()
}

/// The other rewritten pipelines. First each variant is applied wherever it matches, as in `winograd6`. Then each
/// stage chooses for itself, as in `winograd4(H)+winograd6(Y)`, starting with the fewest rewritten stages.
pub fn forms(original: &Pipeline, matches: &[Match], opt_in: bool) -> Vec<(String, Pipeline)> {
    let allowed = Vec::from_iter(matches.iter().filter(|one| opt_in && one.rewrite.policy == Policy::OptIn));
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
    form.split('+')
        .any(|part| REWRITES.iter().any(|one| one.policy == Policy::OptIn && part.starts_with(one.name)))
}

fn rewritten(original: &Pipeline, chosen: &[&Match]) -> Pipeline {
    PipelineEditor::edit(original, |editor, id| {
        let (stage, choice) = (original.stage(id), chosen.iter().find(|one| one.stage == id));
        let replacement = choice.and_then(|one| (one.rewrite.apply)(editor, stage, one.variant));
        replacement.unwrap_or_else(|| with_inherited_periods(&editor.edited, stage))
    })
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

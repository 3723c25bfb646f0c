//! What a network's tuning knows of one task.

use std::collections::BTreeSet;

use crate::kernel_space::KernelSpace;
use crate::learn::Experience;
use crate::record::{Outcome, WorkloadId};
use crate::space::{Description, Point, Space};
use crate::trial::Phase;
use crate::tuning::resume::TrialResult;
use crate::tuning::transfer::PriorModel;
use crate::tuning::tuner::Claims;
use crate::workload::Workload;

/// The shared model learns from this many of a task's trials at most.
const EXAMPLES: usize = 128;

pub struct TaskState {
    pub id: WorkloadId,
    pub layers: usize,
    pub operations: f64,
    /// The analytical model's description of its default schedule.
    pub baseline: Description,
    pub trials: Vec<TrialResult>,
    pub claimed: Claims,
    /// The best trial so far. One with lucky samples may show a lower time.
    pub incumbent: Option<usize>,
    /// The winner of the prior's most similar run, and other fast points of similar runs.
    pub suggestion: Option<Point>,
    pub prospects: Vec<Point>,
    pub prior_model: Option<PriorModel>,
    pub is_exhausted: bool,
    /// The trials that models learn from, by position, each with its description.
    examples: Vec<(usize, Description)>,
    decisions: BTreeSet<String>,
    shape: Vec<i64>,
}

impl TaskState {
    pub fn new(id: WorkloadId, workload: &Workload, layers: usize, space: &KernelSpace) -> TaskState {
        TaskState {
            id,
            layers,
            operations: workload.operations().max(1.0),
            baseline: space.describe(&space.default_point()).expect("the default is valid"),
            trials: Vec::new(),
            claimed: Claims::default(),
            incumbent: None,
            suggestion: None,
            prospects: Vec::new(),
            prior_model: None,
            is_exhausted: false,
            examples: Vec::new(),
            decisions: space
                .default_form()
                .decisions
                .all
                .iter()
                .map(|decision| decision.name.clone())
                .collect(),
            shape: workload.outputs().flat_map(|(_, output)| output.shape.clone()).collect(),
        }
    }

    /// If the search names no incumbent, the fastest trial becomes it.
    pub fn update(&mut self, trials: Vec<TrialResult>, incumbent: Option<usize>, space: &KernelSpace) {
        self.trials = trials;
        let times = self.times();
        let working = (0..times.len()).filter(|&at| times[at].is_finite());
        self.incumbent = incumbent.or(working.min_by(|&a, &b| times[a].total_cmp(&times[b])));
        let chosen = (0..times.len()).step_by(times.len().div_ceil(EXAMPLES).max(1));
        self.examples = chosen.filter_map(|at| Some((at, space.describe(&self.trials[at].point)?))).collect();
    }

    /// Takes in a turn's results. Other turns may have ended since it began, and their incumbent stays if it is faster.
    pub fn merge(
        &mut self,
        began_with: usize,
        changed: Vec<TrialResult>,
        incumbent: Option<String>,
        space: &KernelSpace,
    ) {
        let rival = self.incumbent.filter(|_| self.trials.len() > began_with);
        let position =
            |trials: &[TrialResult], hash: &str| trials.iter().position(|own| own.source_hash == hash);
        for trial in changed {
            match position(&self.trials, &trial.source_hash) {
                Some(at) if self.seconds(at).is_finite() => self.trials[at] = trial,
                Some(_) => {}
                None => self.trials.push(trial),
            }
        }
        let rivals = incumbent.and_then(|hash| position(&self.trials, &hash)).into_iter().chain(rival);
        let working = rivals.filter(|&at| self.seconds(at).is_finite());
        let (incumbent, trials) = (
            working.min_by(|&a, &b| self.seconds(a).total_cmp(&self.seconds(b))),
            std::mem::take(&mut self.trials),
        );
        self.update(trials, incumbent, space);
    }

    /// Infinite for failures.
    pub fn times(&self) -> Vec<f64> {
        (0..self.trials.len()).map(|trial| self.seconds(trial)).collect()
    }

    fn seconds(&self, trial: usize) -> f64 {
        self.trials[trial].outcome.seconds().unwrap_or(f64::INFINITY)
    }

    /// How many of its trials the raindrop chose.
    pub fn raindrops(&self) -> usize {
        self.trials.iter().filter(|trial| trial.phase == Phase::Raindrop).count()
    }

    pub fn winner(&self) -> Option<&TrialResult> {
        self.incumbent.map(|incumbent| &self.trials[incumbent])
    }

    pub fn default_outcome(&self) -> Option<&Outcome> {
        self.trials.iter().find(|trial| trial.phase == Phase::Default).map(|trial| &trial.outcome)
    }

    pub fn experience(&self) -> Experience<'_> {
        let trials = self.examples.iter().map(|(at, own)| (own, self.seconds(*at))).collect();
        Experience { usual: &self.baseline, trials }
    }

    /// For each example: its features, the speed that the prior's model predicts, and its measured time.
    pub fn predictions(&self) -> Vec<(Vec<f32>, f32, f64)> {
        let predict = |(at, own): &(usize, Description)| {
            let (features, speed) = self.prior_model.as_ref()?.predict(&self.trials[*at].point, own);
            Some((features, speed, self.seconds(*at)))
        };
        self.examples.iter().filter_map(predict).collect()
    }

    /// How unlike another it is, or `None` if they have too few decisions in common to learn from each other.
    pub fn distance(&self, other: &TaskState) -> Option<f64> {
        let common = self.decisions.intersection(&other.decisions).count() as f64;
        let overlap = common / self.decisions.len().max(other.decisions.len()) as f64;
        let ratio = |a: f64, b: f64| libm::log(a / b).abs();
        let shapes =
            self.shape.iter().rev().zip(other.shape.iter().rev()).map(|(&a, &b)| ratio(a as f64, b as f64));
        let distance = 8.0 * (1.0 - overlap) + shapes.sum::<f64>() + ratio(self.operations, other.operations);
        (overlap > 0.6).then_some(distance)
    }
}

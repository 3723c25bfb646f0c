//! What a task's turn learns from the prior, and from the other tasks.

use super::tuner::NetworkTuner;
use crate::learn::{FineTuning, SharedModel};
use crate::record::Record;
use crate::search::Advice;
use crate::space::{Point, Space};
use crate::statistics::sort_by_float;
use crate::tuning::transfer::{Profiler, Transfer};
use crate::tuning::{Event, Host, Prior};

/// How many similar tasks lend their winners to a task as starting points.
const SIMILAR: usize = 3;

impl NetworkTuner {
    /// Gives each task advice from the prior, and from the log's records of other networks and devices.
    pub fn learn_from(&mut self, prior: &Prior, history: &[Record], host: &mut impl Host) {
        let NetworkTuner { tasks, assembly, hardware, .. } = self;
        let is_own = |record: &Record| tasks.iter().any(|task| record.is_of(&task.id, hardware));
        let elsewhere = Vec::from_iter(history.iter().filter(|record| !is_own(record)));
        let wanted = Profiler::new(&*assembly.spaces[0], &tasks[0].id, hardware).series;
        let transfer = Transfer::new(prior, &elsewhere, &wanted);
        for (task, space) in tasks.iter_mut().zip(&assembly.spaces) {
            let Advice { suggestions, prospects, .. } = transfer.advice(&**space, &task.id, hardware);
            (task.suggestion, task.prospects) = (suggestions.into_iter().next(), prospects);
            task.prior_model = transfer.prior_model(Profiler::new(&**space, &task.id, hardware));
        }
        if !prior.is_empty() {
            let used = tasks.iter().any(|task| task.prior_model.is_some() || !task.prospects.is_empty());
            host.report(Event::Prior { used });
        }
    }

    pub(super) fn advice(&self, at: usize) -> Advice {
        let (task, mut borrowed) = (&self.tasks[at], self.borrowed(at));
        let others =
            self.tasks.iter().enumerate().filter(|(other, task)| *other != at && task.incumbent.is_some());
        let others = Vec::from_iter(others.map(|(_, task)| task));
        let mut advice = Advice { prospects: task.prospects.clone(), ..Advice::default() };
        if let Some(prior_model) = task.prior_model.clone() {
            let predictions = Vec::from_iter(others.iter().map(|task| task.predictions()));
            advice.advisers.push(prior_model.adviser(FineTuning::fit(&predictions)));
            // The turn is short, so only the first is tried at once, and the prior's model ranks the rest.
            advice.prospects.extend(borrowed.drain(borrowed.len().min(1)..));
        } else if !others.is_empty() {
            let model = SharedModel::train(&Vec::from_iter(others.iter().map(|task| task.experience())));
            let baseline = task.baseline.clone();
            advice.estimator = Some(Box::new(move |_, own| model.predict(own, &baseline)));
        }
        Advice { suggestions: task.suggestion.iter().cloned().chain(borrowed).collect(), ..advice }
    }

    /// The tasks that have a winner and are most like this one, nearest first.
    pub(super) fn similar(&self, at: usize) -> Vec<usize> {
        let tried =
            (0..self.tasks.len()).filter(|&other| other != at && self.tasks[other].incumbent.is_some());
        let mut similar: Vec<_> =
            tried.filter_map(|other| Some((self.tasks[at].distance(&self.tasks[other])?, other))).collect();
        sort_by_float(&mut similar, |own| own.0);
        similar.into_iter().take(SIMILAR).map(|(_, other)| other).collect()
    }

    /// The winners of similar tasks, adapted.
    fn borrowed(&self, at: usize) -> Vec<Point> {
        let spaces = &self.assembly.spaces;
        let adapted = |other: usize| {
            Some(spaces[at].nearest(&spaces[other].parameters(&self.tasks[other].winner()?.point)))
        };
        let is_useful =
            |point: &Point| *point != spaces[at].default_point() && spaces[at].describe(point).is_some();
        self.similar(at).into_iter().filter_map(adapted).filter(is_useful).collect()
    }
}

#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests {
    use super::*;
    use crate::graph::{self, zoo};
    use crate::measure::{Measurer, Simulation};
    use crate::record::Outcome;
    use crate::trial::{Phase, Verdict};
    use crate::tuning::resume::TrialResult;

    #[test]
    fn a_winner_that_adapts_to_the_default_is_not_borrowed() {
        let network = graph::import(zoo::build("squeezenet1_1").unwrap(), &[]).unwrap().network;
        let mut tuner = NetworkTuner::new(network, Simulation::new(0).hardware(), 0).unwrap();
        for (task, space) in tuner.tasks.iter_mut().zip(&tuner.assembly.spaces) {
            let outcome =
                Outcome::Timed { samples: vec![1.0], drift: 1.0, verdict: Verdict::Passed, retimed: None };
            let default = TrialResult {
                point: space.default_point(),
                phase: Phase::Default,
                source_hash: String::new(),
                outcome,
            };
            task.update(vec![default], None, space);
        }
        let mut passed_over = 0;
        for (at, space) in tuner.assembly.spaces.iter().enumerate() {
            let borrowed = tuner.borrowed(at);
            assert!(!borrowed.contains(&space.default_point()), "task {at}");
            passed_over += tuner.similar(at).len() - borrowed.len();
        }
        assert!(passed_over > 0);
    }
}

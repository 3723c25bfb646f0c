//! Splits a log into the trials that this tuning resumes from, and records that only serve as a prior.

use indexmap::IndexMap;

use crate::hardware::Hardware;
use crate::record::{Outcome, Record, WorkloadId};
use crate::space::Point;
use crate::subject::{Problem, hashed_program};
use crate::trial::{Failure, FailureKind, Phase};

const DEFAULT_ATTEMPTS: usize = 3;
const INTERRUPTED: &str = "the tuning ended while this candidate was in flight";

pub struct Resumed<'a> {
    pub trials: Vec<TrialResult>,
    /// Of other workloads and devices, or of kernels that have changed since.
    pub elsewhere: Vec<&'a Record>,
}

/// A trial with its outcome, which is `Started` only on its way to the log.
#[derive(Clone, PartialEq)]
pub struct TrialResult {
    pub point: Point,
    pub phase: Phase,
    pub source_hash: String,
    pub outcome: Outcome,
}

impl<'a> Resumed<'a> {
    pub fn recall(
        problem: &dyn Problem,
        workload: &WorkloadId,
        hardware: &Hardware,
        history: impl IntoIterator<Item = &'a Record>,
    ) -> Resumed<'a> {
        let (here, mut elsewhere): (Vec<_>, Vec<_>) =
            history.into_iter().partition(|record| record.is_of(workload, hardware));
        let (mut trials, mut sources) = (Vec::new(), IndexMap::<_, Vec<_>>::new());
        here.into_iter().for_each(|record| sources.entry(&record.source_hash).or_default().push(record));
        let has_one_trial = sources.len() == 1;
        for records in sources.into_values() {
            let (first, last) = (records[0], records[records.len() - 1]);
            let Some(point) = logged_point(problem, first) else {
                elsewhere.push(last);
                continue;
            };
            // Every result is judged against the default, so a run that got no further tries it again.
            let attempts = records.iter().filter(|record| record.outcome == Outcome::Started).count();
            let may_retry = first.phase == Phase::Default && has_one_trial && attempts < DEFAULT_ATTEMPTS;
            let was_lost = last.outcome.failure().is_some_and(Failure::is_device_lost);
            let outcome = match &last.outcome {
                outcome if may_retry && (was_lost || *outcome == Outcome::Started) => continue,
                Outcome::Started => {
                    Outcome::Failed { failure: Failure::new(FailureKind::Crash, INTERRUPTED) }
                }
                outcome => outcome.clone(),
            };
            let (phase, source_hash) = (first.phase, first.source_hash.clone());
            trials.push(TrialResult { point, phase, source_hash, outcome });
        }
        Resumed { trials, elsewhere }
    }
}

/// The point of a record, if that still gives the source that was measured.
pub fn logged_point(problem: &dyn Problem, record: &Record) -> Option<Point> {
    problem.point(&record.parameters).filter(|point| hashed_program(problem, point).0 == record.source_hash)
}

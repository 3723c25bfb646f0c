//! A candidate's trial: it is logged, loaded, checked and timed.

use super::drift::Reference;
use super::{Halt, Tuner};
use crate::program::Program;
use crate::record::{Failure, FailureKind, Outcome, Phase};
use crate::space::Point;
use crate::tuning::past::Finished;
use crate::tuning::{Host, Measurer, Problem};

/// A candidate is sampled once more for each of these that its time, over the leader's, is under.
const RESAMPLE_UNDER: [f64; 2] = [3.0, 1.0];
/// A candidate this many times slower than the leader will not be timed again, so is not kept.
const FORGET_OVER: f64 = 1.5;
/// The probe is rough, so it refuses only what is this many times slower than the leader.
const HOPELESS: f64 = 10.0;
/// Nor does it refuse what takes under this many seconds, which is cheap to learn from.
const AFFORDABLE: f64 = 0.05;

impl<P: Problem, M: Measurer, H: Host> Tuner<'_, P, M, H> {
    pub(super) async fn try_batch(&mut self, phase: Phase, batch: &[Point]) -> Result<(), Halt> {
        let known = self.trials.len();
        for point in batch {
            self.go_on()?;
            let (source_hash, program) = self.lower(point);
            if self.sources.contains(&source_hash) {
                continue;
            }
            if let Some(leader) = self.leader.filter(|_| self.trials.len() == known) {
                self.reference = Reference::retime(self, self.reference, leader).await?;
            }
            self.try_candidate(phase, point.clone(), source_hash, program).await?;
        }
        Ok(())
    }

    pub(super) async fn try_candidate(
        &mut self,
        phase: Phase,
        point: Point,
        source_hash: String,
        program: Result<Program, Failure>,
    ) -> Result<(), Halt> {
        self.enter(phase);
        self.log(phase, &point, &source_hash, Outcome::Started).await?;
        let outcome = self.run(program).await.unwrap_or_else(|failure| Outcome::Failed { failure });
        self.log(phase, &point, &source_hash, outcome.clone()).await?;
        let is_lost =
            matches!(&outcome, Outcome::Failed { failure } if failure.kind == FailureKind::DeviceLost);
        self.admit(Finished { point, phase, source_hash, outcome }, false);
        if is_lost { self.reopen().await } else { Ok(()) }
    }

    /// Loads, checks and times the program of the next trial.
    async fn run(&mut self, program: Result<Program, Failure>) -> Result<Outcome, Failure> {
        let trial = self.trials.len();
        let mut drift = self.reference.map_or(1.0, |reference| reference.drift);
        let leading = self.leader.map_or(f64::INFINITY, |leader| self.trials[leader].seconds * drift);
        let may_refuse = leading.is_finite() && self.default != Some(trial);
        let hopeless = may_refuse.then_some((leading * HOPELESS).max(AFFORDABLE));

        let mut kernel = self.measurer.load(&program?, hopeless).await?;
        let verdict = self.measurer.check(&mut kernel).await?;
        let mut samples = vec![self.measurer.time(&mut kernel).await?];
        let is_under = |samples: &[f64], ratio: f64| samples.iter().any(|&sample| sample < leading * ratio);
        for ratio in RESAMPLE_UNDER {
            if is_under(&samples, ratio) && self.reason_to_stop().is_none() {
                samples.push(self.measurer.time(&mut kernel).await?);
            }
        }
        // Were the reference slowed by a passing load, every trial of its batch would seem fast.
        if let Some(reference) = self.reference.filter(|_| is_under(&samples, 1.0)) {
            let calmer = match self.sample(reference.trial).await {
                Ok(sample) => reference.at_most(sample),
                Err(failure) if failure.kind == FailureKind::DeviceLost => return Err(failure),
                // The reference's own fault, which its next turn records.
                Err(_) => reference,
            };
            (self.reference, drift) = (Some(calmer), calmer.drift);
        }
        if is_under(&samples, FORGET_OVER) {
            self.kernels.insert(trial, kernel, self.default);
        }
        Ok(Outcome::Timed { samples, drift, verdict })
    }
}

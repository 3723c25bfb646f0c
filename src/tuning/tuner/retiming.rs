//! Timing a kernel again after its trial, which can still show it to be broken.

use super::station::Station;
use super::trial::MOST_INTERRUPTIONS;
use super::{Halt, Tuner};
use crate::record::{Failure, FailureKind, Outcome};
use crate::search::{self, TrialId};
use crate::tuning::{Host, Measurer, Problem};

impl<P: Problem, M: Measurer, H: Host> Tuner<'_, P, M, H> {
    /// A fresh sample of a kernel that has had its trial, or infinity if it no longer works.
    pub(super) async fn retime(&mut self, trial: TrialId) -> Result<f64, Halt> {
        while self.trials[trial].seconds.is_finite() {
            self.go_on()?;
            // Another station takes over only when this one is lost, so that a comparison stays on one.
            if self.crew.open.is_empty() {
                self.muster().await?;
            }
            let failure = match self.sample(trial).await {
                Ok(seconds) => return Ok(seconds),
                Err(failure) => failure,
            };
            let is_lost = failure.kind == FailureKind::DeviceLost;
            if is_lost {
                let station = self.crew.open.remove(0);
                self.crew.reopen(station);
                self.entries[trial].losses += 1;
            }
            // It has run well before, so a loss of the device is more likely another's doing.
            if !is_lost || self.entries[trial].losses >= if M::IS_ISOLATED { MOST_INTERRUPTIONS } else { 2 } {
                self.disqualify(trial, failure).await?;
            }
        }
        Ok(f64::INFINITY)
    }

    async fn sample(&mut self, trial: TrialId) -> Result<f64, Failure> {
        if self.crew.open[0].kernels.get(trial).is_none() {
            let (_, program) = self.lower(&self.trials[trial].point.clone());
            let Station { measurer, kernels, .. } = &mut self.crew.open[0];
            let mut kernel = measurer.load(&program?, None).await?;
            if !self.entries[trial].is_checked {
                measurer.check(&mut kernel).await?;
                self.entries[trial].is_checked = true;
            }
            kernels.insert(trial, kernel);
        }
        let Station { measurer, kernels, .. } = &mut self.crew.open[0];
        let seconds = measurer.time(kernels.get(trial).expect("it is loaded")).await?;
        self.entries[trial].losses = 0;
        Ok(seconds)
    }

    async fn disqualify(&mut self, trial: TrialId, failure: Failure) -> Result<(), Halt> {
        let outcome = Outcome::Failed { failure };
        self.trials[trial].seconds = f64::INFINITY;
        self.entries[trial].outcome = outcome.clone();
        if self.leader == Some(trial) {
            self.leader = None;
            search::front_runners(&self.trials).first().inspect(|&&next| self.lead(next));
        }
        let (point, entry) = (self.trials[trial].point.clone(), &self.entries[trial]);
        self.log(entry.phase, &point, &entry.source_hash.clone(), outcome).await
    }
}

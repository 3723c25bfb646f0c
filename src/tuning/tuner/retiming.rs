//! Timing a kernel again after its trial, which can still show it to be broken.

use super::{Halt, Tuner};
use crate::record::{Failure, FailureKind, Outcome};
use crate::search::{self, TrialId};
use crate::tuning::{Host, Measurer, Problem};

impl<P: Problem, M: Measurer, H: Host> Tuner<'_, P, M, H> {
    /// A fresh sample of a kernel that has had its trial, or infinity if it no longer works.
    pub(super) async fn retime(&mut self, trial: TrialId) -> Result<f64, Halt> {
        while self.trials[trial].seconds.is_finite() {
            self.go_on()?;
            let failure = match self.sample(trial).await {
                Ok(seconds) => return Ok(seconds),
                Err(failure) => failure,
            };
            let is_lost = failure.kind == FailureKind::DeviceLost;
            // It has run well before, so one loss of the device is more likely another's doing.
            if !is_lost || std::mem::replace(&mut self.entries[trial].is_suspect, true) {
                self.disqualify(trial, failure).await?;
            }
            if is_lost {
                self.reopen().await?;
            }
        }
        Ok(f64::INFINITY)
    }

    pub(super) async fn sample(&mut self, trial: TrialId) -> Result<f64, Failure> {
        if let Some(kernel) = self.kernels.get(trial) {
            let seconds = self.measurer.time(kernel).await?;
            self.entries[trial].is_suspect = false;
            return Ok(seconds);
        }
        let (_, program) = self.lower(&self.trials[trial].point.clone());
        let mut kernel = self.measurer.load(&program?, None).await?;
        if !self.entries[trial].is_checked {
            self.measurer.check(&mut kernel).await?;
            self.entries[trial].is_checked = true;
        }
        let seconds = self.measurer.time(&mut kernel).await?;
        self.kernels.insert(trial, kernel, self.default);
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

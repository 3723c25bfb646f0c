//! Runs a batch of trials: they are shared out among the slots, and logged as they end.
//!
//! A candidate that runs in this process could end it, so it is logged before it is compiled.

use std::mem::take;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::drift::DriftReference;
use super::slot::{Assignment, Losses, MOST_LOSSES, MeasurerSlot, PendingTrial, Sampling, Tried};
use super::{Halt, Tuner};
use crate::hardware::Target;
use crate::measure::Measurer;
use crate::record::Outcome;
use crate::search::Strategy;
use crate::space::Point;
use crate::trial::{Failure, Phase};

impl<'a, M: Measurer> Tuner<'a, M> {
    pub(super) async fn try_batch(&mut self, phase: Phase, batch: &[Point]) -> Result<(), Halt> {
        let mut waiting = Vec::new();
        for point in batch {
            let (source_hash, program) = self.lower(point);
            if self.claimed.borrow_mut().insert(source_hash.clone()) {
                waiting.push(PendingTrial {
                    point: point.clone(),
                    source_hash,
                    program,
                    losses: Losses::default(),
                });
            }
        }
        let claims = Vec::from_iter(waiting.iter().map(|trial| trial.source_hash.clone()));
        self.try_all(phase, waiting).await.inspect_err(|_| {
            // A later turn may try what this one did not.
            let is_untried =
                |hash: &&String| self.entries.iter().all(|own| own.finished.source_hash != **hash);
            claims.iter().filter(is_untried).for_each(|hash| _ = self.claimed.borrow_mut().remove(hash));
        })
    }

    async fn try_all(&mut self, phase: Phase, mut waiting: Vec<PendingTrial>) -> Result<(), Halt> {
        while !waiting.is_empty() {
            self.may_try(phase)?;
            let may_drift = phase != Phase::Default && self.hardware.target != Target::Recording;
            if let Some(incumbent) = self.incumbent.filter(|_| may_drift) {
                self.reference = DriftReference::retime(self, self.reference, incumbent).await?;
            }
            let assignments = self.share_out(waiting).await?;
            waiting = self.work(phase, assignments).await?;
        }
        Ok(())
    }

    /// The default schedule is tried even when asked to stop, so that there is a kernel to give.
    fn may_try(&self, phase: Phase) -> Result<(), Halt> {
        if phase == Phase::Default { Ok(()) } else { self.check_stop() }
    }

    async fn share_out(&mut self, candidates: Vec<PendingTrial>) -> Result<Vec<Assignment<'a, M>>, Halt> {
        let timed_on = self.pool.open.first().map(|slot| slot.number);
        self.wait_for_slot().await?;
        let reference = self.reference.and_then(|reference| {
            let (_, program) = self.lower(&self.trials[reference.trial].point.clone());
            Some((reference, program.ok()?))
        });
        let assign = |slot: MeasurerSlot<'a, M>| Assignment {
            knows_drift: Some(slot.number) == timed_on,
            slot,
            candidates: Default::default(),
            reference: reference.clone(),
            has_begun: false,
        };
        let mut assignments = Vec::from_iter(self.pool.open.drain(..).map(assign));
        for (candidate, turn) in candidates.into_iter().zip((0..assignments.len()).cycle()) {
            assignments[turn].candidates.push_back(candidate);
        }
        Ok(assignments)
    }

    /// Gives back the candidates that are left over by a stop or a lost slot.
    async fn work(
        &mut self,
        phase: Phase,
        mut idle: Vec<Assignment<'a, M>>,
    ) -> Result<Vec<PendingTrial>, Halt> {
        let (mut running, mut left) = (FuturesUnordered::new(), Vec::new());
        loop {
            for mut assignment in take(&mut idle) {
                let Some(next) = assignment.candidates.front().filter(|_| self.may_try(phase).is_ok()) else {
                    left.extend(assignment.candidates);
                    self.pool.open.push(assignment.slot);
                    continue;
                };
                self.enter(phase);
                if !self.is_isolated {
                    self.log(next.with(phase, Outcome::Started)).await?;
                }
                let incumbent = self.incumbent.filter(|_| phase != Phase::Default);
                let to_beat = incumbent.map_or(f64::INFINITY, |incumbent| self.trials[incumbent].seconds);
                let sampling = match (self.reason_to_stop(), self.strategy) {
                    (Some(_), _) => Sampling::Hurried,
                    (None, _) if phase == Phase::Manual => Sampling::Thorough,
                    (None, Strategy::Grid) => Sampling::Full,
                    (None, _) => Sampling::Adaptive,
                };
                running.push(async move { (assignment.try_first(to_beat, sampling).await, assignment) });
            }
            let Some((tried, mut assignment)) = running.next().await else { break };
            let is_lost = tried.as_ref().is_err_and(Failure::is_device_lost);
            let losses = &mut assignment.candidates[0].losses;
            if !(is_lost && self.is_isolated && losses.add(assignment.slot.number) < MOST_LOSSES) {
                self.finish_first(phase, &mut assignment, tried).await?;
            }
            if is_lost {
                left.extend(assignment.candidates);
                self.pool.reopen(assignment.slot);
            } else {
                idle.push(assignment);
            }
        }
        self.pool.open.sort_by_cached_key(|slot| slot.number);
        Ok(left)
    }

    async fn finish_first(
        &mut self,
        phase: Phase,
        assignment: &mut Assignment<'a, M>,
        tried: Tried<M::Kernel>,
    ) -> Result<(), Halt> {
        let (outcome, kernel) = tried.unwrap_or_else(|failure| (Outcome::Failed { failure }, None));
        let finished = assignment.candidates.pop_front().expect("it was just tried").with(phase, outcome);
        self.log(finished.clone()).await?;
        if phase == Phase::Default {
            self.default = Some(self.trials.len());
            assignment.slot.kernels.pin(self.trials.len());
        }
        kernel.into_iter().for_each(|kernel| assignment.slot.kernels.insert(self.trials.len(), kernel));
        self.admit(finished, false);
        Ok(())
    }
}

//! The incumbent: the trial that counts as the best. Another replaces it only by passing a t-test.

use std::collections::BTreeSet;

use super::comparison::{self, CHALLENGERS, SCREENING_ROUNDS};
use super::{Objective, Step, TrialId, WITHIN_NOISE, front_runners, race, ranking};
use crate::space::Rng;
use crate::statistics::sort_by_float;

/// The significance level of each look of an incumbent's nth test.
pub fn significance_level(nth: u32) -> f64 {
    0.003 / f64::from(nth)
}

#[derive(Default)]
pub struct Incumbent {
    trial: Option<TrialId>,
    /// The tests that it has faced.
    tests: u32,
}

impl Incumbent {
    /// Chooses an incumbent, if there is none that works.
    pub async fn choose_first<L: Objective>(
        &mut self,
        objective: &mut L,
        rng: &mut Rng,
    ) -> Result<(), L::Halt> {
        if self.trial.is_none_or(|trial| objective.trials()[trial].seconds.is_infinite()) {
            let candidates = front_runners(objective.trials());
            *self = Incumbent { trial: race(objective, rng, &candidates, SCREENING_ROUNDS).await?, tests: 0 };
            self.trial.inspect(|&trial| objective.report(Step::Start(trial)));
        }
        Ok(())
    }

    /// Tests a challenger, which becomes the incumbent if it passes.
    pub async fn challenge<L: Objective>(
        &mut self,
        objective: &mut L,
        rng: &mut Rng,
        challenger: TrialId,
    ) -> Result<(), L::Halt> {
        let Some(incumbent) = self.trial else { return Ok(()) };
        self.tests += 1;
        let test =
            comparison::test(objective, rng, challenger, incumbent, significance_level(self.tests)).await?;
        if let Some(test) = test {
            objective.report(Step::Test { challenger, incumbent, test });
            if test.passed {
                objective.report(Step::Move { from: incumbent, to: challenger, speedup: test.speedup });
                *self = Incumbent { trial: Some(challenger), tests: 0 };
            }
        }
        Ok(())
    }

    pub fn trial(&self) -> Option<TrialId> {
        self.trial
    }

    /// If a trial from `first` on has had a sample near the best time, it is timed again beside the
    /// best and the incumbent. That guards against luck, and gives the model its most exact
    /// figures where they matter most.
    pub async fn review_batch<L: Objective>(
        &mut self,
        objective: &mut L,
        rng: &mut Rng,
        first: TrialId,
    ) -> Result<(), L::Halt> {
        let (trials, Some(incumbent)) = (objective.trials(), self.trial) else { return Ok(()) };
        let best = ranking(&trials[..first])[0];
        let mut candidates: Vec<_> = (first..trials.len()).collect();
        candidates.retain(|&trial| trials[trial].least < trials[best].seconds * WITHIN_NOISE);
        if candidates.is_empty() {
            return Ok(());
        }
        sort_by_float(&mut candidates, |&at| trials[at].least);
        candidates.truncate(CHALLENGERS);
        candidates.extend(BTreeSet::from([best, incumbent]));
        objective.refine(&candidates).await?;
        let seconds = |trial: TrialId| objective.trials()[trial].seconds;
        let fastest = candidates.into_iter().min_by(|&a, &b| seconds(a).total_cmp(&seconds(b)));
        if let Some(challenger) = fastest.filter(|&trial| seconds(trial) < seconds(incumbent)) {
            self.challenge(objective, rng, challenger).await?;
        }
        Ok(())
    }
}

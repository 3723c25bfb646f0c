//! How a search gets its measurements, and what it reports.

use super::evolution::Candidate;
use crate::space::Point;
use crate::statistics::sort_by_float;
use crate::trial::Phase;

/// A trial that was measured this many times slower than another may still be the faster.
pub const WITHIN_NOISE: f64 = 1.15;

/// A position in [`Objective::trials`].
pub type TrialId = usize;

pub struct Measured {
    pub point: Point,
    /// Corrected for the machine's drift, and infinite for a failure.
    pub seconds: f64,
    /// The time of its fastest sample, corrected in the same way.
    pub least: f64,
}

/// Where a search gets its measurements. The trials so far are all the state that a search starts
/// from, which is how one resumes.
#[expect(async_fn_in_trait, reason = "a search stays on one thread")]
pub trait Objective {
    /// Why the objective will measure no more. It ends the search.
    type Halt;

    fn trials(&self) -> &[Measured];

    /// Makes a trial of each point, except where its program has had one.
    async fn measure(&mut self, phase: Phase, batch: &[Point]) -> Result<(), Self::Halt>;

    /// Times each of these once more, back to back and in this order. One that fails now gets an
    /// infinite time, here and in [`Objective::trials`].
    async fn compare(&mut self, trials: &[TrialId]) -> Result<Vec<f64>, Self::Halt>;

    /// Times these a few more times, side by side, and replaces their times with better estimates.
    async fn refine(&mut self, trials: &[TrialId]) -> Result<(), Self::Halt>;

    /// The share of the time limit that has gone, or zero if there is none.
    fn time_spent(&self) -> f64;

    fn report(&mut self, step: Step);

    fn show(&mut self, proposal: Proposal);
}

/// What the paper's storm and raindrop see as they choose a batch.
pub enum Proposal<'a> {
    /// A cost is the logarithm of how many times slower than the fastest trial the model expects a point to be.
    Population { picked: &'a [Candidate], others: &'a [Candidate] },
    /// The raindrop's next batch, and the trial that those points are one step from.
    Neighbours { centre: TrialId, next: &'a [Point] },
    /// No trial of the raindrop's sketch has a neighbour left.
    Surrounded,
}

/// What a search decided.
pub enum Step {
    /// This trial is the first incumbent.
    Start(TrialId),
    /// A challenger was compared with the incumbent.
    Test { challenger: TrialId, incumbent: TrialId, test: Test },
    /// The challenger passed, and is now the incumbent.
    Move { from: TrialId, to: TrialId, speedup: f64 },
}

/// The outcome of a paired t-test.
#[derive(Clone, Copy)]
pub struct Test {
    pub pairs: u32,
    pub speedup: f64,
    pub p: f64,
    pub passed: bool,
}

/// All the trials, fastest first and failures last.
pub fn ranking(trials: &[Measured]) -> Vec<TrialId> {
    let mut ranking: Vec<_> = (0..trials.len()).collect();
    sort_by_float(&mut ranking, |&at| trials[at].seconds);
    ranking
}

/// The few trials that only luck may have kept from being the fastest, with the fastest first.
pub fn front_runners(trials: &[Measured]) -> Vec<TrialId> {
    let mut ranking = ranking(trials);
    let limit = ranking.first().map_or(0.0, |&best| trials[best].seconds * WITHIN_NOISE);
    ranking.truncate(4);
    ranking.retain(|&trial| trials[trial].seconds < limit);
    ranking
}

//! Bayesian optimisation: a Gaussian process is fitted to the trials, and points are ranked by expected improvement.

use std::collections::BTreeSet;
use std::f64::consts::{SQRT_2, TAU};

use super::advice::Advised;
use super::evolution::Candidate;
use super::training_set::TrainingSet;
use super::{Measured, TrialId, ranking};
use crate::learn::{GaussianProcess, Hyperparameters, Posterior, Sample};
use crate::space::{Description, Point};
use crate::statistics::sort_by_float;

/// A fit takes time with the cube of this.
const TRAINING_TRIALS: usize = 200;
/// Past this many trials the weights have settled, and take one step for every dozen more.
const SETTLED: usize = 100;
/// The candidates, for each pick of a batch, that are weighed against the other picks.
const SHORTLIST: usize = 8;

/// What carries over from one fit of the Gaussian process to the next.
#[derive(Default)]
pub struct Surrogate {
    training_set: TrainingSet,
    hyperparameters: Hyperparameters,
    /// The number of trials when the weights last moved.
    fitted: usize,
}

/// Predicts the share of the best trial's speed that a point lacks. Unlike a time, that makes little
/// of the differences between slow kernels, and a failure is just a kernel with no speed.
pub struct Acquisition(GaussianProcess);

impl Surrogate {
    /// `None` until a trial has worked.
    pub fn fit(&mut self, space: &Advised, trials: &[Measured]) -> Option<Acquisition> {
        let ranking = ranking(trials);
        let fastest = Some(trials[*ranking.first()?].seconds).filter(|seconds| seconds.is_finite())?;
        let (samples, targets): (Vec<_>, Vec<_>) = self
            .training_set
            .of(training_trials(&ranking), space, trials)
            .map(|(trial, description)| {
                (sample(&trials[trial].point, description), 1.0 - fastest / trials[trial].seconds)
            })
            .unzip();
        let steps = match trials.len() {
            // A search that resumes has its weights still to learn.
            known if self.fitted == 0 => (known as u32 / 8).clamp(2, 6),
            ..=SETTLED => 2,
            known => u32::from(known >= self.fitted + 12),
        };
        if steps > 0 {
            self.fitted = trials.len();
        }
        (!samples.is_empty())
            .then(|| Acquisition(GaussianProcess::fit(&samples, &targets, &mut self.hyperparameters, steps)))
    }
}

/// The fastest trials, and an even selection of the rest, so that bad regions stay known as bad.
fn training_trials(ranking: &[TrialId]) -> BTreeSet<TrialId> {
    let (fastest, rest) = ranking.split_at(ranking.len().min(TRAINING_TRIALS / 2));
    let count = rest.len().min(TRAINING_TRIALS / 2);
    fastest.iter().copied().chain((0..count).map(|at| rest[at * rest.len() / count])).collect()
}

impl Acquisition {
    /// Lower for a point that is more worth measuring.
    pub fn cost(&self, point: &Point, description: &Description) -> f32 {
        cost(&self.0.predict(&sample(point, description)))
    }

    /// Takes out the most promising candidates, each given that the earlier ones will be measured.
    pub fn take(&self, candidates: &mut Vec<Candidate>, count: usize) -> Vec<Point> {
        sort_by_float(candidates, |candidate| candidate.cost);
        let predict =
            |candidate: &Candidate| self.0.predict(&sample(&candidate.point, &candidate.description));
        let mut posteriors: Vec<_> = candidates.iter().take(SHORTLIST * count).map(predict).collect();
        let mut batch = Vec::new();
        while batch.len() < count {
            let Some((at, _)) = posteriors.iter().map(cost).enumerate().min_by(|a, b| a.1.total_cmp(&b.1))
            else {
                break;
            };
            let taken = posteriors.remove(at);
            posteriors.iter_mut().for_each(|posterior| self.0.condition_on(posterior, &taken));
            batch.push(candidates.remove(at).point);
        }
        batch
    }
}

/// Minus the logarithm of the expected improvement on the best trial.
fn cost(posterior: &Posterior) -> f32 {
    let deviation = posterior.variance.max(1e-12).sqrt();
    let z = -posterior.mean / deviation;
    // Far out in the tail the improvement underflows, and its logarithm goes with the square.
    let (near, beyond) = (z.max(-20.0), (z * z - 400.0) * f64::from(z < -20.0) / 2.0);
    let improvement = near * libm::erfc(-near / SQRT_2) / 2.0 + libm::exp(-near * near / 2.0) / TAU.sqrt();
    (beyond - libm::log(deviation * improvement)) as f32
}

fn sample<'a>(point: &'a Point, description: &'a Description) -> Sample<'a> {
    let Description { features, estimate, advice } = description;
    Sample { choices: &point.0, features, estimate: (*estimate).into(), advice }
}

//! The cost model: a formula's guess, rescaled, and boosted trees for what it gets wrong.

mod linear;
mod process;
mod shared;
mod trees;

pub use process::{Belief, Process, Relevance, Sample};
pub use shared::{Experience, SharedModel};

use crate::space::Description;
use trees::{Example, Trees};

/// Failures count as this many times slower than the best, and nothing counts as slower.
const WORST_SLOWDOWN: f64 = 20.0;
/// An example weighs its speed as a share of the best's, but never less than this.
const LEAST_WEIGHT: f64 = 0.1;
/// How much evidence it takes to move the guess's scale away from one.
const TRUST_IN_GUESS: f32 = 0.5;

pub struct CostModel {
    offset: f32,
    scale: f32,
    trees: Trees,
}

impl CostModel {
    /// Learns from times in seconds, which are infinite for failures. With none it is the guess.
    pub fn train(measured: &[(&Description, f64)]) -> CostModel {
        let best = measured.iter().map(|&(_, seconds)| seconds).fold(f64::MAX, f64::min);
        let mut examples: Vec<_> = measured
            .iter()
            .map(|&(description, seconds)| Example {
                features: &description.features,
                target: libm::log((seconds / best).min(WORST_SLOWDOWN)) as f32,
                weight: (best / seconds).max(LEAST_WEIGHT) as f32,
            })
            .collect();
        let guesses: Vec<_> = measured.iter().map(|(description, _)| description.guess).collect();
        let (offset, scale) = fit_line(&guesses, &examples);
        for (example, guess) in examples.iter_mut().zip(guesses) {
            example.target -= offset + scale * guess;
        }
        CostModel { offset, scale, trees: Trees::fit(&examples) }
    }

    /// The logarithm of how many times slower than the best example a point would be.
    pub fn predict(&self, description: &Description) -> f32 {
        self.offset + self.scale * description.guess + self.trees.predict(&description.features)
    }
}

/// The offset and scale that take the guesses closest to the targets. The scale stays positive,
/// because only the guess knows anything about the terrible kernels that are never measured.
fn fit_line(guesses: &[f32], examples: &[Example]) -> (f32, f32) {
    let sum = |term: &dyn Fn(f32, f32) -> f32| -> f32 {
        guesses
            .iter()
            .zip(examples)
            .map(|(&guess, example)| example.weight * term(guess, example.target))
            .sum()
    };
    let weight = sum(&|_, _| 1.0).max(f32::MIN_POSITIVE);
    let (mean_guess, mean_target) = (sum(&|guess, _| guess) / weight, sum(&|_, target| target) / weight);
    let covariance = sum(&|guess, target| (guess - mean_guess) * (target - mean_target));
    let variance = sum(&|guess, _| (guess - mean_guess) * (guess - mean_guess));
    let scale = ((covariance + TRUST_IN_GUESS) / (variance + TRUST_IN_GUESS)).clamp(0.1, 2.0);
    (mean_target - scale * mean_guess, scale)
}

#[cfg(test)]
mod tests;

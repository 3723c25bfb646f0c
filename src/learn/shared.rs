//! One cost model for all of a network's tasks: what the formula gets wrong on this device.

use super::trees::{Example, Trees};
use super::{LEAST_WEIGHT, WORST_SLOWDOWN, fit_line};
use crate::space::Description;

/// What one task has measured.
pub struct Experience<'a> {
    /// Of its default schedule, against which tasks of all sizes look alike.
    pub usual: &'a Description,
    /// With their times, which are infinite for failures.
    pub trials: Vec<(&'a Description, f64)>,
}

pub struct SharedModel {
    scale: f32,
    trees: Trees,
}

impl SharedModel {
    /// Times compare only within a task, so each task's are taken around their own mean.
    pub fn train(tasks: &[Experience]) -> SharedModel {
        let (mut rows, mut guesses) = (Vec::new(), Vec::new());
        for Experience { usual, trials } in tasks {
            let best = trials.iter().map(|&(_, seconds)| seconds).fold(f64::MAX, f64::min);
            let weight = |seconds: f64| (best / seconds).max(LEAST_WEIGHT) as f32;
            let target = |seconds: f64| libm::log((seconds / best).min(WORST_SLOWDOWN)) as f32;
            let total = |term: &dyn Fn(&Description, f64) -> f32| -> f32 {
                trials
                    .iter()
                    .map(|&(description, seconds)| weight(seconds) * term(description, seconds))
                    .sum()
            };
            let all = total(&|_, _| 1.0);
            let (mean_guess, mean_target) =
                (total(&|own, _| own.guess) / all, total(&|_, time| target(time)) / all);
            for &(description, seconds) in trials {
                rows.push((features(description, usual), target(seconds) - mean_target, weight(seconds)));
                guesses.push(description.guess - mean_guess);
            }
        }
        let mut examples = Vec::from_iter(rows.iter().map(|&(ref features, target, weight)| Example {
            features,
            target,
            weight,
        }));
        let (_, scale) = fit_line(&guesses, &examples);
        examples.iter_mut().zip(guesses).for_each(|(example, guess)| example.target -= scale * guess);
        SharedModel { scale, trees: Trees::fit(&examples) }
    }

    /// The logarithm of a point's time, up to a constant for each task.
    pub fn predict(&self, description: &Description, usual: &Description) -> f32 {
        self.scale * description.guess + self.trees.predict(&features(description, usual))
    }
}

fn features(description: &Description, usual: &Description) -> Vec<f32> {
    let relative = description.features.iter().zip(&usual.features).map(|(own, usual)| own - usual);
    description.features.iter().copied().chain(relative).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_small_tasks_teach_holds_for_a_large_one() {
        // The formula misses that a kernel is twice as slow with more than its default's share of the second count.
        let point = |size: f32, excess: f32| Description { features: vec![size, size + excess], guess: size };
        let tasks =
            [1.0, 2.0, 3.0].map(|size| [0.0, -1.0, -0.5, 0.5, 1.0, 1.5].map(|excess| point(size, excess)));
        let time = |own: &Description| {
            f64::from(own.guess).exp() * if own.features[1] > own.features[0] { 2.0 } else { 1.0 }
        };
        let experience = tasks.each_ref().map(|all| Experience {
            usual: &all[0],
            trials: all.iter().map(|own| (own, time(own))).collect(),
        });
        let (model, usual) = (SharedModel::train(&experience), point(20.0, 0.0));
        let slowdown = (model.predict(&point(20.0, 1.0), &usual) - model.predict(&usual, &usual)).exp();
        assert!((1.7..2.3).contains(&slowdown), "{slowdown}");
    }
}

//! Finds the outputs that rounding can move, such as an argmax near a tie, by moving the inputs slightly.

use rand::{RngExt, SeedableRng};

use crate::measure::{Precision, Tolerance};
use crate::space::Rng;
use crate::workload::Array;

/// The random directions in which inputs are moved. Each is taken both ways, so that a near tie falls on both sides.
const DIRECTIONS: u64 = 3;

/// The reference's outputs on each set of moved inputs.
pub struct Perturbations(Vec<Vec<Array>>);

impl Perturbations {
    /// There are none without a reference, or without a float to move.
    pub fn new(
        reference: impl Fn(&[Array]) -> Option<Vec<Array>>,
        inputs: &[Array],
        precision: Precision,
    ) -> Perturbations {
        // Several times what a long sum's rounding comes to.
        let step = if precision == Precision::Half { 2f64.powi(-8) } else { 2f64.powi(-17) };
        let moves = (0..DIRECTIONS).flat_map(|direction| [(direction, step), (direction, -step)]);
        let perturb = |(direction, step)| {
            let moved = Vec::from_iter(inputs.iter().map(|input| moved(input, direction, step)));
            (moved != inputs).then(|| reference(&moved))?
        };
        Perturbations(moves.filter_map(perturb).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether an element, whose reference is `exact`, moves far enough to reach all of `values`.
    pub fn reach(
        &self,
        (output, at): (usize, usize),
        exact: f64,
        values: [f64; 2],
        tolerance: &Tolerance,
    ) -> bool {
        let seen = || self.0.iter().map(|outputs| outputs[output].get(at)).chain([exact]);
        let finite = || seen().filter(|value| value.is_finite());
        let (low, high) =
            (finite().fold(f64::INFINITY, f64::min), finite().fold(f64::NEG_INFINITY, f64::max));
        // A few perturbations do not find the ends of a float's noise.
        let margin = if tolerance.around(0.0) > 0.0 { (high - low).max(0.0) } else { 0.0 };
        values.into_iter().all(|value| {
            (low - margin..=high + margin).contains(&value)
                || seen().any(|seen| tolerance.allows(value, seen))
        })
    }
}

fn moved(input: &Array, direction: u64, step: f64) -> Array {
    if input.dtype().is_integer() {
        return input.clone();
    }
    Array::from_values(input.dtype(), (0..input.len()).map(|at| moved_by(input.get(at), direction, step)))
}

/// Equal values stay equal and zeros stay zero, since no rounding breaks such a tie.
pub fn moved_by(value: f64, direction: u64, step: f64) -> f64 {
    value * (1.0 + step * Rng::seed_from_u64(value.abs().to_bits() ^ direction).random_range(-1.0..1.0))
}

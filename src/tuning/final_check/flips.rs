//! The comparison for a model that quantises its activations. The last bit of a float can flip a rounding, which moves a
//! value by a whole step, and that flips many roundings in later layers. So two right evaluations differ by far more than
//! their floats do. How far is measured, by evaluating the model with its floats moved slightly before each rounding.

use super::perturbations::moved_by;
use crate::measure::Tolerance;
use crate::workload::Array;

/// A share of each value. It flips about one rounding in a hundred, which is hundreds of times more than a kernel does.
const STEP: f64 = 1.0 / 16_384.0;
/// An output may differ by this many times what the moved evaluations do: in root mean square, and in its worst element.
const MARGINS: [f64; 2] = [2.0, 4.0];

/// The outputs with the floats moved one way, and the other, so that a near tie falls on both sides.
pub struct Flips(Vec<Vec<Array>>);

impl Flips {
    pub fn new(evaluate: impl Fn(&dyn Fn(f64) -> f64) -> Option<Vec<Array>>) -> Flips {
        Flips(
            [STEP, -STEP]
                .into_iter()
                .filter_map(|step| evaluate(&|value| moved_by(value, 0, step)))
                .collect(),
        )
    }

    /// Whether flips explain how `got` differs from `wanted`, given the output of the plain evaluation.
    pub fn explain(
        &self,
        output: usize,
        plain: &Array,
        [got, wanted]: [&Array; 2],
        tolerance: &Tolerance,
    ) -> bool {
        let noise = self.0.iter().map(|outputs| distance(&outputs[output], plain, tolerance));
        let (noise, found) =
            (noise.fold([0.0; 2], |a, b| [b[0].max(a[0]), b[1].max(a[1])]), distance(got, wanted, tolerance));
        (0..2).all(|kind| found[kind].is_finite() && found[kind] <= MARGINS[kind] * noise[kind])
    }
}

/// The root mean square and the greatest of the differences that the ordinary tolerance does not allow.
fn distance(got: &Array, wanted: &Array, tolerance: &Tolerance) -> [f64; 2] {
    let pairs = (0..wanted.len()).map(|at| (got.get(at), wanted.get(at)));
    let gaps = pairs
        .filter(|&(got, wanted)| !tolerance.allows(got, wanted))
        .map(|(got, wanted)| (got - wanted).abs());
    let [squares, greatest] =
        gaps.fold([0.0; 2], |[squares, greatest], gap| [squares + gap * gap, gap.max(greatest)]);
    [(squares / wanted.len() as f64).sqrt(), greatest]
}

//! Test inputs, and whether a kernel's outputs on them are right.

mod case;
mod flaws;
mod inputs;
mod sample;
mod scan;

pub use case::Case;

use crate::record::{Failure, FailureKind, Verdict};
use crate::workload::{Array, Workload};
use inputs::{Draw, Shape, Sign};
use sample::Sample;

/// The word that fills every output before a checked run. It is a NaN with an unusual payload both
/// as an f32 and as two f16s. An integer may rightly be equal to it.
pub const POISON: u32 = 0x7fd5_7fd5;

/// Inputs are scaled down by these in turn, while values overflow or underflow.
const SCALES: [f64; 3] = [1.0, 1.0 / 8.0, 1.0 / 64.0];
/// Random inputs seldom put a maximum first or last, or below zero. These do: one rises and is all
/// negative, one falls, and one rises in magnitude too.
const RAMPS: [(Shape, Sign); 3] = [
    (Shape::Shrinking, Sign::Negative),
    (Shape::Shrinking, Sign::Positive),
    (Shape::Growing, Sign::Positive),
];
/// The interpreter's work on the sample of each kind of case.
const RANDOM_STEPS: u64 = 5_000_000;
const RAMP_STEPS: u64 = 300_000;

pub struct Checker {
    workload: Workload,
    cases: Vec<Case>,
}

impl Checker {
    /// Allocates every input, so see first that the workload fits the device.
    pub fn new(workload: &Workload, seed: u64) -> Checker {
        let random = Case::best_of(workload, draws(Shape::Random, Sign::Mixed), RANDOM_STEPS, seed);
        let mut unexposed = if random.is_conclusive() { flaws::flawed_copies(workload) } else { Vec::new() };
        unexposed.retain(|flawed| random.exposes(flawed) != Some(true));
        let mut cases = vec![random];
        if inputs::has_plain_integers(workload) {
            let wide = Case::best_of(workload, draws(Shape::Wide, Sign::Mixed).take(1), RAMP_STEPS, seed);
            cases.extend(wide.is_conclusive().then_some(wide));
        }
        // A case costs a kernel run on every trial, so a ramp is kept only if it may show something new.
        for (shape, sign) in RAMPS {
            if unexposed.is_empty() {
                break;
            }
            let ramp = Case::best_of(workload, draws(shape, sign), RAMP_STEPS, seed);
            let mut is_useful = false;
            unexposed.retain(|flawed| {
                let is_exposed = ramp.exposes(flawed);
                is_useful |= is_exposed != Some(false);
                is_exposed != Some(true)
            });
            if is_useful && ramp.is_conclusive() {
                cases.push(ramp);
            }
        }
        Checker { workload: workload.clone(), cases }
    }

    /// A kernel is right if it passes them all. There is at least one, and the first suits timing.
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// Judges a kernel's outputs, in declaration order, on the inputs of the case with this number.
    pub fn judge(&mut self, case: usize, outputs: &[Array]) -> Result<Verdict, Failure> {
        self.cases[case].judge(&self.workload, outputs)
    }
}

/// A case of the user's own inputs. It adds to a [`Checker`]'s cases, which find what was never written.
pub struct OwnCase {
    /// One array for each input and weight, in declaration order.
    pub inputs: Vec<Array>,
    names: Vec<String>,
    sample: Sample,
}

impl OwnCase {
    pub fn new(workload: &Workload, inputs: Vec<Array>, seed: u64) -> OwnCase {
        let names = workload.outputs().map(|(_, tensor)| tensor.name.clone()).collect();
        OwnCase { sample: Sample::new(workload, &inputs, RANDOM_STEPS, !seed), names, inputs }
    }

    pub fn judge(&self, outputs: &[Array]) -> Result<Verdict, Failure> {
        for ((name, sampled), output) in self.names.iter().zip(&self.sample.expected).zip(outputs) {
            if let Some((&at, expected)) =
                sampled.iter().find(|(at, expected)| !expected.allows(output.get(**at)))
            {
                let (got, value) = (output.get(at), expected.value);
                let message =
                    format!("on the given inputs, element {at} of {name} is {got:?}, expected {value:?}");
                return Err(Failure { kind: FailureKind::WrongResult, message });
            }
        }
        Ok(if self.sample.known_share() > 0.5 { Verdict::Passed } else { Verdict::Unchecked })
    }
}

/// The wanted draw, then substitutes for where it leaves the range of f32 or a function's domain.
fn draws(shape: Shape, sign: Sign) -> impl Iterator<Item = Draw> {
    let signs = [Some(sign), (sign != Sign::Positive).then_some(Sign::Positive)];
    signs.into_iter().flatten().flat_map(move |sign| SCALES.map(|scale| Draw { shape, sign, scale }))
}

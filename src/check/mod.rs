//! Test inputs, and whether a kernel's outputs on them are right.

mod case;
mod inputs;
mod mutants;
mod sample;
mod scan;

pub use case::Case;

use crate::trial::{Failure, Verdict};
use crate::workload::{Array, Workload};
use inputs::{Distribution, Sign, Trend};

/// Inputs are scaled down by these in turn, while values overflow or underflow.
const SCALES: [f64; 3] = [1.0, 1.0 / 8.0, 1.0 / 64.0];
/// Random inputs seldom put a maximum first or last, or below zero. These do: one rises and is all
/// negative, one falls, and one rises in magnitude too.
const RAMPS: [(Trend, Sign); 3] = [
    (Trend::Shrinking, Sign::Negative),
    (Trend::Shrinking, Sign::Positive),
    (Trend::Growing, Sign::Positive),
];
/// The interpreter's work on the sample of each kind of case.
const RANDOM_STEPS: u64 = 5_000_000;
const BRIEF_STEPS: u64 = 1_000_000;
const RAMP_STEPS: u64 = 300_000;

pub struct Checker {
    workload: Workload,
    cases: Vec<Case>,
}

impl Checker {
    /// Allocates every input, so see first that the workload fits the device.
    pub fn new(workload: &Workload, seed: u64) -> Checker {
        let random = Case::best_of(workload, distributions(Trend::Random, Sign::Mixed), RANDOM_STEPS, seed);
        let mut undetected = if random.is_conclusive() { mutants::mutants(workload) } else { Vec::new() };
        undetected.retain(|mutant| random.detects(mutant) != Some(true));
        let mut cases = vec![random];
        // A case costs a kernel run on every trial, so a ramp is kept only if it may show something new.
        for (trend, sign) in RAMPS {
            if undetected.is_empty() {
                break;
            }
            let ramp = Case::best_of(workload, distributions(trend, sign), RAMP_STEPS, seed);
            let mut is_useful = false;
            undetected.retain(|mutant| {
                let is_detected = ramp.detects(mutant);
                is_useful |= is_detected != Some(false);
                is_detected != Some(true)
            });
            if is_useful && ramp.is_conclusive() {
                cases.push(ramp);
            }
        }
        Checker { workload: workload.clone(), cases }
    }

    /// With one small sample, for a kernel that a full checker also sees.
    pub fn brief(workload: &Workload, seed: u64) -> Checker {
        let case = Case::best_of(workload, distributions(Trend::Random, Sign::Mixed), BRIEF_STEPS, seed);
        Checker { workload: workload.clone(), cases: vec![case] }
    }

    /// Adds a case of integers of any size. A generated kernel wraps round as the interpreter does, but a template need not.
    pub fn with_wide_integers(mut self, seed: u64) -> Checker {
        if inputs::has_plain_integers(&self.workload) {
            let unscaled = distributions(Trend::Wide, Sign::Mixed).take(1);
            let wide = Case::best_of(&self.workload, unscaled, RAMP_STEPS, seed);
            self.cases.extend(wide.is_conclusive().then_some(wide));
        }
        self
    }

    /// Puts first a case of the user's own, with one array for each input and weight.
    pub fn with_inputs(mut self, inputs: Vec<Array>, seed: u64) -> Checker {
        self.cases.insert(0, Case::new(&self.workload, inputs, RANDOM_STEPS, seed));
        self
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

/// The wanted distribution, then substitutes for where it leaves the range of f32 or a function's domain.
fn distributions(trend: Trend, sign: Sign) -> impl Iterator<Item = Distribution> {
    let signs = [Some(sign), (sign != Sign::Positive).then_some(Sign::Positive)];
    signs.into_iter().flatten().flat_map(move |sign| SCALES.map(|scale| Distribution { trend, sign, scale }))
}

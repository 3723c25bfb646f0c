//! One set of inputs, and the judgement of a kernel's outputs on it.

use std::collections::BTreeMap;

use super::inputs::{self, Distribution};
use super::sample::{MOST_STEPS, OutputSample};
use super::scan;
use crate::trial::{Failure, FailureKind, Verdict};
use crate::workload::{Array, ExpectedValue, Interpreter, Tensor, Workload};

/// The work after which no further suspect in an output is examined: a few milliseconds.
const STEPS_ON_SUSPECTS: u64 = 200_000;
/// How many elements of an output are tried for a mutation, the work after which none is started, and the
/// work at which the attempt is given up.
const PROBES: usize = 128;
const USUAL_STEPS_ON_PROBES: u64 = 50_000;
const MOST_STEPS_ON_PROBES: u64 = 2_000_000;
/// A mutation is detected if it changes one element in this many, since a real one may affect only some.
const RAREST_DETECTION: usize = 16;

pub struct Case {
    /// One array for each input and weight, in declaration order.
    pub inputs: Vec<Array>,
    sample: OutputSample,
    /// The outputs of a kernel that passed.
    accepted: Option<Vec<Array>>,
}

impl Case {
    pub(super) fn new(workload: &Workload, inputs: Vec<Array>, steps: u64, seed: u64) -> Case {
        Case { sample: OutputSample::new(workload, &inputs, steps, !seed), inputs, accepted: None }
    }

    /// The first distribution that keeps every sampled value finite and normal, or else the nearest to it.
    pub(super) fn best_of(
        workload: &Workload,
        distributions: impl IntoIterator<Item = Distribution>,
        steps: u64,
        seed: u64,
    ) -> Case {
        let quality = |case: &Case| (case.sample.known_share(), !case.sample.has_underflowed);
        let mut best: Option<Case> = None;
        for distribution in distributions {
            let case = Case::new(workload, inputs::draw(workload, distribution, seed), steps, seed);
            let is_final = quality(&case) == (1.0, true) || case.sample.is_exhausted;
            best = best.filter(|best| quality(best) >= quality(&case)).or(Some(case));
            if is_final {
                break;
            }
        }
        best.expect("there is a distribution")
    }

    /// Whether most of every output has a finite reference.
    pub(super) fn is_conclusive(&self) -> bool {
        self.sample.known_share() > 0.5
    }

    /// Whether a kernel that computed `mutant` would clearly fail. `None` if that is too costly to tell.
    pub(super) fn detects(&self, mutant: &Workload) -> Option<bool> {
        let mut interpreter = Interpreter::new(mutant, &self.inputs).with_step_limit(MOST_STEPS_ON_PROBES);
        for ((id, _), sampled) in mutant.outputs().zip(&self.sample.expected) {
            let last_step = interpreter.steps() + USUAL_STEPS_ON_PROBES;
            let (mut tried, mut changed) = (0, 0);
            for (&at, expected) in sampled.iter().step_by(sampled.len().div_ceil(PROBES)) {
                let got = interpreter.element(id, at);
                tried += 1;
                changed +=
                    usize::from((got.value - expected.value).abs() > got.tolerance + expected.tolerance);
                if interpreter.steps() > last_step {
                    break;
                }
            }
            if changed * RAREST_DETECTION >= tried {
                return Some(true);
            }
        }
        (!interpreter.is_exhausted()).then_some(false)
    }

    pub(super) fn judge(&mut self, workload: &Workload, outputs: &[Array]) -> Result<Verdict, Failure> {
        check_types(workload, outputs)?;
        let mut interpreter = Interpreter::new(workload, &self.inputs).with_step_limit(MOST_STEPS);
        let mut replaces_accepted = self.accepted.is_none();
        for (number, ((id, tensor), output)) in workload.outputs().zip(outputs).enumerate() {
            // An integer may be the poison by right, and a byte often is. One that an accepted output has too was judged then.
            let accepted = self.accepted.as_ref().map(|accepted| &accepted[number]);
            let earlier = accepted.filter(|_| tensor.dtype.is_integer());
            let is_new = |&at: &usize| earlier.is_none_or(|earlier| earlier.get(at) != output.get(at));
            let last_step = interpreter.steps() + STEPS_ON_SUSPECTS;
            for at in scan::poisoned(output).into_iter().filter(is_new) {
                let is_right = |expected: ExpectedValue| {
                    expected.allows(output.get(at)) && (expected.is_known() || tensor.dtype.is_narrow())
                };
                if !tensor.dtype.is_integer() || !is_right(interpreter.element(id, at)) {
                    return Err(wrong(format!("{} was never written", element_name(tensor, at))));
                }
                if interpreter.steps() > last_step {
                    break;
                }
            }
            let sampled = &self.sample.expected[number];
            for (&at, &expected) in sampled {
                check_element(tensor, output, at, expected)?;
            }
            if self.sample.is_exhausted {
                continue;
            }
            // Against itself, an output's suspects are the elements that are not finite.
            let accepted = accepted.unwrap_or(output);
            let last_step = interpreter.steps() + STEPS_ON_SUSPECTS;
            for at in scan::suspects(output, accepted, small_magnitude(sampled)) {
                let expected = sampled.get(&at).copied().unwrap_or_else(|| interpreter.element(id, at));
                check_element(tensor, output, at, expected)?;
                // The earlier kernel was wrong outside the sample. Kept, it would draw every search here.
                replaces_accepted |= !expected.allows(accepted.get(at));
                if interpreter.steps() > last_step {
                    break;
                }
            }
        }
        if replaces_accepted {
            self.accepted = Some(outputs.to_vec());
        }
        Ok(if self.is_conclusive() { Verdict::Passed } else { Verdict::Unchecked })
    }
}

/// The lowest decile of the magnitudes that are not zero. Elements below it are mostly the result
/// of cancellation, so their rounding errors are those of larger ones.
fn small_magnitude(sampled: &BTreeMap<usize, ExpectedValue>) -> f32 {
    let magnitudes = sampled.values().map(|expected| expected.value.abs() as f32);
    let mut magnitudes: Vec<f32> = magnitudes.filter(|magnitude| magnitude.is_normal()).collect();
    match magnitudes.len() {
        0 => f32::MIN_POSITIVE,
        count => *magnitudes.select_nth_unstable_by(count / 10, f32::total_cmp).1,
    }
}

fn check_types(workload: &Workload, outputs: &[Array]) -> Result<(), Failure> {
    let expected: Vec<_> = workload.outputs().map(|(_, tensor)| (tensor.dtype, tensor.elements())).collect();
    let got: Vec<_> = outputs.iter().map(|output| (output.dtype(), output.len() as i64)).collect();
    if got == expected {
        return Ok(());
    }
    Err(wrong(format!("the outputs have types and lengths {got:?}, expected {expected:?}")))
}

fn check_element(tensor: &Tensor, output: &Array, at: usize, expected: ExpectedValue) -> Result<(), Failure> {
    if expected.allows(output.get(at)) {
        return Ok(());
    }
    let [got, value] = [output.get(at), expected.value].map(|number| tensor.dtype.format(number));
    let name = element_name(tensor, at);
    Err(wrong(format!("{name} is {got}, expected {value} with a tolerance of {:.1e}", expected.tolerance)))
}

/// Such as `Y[3, 0]`.
fn element_name(tensor: &Tensor, at: usize) -> String {
    let mut stride = tensor.elements();
    let positions = tensor.shape.iter().map(|extent| {
        stride /= extent;
        (at as i64 / stride % extent).to_string()
    });
    format!("{}[{}]", tensor.name, positions.collect::<Vec<_>>().join(", "))
}

fn wrong(message: String) -> Failure {
    Failure { kind: FailureKind::WrongResult, message }
}

//! Test inputs, and whether a kernel's outputs on them are right.

mod case;
mod inputs;
mod sample;
mod scan;

pub use case::Case;

use crate::record::{Failure, Verdict};
use crate::workload::{Array, Expr, ReduceOp, Workload};
use inputs::{Draw, Shape, Sign};

/// The word that fills every output before a checked run. It is a NaN with an unusual payload both
/// as an f32 and as two f16s, and an i32 that no f32 converts to.
pub const POISON: u32 = 0x7fd5_7fd5;

/// Inputs are scaled down by these in turn, while values overflow or underflow.
const SCALES: [f64; 3] = [1.0, 1.0 / 8.0, 1.0 / 64.0];

pub struct Checker {
    workload: Workload,
    cases: Vec<Case>,
}

impl Checker {
    /// Allocates every input, so see first that the workload fits the device.
    pub fn new(workload: &Workload, seed: u64) -> Checker {
        let case = |shape, sign| Case::best_of(workload, draws(shape, sign), seed);
        let mut cases = vec![case(Shape::Random, Sign::Mixed)];
        if cases[0].is_conclusive() {
            let ramps = ramps(workload).into_iter().map(|(shape, sign)| case(shape, sign));
            cases.extend(ramps.filter(Case::is_conclusive));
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

/// The wanted draw, then substitutes for where it leaves the range of f32 or a function's domain.
fn draws(shape: Shape, sign: Sign) -> impl Iterator<Item = Draw> {
    let signs = [Some(sign), (sign != Sign::Positive).then_some(Sign::Positive)];
    signs.into_iter().flatten().flat_map(move |sign| SCALES.map(|scale| Draw { shape, sign, scale }))
}

/// Random inputs seldom put a maximum first or last, or below zero. These ramps do.
fn ramps(workload: &Workload) -> Vec<(Shape, Sign)> {
    let (mut has_max, mut has_min) = (false, false);
    for definition in workload.tensors.iter().filter_map(|tensor| tensor.definition.as_ref()) {
        definition.body.for_each_node(&mut |node| {
            has_max |= matches!(node, Expr::Reduce(ReduceOp::Max, ..));
            has_min |= matches!(node, Expr::Reduce(ReduceOp::Min, ..));
        });
    }
    match (has_max, has_min) {
        (false, false) => Vec::new(),
        (true, false) => vec![(Shape::Growing, Sign::Negative), (Shape::Shrinking, Sign::Negative)],
        (false, true) => vec![(Shape::Growing, Sign::Positive), (Shape::Shrinking, Sign::Positive)],
        (true, true) => {
            vec![
                (Shape::Growing, Sign::Negative),
                (Shape::Shrinking, Sign::Negative),
                (Shape::Growing, Sign::Positive),
            ]
        }
    }
}

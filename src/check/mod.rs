//! Test inputs, and whether a kernel's outputs on them are right.

use crate::record::{Failure, Verdict};
use crate::workload::{Array, Workload};

/// The word that fills every output before a checked run. It is a NaN with an unusual payload both
/// as an f32 and as two f16s, and an i32 that no f32 converts to.
pub const POISON: u32 = 0x7fd5_7fd5;

pub struct Checker {
    cases: Vec<Case>,
}

pub struct Case {
    /// One array for each input and weight, in declaration order.
    pub inputs: Vec<Array>,
}

impl Checker {
    pub fn new(_workload: &Workload, _seed: u64) -> Checker {
        todo!()
    }

    /// A kernel is right if it passes them all. There is at least one, and the first suits timing.
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// Judges a kernel's outputs, in declaration order, on the inputs of the case with this number.
    pub fn judge(&mut self, _case: usize, _outputs: &[Array]) -> Result<Verdict, Failure> {
        todo!()
    }
}

//! How far an element of a whole program's output may be from the one that is wanted.

use half::f16;

use crate::tuning::Port;
use crate::workload::{Array, DType};

/// The narrowest floats that a program computes with.
#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    /// It has none.
    Exact,
    Single,
    Half,
}

/// That of one output.
pub struct Tolerance {
    share: f64,
    least: f64,
}

impl Precision {
    pub fn of(dtypes: impl Iterator<Item = DType>) -> Precision {
        dtypes.fold(Precision::Exact, |precision, dtype| match (precision, dtype) {
            (_, DType::F16) => Precision::Half,
            (Precision::Exact, DType::F32) => Precision::Single,
            _ => precision,
        })
    }
}

impl Tolerance {
    pub fn new(port: Port, wanted: &Array, precision: Precision) -> Tolerance {
        if !port.is_float() {
            return Tolerance { share: 0.0, least: 0.0 };
        }
        let share = if precision == Precision::Half { 1e-2 } else { 1e-3 };
        // A GPU may flush what is smaller to zero.
        let tiny = if port.dtype == DType::F16 { f16::MIN_POSITIVE.into() } else { f32::MIN_POSITIVE.into() };
        Tolerance { share, least: (share * scale(wanted)).max(tiny) }
    }

    pub fn around(&self, wanted: f64) -> f64 {
        if wanted.is_finite() { self.least.max(self.share * wanted.abs()) } else { 0.0 }
    }

    pub fn allows(&self, got: f64, wanted: f64) -> bool {
        got == wanted || (got - wanted).abs() <= self.around(wanted) || (got.is_nan() && wanted.is_nan())
    }
}

/// The ninth decile of the magnitudes that differ in their first eight bits. A mask's value counts once
/// however much it covers, so neither it nor an outlier widens the tolerance of the rest.
fn scale(values: &Array) -> f64 {
    let mut is_present = vec![false; 1 << 15];
    for value in (0..values.len()).map(|at| values.get(at) as f32).filter(|value| value.is_normal()) {
        is_present[(value.abs().to_bits() >> 16) as usize] = true;
    }
    let magnitudes = Vec::from_iter((0..1u32 << 15).filter(|&bits| is_present[bits as usize]));
    let decile = magnitudes.get(magnitudes.len().saturating_sub(1) * 9 / 10);
    decile.map_or(0.0, |bits| f32::from_bits(bits << 16).into())
}

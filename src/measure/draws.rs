//! Inputs for a whole network, where the user gives none.

use rand::{RngExt, SeedableRng};

use crate::space::Rng;
use crate::subject::Port;
use crate::workload::{Array, Range};

/// One index in this many counts from the end.
const NEGATIVE_PERIOD: usize = 8;

/// Kinds of random input, from the most demanding to the one that most models are defined on.
#[derive(Clone, Copy, PartialEq)]
pub enum Draw {
    Varied,
    /// Floats suit a logarithm or a root.
    Positive,
    /// Integers suit a divisor too.
    Plain,
}

impl Draw {
    pub const ALL: [Draw; 3] = [Draw::Varied, Draw::Positive, Draw::Plain];

    /// `at` tells the inputs of one network apart.
    pub fn array(self, port: Port, seed: u64, at: usize) -> Array {
        let (rng, all) = (&mut Rng::seed_from_u64(seed ^ at as u64), 0..port.elements());
        let values: Box<dyn Iterator<Item = f64>> = match port.indexes {
            _ if !port.dtype.is_integer() => {
                // The first has unit variance.
                let range = if self == Draw::Varied { -1.732..1.732 } else { 0.25..1.0 };
                Box::new(all.map(move |_| rng.random_range(range.clone())))
            }
            Some(extent) => {
                let Range { min, max } = port.dtype.range();
                let (extent, wraps) = (extent.clamp(1, max + 1), self == Draw::Varied && min < 0);
                let index = move |at: usize| {
                    let index = rng.random_range(0..extent);
                    if wraps && at % NEGATIVE_PERIOD == NEGATIVE_PERIOD - 1 { index - extent } else { index }
                };
                Box::new(all.map(index).map(|index| index as f64))
            }
            None if self == Draw::Plain => Box::new(all.map(|_| 1.0)),
            None if port.dtype.is_narrow() => {
                let Range { min, max } = port.dtype.range();
                Box::new(all.map(move |_| rng.random_range(min..=max) as f64))
            }
            // A model's bool is held as any other integer is, so only a mask's values are sure to be valid.
            None => {
                let length = port.shape.last().copied().unwrap_or(1);
                let rows = all.step_by(length as usize).flat_map(move |_| {
                    let kept = rng.random_range(length / 2..length).max(1);
                    (0..length).map(move |position| f64::from(position < kept))
                });
                Box::new(rows)
            }
        };
        Array::from_values(port.dtype, values)
    }
}

//! What both kinds of prefetching share.

use crate::lower::nest::{KernelArray, Statement};
use crate::schedule::{Capabilities, ceil_div};
use crate::workload::{Index, TensorId, Var};

/// A smaller array is not worth the instructions.
const MIN_BYTES: u64 = 64 << 10;

pub struct Prefetcher<'a> {
    pub arrays: &'a [KernelArray],
    /// The copies of weights.
    pub packed: Vec<TensorId>,
    pub capabilities: &'a Capabilities,
}

impl Prefetcher<'_> {
    pub fn is_large(&self, array: TensorId) -> bool {
        self.arrays[array.0].bytes() >= MIN_BYTES
    }

    pub fn bytes(&self, array: TensorId, elements: i64) -> i64 {
        self.arrays[array.0].dtype.bytes_of(elements) as i64
    }

    /// Asks for `length` elements from `first` on.
    pub fn fetch(&self, array: TensorId, first: &Index, length: i64, cache: u8) -> Vec<Statement> {
        let line = self.capabilities.cache_line_bytes * 8 / self.arrays[array.0].dtype.bits();
        let prefetch = |at| Statement::Prefetch { array, address: first.clone() + at * line, cache };
        (0..ceil_div(length, line)).map(prefetch).collect()
    }
}

/// The number of the innermost loop's iteration, counted over all of the loops.
pub fn iteration<'a>(loops: impl IntoIterator<Item = &'a Var>) -> Index {
    loops.into_iter().fold(Index::default(), |number, &var| number * var.extent + var)
}

//! Has a CPU ask for memory while it is busy with arithmetic, where its own prefetcher would not.

mod rows;
mod weights;

use super::nest::{Array, Nests, Statement};
use crate::hardware::Cpu;
use crate::schedule::ceil_div;
use crate::workload::{Index, TensorId, Var};

/// A smaller array is not worth the instructions.
const LEAST_BYTES: u64 = 64 << 10;

pub fn prefetch(nests: &mut Nests, cpu: &Cpu) {
    let Nests { arrays, prepare, run, .. } = nests;
    let packed = prepare.iter().map(|nest| nest.output).collect();
    let prefetcher = Prefetcher { arrays, packed, cpu };
    for nest in run {
        prefetcher.fetch_weights(&mut nest.body, &nest.workgroups);
        prefetcher.fetch_rows(&mut nest.body, &nest.workgroups);
    }
}

struct Prefetcher<'a> {
    arrays: &'a [Array],
    /// The copies of weights.
    packed: Vec<TensorId>,
    cpu: &'a Cpu,
}

impl Prefetcher<'_> {
    fn is_large(&self, array: TensorId) -> bool {
        self.arrays[array.0].bytes() >= LEAST_BYTES
    }

    fn element_bytes(&self, array: TensorId) -> i64 {
        self.arrays[array.0].dtype.bytes() as i64
    }

    /// Asks for `length` elements from `first` on.
    fn fetch(&self, array: TensorId, first: &Index, length: i64, cache: u8) -> Vec<Statement> {
        let line = i64::from(self.cpu.cache_line_bytes) / self.element_bytes(array);
        let prefetch = |at| Statement::Prefetch { array, address: first.clone() + at * line, cache };
        (0..ceil_div(length, line)).map(prefetch).collect()
    }
}

/// The number of the innermost loop's iteration, counted over all of the loops.
fn iteration<'a>(loops: impl IntoIterator<Item = &'a Var>) -> Index {
    loops.into_iter().fold(Index::default(), |number, &var| number * var.extent + var)
}

//! The state of the count of one kernel.

use rustc_hash::FxHashMap;

use crate::cost::counts::KernelCounts;
use crate::lower::level::Level;
use crate::lower::nest::{KernelArray, Nest};
use crate::lower::proof::Trips;
use crate::schedule::{Capabilities, CoreModel};
use crate::workload::{Index, TensorId, Var};

/// The code that loads an element, beside that of an addition. Storing one takes half as much.
pub const ACCESS_CODE: f64 = 8.0;

/// What a value depends on: unrolled variables by their position, and loops.
#[derive(Clone, Copy, Default)]
pub struct Dependence {
    pub unrolled: u64,
    pub depth: usize,
}

impl Dependence {
    pub fn with(self, other: Dependence) -> Dependence {
        Dependence { unrolled: self.unrolled | other.unrolled, depth: self.depth.max(other.depth) }
    }

    pub fn of(var: Var) -> Dependence {
        let unrolled = if Level::of(var) == Level::Unrolled { 1 << Level::number(var).min(63) } else { 0 };
        Dependence { unrolled, depth: Level::depth(var) }
    }

    pub fn of_index(index: &Index) -> Dependence {
        let mut varies = Dependence::default();
        index.for_each_var(&mut |var| varies = varies.with(Dependence::of(var)));
        varies
    }
}

/// A statement's accesses to one array whose addresses differ by constants.
pub struct AccessGroup {
    pub array: TensorId,
    pub base: Index,
    pub offsets: Vec<i64>,
    pub guarded: bool,
    /// Some of its lanes may be out of range.
    pub may_overrun: bool,
    /// The elements that move at once where the lanes are far apart.
    pub run: i64,
    /// The narrow integers that one load gives to each lane.
    pub word: i64,
}

pub struct Counter<'a> {
    pub counts: KernelCounts,
    pub nest: &'a Nest,
    pub arrays: &'a [KernelArray],
    /// The digits of each invocation of the first warp.
    pub warp: Vec<Vec<i64>>,
    /// How often the kernel's body runs, then that of each open loop.
    pub trips: Vec<f64>,
    /// The depth at which each register tile's values are known.
    pub depths: FxHashMap<TensorId, usize>,
    pub capabilities: &'a Capabilities,
    /// `None` where accesses are counted by the warp.
    pub core: Option<CoreModel>,
    /// The digits of the workgroup's number and the open loops, with their extents at a typical length.
    pub workgroups: Vec<Var>,
    pub loops: Vec<Var>,
    /// The open loops as they are.
    pub proven: Vec<Trips>,
    /// The statement's variables. Where registers are vectors, the one along them counts whole vectors.
    pub block: Vec<Var>,
    pub vector: Option<Var>,
    /// If the statement's products are dot products, the variable that each runs along.
    pub dot: Option<Var>,
    pub misses: FxHashMap<TensorId, Misses>,
    /// The packed weights that nothing prefetches.
    pub unprefetched: Vec<TensorId>,
    pub groups: Vec<AccessGroup>,
    /// The statement's values that are kept in registers through its loop.
    pub hoisted: f64,
    /// The values that have been loaded for a loop's next trip.
    pub prefetched: f64,
}

/// The misses of one array at each level of cache, in the statement that has the most.
#[derive(Default)]
pub struct Misses {
    pub lines: [f64; 3],
    pub runs: [f64; 3],
}

impl AccessGroup {
    pub fn distinct_offsets(&self) -> Vec<i64> {
        let mut offsets = self.offsets.clone();
        offsets.sort_unstable();
        offsets.dedup();
        offsets
    }
}

impl Counter<'_> {
    /// The number of open loops.
    pub fn depth(&self) -> usize {
        self.loops.len()
    }

    /// How often the innermost open loop's body runs.
    pub fn trips(&self) -> f64 {
        self.trips[self.depth()]
    }

    /// The copies of an operation that unrolling leaves.
    pub fn copies(&self, varies: Dependence) -> f64 {
        let used = self.block.iter().enumerate().filter(|(at, _)| varies.unrolled >> (*at).min(63) & 1 == 1);
        used.map(|(_, var)| var.extent as f64).product()
    }

    /// How often an operation runs. Adds its copies to the code.
    pub fn operations(&mut self, varies: Dependence, code: f64) -> f64 {
        let copies = self.copies(varies);
        self.counts.code += copies * code;
        copies * self.trips[varies.depth.min(self.depth())]
    }
}

//! Rules that derive a workload's schedules from its index expressions.

mod decisions;
mod graph;
mod leaf;
mod lift;
mod moves;
mod rules;
mod starts;

pub use decisions::Decisions;
pub use graph::{Formula, Graph, Reduction, Stage};
pub use leaf::Leaf;

use crate::workload::{Index, Var};

/// How each stage of a [`Graph`] is computed and read, in the order of its stages.
pub type Schedule = Vec<StageSchedule>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StageSchedule {
    /// Kept whole in a buffer. Otherwise each consumer computes the tile that it needs.
    pub root: bool,
    pub staging: Staging,
    pub layout: Layout,
    /// Its buffer is read a vector at a time.
    pub vector_loads: bool,
    /// Of the kernel that computes the stage, or that computes its parts if it is split.
    pub tiling: Option<Tiling>,
    pub reduction: Option<ReductionTiling>,
}

/// Who fetches, or computes, elements that several invocations need.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Staging {
    /// Each of them.
    #[default]
    None,
    /// The workgroup, once, into workgroup memory.
    Workgroup,
    /// Four neighbours in a subgroup each take a quarter, and pass it round with no barrier.
    Quad,
}

impl Staging {
    pub const ALL: [Staging; 3] = [Staging::None, Staging::Workgroup, Staging::Quad];
}

/// How an input or a weight is arranged before kernels read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    RowMajor,
    /// Surrounded by what `??` gives, in aligned rows, so that reads need no guard.
    Padded,
    /// In register tiles, with all that one invocation reads contiguous.
    Panels,
    /// In register tiles, with those of neighbouring invocations side by side.
    Interleaved,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tiling {
    pub tiles: Vec<Tile>,
    /// An invocation's elements alternate with its neighbours', instead of forming a block.
    pub strided: bool,
    /// Further invocations, which compute the same elements and share out their reductions.
    pub sharers: i64,
    /// Shared reductions are combined by subgroup shuffles, as far as those reach.
    pub subgroups: bool,
}

/// The levels of one spatial axis, inside out. Workgroups cover the rest.
#[derive(Clone, Debug, PartialEq)]
pub struct Tile {
    pub axis: LoopAxis,
    pub registers: i64,
    pub invocations: i64,
    /// At most this many tiles, one after another, in each workgroup.
    pub serial: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReductionTiling {
    /// The longest axis: the one that is shared out, split and staged.
    pub main: Unrolled,
    /// Their unrolling divides their extent.
    pub others: Vec<Unrolled>,
    /// Unrolled steps of the main axis that one tile in workgroup memory serves, if it reads any.
    pub depth: Option<i64>,
    /// Parts of the main axis that separate workgroups reduce.
    pub split: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unrolled {
    pub axis: LoopAxis,
    pub unroll: i64,
}

/// One axis of a stage, or several adjacent ones merged.
#[derive(Clone, Debug, PartialEq)]
pub struct LoopAxis(pub Vec<Var>);

impl LoopAxis {
    pub fn extent(&self) -> i64 {
        self.0.iter().map(|var| var.extent).product()
    }

    /// The value of each variable at a position. Past the end, the first one runs over.
    pub fn unravel(&self, mut position: Index) -> Vec<(Var, Index)> {
        let mut values = Vec::with_capacity(self.0.len());
        if let Some((first, rest)) = self.0.split_first() {
            for var in rest.iter().rev() {
                let (quotient, remainder) = position.div_mod(var.extent);
                values.push((*var, remainder));
                position = quotient;
            }
            values.push((*first, position));
        }
        values
    }
}

impl Tiling {
    /// For kernels too light to be worth tuning: all axes as one, in workgroups that any device has.
    pub fn plain(axes: &[Var], registers: i64) -> Tiling {
        let axis = LoopAxis(axes.to_vec());
        let invocations = ceil_div(axis.extent(), registers).min(64);
        let tiles = vec![Tile { axis, registers, invocations, serial: 1 }];
        Tiling { tiles, strided: false, sharers: 1, subgroups: false }
    }
}

/// Rounds up. Both are positive.
pub fn ceil_div(a: i64, b: i64) -> i64 {
    (a + b - 1) / b
}

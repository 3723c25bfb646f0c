//! A schedule: where each stage is computed, how its loops are tiled, and how its buffer is read.

use crate::workload::{Bounds, DType, Index, Var};

/// How each stage of a pipeline is computed and read, in the order of its stages.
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
    /// The register tiles in which it is computed into a box of scratch memory. Those of a local stage are in the order of their loops.
    pub fill: Option<Tiling>,
    pub reduction: Option<ReductionTiling>,
}

/// How elements that are needed more than once are fetched, or computed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Staging {
    /// Wherever they are needed.
    #[default]
    None,
    /// Once by each workgroup, into shared memory.
    Workgroup,
    /// Four neighbours in a subgroup each take a quarter, and pass it round with no barrier.
    Quad,
    /// Once by each task, into scratch memory: the bounding box of all that it reads, with any padding in place.
    Box,
    /// Once by each task, into scratch memory in the order in which its loops read them. This is a GEMM's packing and a
    /// convolution's im2col alike.
    Panels,
}

/// How an input or a weight is arranged before kernels read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    #[default]
    RowMajor,
    /// Surrounded by what `??` gives, in aligned rows, so that reads need no guard.
    Padded,
    /// In register tiles, with all that one invocation or task reads contiguous.
    Panels,
    /// In register tiles, with those of neighbouring invocations side by side.
    Interleaved,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tiling {
    /// In the order of their loops, outermost first.
    pub tiles: Vec<Tile>,
    /// An invocation's elements alternate with its neighbours', instead of forming a block.
    pub strided: bool,
    /// Further invocations, which compute the same elements and share out their reductions.
    pub sharers: i64,
    /// Shared reductions are combined by subgroup shuffles, as far as those reach.
    pub subgroups: bool,
    /// A loop loads its next staged tiles while it computes from the present ones.
    pub prefetch: bool,
}

/// The levels of tiling of one spatial axis, from the inside out. Workgroups cover the rest. A tile need not divide
/// its axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Tile {
    pub axis: LoopAxis,
    /// The elements of the register tile.
    pub registers: i64,
    /// Vectors run along this axis, and `registers` is a multiple of their lanes.
    pub vector: bool,
    /// Tiles start at multiples of this: see `Stage::periods`.
    pub period: i64,
    pub invocations: i64,
    /// At most this many tiles, one after another, in each workgroup. On a CPU they make the cache tile.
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
    /// Parts of the main axis that separate workgroups reduce. There is no other blocking along a reduction, since
    /// hand-written matmuls up to 1024³ were no faster for it.
    pub split: i64,
    /// If its products are dot products, the types in which those take the two factors.
    pub dot: Option<[DType; 2]>,
    /// The steps of the main axis whose elements are loaded together, as one word.
    pub word: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unrolled {
    pub axis: LoopAxis,
    pub unroll: i64,
}

/// One axis of a stage, or several adjacent ones merged.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LoopAxis(pub Vec<Var>);

impl Layout {
    pub fn name(self) -> &'static str {
        match self {
            Layout::RowMajor => "row-major",
            Layout::Padded => "padded",
            Layout::Panels => "panels",
            Layout::Interleaved => "interleaved",
        }
    }
}

impl LoopAxis {
    pub fn extent(&self) -> i64 {
        self.0.iter().map(|var| var.extent).product()
    }

    /// Its extent in a run. Only its first variable may have a ranged bound.
    pub fn length(&self, bounds: &Bounds) -> Index {
        assert!(
            !self.0.iter().skip(1).any(|&var| bounds.is_ranged(var)),
            "a ranged axis is merged into another"
        );
        self.0.first().map_or(1.into(), |&first| bounds.of(first) * (self.extent() / first.extent))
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

impl Tile {
    /// One element at a time, each in a workgroup of its own.
    pub fn single(vars: &[Var]) -> Tile {
        let axis = LoopAxis(vars.to_vec());
        Tile { axis, registers: 1, vector: false, period: 1, invocations: 1, serial: 1 }
    }
}

impl Tiling {
    pub fn of(tiles: Vec<Tile>) -> Tiling {
        Tiling { tiles, strided: false, sharers: 1, subgroups: false, prefetch: false }
    }
}

//! What is known to work on each kind of machine: the tile sizes to offer, random points that are likely to be valid,
//! and the starting points from which the default schedule is found.

mod cpu;
mod fusion;
mod gpu;

use std::collections::BTreeSet;

use super::capabilities::{Capabilities, Heuristics};
use super::decisions::{Decisions, StageDecisions};
use super::tiling::Tiling;
use crate::space::{Point, Rng};
use crate::workload::{Bounds, Var};

type Sizes = BTreeSet<i64>;

pub(super) struct HeuristicSet {
    /// For an axis of this extent, the values of `registers` and of `serial`.
    pub levels: fn(i64, &Capabilities) -> (Sizes, Sizes),
    /// For a reduction's main axis of this extent, the values of `unroll`.
    pub unrolls: fn(i64, &Capabilities) -> Sizes,
    /// Gives a stage random tile sizes.
    pub draw_tiles: fn(&Decisions, &StageDecisions, &mut Point, &mut Rng),
    starting_points: fn(&Decisions) -> Vec<Point>,
    plain_tiling: fn(&[Var], &Bounds, bool, &Capabilities) -> Tiling,
}

pub(super) fn of(capabilities: &Capabilities) -> HeuristicSet {
    match capabilities.heuristics {
        Heuristics::CacheTiles => HeuristicSet {
            levels: cpu::levels,
            unrolls: cpu::unrolls,
            draw_tiles: Decisions::draw_cpu_tiles,
            starting_points: Decisions::cpu_starting_points,
            plain_tiling: cpu::plain_tiling,
        },
        Heuristics::Workgroups => HeuristicSet {
            levels: gpu::levels,
            unrolls: gpu::unrolls,
            draw_tiles: Decisions::draw_gpu_tiles,
            starting_points: Decisions::gpu_starting_points,
            plain_tiling: gpu::plain_tiling,
        },
    }
}

/// A tiling for kernels too light to be worth tuning. `vector` asks that each invocation compute a whole vector.
pub fn plain_tiling(axes: &[Var], bounds: &Bounds, vector: bool, capabilities: &Capabilities) -> Tiling {
    (of(capabilities).plain_tiling)(axes, bounds, vector, capabilities)
}

impl Decisions {
    /// Turns on a reduction's dot products if it can have them, and gives the steps that one word then holds.
    fn preset_dot(&self, ids: &StageDecisions, point: &mut Point) -> i64 {
        let dot = ids.reduction.as_ref().and_then(|own| own.dot.id);
        self.choose(point, dot, 1);
        if dot.is_some() { self.capabilities.dot.terms() } else { ids.word }
    }

    /// Sensible schedules of a few kinds. They are not canonical: the inactive decisions have sensible values too.
    pub fn starting_points(&self) -> Vec<Point> {
        let mut points = (of(&self.capabilities).starting_points)(self);
        points.dedup();
        points
    }
}

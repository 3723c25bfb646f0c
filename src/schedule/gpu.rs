//! The values that suit a GPU: of its tile levels, of random points, and of starts.

use std::collections::BTreeSet;

use rand::RngExt;

use super::Decisions;
use super::decisions::{Knob, StageKnobs, TileKnobs};
use super::moves::power_of_two_between;
use super::rules::{powers_of_two, tile_sizes};
use super::starts::Fusion;
use crate::hardware::{Target, VECTOR};
use crate::space::{Point, Rng};

const MAX_REGISTERS: i64 = 32;
const MAX_SERIAL: i64 = 32;
/// Of a workgroup in which each has a row.
const SUBGROUPS: i64 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// A register tile an invocation.
    Tiled,
    /// The same, from workgroup memory.
    Staged,
    /// Each invocation walks a whole row.
    Rows,
    /// A workgroup walks a row together, and shares its reductions.
    SharedRows,
    /// A subgroup holds a row in its registers, and reduces it with no barrier.
    SubgroupRows,
    /// Invocations do nothing but share reductions.
    Shared,
    /// Each reduction is spread as widely as it can be, for those too long for anything else.
    Spread { unroll: i64 },
    /// One element an invocation, which fits wherever anything does.
    Scalar,
}

/// The sizes of an axis's register tile, and the counts of its serial tiles.
pub fn levels(extent: i64) -> (BTreeSet<i64>, BTreeSet<i64>) {
    let between_powers = [3, 6, 12, 24].into_iter().filter(|&size| size < extent);
    let registers = tile_sizes(extent, MAX_REGISTERS).chain(between_powers).collect();
    (registers, powers_of_two(MAX_SERIAL.min(extent)).chain([extent]).collect())
}

impl Decisions {
    pub(super) fn max_invocations(&self) -> i64 {
        match self.target {
            Target::WebGpu(gpu) | Target::Cuda(gpu) => gpu.limits.invocations().into(),
            Target::Cpu(_) | Target::Recording => 1,
        }
    }

    /// The invocations of a subgroup, or a vector's worth where there are none.
    fn lanes(&self) -> i64 {
        match self.target {
            Target::WebGpu(gpu) | Target::Cuda(gpu) => gpu.subgroup_size.map_or(VECTOR, i64::from),
            Target::Cpu(_) | Target::Recording => 1,
        }
    }

    /// Independent draws would nearly always overflow the workgroup or the registers, so the
    /// totals are drawn, then shared among the axes.
    pub(super) fn draw_gpu_tiles(&self, knobs: &StageKnobs, point: &mut Point, rng: &mut Rng) {
        let invocations = power_of_two_between(rng, 4, self.max_invocations());
        let registers = power_of_two_between(rng, 1, 256);
        let sharers = if rng.random_bool(0.25) { power_of_two_between(rng, 1, invocations) } else { 1 };
        let sharers = self.set_at_most(point, knobs.sharers, sharers);
        for tiles in [&knobs.tiles.separate, &knobs.tiles.merged] {
            let level = |knob: fn(&TileKnobs) -> Knob| tiles.iter().map(knob).collect();
            self.share(point, level(|tile| tile.invocations), invocations / sharers, rng);
            self.share(point, level(|tile| tile.registers), registers, rng);
            for axis in tiles.iter().filter_map(|tile| tile.serial) {
                match rng.random_range(0..6u32) {
                    0 => {}
                    1 => point.0[axis] = self.axes[axis].values.len() as u16 - 1,
                    _ => point.0[axis] = 0,
                }
            }
        }
        if let Some(reduction) = &knobs.reduction {
            let unroll = power_of_two_between(rng, 1, (1024 / registers).min(64));
            for axes in [&reduction.unrolls.separate, &reduction.unrolls.merged] {
                self.share(point, axes.iter().map(|(_, knob)| *knob).collect(), unroll, rng);
            }
            if rng.random_bool(0.8) {
                self.set_at_most(point, reduction.split, 1);
            }
        }
    }

    pub(super) fn gpu_starts(&self) -> Vec<Point> {
        let styles =
            [Style::Tiled, Style::Staged, Style::Rows, Style::SharedRows, Style::SubgroupRows, Style::Shared];
        let fused =
            [Fusion::Cheap, Fusion::All].into_iter().flat_map(|fusion| styles.map(|style| (fusion, style)));
        let safe = [Style::Spread { unroll: i64::MAX }, Style::Spread { unroll: 1 }, Style::Scalar];
        let safe = safe.map(|style| [(Fusion::Cheap, style), (Fusion::None, style)]);
        let start = |(fusion, style)| {
            let tile = |knobs: &_, merged, point: &mut _| self.start_gpu_tiles(knobs, style, merged, point);
            self.start(fusion, tile, |knobs, root, point| {
                let mut set = |knob: Knob, on: bool| self.choose(point, knob, on.into());
                set(knobs.staging, style == Style::Staged && root);
                set(knobs.vector_loads, style != Style::Scalar);
                set(knobs.strided, !self.software);
                set(knobs.subgroups, style == Style::SubgroupRows);
                self.start_gpu_reduction(knobs, style, point);
            })
        };
        fused.chain(safe.concat()).flat_map(start).collect()
    }

    fn start_gpu_tiles(&self, knobs: &StageKnobs, style: Style, merged: bool, point: &mut Point) {
        let mut invocations = self.max_invocations().min(if self.software { 16 } else { 64 });
        let spread = matches!(style, Style::Spread { .. });
        let lanes = self.lanes();
        if spread {
            invocations = self.max_invocations();
        } else if style == Style::SubgroupRows {
            invocations = self.max_invocations().min(lanes * SUBGROUPS);
        }
        if style == Style::Shared || spread && knobs.reduction.is_some() {
            self.set_at_most(point, knobs.sharers, invocations);
            invocations = 1;
        }
        let (tiles, mut left) = (knobs.tiles.variant(merged), invocations);
        for (from_last, tile) in tiles.iter().rev().enumerate() {
            // Registers, invocations and serial tiles, at most.
            let limits = match (style, from_last) {
                (Style::Tiled | Style::Staged, 0) if tiles.len() > 1 => (VECTOR, 8, 1),
                (Style::Tiled | Style::Staged, 0 | 1) => (VECTOR, left, 1),
                (Style::Rows, 0) => (VECTOR, 1, i64::MAX),
                (Style::SharedRows, 0) => (VECTOR, left, i64::MAX),
                (Style::SubgroupRows, 0) => {
                    (super::ceil_div(tile.axis.extent(), lanes).max(VECTOR), lanes, i64::MAX)
                }
                _ => (1, left, 1),
            };
            let registers = self.set_at_most(point, tile.registers, limits.0);
            let useful = super::ceil_div(tile.axis.extent(), registers);
            left /= self.set_at_most(point, tile.invocations, limits.1.min(left).min(useful));
            self.set_at_most(point, tile.serial, limits.2);
        }
    }

    fn start_gpu_reduction(&self, knobs: &StageKnobs, style: Style, point: &mut Point) {
        let spread = matches!(style, Style::Spread { .. });
        if let Some(reduction) = knobs.reduction.as_ref().filter(|_| style != Style::Scalar) {
            let most = if let Style::Spread { unroll } = style { unroll } else { VECTOR };
            for (_, unroll) in reduction.unrolls.separate.iter().take(1).chain(&reduction.unrolls.merged) {
                self.set_at_most(point, *unroll, most);
            }
            self.set_at_most(point, reduction.depth, 4);
            self.set_at_most(point, reduction.split, if spread { i64::MAX } else { 1 });
            self.choose(point, reduction.unrolls.merge, spread.into());
        }
    }
}

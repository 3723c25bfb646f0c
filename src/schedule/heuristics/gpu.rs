//! Heuristics for workgroups of many invocations, as a GPU wants them.

use std::collections::BTreeSet;

use rand::RngExt;

use super::fusion::Fusion;
use crate::hardware::VECTOR;
use crate::schedule::capabilities::Capabilities;
use crate::schedule::decisions::{DecisionId, Decisions, StageDecisions, TileDecisions};
use crate::schedule::sizes::{MAX_UNROLL, ceil_div, power_of_two_between, powers_of_two, tile_sizes};
use crate::schedule::tiling::{Tile, Tiling};
use crate::space::{Point, Rng};
use crate::workload::{Bounds, Var};

const MAX_REGISTERS: i64 = 32;
const MAX_SERIAL: i64 = 32;
/// The subgroups of a workgroup in which each subgroup has a row.
const SUBGROUPS: i64 = 4;

/// The kinds of starting point.
#[derive(Clone, Copy, PartialEq)]
enum Preset {
    /// Each invocation computes a register tile.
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
    /// Each invocation computes one element, which fits wherever anything does.
    Scalar,
}

/// The sizes of an axis's register tile, and the counts of its serial tiles.
pub fn levels(extent: i64, _: &Capabilities) -> (BTreeSet<i64>, BTreeSet<i64>) {
    let between_powers = [3, 6, 12, 24].into_iter().filter(|&size| size < extent);
    let registers = tile_sizes(extent, MAX_REGISTERS).chain(between_powers).collect();
    (registers, powers_of_two(MAX_SERIAL.min(extent)).chain([extent]).collect())
}

pub fn unrolls(extent: i64, _: &Capabilities) -> BTreeSet<i64> {
    tile_sizes(extent, MAX_UNROLL.min(extent)).collect()
}

/// All axes as one, in workgroups that any device has.
pub fn plain_tiling(axes: &[Var], bounds: &Bounds, vector: bool, _: &Capabilities) -> Tiling {
    let mut tiles = Vec::from_iter(axes.chunk_by(|_, &next| !bounds.is_ranged(next)).map(Tile::single));
    let (last, mut spare) = (tiles.pop().unwrap_or_else(|| Tile::single(&[])), 64);
    tiles.push(Tile { registers: if vector { VECTOR } else { 1 }, vector, ..last });
    for tile in tiles.iter_mut().rev() {
        tile.invocations = ceil_div(tile.axis.extent(), tile.registers).min(spare);
        spare /= tile.invocations;
    }
    Tiling::of(tiles)
}

impl Decisions {
    /// Independent draws would nearly always overflow the workgroup or the registers, so the
    /// totals are drawn, then shared among the axes.
    pub(super) fn draw_gpu_tiles(&self, ids: &StageDecisions, point: &mut Point, rng: &mut Rng) {
        let invocations = power_of_two_between(rng, 4, self.capabilities.max_invocations);
        let registers = power_of_two_between(rng, 1, 256);
        let sharers = if rng.random_bool(0.25) { power_of_two_between(rng, 1, invocations) } else { 1 };
        let sharers = self.set_at_most(point, ids.sharers, sharers);
        for tiles in [&ids.tiles.separate, &ids.tiles.merged] {
            let level = |id: fn(&TileDecisions) -> DecisionId| tiles.iter().map(id).collect();
            self.set_factors(point, level(|tile| tile.invocations), invocations / sharers, rng);
            self.set_factors(point, level(|tile| tile.registers), registers, rng);
            for id in tiles.iter().filter_map(|tile| tile.serial) {
                match rng.random_range(0..6u32) {
                    0 => {}
                    1 => point.0[id] = self.last_position(id),
                    _ => point.0[id] = 0,
                }
            }
        }
        if let Some(reduction) = &ids.reduction {
            let unroll = power_of_two_between(rng, 1, (1024 / registers).min(64));
            for axes in [&reduction.unrolls.separate, &reduction.unrolls.merged] {
                self.set_factors(point, axes.iter().map(|(_, id)| *id).collect(), unroll, rng);
            }
            if rng.random_bool(0.8) {
                self.set_at_most(point, reduction.split, 1);
            }
        }
    }

    pub(super) fn gpu_starting_points(&self) -> Vec<Point> {
        use Preset::*;
        let presets = [Tiled, Staged, Rows, SharedRows, SubgroupRows, Shared];
        let fused = [Fusion::Cheap, Fusion::All]
            .into_iter()
            .flat_map(|fusion| presets.map(|preset| (fusion, preset)));
        let safe = [Spread { unroll: i64::MAX }, Spread { unroll: 1 }, Scalar];
        let safe = safe.map(|preset| [(Fusion::Cheap, preset), (Fusion::None, preset)]);
        let start = |(fusion, preset)| {
            let tile = |ids: &_, merged, point: &mut _| self.preset_gpu_tiles(ids, preset, merged, point);
            self.starting_pair(fusion, tile, |ids, root, point| {
                let mut set = |id: DecisionId, on: bool| self.choose(point, id, on.into());
                set(ids.staging.id, preset == Staged && root);
                set(ids.vector_loads, preset != Scalar);
                set(ids.strided, self.capabilities.coalesces_accesses);
                set(ids.prefetch, self.capabilities.coalesces_accesses);
                set(ids.subgroups, preset == SubgroupRows);
                self.preset_gpu_reduction(ids, preset, point);
            })
        };
        fused.chain(safe.concat()).flat_map(start).collect()
    }

    fn preset_gpu_tiles(&self, ids: &StageDecisions, preset: Preset, merged: bool, point: &mut Point) {
        let Capabilities { max_invocations, preferred_invocations, subgroup_size, .. } = self.capabilities;
        let (spread, lanes) = (matches!(preset, Preset::Spread { .. }), subgroup_size.unwrap_or(VECTOR));
        let mut invocations = match preset {
            Preset::Spread { .. } => max_invocations,
            Preset::SubgroupRows => max_invocations.min(lanes * SUBGROUPS),
            _ => max_invocations.min(preferred_invocations),
        };
        if preset == Preset::Shared || spread && ids.reduction.is_some() {
            self.set_at_most(point, ids.sharers, invocations);
            invocations = 1;
        }
        let (tiles, mut left) = (ids.tiles.variant(merged), invocations);
        for (from_last, tile) in tiles.iter().rev().enumerate() {
            // Registers, invocations and serial tiles, at most.
            let limits = match (preset, from_last) {
                (Preset::Tiled | Preset::Staged, 0) if tiles.len() > 1 => (VECTOR, 8, 1),
                (Preset::Tiled | Preset::Staged, 0 | 1) => (VECTOR, left, 1),
                (Preset::Rows, 0) => (VECTOR, 1, i64::MAX),
                (Preset::SharedRows, 0) => (VECTOR, left, i64::MAX),
                (Preset::SubgroupRows, 0) => {
                    (ceil_div(tile.axis.extent(), lanes).max(VECTOR), lanes, i64::MAX)
                }
                _ => (1, left, 1),
            };
            let registers = self.set_at_most(point, tile.registers, limits.0);
            let useful = ceil_div(tile.axis.extent(), registers);
            left /= self.set_at_most(point, tile.invocations, limits.1.min(left).min(useful));
            self.set_at_most(point, tile.serial, limits.2);
        }
    }

    fn preset_gpu_reduction(&self, ids: &StageDecisions, preset: Preset, point: &mut Point) {
        let spread = matches!(preset, Preset::Spread { .. });
        if let Some(reduction) = ids.reduction.as_ref().filter(|_| preset != Preset::Scalar) {
            let most = if let Preset::Spread { unroll } = preset { unroll } else { VECTOR };
            let most = most.max(self.preset_dot(ids, point));
            for (_, unroll) in reduction.unrolls.separate.iter().take(1).chain(&reduction.unrolls.merged) {
                self.set_at_most(point, *unroll, most);
            }
            self.set_at_most(point, reduction.depth, 4);
            self.set_at_most(point, reduction.split, if spread { i64::MAX } else { 1 });
            self.choose(point, reduction.unrolls.merge, spread.into());
        }
    }
}

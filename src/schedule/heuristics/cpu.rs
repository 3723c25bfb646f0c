//! Heuristics for register tiles inside cache tiles, as a CPU wants them.

use std::collections::BTreeSet;

use rand::RngExt;

use super::fusion::Fusion;
use crate::schedule::capabilities::Capabilities;
use crate::schedule::decisions::{Decisions, StageDecisions};
use crate::schedule::sizes::{MAX_UNROLL, ceil_div, divisors, power_of_two_between, powers_of_two};
use crate::schedule::tiling::{Layout, LoopAxis, Staging, Tile, Tiling};
use crate::space::{Point, Rng, below};
use crate::workload::{Bounds, TensorId, Var};

/// A reduction's lanes span at most this many vectors.
const MAX_UNROLLED_VECTORS: i64 = 8;
/// The elements that make a plain task worth starting.
const PLAIN_TASK: i64 = 4096;

/// The counts of an axis's registers, and of the register tiles in a task's cache tile.
pub fn levels(extent: i64, capabilities: &Capabilities) -> (BTreeSet<i64>, BTreeSet<i64>) {
    let registers = (1..=8).chain((10..=capabilities.registers).step_by(2)).filter(|&count| count <= extent);
    let serial = powers_of_two(extent).flat_map(|power| [power, 3 * power]).chain(divisors(extent, 32));
    (registers.collect(), serial.filter(|&count| count < extent).chain([extent]).collect())
}

pub fn unrolls(extent: i64, capabilities: &Capabilities) -> BTreeSet<i64> {
    powers_of_two(extent.min(MAX_UNROLLED_VECTORS * capabilities.lanes))
        .chain(divisors(extent, MAX_UNROLL / 2))
        .collect()
}

/// Vectors along the last axis, or all of it at once if it is too short for one.
pub fn plain_tiling(axes: &[Var], _: &Bounds, _: bool, &Capabilities { lanes, .. }: &Capabilities) -> Tiling {
    let mut tiles: Vec<_> =
        axes.iter().filter(|var| var.extent > 1).map(|&var| Tile::single(&[var])).collect();
    if let Some(row) = tiles.last_mut() {
        (row.registers, row.vector) = (row.axis.extent().min(lanes), row.axis.extent() >= lanes);
    }
    let mut wanted = PLAIN_TASK;
    for tile in tiles.iter_mut().rev() {
        tile.serial = ceil_div(wanted, tile.registers);
        wanted = ceil_div(wanted, tile.axis.extent());
    }
    Tiling::of(tiles)
}

/// The kinds of starting point.
#[derive(Clone, Copy, PartialEq)]
enum Preset {
    /// Two vectors along the axis with this position among the choices, by rows of another axis.
    Tiled { vector: usize, staged: bool },
    /// A task walks every row against one panel, and may pack those of its inputs.
    Panel { packed: bool },
    /// A task dequantises a strip of a narrow weight, so many vectors wide: in registers, or into scratch memory for many rows.
    Strip { vectors: i64 },
    /// A task walks whole rows, and keeps in scratch memory what it reads twice.
    Rows { staged: bool },
    /// A task takes so many tiles of whole rows, and keeps its part of each local stage in scratch memory. It may pack all its inputs.
    Local { tiles: i64, packed: bool },
    /// A task takes one row, which is too few to share a transposed copy. Sums along an input's rows get the lanes.
    LocalLanes,
    /// Vectors run along reductions.
    Lanes,
    /// One element at a time, which fits wherever anything does.
    Scalar,
}

impl Decisions {
    /// The registers are shared among the axes, since independent draws would nearly always spill.
    pub(super) fn draw_cpu_tiles(&self, ids: &StageDecisions, point: &mut Point, rng: &mut Rng) {
        let registers = rng.random_range(2..=self.capabilities.registers as u32).into();
        for (tiles, loops) in [&ids.tiles.separate, &ids.tiles.merged].into_iter().zip(&ids.loops) {
            self.set_factors(point, tiles.iter().map(|tile| tile.registers).collect(), registers, rng);
            if let Some(id) = loops.vector.id.filter(|_| rng.random_bool(0.5)) {
                point.0[id] = 0;
            }
            for id in tiles.iter().filter_map(|tile| tile.serial) {
                point.0[id] = match below(rng, 3) {
                    0 => point.0[id],
                    1 => self.last_position(id),
                    _ => 0,
                };
            }
        }
        if let Some(reduction) = &ids.reduction {
            let unroll = power_of_two_between(rng, 1, MAX_UNROLLED_VECTORS * self.capabilities.lanes);
            for axes in [&reduction.unrolls.separate, &reduction.unrolls.merged] {
                self.set_factors(point, axes.iter().map(|(_, id)| *id).collect(), unroll, rng);
            }
            if rng.random_bool(0.9) {
                self.set_at_most(point, reduction.split, 1);
            }
        }
    }

    pub(super) fn cpu_starting_points(&self) -> Vec<Point> {
        let tiled = (0..3).flat_map(|vector| [false, true].map(|staged| Preset::Tiled { vector, staged }));
        let panels = [false, true].map(|packed| Preset::Panel { packed });
        let rows = [false, true].map(|staged| Preset::Rows { staged });
        let others = [panels, rows, [Preset::Lanes, Preset::Scalar]].concat();
        let start = |preset, fusion| {
            let tile = |ids: &_, merged, point: &mut _| self.preset_cpu_tiles(ids, preset, merged, point);
            self.starting_pair(fusion, tile, |ids, root, point| {
                self.preset_placement(ids, preset, root, point);
                self.preset_unrolling(ids, preset, point);
            })
        };
        let fusions = [Fusion::Cheap, Fusion::All, Fusion::None];
        let local = [(1, false), (4, false), (4, true), (16, false)]
            .map(|(tiles, packed)| Preset::Local { tiles, packed });
        let local = local
            .into_iter()
            .chain([Preset::LocalLanes])
            .filter(|_| self.stages.iter().any(|ids| ids.is_local));
        let local = local.map(|preset| start(preset, Fusion::All));
        // The widest suit only a single row, but a prompt must be able to follow that row's layout.
        let (widths, _) = levels(self.capabilities.registers / 2, &self.capabilities);
        let strips = widths.into_iter().filter(|_| self.stages.iter().any(|ids| ids.word > 1));
        let strips = strips.flat_map(|vectors| {
            [Fusion::Cheap, Fusion::Shared, Fusion::None]
                .map(|fusion| start(Preset::Strip { vectors }, fusion))
        });
        tiled
            .chain(others)
            .flat_map(|preset| fusions.map(|fusion| start(preset, fusion)))
            .chain(local)
            .chain(strips)
            .flatten()
            .collect()
    }

    fn preset_placement(&self, ids: &StageDecisions, preset: Preset, root: bool, point: &mut Point) {
        let staged = match preset {
            Preset::Tiled { staged, .. } => staged && (ids.given && !ids.weight || !root && !ids.read_once),
            Preset::Rows { staged: false } => false,
            Preset::Rows { staged: true } | Preset::LocalLanes => {
                !root && !ids.read_once && ids.reduction.is_none()
            }
            // It has to be transposed, and a ranged input has no other layout.
            Preset::Local { .. } => ids.given && ids.is_reduced_along_rows && ids.layout.id.is_none(),
            Preset::Panel { .. } | Preset::Strip { .. } | Preset::Lanes | Preset::Scalar => false,
        };
        let panels = ids.staging.values.iter().position(|&staging| staging == Staging::Panels);
        let packed = panels.filter(|_| preset == Preset::Panel { packed: true } && !ids.weight);
        // Narrow integers are read a word at a time, which a box allows as well as panels do, and it is quicker to fill.
        self.choose(
            point,
            ids.staging.id,
            packed.map(|panels| if ids.narrow { 1 } else { panels }).unwrap_or(staged.into()),
        );
        let is_packed = matches!(preset, Preset::Local { packed, .. } if packed || ids.is_reduced_along_rows);
        if ids.weight && preset != Preset::Scalar || is_packed {
            let panels = ids.layout.values.iter().position(|layout| *layout == Layout::Panels);
            self.choose(point, ids.layout.id, panels.unwrap_or(0));
        }
    }

    fn preset_cpu_tiles(&self, ids: &StageDecisions, preset: Preset, merged: bool, point: &mut Point) {
        let tiles = ids.tiles.variant(merged);
        let loops = &ids.loops[usize::from(merged)];
        let is_statistic = ids.reduction.as_ref().is_some_and(|own| !own.is_product);
        let multiplies =
            |id: &TensorId| self.stages[id.0].reduction.as_ref().is_some_and(|own| own.is_product);
        let position = match preset {
            Preset::LocalLanes if is_statistic || ids.is_local && ids.producers.iter().any(multiplies) => {
                usize::MAX
            }
            Preset::LocalLanes => 0,
            Preset::Local { .. } | Preset::Strip { .. } if is_statistic => usize::MAX,
            // A dequantised tile has its columns before its terms.
            Preset::Strip { .. } if ids.is_local => 1,
            Preset::Tiled { vector, .. } => vector,
            Preset::Panel { .. } | Preset::Strip { .. } | Preset::Rows { .. } | Preset::Local { .. } => 0,
            Preset::Lanes | Preset::Scalar => usize::MAX,
        };
        self.choose(point, loops.vector.id, position);
        let vector = loops.vector.values.get(position).copied().flatten();
        let available = self.capabilities.registers;
        let reuse = |&at: &usize| if matches!(preset, Preset::Local { .. }) { tiles[at].reuse } else { 0 };
        let rows = (0..tiles.len()).filter(|&at| Some(at) != vector).max_by_key(reuse);
        if matches!(preset, Preset::Local { .. }) && ids.producers.iter().any(multiplies) {
            self.choose(
                point,
                loops.innermost.id,
                loops.innermost.values.iter().position(|&at| Some(at) == rows).unwrap_or(0),
            );
        }
        let has_scratch = self.stages.iter().any(|ids| ids.is_local);
        if matches!(preset, Preset::Strip { .. }) {
            self.choose(
                point,
                loops.innermost.id,
                loops.innermost.values.iter().position(|&at| Some(at) == rows).unwrap_or(0),
            );
        }
        let reduced = ids.reduction.iter().flat_map(|own| &own.unrolls.separate).map(|(axis, _)| axis);
        let terms = tiles.iter().map(|tile| &tile.axis).chain(reduced).map(LoopAxis::extent);
        let is_light = terms.fold(1, i64::saturating_mul) <= PLAIN_TASK;
        for (at, tile) in tiles.iter().enumerate() {
            let (registers, serial) = match preset {
                // A period's registers leave room for one vector, and a task is a row of periods.
                Preset::Tiled { .. } | Preset::Panel { .. } if ids.is_periodic() => {
                    (1, if [vector, rows].contains(&Some(at)) { i64::MAX } else { 1 })
                }
                Preset::Tiled { .. } if Some(at) == vector => (2, 2),
                Preset::Tiled { .. } if Some(at) == rows => (available * 3 / 8, 16),
                Preset::Panel { .. } if Some(at) == vector => (available / 8, 1),
                Preset::Panel { .. } if Some(at) == rows => (6, i64::MAX),
                Preset::Panel { .. } if Some(at + 1) == rows => (1, i64::MAX),
                Preset::Strip { .. } if is_statistic => (1, 16),
                Preset::Strip { vectors } if ids.is_local => {
                    (if Some(at) == vector { vectors } else { ids.word }, 1)
                }
                // From scratch memory, a wide strip is multiplied in parts.
                Preset::Strip { vectors } if has_scratch && vectors >= available / 4 => {
                    let part = divisors(vectors, available / 6).max().unwrap_or(1);
                    if Some(at) == vector {
                        (part, vectors / part)
                    } else {
                        (((available - 4) / part).min(6), i64::MAX)
                    }
                }
                Preset::Strip { vectors } if Some(at) == vector => (vectors, 1),
                Preset::Strip { vectors } => {
                    (available * if has_scratch { 3 } else { 2 } / 4 / vectors, i64::MAX)
                }
                Preset::Rows { .. } if Some(at) == vector => (4, i64::MAX),
                Preset::Local { .. } if Some(at) == vector => (available / 8, i64::MAX),
                Preset::Local { .. } if is_statistic => (if Some(at) == rows { 2 } else { 1 }, 1),
                Preset::Local { tiles, .. } if Some(at) == rows => (6, tiles),
                Preset::LocalLanes if Some(at) == vector => {
                    (if ids.is_local { 2 } else { available / 2 }, i64::MAX)
                }
                Preset::Lanes if Some(at) == rows => (4, 1),
                _ => (1, 1),
            };
            self.set_at_most(point, tile.registers, registers);
            self.set_at_most(point, tile.serial, if is_light { i64::MAX } else { serial });
        }
    }

    fn preset_unrolling(&self, ids: &StageDecisions, preset: Preset, point: &mut Point) {
        if let Some(reduction) = &ids.reduction {
            let is_along_rows =
                |id: &TensorId| self.stages[id.0].given && self.stages[id.0].is_reduced_along_rows;
            let unroll = match preset {
                Preset::LocalLanes if ids.producers.iter().any(is_along_rows) => {
                    MAX_UNROLLED_VECTORS * self.capabilities.lanes
                }
                Preset::Strip { .. } if !reduction.is_product => 4 * self.capabilities.lanes,
                Preset::Strip { .. }
                    if ids.word == 1 && ids.producers.iter().any(|id| self.stages[id.0].is_local) =>
                {
                    8
                }
                Preset::Tiled { .. } | Preset::Panel { .. } | Preset::Strip { .. } => {
                    self.preset_dot(ids, point)
                }
                Preset::Scalar => 1,
                Preset::Local { .. } | Preset::LocalLanes if reduction.is_product => 2,
                Preset::Rows { .. } | Preset::Local { .. } | Preset::LocalLanes => {
                    4 * self.capabilities.lanes
                }
                Preset::Lanes => 2 * self.capabilities.lanes,
            };
            for (_, id) in reduction.unrolls.separate.iter().take(1).chain(&reduction.unrolls.merged) {
                self.set_at_most(point, *id, unroll);
            }
        }
    }
}

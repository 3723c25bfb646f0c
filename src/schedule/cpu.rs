//! The values that suit a CPU: of its tile levels, of random points, and of starts.

use std::collections::BTreeSet;

use rand::RngExt;

use super::decisions::StageKnobs;
use super::moves::power_of_two_between;
use super::rules::{MAX_UNROLL, divisors, powers_of_two};
use super::starts::Fusion;
use super::{Decisions, Layout, Staging, Tile, Tiling, ceil_div};
use crate::hardware::Cpu;
use crate::space::below;
use crate::space::{Point, Rng};
use crate::workload::Var;

/// A reduction's lanes span at most this many vectors.
const MAX_UNROLLED_VECTORS: i64 = 8;
/// The elements that make a plain task worth starting.
const PLAIN_TASK: i64 = 4096;

/// The counts of an axis's registers, and of the register tiles in a task's cache tile.
pub fn levels(extent: i64, cpu: &Cpu) -> (BTreeSet<i64>, BTreeSet<i64>) {
    let registers = (1..=8).chain((10..=cpu.vector_registers()).step_by(2)).filter(|&count| count <= extent);
    let serial = powers_of_two(extent).flat_map(|power| [power, 3 * power]).chain(divisors(extent, 32));
    (registers.collect(), serial.filter(|&count| count < extent).chain([extent]).collect())
}

pub fn unrolls(extent: i64, cpu: &Cpu) -> BTreeSet<i64> {
    powers_of_two(extent.min(MAX_UNROLLED_VECTORS * cpu.lanes()))
        .chain(divisors(extent, MAX_UNROLL / 2))
        .collect()
}

/// Vectors along the last axis, or all of it at once if it is too short for one.
pub fn plain(axes: &[Var], lanes: i64) -> Tiling {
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

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// Two vectors along the axis with this position among the choices, by rows of another axis.
    Tiled { vector: usize, staged: bool },
    /// A task walks every row against one panel, and may pack those of its inputs.
    Panel { packed: bool },
    /// A task walks whole rows, and keeps in scratch memory what it reads twice.
    Rows { staged: bool },
    /// Vectors run along reductions.
    Lanes,
    /// One element at a time, which fits wherever anything does.
    Scalar,
}

impl Decisions {
    /// The registers are shared among the axes, since independent draws would nearly always spill.
    pub(super) fn draw_cpu_tiles(&self, knobs: &StageKnobs, cpu: &Cpu, point: &mut Point, rng: &mut Rng) {
        let registers = rng.random_range(2..=cpu.vector_registers() as u32).into();
        for (tiles, loops) in [&knobs.tiles.separate, &knobs.tiles.merged].into_iter().zip(&knobs.loops) {
            self.share(point, tiles.iter().map(|tile| tile.registers).collect(), registers, rng);
            if let Some(axis) = loops.vector.filter(|_| rng.random_bool(0.5)) {
                point.0[axis] = 0;
            }
            for axis in tiles.iter().filter_map(|tile| tile.serial) {
                point.0[axis] = match below(rng, 3) {
                    0 => point.0[axis],
                    1 => self.axes[axis].values.len() as u16 - 1,
                    _ => 0,
                };
            }
        }
        if let Some(reduction) = &knobs.reduction {
            let unroll = power_of_two_between(rng, 1, MAX_UNROLLED_VECTORS * cpu.lanes());
            for axes in [&reduction.unrolls.separate, &reduction.unrolls.merged] {
                self.share(point, axes.iter().map(|(_, knob)| *knob).collect(), unroll, rng);
            }
            if rng.random_bool(0.9) {
                self.set_at_most(point, reduction.split, 1);
            }
        }
    }

    pub(super) fn cpu_starts(&self, cpu: &Cpu) -> Vec<Point> {
        let tiled = (0..3).flat_map(|vector| [false, true].map(|staged| Style::Tiled { vector, staged }));
        let others = [
            Style::Panel { packed: false },
            Style::Panel { packed: true },
            Style::Rows { staged: false },
            Style::Rows { staged: true },
            Style::Lanes,
            Style::Scalar,
        ];
        let start = |style, fusion| {
            let tile = |knobs: &_, merged, point: &mut _| self.start_tiles(knobs, cpu, style, merged, point);
            self.start(fusion, tile, |knobs, root, point| {
                self.start_placement(knobs, style, root, point);
                self.start_unrolling(knobs, cpu, style, point);
            })
        };
        let fusions = [Fusion::Cheap, Fusion::All, Fusion::None];
        tiled.chain(others).flat_map(|style| fusions.map(|fusion| start(style, fusion))).flatten().collect()
    }

    fn start_placement(&self, knobs: &StageKnobs, style: Style, root: bool, point: &mut Point) {
        let staged = match style {
            Style::Tiled { staged, .. } => {
                staged && (knobs.given && !knobs.weight || !root && !knobs.read_once)
            }
            Style::Rows { staged } => staged && !root && !knobs.read_once && knobs.reduction.is_none(),
            Style::Panel { .. } | Style::Lanes | Style::Scalar => false,
        };
        let panels = knobs.stagings.iter().position(|&staging| staging == Staging::Panels);
        let packed = panels.filter(|_| style == Style::Panel { packed: true } && !knobs.weight);
        self.choose(point, knobs.staging, packed.unwrap_or(staged.into()));
        if knobs.weight && style != Style::Scalar {
            let panels = knobs.layouts.iter().position(|layout| *layout == Layout::Panels);
            self.choose(point, knobs.layout, panels.unwrap_or(0));
        }
    }

    fn start_tiles(&self, knobs: &StageKnobs, cpu: &Cpu, style: Style, merged: bool, point: &mut Point) {
        let tiles = knobs.tiles.variant(merged);
        let loops = &knobs.loops[usize::from(merged)];
        let position = match style {
            Style::Tiled { vector, .. } => vector,
            Style::Panel { .. } | Style::Rows { .. } => 0,
            Style::Lanes | Style::Scalar => usize::MAX,
        };
        self.choose(point, loops.vector, position);
        let vector = loops.vectors.get(position).copied().flatten();
        let rows = (0..tiles.len()).rfind(|&at| Some(at) != vector);
        for (at, tile) in tiles.iter().enumerate() {
            let (registers, serial) = match style {
                // A period's registers leave room for one vector, and a task is a row of periods.
                Style::Tiled { .. } | Style::Panel { .. } if knobs.is_periodic() => {
                    (1, if [vector, rows].contains(&Some(at)) { i64::MAX } else { 1 })
                }
                Style::Tiled { .. } if Some(at) == vector => (2, 2),
                Style::Tiled { .. } if Some(at) == rows => (cpu.vector_registers() * 3 / 8, 16),
                Style::Panel { .. } if Some(at) == vector => (cpu.vector_registers() / 8, 1),
                Style::Panel { .. } if Some(at) == rows => (6, i64::MAX),
                Style::Panel { .. } if Some(at + 1) == rows => (1, i64::MAX),
                Style::Rows { .. } if Some(at) == vector => (4, i64::MAX),
                Style::Lanes if Some(at) == rows => (4, 1),
                _ => (1, 1),
            };
            self.set_at_most(point, tile.registers, registers);
            self.set_at_most(point, tile.serial, serial);
        }
    }

    fn start_unrolling(&self, knobs: &StageKnobs, cpu: &Cpu, style: Style, point: &mut Point) {
        if let Some(reduction) = &knobs.reduction {
            let unroll = match style {
                Style::Tiled { .. } | Style::Panel { .. } | Style::Scalar => 1,
                Style::Rows { .. } => 4 * cpu.lanes(),
                Style::Lanes => 2 * cpu.lanes(),
            };
            for (_, knob) in reduction.unrolls.separate.iter().take(1).chain(&reduction.unrolls.merged) {
                self.set_at_most(point, *knob, unroll);
            }
        }
    }
}

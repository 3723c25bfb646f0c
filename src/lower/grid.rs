//! Binds a kernel's spatial axes to the levels of a device.

use super::bind::{Bindings, below};
use super::level::Level;
use super::nest::{Assign, Block, Nest, Statement};
use crate::hardware::{Hardware, VECTOR};
use crate::schedule::{Tile, Tiling, ceil_div};
use crate::workload::{Expr, Index, IndexOp, TensorId, Var, gcd};

/// A kernel's spatial axes, spread over workgroups, loops, invocations and registers.
#[derive(Default)]
pub struct Grid {
    workgroups: Vec<Var>,
    pub loops: Vec<Var>,
    pub invocations: Vec<Var>,
    pub block: Block,
    pub bindings: Bindings,
    guards: Vec<Index>,
}

impl Grid {
    pub fn new(tiling: &Tiling, hardware: &Hardware) -> Grid {
        hardware.cpu().map_or_else(|| Grid::on_gpu(tiling), |cpu| Grid::on_cpu(&tiling.tiles, cpu.lanes(), 0))
    }

    /// Tiles run past the end of an axis, where guards discard their elements.
    fn on_gpu(tiling: &Tiling) -> Grid {
        let (mut workgroups, mut loops, mut invocations) = (Vec::new(), Vec::new(), Vec::new());
        let (mut block, mut bindings, mut guards) = (Block::default(), Vec::new(), Vec::new());
        for tile in &tiling.tiles {
            let (extent, size) = (tile.axis.extent(), tile.invocations * tile.registers);
            let (groups, serial) = share_out(tile);
            // An invocation has runs of this many adjacent elements.
            let run = match (tiling.strided && tile.invocations > 1, tile.vector) {
                (false, _) => tile.registers,
                (true, true) => VECTOR,
                (true, false) => tile.period,
            };
            let position = Level::Workgroup.push(&mut workgroups, groups) * (serial * size)
                + Level::Serial.push(&mut loops, serial) * size
                + block.push(tile.registers / run) * (tile.invocations * run)
                + Level::Invocation.push(&mut invocations, tile.invocations) * run
                + if tile.vector { block.push_vector(run, VECTOR) } else { block.push(run) };
            guards.extend(below(&position, extent));
            bindings.extend(tile.axis.unravel(position));
        }
        guards.extend(below(&Level::Invocation.push(&mut invocations, tiling.sharers), 1));
        Grid { workgroups, loops, invocations, block, bindings, guards }
    }

    /// The last tile moves back to end with its axis, and computes some elements a second time. So
    /// every vector is whole, and only a last, partial period is guarded. The loops open inside `depth` others.
    pub fn on_cpu(tiles: &[Tile], lanes: i64, depth: usize) -> Grid {
        let mut grid = Grid::default();
        for tile in tiles {
            let extent = ceil_div(tile.axis.extent(), tile.period) * tile.period;
            let (size, (groups, serial)) = (tile.registers, share_out(tile));
            let group = Level::Workgroup.push(&mut grid.workgroups, groups);
            let step = Level::Serial.var(depth + grid.loops.len(), serial);
            grid.loops.extend((serial > 1).then_some(step));
            let origin = match groups {
                1 => multiple_at_most(step.into(), size, extent - size),
                _ => {
                    multiple_at_most(group, serial * size, extent - serial * size) + Index::from(step) * size
                }
            };
            let element =
                if tile.vector { grid.block.push_vector(size, lanes) } else { grid.block.push(size) };
            let position = origin + element;
            grid.guards.extend(below(&position, tile.axis.extent()).filter(|_| tile.period > 1));
            grid.bindings.extend(tile.axis.unravel(position));
        }
        grid
    }

    pub fn store(&self, target: TensorId, indices: Vec<Index>, value: Expr) -> Statement {
        let (block, guards) = (self.block.clone(), self.guards.clone());
        Statement::Assign(Assign { target, indices, block, update: None, value, guards })
    }

    /// A kernel that only stores a value.
    pub fn copy(self, target: TensorId, indices: Vec<Index>, value: Expr) -> Nest {
        let around = |body, &var| Statement::Loop { var, guards: Vec::new(), body: vec![body] };
        let body = self.loops.iter().rev().fold(self.store(target, indices, value), around);
        self.nest(target, vec![body])
    }

    pub fn nest(self, output: TensorId, body: Vec<Statement>) -> Nest {
        Nest { output, workgroups: self.workgroups, invocations: self.invocations, body }
    }
}

/// The workgroups along an axis, and the tiles in each, as even as they can be.
fn share_out(tile: &Tile) -> (i64, i64) {
    let tiles = ceil_div(tile.axis.extent(), tile.invocations * tile.registers);
    let groups = ceil_div(tiles, tile.serial.min(tiles));
    (groups, ceil_div(tiles, groups))
}

/// `min(count × size, last)`, with their common factor outside, where alignment can be seen.
fn multiple_at_most(count: Index, size: i64, last: i64) -> Index {
    let factor = gcd(size, last);
    Index::binary(IndexOp::Min, count * (size / factor), (last / factor).into()) * factor
}

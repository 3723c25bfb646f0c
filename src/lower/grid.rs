//! Binds a kernel's spatial axes to the levels of a GPU.

use super::bind::{Bindings, below};
use super::nest::{Assign, Block, Level, Nest, Statement};
use crate::hardware::VECTOR;
use crate::schedule::{Tiling, ceil_div};
use crate::workload::{Expr, Index, TensorId, Var};

/// A kernel's spatial axes, spread over workgroups, loops, invocations and registers.
pub struct Grid {
    workgroups: Vec<Var>,
    pub loops: Vec<Var>,
    pub invocations: Vec<Var>,
    pub block: Block,
    pub bindings: Bindings,
    guards: Vec<Index>,
}

impl Grid {
    pub fn new(tiling: &Tiling) -> Grid {
        let (mut workgroups, mut loops, mut invocations) = (Vec::new(), Vec::new(), Vec::new());
        let (mut block, mut bindings, mut guards) = (Block::default(), Vec::new(), Vec::new());
        let vector_axis = tiling.tiles.iter().rposition(|tile| tile.registers % VECTOR == 0);
        for (axis, tile) in tiling.tiles.iter().enumerate() {
            let (extent, size) = (tile.axis.extent(), tile.invocations * tile.registers);
            let tiles = ceil_div(extent, size);
            let groups = ceil_div(tiles, tile.serial);
            let serial = ceil_div(tiles, groups);
            let vectorised = vector_axis == Some(axis);
            // An invocation has runs of this many adjacent elements.
            let run = match (tiling.strided && tile.invocations > 1, vectorised) {
                (false, _) => tile.registers,
                (true, true) => VECTOR,
                (true, false) => 1,
            };
            let position = Level::Workgroup.push(&mut workgroups, groups) * (serial * size)
                + Level::Serial.push(&mut loops, serial) * size
                + block.push(tile.registers / run) * (tile.invocations * run)
                + Level::Invocation.push(&mut invocations, tile.invocations) * run
                + if vectorised { block.push_vector(run) } else { block.push(run) };
            guards.extend(below(&position, extent));
            bindings.extend(tile.axis.unravel(position));
        }
        guards.extend(below(&Level::Invocation.push(&mut invocations, tiling.sharers), 1));
        Grid { workgroups, loops, invocations, block, bindings, guards }
    }

    pub fn store(&self, target: TensorId, indices: Vec<Index>, value: Expr) -> Statement {
        let (block, guards) = (self.block.clone(), self.guards.clone());
        Statement::Assign(Assign { target, indices, block, update: None, value, guards })
    }

    pub fn nest(self, output: TensorId, body: Vec<Statement>) -> Nest {
        Nest { output, workgroups: self.workgroups, invocations: self.invocations, body }
    }
}

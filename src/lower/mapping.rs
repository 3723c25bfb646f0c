//! Maps a kernel's spatial axes to workgroups, loops, invocations and registers.

use super::bind::{Bindings, below};
use super::level::Level;
use super::nest::{Assign, Block, Nest, Statement};
use super::proof::Trips;
use crate::schedule::{Capabilities, Tails, Tile, Tiling, ceil_div};
use crate::workload::{BinaryOp, Bounds, Expr, Index, TensorId, Var, gcd};

#[derive(Default)]
pub struct AxisMapping {
    workgroups: Vec<Var>,
    pub loops: Vec<Trips>,
    pub invocations: Vec<Var>,
    pub block: Block,
    pub bindings: Bindings,
    pub guards: Vec<Index>,
    workgroup_guards: Vec<Index>,
}

impl AxisMapping {
    pub fn new(tiling: &Tiling, bounds: &Bounds, capabilities: &Capabilities) -> AxisMapping {
        match capabilities.tails {
            Tails::Guard => AxisMapping::guarded(tiling, bounds, capabilities.lanes),
            Tails::ShiftInwards => AxisMapping::shifted_inwards(&tiling.tiles, bounds, capabilities.lanes, 0),
        }
    }

    fn guarded(tiling: &Tiling, bounds: &Bounds, lanes: i64) -> AxisMapping {
        let mut mapping = AxisMapping::default();
        for tile in &tiling.tiles {
            let (length, size) = (tile.axis.length(bounds), tile.invocations * tile.registers);
            let (groups, serial) = distribute(tile);
            let first = Level::Workgroup.push(&mut mapping.workgroups, groups) * serial;
            let tiles = if length.has_length() { length.ceil_div(size) } else { (groups * serial).into() };
            mapping.workgroup_guards.extend(below(&first, tiles.clone()).filter(|_| groups > 1));
            let step =
                mapping.step(0, serial, Index::binary(BinaryOp::Min, tiles - first.clone(), serial.into()));
            // An invocation has runs of this many adjacent elements.
            let run = match (tiling.strided && tile.invocations > 1, tile.vector) {
                (false, _) => tile.registers,
                (true, true) => lanes,
                (true, false) => tile.period,
            };
            let AxisMapping { invocations, block, .. } = &mut mapping;
            let position = (first + step) * size
                + block.push(tile.registers / run) * (tile.invocations * run)
                + Level::Invocation.push(invocations, tile.invocations) * run
                + if tile.vector { block.push_vector(run, lanes) } else { block.push(run) };
            mapping.guards.extend(below(&position, length));
            mapping.bindings.extend(tile.axis.unravel(position));
        }
        let sharer = Level::Invocation.push(&mut mapping.invocations, tiling.sharers);
        mapping.guards.extend(below(&sharer, 1));
        mapping
    }

    /// For workgroups of one invocation. Only a last, partial period is guarded. The loops open inside `depth` others.
    pub fn shifted_inwards(tiles: &[Tile], bounds: &Bounds, lanes: i64, depth: usize) -> AxisMapping {
        let mut mapping = AxisMapping::default();
        for tile in tiles {
            let length = tile.axis.length(bounds);
            let position = match length.as_constant() {
                Some(_) => mapping.shift_fixed(tile, lanes, depth),
                None => mapping.shift_ranged(tile, length, lanes, depth),
            };
            mapping.guards.extend(below(&position, tile.axis.extent()).filter(|_| tile.period > 1));
            mapping.bindings.extend(tile.axis.unravel(position));
        }
        mapping
    }

    fn shift_fixed(&mut self, tile: &Tile, lanes: i64, depth: usize) -> Index {
        let extent = ceil_div(tile.axis.extent(), tile.period) * tile.period;
        let (size, (groups, serial)) = (tile.registers, distribute(tile));
        let (group, step) =
            (Level::Workgroup.push(&mut self.workgroups, groups), self.step(depth, serial, serial.into()));
        let origin = match groups {
            1 => multiple_at_most(step, size, extent - size),
            _ => multiple_at_most(group, serial * size, extent - serial * size) + step * size,
        };
        origin + if tile.vector { self.block.push_vector(size, lanes) } else { self.block.push(size) }
    }

    /// The workgroups share out the tiles that a run has. Vectors must fit the least length, but other tiles need not:
    /// what would pass the end repeats the last element.
    fn shift_ranged(&mut self, tile: &Tile, length: Index, lanes: i64, depth: usize) -> Index {
        let least = length.range().min;
        let vector = tile.vector && least >= lanes;
        let size = if vector {
            tile.registers.min(least / lanes * lanes)
        } else {
            tile.registers / if tile.vector { lanes } else { 1 }
        };
        let (groups, serial) = distribute(&Tile { registers: size, ..tile.clone() });
        let (tiles, group) = (length.ceil_div(size), Level::Workgroup.push(&mut self.workgroups, groups));
        let each = tiles.ceil_div(groups);
        let first = Index::binary(BinaryOp::Mul, group, each.clone());
        self.workgroup_guards.extend(below(&first, tiles.clone()).filter(|_| groups > 1));
        let trips = Index::binary(BinaryOp::Min, each, tiles - first.clone());
        let start = (first + self.step(depth, serial, trips)) * size;
        let element = if vector { self.block.push_vector(size, lanes) } else { self.block.push(size) };
        match size <= least {
            true => Index::binary(BinaryOp::Min, start, length - size) + element,
            false => Index::binary(BinaryOp::Min, start + element, length - 1),
        }
    }

    /// Leaves out the tiles of the loop at a position that are wholly outside a span of its axis.
    pub fn keep_to(&mut self, at: usize, [first, end]: [Index; 2], size: i64) {
        let (var, trips) = &mut self.loops[at];
        let skipped = first.div_mod(size).0;
        let kept = Index::binary(BinaryOp::Min, trips.clone(), end.ceil_div(size)) - &skipped;
        // Its variable needs a loop.
        if kept.is_one() {
            return;
        }
        *trips = kept;
        let step = Index::binary(BinaryOp::Min, skipped + *var, (var.extent - 1).into());
        self.bindings
            .iter_mut()
            .for_each(|(_, index)| *index = index.substitute(&|own| (own == *var).then(|| step.clone())));
    }

    /// Adds a loop over a workgroup's tiles along one axis, of which there are `serial` at most.
    fn step(&mut self, depth: usize, serial: i64, trips: Index) -> Index {
        let var = Level::Serial.var(depth + self.loops.len(), serial);
        self.loops.extend((serial > 1).then_some((var, trips)));
        var.into()
    }

    pub fn store(&self, target: TensorId, indices: Vec<Index>, value: Expr) -> Statement {
        let unguarded = Assign::new(target, indices, &self.block, value);
        Statement::Assign(Assign { guards: self.guards.clone(), ..unguarded })
    }

    /// A kernel that only stores a value.
    pub fn copy(self, target: TensorId, indices: Vec<Index>, value: Expr) -> Nest {
        let around = |body, (var, trips): &Trips| Statement::Loop {
            var: *var,
            trips: trips.clone(),
            guards: Vec::new(),
            body: vec![body],
        };
        let body = self.loops.iter().rev().fold(self.store(target, indices, value), around);
        self.nest(target, vec![body])
    }

    pub fn nest(self, output: TensorId, body: Vec<Statement>) -> Nest {
        Nest {
            output,
            workgroups: self.workgroups,
            invocations: self.invocations,
            guards: self.workgroup_guards,
            body,
            prefetches: false,
        }
    }
}

/// The workgroups along an axis, and the tiles in each, as even as they can be.
fn distribute(tile: &Tile) -> (i64, i64) {
    let tiles = ceil_div(tile.axis.extent(), tile.invocations * tile.registers);
    let groups = ceil_div(tiles, tile.serial.min(tiles));
    (groups, ceil_div(tiles, groups))
}

/// `min(count × size, last)`, with their common factor outside, where alignment can be seen.
fn multiple_at_most(count: Index, size: i64, last: i64) -> Index {
    let factor = gcd(size, last);
    Index::binary(BinaryOp::Min, count * (size / factor), (last / factor).into()) * factor
}

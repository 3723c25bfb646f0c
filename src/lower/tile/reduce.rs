//! Reduces into a register tile, sharing the work over vector lanes and invocations. Invocations that need the same tile
//! are its sharers: each reduces part of the axis, and they combine their results. So a softmax gets a workgroup a row.

use super::builder::{Evaluate, NestBuilder};
use crate::hardware::Result;
use crate::lower::bind::{Bindings, below, guarded, lookup};
use crate::lower::level::{Level, count};
use crate::lower::nest::{Assign, Block, Memory, Statement};
use crate::lower::proof::is_non_negative;
use crate::schedule::{Reduction, ReductionTiling, Unrolled, ceil_div};
use crate::workload::{Atom, Expr, Index, Read, ReduceOp, TensorId, Var, gcd};

/// A larger tile has enough independent accumulators without more in vector lanes.
const MAX_TILE_WITH_LANES: i64 = 8;
/// A longer axis is walked outside the staged tile, which would otherwise have to span it.
const MAX_STAGED_AXIS: i64 = 16;
/// The partial results that an invocation combines at each level of a tree.
const RADIX: i64 = 8;

/// One reduction into one tile.
struct TileReduction<'a> {
    reduction: &'a Reduction,
    tiling: &'a ReductionTiling,
    bindings: &'a Bindings,
    accumulators: TensorId,
    block: Block,
    /// Above one, the extent of the accumulators' last dimension, which runs along the main axis.
    lanes: i64,
    /// Invocations that need the same tile, and take turns along the main axis.
    sharers: Vec<Var>,
    /// The stretch of the main axis to reduce.
    origin: Index,
    length: Index,
}

/// A pass over part of the main axis, and all of the others.
struct Sweep {
    start: Index,
    trips: Index,
    depth: i64,
    unroll: i64,
}

impl<'a> NestBuilder<'a> {
    pub fn reduce(
        &mut self,
        id: TensorId,
        reduction: &Reduction,
        bindings: &Bindings,
        tile: &Block,
        value: Evaluate<'a>,
    ) -> Result<TensorId> {
        let tiling = self.schedule[id.0].reduction.as_ref().expect("every reduction is scheduled");
        let length = tiling.main.axis.length(&self.pipeline.bounds).ceil_div(tiling.split);
        let origin =
            if tiling.split > 1 { bindings[0].1.expanded_product(&length) } else { Index::default() };
        let most = length.range().max;
        let needs_same_tile = |&var: &Var| !bindings.iter().any(|(_, index)| index.uses(|used| used == var));
        let mut sharers: Vec<_> = self.invocations.iter().copied().filter(needs_same_tile).collect();
        while !sharers.is_empty() && (!self.context.sharing || count(&sharers) > most) {
            sharers.remove(0);
        }
        let turn = count(&sharers);
        let unroll = tiling.main.unroll.min(ceil_div(most, turn));
        let (lanes, mut block) = (self.lanes_along_reduction(tile, unroll), tile.clone());
        let lanes = if tiling.dot.is_some() && self.capabilities.has_invocations() { 1 } else { lanes };
        block.push_vector(lanes, self.capabilities.lanes);
        let accumulators = self.allocate(id, Memory::Registers, &block);
        self.define(accumulators, &block, self.identity(reduction.op, accumulators));
        let work = TileReduction {
            reduction,
            tiling,
            bindings,
            accumulators,
            block,
            lanes,
            sharers,
            origin,
            length: length.clone(),
        };

        let depth = tiling.depth.unwrap_or(1).min(most / (turn * unroll)).max(1);
        let (trips, rest) = length.div_mod(turn * unroll * depth);
        self.sweep(&work, Sweep { start: 0.into(), trips: trips.clone(), depth, unroll }, value)?;
        // The tail has a loop of its own, which keeps guards out of the main one.
        let (start, unroll) = (trips * (turn * unroll * depth), lanes);
        let staging = std::mem::replace(&mut self.context.staging, false);
        let trips = rest.ceil_div(turn * unroll);
        self.sweep(&work, Sweep { start, trips, depth: 1, unroll }, value)?;
        self.context.staging = staging;

        let mut result = accumulators;
        if lanes > 1 && self.capabilities.has_lane_permutes {
            result = self.allocate(id, Memory::Registers, tile);
            self.push(Statement::Fold { from: accumulators, to: result, op: reduction.op });
        } else if lanes > 1 {
            let block = Block::scalar(work.block.vars.clone());
            result = self.reduce_block(reduction.op, tile, Read::new(accumulators, block.indices()), block);
        }
        Ok(self.combine(result, reduction.op, tile, &work.sharers))
    }

    fn identity(&self, op: ReduceOp, tile: TensorId) -> Expr {
        op.identity(self.arrays[tile.0].dtype.arithmetic())
    }

    /// Where no other invocations can hide an addition's latency, this takes several vectors.
    fn lanes_along_reduction(&self, tile: &Block, unroll: i64) -> i64 {
        let (lanes, elements) = (self.capabilities.lanes, count(&tile.vars));
        if tile.vector.is_some() || unroll % lanes != 0 || elements > MAX_TILE_WITH_LANES {
            return 1;
        }
        let room =
            if self.capabilities.has_invocations() { 1 } else { self.capabilities.registers / 2 / elements };
        lanes * gcd(unroll / lanes, 1 << room.ilog2())
    }

    fn sweep(&mut self, work: &TileReduction, sweep: Sweep, value: Evaluate<'a>) -> Result<()> {
        let Sweep { start, trips, depth, unroll } = sweep;
        if trips.range().max == 0 {
            return Ok(());
        }
        let staged = self.context.staging && work.tiling.depth.is_some();
        let is_inside = |other: &&Unrolled| staged && other.axis.extent() <= MAX_STAGED_AXIS;
        let (inside, outside): (Vec<_>, Vec<_>) = work.tiling.others.iter().partition(is_inside);
        let (mut loops, mut block, mut bindings) = (Vec::new(), work.block.clone(), work.bindings.clone());
        let mut open = |builder: &mut Self, level, trips: Index| {
            let (var, trips) = builder.open_loop(level, trips);
            loops.extend((trips != 1.into()).then_some((var, trips)));
            Index::from(var)
        };

        let bounds = &self.pipeline.bounds;
        let trips_of = |other: &Unrolled| other.axis.length(bounds).ceil_div(other.unroll);
        let mut others: Vec<_> =
            outside.into_iter().map(|other| (other, open(self, Level::Serial, trips_of(other)))).collect();
        let step = open(self, Level::Serial, trips) * depth + open(self, Level::Step, depth.into());
        others.extend(inside.into_iter().map(|other| (other, open(self, Level::Step, trips_of(other)))));

        // Sharers take turns by the vector, so that their loads coalesce.
        let by_vector = self.capabilities.has_invocations() && unroll % self.capabilities.lanes == 0;
        let by_word = work.lanes == 1 && work.tiling.word > 1 && unroll % work.tiling.word == 0;
        let run = if by_word {
            work.tiling.word
        } else {
            work.lanes.max(if by_vector { self.capabilities.lanes } else { 1 })
        };
        let turn = work.sharers.iter().fold(Index::default(), |turn, &var| turn * var.extent + var);
        let round = step * (unroll / run) + block.push(unroll / run);
        let lane = if work.lanes > 1 {
            work.block.vector.map(Index::from).unwrap_or_default()
        } else {
            block.push(run)
        };
        block.word = block.vars.last().copied().filter(|_| by_word);
        let position = (round * count(&work.sharers) + turn) * run + lane + start;
        let mut guards = Vec::from_iter(
            below(&position, work.length.clone()).filter(|guard| !is_non_negative(guard, &loops)),
        );
        let position = position + work.origin.clone();
        let whole = work.tiling.main.axis.length(bounds);
        if work.length.clone() * work.tiling.split != whole {
            guards.extend(below(&position, whole));
        }
        bindings.extend(work.tiling.main.axis.unravel(position));
        for (other, trip) in others {
            bindings.extend(other.axis.unravel(trip * other.unroll + block.push(other.unroll)));
        }

        let op = work.reduction.op;
        let term = value(self, &work.reduction.term, &bindings, &block)?;
        let has_lanes = block.vector.is_some() || !self.capabilities.has_vector_registers;
        block.dot = work.tiling.dot.filter(|_| by_word && has_lanes && guards.is_empty());
        let value = guarded(guards, term, self.identity(op, work.accumulators));
        self.accumulate(work.accumulators, &work.block, op, value, block);
        while let Some(open) = loops.pop() {
            let guards = if loops.is_empty() { self.is_needed(work) } else { Vec::new() };
            self.close_loop(open, guards);
        }
        Ok(())
    }

    /// Guards that hold wherever the predicate holds for some element. Invocations that may meet
    /// at a barrier must agree, so then that is some element of the whole workgroup.
    fn is_needed(&self, work: &TileReduction) -> Vec<Index> {
        let together = self.scopes.last().is_some_and(|scope| scope.synchronises());
        let is_inner = |var| match Level::of(var) {
            Level::Unrolled => true,
            Level::Invocation | Level::Local => together,
            _ => false,
        };
        let loosened = work.reduction.predicate.iter().map(|condition| {
            let condition = condition.substitute(&|var| lookup(work.bindings, var));
            let (inner, outer) =
                condition.partition(|atom, _| !matches!(atom, Atom::Var(var) if !is_inner(*var)));
            outer + inner.range().max.min(i32::MAX.into())
        });
        loosened.filter(|guard| guard.range().min < 0).collect()
    }

    /// Combines a term into a tile at each point of `block`, which starts with the tile's variables.
    fn accumulate(&mut self, target: TensorId, tile: &Block, op: ReduceOp, value: Expr, block: Block) {
        let (indices, update) = (tile.indices(), Some(op));
        self.push(Statement::Assign(Assign { target, indices, block, update, value, guards: Vec::new() }));
    }

    /// A new tile that reduces `term` over the variables of `block` that are not the tile's.
    fn reduce_block(&mut self, op: ReduceOp, tile: &Block, term: Read, block: Block) -> TensorId {
        let target = self.allocate(term.tensor, Memory::Registers, tile);
        self.define(target, tile, self.identity(op, target));
        self.accumulate(target, tile, op, Expr::Read(term), block);
        target
    }

    /// Leaves every sharer with the combination of all their partial results.
    fn combine(&mut self, mut partial: TensorId, op: ReduceOp, tile: &Block, sharers: &[Var]) -> TensorId {
        // Runs of sharers in the invocation's number, innermost first, as a stride and an extent.
        let (mut runs, mut stride) = (Vec::<(i64, i64)>::new(), 1);
        for var in self.invocations.iter().rev() {
            match runs.last_mut() {
                _ if !sharers.contains(var) => {}
                Some((start, extent)) if *start * *extent == stride => *extent *= var.extent,
                _ => runs.push((stride, var.extent)),
            }
            stride *= var.extent;
        }
        // This assumes that consecutive invocations form a subgroup. WebGPU does not promise that, so it rests on the
        // check that every candidate passes on its device.
        if let (Some(size), true, Some(run @ (1, _))) =
            (self.capabilities.subgroup_size, self.subgroups, runs.first_mut())
        {
            let lanes = gcd(run.1, size);
            if lanes > 1 {
                *run = (lanes, run.1 / lanes);
                self.push(Statement::Shuffle { tile: partial, op, lanes });
            }
        }

        let mut levels = Vec::new();
        for (mut stride, mut extent) in runs {
            while let Some(radix) =
                (2..=RADIX).rev().chain(RADIX + 1..=extent).find(|radix| extent % radix == 0)
            {
                levels.push((stride, radix));
                (stride, extent) = (stride * radix, extent / radix);
            }
        }
        if levels.is_empty() {
            return partial;
        }
        let mut slots = Block::scalar(tile.vars.clone());
        slots.push(count(&self.invocations));
        let exchange = self.allocate(partial, Memory::Workgroup, &slots);
        let slot_of = |invocation| [tile.indices(), vec![invocation]].concat();
        for (level, &(stride, radix)) in levels.iter().enumerate() {
            let (indices, value) = (slot_of(self.local()), Expr::Read(Read::new(partial, tile.indices())));
            self.push(Statement::Assign(Assign::new(exchange, indices, tile, value)));
            self.push(Statement::Barrier);
            let (own, mut block) = (self.local().div_mod(stride).0.div_mod(radix).1, tile.clone());
            let partner = self.local() + (block.push(radix) - own) * stride;
            partial = self.reduce_block(op, tile, Read::new(exchange, slot_of(partner)), block);
            if level + 1 < levels.len() || self.scopes.len() > 1 {
                self.push(Statement::Barrier);
            }
        }
        partial
    }
}

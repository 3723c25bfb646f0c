//! Reduces into a register tile, sharing the work over vector lanes and invocations. Invocations that need the same tile
//! are its sharers: each reduces part of the axis, and they combine their results. So a softmax gets a workgroup a row.

use super::builder::{Evaluate, NestBuilder};
use super::keyed::{Accumulator, Keyed};
use super::span::{Span, Sweep, at_most, is_within_workgroup};
use crate::hardware::Result;
use crate::lower::bind::{Bindings, below, guarded, lookup};
use crate::lower::level::{Level, count};
use crate::lower::nest::Block;
use crate::lower::proof::is_non_negative;
use crate::schedule::{Reduction, ReductionTiling, Unrolled, ceil_div};
use crate::workload::{Atom, BinaryOp, Expr, Index, Limit, ReduceOp, Selection, TensorId, Var, gcd};

/// A larger tile has enough independent accumulators without more in vector lanes.
const MAX_TILE_WITH_LANES: i64 = 8;
/// A longer axis is walked outside the staged tile, which would otherwise have to span it.
const MAX_STAGED_AXIS: i64 = 16;
/// A shorter main axis is walked whole, whatever its limits.
const MIN_LIMITED_AXIS: i64 = 24;

/// One reduction into one tile.
struct TileReduction<'a> {
    stage: TensorId,
    tiling: &'a ReductionTiling,
    bindings: &'a Bindings,
    /// Without the guards that have become the limits of the main axis, and the ends of the others.
    term: Expr,
    limits: Vec<Limit>,
    ends: Vec<(Var, Index)>,
    result: Accumulator,
    keyed: Option<Keyed>,
    /// Above one, the extent of the accumulators' last dimension, which runs along the main axis.
    lanes: i64,
    /// Invocations that need the same tile, and take turns along the main axis.
    sharers: Vec<Var>,
    /// The stretch of the main axis to reduce.
    origin: Index,
    length: Index,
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
        let unroll = tiling.main.unroll.min(ceil_div(most, count(&sharers)));
        let (lanes, mut block) = (self.lanes_along_reduction(tile, unroll), tile.clone());
        let lanes = if tiling.dot.is_some() && self.capabilities.has_invocations() { 1 } else { lanes };
        block.push_vector(lanes, self.capabilities.lanes);
        let result = self.accumulator(id, self.arrays[id.0].dtype.widened(), reduction.op, &block);
        let keyed = reduction.key.clone().map(|key| self.begin_keyed(key, &result, tile, bindings));
        let (term, (limits, ends)) = (reduction.term.clone(), Default::default());
        let mut work = TileReduction {
            stage: id,
            tiling,
            bindings,
            term,
            limits,
            ends,
            result,
            keyed,
            lanes,
            sharers,
            origin,
            length,
        };
        self.take_limits(&mut work, &reduction.over);

        // Invocations that read limits of their own leave the loops at different times, and so cannot meet inside them.
        let (outside, is_read) = (self.context, work.limits.iter().any(|limit| limit.at.has_gather()));
        for sweep in work.sweeps(unroll, is_read) {
            self.context.staging = outside.staging && !sweep.is_edge && !is_read;
            self.context.sharing = outside.sharing && !is_read;
            self.sweep(&work, sweep, value)?;
        }
        self.context = outside;
        Ok(self.finish(&work, tile))
    }

    /// Takes the limits out of the key if there is one, and otherwise out of the term.
    fn take_limits(&self, work: &mut TileReduction, over: &[Var]) {
        let (op, arithmetic, guarded) = match &mut work.keyed {
            Some(Keyed { key, .. }) => (ReduceOp::Max, key.arithmetic, &mut key.value),
            None => (work.result.op, self.arrays[work.result.tile.0].dtype.arithmetic(), &mut work.term),
        };
        if work.tiling.dot.is_some() || !guarded.values().any(|value| matches!(value, Expr::If(..))) {
            return;
        }
        let restated =
            |limit: Limit| Limit { at: limit.at.substitute(&|var| lookup(work.bindings, var)), ..limit };
        let mut selection = Selection::of(op, arithmetic, guarded);
        if let [main] = work.tiling.main.axis.0[..]
            && main.extent >= MIN_LIMITED_AXIS
            && work.tiling.split == 1
        {
            work.limits = selection.take_limits(main, over).into_iter().map(restated).collect();
        }
        for other in
            work.tiling.others.iter().filter(|other| other.unroll == 1).flat_map(|other| &other.axis.0)
        {
            selection.guards.retain(|guard| {
                let limit = Limit::of(guard, *other)
                    .filter(|limit| !limit.is_lower && !limit.at.uses(|var| over.contains(&var)));
                let end = limit
                    .map(restated)
                    .filter(|end| !end.at.uses(is_within_workgroup) && !end.at.has_gather());
                end.map(|end| work.ends.push((*other, end.at))).is_none()
            });
        }
        if !work.limits.is_empty() || !work.ends.is_empty() {
            *guarded = selection.or_else(op.identity(arithmetic));
        }
    }

    fn finish(
        &mut self,
        TileReduction { result, keyed, sharers, lanes, tiling, .. }: &TileReduction,
        tile: &Block,
    ) -> TensorId {
        let Some(keyed) = keyed else { return self.combine(result, tile, sharers).tile };
        let mut greatest = keyed.greatest.clone();
        if *lanes > 1 || !sharers.is_empty() {
            let own = self.copy(&greatest);
            greatest = self.combine(&own, &keyed.narrowed(tile), sharers);
            self.reweigh(keyed, result, [keyed.greatest.read(), greatest.read()]);
        }
        let result = self.combine(result, tile, sharers);
        let Some(total) = &keyed.total else { return result.tile };
        let total = self.combine(total, &keyed.narrowed(tile), sharers);
        if tiling.split > 1 {
            self.members =
                [greatest, total].map(|own| self.register_tile(result.tile, tile, own.read())).into();
            return result.tile;
        }
        self.register_tile(result.tile, tile, keyed.key.weighting.normalised(result.read(), total.read()))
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
        let Sweep { start, trips, depth, unroll, is_edge } = sweep;
        if trips.range().max <= 0 {
            return Ok(());
        }
        let staged = self.context.staging && work.tiling.depth.is_some();
        let is_inside = |other: &&Unrolled| staged && other.axis.extent() <= MAX_STAGED_AXIS;
        let (inside, outside): (Vec<_>, Vec<_>) = work.tiling.others.iter().partition(is_inside);
        let (mut loops, mut block, mut bindings) =
            (Vec::new(), work.result.block.clone(), work.bindings.clone());
        let mut open = |builder: &mut Self, level, trips: Index| {
            let (var, trips) = builder.open_loop(level, trips);
            loops.extend((trips != 1.into()).then_some((var, trips)));
            Index::from(var)
        };

        let bounds = &self.pipeline.bounds;
        let trips_of = |other: &Unrolled| {
            let ends = work.ends.iter().filter(|(var, _)| other.axis.0 == [*var]);
            let all = other.axis.length(bounds).ceil_div(other.unroll);
            ends.fold(all, |trips, (_, end)| {
                Index::binary(BinaryOp::Min, trips, Index::binary(BinaryOp::Max, end.clone(), 0.into()))
            })
        };
        let mut others: Vec<_> =
            outside.into_iter().map(|other| (other, open(self, Level::Serial, trips_of(other)))).collect();
        let reach = count(&work.sharers) * depth * unroll;
        let mut first = open(self, Level::Serial, trips) * reach + &start;
        if !work.limits.is_empty() && start != 0.into() {
            first = at_most(first, &(work.length.clone() - if is_edge { 1 } else { reach }));
        }
        let step = open(self, Level::Step, depth.into());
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
            work.result.block.vector.map(Index::from).unwrap_or_default()
        } else {
            block.push(run)
        };
        block.word = block.vars.last().copied().filter(|_| by_word);
        let position = (round * count(&work.sharers) + turn) * run + lane + first;
        let mut guards = Vec::from_iter(
            below(&position, work.length.clone()).filter(|guard| !is_non_negative(guard, &loops)),
        );
        guards.extend(work.limits.iter().filter(|_| is_edge).map(|limit| limit.guard(position.clone())));
        let position = position + work.origin.clone();
        let whole = work.tiling.main.axis.length(bounds);
        if work.length.clone() * work.tiling.split != whole {
            guards.extend(below(&position, whole));
        }
        bindings.extend(work.tiling.main.axis.unravel(position));
        for (other, trip) in others {
            bindings.extend(other.axis.unravel(trip * other.unroll + block.push(other.unroll)));
        }

        let mut term = value(self, &work.term, &bindings, &block)?;
        if let Some(keyed) = &work.keyed {
            let key = value(self, &keyed.key.value, &bindings, &keyed.narrowed(&block))?;
            let total =
                keyed.key.total.as_ref().map(|own| value(self, own, &bindings, &keyed.narrowed(&block)));
            term = self.weigh(keyed, &work.result, [key, term], total.transpose()?, &guards, &block);
        }
        let has_lanes = block.vector.is_some() || !self.capabilities.has_vector_registers;
        block.dot = work.tiling.dot.filter(|_| by_word && has_lanes && guards.is_empty());
        self.accumulate(&work.result, guarded(guards, term, self.identity(&work.result)), block);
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
        let loosened = self.pipeline.stage(work.stage).predicate.iter().map(|condition| {
            let condition = condition.substitute(&|var| lookup(work.bindings, var));
            let (inner, outer) =
                condition.partition(|atom, _| !matches!(atom, Atom::Var(var) if !is_inner(*var)));
            outer + inner.range().max.min(i32::MAX.into())
        });
        loosened.filter(|guard| guard.range().min < 0).collect()
    }
}

impl TileReduction<'_> {
    /// The edges have loops of their own, which keeps guards out of the main one.
    fn sweeps(&self, unroll: i64, is_read: bool) -> Vec<Sweep> {
        let turn = count(&self.sharers);
        let depth = self.tiling.depth.unwrap_or(1).min(self.length.range().max / (turn * unroll)).max(1);
        if !self.limits.is_empty() {
            let is_inner = |var| Level::of(var) == Level::Unrolled || !is_read && is_within_workgroup(var);
            return Span::of(&self.limits, &self.length, is_inner).sweeps(turn, depth, unroll, self.lanes);
        }
        let (trips, rest) = self.length.div_mod(turn * unroll * depth);
        let (start, last) = (trips.clone() * (turn * unroll * depth), rest.ceil_div(turn * self.lanes));
        let tail = Sweep { start, trips: last, depth: 1, unroll: self.lanes, is_edge: true };
        vec![Sweep { start: 0.into(), trips, depth, unroll, is_edge: false }, tail]
    }
}

//! What a statement costs a CPU's core, with its data in the first cache.

use std::borrow::Cow;

use super::state::{AccessGroup, Counter, Dependence};
use crate::cost::counts::KernelCounts;
use crate::lower::bind::restated;
use crate::lower::level::{
    LaneRuns, Level, along_memory, count, is_lane, is_unrolled, lane_runs, lane_stride,
};
use crate::lower::nest::Assign;
use crate::schedule::{CoreModel, DotProduct};
use crate::statistics::sort_by_float;
use crate::workload::{BinaryOp, DType, Expr, Index, Read, ReduceOp, TensorId};

/// What an exponential costs, in vector instructions. They mostly wait for each other.
const SPECIAL_STEPS: f64 = 18.0;
/// The instructions that a core keeps in flight. Shorter reductions overlap each other.
const WINDOW: f64 = 120.0;
/// The registers that taking fields out of words needs besides the words: masks, offsets and partial results.
const UNPACKING_REGISTERS: f64 = 5.0;

impl Counter<'_> {
    /// Where registers are vectors, restates coordinates by the vector and the lane.
    pub fn by_lane<'i>(&self, coordinates: &'i [Index]) -> Cow<'i, [Index]> {
        let Some(vector) = self.vector else { return coordinates.into() };
        let lanes = self.capabilities.lanes;
        let element = Index::from(self.block[Level::number(vector)]) * lanes + Level::Lane.var(0, lanes);
        restated(coordinates, &[(vector, element)]).into()
    }

    /// A load is transposed only in whole squares.
    pub fn transposed_run(&self, array: TensorId, coordinates: &[Index], base: &Index) -> i64 {
        let is_scattered = |_: &_| base.probe(&|var| is_lane(var).into()) - base.probe(&|_| 0) > 2;
        let Some(vector) = self.vector.filter(is_scattered) else { return 1 };
        let lanes = self.capabilities.lanes;
        let along = along_memory(&self.arrays[array.0].view.address(coordinates), vector);
        along.filter(|along| along.extent % lanes == 0).map_or(1, |_| lanes)
    }

    /// A register tile is free to read only the way that it was written.
    pub fn register_read(&mut self, read: &Read, varies: Dependence) {
        let tile = &self.arrays[read.tensor.0];
        let permutes = match lane_stride(&tile.view.address(&self.by_lane(&read.indices))) {
            Some((0, _)) if tile.width == 1 => 0.0,
            Some((0, _)) => 1.0,
            Some((1, first))
                if tile.width > 1 && (first.common_factor() | first.offset()) % tile.width == 0 =>
            {
                0.0
            }
            _ => self.capabilities.lanes as f64 * if tile.width > 1 { 2.0 } else { 1.0 },
        };
        self.counts.core.permutes += permutes * self.operations(varies, permutes);
    }

    /// Each copy of a guard that unrolling does not settle is tested, and spread over the lanes.
    pub fn masks(&mut self, guard: &Index) {
        let (varies, (unrolled, rest)) =
            (Dependence::of_index(guard), guard.partition(|atom, _| is_unrolled(atom)));
        let (steps, range) = (unrolled.range(), rest.range());
        let mut copies = self.copies(varies);
        if Dependence::of_index(&rest).unrolled == 0 {
            let open =
                (steps.max + 1).min(range.min.saturating_neg()) - steps.min.max(range.max.saturating_neg());
            copies = copies.min(open.max(0) as f64);
        }
        let runs = copies * self.trips[varies.depth.min(self.depth())];
        self.counts.integer += 3.0 * runs;
        self.counts.core.permutes += runs;
    }

    pub fn fold(&mut self, from: TensorId, to: TensorId, trips: f64) {
        let (from, rows) = (&self.arrays[from.0], self.arrays[to.0].elements() as f64);
        let steps = (from.elements() / from.width) as f64 + 2.0 * rows * f64::from(from.width.ilog2());
        self.counts.code += steps;
        self.counts.core.cycles += trips * (steps + 20.0);
        self.depths.insert(to, self.depth());
    }

    /// `before` is the counts without this statement's arithmetic.
    pub fn core_statement(
        &mut self,
        model: CoreModel,
        assign: &Assign,
        before: &KernelCounts,
        loads: Vec<AccessGroup>,
        store: Option<AccessGroup>,
    ) {
        let (trips, points) = (self.trips(), count(&self.block) as f64);
        // Scalar arithmetic is mostly on addresses, and runs beside the vectors'.
        let integer = self.counts.integer - before.integer;
        let mut operations = self.counts.arithmetic - before.arithmetic
            + SPECIAL_STEPS * (self.counts.special - before.special)
            + (self.counts.selects - before.selects);
        let is_float = !self.arrays[assign.target.0].dtype.is_integer();
        if is_float
            && assign.update == Some(ReduceOp::Sum)
            && matches!(assign.value, Expr::Binary(BinaryOp::Mul, ..))
        {
            operations -= points * trips;
            self.counts.code -= points;
        }
        let run = || assign.store_run(&self.arrays[assign.target.0]).map_or(1, |(_, run)| run);
        let store = store.map(|store| AccessGroup { run: run(), ..store });
        let mut operands: Vec<_> = loads.iter().map(|group| self.core_access(model, group, false)).collect();
        // Words stay in registers while their fields are taken out, and so do the constants that do that.
        let words = loads.iter().zip(&operands).filter(|(group, _)| group.word > 1 && self.dot.is_none());
        let unpacking = words.map(|(_, words)| words + UNPACKING_REGISTERS).sum::<f64>();
        store.iter().for_each(|group| _ = self.core_access(model, group, true));
        self.count_misses(loads.iter().chain(&store));

        let mut stalls = 0.0;
        if assign.update.is_some() && store.is_none() {
            let target = &self.arrays[assign.target.0];
            let accumulators = (target.elements() / target.width) as f64;
            let steps = points / accumulators / self.dot.map_or(1.0, |along| along.extent as f64);
            // Only VNNI and `sdot` add to an integer total themselves. Other products need registers on the way.
            let passing = match self.dot.map(|_| self.capabilities.dot) {
                Some(DotProduct::SmallBytes | DotProduct::SevenBits) => 2.0,
                Some(DotProduct::SignedBytes | DotProduct::MixedBytes) => 0.0,
                _ => f64::from(!is_float),
            };
            // The operand with fewest registers stays in them, and the others pass through one.
            sort_by_float(&mut operands, |&registers| registers);
            let kept = if operands.len() > 1 { (operands[0] / steps).ceil() } else { 0.0 };
            let available = self.capabilities.registers as f64 - model.reserved_registers;
            let excess =
                (accumulators + kept + 1.0 + passing + unpacking.min(accumulators + UNPACKING_REGISTERS)
                    - available)
                    .max(0.0);
            self.counts.core.spills += excess * steps * trips;
            let length = points * self.loops.last().map_or(1, |var| var.extent) as f64;
            // A spilled accumulator also waits for its store and its load.
            let latency = if excess > 0.0 {
                3.0 * model.fma_latency
            } else if passing == 0.0 {
                model.fma_latency
            } else {
                1.0
            };
            stalls = steps * trips * latency * length / (length + WINDOW);
        }

        let (core, earlier) = (&mut self.counts.core, &before.core);
        let (spills, permutes) = (core.spills - earlier.spills, core.permutes - earlier.permutes);
        let masked = core.masked_loads - earlier.masked_loads;
        let loads =
            core.loads - earlier.loads + 0.5 * masked + 0.4 * (core.unaligned - earlier.unaligned) + spills;
        let stores = core.stores - earlier.stores + spills;
        let overhead = if assign.update.is_some() || store.is_some() { 3.0 * trips } else { 0.0 };
        let bounds = [
            // A mask is applied by the units that do arithmetic.
            (operations + masked) / 2.0,
            loads / 2.0,
            stores,
            permutes,
            (operations + loads + stores + permutes + integer + overhead) / 4.0,
            stalls,
        ];
        core.cycles += bounds.iter().map(|bound| bound.powi(4)).sum::<f64>().sqrt().sqrt() + spills;
        core.operations += operations;
        core.stalls += (stalls - operations / 2.0).max(0.0);
    }

    /// Gives the number of values that are loaded in each iteration.
    fn core_access(&mut self, model: CoreModel, group: &AccessGroup, is_store: bool) -> f64 {
        let (offsets, lanes) = (group.distinct_offsets(), self.capabilities.lanes);
        let mut varies = Dependence::of_index(&group.base);
        if is_store
            || offsets.len() as f64 * self.copies(varies) > self.capabilities.max_hoisted_values as f64
        {
            varies.depth = self.depth();
        }
        let (stride, dtype) = (lane_stride(&group.base), self.arrays[group.array.0].dtype);
        if group.word > 1 && !is_store {
            let words = offsets.len() as f64 / group.word as f64;
            // Each element is masked out of its word, unless a dot product takes the word, perhaps widened.
            let steps = if self.dot.is_some() {
                f64::from(dtype.per_word() > group.word) / 2.0
            } else {
                group.word as f64 / 2.0
            };
            let loads = words * self.operations(varies, words * (1.0 + 2.0 * steps));
            self.counts.core.loads += loads * if group.may_overrun { 1.5 } else { 1.0 };
            self.counts.core.permutes += loads * steps;
            return if varies.depth < self.depth() { 0.0 } else { words * self.copies(varies) };
        }
        let first_vector =
            || group.base.substitute(&|var| (Level::of(var) == Level::Unrolled).then(Index::default));
        let (accesses, permutes, is_vector) = match stride {
            Some((0, _)) => (1.0, 0.0, false),
            Some((1, _)) => (1.0, 0.0, true),
            Some((-2 | -1 | 2, _)) if !is_store => (2.0, 2.0, true),
            _ if group.run > 1 => {
                let runs = (lanes / group.run) as f64;
                (runs, f64::from(group.run.ilog2()) + runs - 1.0, true)
            }
            None if let Some(LaneRuns { starts: runs, .. }) =
                lane_runs(&first_vector(), lanes).filter(|_| !is_store) =>
            {
                (runs.len() as f64, 2.0 * runs.len() as f64, true)
            }
            _ if !is_store
                && group.guarded
                && self.arrays[group.array.0].is_gathered_at_once(&group.base, self.capabilities) =>
            {
                (2.0 * lanes as f64, 0.0, true)
            }
            _ => (lanes as f64, lanes as f64, false),
        };
        let is_converted_in_one_step = model.has_widening_loads && !is_store && !group.may_overrun;
        let permutes = permutes
            + if self.dot.is_some() { 1.0 } else { 0.0 }
            + match dtype {
                DType::F32 | DType::I32 | DType::U32 => 0.0,
                DType::I16 | DType::I8 | DType::U8
                    if is_vector && !group.may_overrun && model.has_widening_loads =>
                {
                    accesses * if is_store { 2.0 } else { 0.5 }
                }
                DType::I4 | DType::U4 if is_converted_in_one_step => 4.0 * accesses,
                _ if is_converted_in_one_step => 2.0 * accesses,
                _ => 8.0 * accesses,
            };
        // A scalar that may be out of range is clamped, and then selected.
        let checks = if group.may_overrun && !is_vector { 4.0 * accesses } else { 0.0 };
        let values = offsets.len() as f64;
        let runs = values
            * self.operations(varies, values * (accesses + permutes + checks + f64::from(group.may_overrun)));
        self.counts.integer += runs * checks;
        let core = &mut self.counts.core;
        *if is_store { &mut core.stores } else { &mut core.loads } += runs * (accesses + checks / 2.0);
        core.permutes += runs * permutes;
        if let Some((_, first)) = stride.filter(|_| is_vector) {
            let unaligned =
                offsets.iter().filter(|&offset| (first.common_factor() | offset) % lanes != 0).count();
            core.unaligned += runs * accesses * unaligned as f64 / values;
            core.masked_loads += if group.may_overrun { runs * accesses } else { 0.0 };
        }
        if varies.depth < self.depth() { 0.0 } else { values * self.copies(varies) }
    }
}

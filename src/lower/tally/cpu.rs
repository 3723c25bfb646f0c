//! What a statement costs a CPU's core, with its data in the first cache.

use std::borrow::Cow;

use super::{Counter, Group, Tally, Varies};
use crate::hardware::{Cpu, Isa};
use crate::lower::level::{Level, along_memory, count, is_lane, lane_stride};
use crate::lower::limits::most_hoisted;
use crate::lower::nest::Assign;
use crate::workload::{BinaryOp, DType, Expr, Index, Read, ReduceOp, TensorId};

/// What an exponential costs, in vector instructions. They mostly wait for each other.
const SPECIAL_STEPS: f64 = 18.0;
/// The instructions that a core keeps in flight. Shorter reductions overlap each other.
const WINDOW: f64 = 120.0;

/// What one task does, in instructions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Core {
    pub cycles: f64,
    pub operations: f64,
    pub loads: f64,
    pub masked_loads: f64,
    /// Those that may straddle two cache lines.
    pub unaligned: f64,
    pub stores: f64,
    /// Moves between lanes, as in a vector gathered from scalars.
    pub permutes: f64,
    pub spills: f64,
    /// Cycles spent waiting for an accumulator's last result.
    pub stalls: f64,
    /// The lines that each level of cache lacks, with those that no prefetcher expects counted more.
    pub misses: [f64; 3],
}

impl Counter<'_> {
    /// On a CPU, restates coordinates by the vector and the lane.
    pub fn by_lane<'i>(&self, coordinates: &'i [Index]) -> Cow<'i, [Index]> {
        let Some((cpu, vector)) = self.cpu.zip(self.vector) else { return coordinates.into() };
        let element =
            Index::from(self.block[Level::number(vector)]) * cpu.lanes() + Level::Lane.var(0, cpu.lanes());
        coordinates
            .iter()
            .map(|index| index.substitute(&|var| (var == vector).then(|| element.clone())))
            .collect()
    }

    /// A load is transposed only in whole squares.
    pub fn transposed_run(&self, array: TensorId, coordinates: &[Index], base: &Index) -> i64 {
        let is_scattered = |_: &_| base.probe(&|var| is_lane(var).into()) - base.probe(&|_| 0) > 2;
        let Some((cpu, vector)) = self.cpu.zip(self.vector).filter(is_scattered) else { return 1 };
        let along = along_memory(&self.arrays[array.0].view.address(coordinates), vector);
        along.filter(|along| along.extent % cpu.lanes() == 0).map_or(1, |_| cpu.lanes())
    }

    /// A register tile is free to read only the way that it was written.
    pub fn register_read(&mut self, read: &Read, varies: Varies) {
        let tile = &self.arrays[read.tensor.0];
        let permutes = match lane_stride(&tile.view.address(&self.by_lane(&read.indices))) {
            Some((0, _)) if tile.width == 1 => 0.0,
            Some((0, _)) => 1.0,
            Some((1, first))
                if tile.width > 1 && (first.common_factor() | first.offset()) % tile.width == 0 =>
            {
                0.0
            }
            _ => self.cpu.map_or(1, Cpu::lanes) as f64 * if tile.width > 1 { 2.0 } else { 1.0 },
        };
        self.tally.core.permutes += permutes * self.operations(varies, permutes);
    }

    pub fn fold(&mut self, from: TensorId, to: TensorId, trips: f64) {
        let (from, rows) = (&self.arrays[from.0], self.arrays[to.0].elements() as f64);
        let steps = (from.elements() / from.width) as f64 + 2.0 * rows * f64::from(from.width.ilog2());
        self.tally.code += steps;
        self.tally.core.cycles += trips * (steps + 20.0);
        self.depths.insert(to, self.trips.len() - 1);
    }

    /// `before` is the tally without this statement's arithmetic.
    pub fn core_statement(
        &mut self,
        cpu: &Cpu,
        assign: &Assign,
        before: &Tally,
        loads: Vec<Group>,
        store: Option<Group>,
    ) {
        let (trips, points) = (self.trips[self.trips.len() - 1], count(&self.block) as f64);
        // Scalar arithmetic is mostly on addresses, and runs beside the vectors'.
        let integer = self.tally.integer - before.integer;
        let mut operations = self.tally.arithmetic - before.arithmetic
            + SPECIAL_STEPS * (self.tally.special - before.special)
            + (self.tally.selects - before.selects);
        if assign.update == Some(ReduceOp::Sum) && matches!(assign.value, Expr::Binary(BinaryOp::Mul, ..)) {
            operations -= points * trips;
            self.tally.code -= points;
        }
        let run = || assign.store_run(&self.arrays[assign.target.0]).map_or(1, |(_, run)| run);
        let store = store.map(|store| Group { run: run(), ..store });
        let mut operands: Vec<_> = loads.iter().map(|group| self.core_access(cpu, group, false)).collect();
        store.iter().for_each(|group| _ = self.core_access(cpu, group, true));
        self.count_misses(cpu, loads.iter().chain(&store));

        let mut stalls = 0.0;
        if assign.update.is_some() {
            let target = &self.arrays[assign.target.0];
            let accumulators = (target.elements() / target.width) as f64;
            let steps = points / accumulators;
            // The operand with fewest registers stays in them, and the others pass through one.
            operands.sort_by(f64::total_cmp);
            let kept = if operands.len() > 1 { (operands[0] / steps).ceil() } else { 0.0 };
            let excess = (accumulators + kept + 1.0 - cpu.vector_registers() as f64).max(0.0);
            self.tally.core.spills += excess * steps * trips;
            let length = points * self.loops.last().map_or(1, |var| var.extent) as f64;
            // A spilled accumulator also waits for its store and its load.
            let latency = f64::from(cpu.fma_latency) * if excess > 0.0 { 3.0 } else { 1.0 };
            stalls = steps * trips * latency * length / (length + WINDOW);
        }

        let (core, earlier) = (&mut self.tally.core, &before.core);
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
    fn core_access(&mut self, cpu: &Cpu, group: &Group, is_store: bool) -> f64 {
        let mut offsets = group.offsets.clone();
        offsets.sort_unstable();
        offsets.dedup();
        let (mut varies, lanes) = (Varies::default(), cpu.lanes());
        group.base.for_each_var(&mut |var| varies = varies.with(Varies::of(var)));
        if is_store || offsets.len() as f64 * self.copies(varies) > most_hoisted(cpu) as f64 {
            varies.depth = self.trips.len() - 1;
        }
        let stride = lane_stride(&group.base);
        let (accesses, permutes, is_vector) = match stride {
            Some((0, _)) => (1.0, 0.0, false),
            Some((1, _)) => (1.0, 0.0, true),
            Some((-2 | -1 | 2, _)) if !is_store => (2.0, 2.0, true),
            _ if group.run > 1 => {
                let runs = (lanes / group.run) as f64;
                (runs, f64::from(group.run.ilog2()) + runs - 1.0, true)
            }
            _ => (lanes as f64, lanes as f64, false),
        };
        let is_converted_in_one_step =
            matches!(cpu.isa, Isa::Avx2 | Isa::Avx512) && !is_store && !group.strays;
        let permutes = permutes
            + match self.arrays[group.array.0].dtype {
                DType::F32 | DType::I32 | DType::U32 => 0.0,
                _ if is_converted_in_one_step => 2.0 * accesses,
                _ => 8.0 * accesses,
            };
        // A scalar that may stray is clamped, and then selected.
        let checks = if group.strays && !is_vector { 4.0 * accesses } else { 0.0 };
        let values = offsets.len() as f64;
        let runs = values
            * self.operations(varies, values * (accesses + permutes + checks + f64::from(group.strays)));
        self.tally.integer += runs * checks;
        let core = &mut self.tally.core;
        *if is_store { &mut core.stores } else { &mut core.loads } += runs * (accesses + checks / 2.0);
        core.permutes += runs * permutes;
        if let Some((_, first)) = stride.filter(|_| is_vector) {
            let unaligned =
                offsets.iter().filter(|&offset| (first.common_factor() | offset) % lanes != 0).count();
            core.unaligned += runs * accesses * unaligned as f64 / values;
            core.masked_loads += if group.strays { runs * accesses } else { 0.0 };
        }
        if varies.depth + 1 < self.trips.len() { 0.0 } else { values * self.copies(varies) }
    }
}

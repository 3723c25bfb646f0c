//! Counts what one invocation of a nest will do once it is unrolled, without unrolling it. That is why a search can judge
//! a point in under a millisecond.

mod cache;
mod cpu;
mod expression;
mod gpu;
mod state;

use rustc_hash::FxHashMap;

use super::counts::{KernelCounts, WARP};
use crate::lower::level::{count, digits_of};
use crate::lower::nest::{Assign, Memory, Nest, Nests, Statement, workgroup_bytes};
use crate::schedule::{Capabilities, DotProduct, MachineModel};
use crate::workload::{Index, Var};
use state::{ACCESS_CODE, Counter, Dependence};

/// The share of its trips that a loop with guards is taken to make.
const GUARDED_SHARE: f64 = 0.6;

pub fn count_kernel(nest: &Nest, nests: &Nests, capabilities: &Capabilities) -> KernelCounts {
    let (arrays, invocations) = (&nests.arrays, count(&nest.invocations));
    let workgroups = Vec::from_iter(nest.workgroups.iter().map(|&var| at_work(var, &nest.guards)));
    let counts = KernelCounts {
        workgroups: count(&workgroups) as f64,
        invocations: invocations as f64,
        workgroup_bytes: workgroup_bytes(nest.arrays().iter().map(|id| &arrays[id.0])) as f64,
        ..KernelCounts::default()
    };
    let warp = (0..invocations.min(WARP)).map(|number| digits_of(&nest.invocations, number)).collect();
    let mut counter = Counter {
        counts,
        nest,
        arrays,
        warp,
        trips: vec![1.0],
        depths: FxHashMap::default(),
        capabilities,
        core: if let MachineModel::Cores(core) = capabilities.machine_model { Some(core) } else { None },
        loops: Vec::new(),
        proven: Vec::new(),
        workgroups,
        block: Vec::new(),
        vector: None,
        dot: None,
        misses: FxHashMap::default(),
        unprefetched: nests.prepare.iter().map(|nest| nest.output).collect(),
        groups: Vec::new(),
        hoisted: 0.0,
        prefetched: 0.0,
    };
    counter.statements(&nest.body);
    counter.total_misses();
    counter.counts
}

/// A digit of the workgroup's number, up to the last value that has work at a typical length.
fn at_work(digit: Var, guards: &[Index]) -> Var {
    let limit = |guard: &Index| {
        let [first, second] = [0, 1].map(|value| guard.probe(&|var| if var == digit { value } else { 0 }));
        (second < first).then(|| first / (first - second) + 1)
    };
    Var { extent: guards.iter().filter_map(limit).fold(digit.extent, i64::min).max(1), ..digit }
}

impl<'a> Counter<'a> {
    fn statements(&mut self, statements: &'a [Statement]) {
        for statement in statements {
            let trips = self.trips();
            match statement {
                Statement::Loop { var, trips: own, guards, body } => {
                    // A triangle's rows are half as long as its last, on average.
                    let middle = if own.has_gather() { 0 } else { own.probe(&|var| var.extent / 2) };
                    let typical = own.probe(&|_| 0).max(middle).max(0);
                    let inside = trips * typical as f64 * if guards.is_empty() { 1.0 } else { GUARDED_SHARE };
                    self.counts.iterations += inside;
                    self.trips.push(inside);
                    self.loops.push(Var { extent: typical.max(1), ..*var });
                    self.proven.push((*var, own.clone()));
                    let prefetched = self.prefetched;
                    self.statements(body);
                    self.prefetched = prefetched;
                    self.proven.pop();
                    self.loops.pop();
                    self.trips.pop();
                }
                Statement::Assign(assign) => self.assign(assign),
                Statement::Shuffle { tile, lanes, .. } => {
                    let shuffles = self.arrays[tile.0].elements() as f64 * f64::from(lanes.ilog2());
                    self.counts.shuffles += shuffles * trips;
                    self.counts.code += shuffles * ACCESS_CODE;
                }
                Statement::Spread { to, .. } => {
                    let broadcasts = self.arrays[to.0].elements() as f64;
                    self.counts.shuffles += broadcasts * trips;
                    self.counts.code += broadcasts * 2.0;
                    self.depths.insert(*to, self.depth());
                }
                Statement::Fold { from, to, .. } => self.fold(*from, *to, trips),
                Statement::Prefetch { array, .. } => {
                    self.unprefetched.retain(|weight| weight != array);
                    self.counts.code += 1.0;
                    self.counts.core.cycles += trips / 8.0;
                }
                Statement::Barrier => self.counts.barriers += trips,
            }
        }
    }

    fn assign(&mut self, assign: &'a Assign) {
        let target = &self.arrays[assign.target.0];
        let vector = assign.block.vector.filter(|_| self.capabilities.has_vector_registers);
        let in_vectors =
            |&var: &Var| Var { extent: vector.map_or(var.extent, |_| assign.block.steps(var)), ..var };
        self.block = assign.block.vars.iter().map(in_vectors).collect();
        (self.vector, self.hoisted, self.dot) =
            (vector, 0.0, assign.block.word.filter(|_| assign.block.dot.is_some()));
        let before = self.counts.clone();
        let everywhere = Dependence { unrolled: u64::MAX, depth: self.depth() };
        let value = self.expr(&assign.value);
        let is_prefetch = assign.update.is_none() && self.depths.contains_key(&assign.target);
        self.prefetched += if is_prefetch { target.elements() as f64 } else { 0.0 };
        let waits = !is_prefetch
            && self.groups.iter().any(|group| matches!(self.arrays[group.array.0].memory, Memory::Buffer(_)));
        self.counts.waits += if waits { self.trips[value.depth.min(everywhere.depth)] } else { 0.0 };
        let loads = std::mem::take(&mut self.groups);

        let mut held = 0.0;
        if target.memory != Memory::Registers {
            self.group(assign.target, &assign.indices, !assign.guards.is_empty());
        } else if assign.update.is_some() {
            let additions = self.operations(everywhere, 1.0);
            // A dot product takes the place of a multiplication and an addition for each of its terms.
            let steps = if matches!(self.capabilities.dot, DotProduct::SmallBytes | DotProduct::SevenBits) {
                2.0
            } else {
                1.0
            };
            let saved = self.dot.map_or(0.0, |along| 2.0 - steps / along.extent as f64);
            self.counts.arithmetic += additions * (1.0 - saved);
            // A software adapter has no such instruction. Its code also takes the words apart.
            let is_emulated =
                self.dot.is_some() && matches!(self.capabilities.machine_model, MachineModel::SoftwareWarps);
            self.counts.code += self.copies(everywhere) * if is_emulated { 2.0 } else { -saved };
            held = target.elements() as f64;
        } else {
            self.depths.insert(assign.target, everywhere.depth);
        }
        let store = self.groups.pop();
        match self.core {
            Some(core) => {
                held /= target.width as f64;
                self.core_statement(core, assign, &before, loads, store);
            }
            None => self.warp_accesses(assign, loads, store),
        }
        self.counts.accumulators = self.counts.accumulators.max(held);
        self.counts.live = self.counts.live.max(held + self.hoisted + self.prefetched);
        self.counts.unrolled = self.counts.unrolled.max(count(&assign.block.vars) as f64);
    }
}

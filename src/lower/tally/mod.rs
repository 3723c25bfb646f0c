//! Counts what one invocation of a nest will do once it is unrolled, without unrolling it.

mod cache;
mod cpu;
mod expression;
mod gpu;

pub use cpu::Core;
pub use gpu::WARP;

use rustc_hash::FxHashMap;

use super::level::{Level, count, digits_of};
use super::limits::{arrays_of, workgroup_bytes};
use super::nest::{Array, Assign, Memory, Nest, Nests, Statement};
use crate::hardware::{Cpu, Hardware};
use crate::workload::{Index, TensorId, Var};

/// The share of its trips that a loop with guards is taken to make.
const GUARDED_SHARE: f64 = 0.6;
/// The code that loads an element, beside that of an addition. Storing one takes half as much.
const ACCESS_CODE: f64 = 8.0;

/// Operations are counted as often as they run: on a GPU as scalars, and on a CPU as instructions.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub workgroups: f64,
    pub invocations: f64,
    pub workgroup_bytes: f64,
    pub arithmetic: f64,
    /// Division, roots, exponentials and the like.
    pub special: f64,
    pub integer: f64,
    pub selects: f64,
    pub buffer_loads: Accesses,
    pub buffer_stores: Accesses,
    pub workgroup_loads: Accesses,
    pub workgroup_stores: Accesses,
    pub barriers: f64,
    pub shuffles: f64,
    pub iterations: f64,
    /// Statements that wait for a buffer.
    pub waits: f64,
    /// Loads that are a line or more from the same load in the previous iteration.
    pub far_loads: f64,
    /// Bytes that the whole workgroup moves to and from buffers.
    pub traffic: f64,
    /// Scalars that stay in registers through a loop.
    pub live: f64,
    pub accumulators: f64,
    /// The most points that a statement is unrolled over.
    pub unrolled: f64,
    /// Operations in the source, weighted by what they cost a compiler.
    pub code: f64,
    pub core: Core,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Accesses {
    pub instructions: f64,
    pub elements: f64,
    /// Cache lines, or turns at the banks of workgroup memory, that a warp needs.
    pub transactions: f64,
}

/// What a value depends on: unrolled variables by their position, and loops.
#[derive(Clone, Copy, Default)]
struct Varies {
    unrolled: u64,
    depth: usize,
}

impl Varies {
    fn with(self, other: Varies) -> Varies {
        Varies { unrolled: self.unrolled | other.unrolled, depth: self.depth.max(other.depth) }
    }

    fn of(var: Var) -> Varies {
        let unrolled = if Level::of(var) == Level::Unrolled { 1 << Level::number(var).min(63) } else { 0 };
        Varies { unrolled, depth: Level::depth(var) }
    }
}

/// A statement's accesses to one array whose addresses differ by constants.
struct Group {
    array: TensorId,
    base: Index,
    offsets: Vec<i64>,
    guarded: bool,
    /// On a CPU, some of its lanes may be out of range.
    strays: bool,
    /// On a CPU, the elements that move at once where the lanes are far apart.
    run: i64,
}

struct Counter<'a> {
    tally: Tally,
    nest: &'a Nest,
    arrays: &'a [Array],
    /// The digits of each invocation of the first warp.
    warp: Vec<Vec<i64>>,
    /// How often the kernel's body runs, then that of each open loop.
    trips: Vec<f64>,
    /// The depth at which each register tile's values are known.
    depths: FxHashMap<TensorId, usize>,
    cpu: Option<&'a Cpu>,
    /// The open loops.
    loops: Vec<Var>,
    /// The statement's variables. On a CPU the one along its vectors counts whole vectors.
    block: Vec<Var>,
    vector: Option<Var>,
    misses: FxHashMap<TensorId, cache::Misses>,
    /// The packed weights that nothing prefetches.
    awaited: Vec<TensorId>,
    groups: Vec<Group>,
    hoisted: f64,
}

impl Tally {
    pub fn of(nest: &Nest, Nests { arrays, prepare, .. }: &Nests, hardware: &Hardware) -> Tally {
        let invocations = count(&nest.invocations);
        let tally = Tally {
            workgroups: count(&nest.workgroups) as f64,
            invocations: invocations as f64,
            workgroup_bytes: workgroup_bytes(arrays_of(nest).iter().map(|id| &arrays[id.0])) as f64,
            ..Tally::default()
        };
        let warp = (0..invocations.min(WARP)).map(|number| digits_of(&nest.invocations, number)).collect();
        let mut counter = Counter {
            tally,
            nest,
            arrays,
            warp,
            trips: vec![1.0],
            depths: FxHashMap::default(),
            cpu: hardware.cpu(),
            loops: Vec::new(),
            block: Vec::new(),
            vector: None,
            misses: FxHashMap::default(),
            awaited: prepare.iter().map(|nest| nest.output).collect(),
            groups: Vec::new(),
            hoisted: 0.0,
        };
        counter.statements(&nest.body);
        counter.total_misses();
        counter.tally
    }
}

impl<'a> Counter<'a> {
    fn statements(&mut self, statements: &'a [Statement]) {
        for statement in statements {
            let trips = self.trips[self.trips.len() - 1];
            match statement {
                Statement::Loop { var, guards, body } => {
                    let inside =
                        trips * var.extent as f64 * if guards.is_empty() { 1.0 } else { GUARDED_SHARE };
                    self.tally.iterations += inside;
                    self.trips.push(inside);
                    self.loops.push(*var);
                    self.statements(body);
                    self.loops.pop();
                    self.trips.pop();
                }
                Statement::Assign(assign) => self.assign(assign),
                Statement::Shuffle { tile, lanes, .. } => {
                    let shuffles = self.arrays[tile.0].elements() as f64 * f64::from(lanes.ilog2());
                    self.tally.shuffles += shuffles * trips;
                    self.tally.code += shuffles * ACCESS_CODE;
                }
                Statement::Spread { to, .. } => {
                    let broadcasts = self.arrays[to.0].elements() as f64;
                    self.tally.shuffles += broadcasts * trips;
                    self.tally.code += broadcasts * 2.0;
                    self.depths.insert(*to, self.trips.len() - 1);
                }
                Statement::Fold { from, to, .. } => self.fold(*from, *to, trips),
                Statement::Prefetch { array, .. } => {
                    self.awaited.retain(|weight| weight != array);
                    self.tally.code += 1.0;
                    self.tally.core.cycles += trips / 8.0;
                }
                Statement::Barrier => self.tally.barriers += trips,
            }
        }
    }

    fn assign(&mut self, assign: &'a Assign) {
        let target = &self.arrays[assign.target.0];
        let in_vectors = |&var: &Var| Var { extent: assign.block.steps(var), ..var };
        self.block = self
            .cpu
            .map_or(assign.block.vars.clone(), |_| assign.block.vars.iter().map(in_vectors).collect());
        (self.vector, self.hoisted) = (self.cpu.and(assign.block.vector), 0.0);
        let before = self.tally.clone();
        let everywhere = Varies { unrolled: u64::MAX, depth: self.trips.len() - 1 };
        let value = self.expr(&assign.value);
        let waits =
            self.groups.iter().any(|group| matches!(self.arrays[group.array.0].memory, Memory::Buffer(_)));
        self.tally.waits += if waits { self.trips[value.depth.min(everywhere.depth)] } else { 0.0 };
        let loads = std::mem::take(&mut self.groups);

        let mut held = 0.0;
        if target.memory != Memory::Registers {
            self.group(assign.target, &assign.indices, !assign.guards.is_empty());
        } else if assign.update.is_some() {
            self.tally.arithmetic += self.operations(everywhere, 1.0);
            held = target.elements() as f64;
        } else {
            self.depths.insert(assign.target, everywhere.depth);
        }
        let store = self.groups.pop();
        match self.cpu {
            Some(cpu) => {
                held /= target.width as f64;
                self.core_statement(cpu, assign, &before, loads, store);
            }
            None => self.warp_accesses(assign, loads, store),
        }
        self.tally.accumulators = self.tally.accumulators.max(held);
        self.tally.live = self.tally.live.max(held + self.hoisted);
        self.tally.unrolled = self.tally.unrolled.max(count(&assign.block.vars) as f64);
    }

    /// The copies of an operation that unrolling leaves.
    fn copies(&self, varies: Varies) -> f64 {
        let used = self.block.iter().enumerate().filter(|(at, _)| varies.unrolled >> (*at).min(63) & 1 == 1);
        used.map(|(_, var)| var.extent as f64).product()
    }

    /// How often an operation runs. Adds its copies to the code.
    fn operations(&mut self, varies: Varies, code: f64) -> f64 {
        let copies = self.copies(varies);
        self.tally.code += copies * code;
        copies * self.trips[varies.depth.min(self.trips.len() - 1)]
    }
}

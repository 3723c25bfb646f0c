//! Unrolls register tiles into named values and vectors. On the way it shares loads, hoists what a
//! loop does not change, and drops the guards that ranges prove.

mod assign;
mod evaluate;
mod integers;
mod load;
mod loops;
mod order;
mod transpose;
mod values;
mod vector;

use rustc_hash::FxHashMap;

use super::code::{Binding, Instruction, Kernel, Lowered, Op, Type, ValueId};
use super::level::{Level, count};
use super::limits::{most_hoisted, workgroup_bytes};
use super::nest::{Array, Nest, Nests, QUAD, Statement};
use crate::hardware::Hardware;
use crate::schedule::{LoopAxis, ceil_div};
use crate::workload::{Atom, Read, ReduceOp, TensorId, Var};
use evaluate::At;
use values::{INT, Values};

pub fn unroll(nests: Nests, hardware: &Hardware) -> Lowered {
    let Nests { arrays, interface, prepare, run } = nests;
    let kernels = |nests: Vec<Nest>, runs_once| {
        nests.iter().map(|nest| kernel(nest, runs_once, &arrays, hardware)).collect()
    };
    Lowered {
        prepare: kernels(prepare, true),
        run: kernels(run, false),
        arrays,
        interface,
        hardware: hardware.clone(),
    }
}

fn kernel(nest: &Nest, runs_once: bool, arrays: &[Array], hardware: &Hardware) -> Kernel {
    let mut unroller = Unroller { arrays, scopes: vec![Vec::new()], ..Unroller::default() };
    unroller.values.has_integer_vectors = hardware.cpu().is_some();
    unroller.bind_digits(
        &nest.workgroups,
        Op::WorkgroupNumber,
        Level::Workgroup.var(nest.workgroups.len(), count(&nest.workgroups)),
    );
    unroller.bind_digits(
        &nest.invocations,
        Op::InvocationNumber,
        Level::Local.var(0, count(&nest.invocations)),
    );
    if let Some(cpu) = hardware.cpu() {
        let (lane, lanes) = (Level::Lane.var(0, cpu.lanes()), cpu.lanes());
        unroller.vars.insert(lane, unroller.values.make(Op::LaneNumbers, &[], Type { lanes, ..INT }));
        (unroller.lane, unroller.most_hoisted) = (Some(lane), Some(most_hoisted(cpu)));
    }
    unroller.statements(&nest.body);
    let Unroller { values, mut scopes, bindings, variables, .. } = unroller;
    Kernel {
        output: nest.output,
        runs_once,
        workgroups: count(&nest.workgroups),
        invocations: count(&nest.invocations),
        workgroup_bytes: workgroup_bytes(bindings.iter().map(|binding| &arrays[binding.array.0])),
        bindings,
        values: values.all,
        variables,
        body: scopes.remove(0),
    }
}

#[derive(Default)]
struct Unroller<'a> {
    arrays: &'a [Array],
    /// On a CPU, the variable that runs across a vector.
    lane: Option<Var>,
    most_hoisted: Option<i64>,
    values: Values,
    /// The kernel's body, then that of each open loop.
    scopes: Vec<Vec<Instruction>>,
    /// Which values have a [`Instruction::Let`].
    emitted: Vec<bool>,
    vars: FxHashMap<Var, ValueId>,
    /// Since the last loop began. Nested gathers would otherwise take exponential time.
    atoms: FxHashMap<Atom, ValueId>,
    /// What each register tile holds now, a vector or a scalar at a time.
    tiles: FxHashMap<TensorId, Vec<ValueId>>,
    /// The first of the variables that carry a tile round a loop.
    carriers: FxHashMap<TensorId, usize>,
    variables: Vec<TensorId>,
    bindings: Vec<Binding>,
    /// Counts loop edges and barriers: wherever variables or workgroup memory may change.
    epoch: usize,
    /// The last barrier's epoch and depth. No load of workgroup memory moves above it.
    barrier: (usize, usize),
    /// The same for the loads of the read at hand, on a CPU.
    floor: (usize, usize),
    /// The statement's elements so far, by the read and the values of the variables that it uses.
    elements: FxHashMap<(*const Read, i64), ValueId>,
}

impl Unroller<'_> {
    fn depth(&self) -> usize {
        self.scopes.len() - 1
    }

    fn push(&mut self, instruction: Instruction) {
        let depth = self.depth();
        self.scopes[depth].push(instruction);
    }

    /// Makes sure that a value is computed by now.
    fn emit(&mut self, value: ValueId) -> ValueId {
        self.emitted.resize(self.values.all.len(), false);
        // Chains of values are too long for recursion.
        let mut pending = vec![value];
        while let Some(&id) = pending.last() {
            let value = self.values.get(id);
            if let Some(&operand) = value.operands.iter().find(|operand| !self.emitted[operand.0]) {
                pending.push(operand);
                continue;
            }
            pending.pop();
            if !std::mem::replace(&mut self.emitted[id.0], true) && !value.op.is_name() {
                self.scopes[self.values.depth(id)].push(Instruction::Let(id));
                if let Some(array) = value.op.loaded_array() {
                    self.bind(array, self.arrays[array.0].width);
                }
            }
        }
        value
    }

    fn bind(&mut self, array: TensorId, width: i64) {
        if !self.bindings.iter().any(|binding| binding.array == array) {
            self.bindings.push(Binding { array, width });
        }
    }

    fn bind_digits(&mut self, digits: &[Var], op: Op, number: Var) {
        let value = self.values.make(op, &[], INT);
        self.vars.insert(number, value);
        for (var, index) in LoopAxis(digits.to_vec()).unravel(number.into()) {
            let value = self.index(&index);
            self.vars.insert(var, value);
        }
    }

    fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Loop { var, guards, body } => self.repeat(*var, guards, body),
                Statement::Assign(assign) => self.assign(assign),
                Statement::Shuffle { tile, op, lanes } => self.shuffle(*tile, *op, *lanes),
                Statement::Spread { from, to, dimension } => self.spread(*from, *to, *dimension),
                Statement::Fold { from, to, op } => self.fold(*from, *to, *op),
                Statement::Prefetch { array, address, cache } => {
                    let index = self.index(address);
                    let prefetch =
                        Instruction::Prefetch { array: *array, index: self.emit(index), cache: *cache };
                    self.push(prefetch);
                    self.bind(*array, 1);
                }
                Statement::Barrier => {
                    self.push(Instruction::Barrier);
                    self.epoch += 1;
                    self.barrier = (self.epoch, self.depth());
                }
            }
        }
    }

    fn shuffle(&mut self, tile: TensorId, op: ReduceOp, lanes: i64) {
        let mut held = self.tiles[&tile].clone();
        for mask in (0..lanes.ilog2()).map(|bit| 1 << bit) {
            for value in &mut held {
                let other =
                    self.values.lanewise(Op::ShuffleXor(mask), &[*value], self.arrays[tile.0].scalar());
                *value = self.values.binary(op.combiner(), *value, other);
            }
        }
        self.tiles.insert(tile, held);
    }

    fn spread(&mut self, from: TensorId, to: TensorId, dimension: usize) {
        let shape = self.arrays[to.0].shape();
        let (side, inner) = (shape[dimension], shape[dimension + 1..].iter().product::<i64>());
        let length = ceil_div(side, QUAD);
        let whole = (0..shape.iter().product()).map(|at: i64| {
            let (outer, along) = (at / inner / side, at / inner % side);
            let part = self.tiles[&from][((outer * length + along % length) * inner + at % inner) as usize];
            self.values.lanewise(
                Op::QuadBroadcast((along / length) as u32),
                &[part],
                self.arrays[to.0].scalar(),
            )
        });
        let whole = whole.collect();
        self.tiles.insert(to, whole);
    }
}

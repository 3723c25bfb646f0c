//! Unrolls register tiles into named values and vectors. On the way it shares loads, hoists what a
//! loop does not change, and drops the guards that ranges prove.

mod evaluate;
mod load;
mod order;
mod transpose;
mod values;
mod vector;

use rustc_hash::FxHashMap;

use super::code::{Binding, Instruction, Kernel, Lowered, Op, Scalar, Type, ValueId};
use super::limits::{most_hoisted, workgroup_bytes};
use super::nest::{Array, Assign, Level, Memory, Nest, Nests, QUAD, Statement, count, digits_of};
use crate::hardware::Hardware;
use crate::schedule::{LoopAxis, ceil_div};
use crate::workload::{Atom, Index, Read, ReduceOp, TensorId, Var};
use evaluate::{At, Lanes};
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

    fn repeat(&mut self, var: Var, guards: &[Index], body: &[Statement]) {
        let updated = Statement::assigns(body).into_iter().filter(|assign| assign.update.is_some());
        let mut carried: Vec<_> =
            updated.map(|assign| assign.target).filter(|tile| self.tiles.contains_key(tile)).collect();
        carried.dedup();
        let (needed, all, none) =
            (self.all_non_negative(guards), self.values.int(var.extent), self.values.int(0));
        let trips = self.values.select(needed, all, none);
        self.emit(trips);
        self.save(&carried);

        self.scopes.push(Vec::new());
        self.restore(&carried);
        let counter = self.values.at_depth(self.depth(), Op::Counter(self.epoch), &[], INT);
        self.vars.insert(var, counter);
        self.atoms.clear();
        let outer_tiles: Vec<_> = self.tiles.keys().copied().collect();
        self.statements(body);
        self.save(&carried);
        self.tiles.retain(|tile, _| outer_tiles.contains(tile));
        let body = self.scopes.pop().unwrap_or_default();

        self.push(Instruction::Loop { counter, trips, body });
        self.restore(&carried);
        // What was loaded after a barrier in the loop has gone out of scope with it.
        if self.barrier.1 > self.depth() {
            self.barrier = (self.epoch, self.depth());
        }
    }

    /// Puts what tiles hold into their variables.
    fn save(&mut self, tiles: &[TensorId]) {
        for tile in tiles {
            let is_new = !self.carriers.contains_key(tile);
            let first = *self.carriers.entry(*tile).or_insert(self.variables.len());
            for (variable, value) in (first..).zip(self.tiles[tile].clone()) {
                let value = self.values.widen(value, self.arrays[tile.0].width);
                self.emit(value);
                if is_new {
                    self.variables.push(*tile);
                    self.push(Instruction::Declare { variable, value });
                } else if !matches!(self.values.get(value).op, Op::Variable { variable: held, .. } if held == variable)
                {
                    self.push(Instruction::Set { variable, value });
                }
            }
        }
    }

    /// From here on, tiles hold whatever their variables do.
    fn restore(&mut self, tiles: &[TensorId]) {
        self.epoch += 1;
        let (epoch, depth) = (self.epoch, self.depth());
        for tile in tiles {
            let ty = Type { scalar: Scalar::Float, lanes: self.arrays[tile.0].width };
            for (variable, value) in
                (self.carriers[tile]..).zip(self.tiles.get_mut(tile).into_iter().flatten())
            {
                *value = self.values.at_depth(depth, Op::Variable { variable, epoch }, &[], ty);
            }
        }
    }

    fn shuffle(&mut self, tile: TensorId, op: ReduceOp, lanes: i64) {
        let mut held = self.tiles[&tile].clone();
        for mask in (0..lanes.ilog2()).map(|bit| 1 << bit) {
            for value in &mut held {
                let other = self.values.lanewise(Op::ShuffleXor(mask), &[*value], Scalar::Float);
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
            self.values.lanewise(Op::QuadBroadcast((along / length) as u32), &[part], Scalar::Float)
        });
        let whole = whole.collect();
        self.tiles.insert(to, whole);
    }

    fn assign(&mut self, assign: &Assign) {
        let (target, block) = (&self.arrays[assign.target.0], &assign.block);
        let (address, width) = (target.view.address(&assign.indices), assign.store_width(target));
        let points = match self.lane {
            Some(_) => order::thrifty(assign, self.arrays),
            None => (0..count(&block.vars)).map(|point| digits_of(&block.vars, point)).collect(),
        };
        let run =
            assign.store_run(target).filter(|_| self.lane.is_some() && target.memory != Memory::Registers);
        self.elements.clear();
        for values in &points {
            let at = At { values, vector: block.vector, lanes: block.width() };
            if block.vector.and_then(|var| at.value(var)).is_some_and(|lane| lane % block.lanes != 0) {
                continue;
            }
            if let Some(run) = run {
                self.store_transposed(assign, &at, run);
                continue;
            }
            let value = self.expr(&assign.value, &at);
            if target.memory == Memory::Registers {
                self.write_register(assign, at.fix(&address, Lanes::One(0)).offset(), value);
            } else if self.lane.is_some() {
                self.store_vector(assign, &at, value);
            } else {
                for lane in (0..block.width()).step_by(width as usize) {
                    let value = if width > 1 {
                        self.values.widen(value, width)
                    } else {
                        self.values.lane(value, lane as usize)
                    };
                    let lane = Lanes::One(lane);
                    self.store(
                        assign,
                        width,
                        &at.fix(&address, lane),
                        &at.fix_all(&assign.guards, lane),
                        value,
                    );
                }
            }
        }
        // Not left until they are needed: by then the workgroup memory they read may be overwritten.
        if assign.update.is_some() {
            for value in self.tiles[&assign.target].clone() {
                self.emit(value);
            }
        }
    }

    fn write_register(&mut self, assign: &Assign, address: i64, mut value: ValueId) {
        let array = &self.arrays[assign.target.0];
        let held = self
            .tiles
            .entry(assign.target)
            .or_insert_with(|| vec![value; (array.elements() / array.width) as usize]);
        let slot = &mut held[(address / array.width) as usize];
        if let Some(op) = assign.update {
            value = self.values.accumulate(op, *slot, value);
        }
        *slot = value;
        if assign.update.is_some() && self.lane.is_some() {
            self.emit(value);
        }
    }

    fn store(&mut self, assign: &Assign, width: i64, address: &Index, guards: &[Index], value: ValueId) {
        let guard = self.all_non_negative(guards);
        let guard = match self.values.as_bool(guard) {
            Some(false) => return,
            Some(true) => None,
            None => Some(self.emit(guard)),
        };
        let index = self.index(&address.split_multiples(width).0);
        let store = Instruction::Store {
            array: assign.target,
            value: self.emit(value),
            index: self.emit(index),
            guard,
        };
        self.push(store);
        self.bind(assign.target, width);
    }
}

//! Writes a kernel's body: its loops, its variables, and the address of each access.

use wasm_encoder::ValType;

use super::function::{Function, PARAMETERS, Place};
use super::memory::{Address, MAX_OFFSET};
use super::operations::compute;
use super::uses::{Operands, Uses};
use super::value::{Value, op};
use crate::emit::buffers::{Storage, pointer_name, stem};
use crate::lower::{Instruction, IntegerOp, Kernel, KernelArray, Op, Scalar, SsaValue, Type, ValueId};
use crate::workload::{DType, ReduceOp, TensorId};

/// Enough to make a trip of the idle loop take 14 ns on the fastest processor, until it is optimised.
const IDLE_ROOTS: usize = 32;

struct Writer<'a, 'f> {
    operands: Operands<'a>,
    /// The number of the task, which starts as the parameter `first`.
    task: Value<'f>,
    /// Of each value, those that are still to come.
    uses: Vec<Uses>,
    places: Vec<Option<Place>>,
    /// The addresses that the open loops have computed: by the array, the index, the bytes added, and whether it is clamped.
    addresses: Vec<((TensorId, ValueId, i32, bool), Value<'f>)>,
    depth: usize,
}

/// `storage` says where each of the kernel's bindings is.
pub fn write(function: &Function, kernel: &Kernel, arrays: &[KernelArray], storage: &[Storage]) {
    let [bindings, scratch, task, last] = parameters(function);
    let plain = Operands { kernel, arrays, can_merge: &[] };
    let uses = if function.has_relaxed_simd { plain.uses() } else { Vec::new() };
    let can_merge = Vec::from_iter(uses.iter().map(|own| own.count == 1 && !own.outlives_a_loop));
    let operands = Operands { can_merge: &can_merge, ..plain };
    let (uses, places) = (operands.uses(), vec![None; kernel.values.len()]);
    let mut writer = Writer { operands, task, uses, places, addresses: Vec::new(), depth: 0 };
    for (binding, storage) in kernel.bindings.iter().zip(storage) {
        writer.pointer(binding.array).set(match *storage {
            Storage::Binding(at) => Address::new(bindings, 4 * at as i64).load_word(),
            Storage::Scratch(start) => op!(i32_add, scratch, start as i32),
        });
        function.end_temporaries();
    }
    if kernel.values.iter().any(|value| matches!(value.op, Op::MaskedLoad(_))) {
        writer.memory_end().set(Address::new(task.of(0), 0).load_word());
    }
    if !kernel.runs_once {
        write_idle_loop(function);
    }
    writer.count_up(task, last, &kernel.body);
}

/// No engine tells whether it has optimised a function. But only an optimising compiler drops unused arithmetic from a loop.
pub fn write_idle_loop(function: &Function) {
    let [.., first, last] = parameters(function);
    function.comment(
        "With `first` past `last` it only idles, which is far quicker once the engine has optimised it.",
    );
    function.begin_if(op!(i32_gt_s, first, last).place);
    function.begin_loop();
    function.drop_square_roots(first.place, IDLE_ROOTS);
    first.set(op!(i32_sub, first, 1));
    function.end_loop(op!(i32_gt_s, first, last).place);
    function.end_if();
}

fn parameters(function: &Function) -> [Value<'_>; 4] {
    PARAMETERS.map(|name| Value { function, place: function.named(name, ValType::I32) })
}

impl<'f> Writer<'_, 'f> {
    /// Repeats a block until a counter reaches its end.
    fn count_up(&mut self, counter: Value<'f>, end: Value<'f>, block: &[Instruction]) {
        let (function, may_be_empty) = (end.function, !matches!(end.place, Place::Constant(1..)));
        if may_be_empty {
            function.begin_if(op!(i32_lt_s, counter, end).place);
        }
        function.begin_loop();
        self.block(block);
        counter.set(op!(i32_add, counter, 1));
        function.end_loop(op!(i32_lt_s, counter, end).place);
        if may_be_empty {
            function.end_if();
        }
    }

    fn block(&mut self, block: &[Instruction]) {
        let (function, outer_addresses, mut open_ifs) = (self.task.function, self.addresses.len(), 0);
        for instruction in block {
            function.end_temporaries();
            match *instruction {
                Instruction::Let(id) if self.uses[id.0].count == 0 => continue,
                Instruction::Let(id) => self.places[id.0] = Some(function.keep(self.compute(id).place)),
                Instruction::Declare { variable, value } | Instruction::Set { variable, value } => {
                    self.variable(variable, self.ssa(value).ty).set(self.value(value));
                }
                Instruction::Store { array, index, value, guard, update } => {
                    self.store(array, index, value, guard, update);
                }
                Instruction::Loop { counter, trips, ref body } => {
                    let own = self.named(&format!("loop{}", self.depth), ValType::I32);
                    own.set(0);
                    self.places[counter.0] = Some(own.place);
                    self.depth += 1;
                    self.count_up(own, self.value(trips), body);
                    self.depth -= 1;
                }
                Instruction::LeaveUnless(condition) => {
                    function.begin_if(self.value(condition).place);
                    open_ifs += 1;
                }
                Instruction::Prefetch { .. } | Instruction::Barrier => unreachable!("wasm has neither"),
            }
            self.release_used_up(instruction);
        }
        (0..open_ifs).for_each(|_| function.end_if());
        self.addresses.drain(outer_addresses..).for_each(|(_, address)| function.release(address.place));
        for instruction in block {
            if let Instruction::Let(id) = instruction {
                self.places[id.0].take().inspect(|&place| function.release(place));
            }
        }
    }

    fn compute(&mut self, id: ValueId) -> Value<'f> {
        let (&SsaValue { ty, ref operands, .. }, (op, taken)) = (self.ssa(id), self.operands.of(id));
        let values = Vec::from_iter(taken.iter().map(|&operand| self.value(operand)));
        let Some(array) = op.loaded_array() else {
            if op == Op::LaneNumbers {
                return self.task.of([0, 1, 2, 3]);
            }
            return compute(op, ty, self.ssa(operands[0]).ty, &values);
        };
        let (dtype, is_vector) = (self.operands.arrays[array.0].dtype, ty.lanes > 1);
        let address = if let Op::Load { clamped: true, .. } = op {
            let last = self.operands.arrays[array.0].view.elements() - 1;
            let index = values[0].min_unsigned(self.task.of(last as i32));
            Address { base: self.element(array, index), offset: 0, parity: index }
        } else {
            self.address(array, operands[0], matches!(op, Op::MaskedLoad(_)))
        };
        let is_word = dtype.bits() == 32 || matches!(op, Op::LoadWords { .. });
        match op {
            Op::MaskedLoad(_) => address.load(dtype, true) & values[1],
            _ if is_word && self.uses[id.0].splats == self.uses[id.0].count => {
                address.load_word_in_every_lane()
            }
            Op::LoadWords { run, .. } if is_vector && run < dtype.per_word() => address.load_pairs(dtype),
            Op::LoadWords { .. } => address.load(DType::I32, is_vector),
            _ => address.load(dtype, is_vector),
        }
    }

    fn store(
        &mut self,
        array: TensorId,
        index: ValueId,
        id: ValueId,
        guard: Option<ValueId>,
        update: Option<ReduceOp>,
    ) {
        let (address, mut value) = (self.address(array, index, false), self.value(id));
        let (dtype, ty) = (self.operands.arrays[array.0].dtype, self.ssa(id).ty);
        guard.inspect(|&guard| value.function.begin_if(self.value(guard).place));
        if let Some(update) = update {
            let op = match update {
                _ if ty.scalar == Scalar::Float => Op::Binary(update.combiner()),
                ReduceOp::Sum => Op::Integer(IntegerOp::Add),
                ReduceOp::Max => Op::Integer(IntegerOp::Max),
                ReduceOp::Min => Op::Integer(IntegerOp::Min),
            };
            value = compute(op, ty, ty, &[address.load(dtype, ty.lanes > 1), value]);
        }
        address.store(dtype, ty.lanes, value);
        guard.inspect(|_| value.function.end_if());
    }

    /// A clamped one is in the memory whatever the index is, and is unchanged if it is near the array.
    fn address(&mut self, array: TensorId, index: ValueId, is_clamped: bool) -> Address<'f> {
        let (index, constant) = self.operands.split(array, index);
        let bytes = constant.wrapping_mul(self.operands.arrays[array.0].dtype.bits()) >> 3;
        let (offset, parity) = (bytes.rem_euclid(MAX_OFFSET), self.value(index));
        let key @ (.., added, _) = (array, index, (bytes - offset) as i32, is_clamped);
        if let Some(&(_, base)) = self.addresses.iter().rfind(|(known, _)| *known == key) {
            return Address { base, offset, parity };
        }
        let base = self.element(array, parity);
        let base = if added == 0 { base } else { op!(i32_add, base, added) };
        let base = if is_clamped { base.min_unsigned(self.memory_end()) } else { base };
        let base = Value { place: base.function.keep(base.place), ..base };
        self.addresses.push((key, base));
        Address { base, offset, parity }
    }

    /// The address of the byte in which it starts.
    fn element(&self, array: TensorId, index: Value<'f>) -> Value<'f> {
        let bytes = match self.operands.arrays[array.0].dtype.bits() {
            4 => op!(i32_shr_s, index, 1),
            8 => index,
            bits => op!(i32_shl, index, bits.ilog2() as i32 - 3),
        };
        op!(i32_add, self.pointer(array), bytes)
    }

    /// Frees the locals of the operands that this instruction was the last to take. What a deeper loop takes
    /// stays until its own block ends.
    fn release_used_up(&mut self, instruction: &Instruction) {
        for id in self.operands.taken_by(instruction) {
            let Uses { count, outlives_a_loop, .. } = &mut self.uses[id.0];
            *count -= 1;
            if *count == 0 && !*outlives_a_loop && !self.ssa(id).op.is_name() {
                self.places[id.0].take().inspect(|&place| self.task.function.release(place));
            }
        }
    }

    fn value(&self, id: ValueId) -> Value<'f> {
        let &SsaValue { op, ty, .. } = self.ssa(id);
        match op {
            Op::Float(bits) => self.task.of(f32::from_bits(bits)),
            Op::Int(number) => self.task.of(number as i32),
            Op::Bool(holds) => self.task.of(i32::from(holds)),
            Op::WorkgroupNumber => self.task,
            Op::InvocationNumber => self.task.of(0),
            Op::Variable { variable, .. } => self.variable(variable, ty),
            _ => Value { place: self.places[id.0].expect("it was computed, and is in scope"), ..self.task },
        }
    }

    fn variable(&self, variable: usize, ty: Type) -> Value<'f> {
        let Operands { kernel, arrays, .. } = self.operands;
        let name = format!("{}_acc{variable}", stem(&arrays[kernel.variables[variable].0]));
        self.named(
            &name,
            if ty.scalar == Scalar::Float || ty.lanes > 1 { ValType::V128 } else { ValType::I32 },
        )
    }

    fn pointer(&self, array: TensorId) -> Value<'f> {
        self.named(&pointer_name(self.operands.arrays, array), ValType::I32)
    }

    /// Where the last margin starts. The runtime keeps that in the memory's first word.
    fn memory_end(&self) -> Value<'f> {
        self.named("end", ValType::I32)
    }

    fn named(&self, name: &str, ty: ValType) -> Value<'f> {
        Value { place: self.task.function.named(name, ty), ..self.task }
    }
}

impl<'a> Writer<'a, '_> {
    fn ssa(&self, id: ValueId) -> &'a SsaValue {
        &self.operands.kernel.values[id.0]
    }
}

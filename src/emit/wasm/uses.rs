//! Which values a kernel's instructions really take, and how often.

use super::memory::MAX_OFFSET;
use crate::lower::{Instruction, IntegerOp, Kernel, KernelArray, Op, ValueId};
use crate::workload::{BinaryOp, TensorId};

#[derive(Clone, Copy, Default)]
pub struct Uses {
    pub count: usize,
    /// Those that only spread it over the lanes of a vector.
    pub splats: usize,
    /// Some are inside a loop that it is computed before.
    pub outlives_a_loop: bool,
    /// The most loops around any of them.
    deepest: usize,
}

#[derive(Clone, Copy)]
pub struct Operands<'a> {
    pub kernel: &'a Kernel,
    pub arrays: &'a [KernelArray],
    /// For each value, whether its one use could take in its operation. It is empty if there are no multiply-adds.
    pub can_merge: &'a [bool],
}

impl Operands<'_> {
    /// An index as a value and a constant. Accesses that differ only in the constant share their address.
    pub fn split(self, array: TensorId, index: ValueId) -> (ValueId, i64) {
        let (values, is_halved) = (&self.kernel.values, self.arrays[array.0].dtype.bits() == 4);
        if let (Op::Integer(IntegerOp::Add), &[base, added]) =
            (values[index.0].op, &values[index.0].operands[..])
            && let Op::Int(constant) = values[added.0].op
            && (!is_halved || constant % 2 == 0 && (0..MAX_OFFSET).contains(&constant))
        {
            return (base, constant);
        }
        (index, 0)
    }

    /// A value's operation and operands. An index has lost its constant, a count that all lanes are shifted by is a scalar,
    /// and a sum has taken in a product, as a C compiler has it do.
    pub fn of(self, id: ValueId) -> (Op, Vec<ValueId>) {
        let value = &self.kernel.values[id.0];
        let mut operands = value.operands.clone();
        match value.op {
            Op::Binary(BinaryOp::Add)
                if let Some(at) = operands.iter().position(|&own| self.is_lone_product(own)) =>
            {
                let factors = &self.kernel.values[operands[at].0].operands;
                return (Op::MultiplyAdd, vec![factors[0], factors[1], operands[1 - at]]);
            }
            Op::Load { array, clamped: false, .. } | Op::LoadWords { array, .. } | Op::MaskedLoad(array) => {
                operands[0] = self.split(array, operands[0]).0;
            }
            Op::Integer(IntegerOp::ShiftLeft | IntegerOp::ShiftRight) => {
                operands[1] = self.splatted(operands[1]).unwrap_or(operands[1]);
            }
            _ => {}
        }
        (value.op, operands)
    }

    pub fn taken_by(self, instruction: &Instruction) -> Vec<ValueId> {
        match *instruction {
            Instruction::Let(id) => self.of(id).1,
            Instruction::Declare { value, .. }
            | Instruction::Set { value, .. }
            | Instruction::LeaveUnless(value)
            | Instruction::Loop { trips: value, .. } => vec![value],
            Instruction::Store { array, index, value, guard, .. } => {
                [self.split(array, index).0, value].into_iter().chain(guard).collect()
            }
            Instruction::Prefetch { .. } | Instruction::Barrier => Vec::new(),
        }
    }

    /// By value.
    pub fn uses(self) -> Vec<Uses> {
        let mut uses = vec![Uses::default(); self.kernel.values.len()];
        self.count(&self.kernel.body, 0, &mut uses);
        uses
    }

    /// A variable may have changed by the time of the sum.
    fn is_lone_product(self, id: ValueId) -> bool {
        let (values, is_variable) = (&self.kernel.values, |op| matches!(op, Op::Variable { .. }));
        self.can_merge.get(id.0) == Some(&true)
            && values[id.0].op == Op::Binary(BinaryOp::Mul)
            && !values[id.0].operands.iter().any(|factor| is_variable(values[factor.0].op))
    }

    fn splatted(self, id: ValueId) -> Option<ValueId> {
        let value = &self.kernel.values[id.0];
        if let (Op::Pack, &[scalar]) = (value.op, &value.operands[..]) { Some(scalar) } else { None }
    }

    /// It goes backwards, so that an unused value uses nothing.
    fn count(self, block: &[Instruction], depth: usize, uses: &mut [Uses]) {
        for instruction in block.iter().rev() {
            match *instruction {
                Instruction::Let(id) if uses[id.0].count == 0 => continue,
                Instruction::Let(id) => {
                    uses[id.0].outlives_a_loop = uses[id.0].deepest > depth;
                    self.splatted(id).inspect(|scalar| uses[scalar.0].splats += 1);
                }
                Instruction::Loop { ref body, .. } => self.count(body, depth + 1, uses),
                _ => {}
            }
            for id in self.taken_by(instruction) {
                let own = &mut uses[id.0];
                (own.count, own.deepest) = (own.count + 1, own.deepest.max(depth));
            }
        }
    }
}

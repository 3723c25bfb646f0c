//! A workload's arithmetic on values, simplified where an operand is a constant.

use super::values::Values;
use crate::lower::code::{Op, ValueId};
use crate::lower::nest::Scalar;
use crate::workload::{BinaryOp, ReduceOp, UnaryOp};

/// Whole powers up to this one are multiplied out.
const MAX_MULTIPLIED_POWER: f32 = 8.0;

impl Values {
    pub fn unary(&mut self, op: UnaryOp, operand: ValueId) -> ValueId {
        match (op, self.as_float(operand)) {
            _ if self.scalar(operand).is_integer() => self.integer_unary(op, operand),
            (UnaryOp::Neg, Some(value)) => self.float(-value),
            _ => self.lanewise(Op::Unary(op), &[operand], Scalar::Float),
        }
    }

    pub fn binary(&mut self, op: BinaryOp, a: ValueId, b: ValueId) -> ValueId {
        if self.scalar(a).is_integer() {
            return self.integer_binary(op, a, b);
        }
        if let Some(difference) = (op == BinaryOp::Sub).then(|| self.field_less(a, b)).flatten() {
            return difference;
        }
        let identity = match op {
            BinaryOp::Add | BinaryOp::Sub => 0.0,
            BinaryOp::Mul | BinaryOp::Div | BinaryOp::Pow => 1.0,
            BinaryOp::Max => f32::NEG_INFINITY,
            BinaryOp::Min => f32::INFINITY,
            _ => f32::NAN,
        };
        let commutes = !matches!(op, BinaryOp::Sub | BinaryOp::Div | BinaryOp::Pow);
        match (op, self.as_float(a), self.as_float(b)) {
            (_, _, Some(b)) if b == identity => a,
            (_, Some(a), _) if a == identity && commutes => b,
            (BinaryOp::Pow, _, Some(power))
                if power.fract() == 0.0 && (2.0..=MAX_MULTIPLIED_POWER).contains(&power) =>
            {
                (1..power as i32).fold(a, |product, _| self.binary(BinaryOp::Mul, product, a))
            }
            (BinaryOp::Min | BinaryOp::Max, _, Some(bound)) if !bound.is_nan() => {
                self.lanewise(Op::Clamp(op), &[a, b], Scalar::Float)
            }
            (BinaryOp::Min | BinaryOp::Max, Some(bound), _) if !bound.is_nan() => {
                self.lanewise(Op::Clamp(op), &[b, a], Scalar::Float)
            }
            _ => self.lanewise(Op::Binary(op), &[a, b], Scalar::Float),
        }
    }

    /// One more term of a reduction.
    pub fn accumulate(&mut self, op: ReduceOp, total: ValueId, term: ValueId) -> ValueId {
        let is_product =
            self.get(term).op == Op::Binary(BinaryOp::Mul) && self.depth(term) >= self.depth(total);
        match self.get(term).operands[..] {
            [a, b] if op == ReduceOp::Sum && is_product && self.as_float(total).is_none() => {
                self.lanewise(Op::MultiplyAdd, &[a, b, total], Scalar::Float)
            }
            _ => self.binary(op.combiner(), total, term),
        }
    }
}

//! Integer values: those of a workload, which wrap round and may be divided by anything, and indices, whose ranges are known.

use super::values::{INT, Values};
use crate::lower::code::{IntegerOp, Op, Type, ValueId};
use crate::lower::nest::Scalar;
use crate::workload::{BinaryOp, Comparison, DType, Range, UnaryOp};

/// A power of anything but 0, 1 and -1 overflows if its exponent needs more bits than this.
const EXPONENT_BITS: i64 = 5;

impl Values {
    /// An integer, as a constant of any type of number.
    pub fn number(&mut self, number: i64, scalar: Scalar) -> ValueId {
        match scalar {
            Scalar::Float => self.float(number as f32),
            Scalar::Unsigned => self.make(Op::Int(DType::U32.wrap(number)), &[], Type { scalar, ..INT }),
            _ => self.int(DType::I32.wrap(number)),
        }
    }

    pub(super) fn as_integer(&self, id: ValueId) -> Option<i64> {
        if let Op::Int(number) = self.get(id).op { Some(number) } else { None }
    }

    pub fn convert(&mut self, value: ValueId, to: Scalar) -> ValueId {
        match (self.get(value).op, &self.get(value).operands[..]) {
            _ if self.scalar(value) == to => value,
            (Op::Int(number), _) => self.number(number, to),
            (Op::Convert, &[original])
                if self.scalar(original) == to && to.is_integer() && self.scalar(value).is_integer() =>
            {
                original
            }
            _ if to == Scalar::Float && self.get(value).ty.lanes > 1 && self.fields.contains_key(&value) => {
                self.field_as_float(value)
            }
            _ => self.lanewise(Op::Convert, &[value], to),
        }
    }

    /// What a tensor of a type would hold of a value.
    pub fn stored(&mut self, value: ValueId, dtype: DType) -> ValueId {
        if dtype == DType::Bool {
            let holds = self.compare_with(Comparison::NotEqual, value, 0);
            let [one, zero] = [1, 0].map(|number| self.int(number));
            return self.select(holds, one, zero);
        }
        let clamped = dtype.is_narrow().then(|| self.clamped_as_integer(value)).flatten();
        let value = clamped.unwrap_or_else(|| self.convert(value, dtype.arithmetic().into()));
        match dtype {
            DType::F32 => self.lanewise(Op::RoundToF32, &[value], Scalar::Float),
            DType::F16 => self.lanewise(Op::RoundToF16, &[value], Scalar::Float),
            _ if dtype.is_narrow() && !self.is_field(value, dtype) => {
                let zero = self.int(0);
                let cut = self.extract(value, zero, dtype);
                self.cuts.insert((cut, dtype), value);
                cut
            }
            _ => value,
        }
    }

    pub fn compare(&mut self, comparison: Comparison, a: ValueId, b: ValueId) -> ValueId {
        match (self.as_integer(a), self.as_integer(b)) {
            (Some(a), Some(b)) => self.bool(comparison.holds(a, b)),
            _ => self.lanewise(Op::Compare(comparison), &[a, b], Scalar::Bool),
        }
    }

    fn compare_with(&mut self, comparison: Comparison, a: ValueId, b: i64) -> ValueId {
        let b = self.number(b, self.scalar(a));
        self.compare(comparison, a, b)
    }

    /// `number` where a condition holds, and `otherwise` elsewhere.
    fn replaced(&mut self, condition: ValueId, number: i64, otherwise: ValueId) -> ValueId {
        let number = self.number(number, self.scalar(otherwise));
        self.select(condition, number, otherwise)
    }

    pub fn integer_unary(&mut self, op: UnaryOp, operand: ValueId) -> ValueId {
        let zero = self.number(0, self.scalar(operand));
        let negated = self.integer_binary(BinaryOp::Sub, zero, operand);
        match (op, self.scalar(operand)) {
            (UnaryOp::Neg, _) => negated,
            (_, Scalar::Unsigned) => operand,
            _ => self.integer(IntegerOp::Max, operand, negated),
        }
    }

    pub fn integer_binary(&mut self, op: BinaryOp, a: ValueId, b: ValueId) -> ValueId {
        if let (Some(left), Some(right)) = (self.as_integer(a), self.as_integer(b)) {
            return self.number(op.of_integers(left, right), self.scalar(a));
        }
        match op {
            BinaryOp::Add => self.wrapping(IntegerOp::Add, a, b),
            BinaryOp::Sub => self.wrapping(IntegerOp::Sub, a, b),
            BinaryOp::Mul => self.wrapping(IntegerOp::Mul, a, b),
            BinaryOp::Min => self.integer(IntegerOp::Min, a, b),
            BinaryOp::Max => self.integer(IntegerOp::Max, a, b),
            BinaryOp::And => self.integer(IntegerOp::And, a, b),
            BinaryOp::Or => self.integer(IntegerOp::Or, a, b),
            BinaryOp::Xor => self.integer(IntegerOp::Xor, a, b),
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight => self.shift(op, a, b),
            BinaryOp::Div | BinaryOp::Mod | BinaryOp::Fmod => self.divide(op, a, b),
            BinaryOp::Pow => self.power(a, b),
        }
    }

    /// C and CUDA define overflow only for unsigned integers.
    pub(super) fn wrapping(&mut self, op: IntegerOp, a: ValueId, b: ValueId) -> ValueId {
        let [left, right] = [a, b].map(|operand| self.convert(operand, Scalar::Unsigned));
        let result = self.integer(op, left, right);
        self.convert(result, self.scalar(a))
    }

    /// Devices differ on a count past 31, which here shifts every bit out.
    fn shift(&mut self, op: BinaryOp, a: ValueId, count: ValueId) -> ValueId {
        let (count, most) = (self.convert(count, Scalar::Unsigned), self.number(31, Scalar::Unsigned));
        let (is_far, near) =
            (self.compare(Comparison::Less, most, count), self.integer_binary(BinaryOp::Min, count, most));
        let near = self.convert(near, self.scalar(a));
        let shifted = match (op, self.scalar(a)) {
            (BinaryOp::ShiftLeft, _) => self.wrapping(IntegerOp::ShiftLeft, a, near),
            (_, Scalar::Int) => return self.integer(IntegerOp::ShiftRight, a, near),
            _ => self.integer(IntegerOp::ShiftRight, a, near),
        };
        self.replaced(is_far, 0, shifted)
    }

    fn divide(&mut self, op: BinaryOp, a: ValueId, b: ValueId) -> ValueId {
        let is_signed = self.scalar(a) == Scalar::Int;
        match (op, self.as_integer(b).filter(|&divisor| divisor > 0 && divisor.count_ones() == 1)) {
            (BinaryOp::Div, Some(divisor)) => {
                return self.with_constant(IntegerOp::ShiftRight, a, divisor.ilog2().into());
            }
            (BinaryOp::Mod, Some(divisor)) => return self.with_constant(IntegerOp::And, a, divisor - 1),
            _ => {}
        }
        // A CPU traps on zero, and on -1 under the least integer.
        let is_zero = self.compare_with(Comparison::Equal, b, 0);
        let negates = if is_signed { self.compare_with(Comparison::Equal, b, -1) } else { self.bool(false) };
        let traps = self.logic(Op::Or, is_zero, negates);
        let divisor = self.replaced(traps, 1, b);
        let quotient = self.integer(IntegerOp::Div, a, divisor);
        let whole = self.integer(IntegerOp::Mul, quotient, divisor);
        let remainder = self.integer(IntegerOp::Sub, a, whole);

        let mut was_rounded_up = self.bool(false);
        if is_signed && op != BinaryOp::Fmod {
            let signs = self.integer(IntegerOp::Xor, remainder, b);
            let tests = [(Comparison::NotEqual, remainder), (Comparison::Less, signs)];
            let [is_inexact, is_negative] = tests.map(|(test, value)| self.compare_with(test, value, 0));
            was_rounded_up = self.logic(Op::And, is_inexact, is_negative);
        }
        if op != BinaryOp::Div {
            let floored = self.wrapping(IntegerOp::Add, remainder, b);
            return self.select(was_rounded_up, floored, remainder);
        }
        let (one, negated) = (self.number(1, self.scalar(a)), self.integer_unary(UnaryOp::Neg, a));
        let lower = self.wrapping(IntegerOp::Sub, quotient, one);
        let floored = self.select(was_rounded_up, lower, quotient);
        let floored = self.select(negates, negated, floored);
        self.replaced(is_zero, 0, floored)
    }

    /// By squaring. With a constant exponent, only the multiplications that it needs are left.
    fn power(&mut self, base: ValueId, exponent: ValueId) -> ValueId {
        let (scalar, exponent) = (self.scalar(base), self.convert(exponent, Scalar::Unsigned));
        let has_bit = |this: &mut Self, bit: i64| {
            let mask = this.number(1 << bit, Scalar::Unsigned);
            let masked = this.integer_binary(BinaryOp::And, exponent, mask);
            this.compare_with(Comparison::NotEqual, masked, 0)
        };
        let (mut product, mut square) = (self.number(1, scalar), base);
        for bit in 0..EXPONENT_BITS {
            let (is_set, larger) = (has_bit(self, bit), self.wrapping(IntegerOp::Mul, product, square));
            (product, square) =
                (self.select(is_set, larger, product), self.wrapping(IntegerOp::Mul, square, square));
        }
        // With any other exponent, negative ones included, what is left of a base but 1 and -1 is zero.
        let [is_one, is_minus_one] = [1, -1].map(|unit| self.compare_with(Comparison::Equal, base, unit));
        let is_unit = if scalar == Scalar::Int { self.logic(Op::Or, is_one, is_minus_one) } else { is_one };
        let is_near = self.compare_with(Comparison::Less, exponent, 1 << EXPONENT_BITS);
        let is_right = self.logic(Op::Or, is_near, is_unit);
        let zero = self.number(0, scalar);
        self.select(is_right, product, zero)
    }

    /// Compares two indices, given their ranges. One that is a u32 has lost its sign to the i32 that holds it.
    pub fn at_least(&mut self, (a, left): (ValueId, Range), (b, right): (ValueId, Range)) -> ValueId {
        if !left.needs_unsigned() && !right.needs_unsigned() {
            return self.lanewise(Op::AtLeast, &[a, b], Scalar::Bool);
        }
        let [a_is_negative, b_is_negative] = [(a, left), (b, right)].map(|(value, range)| {
            if range.min < 0 { self.compare_with(Comparison::Less, value, 0) } else { self.bool(false) }
        });
        let [a, b] = [a, b].map(|value| self.convert(value, Scalar::Unsigned));
        let (is_greater, counts) = (self.compare(Comparison::LessOrEqual, b, a), self.not(a_is_negative));
        let holds = self.logic(Op::And, counts, is_greater);
        self.logic(Op::Or, holds, b_is_negative)
    }

    pub fn integer(&mut self, op: IntegerOp, a: ValueId, b: ValueId) -> ValueId {
        match (op, self.get(a).op, self.get(b).op) {
            (IntegerOp::Add | IntegerOp::ShiftLeft | IntegerOp::ShiftRight, _, Op::Int(0))
            | (IntegerOp::Mul, _, Op::Int(1)) => a,
            (IntegerOp::Add, Op::Int(0), _) => b,
            _ => self.lanewise(Op::Integer(op), &[a, b], self.scalar(a)),
        }
    }

    pub fn with_constant(&mut self, op: IntegerOp, a: ValueId, b: i64) -> ValueId {
        let b = self.make(Op::Int(b), &[], Type { scalar: self.scalar(a), ..INT });
        self.integer(op, a, b)
    }

    /// An index operation, given the range of its left operand.
    pub fn index_op(&mut self, op: BinaryOp, a: ValueId, range: Range, mut b: ValueId) -> ValueId {
        // Past the edge of a tensor, a divisor that varies may be anything.
        if matches!(op, BinaryOp::Div | BinaryOp::Mod) && !self.is_constant(b) {
            b = self.with_constant(IntegerOp::Max, b, 1);
        }
        match op {
            BinaryOp::Mul => self.integer(IntegerOp::Mul, a, b),
            BinaryOp::Min => self.integer(IntegerOp::Min, a, b),
            BinaryOp::Max => self.integer(IntegerOp::Max, a, b),
            BinaryOp::And => self.integer(IntegerOp::And, a, b),
            BinaryOp::Or => self.integer(IntegerOp::Or, a, b),
            BinaryOp::Xor => self.integer(IntegerOp::Xor, a, b),
            BinaryOp::Div => self.floor_div(a, range, b),
            BinaryOp::Mod => match self.get(b).op {
                Op::Int(divisor) if divisor.count_ones() == 1 => {
                    self.with_constant(IntegerOp::And, a, divisor - 1)
                }
                _ => {
                    let quotient = self.floor_div(a, range, b);
                    let whole = self.integer(IntegerOp::Mul, quotient, b);
                    self.integer(IntegerOp::Sub, a, whole)
                }
            },
            _ => self.integer_binary(op, a, b),
        }
    }

    fn floor_div(&mut self, a: ValueId, range: Range, b: ValueId) -> ValueId {
        if let Op::Int(divisor) = self.get(b).op {
            let exact = (divisor.count_ones() == 1).then(|| (1, divisor.ilog2().into()));
            if let Some((factor, shift)) = exact.or_else(|| reciprocal(divisor, range)) {
                let scaled = self.with_constant(IntegerOp::Mul, a, factor);
                return self.with_constant(IntegerOp::ShiftRight, scaled, shift);
            }
        }
        let quotient = self.integer(IntegerOp::Div, a, b);
        if range.min >= 0 {
            return quotient;
        }
        // Truncation rounded up exactly where the remainder is negative.
        let remainder = self.integer(IntegerOp::Rem, a, b);
        let correction = self.with_constant(IntegerOp::ShiftRight, remainder, 31);
        self.integer(IntegerOp::Add, quotient, correction)
    }
}

/// A factor and a shift that divide exactly over a range, within an i32. Compilers cannot find
/// these without the range, and some have no fast division at all.
fn reciprocal(divisor: i64, range: Range) -> Option<(i64, i64)> {
    (1..31).map(|shift| ((1 << shift) / divisor + 1, shift)).find(|&(factor, shift)| {
        let error = factor * divisor - (1 << shift);
        range.min >= 0
            && range.max.saturating_mul(error) < 1 << shift
            && range.max.saturating_mul(factor) <= i32::MAX.into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reciprocal_divides_every_number_of_its_range() {
        for divisor in [3, 7, 14, 55, 111, 1000] {
            let (factor, shift) = reciprocal(divisor, Range { min: 0, max: 20_000 }).unwrap();
            assert!((0..=20_000).all(|a| (a * factor) >> shift == a / divisor));
        }
        assert_eq!(reciprocal(7, Range { min: 0, max: 1 << 30 }), None);
        assert_eq!(reciprocal(7, Range { min: -1, max: 10 }), None);
    }
}

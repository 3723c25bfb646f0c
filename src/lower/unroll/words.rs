//! Narrow integers in words of 32 bits: taking them out, putting them in, and their dot products.

use super::values::Values;
use crate::lower::code::{IntegerOp, Op, ValueId};
use crate::lower::nest::Scalar;
use crate::schedule::DotProduct;
use crate::workload::{BinaryOp, DType, Range, UnaryOp};

impl Values {
    /// A float as an integer, if it has just been clamped between two constants that fit an i32. Where it was rounded before
    /// that, one instruction rounds and converts.
    pub(super) fn clamped_as_integer(&mut self, value: ValueId) -> Option<ValueId> {
        let clamp = |id: ValueId| match (self.get(id).op, &self.get(id).operands[..]) {
            (Op::Clamp(op), &[inner, bound]) => self
                .as_float(bound)
                .filter(|bound| bound.abs() < 2e9)
                .map(|number| (op, inner, bound, number)),
            _ => None,
        };
        let (second, inner, last, a) = clamp(value)?;
        let (first, inner, earlier, b) = clamp(inner).filter(|(op, ..)| *op != second)?;
        if self.get(inner).op != Op::Unary(UnaryOp::Round) || a.fract() != 0.0 || b.fract() != 0.0 {
            return Some(self.lanewise(Op::Truncate, &[value], Scalar::Int));
        }
        let unrounded = self.binary(first, self.get(inner).operands[0], earlier);
        let unrounded = self.binary(second, unrounded, last);
        Some(self.lanewise(Op::Nearest, &[unrounded], Scalar::Int))
    }

    /// The value before it was cut down to a narrow type, which a store of that type does anyway.
    pub fn uncut(&self, value: ValueId, dtype: DType) -> ValueId {
        self.cuts.get(&(value, dtype)).copied().unwrap_or(value)
    }

    /// Whether a value was last cut down to this type.
    pub(super) fn is_field(&self, value: ValueId, dtype: DType) -> bool {
        let (op, constant) = match dtype.range() {
            Range { min: 0, max } => (IntegerOp::And, max),
            _ => (IntegerOp::ShiftRight, 32 - dtype.bits()),
        };
        self.get(value).op == Op::Integer(op)
            && self.in_every_lane(self.get(value).operands[1]) == Op::Int(constant)
    }

    /// The element of a narrow type at a position in a word.
    pub fn field(&mut self, word: ValueId, position: ValueId, dtype: DType) -> ValueId {
        let field = self.extract(word, position, dtype);
        if let Op::Int(position) = self.get(position).op {
            self.fields.insert(field, (word, position, dtype));
        }
        field
    }

    /// A value of another invocation. The fields of one word travel together.
    pub fn quad_broadcast(&mut self, value: ValueId, from: u32, scalar: Scalar) -> ValueId {
        let Some(&(word, position, dtype)) = self.fields.get(&value) else {
            return self.lanewise(Op::QuadBroadcast(from), &[value], scalar);
        };
        let (word, position) =
            (self.lanewise(Op::QuadBroadcast(from), &[word], Scalar::Int), self.int(position));
        self.field(word, position, dtype)
    }

    pub(super) fn extract(&mut self, word: ValueId, position: ValueId, dtype: DType) -> ValueId {
        let bits = self.int(dtype.bits());
        let (first, spare) =
            (self.integer_binary(BinaryOp::Mul, position, bits), self.int(32 - dtype.bits()));
        if dtype.range().min < 0 {
            let above = self.integer_binary(BinaryOp::Sub, spare, first);
            let top = self.wrapping(IntegerOp::ShiftLeft, word, above);
            return self.integer(IntegerOp::ShiftRight, top, spare);
        }
        let low = self.integer(IntegerOp::ShiftRight, word, first);
        self.with_constant(IntegerOp::And, low, (1 << dtype.bits()) - 1)
    }

    /// Masks a field in place, under the exponent that makes its lowest bit worth one, and subtracts the leading bit. That is
    /// exact, and takes two instructions where a shift, a mask and a conversion take three.
    pub(super) fn field_as_float(&mut self, field: ValueId) -> ValueId {
        let (mut words, position, dtype) = self.fields[&field];
        let (bits, least) = (dtype.bits(), dtype.range().min);
        if least < 0 {
            let signs = (0..dtype.per_word()).fold(0, |signs, at| signs | -least << (at * bits));
            words = self.with_constant(IntegerOp::Xor, words, DType::I32.wrap(signs));
        }
        let (half, shift) = (position * bits / 16 * 16, position * bits % 16);
        let leading = (1 << (23 - shift)) as f32;
        let half = self.with_constant(IntegerOp::ShiftRight, words, half);
        let mask = i64::from(leading.to_bits()) | ((1 << bits) - 1) << shift;
        let mask = self.int(mask);
        let (biased, bias) = (
            self.lanewise(Op::FloatOfBits, &[half, mask], Scalar::Float),
            self.float(leading - least as f32),
        );
        self.lanewise(Op::Binary(BinaryOp::Sub), &[biased, bias], Scalar::Float)
    }

    /// A field as a float, less a small whole number such as its zero point, in one subtraction.
    pub(super) fn field_less(&mut self, value: ValueId, number: ValueId) -> Option<ValueId> {
        let (Op::Binary(BinaryOp::Sub), &[biased, bias]) =
            (self.get(value).op, &self.get(value).operands[..])
        else {
            return None;
        };
        let is_whole = |number: &f32| number.fract() == 0.0;
        let (bias, number) = (self.as_float(bias).filter(is_whole)?, self.as_float(number).filter(is_whole)?);
        let is_exact = self.get(biased).op == Op::FloatOfBits && number.abs() <= 256.0 && bias.abs() < 1e7;
        is_exact.then(|| {
            let bias = self.float(bias + number);
            self.lanewise(Op::Binary(BinaryOp::Sub), &[biased, bias], Scalar::Float)
        })
    }

    /// The low bits of some integers, side by side in one word.
    pub fn word(&mut self, fields: &[ValueId]) -> ValueId {
        let (bits, zero) = (32 / fields.len() as i64, self.int(0));
        if let Some(&(word, _, dtype)) = self.fields.get(&fields[0])
            && dtype.bits() == bits
            && (0..).zip(fields).all(|(at, field)| self.fields.get(field) == Some(&(word, at, dtype)))
        {
            return word;
        }
        (0..).zip(fields).fold(zero, |word, (at, &field)| {
            let (low, first) =
                (self.with_constant(IntegerOp::And, field, (1 << bits) - 1), self.int(at * bits));
            let placed = self.wrapping(IntegerOp::ShiftLeft, low, first);
            if at == 0 { placed } else { self.integer(IntegerOp::Or, word, placed) }
        })
    }

    /// Adds the dot product of two words to a total. Bytes that the instruction takes with the other sign are moved by
    /// 128, and what that changes is added to a correction.
    pub fn dot(
        &mut self,
        kind: DotProduct,
        mut factors: [(ValueId, DType); 2],
        total: ValueId,
        correction: &mut Option<ValueId>,
    ) -> ValueId {
        let dot =
            |this: &mut Self, operands: [ValueId; 3]| this.lanewise(Op::Dot(kind), &operands, Scalar::Int);
        let wanted = match kind {
            DotProduct::Pairs => return dot(self, [factors[0].0, factors[1].0, total]),
            DotProduct::SignedBytes => [DType::I8; 2],
            DotProduct::MixedBytes | DotProduct::SmallBytes | DotProduct::SevenBits => [DType::U8, DType::I8],
        };
        factors.sort_by_cached_key(|(_, dtype)| *dtype != DType::U8);
        let offsets = [0, 1].map(|at| factors[at].1.range().min - wanted[at].range().min);
        let [a, b] = [0, 1].map(|at| match offsets[at] {
            0 => factors[at].0,
            _ => self.with_constant(IntegerOp::Xor, factors[at].0, DType::I32.wrap(0x8080_8080)),
        });
        let (ones, total) = (self.int(0x0101_0101), dot(self, [a, b, total]));
        for (offset, [a, b], more) in [(offsets[0], [ones, b], 4 * offsets[1]), (offsets[1], [a, ones], 0)] {
            if offset != 0 {
                let (more, offset) = (self.int(more), self.int(offset));
                let sum = dot(self, [a, b, more]);
                let change = self.wrapping(IntegerOp::Mul, sum, offset);
                *correction =
                    Some(correction.map_or(change, |sum| self.wrapping(IntegerOp::Add, sum, change)));
            }
        }
        total
    }
}

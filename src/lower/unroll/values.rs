//! Builds values, folding what is known and sharing what is equal. Sharing is what reuses a load
//! across a register tile, and a value's depth is what hoists it.

use rustc_hash::FxHashMap;

use crate::lower::code::{IntegerOp, Op, Scalar, Type, Value, ValueId};
use crate::workload::{BinaryOp, IndexOp, Range, ReduceOp, UnaryOp};

const FLOAT: Type = Type { scalar: Scalar::Float, lanes: 1 };
pub const INT: Type = Type { scalar: Scalar::Int, lanes: 1 };
const BOOL: Type = Type { scalar: Scalar::Bool, lanes: 1 };

/// Whole powers up to this one are multiplied out.
const MAX_MULTIPLIED_POWER: f32 = 8.0;

#[derive(Default)]
pub struct Values {
    pub all: Vec<Value>,
    /// For each value, the number of loops that it cannot leave.
    depths: Vec<usize>,
    known: FxHashMap<Value, ValueId>,
}

impl Values {
    pub fn get(&self, id: ValueId) -> &Value {
        &self.all[id.0]
    }

    pub fn depth(&self, id: ValueId) -> usize {
        self.depths[id.0]
    }

    /// A value that stays inside at least `depth` loops.
    pub fn at_depth(&mut self, depth: usize, op: Op, operands: &[ValueId], ty: Type) -> ValueId {
        let depth = operands.iter().fold(depth, |depth, operand| depth.max(self.depths[operand.0]));
        *self.known.entry(Value { op, operands: operands.to_vec(), ty }).or_insert_with_key(|value| {
            self.all.push(value.clone());
            self.depths.push(depth);
            ValueId(self.all.len() - 1)
        })
    }

    pub fn make(&mut self, op: Op, operands: &[ValueId], ty: Type) -> ValueId {
        self.at_depth(0, op, operands, ty)
    }

    pub fn float(&mut self, value: f32) -> ValueId {
        self.make(Op::Float(value.to_bits()), &[], FLOAT)
    }

    pub fn int(&mut self, value: i64) -> ValueId {
        self.make(Op::Int(value), &[], INT)
    }

    pub fn bool(&mut self, value: bool) -> ValueId {
        self.make(Op::Bool(value), &[], BOOL)
    }

    pub fn as_bool(&self, id: ValueId) -> Option<bool> {
        if let Op::Bool(value) = self.get(id).op { Some(value) } else { None }
    }

    /// The constant in every lane.
    fn as_float(&self, id: ValueId) -> Option<f32> {
        match (self.get(id).op, &self.get(id).operands[..]) {
            (Op::Float(bits), _) => Some(f32::from_bits(bits)),
            (Op::Pack, &[lane]) => self.as_float(lane),
            _ => None,
        }
    }

    fn is_constant(&self, id: ValueId) -> bool {
        match self.get(id).op {
            Op::Float(_) | Op::Int(_) | Op::Bool(_) => true,
            Op::Pack => self.get(id).operands.iter().all(|&lane| self.is_constant(lane)),
            _ => false,
        }
    }

    pub fn lane(&mut self, vector: ValueId, lane: usize) -> ValueId {
        match self.get(vector) {
            Value { ty: Type { lanes: 1, .. }, .. } => vector,
            Value { op: Op::Pack, operands, .. } => operands[lane % operands.len()],
            &Value { ty, .. } => self.make(Op::Lane(lane), &[vector], Type { lanes: 1, ..ty }),
        }
    }

    /// A vector of the lanes, or the scalar that they all are.
    pub fn pack(&mut self, lanes: &[ValueId]) -> ValueId {
        let first = self.get(lanes[0]);
        let is_lane_of = |vector, (at, &lane): (usize, &ValueId)| {
            self.get(lane).op == Op::Lane(at) && self.get(lane).operands == [vector]
        };
        match first.operands[..] {
            _ if lanes.iter().all(|&lane| lane == lanes[0]) => lanes[0],
            [vector] if lanes.iter().enumerate().all(|lane| is_lane_of(vector, lane)) => vector,
            _ => self.make(Op::Pack, lanes, Type { lanes: lanes.len() as i64, ..first.ty }),
        }
    }

    pub fn widen(&mut self, value: ValueId, lanes: i64) -> ValueId {
        let ty = self.get(value).ty;
        if ty.lanes >= lanes { value } else { self.make(Op::Pack, &[value], Type { lanes, ..ty }) }
    }

    /// An operation lane by lane, on scalars and vectors alike.
    pub fn lanewise(&mut self, op: Op, operands: &[ValueId], scalar: Scalar) -> ValueId {
        let lanes = operands.iter().map(|&operand| self.get(operand).ty.lanes).max().unwrap_or(1);
        let mut operands: Vec<_> = operands.iter().map(|&operand| self.widen(operand, lanes)).collect();
        if operands.iter().all(|&operand| self.is_constant(operand)) {
            operands[0] = self.make(Op::Runtime, &operands[..1], self.get(operands[0]).ty);
        }
        self.make(op, &operands, Type { scalar, lanes })
    }

    pub fn unary(&mut self, op: UnaryOp, operand: ValueId) -> ValueId {
        match (op, self.as_float(operand)) {
            (UnaryOp::Neg, Some(value)) => self.float(-value),
            _ => self.lanewise(Op::Unary(op), &[operand], Scalar::Float),
        }
    }

    pub fn binary(&mut self, op: BinaryOp, a: ValueId, b: ValueId) -> ValueId {
        let identity = match op {
            BinaryOp::Add | BinaryOp::Sub => 0.0,
            BinaryOp::Mul | BinaryOp::Div | BinaryOp::Pow => 1.0,
            BinaryOp::Max => f32::MIN,
            BinaryOp::Min => f32::MAX,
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
            // A divisor that a loop does not change is inverted outside it.
            (BinaryOp::Div, _, None) if self.depth(b) < self.depth(a) => {
                let one = self.float(1.0);
                let inverse = self.lanewise(Op::Binary(op), &[one, b], Scalar::Float);
                self.binary(BinaryOp::Mul, a, inverse)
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

    pub fn select(&mut self, condition: ValueId, then: ValueId, otherwise: ValueId) -> ValueId {
        match self.as_bool(condition) {
            Some(holds) => {
                if holds {
                    then
                } else {
                    otherwise
                }
            }
            None if then == otherwise => then,
            None => {
                let lanes = [condition, then, otherwise]
                    .map(|operand| self.get(operand).ty.lanes)
                    .into_iter()
                    .max()
                    .unwrap_or(1);
                let operands = [condition, self.widen(then, lanes), self.widen(otherwise, lanes)];
                let condition = if self.is_constant(condition) {
                    self.make(Op::Runtime, &[condition], self.get(condition).ty)
                } else {
                    condition
                };
                self.make(
                    Op::Select,
                    &[condition, operands[1], operands[2]],
                    Type { lanes, ..self.get(then).ty },
                )
            }
        }
    }

    /// [`Op::And`] or [`Op::Or`].
    pub fn logic(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        let neutral = op == Op::And;
        match (self.as_bool(a), self.as_bool(b)) {
            (Some(known), _) => {
                if known == neutral {
                    b
                } else {
                    a
                }
            }
            (_, Some(known)) => {
                if known == neutral {
                    a
                } else {
                    b
                }
            }
            _ => self.lanewise(op, &[a.min(b), a.max(b)], Scalar::Bool),
        }
    }

    pub fn not(&mut self, operand: ValueId) -> ValueId {
        match self.as_bool(operand) {
            Some(known) => self.bool(!known),
            None => self.lanewise(Op::Not, &[operand], Scalar::Bool),
        }
    }

    pub fn at_least(&mut self, a: ValueId, b: ValueId) -> ValueId {
        self.lanewise(Op::AtLeast, &[a, b], Scalar::Bool)
    }

    pub fn integer(&mut self, op: IntegerOp, a: ValueId, b: ValueId) -> ValueId {
        match (op, self.get(a).op, self.get(b).op) {
            (IntegerOp::Add, _, Op::Int(0)) | (IntegerOp::Mul, _, Op::Int(1)) => a,
            (IntegerOp::Add, Op::Int(0), _) => b,
            _ => self.lanewise(Op::Integer(op), &[a, b], Scalar::Int),
        }
    }

    pub fn with_constant(&mut self, op: IntegerOp, a: ValueId, b: i64) -> ValueId {
        let b = self.int(b);
        self.integer(op, a, b)
    }

    /// An index operation, given the range of its left operand.
    pub fn index_op(&mut self, op: IndexOp, a: ValueId, range: Range, mut b: ValueId) -> ValueId {
        // Past the edge of a tensor, a divisor that varies may be anything.
        if matches!(op, IndexOp::Div | IndexOp::Mod) && !self.is_constant(b) {
            b = self.with_constant(IntegerOp::Max, b, 1);
        }
        match op {
            IndexOp::Mul => self.integer(IntegerOp::Mul, a, b),
            IndexOp::Min => self.integer(IntegerOp::Min, a, b),
            IndexOp::Max => self.integer(IntegerOp::Max, a, b),
            IndexOp::Div => self.floor_div(a, range, b),
            IndexOp::Mod => match self.get(b).op {
                Op::Int(divisor) if divisor.count_ones() == 1 => {
                    self.with_constant(IntegerOp::And, a, divisor - 1)
                }
                _ => {
                    let quotient = self.floor_div(a, range, b);
                    let whole = self.integer(IntegerOp::Mul, quotient, b);
                    self.integer(IntegerOp::Sub, a, whole)
                }
            },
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

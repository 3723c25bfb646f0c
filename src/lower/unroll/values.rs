//! Builds values, folding what is known and sharing what is equal. Sharing is what reuses a load
//! across a register tile, and a value's depth is what hoists it.

use rustc_hash::FxHashMap;

use crate::lower::code::{Op, Scalar, Type, Value, ValueId};
use crate::workload::{BinaryOp, ReduceOp, UnaryOp};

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
    /// A GPU's integers are computed lane by lane, which is what its hardware does anyway.
    pub has_integer_vectors: bool,
}

impl Values {
    pub fn get(&self, id: ValueId) -> &Value {
        &self.all[id.0]
    }

    pub fn scalar(&self, id: ValueId) -> Scalar {
        self.get(id).ty.scalar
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

    pub fn is_constant(&self, id: ValueId) -> bool {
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
        if lanes > 1
            && !self.has_integer_vectors
            && (scalar.is_integer() || self.scalar(operands[0]).is_integer())
        {
            return self.each_lane(lanes, operands, |this, operands| this.lanewise(op, operands, scalar));
        }
        let mut operands: Vec<_> = operands.iter().map(|&operand| self.widen(operand, lanes)).collect();
        if operands.iter().all(|&operand| self.is_constant(operand)) {
            operands[0] = self.make(Op::Runtime, &operands[..1], self.get(operands[0]).ty);
        }
        self.make(op, &operands, Type { scalar, lanes })
    }

    fn each_lane(
        &mut self,
        lanes: i64,
        operands: &[ValueId],
        scalar: impl Fn(&mut Self, &[ValueId]) -> ValueId,
    ) -> ValueId {
        let result = |lane| {
            let operands: Vec<_> = operands.iter().map(|&operand| self.lane(operand, lane)).collect();
            scalar(self, &operands)
        };
        let results: Vec<_> = (0..lanes as usize).map(result).collect();
        self.pack(&results)
    }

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
                if lanes > 1 && !self.has_integer_vectors && self.scalar(then).is_integer() {
                    let operands = [condition, then, otherwise];
                    return self.each_lane(lanes, &operands, |this, own| this.select(own[0], own[1], own[2]));
                }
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
}

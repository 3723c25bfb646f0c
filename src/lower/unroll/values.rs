//! Builds values, folding what is known and sharing what is equal. Sharing is what reuses a load
//! across a register tile, and a value's depth is what hoists it.

use rustc_hash::FxHashMap;

use crate::lower::code::{Op, SsaValue, Type, ValueId};
use crate::lower::nest::Scalar;
use crate::workload::DType;

const FLOAT: Type = Type { scalar: Scalar::Float, lanes: 1 };
pub const INT: Type = Type { scalar: Scalar::Int, lanes: 1 };
const BOOL: Type = Type { scalar: Scalar::Bool, lanes: 1 };

#[derive(Default)]
pub struct Values {
    pub all: Vec<SsaValue>,
    /// For each value, the number of loops that it cannot leave.
    depths: Vec<usize>,
    known: FxHashMap<SsaValue, ValueId>,
    has_integer_vectors: bool,
    /// Where some narrow integers were taken from: a word, a position in it, and their type.
    pub(super) fields: FxHashMap<ValueId, (ValueId, i64, DType)>,
    /// What some integers were before they were cut down to a narrow type.
    pub(super) cuts: FxHashMap<(ValueId, DType), ValueId>,
}

impl Values {
    pub fn new(has_integer_vectors: bool) -> Values {
        Values { has_integer_vectors, ..Values::default() }
    }

    pub fn get(&self, id: ValueId) -> &SsaValue {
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
        *self.known.entry(SsaValue { op, operands: operands.to_vec(), ty }).or_insert_with_key(|value| {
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
    pub fn as_float(&self, id: ValueId) -> Option<f32> {
        if let Op::Float(bits) = self.in_every_lane(id) { Some(f32::from_bits(bits)) } else { None }
    }

    /// Its operation, or that of the one scalar that fills it.
    pub fn in_every_lane(&self, id: ValueId) -> Op {
        match (self.get(id).op, &self.get(id).operands[..]) {
            (Op::Pack, &[lane]) => self.get(lane).op,
            (op, _) => op,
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
            SsaValue { ty: Type { lanes: 1, .. }, .. } => vector,
            SsaValue { op: Op::Pack, operands, .. } => operands[lane % operands.len()],
            &SsaValue { ty, .. } => self.make(Op::Lane(lane), &[vector], Type { lanes: 1, ..ty }),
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

    /// Transposes each square that lies side by side in a power of two of vectors.
    pub fn transpose(&mut self, mut rows: Vec<ValueId>, lanes: i64) -> Vec<ValueId> {
        for bit in (0..rows.len().ilog2()).map(|exponent| 1 << exponent) {
            let traded = |at: usize| {
                let pair = [at & !bit, at | bit].map(|row| self.widen(rows[row], lanes));
                let op = Op::Trade { bit: bit as i64, is_set: at & bit != 0 };
                self.make(op, &pair, self.get(pair[0]).ty)
            };
            rows = (0..rows.len()).map(traded).collect();
        }
        rows
    }

    /// An operation lane by lane, on scalars and vectors alike.
    pub fn lanewise(&mut self, op: Op, operands: &[ValueId], scalar: Scalar) -> ValueId {
        let lanes = self.most_lanes(operands);
        if lanes > 1
            && !self.has_integer_vectors
            && (scalar.is_integer() || self.scalar(operands[0]).is_integer())
        {
            return self.each_lane(lanes, operands, |this, operands| this.lanewise(op, operands, scalar));
        }
        let mut operands: Vec<_> = operands.iter().map(|&operand| self.widen(operand, lanes)).collect();
        if operands.iter().all(|&operand| self.is_constant(operand)) {
            operands[0] = self.hidden(operands[0]);
        }
        self.make(op, &operands, Type { scalar, lanes })
    }

    fn most_lanes(&self, operands: &[ValueId]) -> i64 {
        operands.iter().map(|&operand| self.get(operand).ty.lanes).max().unwrap_or(1)
    }

    fn hidden(&mut self, constant: ValueId) -> ValueId {
        self.make(Op::Runtime, &[constant], self.get(constant).ty)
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

    pub fn select(&mut self, condition: ValueId, then: ValueId, otherwise: ValueId) -> ValueId {
        match self.as_bool(condition) {
            Some(true) => return then,
            Some(false) => return otherwise,
            None if then == otherwise => return then,
            None => {}
        }
        let operands = [condition, then, otherwise];
        let lanes = self.most_lanes(&operands);
        if lanes > 1 && !self.has_integer_vectors && self.scalar(then).is_integer() {
            return self.each_lane(lanes, &operands, |this, own| this.select(own[0], own[1], own[2]));
        }
        let [then, otherwise] = [then, otherwise].map(|side| self.widen(side, lanes));
        let condition = if self.is_constant(condition) { self.hidden(condition) } else { condition };
        self.make(Op::Select, &[condition, then, otherwise], self.get(then).ty)
    }

    /// [`Op::And`] or [`Op::Or`].
    pub fn logic(&mut self, op: Op, a: ValueId, b: ValueId) -> ValueId {
        let neutral = op == Op::And;
        match (self.as_bool(a), self.as_bool(b)) {
            (Some(known), _) if known == neutral => b,
            (Some(_), _) => a,
            (_, Some(known)) if known == neutral => a,
            (_, Some(_)) => b,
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

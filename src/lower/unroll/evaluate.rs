//! The value of an expression or a condition at one point of a block.

use super::state::Unroller;
use crate::lower::code::{Op, ValueId};
use crate::lower::level::{Level, along_memory, count};
use crate::lower::nest::{Memory, Scalar};
use crate::workload::{Condition, Expr, Index, Read, Var};

/// One point of a block, or the first of a vector's.
pub struct BlockPoint<'a> {
    pub values: &'a [i64],
    pub vector: Option<Var>,
    pub lanes: i64,
}

/// Which lanes of a vector an index is wanted for.
#[derive(Clone, Copy)]
pub enum Lanes {
    One(i64),
    /// All at once, as a vector of integers.
    All,
}

impl BlockPoint<'_> {
    pub fn value(&self, var: Var) -> Option<i64> {
        (Level::of(var) == Level::Unrolled).then(|| self.values[Level::number(var)])
    }

    /// An index with the unrolled variables at their values here.
    pub fn fix(&self, index: &Index, lanes: Lanes) -> Index {
        index.substitute(&|var| {
            let first = Index::from(self.value(var)?);
            Some(match lanes {
                _ if self.vector != Some(var) => first,
                Lanes::One(lane) => first + lane,
                Lanes::All => first + Level::Lane.var(0, self.lanes),
            })
        })
    }

    pub fn fix_all(&self, indices: &[Index], lanes: Lanes) -> Vec<Index> {
        indices.iter().map(|index| self.fix(index, lanes)).collect()
    }
}

impl Unroller<'_> {
    pub fn expr(&mut self, expr: &Expr, scalar: Scalar, at: &BlockPoint) -> ValueId {
        match expr {
            Expr::Const(value) => self.values.float(*value),
            Expr::Int(index) => self.in_lanes(at, std::slice::from_ref(index), |this, lanes| {
                let index = at.fix(index, lanes);
                let mut value = this.index(&index);
                if index.range().needs_unsigned() {
                    value = this.values.convert(value, Scalar::Unsigned);
                }
                this.values.convert(value, scalar)
            }),
            Expr::Read(read) => {
                let value = self.read(read, at);
                self.values.convert(value, scalar)
            }
            Expr::Unary(op, operand) => {
                let operand = self.expr(operand, scalar, at);
                self.values.unary(*op, operand)
            }
            Expr::Binary(op, a, b) => {
                let (a, b) = (self.expr(a, scalar, at), self.expr(b, scalar, at));
                self.values.binary(*op, a, b)
            }
            Expr::If(condition, a, b) => {
                let condition = self.condition(condition, at);
                if let Some(holds) = self.values.as_bool(condition) {
                    return self.expr(if holds { a } else { b }, scalar, at);
                }
                let (a, b) = (self.expr(a, scalar, at), self.expr(b, scalar, at));
                self.values.select(condition, a, b)
            }
            Expr::Convert(from, to, operand) => {
                let operand = self.expr(operand, (*from).into(), at);
                let stored = self.values.stored(operand, *to);
                self.values.convert(stored, scalar)
            }
            Expr::Reduce(..) | Expr::Rank(_) => unreachable!("a nest's expressions hold no reduction"),
        }
    }

    fn condition(&mut self, condition: &Condition, at: &BlockPoint) -> ValueId {
        match condition {
            Condition::NonNegative(index) => self.in_lanes(at, std::slice::from_ref(index), |this, lanes| {
                this.non_negative(&at.fix(index, lanes))
            }),
            Condition::Compare(op, arithmetic, a, b) => {
                let [a, b] = [a, b].map(|side| self.expr(side, (*arithmetic).into(), at));
                self.values.compare(*op, a, b)
            }
            Condition::And(a, b) | Condition::Or(a, b) => {
                let op = if matches!(condition, Condition::And(..)) { Op::And } else { Op::Or };
                let (a, b) = (self.condition(a, at), self.condition(b, at));
                self.values.logic(op, a, b)
            }
            Condition::Not(operand) => {
                let operand = self.condition(operand, at);
                self.values.not(operand)
            }
        }
    }

    fn read(&mut self, read: &Read, at: &BlockPoint) -> ValueId {
        let mut point = 0i64;
        let mut seen = Vec::new();
        for index in &read.indices {
            index.for_each_var(&mut |var| {
                if let Some(value) = at.value(var).filter(|_| !seen.contains(&var)) {
                    seen.push(var);
                    point = point * var.extent + value;
                }
            });
        }
        if let Some(&known) = self.elements.get(&(read as *const Read, point)) {
            return known;
        }
        let copies = count(&seen) / if seen.iter().any(|&var| Some(var) == at.vector) { at.lanes } else { 1 };
        let stays = copies > self.capabilities.max_hoisted_values;
        self.floor = if stays { (self.epoch, self.depth()) } else { (0, 0) };
        let value = self.read_transposed(read, at).unwrap_or_else(|| {
            self.in_lanes(at, &read.indices, |this, lanes| {
                let scalar = this.arrays[read.tensor.0].scalar();
                let fallback = read.fallback.as_deref().map(|fallback| this.expr(fallback, scalar, at));
                this.element(read.tensor, &at.fix_all(&read.indices, lanes), fallback)
            })
        });
        self.floor = (0, 0);
        self.elements.insert((read, point), value);
        value
    }

    /// Where lanes are far apart in memory and another variable runs along it, a square is loaded by rows and transposed
    /// in registers, which is several times quicker than loading each lane. Gives one of its columns.
    fn read_transposed(&mut self, read: &Read, at: &BlockPoint) -> Option<ValueId> {
        let (array, vector) = (&self.arrays[read.tensor.0], at.vector?);
        let lane = self.lane.filter(|_| self.capabilities.has_lane_permutes)?;
        let along = along_memory(&array.view.address(&read.indices), vector)
            .filter(|along| along.extent % at.lanes == 0 && array.memory != Memory::Registers)
            // Each lane's word is one load already.
            .filter(|along| !array.dtype.is_narrow() || along.extent != array.dtype.per_word())?;
        let position = at.value(along)?;
        let fallback = read.fallback.as_deref().map(|fallback| self.expr(fallback, array.scalar(), at));
        let first = Index::from(position - position % at.lanes);
        let widened = |index: &Index| index.substitute(&|var| (var == along).then(|| first.clone() + lane));
        let indices = Vec::from_iter(read.indices.iter().map(widened));
        let row = |row| self.element(read.tensor, &at.fix_all(&indices, Lanes::One(row)), fallback);
        let rows = (0..at.lanes).map(row).collect();
        Some(self.values.transpose(rows, at.lanes)[(position % at.lanes) as usize])
    }

    /// Something that depends on the indices, in every lane that they tell apart.
    pub fn in_lanes(
        &mut self,
        at: &BlockPoint,
        indices: &[Index],
        mut value: impl FnMut(&mut Self, Lanes) -> ValueId,
    ) -> ValueId {
        match indices.iter().any(|index| index.uses(|var| Some(var) == at.vector)) {
            false => value(self, Lanes::One(0)),
            true if self.lane.is_some() => value(self, Lanes::All),
            true => self.per_lane(at.lanes, |this, lane| value(this, Lanes::One(lane))),
        }
    }
}

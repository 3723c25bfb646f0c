//! The value of an expression, a condition or an index at one point of a block.

use super::Unroller;
use crate::lower::code::{IntegerOp, Op, Scalar, ValueId};
use crate::lower::level::Level;
use crate::workload::{Atom, Condition, DType, Expr, Index, IndexOp, Var};

/// One point of a block, or the first of a vector's.
pub struct At<'a> {
    pub values: &'a [i64],
    pub vector: Option<Var>,
    pub lanes: i64,
}

/// Which lanes of a vector an index is wanted for.
#[derive(Clone, Copy)]
pub enum Lanes {
    One(i64),
    /// As on a CPU, whose integers come in vectors too.
    All,
}

impl At<'_> {
    pub fn value(&self, var: Var) -> Option<i64> {
        (Level::of(var) == Level::Unrolled).then(|| self.values[Level::number(var)])
    }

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
    pub fn expr(&mut self, expr: &Expr, scalar: Scalar, at: &At) -> ValueId {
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
            Expr::Reduce(..) => unreachable!("a nest's expressions hold no reduction"),
        }
    }

    fn condition(&mut self, condition: &Condition, at: &At) -> ValueId {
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

    /// Something that depends on the indices, in every lane that they tell apart.
    pub fn in_lanes(
        &mut self,
        at: &At,
        indices: &[Index],
        mut value: impl FnMut(&mut Self, Lanes) -> ValueId,
    ) -> ValueId {
        match indices.iter().any(|index| index.uses(|var| Some(var) == at.vector)) {
            false => value(self, Lanes::One(0)),
            true if self.lane.is_some() => value(self, Lanes::All),
            true => self.per_lane(at.lanes, |this, lane| value(this, Lanes::One(lane))),
        }
    }

    pub fn per_lane(&mut self, lanes: i64, mut scalar: impl FnMut(&mut Self, i64) -> ValueId) -> ValueId {
        let lanes: Vec<_> = (0..lanes).map(|lane| scalar(self, lane)).collect();
        self.values.pack(&lanes)
    }

    pub fn all_non_negative(&mut self, guards: &[Index]) -> ValueId {
        let mut conditions: Vec<_> = guards.iter().map(|guard| self.non_negative(guard)).collect();
        conditions.sort_by_key(|&condition| self.values.depth(condition));
        let always = self.values.bool(true);
        conditions.into_iter().fold(always, |all, condition| self.values.logic(Op::And, all, condition))
    }

    pub fn non_negative(&mut self, index: &Index) -> ValueId {
        let range = index.range();
        if range.min >= 0 || range.max < 0 {
            return self.values.bool(range.min >= 0);
        }
        let (a, b, negated) = index.sides();
        let [a, b] = [a, b].map(|side| (self.index(&side), side.range()));
        let holds = self.values.at_least(a, b);
        if negated { self.values.not(holds) } else { holds }
    }

    /// Sums from the outermost term in, so that partial sums hoist, and adds the constant last.
    pub fn index(&mut self, index: &Index) -> ValueId {
        let term = |(atom, coefficient): &(Atom, i64)| {
            let atom = self.atom(atom);
            self.values.with_constant(IntegerOp::Mul, atom, *coefficient)
        };
        let mut terms: Vec<_> = index.terms().iter().map(term).collect();
        terms.sort_by_key(|&term| self.values.depth(term));
        terms.push(self.values.int(index.offset()));
        let zero = self.values.int(0);
        terms.into_iter().fold(zero, |sum, term| self.values.integer(IntegerOp::Add, sum, term))
    }

    fn operation(&mut self, op: IndexOp, [a, b]: &[Index; 2]) -> ValueId {
        let (range, offset) = (a.range(), a.offset());
        if (a.has_gather() || b.has_gather()) && range.with(b.range()).needs_unsigned() {
            let [a, b] = [a, b].map(|operand| {
                let value = self.index(operand);
                self.values.convert(value, Scalar::Unsigned)
            });
            let result = self.values.binary(op.of_values(), a, b);
            return self.values.convert(result, Scalar::Int);
        }
        // Simplifying has made the offset positive, which could overflow a gathered value where the workload's own would not.
        if let (IndexOp::Div | IndexOp::Mod, Some(divisor)) = (op, b.as_constant())
            && a.has_gather()
            && offset != 0
            && !range.fits(DType::I32)
        {
            let (quotient, remainder) = (a.clone() - offset).div_mod(divisor);
            let (carry, remainder) = (remainder + offset).div_mod(divisor);
            return self.index(&if op == IndexOp::Div { quotient + carry } else { remainder });
        }
        let (a, b) = (self.index(a), self.index(b));
        self.values.index_op(op, a, range, b)
    }

    fn atom(&mut self, atom: &Atom) -> ValueId {
        if let Some(&known) = self.atoms.get(atom) {
            return known;
        }
        let value = match atom {
            Atom::Var(var) => return self.vars[var],
            Atom::Op(op, operands) => self.operation(*op, operands),
            Atom::Gather(gather) => {
                let fallback = gather.fallback.as_ref().map(|fallback| self.index(fallback));
                let fallback =
                    fallback.map(|value| self.values.convert(value, self.arrays[gather.tensor.0].scalar()));
                let element = self.element(gather.tensor, &gather.indices, fallback);
                self.values.convert(element, Scalar::Int)
            }
        };
        self.atoms.insert(atom.clone(), value);
        value
    }
}

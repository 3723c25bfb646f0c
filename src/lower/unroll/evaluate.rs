//! The value of an expression, a condition or an index at one point of a block.

use super::Unroller;
use crate::lower::code::{IntegerOp, Op, Scalar, ValueId};
use crate::lower::level::Level;
use crate::workload::{Atom, Condition, Expr, Index, Var};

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
    pub fn expr(&mut self, expr: &Expr, at: &At) -> ValueId {
        match expr {
            Expr::Const(value) => self.values.float(*value),
            Expr::Int(index) => self.in_lanes(at, std::slice::from_ref(index), |this, lanes| {
                let index = at.fix(index, lanes);
                match index.as_constant() {
                    Some(value) => this.values.float(value as f32),
                    None => {
                        let value = this.index(&index);
                        this.values.lanewise(Op::ToFloat, &[value], Scalar::Float)
                    }
                }
            }),
            Expr::Read(read) => self.read(read, at),
            Expr::Unary(op, operand) => {
                let operand = self.expr(operand, at);
                self.values.unary(*op, operand)
            }
            Expr::Binary(op, a, b) => {
                let (a, b) = (self.expr(a, at), self.expr(b, at));
                self.values.binary(*op, a, b)
            }
            Expr::If(condition, a, b) => {
                let condition = self.condition(condition, at);
                if let Some(holds) = self.values.as_bool(condition) {
                    return self.expr(if holds { a } else { b }, at);
                }
                let (a, b) = (self.expr(a, at), self.expr(b, at));
                self.values.select(condition, a, b)
            }
            Expr::Reduce(..) => unreachable!("a nest's expressions hold no reduction"),
        }
    }

    fn condition(&mut self, condition: &Condition, at: &At) -> ValueId {
        match condition {
            Condition::NonNegative(index) => self.in_lanes(at, std::slice::from_ref(index), |this, lanes| {
                this.non_negative(&at.fix(index, lanes))
            }),
            Condition::Compare(op, a, b) => {
                let operands = [self.expr(a, at), self.expr(b, at)];
                self.values.lanewise(Op::Compare(*op), &operands, Scalar::Bool)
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

    /// Divides out the common factor, so that the lanes of a vector share one comparison.
    pub fn non_negative(&mut self, index: &Index) -> ValueId {
        let range = index.range();
        if range.min >= 0 || range.max < 0 {
            return self.values.bool(range.min >= 0);
        }
        let (scaled, _) = index.split_multiples(index.common_factor());
        // Terms stay on their own sides, since the difference of two gathered values may overflow.
        let (above, below) = (scaled.clone() - scaled.offset()).partition(|_, coefficient| coefficient > 0);
        let (below, offset) = (-below, scaled.offset());
        let (a, b, negated) = match (above.as_constant(), below.as_constant()) {
            (_, Some(_)) => (above, (-offset).into(), false),
            (None, None) if offset < 0 => (below + (-offset - 1), above, true),
            _ => (above + offset, below, false),
        };
        let (a, b) = (self.index(&a), self.index(&b));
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

    fn atom(&mut self, atom: &Atom) -> ValueId {
        if let Some(&known) = self.atoms.get(atom) {
            return known;
        }
        let value = match atom {
            Atom::Var(var) => return self.vars[var],
            Atom::Op(op, operands) => {
                let (a, b) = (self.index(&operands[0]), self.index(&operands[1]));
                self.values.index_op(*op, a, operands[0].range(), b)
            }
            Atom::Gather(gather) => {
                let fallback = gather.fallback.as_ref().map(|fallback| self.index(fallback));
                self.element(gather.tensor, &gather.indices, fallback, Scalar::Int)
            }
        };
        self.atoms.insert(atom.clone(), value);
        value
    }
}

//! Computes a whole tensor from constants, in IEEE floats and 64-bit integers. It folds constants, and is the reference for a
//! whole network. Unlike the workload's interpreter, it has no tolerances and leaves no value unknown.

mod products;
mod rows;
mod selections;

use std::collections::BTreeSet;
use std::num::Wrapping;

use super::constant::{Constant, ElementType};
use super::tensor::GraphTensor;
use crate::workload::{
    Arithmetic, BinaryOp, Condition, DType, Definition, Expr, Index, IndexEvaluator, Location, Read,
    ReduceOp, TensorId, Var,
};
use products::{Terms, dot};

/// Every tensor that the definition reads must be a constant.
pub fn evaluate(
    tensors: &[GraphTensor],
    Definition { axes, body }: &Definition,
    element: ElementType,
) -> Constant {
    let reduced = body.reductions().flat_map(|(vars, _)| vars);
    let ids = BTreeSet::from_iter(axes.iter().chain(reduced).map(|var| var.id));
    let [first, last] = [ids.first(), ids.last()].map(|id| id.copied().unwrap_or_default());
    let values = vec![0; (last - first) as usize + 1];
    let mut evaluator = Evaluator { tensors, element, first, values, ahead: Vec::new(), at: 0 };
    let shape = Vec::from_iter(axes.iter().map(|axis| axis.extent));
    let arithmetic = element.dtype().arithmetic();
    evaluator.work_ahead(axes, body, arithmetic);
    if element.is_integer() {
        let values = (0..count(axes)).map(|at| {
            evaluator.at = at;
            evaluator.then_advance(axes, |this| this.integer(body, arithmetic))
        });
        return Constant::integers(&shape, element, values);
    }
    if let Some((row, outer)) =
        axes.split_last().and_then(|(&last, outer)| Some((evaluator.row(body, last)?, outer)))
    {
        let mut bytes = Vec::with_capacity(4 * count(axes));
        for _ in 0..count(outer) {
            bytes.extend(
                evaluator
                    .then_advance(outer, |this| this.floats(&row))
                    .into_iter()
                    .flat_map(f32::to_le_bytes),
            );
        }
        return Constant { shape, element: ElementType::Float, bytes: bytes.into() };
    }
    let values = (0..count(axes)).map(|at| {
        evaluator.at = at;
        evaluator.then_advance(axes, |this| this.float(body).into())
    });
    Constant::floats(&shape, values)
}

struct Evaluator<'a> {
    tensors: &'a [GraphTensor],
    /// The type of the result.
    element: ElementType,
    /// The value of each variable, from the one with this id on. It is zero outside its own loop.
    first: u32,
    values: Vec<i64>,
    /// Reductions that were worked out ahead for every element, and the element at hand.
    ahead: Vec<(&'a Expr, Vec<f64>)>,
    at: usize,
}

fn count(vars: &[Var]) -> usize {
    vars.iter().map(|var| var.extent as usize).product()
}

impl<'a> IndexEvaluator<'a> for Evaluator<'a> {
    fn variable(&mut self, var: Var) -> &mut i64 {
        &mut self.values[(var.id - self.first) as usize]
    }

    fn shape(&self, tensor: TensorId) -> &'a [i64] {
        &self.tensors[tensor.0].shape
    }

    fn gather(&mut self, tensor: TensorId, at: i64) -> Option<i64> {
        Some(self.constant(tensor).integer(at as usize))
    }
}

impl<'a> Evaluator<'a> {
    #[inline]
    fn then_advance<T>(&mut self, vars: &[Var], work: impl FnOnce(&mut Self) -> T) -> T {
        let result = work(self);
        self.advance(vars);
        result
    }

    fn float(&mut self, expr: &Expr) -> f32 {
        match expr {
            Expr::Const(number) => *number,
            Expr::Int(index) => self.number(index) as f32,
            Expr::Read(read) => match self.find(read) {
                Some((constant, at)) => constant.float(at) as f32,
                None => self.float(read.fallback.as_ref().expect("a read that misses has a fallback")),
            },
            Expr::Unary(op, operand) => op.of_float(self.float(operand).into()) as f32,
            Expr::Binary(op, a, b) => op.of_floats(self.float(a).into(), self.float(b).into()) as f32,
            Expr::If(condition, a, b) => {
                let side = if self.holds(condition) { a } else { b };
                self.float(side)
            }
            Expr::Reduce(op, vars, term) => {
                if let Some(result) = self.known(expr) {
                    return result as f32;
                }
                let terms =
                    (0..count(vars)).map(|_| f64::from(self.then_advance(vars, |this| this.float(term))));
                terms.reduce(|a, b| op.combiner().of_floats(a, b)).expect("there is a term") as f32
            }
            Expr::Rank(_) => self.integer(expr, Arithmetic::Signed) as f32,
            Expr::Convert(_, DType::F16, operand) => half::f16::from_f32(self.float(operand)).into(),
            Expr::Convert(_, to, _) => self.integer(expr, to.arithmetic()) as f32,
        }
    }

    /// An i32 stands for an int64 too, so signed arithmetic does not wrap at 32 bits.
    fn integer(&mut self, expr: &Expr, arithmetic: Arithmetic) -> i64 {
        let wrap = |dtype: DType, number| if dtype == DType::I32 { number } else { dtype.wrap(number) };
        let number = match expr {
            Expr::Const(_) => unreachable!("a float is converted on its way to an integer"),
            Expr::Int(index) => self.number(index),
            Expr::Read(read) => match self.find(read) {
                Some((constant, at)) => constant.integer(at),
                None => self
                    .integer(read.fallback.as_ref().expect("a read that misses has a fallback"), arithmetic),
            },
            Expr::Unary(op, operand) => op.of_integer(self.integer(operand, arithmetic)),
            Expr::Binary(op, a, b) => {
                op.of_integers(self.integer(a, arithmetic), self.integer(b, arithmetic))
            }
            Expr::If(condition, a, b) => {
                let side = if self.holds(condition) { a } else { b };
                self.integer(side, arithmetic)
            }
            Expr::Reduce(op, vars, term) => {
                if let Some(result) = self.known(expr) {
                    return result as i64;
                }
                let terms =
                    (0..count(vars)).map(|_| self.then_advance(vars, |this| this.integer(term, arithmetic)));
                terms.reduce(|a, b| op.combiner().of_integers(a, b)).expect("there is a term")
            }
            Expr::Rank(ranking) => match self.known(expr) {
                Some(position) => position as i64,
                None => self.order(ranking)[self.number(&ranking.rank) as usize],
            },
            Expr::Convert(Arithmetic::Float, DType::I32, operand) if self.element == ElementType::Int64 => {
                self.float(operand) as i64
            }
            Expr::Convert(Arithmetic::Float, to, operand) => to.truncate(self.float(operand).into()),
            Expr::Convert(from, to, operand) => wrap(*to, self.integer(operand, *from)),
        };
        wrap(arithmetic.dtype(), number)
    }

    fn holds(&mut self, condition: &Condition) -> bool {
        match condition {
            Condition::NonNegative(index) => self.number(index) >= 0,
            Condition::Compare(op, Arithmetic::Float, a, b) => op.holds(self.float(a), self.float(b)),
            Condition::Compare(op, arithmetic, a, b) => {
                op.holds(self.integer(a, *arithmetic), self.integer(b, *arithmetic))
            }
            Condition::And(a, b) => self.holds(a) && self.holds(b),
            Condition::Or(a, b) => self.holds(a) || self.holds(b),
            Condition::Not(operand) => !self.holds(operand),
        }
    }

    fn constant(&self, tensor: TensorId) -> &'a Constant {
        self.tensors[tensor.0].constant().expect("it is known")
    }

    /// The constant and the offset of a read, unless it is out of range.
    #[inline]
    fn find(&mut self, read: &Read) -> Option<(&'a Constant, usize)> {
        let Location::At(at) = self.locate(read.tensor, &read.indices)? else { return None };
        Some((self.constant(read.tensor), at as usize))
    }

    fn number(&mut self, index: &Index) -> i64 {
        self.index(index).expect("constants are certain")
    }

    /// Works out the reductions that are far quicker for all elements together.
    fn work_ahead(&mut self, axes: &[Var], expr: &'a Expr, arithmetic: Arithmetic) {
        let results = match expr {
            Expr::Binary(_, a, b) => {
                return [a, b].into_iter().for_each(|operand| self.work_ahead(axes, operand, arithmetic));
            }
            Expr::Convert(from, _, operand) => return self.work_ahead(axes, operand, *from),
            Expr::Rank(ranking) => Some(self.rank_all(axes, ranking)),
            Expr::Reduce(op, over, term) => match (op, &**term, arithmetic) {
                (ReduceOp::Sum, Expr::Binary(BinaryOp::Mul, a, b), Arithmetic::Float) => {
                    let terms = |this: &Self, factor: &'a Expr| -> Terms<'a, f32> {
                        match over[..].try_into().ok().and_then(|[along]: [Var; 1]| this.row(factor, along)) {
                            Some(row) => Box::new(move |this| this.floats(&row)),
                            None => Box::new(move |this| this.terms(over, |this| this.float(factor))),
                        }
                    };
                    Some(self.multiply(axes, over, [a, b], terms, |a, b| dot(a, b).into()))
                }
                (ReduceOp::Sum, Expr::Binary(BinaryOp::Mul, a, b), Arithmetic::Signed)
                    if self.element != ElementType::Int64 =>
                {
                    let terms = |_: &Self, factor: &'a Expr| -> Terms<'a, Wrapping<i32>> {
                        Box::new(move |this| {
                            this.terms(over, |this| Wrapping(this.integer(factor, Arithmetic::Signed) as i32))
                        })
                    };
                    Some(self.multiply(axes, over, [a, b], terms, |a, b| dot(a, b).0.into()))
                }
                _ => self.select_all(axes, (*op, arithmetic), over, term),
            },
            _ => None,
        };
        self.ahead.extend(results.map(|results| (expr, results)));
    }

    fn known(&self, expr: &Expr) -> Option<f64> {
        self.ahead.iter().find(|(own, _)| std::ptr::eq(*own, expr)).map(|(_, results)| results[self.at])
    }
}

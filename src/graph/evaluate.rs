//! Computes a whole tensor from constants, in IEEE floats and 64-bit integers. It folds constants, and is the reference for a
//! whole network. Unlike the workload's interpreter, it has no tolerances and leaves no value unknown.

use std::collections::BTreeSet;
use std::iter::Sum;
use std::num::Wrapping;
use std::ops::{AddAssign, Mul};

use super::constant::{Constant, ElementType};
use super::tensor::GraphTensor;
use crate::workload::{
    Arithmetic, BinaryOp, Condition, DType, Definition, Expr, Index, IndexEvaluator, Location, Read,
    ReduceOp, TensorId, Var,
};

/// The rows of a product's taller side that are multiplied together, and so stay in the cache.
const BLOCK_ROWS: usize = 32;
/// A dot product has this many partial sums, which a compiler keeps in vectors.
const LANES: usize = 16;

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
    let mut evaluator = Evaluator { tensors, element, first, values, products: Vec::new(), at: 0 };
    let shape = Vec::from_iter(axes.iter().map(|axis| axis.extent));
    let arithmetic = element.dtype().arithmetic();
    evaluator.multiply_ahead(axes, body, arithmetic);
    if element.is_integer() {
        let values = (0..count(axes)).map(|at| {
            evaluator.at = at;
            evaluator.then_advance(axes, |this| this.integer(body, arithmetic))
        });
        return Constant::integers(&shape, element, values);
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
    /// Sums of products, each worked out ahead for every element, and the element at hand.
    products: Vec<(&'a Expr, Vec<f64>)>,
    at: usize,
}

type Evaluate<'a, T> = fn(&mut Evaluator<'a>, &Expr) -> T;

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

    fn gather(&mut self, tensor: TensorId, at: usize) -> Option<i64> {
        Some(self.constant(tensor).integer(at))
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
                if let Some(sum) = self.known_sum(expr) {
                    return sum as f32;
                }
                let terms =
                    (0..count(vars)).map(|_| f64::from(self.then_advance(vars, |this| this.float(term))));
                terms.reduce(|a, b| op.combiner().of_floats(a, b)).expect("there is a term") as f32
            }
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
                if let Some(sum) = self.known_sum(expr) {
                    return sum as i64;
                }
                let terms =
                    (0..count(vars)).map(|_| self.then_advance(vars, |this| this.integer(term, arithmetic)));
                terms.reduce(|a, b| op.combiner().of_integers(a, b)).expect("there is a term")
            }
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
        Some((self.constant(read.tensor), at))
    }

    fn number(&mut self, index: &Index) -> i64 {
        self.index(index).expect("constants are certain")
    }

    /// Nearly all of a network's work is sums of products, which are a hundred times quicker as products of matrices.
    fn multiply_ahead(&mut self, axes: &[Var], expr: &'a Expr, arithmetic: Arithmetic) {
        match expr {
            Expr::Binary(_, a, b) => {
                [a, b].into_iter().for_each(|operand| self.multiply_ahead(axes, operand, arithmetic))
            }
            Expr::Convert(from, _, operand) => self.multiply_ahead(axes, operand, *from),
            Expr::Reduce(ReduceOp::Sum, over, term) => {
                let Expr::Binary(BinaryOp::Mul, a, b) = &**term else { return };
                let sums = match arithmetic {
                    Arithmetic::Float => {
                        self.multiply(axes, over, [a, b], Self::float, |a, b| dot(a, b).into())
                    }
                    Arithmetic::Signed if self.element != ElementType::Int64 => {
                        let value = |this: &mut Self, factor: &Expr| {
                            Wrapping(this.integer(factor, Arithmetic::Signed) as i32)
                        };
                        self.multiply(axes, over, [a, b], value, |a, b| dot(a, b).0.into())
                    }
                    _ => return,
                };
                self.products.push((expr, sums));
            }
            _ => {}
        }
    }

    fn known_sum(&self, expr: &Expr) -> Option<f64> {
        self.products.iter().find(|(own, _)| std::ptr::eq(*own, expr)).map(|(_, sums)| sums[self.at])
    }

    /// The sum over `over` of the factors' product, for every element, as a batch of matrix products.
    fn multiply<T>(
        &mut self,
        axes: &[Var],
        over: &[Var],
        factors: [&Expr; 2],
        value: Evaluate<'a, T>,
        dot: fn(&[T], &[T]) -> f64,
    ) -> Vec<f64> {
        let uses = |factor: &Expr, axis: Var| factor.variables().any(|var| var == axis);
        let without = |other: &Expr| Vec::from_iter(axes.iter().copied().filter(|&axis| !uses(other, axis)));
        let mut sides = [(factors[0], without(factors[1])), (factors[1], without(factors[0]))];
        sides.sort_by_key(|(_, own)| count(own));
        let [(short, mut columns), (tall, rows)] = sides;
        columns.retain(|axis| !rows.contains(axis));
        let batch = Vec::from_iter(
            axes.iter().copied().filter(|axis| !rows.contains(axis) && !columns.contains(axis)),
        );

        let (mut sums, depth) = (vec![0.0; count(axes)], count(over));
        for _ in 0..count(&batch) {
            let (base, (column_places, right)) =
                (self.place(axes, &batch), self.pack((short, value), axes, &columns, count(&columns), over));
            for first in (0..count(&rows)).step_by(BLOCK_ROWS) {
                let (row_places, left) =
                    self.pack((tall, value), axes, &rows, BLOCK_ROWS.min(count(&rows) - first), over);
                for (column, b) in column_places.iter().zip(right.chunks(depth)) {
                    for (row, a) in row_places.iter().zip(left.chunks(depth)) {
                        sums[base + row + column] = dot(a, b);
                    }
                }
            }
            self.advance(&batch);
        }
        sums
    }

    /// Evaluates the next rows of a factor, and gives each one's offset in the result.
    fn pack<T>(
        &mut self,
        (factor, value): (&Expr, Evaluate<'a, T>),
        axes: &[Var],
        own: &[Var],
        rows: usize,
        over: &[Var],
    ) -> (Vec<usize>, Vec<T>) {
        let (mut places, mut packed) = (Vec::new(), Vec::with_capacity(rows * count(over)));
        for _ in 0..rows {
            packed.extend((0..count(over)).map(|_| self.then_advance(over, |this| value(this, factor))));
            places.push(self.then_advance(own, |this| this.place(axes, own)));
        }
        (places, packed)
    }

    /// What some of the axes add to an element's row-major offset.
    fn place(&mut self, axes: &[Var], some: &[Var]) -> usize {
        axes.iter().fold(0, |place, &axis| {
            place * axis.extent + if some.contains(&axis) { *self.variable(axis) } else { 0 }
        }) as usize
    }
}

fn dot<T: Copy + Default + AddAssign + Mul<Output = T> + Sum>(a: &[T], b: &[T]) -> T {
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [T::default(); LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.into_iter().chain(a_tail.iter().zip(b_tail).map(|(&a, &b)| a * b)).sum()
}

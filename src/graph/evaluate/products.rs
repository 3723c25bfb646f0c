//! Sums of products. They are nearly all of a network's work, and are a hundred times quicker as products of matrices.

use std::iter::Sum;
use std::ops::{AddAssign, Mul};

use super::{Evaluator, count};
use crate::workload::{Expr, IndexEvaluator, Var};

/// The rows of a product's taller side that are multiplied together, and so stay in the cache.
const BLOCK_ROWS: usize = 32;
/// A dot product has this many partial sums, which a compiler keeps in vectors.
const LANES: usize = 16;

/// Gives a factor's values in every term of the sum at hand.
pub type Terms<'a, T> = Box<dyn Fn(&mut Evaluator<'a>) -> Vec<T> + 'a>;

impl<'a> Evaluator<'a> {
    /// The sum over `over` of the factors' product, for every element, as a batch of matrix products.
    pub(super) fn multiply<T>(
        &mut self,
        axes: &[Var],
        over: &[Var],
        factors: [&'a Expr; 2],
        terms: impl Fn(&Self, &'a Expr) -> Terms<'a, T>,
        dot: fn(&[T], &[T]) -> f64,
    ) -> Vec<f64> {
        let uses = |factor: &Expr, axis: Var| factor.variables().any(|var| var == axis);
        let without = |other: &Expr| Vec::from_iter(axes.iter().copied().filter(|&axis| !uses(other, axis)));
        let mut sides = [(factors[0], without(factors[1])), (factors[1], without(factors[0]))];
        sides.sort_by_cached_key(|(_, own)| count(own));
        let [(short, mut columns), (tall, rows)] = sides;
        let (short, tall) = (terms(self, short), terms(self, tall));
        columns.retain(|axis| !rows.contains(axis));
        let batch = Vec::from_iter(
            axes.iter().copied().filter(|axis| !rows.contains(axis) && !columns.contains(axis)),
        );

        let (mut sums, depth) = (vec![0.0; count(axes)], count(over));
        for _ in 0..count(&batch) {
            let (base, (column_places, right)) =
                (self.place(axes, &batch), self.pack(&short, axes, &columns, count(&columns)));
            for first in (0..count(&rows)).step_by(BLOCK_ROWS) {
                let (row_places, left) = self.pack(&tall, axes, &rows, BLOCK_ROWS.min(count(&rows) - first));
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

    pub(super) fn terms<T>(&mut self, over: &[Var], value: impl Fn(&mut Self) -> T) -> Vec<T> {
        (0..count(over)).map(|_| self.then_advance(over, &value)).collect()
    }

    /// Evaluates the next rows of a factor, and gives each one's offset in the result.
    fn pack<T>(
        &mut self,
        terms: &Terms<'a, T>,
        axes: &[Var],
        own: &[Var],
        rows: usize,
    ) -> (Vec<usize>, Vec<T>) {
        let (mut places, mut packed) = (Vec::new(), Vec::new());
        for _ in 0..rows {
            packed.extend(terms(self));
            places.push(self.then_advance(own, |this| this.place(axes, own)));
        }
        (places, packed)
    }

    /// What some of the axes add to an element's row-major offset.
    pub(super) fn place(&mut self, axes: &[Var], some: &[Var]) -> usize {
        axes.iter().fold(0, |place, &axis| {
            place * axis.extent + if some.contains(&axis) { *self.variable(axis) } else { 0 }
        }) as usize
    }
}

pub fn dot<T: Copy + Default + AddAssign + Mul<Output = T> + Sum>(a: &[T], b: &[T]) -> T {
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [T::default(); LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.into_iter().chain(a_tail.iter().zip(b_tail).map(|(&a, &b)| a * b)).sum()
}

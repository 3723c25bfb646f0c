//! Sums of products. They are nearly all of a network's work, and are a hundred times quicker as products of matrices.

use std::iter::Sum;
use std::ops::{AddAssign, Mul};

use super::{Evaluator, count};
use crate::workload::{Expr, IndexEvaluator, Var};

/// The rows of a product's taller side that are multiplied together, and so stay in the cache.
const BLOCK_ROWS: usize = 32;
/// A dot product has this many partial sums, which a compiler keeps in vectors.
const LANES: usize = 16;

type Evaluate<'a, T> = fn(&mut Evaluator<'a>, &Expr) -> T;

impl<'a> Evaluator<'a> {
    /// The sum over `over` of the factors' product, for every element, as a batch of matrix products.
    pub(super) fn multiply<T>(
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
        sides.sort_by_cached_key(|(_, own)| count(own));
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

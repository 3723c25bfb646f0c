//! Scans, scatters and rankings, which would take quadratic time one element at a time.

use super::{Evaluator, count};
use crate::statistics::sort_by_float;
use crate::workload::{Arithmetic, Expr, Index, IndexEvaluator, Ranking, ReduceOp, Scan, Selection, Var};

type Operation = (ReduceOp, Arithmetic);

impl Evaluator<'_> {
    /// Every element of a reduction, if it is a scan or a scatter.
    pub(super) fn select_all(
        &mut self,
        axes: &[Var],
        how @ (op, arithmetic): Operation,
        over: &[Var],
        term: &Expr,
    ) -> Option<Vec<f64>> {
        let selection = Selection::of(op, arithmetic, term);
        match &selection.targets(axes, over)[..] {
            [] => Some(self.scan(axes, how, &selection.scan(op, arithmetic, over)?)),
            targets => Some(self.scatter(axes, how, over, term, targets)),
        }
    }

    fn scan(
        &mut self,
        axes: &[Var],
        (op, arithmetic): Operation,
        Scan { var, limit, along, term }: &Scan,
    ) -> Vec<f64> {
        self.by_rows(axes, along, |this| {
            let mut totals = vec![this.exactly(&op.identity(arithmetic), arithmetic)];
            for taken in 0..var.extent {
                *this.variable(*var) = if limit.is_lower { var.extent - 1 - taken } else { taken };
                totals.push(op.combiner().of_floats(totals[taken as usize], this.exactly(term, arithmetic)));
            }
            let total = |this: &mut Self| {
                let at = this.number(&limit.at).clamp(0, var.extent);
                totals[(if limit.is_lower { var.extent - at } else { at }) as usize]
            };
            (0..count(along)).map(|_| this.then_advance(along, total)).collect()
        })
    }

    fn scatter(
        &mut self,
        axes: &[Var],
        (op, arithmetic): Operation,
        over: &[Var],
        term: &Expr,
        targets: &[(Var, Index)],
    ) -> Vec<f64> {
        let mut results = vec![self.exactly(&op.identity(arithmetic), arithmetic); count(axes)];
        let is_free = |axis: &&Var| targets.iter().all(|(own, _)| own != *axis);
        let loops = Vec::from_iter(axes.iter().filter(is_free).chain(over).copied());
        for _ in 0..count(&loops) {
            let is_inside = targets.iter().all(|(axis, index)| {
                *self.variable(*axis) = self.number(index);
                (0..axis.extent).contains(self.variable(*axis))
            });
            if is_inside {
                let result = &mut results[self.place(axes, axes)];
                *result = op.combiner().of_floats(*result, self.exactly(term, arithmetic));
            }
            self.advance(&loops);
        }
        targets.iter().for_each(|(axis, _)| *self.variable(*axis) = 0);
        results
    }

    pub(super) fn rank_all(&mut self, axes: &[Var], ranking: &Ranking) -> Vec<f64> {
        let along = Vec::from_iter(
            axes.iter().copied().filter(|&axis| ranking.key.variables().all(|var| var != axis)),
        );
        self.by_rows(axes, &along, |this| {
            let order = this.order(ranking);
            let position = |this: &mut Self| order[this.number(&ranking.rank) as usize] as f64;
            (0..count(&along)).map(|_| this.then_advance(&along, position)).collect()
        })
    }

    /// The positions, from the first in rank to the last.
    pub(super) fn order(&mut self, ranking: &Ranking) -> Vec<i64> {
        let key = |this: &mut Self| ranking.lateness(this.exactly(&ranking.key, ranking.arithmetic));
        let mut keys =
            Vec::from_iter((0..ranking.var.extent).map(|at| (self.then_advance(&[ranking.var], key), at)));
        sort_by_float(&mut keys, |key| key.0);
        keys.into_iter().map(|(_, at)| at).collect()
    }

    /// `row` gives all the elements along some axes, and is called at each point of the others.
    fn by_rows(
        &mut self,
        axes: &[Var],
        along: &[Var],
        mut row: impl FnMut(&mut Self) -> Vec<f64>,
    ) -> Vec<f64> {
        let others = Vec::from_iter(axes.iter().copied().filter(|axis| !along.contains(axis)));
        let mut results = vec![0.0; count(axes)];
        for _ in 0..count(&others) {
            for result in row(self) {
                results[self.then_advance(along, |this| this.place(axes, axes))] = result;
            }
            self.advance(&others);
        }
        results
    }

    fn exactly(&mut self, expr: &Expr, arithmetic: Arithmetic) -> f64 {
        if arithmetic == Arithmetic::Float {
            self.float(expr).into()
        } else {
            self.integer(expr, arithmetic) as f64
        }
    }
}

//! Evaluates plain arithmetic a row at a time, which spares a large weight the walk of its expression for each element.

use super::Evaluator;
use crate::graph::constant::Constant;
use crate::workload::{BinaryOp, Expr, Index, Read, Var};

/// A float's values along one variable.
pub enum Row<'a> {
    Uniform(Expr, usize),
    /// Its elements are at `start`, plus each offset.
    Read {
        constant: &'a Constant,
        start: Index,
        offsets: Vec<i64>,
    },
    Binary(BinaryOp, Box<[Row<'a>; 2]>),
}

impl<'a> Evaluator<'a> {
    pub(super) fn row(&self, expr: &Expr, along: Var) -> Option<Row<'a>> {
        match expr {
            Expr::Const(_) | Expr::Int(_) | Expr::Read(_) if expr.variables().all(|var| var != along) => {
                Some(Row::Uniform(expr.clone(), along.extent as usize))
            }
            Expr::Read(Read { tensor, indices, fallback: None }) => {
                let constant = self.constant(*tensor);
                let address = indices
                    .iter()
                    .zip(&constant.shape)
                    .fold(Index::default(), |outer, (index, &extent)| outer * extent + index);
                let (own, start) =
                    address.partition(|atom, _| Index::from(atom.clone()).uses(|var| var == along));
                let is_separable = !address.has_gather() && !own.uses(|var| var != along);
                is_separable.then(|| Row::Read {
                    constant,
                    start,
                    offsets: (0..along.extent).map(|at| own.probe(&|_| at)).collect(),
                })
            }
            Expr::Binary(op, a, b) => {
                Some(Row::Binary(*op, [self.row(a, along)?, self.row(b, along)?].into()))
            }
            _ => None,
        }
    }

    pub(super) fn floats(&mut self, row: &Row) -> Vec<f32> {
        match row {
            Row::Uniform(expr, length) => vec![self.float(expr); *length],
            Row::Read { constant, start, offsets } => {
                let start = self.number(start);
                offsets.iter().map(|offset| constant.float((start + offset) as usize) as f32).collect()
            }
            Row::Binary(op, operands) => {
                let (a, b) = (self.floats(&operands[0]), self.floats(&operands[1]));
                a.into_iter().zip(b).map(|(a, b)| op.of_floats(a.into(), b.into()) as f32).collect()
            }
        }
    }
}

//! The reads and indices of an expression.

use crate::workload::{Condition, Expr, Index, Read, TensorId};

/// Where an expression meets tensors and variables.
#[derive(Clone, Copy)]
pub enum Leaf<'a> {
    Read(&'a Read),
    Index(&'a Index),
}

impl<'a> Leaf<'a> {
    pub fn for_each(expr: &'a Expr, visit: &mut impl FnMut(Leaf<'a>)) {
        match expr {
            Expr::Const(_) => {}
            Expr::Int(index) => visit(Leaf::Index(index)),
            Expr::Read(read) => {
                visit(Leaf::Read(read));
                read.indices.iter().for_each(|index| visit(Leaf::Index(index)));
                read.fallback.iter().for_each(|fallback| Leaf::for_each(fallback, visit));
            }
            Expr::Unary(_, operand) | Expr::Reduce(_, _, operand) | Expr::Convert(_, _, operand) => {
                Leaf::for_each(operand, visit)
            }
            Expr::Binary(_, a, b) => [a, b].into_iter().for_each(|operand| Leaf::for_each(operand, visit)),
            Expr::If(condition, a, b) => {
                condition.for_each_test(&mut |test| match test {
                    Condition::NonNegative(index) => visit(Leaf::Index(index)),
                    Condition::Compare(_, _, a, b) => {
                        [a, b].into_iter().for_each(|side| Leaf::for_each(side, visit))
                    }
                    _ => {}
                });
                [a, b].into_iter().for_each(|side| Leaf::for_each(side, visit));
            }
        }
    }

    pub fn read(self) -> Option<&'a Read> {
        match self {
            Leaf::Read(read) => Some(read),
            Leaf::Index(_) => None,
        }
    }

    /// The tensor that a read reads, or those that an index gathers from.
    pub fn for_each_tensor(self, visit: &mut dyn FnMut(TensorId)) {
        match self {
            Leaf::Read(read) => visit(read.tensor),
            Leaf::Index(index) => index.for_each_gather(&mut |gather| {
                visit(gather.tensor);
                gather.indices.iter().for_each(|index| Leaf::Index(index).for_each_tensor(visit));
            }),
        }
    }
}

//! Walks over an expression. [`Subexpr::for_each_child`] says what contains what, and every query here is built on it.
//!
//! Generated source and the hashes of tasks depend on the order of these walks.

use super::selection::sparsity;
use super::{Atom, Condition, Expr, Index, Read, TensorId, Var};

/// Any part of an expression.
#[derive(Clone, Copy)]
pub enum Subexpr<'a> {
    Value(&'a Expr),
    Condition(&'a Condition),
    Index(&'a Index),
    Atom(&'a Atom),
}

/// A use of a tensor's element: a read, or a gather inside an index.
#[derive(Clone, Copy)]
pub struct TensorAccess<'a> {
    pub tensor: TensorId,
    pub indices: &'a [Index],
    pub has_fallback: bool,
    pub is_gather: bool,
}

impl<'a> Subexpr<'a> {
    /// Visits the parts directly inside this one, in the order in which they are written.
    pub fn for_each_child(self, visit: &mut dyn FnMut(Subexpr<'a>)) {
        use Subexpr::Value;
        match self {
            Value(Expr::Const(_)) | Subexpr::Atom(Atom::Var(_) | Atom::Length(_)) => {}
            Value(Expr::Int(index)) | Subexpr::Condition(Condition::NonNegative(index)) => {
                visit(Subexpr::Index(index))
            }
            Value(Expr::Read(Read { indices, fallback, .. })) => {
                indices.iter().map(Subexpr::Index).chain(fallback.as_deref().map(Value)).for_each(visit)
            }
            Value(Expr::Unary(_, a) | Expr::Reduce(_, _, a) | Expr::Convert(_, _, a)) => visit(Value(a)),
            Value(Expr::Rank(ranking)) => {
                [Value(&ranking.key), Subexpr::Index(&ranking.rank)].into_iter().for_each(visit)
            }
            Value(Expr::Binary(_, a, b)) => [Value(a), Value(b)].into_iter().for_each(visit),
            Value(Expr::If(condition, a, b)) => {
                [Subexpr::Condition(condition), Value(a), Value(b)].into_iter().for_each(visit)
            }
            Subexpr::Condition(Condition::Compare(_, _, a, b)) => {
                [a, b].into_iter().map(Value).for_each(visit)
            }
            Subexpr::Condition(Condition::And(a, b) | Condition::Or(a, b)) => {
                [a, b].into_iter().for_each(|side| visit(Subexpr::Condition(side)))
            }
            Subexpr::Condition(Condition::Not(operand)) => visit(Subexpr::Condition(operand)),
            Subexpr::Index(index) => index.terms().iter().for_each(|(atom, _)| visit(Subexpr::Atom(atom))),
            Subexpr::Atom(Atom::Op(_, operands)) => operands.iter().map(Subexpr::Index).for_each(visit),
            Subexpr::Atom(Atom::Gather(gather)) => {
                gather.indices.iter().chain(&gather.fallback).map(Subexpr::Index).for_each(visit)
            }
        }
    }

    /// This part and those below it in pre-order, where `children` says which are directly below a part.
    fn preorder(
        self,
        children: impl Fn(Subexpr<'a>, &mut dyn FnMut(Subexpr<'a>)),
    ) -> impl Iterator<Item = Subexpr<'a>> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let part = pending.pop()?;
            let first_child = pending.len();
            children(part, &mut |child| pending.push(child));
            pending[first_child..].reverse();
            Some(part)
        })
    }

    fn access(self) -> Option<TensorAccess<'a>> {
        let (tensor, indices, has_fallback, is_gather) = match self {
            Subexpr::Value(Expr::Read(read)) => (read.tensor, &read.indices, read.fallback.is_some(), false),
            Subexpr::Atom(Atom::Gather(gather)) => {
                (gather.tensor, &gather.indices, gather.fallback.is_some(), true)
            }
            _ => return None,
        };
        Some(TensorAccess { tensor, indices, has_fallback, is_gather })
    }
}

impl Expr {
    /// This value and every part inside it, down to the variables, in the order in which they are written.
    pub fn walk(&self) -> impl Iterator<Item = Subexpr<'_>> {
        Subexpr::Value(self).preorder(Subexpr::for_each_child)
    }

    /// The values among the parts of [`Expr::walk`]. Indices hold none, and are not entered.
    pub fn values(&self) -> impl Iterator<Item = &Expr> {
        let parts = Subexpr::Value(self).preorder(|part, visit| {
            if !matches!(part, Subexpr::Index(_)) {
                part.for_each_child(visit);
            }
        });
        parts.filter_map(|part| if let Subexpr::Value(value) = part { Some(value) } else { None })
    }

    /// Its reads in the order in which they are written, without the gathers.
    pub fn reads(&self) -> impl Iterator<Item = &Read> {
        self.values().filter_map(|value| if let Expr::Read(read) = value { Some(read) } else { None })
    }

    /// The variables and the term of each reduction in it.
    pub fn reductions(&self) -> impl Iterator<Item = (&[Var], &Expr)> {
        self.values().filter_map(|value| match value {
            Expr::Reduce(_, vars, term) => Some((&vars[..], &**term)),
            Expr::Rank(ranking) => Some((std::slice::from_ref(&ranking.var), &ranking.key)),
            _ => None,
        })
    }

    /// The number of terms in its largest reduction, if it has any.
    pub fn largest_reduction(&self) -> Option<i64> {
        self.reductions().map(|(vars, _)| vars.iter().map(|var| var.extent).product()).max()
    }

    /// Each use of a variable in its indices.
    pub fn variables(&self) -> impl Iterator<Item = Var> {
        self.walk()
            .filter_map(|part| if let Subexpr::Atom(Atom::Var(var)) = part { Some(*var) } else { None })
    }

    pub fn has_length(&self) -> bool {
        self.walk().any(|part| matches!(part, Subexpr::Atom(Atom::Length(_))))
    }

    /// Its reads and gathers, in the order in which a task declares its operands. That is the written order, except
    /// that the values which an `if` compares come after its branches.
    pub fn accesses(&self) -> impl Iterator<Item = TensorAccess<'_>> {
        let parts = Subexpr::Value(self).preorder(|part, visit| {
            let Subexpr::Value(Expr::If(condition, a, b)) = part else { return part.for_each_child(visit) };
            let mut of_values = Vec::new();
            condition.for_each_test(&mut |test| match test {
                Condition::Compare(..) => of_values.push(Subexpr::Condition(test)),
                _ => visit(Subexpr::Condition(test)),
            });
            [Subexpr::Value(a), Subexpr::Value(b)].into_iter().chain(of_values).for_each(visit);
        });
        parts.filter_map(Subexpr::access)
    }

    /// The arithmetic in one evaluation, counting both sides of an `if` and nothing for indices.
    pub fn operations(&self) -> f64 {
        self.operations_among(None)
    }

    /// With the variables around it, a value that does not depend on some of them is computed once for all their values.
    pub(super) fn operations_among(&self, around: Option<&[Var]>) -> f64 {
        fn count(part: Subexpr, around: Option<&[Var]>) -> f64 {
            let (mut inside, own) =
                (0.0, if let Subexpr::Value(Expr::Reduce(_, vars, _)) = part { &vars[..] } else { &[] });
            if !matches!(part, Subexpr::Index(_)) {
                let within = around.map(|around| [around, own].concat());
                part.for_each_child(&mut |child| inside += count(child, within.as_deref()));
            }
            match part {
                Subexpr::Value(value @ (Expr::Unary(..) | Expr::Binary(..) | Expr::If(..))) => {
                    let unused = around
                        .into_iter()
                        .flatten()
                        .filter(|&&var| value.variables().all(|used| used != var));
                    inside + unused.fold(1.0, |share, var| share / var.extent as f64)
                }
                Subexpr::Value(Expr::Reduce(op, vars, term)) => {
                    vars.iter().fold(inside + 1.0, |total, var| total * var.extent as f64)
                        / sparsity(*op, vars, term)
                }
                // All the ranks share one pass.
                Subexpr::Value(Expr::Rank(ranking)) => {
                    (inside + 1.0) * ranking.var.extent as f64
                        / (ranking.rank.range().max.clamp(0, ranking.var.extent) + 1) as f64
                }
                _ => inside,
            }
        }
        count(Subexpr::Value(self), around)
    }
}

impl Condition {
    /// Visits the comparisons that `&&`, `||` and `!` combine.
    pub fn for_each_test<'a>(&'a self, visit: &mut dyn FnMut(&'a Condition)) {
        if matches!(self, Condition::NonNegative(_) | Condition::Compare(..)) {
            return visit(self);
        }
        Subexpr::Condition(self).for_each_child(&mut |child| {
            if let Subexpr::Condition(operand) = child {
                operand.for_each_test(visit);
            }
        });
    }
}

//! Rewrites an expression: into a copy through [`Rewrite`], or in place through [`Expr::rewrite_bottom_up`].

use super::{Atom, Condition, Expr, Gather, Index, Ranking, Read, TensorId, Var};

/// Copies an expression, and simplifies its indices again. An implementation overrides the methods for what it replaces.
pub trait Rewrite {
    /// The variable that replaces one where a reduction binds it.
    fn declared(&self, var: Var) -> Var {
        var
    }

    fn var(&self, var: Var) -> Index {
        self.declared(var).into()
    }

    fn tensor(&self, id: TensorId) -> TensorId {
        id
    }

    /// Called once the read's tensor, indices and fallback have been rewritten.
    fn read(&mut self, read: Read) -> Expr {
        Expr::Read(read)
    }

    /// Likewise for a read within an index.
    fn gather(&self, gather: Gather) -> Index {
        gather.into()
    }

    fn expr(&mut self, expr: &Expr) -> Expr {
        match expr {
            Expr::Const(_) => expr.clone(),
            Expr::Int(index) => Expr::Int(self.index(index)),
            Expr::Read(Read { tensor, indices, fallback }) => {
                let fallback = fallback.as_ref().map(|fallback| self.expr(fallback).into());
                let indices = indices.iter().map(|index| self.index(index)).collect();
                self.read(Read { tensor: self.tensor(*tensor), indices, fallback })
            }
            Expr::Unary(op, operand) => Expr::Unary(*op, self.expr(operand).into()),
            Expr::Convert(from, to, operand) => Expr::Convert(*from, *to, self.expr(operand).into()),
            Expr::Binary(op, a, b) => Expr::Binary(*op, self.expr(a).into(), self.expr(b).into()),
            Expr::If(test, a, b) => Expr::If(self.condition(test), self.expr(a).into(), self.expr(b).into()),
            Expr::Reduce(_, vars, term) if vars.iter().all(|var| var.extent == 1) => self.expr(term),
            Expr::Reduce(op, vars, term) => {
                let vars = vars.iter().map(|&var| self.declared(var)).collect();
                Expr::Reduce(*op, vars, self.expr(term).into())
            }
            Expr::Rank(ranking) if ranking.var.extent == 1 => Expr::Int(0.into()),
            Expr::Rank(ranking) => {
                let (var, key, rank) =
                    (self.declared(ranking.var), self.expr(&ranking.key), self.index(&ranking.rank));
                Expr::Rank(Ranking { var, key, rank, ..**ranking }.into())
            }
        }
    }

    fn condition(&mut self, condition: &Condition) -> Box<Condition> {
        Box::new(match condition {
            Condition::NonNegative(index) => Condition::NonNegative(self.index(index)),
            Condition::Compare(op, arithmetic, a, b) => {
                Condition::Compare(*op, *arithmetic, self.expr(a), self.expr(b))
            }
            Condition::And(a, b) => Condition::And(self.condition(a), self.condition(b)),
            Condition::Or(a, b) => Condition::Or(self.condition(a), self.condition(b)),
            Condition::Not(operand) => Condition::Not(self.condition(operand)),
        })
    }

    fn index(&self, index: &Index) -> Index {
        let atom = |atom: &Atom| match atom {
            Atom::Var(var) => self.var(*var),
            Atom::Length(_) => atom.clone().into(),
            Atom::Op(op, operands) => Index::binary(*op, self.index(&operands[0]), self.index(&operands[1])),
            Atom::Gather(gather) => self.gather(Gather {
                tensor: self.tensor(gather.tensor),
                dtype: gather.dtype,
                indices: gather.indices.iter().map(|index| self.index(index)).collect(),
                fallback: gather.fallback.as_ref().map(|index| self.index(index)),
            }),
        };
        let sum = |sum: Index, (term, factor): &(Atom, i64)| sum + atom(term) * *factor;
        index.terms().iter().fold(index.offset().into(), sum).recombined()
    }
}

impl Expr {
    /// Its value where the variables are at these indices.
    pub fn at(&self, vars: &[Var], indices: &[Index]) -> Expr {
        struct At<'a>(&'a [Var], &'a [Index]);
        impl Rewrite for At<'_> {
            fn var(&self, var: Var) -> Index {
                self.0.iter().position(|&own| own == var).map_or(var.into(), |at| self.1[at].clone())
            }
        }
        At(vars, indices).expr(self)
    }

    /// A copy with each read replaced.
    pub fn map_reads(&self, replace: impl FnMut(Read) -> Expr) -> Expr {
        struct Reads<F>(F);
        impl<F: FnMut(Read) -> Expr> Rewrite for Reads<F> {
            fn read(&mut self, read: Read) -> Expr {
                self.0(read)
            }
        }
        Reads(replace).expr(self)
    }

    /// Lets `rewrite` change each value in place, after the values inside it.
    pub fn rewrite_bottom_up(&mut self, rewrite: &mut impl FnMut(&mut Expr)) {
        self.for_each_child_mut(&mut |child| child.rewrite_bottom_up(rewrite));
        rewrite(self);
    }

    /// Visits the values directly inside this one, those in its condition first.
    pub fn for_each_child_mut<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut Expr)) {
        match self {
            Expr::Const(_) | Expr::Int(_) => {}
            Expr::Read(read) => read.fallback.iter_mut().for_each(|fallback| visit(fallback)),
            Expr::Unary(_, operand) | Expr::Reduce(_, _, operand) | Expr::Convert(_, _, operand) => {
                visit(operand)
            }
            Expr::Rank(ranking) => visit(&mut ranking.key),
            Expr::Binary(_, a, b) => [a, b].into_iter().for_each(|operand| visit(operand)),
            Expr::If(condition, a, b) => {
                condition.for_each_value_mut(visit);
                [a, b].into_iter().for_each(|side| visit(side));
            }
        }
    }
}

impl Condition {
    fn for_each_value_mut<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut Expr)) {
        match self {
            Condition::NonNegative(_) => {}
            Condition::Compare(_, _, a, b) => [a, b].into_iter().for_each(visit),
            Condition::And(a, b) | Condition::Or(a, b) => {
                [a, b].into_iter().for_each(|part| part.for_each_value_mut(visit))
            }
            Condition::Not(inner) => inner.for_each_value_mut(visit),
        }
    }
}

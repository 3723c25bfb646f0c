//! Restates a stage's expressions in the variables of a nest.

use super::tile::Builder;
use crate::schedule::Staging;
use crate::workload::{Condition, Expr, Index, Read, Var};

/// A stage's variables in terms of a nest's.
pub type Bindings = Vec<(Var, Index)>;

/// The value of each variable. One that is not bound has an extent of one.
pub fn bound(vars: &[Var], bindings: &[(Var, Index)]) -> Vec<Index> {
    vars.iter().map(|&var| lookup(bindings, var).unwrap_or_default()).collect()
}

pub fn lookup(bindings: &[(Var, Index)], var: Var) -> Option<Index> {
    bindings.iter().find(|(known, _)| *known == var).map(|(_, index)| index.clone())
}

/// `position < extent` as a guard, unless ranges prove it.
pub fn below(position: &Index, extent: i64) -> Option<Index> {
    (position.range().max >= extent).then(|| -position.clone() + (extent - 1))
}

/// `value` where every guard is non-negative.
pub fn guarded(guards: Vec<Index>, value: Expr, otherwise: Expr) -> Expr {
    match guards.into_iter().map(Condition::NonNegative).reduce(|a, b| Condition::And(a.into(), b.into())) {
        Some(condition) => Expr::If(condition.into(), value.into(), otherwise.into()),
        None => value,
    }
}

impl Builder<'_> {
    pub fn bind(&self, expr: &Expr, bindings: &[(Var, Index)]) -> Expr {
        let bind = |expr| Box::new(self.bind(expr, bindings));
        let bind_index = |index: &Index| index.substitute(&|var| lookup(bindings, var));
        match expr {
            Expr::Const(_) => expr.clone(),
            Expr::Int(index) => Expr::Int(bind_index(index)),
            Expr::Read(Read { tensor, indices, fallback }) => {
                let mut read = Read {
                    tensor: *tensor,
                    indices: indices.iter().map(bind_index).collect(),
                    fallback: None,
                };
                let Some(fallback) = fallback.as_deref().map(bind) else { return Expr::Read(read) };
                // Staging and padding put a constant fallback in memory, which takes its guard away.
                if matches!(*fallback, Expr::Const(_))
                    && (self.schedule[tensor.0].root
                        || matches!(self.staging(&read), Staging::Workgroup | Staging::Box))
                {
                    read.fallback = Some(fallback);
                    return Expr::Read(read);
                }
                guarded(self.arrays[tensor.0].view.guards(&read.indices), Expr::Read(read), *fallback)
            }
            Expr::Unary(op, operand) => Expr::Unary(*op, bind(operand)),
            Expr::Binary(op, a, b) => Expr::Binary(*op, bind(a), bind(b)),
            Expr::If(condition, a, b) => Expr::If(self.bind_condition(condition, bindings), bind(a), bind(b)),
            Expr::Reduce(..) => unreachable!("a graph's expressions hold no reduction"),
        }
    }

    fn bind_condition(&self, condition: &Condition, bindings: &[(Var, Index)]) -> Box<Condition> {
        let bind = |condition| self.bind_condition(condition, bindings);
        Box::new(match condition {
            Condition::NonNegative(index) => {
                Condition::NonNegative(index.substitute(&|var| lookup(bindings, var)))
            }
            Condition::Compare(op, a, b) => {
                Condition::Compare(*op, self.bind(a, bindings), self.bind(b, bindings))
            }
            Condition::And(a, b) => Condition::And(bind(a), bind(b)),
            Condition::Or(a, b) => Condition::Or(bind(a), bind(b)),
            Condition::Not(operand) => Condition::Not(bind(operand)),
        })
    }
}

pub fn reads_mut<'a>(expr: &'a mut Expr, reads: &mut Vec<&'a mut Read>) {
    match expr {
        Expr::Const(_) | Expr::Int(_) => {}
        Expr::Read(read) => reads.push(read),
        Expr::Unary(_, operand) | Expr::Reduce(_, _, operand) => reads_mut(operand, reads),
        Expr::Binary(_, a, b) => [a, b].into_iter().for_each(|operand| reads_mut(operand, reads)),
        Expr::If(condition, a, b) => {
            condition_reads_mut(condition, reads);
            [a, b].into_iter().for_each(|side| reads_mut(side, reads));
        }
    }
}

fn condition_reads_mut<'a>(condition: &'a mut Condition, reads: &mut Vec<&'a mut Read>) {
    match condition {
        Condition::NonNegative(_) => {}
        Condition::Compare(_, a, b) => [a, b].into_iter().for_each(|side| reads_mut(side, reads)),
        Condition::And(a, b) | Condition::Or(a, b) => {
            [a, b].into_iter().for_each(|side| condition_reads_mut(side, reads))
        }
        Condition::Not(operand) => condition_reads_mut(operand, reads),
    }
}

//! Restates a stage's expressions in the variables of a nest.

use super::tile::Builder;
use crate::schedule::Staging;
use crate::workload::{Condition, DType, Expr, Index, Range, Read, Rewrite, Var};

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
        Binder { builder: self, bindings }.expr(expr)
    }
}

struct Binder<'a> {
    builder: &'a Builder<'a>,
    bindings: &'a [(Var, Index)],
}

impl Rewrite for Binder<'_> {
    fn index(&self, index: &Index) -> Index {
        index.substitute(&|var| lookup(self.bindings, var))
    }

    fn read(&mut self, mut read: Read) -> Expr {
        let Some(fallback) = read.fallback.take() else { return Expr::Read(read) };
        let Builder { schedule, arrays, .. } = self.builder;
        // Staging and padding put a constant fallback in memory, which takes its guard away.
        if let Some(constant) = padding(&fallback, arrays[read.tensor.0].dtype.widened())
            && (schedule[read.tensor.0].root
                || matches!(self.builder.staging(&read), Staging::Workgroup | Staging::Box))
        {
            return Expr::Read(Read { fallback: Some(constant.into()), ..read });
        }
        guarded(arrays[read.tensor.0].view.guards(&read.indices), Expr::Read(read), *fallback)
    }
}

/// A fallback as a constant that an array of a type can hold, if it is one.
fn padding(fallback: &Expr, dtype: DType) -> Option<Expr> {
    let whole = match fallback {
        Expr::Const(_) if !dtype.is_integer() => return Some(fallback.clone()),
        Expr::Const(number) if number.fract() == 0.0 => *number as i64,
        Expr::Int(index) if dtype.is_integer() => index.as_constant()?,
        _ => return None,
    };
    Range::of(whole).fits(dtype).then(|| Expr::Int(whole.into()))
}

pub fn reads_mut<'a>(expr: &'a mut Expr, reads: &mut Vec<&'a mut Read>) {
    match expr {
        Expr::Read(read) => reads.push(read),
        other => other.for_each_child_mut(&mut |child| reads_mut(child, reads)),
    }
}

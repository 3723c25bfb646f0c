//! Restates a stage's expressions in the variables of a nest.

use super::proof::is_non_negative;
use crate::workload::{Condition, Expr, Index, Read, Var};

/// A stage's variables in terms of a nest's.
pub type Bindings = Vec<(Var, Index)>;

/// The value of each variable. One that is not bound is zero.
pub fn bound(vars: &[Var], bindings: &[(Var, Index)]) -> Vec<Index> {
    vars.iter().map(|&var| lookup(bindings, var).unwrap_or_default()).collect()
}

pub fn lookup(bindings: &[(Var, Index)], var: Var) -> Option<Index> {
    bindings.iter().find(|(known, _)| *known == var).map(|(_, index)| index.clone())
}

/// Indices of a stage, in the variables of a nest.
pub fn restated(indices: &[Index], bindings: &[(Var, Index)]) -> Vec<Index> {
    indices.iter().map(|index| index.substitute(&|var| lookup(bindings, var))).collect()
}

/// `position < extent` as a guard, unless it is proven.
pub fn below(position: &Index, extent: impl Into<Index>) -> Option<Index> {
    let extent = extent.into();
    let guard = (position.range().max >= extent.range().min).then(|| extent - position.clone() - 1);
    guard.filter(|guard| !is_non_negative(guard, &[]))
}

/// `value` where every guard is non-negative.
pub fn guarded(guards: Vec<Index>, value: Expr, otherwise: Expr) -> Expr {
    match guards.into_iter().map(Condition::NonNegative).reduce(|a, b| Condition::And(a.into(), b.into())) {
        Some(condition) => Expr::If(condition.into(), value.into(), otherwise.into()),
        None => value,
    }
}

/// Collects the reads of an expression whose fallbacks are constants, so that they can be redirected.
pub fn reads_mut<'a>(expr: &'a mut Expr, reads: &mut Vec<&'a mut Read>) {
    match expr {
        Expr::Read(read) => reads.push(read),
        other => other.for_each_child_mut(&mut |child| reads_mut(child, reads)),
    }
}

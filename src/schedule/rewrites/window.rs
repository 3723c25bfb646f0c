//! Finds where a reduction slides a window over a tensor.

use crate::schedule::pipeline::Stage;
use crate::workload::{Atom, Index, Read, Var};

/// The stage's axis and the reduction's variable that make up one index of a read, if no other index uses either.
pub fn axis_and_tap(stage: &Stage, read: &Read, index: &Index) -> Option<(Var, Var)> {
    let (over, &[(Atom::Var(a), _), (Atom::Var(b), _)]) = (&stage.reduction()?.over, index.terms()) else {
        return None;
    };
    let (axis, tap) = if over.contains(&b) { (a, b) } else { (b, a) };
    let is_alone = uses(read, axis) == 1 && uses(read, tap) == 1;
    (stage.axes.contains(&axis) && over.contains(&tap) && is_alone).then_some((axis, tap))
}

/// How many indices of a read use a variable.
pub fn uses(read: &Read, var: Var) -> usize {
    read.indices.iter().filter(|index| index.uses(|used| used == var)).count()
}

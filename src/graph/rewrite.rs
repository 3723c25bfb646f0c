//! The reads of an expression: listing them, and replacing them.

use crate::workload::{Atom, Condition, Expr, Gather, Index, Read, Rewrite, TensorId};

/// An expression with each read replaced.
pub fn map_reads(expr: &Expr, replace: impl FnMut(Read) -> Expr) -> Expr {
    struct Reads<F>(F);
    impl<F: FnMut(Read) -> Expr> Rewrite for Reads<F> {
        fn read(&mut self, read: Read) -> Expr {
            self.0(read)
        }
    }
    Reads(replace).expr(expr)
}

/// A read, or a gather inside an index.
pub struct Access {
    pub tensor: TensorId,
    pub indices: Vec<Index>,
    pub has_fallback: bool,
    pub is_gather: bool,
}

pub fn accesses(expr: &Expr) -> Vec<Access> {
    fn gathers(index: &Index, found: &mut Vec<Access>) {
        index.for_each_gather(&mut |Gather { tensor, indices, fallback, .. }| {
            let has_fallback = fallback.is_some();
            found.push(Access { tensor: *tensor, indices: indices.clone(), has_fallback, is_gather: true });
            indices.iter().for_each(|index| gathers(index, found));
        });
    }
    let mut found = Vec::new();
    expr.for_each_node(&mut |node| match node {
        Expr::Read(Read { tensor, indices, fallback }) => {
            let has_fallback = fallback.is_some();
            found.push(Access { tensor: *tensor, indices: indices.clone(), has_fallback, is_gather: false });
            indices.iter().for_each(|index| gathers(index, &mut found));
        }
        Expr::Int(index) => gathers(index, &mut found),
        Expr::If(condition, ..) => condition.for_each_test(&mut |test| {
            if let Condition::NonNegative(index) = test {
                gathers(index, &mut found);
            }
        }),
        _ => {}
    });
    found
}

/// How many of its terms are not a multiple of a variable.
pub fn tangles(index: &Index) -> usize {
    index.terms().iter().filter(|(atom, _)| !matches!(atom, Atom::Var(_))).count()
}

/// How often its indices name a variable. Each reshape that is read through multiplies this.
pub fn variable_uses(expr: &Expr) -> usize {
    let mut uses = 0;
    expr.for_each_index(&mut |index| index.for_each_var(&mut |_| uses += 1));
    uses
}

/// The terms of its largest reduction, if it has any.
pub fn reduction_terms(expr: &Expr) -> Option<i64> {
    let mut most = None;
    expr.for_each_node(&mut |node| {
        if let Expr::Reduce(_, vars, _) = node {
            most = most.max(Some(vars.iter().map(|var| var.extent).product()));
        }
    });
    most
}

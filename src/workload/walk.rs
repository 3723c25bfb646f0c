//! Questions about a whole expression: what it contains, and how much work it is.

use super::{Atom, Condition, Expr, Gather, Index, Tensor, Workload};

impl Expr {
    /// The values directly inside this one, those in its condition included.
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Expr::Const(_) | Expr::Int(_) => Vec::new(),
            Expr::Read(read) => read.fallback.as_deref().into_iter().collect(),
            Expr::Unary(_, operand) | Expr::Reduce(_, _, operand) | Expr::Convert(_, _, operand) => {
                vec![operand]
            }
            Expr::Binary(_, a, b) => vec![a, b],
            Expr::If(condition, a, b) => {
                let mut children = vec![&**a, &**b];
                condition.for_each_test(&mut |test| {
                    if let Condition::Compare(_, _, a, b) = test {
                        children.extend([a, b]);
                    }
                });
                children
            }
        }
    }

    /// Visits the values directly inside this one, those in its condition first.
    pub fn for_each_child_mut<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut Expr)) {
        match self {
            Expr::Const(_) | Expr::Int(_) => {}
            Expr::Read(read) => read.fallback.iter_mut().for_each(|fallback| visit(fallback)),
            Expr::Unary(_, operand) | Expr::Reduce(_, _, operand) | Expr::Convert(_, _, operand) => {
                visit(operand)
            }
            Expr::Binary(_, a, b) => [a, b].into_iter().for_each(|operand| visit(operand)),
            Expr::If(condition, a, b) => {
                condition.for_each_value_mut(visit);
                [a, b].into_iter().for_each(|side| visit(side));
            }
        }
    }

    /// Visits this value and every one inside it.
    pub fn for_each_node(&self, visit: &mut impl FnMut(&Expr)) {
        visit(self);
        self.children().into_iter().for_each(|child| child.for_each_node(visit));
    }

    /// Visits every index in this value and inside it, but not those within other indices.
    pub fn for_each_index(&self, visit: &mut impl FnMut(&Index)) {
        self.for_each_node(&mut |node| match node {
            Expr::Int(index) => visit(index),
            Expr::Read(read) => read.indices.iter().for_each(&mut *visit),
            Expr::If(condition, ..) => condition.for_each_test(&mut |test| {
                if let Condition::NonNegative(index) = test {
                    visit(index);
                }
            }),
            _ => {}
        });
    }

    /// The arithmetic in one evaluation, counting both sides of an `if` and nothing for indices.
    pub fn operations(&self) -> f64 {
        let inside: f64 = self.children().into_iter().map(Expr::operations).sum();
        match self {
            Expr::Const(_) | Expr::Int(_) | Expr::Read(_) | Expr::Convert(..) => inside,
            Expr::Unary(..) | Expr::Binary(..) | Expr::If(..) => inside + 1.0,
            Expr::Reduce(_, vars, _) => {
                vars.iter().fold(inside + 1.0, |total, var| total * var.extent as f64)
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

    /// Visits the comparisons that `&&`, `||` and `!` combine.
    pub fn for_each_test<'a>(&'a self, visit: &mut impl FnMut(&'a Condition)) {
        match self {
            Condition::NonNegative(_) | Condition::Compare(..) => visit(self),
            Condition::And(a, b) | Condition::Or(a, b) => {
                a.for_each_test(visit);
                b.for_each_test(visit);
            }
            Condition::Not(inner) => inner.for_each_test(visit),
        }
    }
}

impl Atom {
    /// Visits the gathers that this is computed from, but not those in their own indices.
    pub fn for_each_gather(&self, visit: &mut impl FnMut(&Gather)) {
        match self {
            Atom::Var(_) => {}
            Atom::Op(_, operands) => operands.iter().for_each(|index| index.for_each_gather(visit)),
            Atom::Gather(gather) => {
                visit(gather);
                gather.fallback.iter().for_each(|index| index.for_each_gather(visit));
            }
        }
    }

    pub fn has_gather(&self) -> bool {
        let mut found = false;
        self.for_each_gather(&mut |_| found = true);
        found
    }
}

impl Index {
    pub fn for_each_gather(&self, visit: &mut impl FnMut(&Gather)) {
        self.terms().iter().for_each(|(atom, _)| atom.for_each_gather(visit));
    }

    pub fn has_gather(&self) -> bool {
        self.terms().iter().any(|(atom, _)| atom.has_gather())
    }
}

impl Tensor {
    /// The arithmetic in computing every element once.
    pub fn operations(&self) -> f64 {
        self.definition.as_ref().map_or(0.0, |definition| definition.body.operations())
            * self.elements() as f64
    }
}

impl Workload {
    /// The arithmetic in one run that computes every tensor once.
    pub fn operations(&self) -> f64 {
        self.tensors.iter().map(Tensor::operations).sum()
    }
}

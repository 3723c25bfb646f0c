//! Which of a reduction's terms count. The others are its identity, and so need not be visited.

use super::{Arithmetic, Atom, BinaryOp, Comparison, Condition, DType, Expr, Index, ReduceOp, Var};

/// A value, and the conditions outside which something else takes its place.
#[derive(Clone)]
pub struct Selection {
    /// They hold where they are non-negative.
    pub guards: Vec<Index>,
    /// The conditions that are not comparisons of indices.
    pub tests: Vec<Condition>,
    pub value: Expr,
}

/// What one guard says of a variable: that it is at least `at`, or else below it.
#[derive(Clone)]
pub struct Limit {
    pub at: Index,
    pub is_lower: bool,
}

/// A reduction whose elements each take a run of the same terms, from one end.
pub struct Scan {
    pub var: Var,
    pub limit: Limit,
    /// The axes that only the limit depends on.
    pub along: Vec<Var>,
    pub term: Expr,
}

impl Selection {
    pub fn whole(value: &Expr) -> Selection {
        Selection { guards: Vec::new(), tests: Vec::new(), value: value.clone() }
    }

    /// In a sum, a product with a factor that is selected to be zero counts as zero.
    pub fn of(op: ReduceOp, arithmetic: Arithmetic, term: &Expr) -> Selection {
        let of = |part| Selection::of(op, arithmetic, part);
        match term {
            Expr::If(condition, a, b) if op.is_identity(b, arithmetic) => of(a).within(condition, true),
            Expr::If(condition, a, b) if op.is_identity(a, arithmetic) => of(b).within(condition, false),
            Expr::Binary(BinaryOp::Mul, a, b) if op == ReduceOp::Sum => {
                let (a, b) = (of(a), of(b));
                let value = Expr::Binary(BinaryOp::Mul, a.value.into(), b.value.into());
                Selection { guards: [a.guards, b.guards].concat(), tests: [a.tests, b.tests].concat(), value }
            }
            _ => Selection::whole(term),
        }
    }

    /// The same where a condition also holds, or also fails.
    pub fn within(mut self, condition: &Condition, holds: bool) -> Selection {
        match (condition, holds) {
            (Condition::NonNegative(index), true) => self.guards.push(index.clone()),
            (Condition::NonNegative(index), false) => self.guards.push(-index.clone() - 1),
            (Condition::And(a, b), true) | (Condition::Or(a, b), false) => {
                return self.within(a, holds).within(b, holds);
            }
            (Condition::Not(operand), _) => return self.within(operand, !holds),
            _ if let Some((inner, agrees)) = tested_truth(condition) => {
                return self.within(inner, holds == agrees);
            }
            (_, true) => self.tests.push(condition.clone()),
            (_, false) => self.tests.push(Condition::Not(condition.clone().into())),
        }
        self
    }

    /// As one expression again.
    pub fn or_else(self, otherwise: Expr) -> Expr {
        let conditions = self.guards.into_iter().map(Condition::NonNegative).chain(self.tests);
        match conditions.reduce(|a, b| Condition::And(a.into(), b.into())) {
            Some(condition) => Expr::If(condition.into(), self.value.into(), otherwise.into()),
            None => self.value,
        }
    }

    /// Takes out the guards that limit one of a reduction's variables, whatever the others are.
    pub fn take_limits(&mut self, var: Var, over: &[Var]) -> Vec<Limit> {
        let mut limits = Vec::new();
        self.guards.retain(|guard| {
            let limit = Limit::of(guard, var).filter(|limit| !limit.at.uses(|used| over.contains(&used)));
            limit.map(|limit| limits.push(limit)).is_none()
        });
        limits
    }

    pub fn scan(mut self, op: ReduceOp, arithmetic: Arithmetic, over: &[Var]) -> Option<Scan> {
        let [var] = Vec::from_iter(over.iter().copied().filter(|var| var.extent > 1))[..] else {
            return None;
        };
        let [limit] = self.take_limits(var, over).try_into().ok()?;
        let (term, mut along) = (self.or_else(op.identity(arithmetic)), Vec::new());
        limit.at.for_each_var(&mut |axis| {
            along.extend(
                (!along.contains(&axis) && term.variables().all(|used| used != axis)).then_some(axis),
            );
        });
        (!along.is_empty()).then_some(Scan { var, limit, along, term })
    }

    /// The axes that must equal an index which is read from a tensor, each with that index. Each term then belongs to one
    /// element along those axes, as in a histogram.
    pub fn targets(&self, axes: &[Var], over: &[Var]) -> Vec<(Var, Index)> {
        let mut targets = Vec::<(Var, Index)>::new();
        for guard in self.guards.iter().filter(|&guard| self.guards.contains(&-guard.clone())) {
            let solved = |&axis: &Var| {
                let Limit { at, .. } = Limit::of(guard, axis).filter(|limit| limit.is_lower)?;
                let is_independent = |(known, index): &(Var, Index)| {
                    *known != axis && !at.uses(|var| var == *known) && !index.uses(|var| var == axis)
                };
                let is_read = at.has_gather() && at.uses(|var| over.contains(&var));
                (is_read && targets.iter().all(is_independent)).then_some((axis, at))
            };
            targets.extend(axes.iter().rev().find_map(solved));
        }
        targets
    }

    /// Where a value is compared with an axis, that axis and the value as an index. It is -1 where it is no whole number.
    pub fn computed_target(test: &Condition, axes: &[Var]) -> Option<(Var, Expr)> {
        let Condition::Compare(Comparison::Equal, arithmetic, a, b) = test else { return None };
        let (axis, value) = [(a, b), (b, a)].into_iter().find_map(|(position, value)| {
            let axis = axes.iter().find(|&&axis| *position == Expr::Int(axis.into()))?;
            value.variables().all(|var| var != *axis).then_some((*axis, value))
        })?;
        let whole = Expr::Convert(*arithmetic, DType::I32, value.clone().into());
        if *arithmetic != Arithmetic::Float {
            return Some((axis, whole));
        }
        let is_whole = Condition::Compare(Comparison::Equal, *arithmetic, whole.clone(), value.clone());
        Some((axis, Expr::If(is_whole.into(), whole.into(), Expr::Int((-1).into()).into())))
    }
}

/// If a condition only compares another's truth with zero, that one, and whether the two agree.
fn tested_truth(condition: &Condition) -> Option<(&Condition, bool)> {
    let number = |expr: &Expr| match expr {
        Expr::Const(number) => Some(f64::from(*number)),
        Expr::Int(index) => index.as_constant().map(|number| number as f64),
        _ => None,
    };
    let Condition::Compare(op, _, truth, other) = condition else { return None };
    let mut truth = truth;
    while let Expr::Convert(_, _, operand) = truth {
        truth = operand;
    }
    let Expr::If(inner, a, b) = truth else { return None };
    // Every conversion keeps these two.
    let [a, b] = [a, b]
        .map(|side| Some(op.holds(number(side).filter(|own| [0.0, 1.0].contains(own))?, number(other)?)));
    (a? != b?).then_some((inner, a?))
}

impl Limit {
    pub fn of(guard: &Index, var: Var) -> Option<Limit> {
        let (own, rest) = guard.partition(|atom, _| *atom == Atom::Var(var));
        // Kernels compute a limit in an i32.
        let mut is_unsigned = false;
        rest.for_each_gather(&mut |gather| is_unsigned |= gather.dtype == DType::U32);
        match own.terms() {
            _ if is_unsigned || rest.uses(|used| used == var) => None,
            [(_, 1)] => Some(Limit { at: -rest, is_lower: true }),
            [(_, -1)] => Some(Limit { at: rest + 1, is_lower: false }),
            _ => None,
        }
    }

    /// Brings an index into `0..=length`. Its constant is added last, since a value that is read may be the greatest i32.
    pub fn clamped(at: &Index, length: &Index) -> Index {
        let offset = if at.has_gather() { at.offset() } else { 0 };
        let at = Index::binary(BinaryOp::Max, at.clone() - offset, (-offset).into());
        Index::binary(BinaryOp::Min, at, length.clone() - offset) + offset
    }

    pub fn guard(&self, position: Index) -> Index {
        if self.is_lower { position - &self.at } else { self.at.clone() - position - 1 }
    }
}

/// How many times fewer terms a reduction needs than it is written with. A scan shares them among its elements, and guards
/// that are read from a tensor on both sides are taken to give each term to one element.
pub fn sparsity(op: ReduceOp, over: &[Var], term: &Expr) -> f64 {
    let of = |arithmetic| {
        let selection = Selection::of(op, arithmetic, term);
        let read = Vec::from_iter(selection.guards.iter().filter(|guard| guard.has_gather()));
        let mut axes = Vec::new();
        for guard in read.iter().filter(|_| read.len() > 1) {
            guard.for_each_var(&mut |var| {
                let is_free = !over.contains(&var) && selection.value.variables().all(|used| used != var);
                axes.extend((is_free && !axes.contains(&var)).then_some(var));
            });
        }
        let axes = selection.scan(op, arithmetic, over).map_or(axes, |scan| scan.along);
        let [elements, terms] =
            [&axes[..], over].map(|vars| vars.iter().map(|var| var.extent as f64).product());
        f64::min(elements, terms)
    };
    of(Arithmetic::Float).max(of(Arithmetic::Signed))
}

//! Turns parts of one tensor's definition into stages: each reduction, and whatever reads more
//! tensors than a kernel can bind.

use std::collections::BTreeSet;

use super::{Formula, Leaf, Reduction, Stage};
use crate::workload::{Arithmetic, Comparison, Condition, Expr, Index, Read, ReduceOp, TensorId, Var};

/// With its output, this is the number of buffers that every WebGPU device can bind.
const MAX_TENSORS: usize = 7;

pub struct Lifter<'a> {
    owner: &'a str,
    first_id: usize,
    pub stages: Vec<Stage>,
    /// Non-negative wherever the expression at hand is evaluated.
    conditions: Vec<Index>,
    /// Of the expression at hand.
    arithmetic: Arithmetic,
}

impl Lifter<'_> {
    /// The stages that it makes are numbered from `first_id`.
    pub fn new(owner: &str, first_id: usize, arithmetic: Arithmetic) -> Lifter<'_> {
        Lifter { owner, first_id, stages: Vec::new(), conditions: Vec::new(), arithmetic }
    }

    fn within<T>(&mut self, arithmetic: Arithmetic, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.arithmetic, arithmetic);
        let result = work(self);
        self.arithmetic = outer;
        result
    }

    pub fn expr(&mut self, expr: &Expr) -> Expr {
        match expr {
            Expr::Const(_) | Expr::Int(_) => expr.clone(),
            Expr::Read(Read { tensor, indices, fallback }) => {
                let bare = Read { tensor: *tensor, indices: indices.clone(), fallback: None };
                let Some(mut fallback) = fallback.as_deref().map(|fallback| self.expr(fallback)) else {
                    return Expr::Read(bare);
                };
                if tensors(&[Expr::Read(bare.clone()), fallback.clone()]) > MAX_TENSORS {
                    fallback = self.lift_part(fallback);
                }
                Expr::Read(Read { fallback: Some(fallback.into()), ..bare })
            }
            Expr::Unary(op, operand) => Expr::Unary(*op, self.expr(operand).into()),
            Expr::Convert(from, to, operand) => {
                Expr::Convert(*from, *to, self.within(*from, |this| this.expr(operand)).into())
            }
            Expr::Binary(op, a, b) => {
                let operands = [self.expr(a), self.expr(b)];
                let [a, b] = self.bindable(operands);
                Expr::Binary(*op, a.into(), b.into())
            }
            Expr::If(condition, a, b) => {
                let operands = [
                    Expr::truth(self.condition(condition)),
                    self.side(condition, true, a),
                    self.side(condition, false, b),
                ];
                let [condition, a, b] = self.bindable(operands);
                Expr::If(self.as_condition(condition), a.into(), b.into())
            }
            Expr::Reduce(op, over, term) => self.lift_reduction(*op, over, term),
        }
    }

    fn condition(&mut self, condition: &Condition) -> Condition {
        match condition {
            Condition::NonNegative(_) => condition.clone(),
            Condition::Compare(op, arithmetic, a, b) => self.within(*arithmetic, |this| {
                let operands = [this.expr(a), this.expr(b)];
                let [a, b] = this.bindable(operands);
                Condition::Compare(*op, *arithmetic, a, b)
            }),
            Condition::And(a, b) | Condition::Or(a, b) => {
                let operands = [self.condition(a), self.condition(b)].map(Expr::truth);
                let [a, b] = self.bindable(operands).map(|value| self.as_condition(value));
                if matches!(condition, Condition::And(..)) {
                    Condition::And(a, b)
                } else {
                    Condition::Or(a, b)
                }
            }
            Condition::Not(operand) => Condition::Not(self.condition(operand).into()),
        }
    }

    /// Undoes [`Expr::truth`], whether or not the value has been lifted since.
    fn as_condition(&self, value: Expr) -> Box<Condition> {
        match value {
            Expr::If(condition, ..) => condition,
            lifted => {
                Condition::Compare(Comparison::NotEqual, self.arithmetic, lifted, Expr::Int(0.into())).into()
            }
        }
    }

    fn side(&mut self, condition: &Condition, holds: bool, expr: &Expr) -> Expr {
        let outer = self.conditions.len();
        self.assume(condition, holds);
        let side = self.expr(expr);
        self.conditions.truncate(outer);
        side
    }

    fn assume(&mut self, condition: &Condition, holds: bool) {
        match (condition, holds) {
            (Condition::NonNegative(index), true) => self.conditions.push(index.clone()),
            (Condition::NonNegative(index), false) => self.conditions.push(-index.clone() - 1),
            (Condition::And(a, b), true) | (Condition::Or(a, b), false) => {
                self.assume(a, holds);
                self.assume(b, holds);
            }
            (Condition::Not(operand), _) => self.assume(operand, !holds),
            _ => {}
        }
    }

    pub fn reduction(&mut self, op: ReduceOp, over: &[Var], term: &Expr) -> Reduction {
        match term {
            Expr::Reduce(inner_op, inner, term) if *inner_op == op => {
                self.reduction(op, &[over, inner].concat(), term)
            }
            _ => Reduction { op, over: over.to_vec(), term: self.expr(term), predicate: Vec::new() },
        }
    }

    fn lift_reduction(&mut self, op: ReduceOp, over: &[Var], term: &Expr) -> Expr {
        let mut reduction = self.reduction(op, over, term);
        let mut axes = variables(&reduction.term);
        axes.retain(|var| !reduction.over.contains(var));
        let on_own_axes = |condition: &&Index| !condition.uses(|var| !axes.contains(&var));
        reduction.predicate = self.conditions.iter().filter(on_own_axes).cloned().collect();
        self.lift(&format!("{op:?}").to_lowercase(), axes, Formula::Reduce(reduction))
    }

    /// Lifts as many operands as it takes for one kernel to bind what is left.
    fn bindable<const N: usize>(&mut self, mut operands: [Expr; N]) -> [Expr; N] {
        while tensors(&operands) > MAX_TENSORS {
            if let Some(largest) =
                operands.iter_mut().max_by_key(|operand| tensors(std::slice::from_ref(operand)))
            {
                *largest = self.lift_part(largest.clone());
            }
        }
        operands
    }

    fn lift_part(&mut self, part: Expr) -> Expr {
        self.lift("part", variables(&part), Formula::Map(part))
    }

    fn lift(&mut self, kind: &str, axes: Vec<Var>, formula: Formula) -> Expr {
        let tensor = TensorId(self.first_id + self.stages.len());
        let indices = axes.iter().map(|&var| var.into()).collect();
        let number = if self.stages.is_empty() { String::new() } else { (self.stages.len() + 1).to_string() };
        let stage = Stage::temporary(&format!("{}.{kind}{number}", self.owner), axes, formula);
        self.stages.push(Stage { dtype: self.arithmetic.dtype(), ..stage });
        Expr::Read(Read { tensor, indices, fallback: None })
    }
}

pub fn variables(expr: &Expr) -> Vec<Var> {
    let mut found = BTreeSet::new();
    Leaf::for_each(expr, &mut |leaf| {
        if let Leaf::Index(index) = leaf {
            index.for_each_var(&mut |var| _ = found.insert(var));
        }
    });
    found.into_iter().collect()
}

/// How many tensors the expressions read between them.
fn tensors(exprs: &[Expr]) -> usize {
    let mut found = BTreeSet::new();
    for expr in exprs {
        Leaf::for_each(expr, &mut |leaf| leaf.for_each_tensor(&mut |tensor| _ = found.insert(tensor)));
    }
    found.len()
}

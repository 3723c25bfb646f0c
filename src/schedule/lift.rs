//! Turns parts of one tensor's definition into stages: each reduction, and whatever reads more
//! tensors than a kernel can bind.

use std::collections::BTreeSet;

use super::{Formula, Leaf, Reduction, Stage};
use crate::workload::{Condition, DType, Expr, Index, Read, ReduceOp, Role, TensorId, Var};

/// With its output, this is the number of buffers that every WebGPU device can bind.
const MAX_TENSORS: usize = 7;

pub struct Lifter<'a> {
    owner: &'a str,
    first_id: usize,
    pub stages: Vec<Stage>,
    /// Non-negative wherever the expression at hand is evaluated.
    conditions: Vec<Index>,
}

impl Lifter<'_> {
    /// The stages that it makes are numbered from `first_id`.
    pub fn new(owner: &str, first_id: usize) -> Lifter<'_> {
        Lifter { owner, first_id, stages: Vec::new(), conditions: Vec::new() }
    }

    pub fn expr(&mut self, expr: &Expr) -> Expr {
        match expr {
            Expr::Const(_) | Expr::Int(_) => expr.clone(),
            Expr::Read(read) => {
                let fallback = read.fallback.as_ref().map(|fallback| Box::new(self.expr(fallback)));
                Expr::Read(Read { tensor: read.tensor, indices: read.indices.clone(), fallback })
            }
            Expr::Unary(op, operand) => Expr::Unary(*op, self.expr(operand).into()),
            Expr::Binary(op, a, b) => {
                let operands = [self.expr(a), self.expr(b)];
                let [a, b] = self.bindable(operands);
                Expr::Binary(*op, a, b)
            }
            Expr::If(condition, a, b) => {
                let sides = [self.side(condition, true, a), self.side(condition, false, b)];
                let [a, b] = self.bindable(sides);
                Expr::If(self.condition(condition).into(), a, b)
            }
            Expr::Reduce(op, over, term) => self.lift_reduction(*op, over, term),
        }
    }

    fn condition(&mut self, condition: &Condition) -> Condition {
        match condition {
            Condition::NonNegative(_) => condition.clone(),
            Condition::Compare(op, a, b) => Condition::Compare(*op, self.expr(a), self.expr(b)),
            Condition::And(a, b) => Condition::And(self.condition(a).into(), self.condition(b).into()),
            Condition::Or(a, b) => Condition::Or(self.condition(a).into(), self.condition(b).into()),
            Condition::Not(operand) => Condition::Not(self.condition(operand).into()),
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

    /// Lifts as many of two operands as it takes for one kernel to bind what is left.
    fn bindable(&mut self, mut operands: [Expr; 2]) -> [Box<Expr>; 2] {
        loop {
            let [a, b] = operands.each_ref().map(tensors);
            if a.union(&b).count() <= MAX_TENSORS {
                return operands.map(Box::new);
            }
            let larger = &mut operands[usize::from(b.len() > a.len())];
            *larger = self.lift("part", variables(larger), Formula::Map(larger.clone()));
        }
    }

    fn lift(&mut self, kind: &str, axes: Vec<Var>, formula: Formula) -> Expr {
        let tensor = TensorId(self.first_id + self.stages.len());
        let indices = axes.iter().map(|&var| var.into()).collect();
        let number = if self.stages.is_empty() { String::new() } else { (self.stages.len() + 1).to_string() };
        self.stages.push(Stage {
            name: format!("{}.{kind}{number}", self.owner).into(),
            shape: axes.iter().map(|var| var.extent).collect(),
            dtype: DType::F32,
            role: Role::Temporary,
            axes,
            formula,
        });
        Expr::Read(Read { tensor, indices, fallback: None })
    }
}

fn variables(expr: &Expr) -> Vec<Var> {
    let mut found = BTreeSet::new();
    Leaf::for_each(expr, &mut |leaf| {
        if let Leaf::Index(index) = leaf {
            index.for_each_var(&mut |var| _ = found.insert(var));
        }
    });
    found.into_iter().collect()
}

fn tensors(expr: &Expr) -> BTreeSet<TensorId> {
    let mut found = BTreeSet::new();
    Leaf::for_each(expr, &mut |leaf| leaf.for_each_tensor(&mut |tensor| _ = found.insert(tensor)));
    found
}

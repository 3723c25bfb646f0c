//! Makes a workload a pipeline. Parts of a tensor's definition are lifted into stages of their own: each reduction
//! inside an expression, as in `h.sum`, and whatever reads more tensors than a kernel can bind. A lifted reduction keeps
//! the conditions around it as its predicate.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::pipeline::{Computation, Pipeline, Reduction, Stage};
use super::{ranking, rounding};
use crate::workload::{
    Arithmetic, Comparison, Condition, Expr, Index, Ranking, Read, ReduceOp, Role, TensorId, Var, Workload,
    ranged,
};

/// With its output, this is the number of buffers that every WebGPU device can bind. Lengths take one of them.
const MAX_TENSORS: usize = 7;

pub fn pipeline(workload: &Workload) -> Pipeline {
    let (mut lifted, lengths) = (Vec::new(), ranged(&workload.sizes).count());
    let mut stages = Vec::new();
    let mut order = Vec::new();
    for (id, tensor) in workload.tensors.iter().enumerate() {
        let first_id = workload.tensors.len() + lifted.len();
        let mut lifter = Lifter {
            owner: &tensor.name,
            first_id,
            max_tensors: MAX_TENSORS - lengths.min(1),
            stages: Vec::new(),
            conditions: Vec::new(),
            arithmetic: tensor.dtype.arithmetic(),
        };
        let computation = match tensor.definition.as_ref().map(|definition| &definition.body) {
            None => Computation::Given,
            Some(Expr::Reduce(op, over, term)) if tensor.dtype == tensor.dtype.widened() => {
                Computation::Reduce(lifter.reduction(*op, over, term))
            }
            Some(body) => Computation::Map(lifter.expr(body)),
        };
        order.extend((first_id..first_id + lifter.stages.len()).chain([id]).map(TensorId));
        lifted.append(&mut lifter.stages);
        let axes = tensor.definition.iter().flat_map(|definition| definition.axes.clone());
        stages.push(Stage {
            shape: tensor.shape.clone(),
            given_extents: if tensor.role == Role::Input { tensor.extents.clone() } else { Vec::new() },
            dtype: tensor.dtype,
            range: tensor.range,
            role: tensor.role,
            ..Stage::temporary(&tensor.name, axes.collect(), computation)
        });
    }
    let stages = stages.into_iter().chain(lifted).map(Arc::new).collect();
    let (variable_names, bounds) =
        (workload.variable_names.as_slice().into(), workload.bounds.clone().into());
    let pipeline = Pipeline { stages, order, variable_names, bounds, lengths };
    rounding::apply(ranking::expand(pipeline.pruned()))
}

struct Lifter<'a> {
    owner: &'a str,
    /// The id of the first stage that it makes.
    first_id: usize,
    max_tensors: usize,
    stages: Vec<Stage>,
    /// Non-negative wherever the expression at hand is evaluated.
    conditions: Vec<Index>,
    /// The arithmetic of the expression at hand.
    arithmetic: Arithmetic,
}

impl Lifter<'_> {
    fn within<T>(&mut self, arithmetic: Arithmetic, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.arithmetic, arithmetic);
        let result = work(self);
        self.arithmetic = outer;
        result
    }

    fn expr(&mut self, expr: &Expr) -> Expr {
        match expr {
            Expr::Const(_) | Expr::Int(_) => expr.clone(),
            Expr::Read(Read { tensor, indices, fallback }) => {
                let bare = Read::new(*tensor, indices.clone());
                let Some(mut fallback) = fallback.as_deref().map(|fallback| self.expr(fallback)) else {
                    return Expr::Read(bare);
                };
                if tensors(&[Expr::Read(bare.clone()), fallback.clone()]) > self.max_tensors {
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
            Expr::Rank(ranking) => {
                let key = self.within(ranking.arithmetic, |this| match this.expr(&ranking.key) {
                    read @ Expr::Read(Read { fallback: None, .. }) => read,
                    key => this.lift("key", variables(&key), Computation::Map(key)),
                });
                let ranked = Expr::Rank(Ranking { key, ..(**ranking).clone() }.into());
                let axes = variables(&ranked).into_iter().filter(|&var| var != ranking.var).collect();
                self.within(Arithmetic::Signed, |this| this.lift("rank", axes, Computation::Map(ranked)))
            }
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
                let join =
                    if matches!(condition, Condition::And(..)) { Condition::And } else { Condition::Or };
                join(a, b)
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

    fn reduction(&mut self, op: ReduceOp, over: &[Var], term: &Expr) -> Reduction {
        match term {
            Expr::Reduce(inner_op, inner, term) if *inner_op == op => {
                self.reduction(op, &[over, inner].concat(), term)
            }
            _ => Reduction::new(op, over.to_vec(), self.expr(term)),
        }
    }

    fn lift_reduction(&mut self, op: ReduceOp, over: &[Var], term: &Expr) -> Expr {
        let reduction = self.reduction(op, over, term);
        let mut axes = variables(&reduction.term);
        axes.retain(|var| !reduction.over.contains(var));
        let on_own_axes = |condition: &&Index| !condition.uses(|var| !axes.contains(&var));
        let predicate = self.conditions.iter().filter(on_own_axes).cloned().collect();
        let read = self.lift(&format!("{op:?}").to_lowercase(), axes, Computation::Reduce(reduction));
        self.stages.last_mut().expect("it was just lifted").predicate = predicate;
        read
    }

    /// Lifts as many operands as it takes for one kernel to bind what is left.
    fn bindable<const N: usize>(&mut self, mut operands: [Expr; N]) -> [Expr; N] {
        while tensors(&operands) > self.max_tensors {
            if let Some(largest) =
                operands.iter_mut().max_by_key(|operand| tensors(std::slice::from_ref(operand)))
            {
                *largest = self.lift_part(largest.clone());
            }
        }
        operands
    }

    fn lift_part(&mut self, part: Expr) -> Expr {
        self.lift("part", variables(&part), Computation::Map(part))
    }

    fn lift(&mut self, kind: &str, axes: Vec<Var>, computation: Computation) -> Expr {
        let number = if self.stages.is_empty() { String::new() } else { (self.stages.len() + 1).to_string() };
        let stage = Stage::temporary(&format!("{}.{kind}{number}", self.owner), axes, computation);
        let read = stage.read_at_axes(TensorId(self.first_id + self.stages.len()));
        self.stages.push(Stage { dtype: self.arithmetic.dtype(), ..stage });
        read
    }
}

/// Each once, in the order of their ids.
fn variables(expr: &Expr) -> Vec<Var> {
    Vec::from_iter(BTreeSet::from_iter(expr.variables()))
}

/// How many tensors the expressions read between them.
fn tensors(exprs: &[Expr]) -> usize {
    BTreeSet::from_iter(exprs.iter().flat_map(Expr::accesses).map(|access| access.tensor)).len()
}

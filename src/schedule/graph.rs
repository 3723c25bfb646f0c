//! A workload normalised to one reduction a stage.

use std::sync::Arc;

use crate::workload::{Atom, Condition, DType, Expr, Index, Read, ReduceOp, Role, TensorId, Var, Workload};

#[derive(Clone, Debug)]
pub struct Graph {
    /// The workload's tensors under their own ids, then the reductions lifted out of them.
    pub stages: Vec<Arc<Stage>>,
    /// The stages that the outputs need, producers first.
    pub order: Vec<TensorId>,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub name: Arc<str>,
    pub shape: Vec<i64>,
    pub dtype: DType,
    pub role: Role,
    pub axes: Vec<Var>,
    pub formula: Formula,
}

/// Its expressions hold no reduction.
#[derive(Clone, Debug)]
pub enum Formula {
    Given,
    Map(Expr),
    Reduce(Reduction),
}

#[derive(Clone, Debug)]
pub struct Reduction {
    pub op: ReduceOp,
    pub over: Vec<Var>,
    pub term: Expr,
    /// An element is used only where all of these are non-negative.
    pub predicate: Vec<Index>,
}

/// Where an expression meets tensors and variables.
#[derive(Clone, Copy)]
pub enum Leaf<'a> {
    Read(&'a Read),
    Index(&'a Index),
}

impl Graph {
    pub fn new(workload: &Workload) -> Graph {
        let mut lifted = Vec::new();
        let mut stages = Vec::new();
        let mut order = Vec::new();
        for (id, tensor) in workload.tensors.iter().enumerate() {
            let first_id = workload.tensors.len() + lifted.len();
            let mut lifter =
                Lifter { owner: &tensor.name, first_id, stages: Vec::new(), conditions: Vec::new() };
            let formula = match tensor.definition.as_ref().map(|definition| &definition.body) {
                None => Formula::Given,
                Some(Expr::Reduce(op, over, term)) if tensor.dtype == DType::F32 => {
                    Formula::Reduce(lifter.reduction(*op, over, term))
                }
                Some(body) => Formula::Map(lifter.expr(body)),
            };
            order.extend((first_id..first_id + lifter.stages.len()).chain([id]).map(TensorId));
            lifted.append(&mut lifter.stages);
            stages.push(Stage {
                name: tensor.name.as_str().into(),
                shape: tensor.shape.clone(),
                dtype: tensor.dtype,
                role: tensor.role,
                axes: tensor.definition.iter().flat_map(|definition| definition.axes.clone()).collect(),
                formula,
            });
        }
        let stages: Vec<_> = stages.into_iter().chain(lifted).map(Arc::new).collect();

        let mut needed: Vec<_> = stages.iter().map(|stage| stage.role == Role::Output).collect();
        for id in order.iter().rev() {
            if needed[id.0] {
                stages[id.0]
                    .for_each_leaf(&mut |leaf| leaf.for_each_tensor(&mut |read| needed[read.0] = true));
            }
        }
        order.retain(|id| needed[id.0]);
        Graph { stages, order }
    }

    pub fn stage(&self, id: TensorId) -> &Stage {
        &self.stages[id.0]
    }
}

impl Stage {
    pub fn elements(&self) -> i64 {
        self.shape.iter().fold(1, |count, extent| count.saturating_mul(*extent))
    }

    pub fn reduction(&self) -> Option<&Reduction> {
        match &self.formula {
            Formula::Reduce(reduction) => Some(reduction),
            Formula::Given | Formula::Map(_) => None,
        }
    }

    pub fn for_each_leaf<'a>(&'a self, visit: &mut impl FnMut(Leaf<'a>)) {
        match &self.formula {
            Formula::Given => {}
            Formula::Map(body) | Formula::Reduce(Reduction { term: body, .. }) => Leaf::for_each(body, visit),
        }
    }

    pub fn reads(&self) -> Vec<&Read> {
        let mut reads = Vec::new();
        self.for_each_leaf(&mut |leaf| reads.extend(leaf.read()));
        reads
    }
}

impl<'a> Leaf<'a> {
    pub fn for_each(expr: &'a Expr, visit: &mut impl FnMut(Leaf<'a>)) {
        match expr {
            Expr::Const(_) => {}
            Expr::Int(index) => visit(Leaf::Index(index)),
            Expr::Read(read) => {
                visit(Leaf::Read(read));
                read.indices.iter().for_each(|index| visit(Leaf::Index(index)));
                read.fallback.iter().for_each(|fallback| Leaf::for_each(fallback, visit));
            }
            Expr::Unary(_, operand) | Expr::Reduce(_, _, operand) => Leaf::for_each(operand, visit),
            Expr::Binary(_, a, b) => [a, b].into_iter().for_each(|operand| Leaf::for_each(operand, visit)),
            Expr::If(condition, a, b) => {
                Leaf::for_each_in_condition(condition, visit);
                [a, b].into_iter().for_each(|side| Leaf::for_each(side, visit));
            }
        }
    }

    fn for_each_in_condition(condition: &'a Condition, visit: &mut impl FnMut(Leaf<'a>)) {
        match condition {
            Condition::NonNegative(index) => visit(Leaf::Index(index)),
            Condition::Compare(_, a, b) => [a, b].into_iter().for_each(|side| Leaf::for_each(side, visit)),
            Condition::And(a, b) | Condition::Or(a, b) => {
                [a, b].into_iter().for_each(|side| Leaf::for_each_in_condition(side, visit));
            }
            Condition::Not(operand) => Leaf::for_each_in_condition(operand, visit),
        }
    }

    pub fn read(self) -> Option<&'a Read> {
        match self {
            Leaf::Read(read) => Some(read),
            Leaf::Index(_) => None,
        }
    }

    /// The tensor that a read reads, or those that an index gathers from.
    pub fn for_each_tensor(self, visit: &mut impl FnMut(TensorId)) {
        let index = match self {
            Leaf::Read(read) => return visit(read.tensor),
            Leaf::Index(index) => index,
        };
        for (atom, _) in index.terms() {
            match atom {
                Atom::Var(_) => {}
                Atom::Op(_, operands) => {
                    operands.iter().for_each(|index| Leaf::Index(index).for_each_tensor(visit))
                }
                Atom::Gather(gather) => {
                    visit(gather.tensor);
                    for index in gather.indices.iter().chain(&gather.fallback) {
                        Leaf::Index(index).for_each_tensor(visit);
                    }
                }
            }
        }
    }
}

/// Turns each reduction inside one tensor's definition into a stage, and a read of it.
struct Lifter<'a> {
    owner: &'a str,
    first_id: usize,
    stages: Vec<Stage>,
    /// Non-negative wherever the expression at hand is evaluated.
    conditions: Vec<Index>,
}

impl Lifter<'_> {
    fn expr(&mut self, expr: &Expr) -> Expr {
        match expr {
            Expr::Const(_) | Expr::Int(_) => expr.clone(),
            Expr::Read(read) => {
                let fallback = read.fallback.as_ref().map(|fallback| Box::new(self.expr(fallback)));
                Expr::Read(Read { tensor: read.tensor, indices: read.indices.clone(), fallback })
            }
            Expr::Unary(op, operand) => Expr::Unary(*op, self.expr(operand).into()),
            Expr::Binary(op, a, b) => Expr::Binary(*op, self.expr(a).into(), self.expr(b).into()),
            Expr::If(condition, a, b) => Expr::If(
                self.condition(condition).into(),
                self.side(condition, true, a).into(),
                self.side(condition, false, b).into(),
            ),
            Expr::Reduce(op, over, term) => self.lift(*op, over, term),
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

    fn reduction(&mut self, op: ReduceOp, over: &[Var], term: &Expr) -> Reduction {
        match term {
            Expr::Reduce(inner_op, inner, term) if *inner_op == op => {
                self.reduction(op, &[over, inner].concat(), term)
            }
            _ => Reduction { op, over: over.to_vec(), term: self.expr(term), predicate: Vec::new() },
        }
    }

    fn lift(&mut self, op: ReduceOp, over: &[Var], term: &Expr) -> Expr {
        let mut reduction = self.reduction(op, over, term);
        let mut axes = Vec::new();
        Leaf::for_each(&reduction.term, &mut |leaf| {
            if let Leaf::Index(index) = leaf {
                index.for_each_var(&mut |var| axes.push(var));
            }
        });
        axes.retain(|var| !reduction.over.contains(var));
        axes.sort();
        axes.dedup();
        let on_own_axes = |condition: &&Index| !condition.uses(|var| !axes.contains(&var));
        reduction.predicate = self.conditions.iter().filter(on_own_axes).cloned().collect();

        let tensor = TensorId(self.first_id + self.stages.len());
        let indices = axes.iter().map(|&var| var.into()).collect();
        let number = if self.stages.is_empty() { String::new() } else { (self.stages.len() + 1).to_string() };
        self.stages.push(Stage {
            name: format!("{}.{}{number}", self.owner, format!("{op:?}").to_lowercase()).into(),
            shape: axes.iter().map(|var| var.extent).collect(),
            dtype: DType::F32,
            role: Role::Temporary,
            axes,
            formula: Formula::Reduce(reduction),
        });
        Expr::Read(Read { tensor, indices, fallback: None })
    }
}

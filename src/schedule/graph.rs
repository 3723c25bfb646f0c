//! A workload normalised to one reduction a stage.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Leaf;
use super::lift::Lifter;
use crate::workload::{Condition, DType, Expr, Index, Read, ReduceOp, Role, TensorId, Var, Workload};

#[derive(Clone, Debug)]
pub struct Graph {
    /// The workload's tensors under their own ids, then the parts lifted out of them.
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

impl Graph {
    pub fn new(workload: &Workload) -> Graph {
        let mut lifted = Vec::new();
        let mut stages = Vec::new();
        let mut order = Vec::new();
        for (id, tensor) in workload.tensors.iter().enumerate() {
            let first_id = workload.tensors.len() + lifted.len();
            let mut lifter = Lifter::new(&tensor.name, first_id);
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

    /// The stages behind both sides of some comparison, as a row's scores are when an argmax compares
    /// them with their maximum. Computed twice, they could be rounded differently, and never be equal.
    pub fn compared_with_themselves(&self) -> BTreeSet<TensorId> {
        let mut sources = vec![BTreeSet::new(); self.stages.len()];
        let mut found = BTreeSet::new();
        for &id in &self.order {
            let Some(body) = self.stage(id).body() else { continue };
            let behind = |expr: &Expr| {
                let mut all = BTreeSet::new();
                Leaf::for_each(expr, &mut |leaf| {
                    all.extend(leaf.read().into_iter().flat_map(|read| &sources[read.tensor.0]))
                });
                all
            };
            body.for_each_node(&mut |node| {
                let Expr::If(condition, ..) = node else { return };
                condition.for_each_test(&mut |test| {
                    if let Condition::Compare(_, a, b) = test {
                        found.extend(behind(a).intersection(&behind(b)));
                    }
                });
            });
            sources[id.0] = behind(body);
            sources[id.0].insert(id);
        }
        found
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

    fn body(&self) -> Option<&Expr> {
        match &self.formula {
            Formula::Given => None,
            Formula::Map(body) | Formula::Reduce(Reduction { term: body, .. }) => Some(body),
        }
    }

    pub fn for_each_leaf<'a>(&'a self, visit: &mut impl FnMut(Leaf<'a>)) {
        self.body().into_iter().for_each(|body| Leaf::for_each(body, visit));
    }

    pub fn reads(&self) -> Vec<&Read> {
        let mut reads = Vec::new();
        self.for_each_leaf(&mut |leaf| reads.extend(leaf.read()));
        reads
    }
}

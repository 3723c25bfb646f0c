//! A workload as a pipeline of stages, each with at most one reduction.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::workload::{
    Arithmetic, Bounds, Condition, DType, Expr, Index, Range, Read, ReduceOp, Role, Subexpr, TensorId, Var,
};

#[derive(Clone, Debug)]
pub struct Pipeline {
    /// The workload's tensors under their own ids, then the parts lifted out of them.
    pub stages: Vec<Arc<Stage>>,
    /// The stages that the outputs need, producers first.
    pub order: Vec<TensorId>,
    /// By [`Var::id`].
    pub variable_names: Arc<[String]>,
    pub bounds: Arc<Bounds>,
    /// How many ranged sizes there are.
    pub lengths: usize,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub name: Arc<str>,
    /// The most that each extent can be.
    pub shape: Vec<i64>,
    /// The extents of an input in a run. Those of another stage are the bounds of its axes.
    pub given_extents: Vec<Index>,
    pub dtype: DType,
    /// See [`Tensor::range`](crate::workload::Tensor::range).
    pub range: Option<Range>,
    pub role: Role,
    pub axes: Vec<Var>,
    pub computation: Computation,
    /// Axes along which the formula changes from one element to the next, each with its period. A register tile
    /// is one period, so that every element's formula is known when it is unrolled.
    pub periods: Vec<(Var, i64)>,
    /// It is only a step in its consumer's formula, and has no decisions.
    pub is_inline: bool,
}

/// How a stage gets its elements. The expressions hold no reduction.
#[derive(Clone, Debug)]
pub enum Computation {
    /// An input or a weight.
    Given,
    /// A weight that is worked out from another as it is laid out.
    Derived(Expr),
    /// Each element is the value of the expression.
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

impl Pipeline {
    /// Without the stages that no output needs.
    pub(super) fn pruned(mut self) -> Pipeline {
        let mut needed: Vec<_> = self.stages.iter().map(|stage| stage.role == Role::Output).collect();
        for &id in self.order.iter().rev() {
            if let Some(body) = self.stage(id).body().filter(|_| needed[id.0]) {
                body.accesses().for_each(|access| needed[access.tensor.0] = true);
            }
        }
        self.order.retain(|id| needed[id.0]);
        self
    }

    /// The stages behind both sides of some comparison, as a row's scores are when an argmax compares
    /// them with their maximum. Computed twice, they could be rounded differently, and never be equal.
    pub fn compared_with_themselves(&self) -> BTreeSet<TensorId> {
        let mut sources = vec![BTreeSet::new(); self.stages.len()];
        let mut found = BTreeSet::new();
        for &id in &self.order {
            let Some(body) = self.stage(id).body() else { continue };
            let behind = |expr: &Expr| {
                BTreeSet::from_iter(expr.reads().flat_map(|read| &sources[read.tensor.0]).copied())
            };
            for part in body.walk() {
                if let Subexpr::Condition(Condition::Compare(_, Arithmetic::Float, a, b)) = part {
                    found.extend(behind(a).intersection(&behind(b)));
                }
            }
            sources[id.0] = behind(body);
            sources[id.0].insert(id);
        }
        found
    }

    /// A stage's extents in a run, or none if they are fixed.
    pub fn ranged_extents(&self, stage: &Stage) -> Vec<Index> {
        let of_axes = stage.axes.iter().map(|&axis| self.bounds.of(axis));
        let extents = Vec::from_iter(stage.given_extents.iter().cloned().chain(of_axes));
        if extents.iter().any(Index::has_length) { extents } else { Vec::new() }
    }

    pub fn stage(&self, id: TensorId) -> &Stage {
        &self.stages[id.0]
    }
}

impl Reduction {
    pub fn new(op: ReduceOp, over: Vec<Var>, term: Expr) -> Reduction {
        Reduction { op, over, term, predicate: Vec::new() }
    }
}

impl Stage {
    pub fn temporary(name: &str, axes: Vec<Var>, computation: Computation) -> Stage {
        let (shape, dtype, role) = (axes.iter().map(|var| var.extent).collect(), DType::F32, Role::Temporary);
        let (periods, given_extents) = Default::default();
        Stage {
            name: name.into(),
            shape,
            given_extents,
            dtype,
            range: None,
            role,
            axes,
            computation,
            periods,
            is_inline: false,
        }
    }

    /// A read of it at its own axes, once it has this id.
    pub fn read_at_axes(&self, id: TensorId) -> Expr {
        Expr::Read(Read::new(id, self.axes.iter().map(|&axis| axis.into()).collect()))
    }

    pub fn reads(&self) -> impl Iterator<Item = &Read> {
        self.body().into_iter().flat_map(Expr::reads)
    }

    /// Whether it is in a buffer before any kernel runs.
    pub fn is_given(&self) -> bool {
        matches!(self.computation, Computation::Given | Computation::Derived(_))
    }

    /// Whether the caller has a buffer of it.
    pub fn is_in_interface(&self) -> bool {
        self.role != Role::Temporary && !matches!(self.computation, Computation::Derived(_))
    }

    /// The value to store, for this read, in a copy of it that has another layout.
    pub fn copied(&self, read: Read) -> Expr {
        match &self.computation {
            Computation::Derived(body) => body.at(&self.axes, &read.indices),
            _ => Expr::Read(read),
        }
    }

    pub fn period(&self, axis: Var) -> i64 {
        self.periods.iter().find(|(own, _)| *own == axis).map_or(1, |(_, period)| *period)
    }

    pub fn elements(&self) -> i64 {
        self.shape.iter().fold(1, |count, extent| count.saturating_mul(*extent))
    }

    pub fn reduction(&self) -> Option<&Reduction> {
        if let Computation::Reduce(reduction) = &self.computation { Some(reduction) } else { None }
    }

    pub fn body(&self) -> Option<&Expr> {
        match &self.computation {
            Computation::Given | Computation::Derived(_) => None,
            Computation::Map(body) | Computation::Reduce(Reduction { term: body, .. }) => Some(body),
        }
    }
}

//! A workload as a pipeline of stages, each with at most one reduction.

use std::collections::BTreeSet;
use std::iter::once;
use std::sync::Arc;

use crate::workload::{
    Arithmetic, BinaryOp, Bounds, Comparison, Condition, DType, Expr, Index, Range, Read, ReduceOp, Role,
    Subexpr, TensorId, UnaryOp, Var,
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
    /// It has no buffer. Each workgroup computes the part that it needs, and a task keeps that in scratch memory.
    pub is_local: bool,
    /// An element is used only where all of these are non-negative.
    pub predicate: Vec<Index>,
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
    /// With this it reduces tuples, of the greatest key so far and the terms as weighted against that.
    pub key: Option<Key>,
    /// If there are any, it is a scatter: each term goes to the one element that has these indices along these axes.
    pub targets: Vec<(Var, Index)>,
}

#[derive(Clone, Debug)]
pub struct Key {
    pub value: Expr,
    pub arithmetic: Arithmetic,
    pub weighting: Weighting,
    /// Where each term is a weighted sum already, the total of its weights.
    pub total: Option<Expr>,
}

/// How a term counts, given its key and the greatest of all keys.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weighting {
    /// Only if they are equal.
    Greatest,
    /// By the softmax of the keys. Where that is undefined the result is NaN, or else zero.
    Softmax { or_zero: bool },
}

impl Weighting {
    /// Moves a value that was weighted against one key to a greater one. Two moves make one, so partial results can be moved.
    pub fn moved(self, value: Expr, identity: Expr, [from, to]: [Expr; 2], arithmetic: Arithmetic) -> Expr {
        match self {
            Weighting::Greatest => Expr::If(
                Condition::Compare(Comparison::Equal, arithmetic, from, to).into(),
                value.into(),
                identity.into(),
            ),
            Weighting::Softmax { .. } => {
                Expr::Binary(BinaryOp::Mul, Weighting::exponential(from, to).into(), value.into())
            }
        }
    }

    /// It is zero, and not NaN, where both are minus infinity.
    pub fn exponential(key: Expr, greatest: Expr) -> Expr {
        let finite = Expr::Binary(BinaryOp::Max, greatest.into(), Expr::Const(f32::MIN).into());
        Expr::Unary(UnaryOp::Exp, Expr::Binary(BinaryOp::Sub, key.into(), finite.into()).into())
    }

    /// The result, given the weighted sum and the sum of the weights.
    pub fn normalised(self, sum: Expr, total: Expr) -> Expr {
        let reciprocal = Expr::Binary(BinaryOp::Div, Expr::Const(1.0).into(), total.clone().into());
        let mean = Expr::Binary(BinaryOp::Mul, sum.into(), reciprocal.into());
        if self != (Weighting::Softmax { or_zero: true }) {
            return mean;
        }
        let is_defined = Condition::Compare(Comparison::Less, Arithmetic::Float, Expr::Const(0.0), total);
        Expr::If(is_defined.into(), mean.into(), Expr::Const(0.0).into())
    }
}

impl Pipeline {
    /// Whether a stage goes from scratch memory to scratch memory, element by element. That has room for the greatest
    /// length, so its vectors may pass the end of a short one.
    pub fn stays_in_scratch(&self, stage: &Stage) -> bool {
        let mut reads = stage.reads();
        stage.is_local && stage.reduction().is_none() && reads.all(|read| self.stage(read.tensor).is_local)
    }

    /// Without the stages that no output needs.
    pub(super) fn pruned(mut self) -> Pipeline {
        let mut needed: Vec<_> = self.stages.iter().map(|stage| stage.role == Role::Output).collect();
        for &id in self.order.iter().rev() {
            if needed[id.0] {
                self.stage(id)
                    .bodies()
                    .flat_map(Expr::accesses)
                    .for_each(|access| needed[access.tensor.0] = true);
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
            let stage = self.stage(id);
            let behind = |expr: &Expr| {
                BTreeSet::from_iter(expr.reads().flat_map(|read| &sources[read.tensor.0]).copied())
            };
            for part in stage.bodies().flat_map(Expr::walk) {
                if let Subexpr::Condition(Condition::Compare(_, Arithmetic::Float, a, b)) = part {
                    found.extend(behind(a).intersection(&behind(b)));
                }
            }
            sources[id.0] =
                stage.bodies().flat_map(behind).chain((!stage.is_given()).then_some(id)).collect();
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
        Reduction { op, over, term, key: None, targets: Vec::new() }
    }

    /// The variable that it runs along, if only one has more than one value.
    pub fn sole_variable(&self) -> Option<Var> {
        let mut long = self.over.iter().copied().filter(|var| var.extent > 1);
        long.next().filter(|_| long.next().is_none())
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
            is_local: false,
            predicate: Vec::new(),
        }
    }

    /// A read of it at its own axes, once it has this id.
    pub fn read_at_axes(&self, id: TensorId) -> Expr {
        Expr::Read(Read::new(id, self.axes.iter().map(|&axis| axis.into()).collect()))
    }

    pub fn reads(&self) -> impl Iterator<Item = &Read> {
        self.bodies().flat_map(Expr::reads)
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

    /// Its reduction, unless that has a key or targets.
    pub fn plain_reduction(&self) -> Option<&Reduction> {
        self.reduction().filter(|own| own.key.is_none() && own.targets.is_empty())
    }

    /// Its reduction, if that has targets.
    pub fn scatter(&self) -> Option<&Reduction> {
        self.reduction().filter(|own| !own.targets.is_empty())
    }

    /// The expressions that kernels evaluate for it.
    pub fn bodies(&self) -> impl Iterator<Item = &Expr> {
        let (body, key) = match &self.computation {
            Computation::Given | Computation::Derived(_) => (None, None),
            Computation::Map(body) => (Some(body), None),
            Computation::Reduce(Reduction { term, key, .. }) => (Some(term), key.as_ref()),
        };
        body.into_iter().chain(key.into_iter().flat_map(|key| once(&key.value).chain(&key.total)))
    }
}

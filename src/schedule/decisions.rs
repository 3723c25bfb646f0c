//! The decisions of one form, and which part of which stage's schedule each of them sets.
//!
//! They make one flat space, and not a list of sketches, because the number of sketches is exponential in the stages.

use super::capabilities::Capabilities;
use super::tiling::{Layout, LoopAxis, Staging};
use crate::space::{Decision, Point, Rng, Value, below};
use crate::workload::{DType, TensorId};

pub struct Decisions {
    pub all: Vec<Decision>,
    pub(super) kinds: Vec<DecisionKind>,
    pub(super) stages: Vec<StageDecisions>,
    /// Producers first.
    pub(super) order: Vec<TensorId>,
    pub(super) capabilities: Capabilities,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DecisionKind {
    /// Changes the sketch.
    Structure,
    /// A count of parts. It changes the sketch only between one part and several.
    Split,
    /// A level of tiling. The levels of one loop axis have the same number, and a factor can move between them.
    Level(usize),
    Other,
}

/// A position among the decisions, or `None` where the rules left only one value.
pub(super) type DecisionId = Option<usize>;

/// A decision whose values are names, and what each of them stands for.
#[derive(Default)]
pub(super) struct Choice<T> {
    pub id: DecisionId,
    pub values: Vec<T>,
}

/// The decisions of one stage, and what the heuristics need to know of it.
#[derive(Default)]
pub(super) struct StageDecisions {
    pub producers: Vec<TensorId>,
    pub given: bool,
    pub weight: bool,
    /// Its elements are integers of under 32 bits.
    pub narrow: bool,
    pub always_root: bool,
    /// Its one consumer reads each element once, so fusing it repeats no work.
    pub read_once: bool,
    /// It cannot be a root.
    pub is_local: bool,
    /// A sum runs along its last dimension.
    pub is_reduced_along_rows: bool,
    pub root: DecisionId,
    pub staging: Choice<Staging>,
    pub layout: Choice<Layout>,
    pub vector_loads: DecisionId,
    /// Whole vectors fill its buffer as it is given.
    pub whole_vectors: bool,
    /// Each of its elements is one term of one sum.
    pub is_summed_once: bool,
    /// The elements in one word of the narrow weight that it reads, or else one.
    pub word: i64,
    pub tiles: Mergeable<TileDecisions>,
    /// For the separate axes and for the merged ones.
    pub loops: [LoopDecisions; 2],
    pub strided: DecisionId,
    pub sharers: DecisionId,
    pub subgroups: DecisionId,
    pub prefetch: DecisionId,
    pub reduction: Option<ReductionDecisions>,
}

/// The loop axes as written, and the shorter list that merging gives.
#[derive(Default)]
pub(super) struct Mergeable<T> {
    pub merge: DecisionId,
    pub separate: Vec<T>,
    pub merged: Vec<T>,
}

#[derive(Clone, Default)]
pub(super) struct TileDecisions {
    pub axis: LoopAxis,
    pub period: i64,
    /// How many operands are the same all along it.
    pub reuse: usize,
    pub registers: DecisionId,
    pub invocations: DecisionId,
    pub serial: DecisionId,
}

/// The axis along which registers are vectors, and the innermost loop of a task. A choice is a position among the tiles.
#[derive(Default)]
pub(super) struct LoopDecisions {
    pub vector: Choice<Option<usize>>,
    pub innermost: Choice<usize>,
}

#[derive(Default)]
pub(super) struct ReductionDecisions {
    /// The main axis first.
    pub unrolls: Mergeable<(LoopAxis, DecisionId)>,
    pub depth: DecisionId,
    pub split: DecisionId,
    pub dot: Choice<Option<[DType; 2]>>,
    pub is_product: bool,
}

impl StageDecisions {
    pub fn is_periodic(&self) -> bool {
        self.tiles.separate.iter().any(|tile| tile.period > 1)
    }
}

impl<T> Mergeable<T> {
    pub fn variant(&self, merged: bool) -> &[T] {
        if merged { &self.merged } else { &self.separate }
    }
}

impl Decisions {
    /// The structural decisions that a point turns on.
    pub fn sketch(&self, point: &Point) -> String {
        let structural =
            |id: &usize| matches!(self.kinds[*id], DecisionKind::Structure | DecisionKind::Split);
        let chosen = (0..self.all.len()).filter(structural).filter(|&id| point.0[id] > 0);
        let names: Vec<_> = chosen.map(|id| self.all[id].name.as_str()).collect();
        if names.is_empty() { "fused".to_string() } else { names.join(" + ") }
    }

    /// Sets a decision to the value at a position, or to its last.
    pub(super) fn choose(&self, point: &mut Point, id: DecisionId, position: usize) {
        id.into_iter().for_each(|id| point.0[id] = position.min(self.all[id].values.len() - 1) as u16);
    }

    /// Sets a decision to its largest value that does not exceed `limit`, and gives that value.
    pub(super) fn set_at_most(&self, point: &mut Point, id: DecisionId, limit: i64) -> i64 {
        id.map_or(1, |id| {
            point.0[id] = self.count_at_most(id, limit).max(1) as u16 - 1;
            self.number(id, point.0[id])
        })
    }

    pub(super) fn last_position(&self, id: usize) -> u16 {
        self.all[id].values.len() as u16 - 1
    }

    pub(super) fn count_at_most(&self, id: usize, limit: i64) -> usize {
        let is_within = |value: &Value| matches!(value, Value::Number(number) if *number <= limit);
        self.all[id].values.partition_point(is_within)
    }

    /// Sets decisions at random, so that their product is at most a total.
    pub(super) fn set_factors(
        &self,
        point: &mut Point,
        mut ids: Vec<DecisionId>,
        mut total: i64,
        rng: &mut Rng,
    ) {
        while !ids.is_empty() {
            let Some(id) = ids.swap_remove(below(rng, ids.len())) else { continue };
            let fitting = self.count_at_most(id, total).max(1);
            point.0[id] = if ids.is_empty() { fitting - 1 } else { below(rng, fitting) } as u16;
            total /= self.number(id, point.0[id]);
        }
    }

    pub(super) fn number(&self, id: usize, position: u16) -> i64 {
        match self.all[id].values[usize::from(position)] {
            Value::Number(number) => number,
            Value::Flag(_) | Value::Real(_) | Value::Choice(_) => 1,
        }
    }
}

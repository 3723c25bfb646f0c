//! The open decisions of a workload, and points as their names and values.

use super::{Layout, LoopAxis, Schedule, Staging};
use crate::hardware::Target;
use crate::space::{Axis, Parameters, Point, Value};
use crate::workload::TensorId;

pub struct Decisions {
    pub(super) axes: Vec<Axis>,
    pub(super) kinds: Vec<Kind>,
    pub(super) stages: Vec<StageKnobs>,
    /// Producers first.
    pub(super) order: Vec<TensorId>,
    pub(super) target: Target,
    pub(super) software: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Changes the sketch.
    Structure,
    /// Changes the sketch when it leaves or reaches one.
    Split,
    /// A tile level. A factor can move to another level of the same loop axis, which is numbered.
    Level(usize),
    Option,
}

/// A position among the axes, or none where the rules left only one value.
pub(super) type Knob = Option<usize>;

#[derive(Default)]
pub(super) struct StageKnobs {
    pub producers: Vec<TensorId>,
    pub given: bool,
    pub weight: bool,
    pub always_root: bool,
    /// Its one consumer reads each element once, so fusing it repeats no work.
    pub read_once: bool,
    pub root: Knob,
    pub staging: Knob,
    pub stagings: Vec<Staging>,
    pub layout: Knob,
    pub layouts: Vec<Layout>,
    pub vector_loads: Knob,
    /// Whole vectors fill its buffer as it is given.
    pub whole_vectors: bool,
    pub tiles: Mergeable<TileKnobs>,
    /// On a CPU, for the separate axes and for the merged ones.
    pub loops: [LoopKnobs; 2],
    pub strided: Knob,
    pub sharers: Knob,
    pub subgroups: Knob,
    pub reduction: Option<ReductionKnobs>,
}

/// The loop axes as written, and the shorter list that merging gives.
pub(super) struct Mergeable<T> {
    pub merge: Knob,
    pub separate: Vec<T>,
    pub merged: Vec<T>,
}

#[derive(Clone)]
pub(super) struct TileKnobs {
    pub axis: LoopAxis,
    pub period: i64,
    pub registers: Knob,
    pub invocations: Knob,
    pub serial: Knob,
}

/// Each choice is a position among the tiles.
#[derive(Clone, Default)]
pub(super) struct LoopKnobs {
    pub vector: Knob,
    pub vectors: Vec<Option<usize>>,
    pub innermost: Knob,
    pub innermosts: Vec<usize>,
}

pub(super) struct ReductionKnobs {
    /// The main axis first.
    pub unrolls: Mergeable<(LoopAxis, Knob)>,
    pub depth: Knob,
    pub split: Knob,
}

impl StageKnobs {
    pub fn is_periodic(&self) -> bool {
        self.tiles.separate.iter().any(|tile| tile.period > 1)
    }
}

impl<T> Mergeable<T> {
    pub fn variant(&self, merged: bool) -> &[T] {
        if merged { &self.merged } else { &self.separate }
    }
}

impl<T> Default for Mergeable<T> {
    fn default() -> Self {
        Mergeable { merge: None, separate: Vec::new(), merged: Vec::new() }
    }
}

impl Decisions {
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn schedule(&self, point: &Point) -> Schedule {
        self.read(point).0
    }

    /// The same schedule, with the axes that have no effect at zero.
    pub fn canonical(&self, point: &Point) -> Point {
        Point(self.effective(point).into_iter().map(Option::unwrap_or_default).collect())
    }

    /// The position on each axis that has an effect.
    pub fn effective(&self, point: &Point) -> Vec<Option<u16>> {
        self.read(point).1
    }

    pub fn parameters(&self, point: &Point) -> Parameters {
        let named = self.axes.iter().zip(self.effective(point));
        named
            .filter_map(|(axis, at)| Some((axis.name.clone(), axis.values[usize::from(at?)].clone())))
            .collect()
    }

    pub fn point(&self, parameters: &Parameters) -> Option<Point> {
        let mut point = Point(vec![0; self.axes.len()]);
        for (name, value) in parameters {
            let axis = self.axes.iter().position(|axis| axis.name == *name)?;
            point.0[axis] = self.axes[axis].values.iter().position(|known| known == value)? as u16;
        }
        Some(self.canonical(&point))
    }

    /// Moves a point towards the decisions of another workload, as far as they mean something here.
    pub fn nearest(&self, mut point: Point, parameters: &Parameters) -> Point {
        for (position, Axis { name, values }) in point.0.iter_mut().zip(&self.axes) {
            let Some(wanted) = parameters.get(name) else { continue };
            let ratio = |value: &Value| match (value.number(), wanted.number()) {
                (Some(a), Some(b)) => Some((a / b).max(b / a)),
                _ => (value == wanted).then_some(1.0),
            };
            let ratios = (0..).zip(values).filter_map(|(at, value)| Some((at, ratio(value)?)));
            *position = ratios.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(*position, |(at, _)| at);
        }
        self.canonical(&point)
    }

    pub fn sketch(&self, point: &Point) -> String {
        let structural = |axis: &usize| matches!(self.kinds[*axis], Kind::Structure | Kind::Split);
        let chosen = (0..self.axes.len()).filter(structural).filter(|&axis| point.0[axis] > 0);
        let names: Vec<_> = chosen.map(|axis| self.axes[axis].name.as_str()).collect();
        if names.is_empty() { "fused".to_string() } else { names.join(" + ") }
    }

    pub(super) fn number(&self, axis: usize, position: u16) -> i64 {
        match self.axes[axis].values[usize::from(position)] {
            Value::Number(number) => number,
            Value::Flag(_) | Value::Real(_) | Value::Choice(_) => 1,
        }
    }
}

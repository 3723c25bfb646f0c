//! The open decisions of a workload, and the schedule that a point makes of them.

use super::{
    Layout, LoopAxis, ReductionTiling, Schedule, StageSchedule, Staging, Tile, Tiling, Unrolled, ceil_div,
};
use crate::hardware::{Target, VECTOR};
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

    fn read(&self, point: &Point) -> (Schedule, Vec<Option<u16>>) {
        let mut reader = Reader { decisions: self, point, effective: vec![None; self.axes.len()] };
        let mut schedule = vec![StageSchedule::default(); self.stages.len()];
        // What computing a stage involves, counting the stages fused into it.
        let mut involved = vec![Involved::default(); self.stages.len()];
        for id in &self.order {
            let knobs = &self.stages[id.0];
            let mut inside = Involved { reduction: knobs.reduction.is_some(), ..Involved::default() };
            for producer in &knobs.producers {
                inside.staging |= schedule[producer.0].staging == Staging::Workgroup;
                if !schedule[producer.0].root {
                    let fused = involved[producer.0];
                    inside.staging |= fused.staging;
                    inside.reduction |= fused.reduction;
                    inside.broadcast |=
                        fused.broadcast || fused.reduction && !self.stages[producer.0].read_once;
                }
            }
            involved[id.0] = inside;
            schedule[id.0] = reader.stage(knobs, inside);
        }
        (schedule, reader.effective)
    }
}

#[derive(Clone, Copy, Default)]
struct Involved {
    staging: bool,
    reduction: bool,
    /// A reduction whose elements several invocations may need.
    broadcast: bool,
}

/// Reads a point, and notes which of its decisions were needed.
struct Reader<'a> {
    decisions: &'a Decisions,
    point: &'a Point,
    effective: Vec<Option<u16>>,
}

impl Reader<'_> {
    fn position(&mut self, knob: Knob) -> u16 {
        knob.map_or(0, |axis| *self.effective[axis].insert(self.point.0[axis]))
    }

    fn flag(&mut self, knob: Knob) -> bool {
        self.position(knob) > 0
    }

    fn number(&mut self, knob: Knob) -> i64 {
        let position = self.position(knob);
        knob.map_or(1, |axis| self.decisions.number(axis, position))
    }

    fn choice<T: Copy + Default>(&mut self, knob: Knob, choices: &[T]) -> T {
        choices.get(usize::from(self.position(knob))).copied().unwrap_or_default()
    }

    fn variant<'a, T>(&mut self, axes: &'a Mergeable<T>) -> &'a [T] {
        if self.flag(axes.merge) { &axes.merged } else { &axes.separate }
    }

    fn stage(&mut self, knobs: &StageKnobs, inside: Involved) -> StageSchedule {
        let root = knobs.always_root || self.flag(knobs.root);
        let layout = self.choice(knobs.layout, &knobs.layouts);
        let staging = self.choice(knobs.staging, &knobs.stagings);
        let reduction = knobs.reduction.as_ref().map(|knobs| self.reduction(knobs, inside));
        let has_kernel = root && !knobs.given || reduction.as_ref().is_some_and(|tiling| tiling.split > 1);
        StageSchedule {
            root,
            staging,
            layout,
            vector_loads: root
                && (knobs.whole_vectors || layout != Layout::RowMajor)
                && self.flag(knobs.vector_loads),
            tiling: has_kernel.then(|| self.tiling(knobs, inside)),
            fill: (!root && staging == Staging::Box)
                .then(|| Tiling::of(self.register_tiles(&knobs.tiles.separate, &knobs.loops[0]))),
            reduction,
        }
    }

    fn tiling(&mut self, knobs: &StageKnobs, inside: Involved) -> Tiling {
        let (axes, loops) =
            (self.variant(&knobs.tiles), &knobs.loops[usize::from(self.flag(knobs.tiles.merge))]);
        let mut tiles = self.register_tiles(axes, loops);
        tiles.iter_mut().zip(axes).for_each(|(tile, knobs)| self.outer_levels(tile, knobs));
        if loops.innermost.is_some() && tiles.iter().filter(|tile| tile.serial > 1).count() > 1 {
            tiles[self.choice(loops.innermost, &loops.innermosts)..].rotate_left(1);
        }
        let can_stride = tiles.iter().any(|tile| tile.invocations > 1 && tile.registers > 1);
        let sharers = if inside.reduction { self.number(knobs.sharers) } else { 1 };
        Tiling {
            tiles,
            strided: can_stride && self.flag(knobs.strided),
            sharers,
            subgroups: (sharers > 1 || inside.broadcast) && self.flag(knobs.subgroups),
        }
    }

    fn register_tiles(&mut self, axes: &[TileKnobs], loops: &LoopKnobs) -> Vec<Tile> {
        let tile = |knobs: &TileKnobs| Tile {
            registers: self.number(knobs.registers) * knobs.period,
            period: knobs.period,
            ..Tile::single(&knobs.axis.0)
        };
        let mut tiles: Vec<_> = axes.iter().map(tile).collect();
        let Target::Cpu(cpu) = self.decisions.target else {
            tiles
                .iter_mut()
                .rfind(|tile| tile.registers % VECTOR == 0 && tile.period == 1)
                .into_iter()
                .for_each(|tile| tile.vector = true);
            return tiles;
        };
        // A CPU's decision counts registers, and along one axis each of them is a vector.
        if let Some(at) = self.choice(loops.vector, &loops.vectors) {
            let vectors = tiles[at].registers.min(tiles[at].axis.extent() / cpu.lanes());
            if let Some(axis) = axes[at].registers {
                self.effective[axis] = Some(self.decisions.count_at_most(axis, vectors) as u16 - 1);
            }
            let registers =
                axes[at].registers.and_then(|axis| Some(self.decisions.number(axis, self.effective[axis]?)));
            (tiles[at].registers, tiles[at].vector) = (registers.unwrap_or(1) * cpu.lanes(), true);
        }
        tiles
    }

    fn outer_levels(&mut self, tile: &mut Tile, knobs: &TileKnobs) {
        tile.invocations = self.number(knobs.invocations);
        let tiles = ceil_div(knobs.axis.extent(), tile.registers * tile.invocations);
        tile.serial = if tiles > 1 { self.number(knobs.serial) } else { 1 };
        if let Some(axis) = knobs.serial.filter(|_| tiles > 1 && tile.serial >= tiles) {
            // Every count that covers the axis is the same loop, and goes by the largest.
            self.effective[axis] = Some(self.decisions.axes[axis].values.len() as u16 - 1);
        }
    }

    fn reduction(&mut self, knobs: &ReductionKnobs, inside: Involved) -> ReductionTiling {
        let axes = self.variant(&knobs.unrolls).iter();
        let mut others: Vec<_> =
            axes.map(|(axis, knob)| Unrolled { axis: axis.clone(), unroll: self.number(*knob) }).collect();
        ReductionTiling {
            main: others.remove(0),
            others,
            depth: inside.staging.then(|| self.number(knobs.depth)),
            split: self.number(knobs.split),
        }
    }
}

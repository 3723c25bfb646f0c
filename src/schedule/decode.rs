//! Decodes a point into a schedule, or into named parameters. A decision is active at a point if the schedule depends on
//! it there: a fused stage has no kernel, say, so its tile sizes are inactive.

use super::capabilities::Capabilities;
use super::decisions::{
    Choice, DecisionId, Decisions, LoopDecisions, Mergeable, ReductionDecisions, StageDecisions,
    TileDecisions,
};
use super::sizes::ceil_div;
use super::tiling::{Layout, ReductionTiling, Schedule, StageSchedule, Staging, Tile, Tiling, Unrolled};
use crate::space::{Decision, Parameters, Point, Value};

impl Decisions {
    pub fn schedule(&self, point: &Point) -> Schedule {
        self.decode(point).0
    }

    /// The same schedule, with the inactive decisions at zero.
    pub fn canonical(&self, point: &Point) -> Point {
        Point(self.active(point).into_iter().map(Option::unwrap_or_default).collect())
    }

    /// The position of the value of each active decision.
    pub fn active(&self, point: &Point) -> Vec<Option<u16>> {
        self.decode(point).1
    }

    pub fn parameters(&self, point: &Point) -> Parameters {
        let named = |(Decision { name, values }, at): (&Decision, Option<u16>)| {
            Some((name.clone(), values[usize::from(at?)].clone()))
        };
        self.all.iter().zip(self.active(point)).filter_map(named).collect()
    }

    pub fn point(&self, parameters: &Parameters) -> Option<Point> {
        let mut point = Point(vec![0; self.all.len()]);
        for (name, value) in parameters {
            let id = self.all.iter().position(|decision| decision.name == *name)?;
            point.0[id] = self.all[id].values.iter().position(|known| known == value)? as u16;
        }
        Some(self.canonical(&point))
    }

    /// Moves a point towards the decisions of another workload, as far as they mean something here.
    pub fn nearest(&self, mut point: Point, parameters: &Parameters) -> Point {
        for (position, Decision { name, values }) in point.0.iter_mut().zip(&self.all) {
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

    fn decode(&self, point: &Point) -> (Schedule, Vec<Option<u16>>) {
        let mut decoder = Decoder { decisions: self, point, active: vec![None; self.all.len()] };
        let mut schedule = vec![StageSchedule::default(); self.stages.len()];
        let mut involved = vec![Involved::default(); self.stages.len()];
        for id in &self.order {
            let ids = &self.stages[id.0];
            let mut inside = Involved { reduction: ids.reduction.is_some(), ..Involved::default() };
            for producer in &ids.producers {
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
            schedule[id.0] = decoder.stage(ids, inside);
        }
        (schedule, decoder.active)
    }
}

/// What computing a stage involves, counting the stages that are fused into it.
#[derive(Clone, Copy, Default)]
struct Involved {
    staging: bool,
    reduction: bool,
    /// A reduction whose elements several invocations may need.
    broadcast: bool,
}

/// Reads the values of a point, and notes which decisions are active.
struct Decoder<'a> {
    decisions: &'a Decisions,
    point: &'a Point,
    active: Vec<Option<u16>>,
}

impl Decoder<'_> {
    fn position(&mut self, id: DecisionId) -> u16 {
        id.map_or(0, |id| *self.active[id].insert(self.point.0[id]))
    }

    fn flag(&mut self, id: DecisionId) -> bool {
        self.position(id) > 0
    }

    fn number(&mut self, id: DecisionId) -> i64 {
        let position = self.position(id);
        id.map_or(1, |id| self.decisions.number(id, position))
    }

    fn choice<T: Copy + Default>(&mut self, choice: &Choice<T>) -> T {
        choice.values.get(usize::from(self.position(choice.id))).copied().unwrap_or_default()
    }

    fn variant<'a, T>(&mut self, axes: &'a Mergeable<T>) -> &'a [T] {
        axes.variant(self.flag(axes.merge))
    }

    fn stage(&mut self, ids: &StageDecisions, inside: Involved) -> StageSchedule {
        let root = ids.always_root || self.flag(ids.root);
        let layout = self.choice(&ids.layout);
        let staging = self.choice(&ids.staging);
        let reduction = ids.reduction.as_ref().map(|own| self.reduction(own, ids.word, inside));
        let has_kernel = root && !ids.given || reduction.as_ref().is_some_and(|tiling| tiling.split > 1);
        StageSchedule {
            root,
            staging,
            layout,
            vector_loads: root
                && (ids.whole_vectors || layout != Layout::RowMajor)
                && self.flag(ids.vector_loads),
            tiling: has_kernel.then(|| self.tiling(ids, inside)),
            fill: (!root && staging == Staging::Box).then(|| self.fill(ids)),
            reduction,
        }
    }

    fn fill(&mut self, ids: &StageDecisions) -> Tiling {
        let mut tiles = self.register_tiles(&ids.tiles.separate, &ids.loops[0]);
        if ids.is_local && ids.loops[0].innermost.id.is_some() {
            tiles[self.choice(&ids.loops[0].innermost)..].rotate_left(1);
        }
        Tiling::of(tiles)
    }

    fn tiling(&mut self, ids: &StageDecisions, inside: Involved) -> Tiling {
        let (axes, loops) = (self.variant(&ids.tiles), &ids.loops[usize::from(self.flag(ids.tiles.merge))]);
        let mut tiles = self.register_tiles(axes, loops);
        tiles.iter_mut().zip(axes).for_each(|(tile, ids)| self.outer_levels(tile, ids));
        if loops.innermost.id.is_some() && tiles.iter().filter(|tile| tile.serial > 1).count() > 1 {
            tiles[self.choice(&loops.innermost)..].rotate_left(1);
        }
        let can_stride = tiles.iter().any(|tile| tile.invocations > 1 && tile.registers > 1);
        let sharers = if inside.reduction { self.number(ids.sharers) } else { 1 };
        Tiling {
            tiles,
            strided: can_stride && self.flag(ids.strided),
            sharers,
            subgroups: (sharers > 1 || inside.broadcast) && self.flag(ids.subgroups),
            prefetch: inside.staging && self.flag(ids.prefetch),
        }
    }

    fn register_tiles(&mut self, axes: &[TileDecisions], loops: &LoopDecisions) -> Vec<Tile> {
        let tile = |ids: &TileDecisions| Tile {
            registers: self.number(ids.registers) * ids.period,
            period: ids.period,
            ..Tile::single(&ids.axis.0)
        };
        let mut tiles: Vec<_> = axes.iter().map(tile).collect();
        let Capabilities { has_vector_registers, lanes, .. } = self.decisions.capabilities;
        if !has_vector_registers {
            if let Some(tile) = tiles.iter_mut().rfind(|tile| tile.registers % lanes == 0 && tile.period == 1)
            {
                tile.vector = true;
            }
            return tiles;
        }
        // The decision counts registers, and along one axis each of them is a vector.
        if let Some(at) = self.choice(&loops.vector) {
            let mut vectors = 1;
            if let Some(id) = axes[at].registers {
                let fitting = tiles[at].registers.min(tiles[at].axis.extent() / lanes);
                let position = *self.active[id].insert(self.decisions.count_at_most(id, fitting) as u16 - 1);
                vectors = self.decisions.number(id, position);
            }
            (tiles[at].registers, tiles[at].vector) = (vectors * lanes, true);
        }
        tiles
    }

    fn outer_levels(&mut self, tile: &mut Tile, ids: &TileDecisions) {
        tile.invocations = self.number(ids.invocations);
        let tiles = ceil_div(ids.axis.extent(), tile.registers * tile.invocations);
        tile.serial = if tiles > 1 { self.number(ids.serial) } else { 1 };
        if let Some(id) = ids.serial.filter(|_| tiles > 1 && tile.serial >= tiles) {
            // Every count that covers the axis is the same loop, and goes by the largest.
            self.active[id] = Some(self.decisions.last_position(id));
        }
    }

    fn reduction(&mut self, ids: &ReductionDecisions, word: i64, inside: Involved) -> ReductionTiling {
        let axes = self.variant(&ids.unrolls).iter();
        let mut others: Vec<_> =
            axes.map(|(axis, id)| Unrolled { axis: axis.clone(), unroll: self.number(*id) }).collect();
        let dot = self.choice(&ids.dot);
        ReductionTiling {
            dot,
            word: if dot.is_some() { self.decisions.capabilities.dot.terms() } else { word },
            main: others.remove(0),
            others,
            depth: inside.staging.then(|| self.number(ids.depth)),
            split: self.number(ids.split),
        }
    }
}

//! The schedule that a point makes of the decisions, and which of them had an effect.

use super::decisions::{Knob, LoopKnobs, Mergeable, ReductionKnobs, StageKnobs, TileKnobs};
use super::{
    Decisions, Layout, ReductionTiling, Schedule, StageSchedule, Staging, Tile, Tiling, Unrolled, ceil_div,
};
use crate::hardware::{Target, VECTOR};
use crate::space::Point;

impl Decisions {
    pub(super) fn read(&self, point: &Point) -> (Schedule, Vec<Option<u16>>) {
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
        axes.variant(self.flag(axes.merge))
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

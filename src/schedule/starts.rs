//! Sensible schedules of a few kinds, from which the default one is refined.

use super::Decisions;
use super::decisions::StageKnobs;
use crate::hardware::Target;
use crate::space::Point;

/// A longer chain of fused stages is cut, which bounds a kernel's size and its buffers.
const MAX_CHAIN: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Fusion {
    /// Elementwise stages, and reductions into their epilogues.
    Cheap,
    All,
    None,
}

impl Decisions {
    /// Not canonical: axes that a change may wake have sensible values too.
    pub fn starts(&self) -> Vec<Point> {
        let mut starts = match &self.target {
            Target::Cpu(cpu) => self.cpu_starts(cpu),
            _ => self.gpu_starts(),
        };
        starts.dedup();
        starts
    }

    /// A start with its axes as written, and one with them merged. `tile` sets a stage's levels, of the merged axes if
    /// it is told so. `set` has its other knobs, and is told whether it is a root.
    pub(super) fn start(
        &self,
        fusion: Fusion,
        tile: impl Fn(&StageKnobs, bool, &mut Point),
        set: impl Fn(&StageKnobs, bool, &mut Point),
    ) -> [Point; 2] {
        [false, true].map(|merged| {
            self.place(fusion, |knobs, root, point| {
                // An axis that merges with none has the same knobs both ways, so the way in use goes last.
                let merged = merged && knobs.tiles.merge.is_some();
                [!merged, merged].into_iter().for_each(|merged| tile(knobs, merged, point));
                self.choose(point, knobs.tiles.merge, merged.into());
                set(knobs, root, point);
            })
        })
    }

    fn place(&self, fusion: Fusion, set: impl Fn(&StageKnobs, bool, &mut Point)) -> Point {
        let mut point = Point(vec![0; self.axes.len()]);
        // For each stage that is fused: the length of its chain, and whether that reduces.
        let mut chains = vec![(0, false); self.stages.len()];
        for id in &self.order {
            let knobs = &self.stages[id.0];
            let behind = knobs.producers.iter().map(|producer| chains[producer.0]);
            let length = 1 + behind.clone().map(|(length, _)| length).max().unwrap_or(0);
            let reduces = knobs.reduction.is_some()
                || knobs.is_periodic()
                || behind.clone().any(|(_, reduces)| reduces);
            let root = knobs.always_root
                || match fusion {
                    Fusion::Cheap => reduces && !knobs.read_once || length >= MAX_CHAIN,
                    Fusion::All => length >= 2 * MAX_CHAIN,
                    Fusion::None => true,
                };
            if !root {
                chains[id.0] = (length, reduces);
            }
            self.choose(&mut point, knobs.root, root.into());
            set(knobs, root, &mut point);
        }
        point
    }
}

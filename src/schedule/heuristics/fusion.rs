//! Chooses which stages a starting point fuses.

use crate::schedule::decisions::{Decisions, StageDecisions};
use crate::space::Point;

/// A longer chain of fused stages is cut, which bounds a kernel's size and its buffers.
const MAX_CHAIN: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Fusion {
    /// Elementwise stages, and reductions into their epilogues.
    Cheap,
    /// Only what is read once, so that nothing is computed twice.
    Shared,
    All,
    None,
}

impl Decisions {
    /// Two starting points: one with its axes as written, and one with them merged. `tile` sets the tile sizes of a stage,
    /// and is told whether its axes are merged. `set` sets its other decisions, and is told whether it is a root.
    pub(super) fn starting_pair(
        &self,
        fusion: Fusion,
        tile: impl Fn(&StageDecisions, bool, &mut Point),
        set: impl Fn(&StageDecisions, bool, &mut Point),
    ) -> [Point; 2] {
        [false, true].map(|merged| {
            self.place(fusion, |ids, root, point| {
                // An axis that merges with none has the same decisions both ways, so the way in use goes last.
                let merged = merged && ids.tiles.merge.is_some();
                [!merged, merged].into_iter().for_each(|merged| tile(ids, merged, point));
                self.choose(point, ids.tiles.merge, merged.into());
                set(ids, root, point);
            })
        })
    }

    fn place(&self, fusion: Fusion, set: impl Fn(&StageDecisions, bool, &mut Point)) -> Point {
        let mut point = Point(vec![0; self.all.len()]);
        // For each stage that is fused: the length of its chain, and whether that reduces.
        let mut chains = vec![(0, false); self.stages.len()];
        for id in &self.order {
            let ids = &self.stages[id.0];
            let behind = ids.producers.iter().map(|producer| chains[producer.0]);
            let length = 1 + behind.clone().map(|(length, _)| length).max().unwrap_or(0);
            let reduces =
                ids.reduction.is_some() || ids.is_periodic() || behind.clone().any(|(_, reduces)| reduces);
            let root = ids.always_root
                || ids.root.is_some()
                    && match fusion {
                        Fusion::Cheap => reduces && !ids.read_once || length >= MAX_CHAIN,
                        Fusion::Shared => !ids.read_once && !ids.is_summed_once || length >= MAX_CHAIN,
                        Fusion::All => length >= 2 * MAX_CHAIN,
                        Fusion::None => true,
                    };
            if !root {
                chains[id.0] = (length, reduces);
            }
            self.choose(&mut point, ids.root, root.into());
            set(ids, root, &mut point);
        }
        point
    }
}

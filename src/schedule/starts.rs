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
        match &self.target {
            Target::Cpu(cpu) => self.cpu_starts(cpu),
            _ => self.gpu_starts(),
        }
    }

    /// Places each stage, and leaves its other knobs to `set`, which is told whether it is a root.
    pub(super) fn start(&self, fusion: Fusion, set: impl Fn(&StageKnobs, bool, &mut Point)) -> Point {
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
            knobs.root.into_iter().for_each(|axis| point.0[axis] = root.into());
            set(knobs, root, &mut point);
        }
        point
    }
}

//! Sensible schedules of a few kinds, from which the default one is refined.

use super::Decisions;
use super::decisions::{Knob, StageKnobs};
use crate::hardware::VECTOR;
use crate::space::Point;

/// A longer chain of fused stages is cut, which bounds a kernel's size and its buffers.
const MAX_CHAIN: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Fusion {
    /// Elementwise stages, and reductions into their epilogues.
    Cheap,
    All,
    None,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// A register tile an invocation.
    Tiled,
    /// The same, from workgroup memory.
    Staged,
    /// Each invocation walks a whole row.
    Rows,
    /// A workgroup walks a row together, and shares its reductions.
    SharedRows,
    /// Invocations do nothing but share reductions.
    Shared,
    /// Each reduction is spread as widely as it can be, for those too long for anything else.
    Spread { unroll: i64 },
    /// One element an invocation, which fits wherever anything does.
    Scalar,
}

impl Decisions {
    /// Not canonical: axes that a change may wake have sensible values too.
    pub fn starts(&self) -> Vec<Point> {
        let styles = [Style::Tiled, Style::Staged, Style::Rows, Style::SharedRows, Style::Shared];
        let fused =
            [Fusion::Cheap, Fusion::All].into_iter().flat_map(|fusion| styles.map(|style| (fusion, style)));
        let safe = [Style::Spread { unroll: i64::MAX }, Style::Spread { unroll: 1 }, Style::Scalar];
        let safe = safe.map(|style| [(Fusion::Cheap, style), (Fusion::None, style)]);
        fused.chain(safe.concat()).map(|(fusion, style)| self.start(fusion, style)).collect()
    }

    fn start(&self, fusion: Fusion, style: Style) -> Point {
        let mut point = Point(vec![0; self.axes.len()]);
        // For each stage that is fused: the length of its chain, and whether that reduces.
        let mut chains = vec![(0, false); self.stages.len()];
        for id in &self.order {
            let knobs = &self.stages[id.0];
            let behind = knobs.producers.iter().map(|producer| chains[producer.0]);
            let length = 1 + behind.clone().map(|(length, _)| length).max().unwrap_or(0);
            let reduces = knobs.reduction.is_some() || behind.clone().any(|(_, reduces)| reduces);
            let root = knobs.always_root
                || match fusion {
                    Fusion::Cheap => reduces && !knobs.read_once || length >= MAX_CHAIN,
                    Fusion::All => length >= 2 * MAX_CHAIN,
                    Fusion::None => true,
                };
            if !root {
                chains[id.0] = (length, reduces);
            }
            let mut set = |knob: Knob, on: bool| knob.into_iter().for_each(|axis| point.0[axis] = on.into());
            set(knobs.root, root);
            set(knobs.staging, style == Style::Staged && root);
            set(knobs.vector_loads, style != Style::Scalar);
            set(knobs.strided, !self.software);
            self.start_tiles(knobs, style, &mut point);
        }
        point
    }

    fn start_tiles(&self, knobs: &StageKnobs, style: Style, point: &mut Point) {
        let mut invocations = self.max_invocations.min(if self.software { 16 } else { 64 });
        let spread = matches!(style, Style::Spread { .. });
        if spread {
            invocations = self.max_invocations;
        }
        if style == Style::Shared || spread && knobs.reduction.is_some() {
            self.set_at_most(point, knobs.sharers, invocations);
            invocations = 1;
        }
        for tiles in [&knobs.tiles.separate, &knobs.tiles.merged] {
            let mut left = invocations;
            for (from_last, tile) in tiles.iter().rev().enumerate() {
                // Registers, invocations and serial tiles, at most.
                let limits = match (style, from_last) {
                    (Style::Tiled | Style::Staged, 0) if tiles.len() > 1 => (VECTOR, 8, 1),
                    (Style::Tiled | Style::Staged, 0 | 1) => (VECTOR, left, 1),
                    (Style::Rows, 0) => (VECTOR, 1, i64::MAX),
                    (Style::SharedRows, 0) => (VECTOR, left, i64::MAX),
                    _ => (1, left, 1),
                };
                let registers = self.set_at_most(point, tile.registers, limits.0);
                let useful = super::ceil_div(tile.axis.extent(), registers);
                left /= self.set_at_most(point, tile.invocations, limits.1.min(left).min(useful));
                self.set_at_most(point, tile.serial, limits.2);
            }
        }
        if let Some(reduction) = knobs.reduction.as_ref().filter(|_| style != Style::Scalar) {
            let most = if let Style::Spread { unroll } = style { unroll } else { VECTOR };
            for (_, unroll) in reduction.unrolls.separate.iter().take(1).chain(&reduction.unrolls.merged) {
                self.set_at_most(point, *unroll, most);
            }
            self.set_at_most(point, reduction.depth, 4);
            self.set_at_most(point, reduction.split, if spread { i64::MAX } else { 1 });
            reduction.unrolls.merge.into_iter().for_each(|axis| point.0[axis] = spread.into());
        }
    }
}

//! Split-K: one kernel reduces the parts of an axis, and what is left of the stage combines them.

use std::iter::once;
use std::sync::Arc;

use crate::hardware::{Hardware, VECTOR};
use crate::schedule::{
    Formula, Graph, LoopAxis, Reduction, ReductionTiling, Schedule, Stage, StageSchedule, Tile, Tiling,
    Unrolled,
};
use crate::workload::{Expr, Read, Role, TensorId, Var};

/// Afterwards a stage whose `split` is above one holds the parts, along its first axis.
pub fn split_reductions(graph: &Graph, mut schedule: Schedule, hardware: &Hardware) -> (Graph, Schedule) {
    let mut split = Graph { order: Vec::new(), ..graph.clone() };
    for &id in &graph.order {
        let (stage, whole) = (graph.stage(id), &mut schedule[id.0]);
        let count = whole.reduction.as_ref().map_or(1, |tiling| tiling.split);
        if let Some(reduction) = stage.reduction().filter(|_| count > 1) {
            let part = Var { id: u32::MAX, extent: count };
            let parts = Stage {
                name: format!("{}.parts", stage.name).into(),
                shape: once(count).chain(stage.shape.iter().copied()).collect(),
                role: Role::Temporary,
                axes: once(part).chain(stage.axes.iter().copied()).collect(),
                ..stage.clone()
            };
            let tensor = TensorId(split.stages.len());
            let indices = parts.axes.iter().map(|&var| var.into()).collect();
            let term = Expr::Read(Read { tensor, indices, fallback: None });
            let formula = Formula::Reduce(Reduction {
                op: reduction.op,
                over: vec![part],
                term,
                predicate: Vec::new(),
            });
            split.stages[id.0] = Arc::new(Stage { formula, ..stage.clone() });
            split.stages.push(Arc::new(parts));
            split.order.push(tensor);

            let main = Unrolled { axis: LoopAxis(vec![part]), unroll: count.min(2 * VECTOR) };
            let reduction =
                whole.reduction.replace(ReductionTiling { main, others: Vec::new(), depth: None, split: 1 });
            let mut tiling = std::mem::replace(
                &mut whole.tiling,
                whole.root.then(|| Tiling::plain(&stage.axes, false, hardware)),
            );
            if let Some(tiling) = &mut tiling {
                tiling.tiles.insert(0, Tile::single(&[part]));
            }
            schedule.push(StageSchedule { root: true, tiling, reduction, ..StageSchedule::default() });
        }
        split.order.push(id);
    }
    (split, schedule)
}

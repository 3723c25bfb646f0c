//! Split-K: one kernel reduces the parts of an axis, and what is left of the stage combines them.

use std::sync::Arc;

use crate::hardware::VECTOR;
use crate::schedule::{
    Capabilities, Computation, Key, LoopAxis, Pipeline, Reduction, ReductionTiling, Schedule, Stage,
    StageSchedule, Tile, Unrolled, plain_tiling,
};
use crate::workload::{Role, TensorId, Var};

/// Afterwards a stage whose `split` is above one holds the parts, along its first axis. Those of a softmax are tuples along its
/// second axis: the weighted sum, the greatest key and the total weight.
pub fn split_reductions(
    pipeline: &Pipeline,
    mut schedule: Schedule,
    capabilities: &Capabilities,
) -> (Pipeline, Schedule) {
    let mut split = Pipeline { order: Vec::new(), ..pipeline.clone() };
    for &id in &pipeline.order {
        let (stage, whole) = (pipeline.stage(id), &mut schedule[id.0]);
        let count = whole.reduction.as_ref().map_or(1, |tiling| tiling.split);
        if let Some(reduction) = stage.reduction().filter(|_| count > 1) {
            let part = Var { id: u32::MAX, extent: count };
            let member = Var { id: u32::MAX - 1, extent: 3 };
            let outer = if reduction.key.is_some() { &[part, member][..] } else { &[part] };
            let parts = Stage {
                name: format!("{}.parts", stage.name).into(),
                shape: outer.iter().map(|var| var.extent).chain(stage.shape.iter().copied()).collect(),
                role: Role::Temporary,
                axes: [outer, &stage.axes].concat(),
                ..stage.clone()
            };
            let tensor = TensorId(split.stages.len());
            let [term, greatest, total] =
                [0, 1, 2].map(|at: i64| parts.read_at_axes(tensor).at(&[member], &[at.into()]));
            let key = reduction.key.as_ref().map(|key| Key { value: greatest, total: Some(total), ..*key });
            let computation =
                Computation::Reduce(Reduction { key, ..Reduction::new(reduction.op, vec![part], term) });
            split.stages[id.0] = Arc::new(Stage { computation, ..stage.clone() });
            split.stages.push(Arc::new(parts));
            split.order.push(tensor);

            let main = Unrolled { axis: LoopAxis(vec![part]), unroll: count.min(2 * VECTOR) };
            let reduction = whole.reduction.replace(ReductionTiling {
                main,
                others: Vec::new(),
                depth: None,
                split: 1,
                dot: None,
                word: 1,
            });
            let combining =
                whole.root.then(|| plain_tiling(&stage.axes, &pipeline.bounds, false, capabilities));
            let mut tiling = std::mem::replace(&mut whole.tiling, combining);
            if let Some(tiling) = &mut tiling {
                tiling.tiles.insert(0, Tile::single(&[part]));
            }
            schedule.push(StageSchedule { root: true, tiling, reduction, ..StageSchedule::default() });
        }
        split.order.push(id);
    }
    (split, schedule)
}

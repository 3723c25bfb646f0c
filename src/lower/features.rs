//! What a cost model knows of a lowered program.

use super::guess::{guess, on_hardware, on_software};
use super::tally::Tally;
use crate::hardware::Hardware;
use crate::space::Description;

type Feature = fn(&Tally) -> f64;

/// What one invocation does. Each is summed over all invocations of all kernels.
const WORK: [Feature; 18] = [
    |_| 1.0,
    |tally| tally.arithmetic,
    |tally| tally.special,
    |tally| tally.integer,
    |tally| tally.selects,
    |tally| tally.buffer_loads.instructions,
    |tally| tally.buffer_loads.elements,
    |tally| tally.buffer_loads.transactions,
    |tally| tally.buffer_stores.instructions,
    |tally| tally.buffer_stores.transactions,
    |tally| tally.workgroup_loads.elements,
    |tally| tally.workgroup_loads.transactions,
    |tally| tally.workgroup_stores.elements,
    |tally| tally.barriers,
    |tally| tally.shuffles,
    |tally| tally.iterations,
    |tally| tally.far_loads,
    |tally| tally.traffic / tally.invocations,
];

/// The shape of a kernel. Each is taken of the two that are guessed to be slowest.
const SHAPE: [Feature; 13] = [
    on_software,
    on_hardware,
    |tally| tally.workgroups,
    |tally| tally.invocations,
    |tally| tally.workgroup_bytes,
    |tally| tally.live,
    |tally| tally.accumulators,
    |tally| tally.unrolled,
    |tally| tally.code,
    |tally| tally.waits,
    |tally| tally.arithmetic / (1.0 + tally.iterations),
    |tally| tally.arithmetic / (1.0 + tally.buffer_loads.elements + tally.workgroup_loads.elements),
    |tally| tally.buffer_loads.transactions / (1.0 + tally.buffer_loads.instructions),
];

const CPU_WORK: [Feature; 15] = [
    |_| 1.0,
    |tally| tally.core.cycles,
    |tally| tally.core.operations,
    |tally| tally.special,
    |tally| tally.integer,
    |tally| tally.iterations,
    |tally| tally.core.loads,
    |tally| tally.core.masked_loads,
    |tally| tally.core.unaligned,
    |tally| tally.core.stores,
    |tally| tally.core.permutes,
    |tally| tally.core.spills,
    |tally| tally.core.stalls,
    |tally| tally.core.misses[0],
    |tally| tally.core.misses[1],
];

const CPU_SHAPE: [Feature; 10] = [
    |tally| tally.workgroups,
    |tally| tally.workgroup_bytes,
    |tally| tally.core.cycles,
    |tally| tally.core.misses[2] * tally.workgroups,
    |tally| tally.live,
    |tally| tally.accumulators,
    |tally| tally.unrolled,
    |tally| tally.code,
    |tally| tally.core.operations / (1.0 + tally.iterations),
    |tally| tally.core.operations / (1.0 + tally.core.loads),
];

pub fn describe(tallies: &[Tally], hardware: &Hardware) -> Description {
    let (work, shape): (&[Feature], &[Feature]) =
        if hardware.cpu().is_some() { (&CPU_WORK, &CPU_SHAPE) } else { (&WORK, &SHAPE) };
    let mut slowest: Vec<_> = tallies.iter().map(|tally| (guess(tally, hardware), tally)).collect();
    slowest.sort_by(|a, b| b.0.total_cmp(&a.0));
    let total =
        |work: &Feature| tallies.iter().map(|tally| work(tally) * tally.invocations * tally.workgroups).sum();
    let two_slowest = [slowest.first(), slowest.get(1)].into_iter();
    let shapes = two_slowest
        .flat_map(|kernel| shape.iter().map(move |shape| kernel.map_or(0.0, |(_, tally)| shape(tally))));
    let counts = work.iter().map(total).chain(shapes).chain([tallies.len() as f64]);
    Description {
        features: counts.map(|count| libm::log1p(count) as f32).collect(),
        guess: libm::log(slowest.iter().map(|(cycles, _)| cycles).sum()) as f32,
    }
}

//! What a cost model knows of a lowered program.

use super::guess::{guess, on_hardware, on_software};
use super::tally::Tally;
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

pub fn describe(tallies: &[Tally], software: bool) -> Description {
    let mut slowest: Vec<_> = tallies.iter().map(|tally| (guess(tally, software), tally)).collect();
    slowest.sort_by(|a, b| b.0.total_cmp(&a.0));
    let total =
        |work: &Feature| tallies.iter().map(|tally| work(tally) * tally.invocations * tally.workgroups).sum();
    let shapes =
        (0..2).flat_map(|rank| SHAPE.map(|shape| slowest.get(rank).map_or(0.0, |(_, tally)| shape(tally))));
    let counts = WORK.iter().map(total).chain(shapes).chain([tallies.len() as f64]);
    Description {
        features: counts.map(|count| libm::log1p(count) as f32).collect(),
        guess: libm::log(slowest.iter().map(|(cycles, _)| cycles).sum()) as f32,
    }
}

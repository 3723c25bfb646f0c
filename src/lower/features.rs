//! What a cost model knows of a lowered program. Logs hold these counts in order and models know them by name,
//! so a feature is never removed, moved or given another meaning. A new one goes at the end of its list, with a new
//! row of [`VERSIONS`].

use std::iter::repeat;

use super::guess::{guess, on_hardware, on_software};
use super::tally::Tally;
use crate::hardware::Hardware;
use crate::record::{FEATURE_VERSION, Features};
use crate::space::Description;

/// A CPU's and a GPU's have one name where they play one part, so that a model can carry over.
type Feature = (&'static str, fn(&Tally) -> f64);

/// What one invocation does. Each is summed over all invocations of all kernels.
const WORK: [Feature; 18] = [
    ("runs", |_| 1.0),
    ("arithmetic", |tally| tally.arithmetic),
    ("special functions", |tally| tally.special),
    ("integer operations", |tally| tally.integer),
    ("selects", |tally| tally.selects),
    ("loads", |tally| tally.buffer_loads.instructions),
    ("loaded elements", |tally| tally.buffer_loads.elements),
    ("loaded lines", |tally| tally.buffer_loads.transactions),
    ("stores", |tally| tally.buffer_stores.instructions),
    ("stored lines", |tally| tally.buffer_stores.transactions),
    ("workgroup loads", |tally| tally.workgroup_loads.elements),
    ("turns at the banks", |tally| tally.workgroup_loads.transactions),
    ("workgroup stores", |tally| tally.workgroup_stores.elements),
    ("barriers", |tally| tally.barriers),
    ("shuffles", |tally| tally.shuffles),
    ("iterations", |tally| tally.iterations),
    ("far loads", |tally| tally.far_loads),
    ("traffic", |tally| tally.traffic / tally.invocations),
];

/// The shape of a kernel. Each is taken of the two that are guessed to be slowest.
const SHAPE: [Feature; 13] = [
    ("guess for software", on_software),
    ("guess for hardware", on_hardware),
    ("workgroups", |tally| tally.workgroups),
    ("invocations", |tally| tally.invocations),
    ("workgroup bytes", |tally| tally.workgroup_bytes),
    ("live values", |tally| tally.live),
    ("accumulators", |tally| tally.accumulators),
    ("unrolling", |tally| tally.unrolled),
    ("code size", |tally| tally.code),
    ("waits", |tally| tally.waits),
    ("arithmetic an iteration", |tally| tally.arithmetic / (1.0 + tally.iterations)),
    ("arithmetic a load", |tally| {
        tally.arithmetic / (1.0 + tally.buffer_loads.elements + tally.workgroup_loads.elements)
    }),
    ("lines a load", |tally| tally.buffer_loads.transactions / (1.0 + tally.buffer_loads.instructions)),
];

const CPU_WORK: [Feature; 15] = [
    ("runs", |_| 1.0),
    ("cycles", |tally| tally.core.cycles),
    ("arithmetic", |tally| tally.core.operations),
    ("special functions", |tally| tally.special),
    ("integer operations", |tally| tally.integer),
    ("iterations", |tally| tally.iterations),
    ("loads", |tally| tally.core.loads),
    ("masked loads", |tally| tally.core.masked_loads),
    ("unaligned loads", |tally| tally.core.unaligned),
    ("stores", |tally| tally.core.stores),
    ("shuffles", |tally| tally.core.permutes),
    ("spills", |tally| tally.core.spills),
    ("stalls", |tally| tally.core.stalls),
    ("L1 misses", |tally| tally.core.misses[0]),
    ("L2 misses", |tally| tally.core.misses[1]),
];

const CPU_SHAPE: [Feature; 10] = [
    ("workgroups", |tally| tally.workgroups),
    ("workgroup bytes", |tally| tally.workgroup_bytes),
    ("cycles a task", |tally| tally.core.cycles),
    ("L3 misses", |tally| tally.core.misses[2] * tally.workgroups),
    ("live values", |tally| tally.live),
    ("accumulators", |tally| tally.accumulators),
    ("unrolling", |tally| tally.unrolled),
    ("code size", |tally| tally.code),
    ("arithmetic an iteration", |tally| tally.core.operations / (1.0 + tally.iterations)),
    ("arithmetic a load", |tally| tally.core.operations / (1.0 + tally.core.loads)),
];

/// How many features of work and of shape each version has, from the first: for a GPU, and for a CPU.
const VERSIONS: [[(usize, usize); 2]; FEATURE_VERSION as usize] = [[(18, 13), (15, 10)]];

/// Those of work, and those of shape.
type Lists = (&'static [Feature], &'static [Feature]);

fn lists(hardware: &Hardware) -> Lists {
    if hardware.cpu().is_some() { (&CPU_WORK, &CPU_SHAPE) } else { (&WORK, &SHAPE) }
}

/// Counts of lists with these lengths, laid out for longer ones. What was not counted is zero.
fn padded(counts: &[f32], (work, shape): (usize, usize), lists: Lists) -> Option<Vec<f32>> {
    let (mut rest, mut padded) = (counts, Vec::new());
    for (had, has) in [(work, lists.0.len()), (shape, lists.1.len()), (shape, lists.1.len()), (1, 1)] {
        padded.extend(rest.split_off(..had)?.iter().copied().chain(repeat(0.0)).take(has));
    }
    rest.is_empty().then_some(padded)
}

pub fn describe(tallies: &[Tally], hardware: &Hardware) -> Description {
    describe_by(lists(hardware), tallies, hardware)
}

fn describe_by((work, shape): Lists, tallies: &[Tally], hardware: &Hardware) -> Description {
    let mut slowest: Vec<_> = tallies.iter().map(|tally| (guess(tally, hardware), tally)).collect();
    slowest.sort_by(|a, b| b.0.total_cmp(&a.0));
    let total = |(_, work): &Feature| {
        tallies.iter().map(|tally| work(tally) * tally.invocations * tally.workgroups).sum()
    };
    let two_slowest = [slowest.first(), slowest.get(1)].into_iter();
    let shapes = two_slowest
        .flat_map(|kernel| shape.iter().map(move |(_, shape)| kernel.map_or(0.0, |(_, tally)| shape(tally))));
    let counts = work.iter().map(total).chain(shapes).chain([tallies.len() as f64]);
    Description::new(
        counts.map(|count| libm::log1p(count) as f32).collect(),
        libm::log(slowest.iter().map(|(cycles, _)| cycles).sum()) as f32,
    )
}

/// Turns one workload's descriptions into features that compare across workloads and devices.
#[derive(Clone)]
pub struct Yardstick {
    lists: Lists,
    operations: f64,
    /// Of the default schedule.
    usual: Description,
}

impl Yardstick {
    pub fn new(hardware: &Hardware, operations: f64, usual: Description) -> Yardstick {
        Yardstick { lists: lists(hardware), operations: operations.max(1.0), usual }
    }

    /// A log's features as this version has them. `None` if they are of a newer one, or malformed.
    pub fn upgraded(logged: &Features, hardware: &Hardware) -> Option<Features> {
        let lengths =
            VERSIONS.get(logged.version.checked_sub(1)? as usize)?[usize::from(hardware.cpu().is_some())];
        let counts = padded(&logged.counts, lengths, lists(hardware))?;
        Some(Features { version: FEATURE_VERSION, counts, ..*logged })
    }

    pub fn names(&self) -> Vec<String> {
        let [work, shape] = [self.lists.0, self.lists.1].map(|list| list.iter().map(|&(name, _)| name));
        let own = (work.clone().map(|name| format!("{name} an operation")))
            .chain(shape.clone().map(String::from))
            .chain(shape.clone().map(|name| format!("second kernel's {name}")))
            .chain(["kernels", "guess an operation"].map(String::from));
        own.chain(work.chain(shape).chain(["guess"]).map(|name| format!("{name} over default's"))).collect()
    }

    pub fn features(&self, Description { features, guess, .. }: &Description) -> Vec<f32> {
        /// Keeps the logarithm of no work finite.
        const SPECK: f64 = 1e-6;
        let (work, shapes) = features.split_at(self.lists.0.len());
        let rate = |&log: &f32| libm::log(SPECK + libm::expm1(log.into()) / self.operations) as f32;
        let own = (work.iter().map(rate).chain(shapes.iter().copied()))
            .chain([guess - libm::log(self.operations) as f32]);
        let relative = features.iter().zip(&self.usual.features).take(work.len() + self.lists.1.len());
        own.chain(relative.map(|(own, usual)| own - usual)).chain([guess - self.usual.guess]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hardware::{Gpu, Target};

    #[test]
    fn the_last_version_has_every_feature() {
        let lengths = [(WORK.len(), SHAPE.len()), (CPU_WORK.len(), CPU_SHAPE.len())];
        assert_eq!(VERSIONS.last(), Some(&lengths), "raise FEATURE_VERSION, and add its row");
    }

    #[test]
    fn counts_of_shorter_lists_keep_their_names_and_values() {
        let (name, driver, target) = (String::new(), String::new(), Target::WebGpu(Gpu::default()));
        let hardware = Hardware { name, driver, software: false, emulated: false, target };
        let tally =
            |n| Tally { workgroups: n, invocations: 2.0 * n, arithmetic: 3.0 * n, ..Tally::default() };
        let (older, newer): (Lists, Lists) = ((&WORK[..4], &SHAPE[..5]), lists(&hardware));
        let logged = [5.0, 7.0].map(|n| describe_by(older, &[tally(n), tally(2.0)], &hardware));
        let read = logged
            .clone()
            .map(|own| Description::new(padded(&own.features, (4, 5), newer).unwrap(), own.guess));
        let named = |lists, [usual, own]: [Description; 2]| {
            let yardstick = Yardstick { lists, operations: 100.0, usual };
            Vec::from_iter(yardstick.names().into_iter().zip(yardstick.features(&own)))
        };
        assert_eq!(padded(&logged[0].features, (4, 4), newer), None);
        let (before, after) = (named(older, logged), named(newer, read));
        assert!(
            before.len() < after.len() && before.iter().all(|feature| after.contains(feature)),
            "{after:?}"
        );
    }
}

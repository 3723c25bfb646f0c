//! What a cost model knows of a lowered program. Logs hold these counts in order and models know them by name,
//! so a feature is never removed, moved or given another meaning. A new one goes at the end of its list, with a new
//! row of [`VERSIONS`].

use std::iter::repeat;

use super::counts::KernelCounts;
use super::estimate::{estimate, on_software};
use super::gpu::GpuCosts;
use crate::hardware::{Hardware, Multiprocessors};
use crate::record::{FEATURE_VERSION, Features};
use crate::schedule::{Capabilities, MachineModel};
use crate::space::Description;
use crate::statistics::sort_by_float;

/// A name and a count. Features of a CPU and of a GPU that mean alike have one name, so that a model can carry over.
type Feature = (&'static str, fn(&KernelCounts) -> f64);

/// What one invocation does. Each is summed over all invocations of all kernels.
const WORK: [Feature; 18] = [
    ("runs", |_| 1.0),
    ("arithmetic", |counts| counts.arithmetic),
    ("special functions", |counts| counts.special),
    ("integer operations", |counts| counts.integer),
    ("selects", |counts| counts.selects),
    ("loads", |counts| counts.buffer_loads.instructions),
    ("loaded elements", |counts| counts.buffer_loads.elements),
    ("loaded lines", |counts| counts.buffer_loads.transactions),
    ("stores", |counts| counts.buffer_stores.instructions),
    ("stored lines", |counts| counts.buffer_stores.transactions),
    ("workgroup loads", |counts| counts.workgroup_loads.elements),
    ("turns at the banks", |counts| counts.workgroup_loads.transactions),
    ("workgroup stores", |counts| counts.workgroup_stores.elements),
    ("barriers", |counts| counts.barriers),
    ("shuffles", |counts| counts.shuffles),
    ("iterations", |counts| counts.iterations),
    ("far loads", |counts| counts.far_loads),
    ("traffic", |counts| counts.traffic / counts.invocations),
];

/// The shape of a kernel. Each is taken of the two that are estimated to be slowest.
const SHAPE: [Feature; 13] = [
    ("guess for software", on_software),
    ("guess for hardware", |counts| GpuCosts::UNFITTED.estimate(counts, &Multiprocessors::TYPICAL)),
    ("workgroups", |counts| counts.workgroups),
    ("invocations", |counts| counts.invocations),
    ("workgroup bytes", |counts| counts.workgroup_bytes),
    ("live values", |counts| counts.live),
    ("accumulators", |counts| counts.accumulators),
    ("unrolling", |counts| counts.unrolled),
    ("code size", |counts| counts.code),
    ("waits", |counts| counts.waits),
    ("arithmetic an iteration", |counts| counts.arithmetic / (1.0 + counts.iterations)),
    ("arithmetic a load", |counts| {
        counts.arithmetic / (1.0 + counts.buffer_loads.elements + counts.workgroup_loads.elements)
    }),
    ("lines a load", |counts| counts.buffer_loads.transactions / (1.0 + counts.buffer_loads.instructions)),
];

const CPU_WORK: [Feature; 15] = [
    ("runs", |_| 1.0),
    ("cycles", |counts| counts.core.cycles),
    ("arithmetic", |counts| counts.core.operations),
    ("special functions", |counts| counts.special),
    ("integer operations", |counts| counts.integer),
    ("iterations", |counts| counts.iterations),
    ("loads", |counts| counts.core.loads),
    ("masked loads", |counts| counts.core.masked_loads),
    ("unaligned loads", |counts| counts.core.unaligned),
    ("stores", |counts| counts.core.stores),
    ("shuffles", |counts| counts.core.permutes),
    ("spills", |counts| counts.core.spills),
    ("stalls", |counts| counts.core.stalls),
    ("L1 misses", |counts| counts.core.misses[0]),
    ("L2 misses", |counts| counts.core.misses[1]),
];

const CPU_SHAPE: [Feature; 10] = [
    ("workgroups", |counts| counts.workgroups),
    ("workgroup bytes", |counts| counts.workgroup_bytes),
    ("cycles a task", |counts| counts.core.cycles),
    ("L3 misses", |counts| counts.core.misses[2] * counts.workgroups),
    ("live values", |counts| counts.live),
    ("accumulators", |counts| counts.accumulators),
    ("unrolling", |counts| counts.unrolled),
    ("code size", |counts| counts.code),
    ("arithmetic an iteration", |counts| counts.core.operations / (1.0 + counts.iterations)),
    ("arithmetic a load", |counts| counts.core.operations / (1.0 + counts.core.loads)),
];

/// How many features of work and of shape each version has, from the first: for a GPU, and for a CPU.
const VERSIONS: [[(usize, usize); 2]; FEATURE_VERSION as usize] = [[(18, 13), (15, 10)]];

/// The features of work, and those of shape.
type Lists = (&'static [Feature], &'static [Feature]);

/// The lists of a target, and its column of [`VERSIONS`].
fn lists(capabilities: &Capabilities) -> (Lists, usize) {
    match capabilities.machine_model {
        MachineModel::Warps(_) | MachineModel::SoftwareWarps => ((&WORK, &SHAPE), 0),
        MachineModel::Cores(_) => ((&CPU_WORK, &CPU_SHAPE), 1),
    }
}

/// Counts of lists with these lengths, laid out for longer ones. What was not counted is zero.
fn padded(counts: &[f32], (work, shape): (usize, usize), lists: Lists) -> Option<Vec<f32>> {
    let (mut rest, mut padded) = (counts, Vec::new());
    for (had, has) in [(work, lists.0.len()), (shape, lists.1.len()), (shape, lists.1.len()), (1, 1)] {
        padded.extend(rest.split_off(..had)?.iter().copied().chain(repeat(0.0)).take(has));
    }
    rest.is_empty().then_some(padded)
}

pub fn describe(kernels: &[KernelCounts], capabilities: &Capabilities) -> Description {
    describe_by(lists(capabilities).0, kernels, capabilities)
}

fn describe_by((work, shape): Lists, kernels: &[KernelCounts], capabilities: &Capabilities) -> Description {
    let mut slowest: Vec<_> = kernels.iter().map(|counts| (estimate(counts, capabilities), counts)).collect();
    sort_by_float(&mut slowest, |own| -own.0);
    let total = |(_, work): &Feature| {
        kernels.iter().map(|counts| work(counts) * counts.invocations * counts.workgroups).sum()
    };
    let two_slowest = [slowest.first(), slowest.get(1)].into_iter();
    let shapes = two_slowest.flat_map(|kernel| {
        shape.iter().map(move |(_, shape)| kernel.map_or(0.0, |(_, counts)| shape(counts)))
    });
    let counts = work.iter().map(total).chain(shapes).chain([kernels.len() as f64]);
    Description::new(
        counts.map(|count| libm::log1p(count) as f32).collect(),
        libm::log(slowest.iter().map(|(cycles, _)| cycles).sum()) as f32,
    )
}

/// Turns one workload's descriptions into features that compare across workloads and devices.
#[derive(Clone)]
pub struct FeatureNormaliser {
    lists: Lists,
    operations: f64,
    /// The default schedule's.
    default: Description,
}

impl FeatureNormaliser {
    pub fn new(hardware: &Hardware, operations: f64, default: Description) -> FeatureNormaliser {
        FeatureNormaliser {
            lists: lists(&Capabilities::of(hardware)).0,
            operations: operations.max(1.0),
            default,
        }
    }

    /// A log's features as this version has them. `None` if they are of a newer one, or malformed.
    pub fn upgraded(logged: &Features, hardware: &Hardware) -> Option<Features> {
        let (lists, column) = lists(&Capabilities::of(hardware));
        let lengths = VERSIONS.get(logged.version.checked_sub(1)? as usize)?[column];
        let counts = padded(&logged.counts, lengths, lists)?;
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

    pub fn features(&self, Description { features, estimate, .. }: &Description) -> Vec<f32> {
        /// Keeps the logarithm of no work finite.
        const EPSILON: f64 = 1e-6;
        let (work, shapes) = features.split_at(self.lists.0.len());
        let rate = |&log: &f32| libm::log(EPSILON + libm::expm1(log.into()) / self.operations) as f32;
        let own = (work.iter().map(rate).chain(shapes.iter().copied()))
            .chain([estimate - libm::log(self.operations) as f32]);
        let relative = features.iter().zip(&self.default.features).take(work.len() + self.lists.1.len());
        own.chain(relative.map(|(own, default)| own - default))
            .chain([estimate - self.default.estimate])
            .collect()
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
        let capabilities =
            Capabilities::of(&Hardware { name, driver, software: false, emulated: false, target });
        let kernel = |n| KernelCounts {
            workgroups: n,
            invocations: 2.0 * n,
            arithmetic: 3.0 * n,
            ..KernelCounts::default()
        };
        let (older, newer): (Lists, Lists) = ((&WORK[..4], &SHAPE[..5]), lists(&capabilities).0);
        let logged = [5.0, 7.0].map(|n| describe_by(older, &[kernel(n), kernel(2.0)], &capabilities));
        let read = logged
            .clone()
            .map(|own| Description::new(padded(&own.features, (4, 5), newer).unwrap(), own.estimate));
        let named = |lists, [default, own]: [Description; 2]| {
            let normaliser = FeatureNormaliser { lists, operations: 100.0, default };
            Vec::from_iter(normaliser.names().into_iter().zip(normaliser.features(&own)))
        };
        assert_eq!(padded(&logged[0].features, (4, 4), newer), None);
        let (before, after) = (named(older, logged), named(newer, read));
        assert!(
            before.len() < after.len() && before.iter().all(|feature| after.contains(feature)),
            "{after:?}"
        );
    }
}

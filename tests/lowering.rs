//! Random workloads under random schedules, on the real device, against the interpreter.

#[path = "common/random_workload.rs"]
mod random_workload;

use pollster::block_on;
use rand::SeedableRng;
use random_workload::random_workload;
use stormdrop::device::webgpu::Device;
use stormdrop::emit;
use stormdrop::hardware::Hardware;
use stormdrop::lower::KernelSpace;
use stormdrop::record::Verdict;
use stormdrop::space::{Rng, Space};
use stormdrop::tuning::{GpuMeasurer, Measurer};
use stormdrop::workload::{self, EXAMPLES, Workload};

/// Checks the default schedule, then random ones. `pretend` may hide what the device can do.
fn assert_right(
    text: &str,
    workload: &Workload,
    seed: u64,
    schedules: usize,
    pretend: impl Fn(&mut Hardware),
) {
    let mut measurer = GpuMeasurer::new(block_on(Device::open(None)).unwrap(), workload, seed).unwrap();
    let mut hardware = measurer.hardware().clone();
    pretend(&mut hardware);
    let space = KernelSpace::new(workload, &hardware).unwrap_or_else(|unfit| panic!("{unfit}\n{text}"));
    let mut rng = Rng::seed_from_u64(seed);
    let drawn = std::iter::repeat_with(|| space.mutate(&space.sample(&mut rng), &mut rng));
    let valid = drawn.take(10_000).filter(|point| space.describe(point).is_some());
    let points: Vec<_> = std::iter::once(space.default_point()).chain(valid.take(schedules)).collect();
    assert_eq!(points.len(), 1 + schedules);
    for point in points {
        let program = emit::wgsl(&space.lower(&point).unwrap());
        let verdict = block_on(async {
            let mut kernel = measurer.load(&program, None).await?;
            measurer.check(&mut kernel).await
        });
        let (parameters, nests) = (space.parameters(&point), space.explain(&point).unwrap());
        assert_eq!(verdict, Ok(Verdict::Passed), "seed {seed}\n{text}\n{parameters:?}\n{nests}");
    }
}

/// `STORMDROP_SEEDS=100..200` tries others.
fn seeds(usual: std::ops::Range<u64>) -> std::ops::Range<u64> {
    std::env::var("STORMDROP_SEEDS").map_or(usual, |range| {
        let (start, end) = range.split_once("..").unwrap();
        start.parse().unwrap()..end.parse().unwrap()
    })
}

#[test]
fn random_workloads_under_random_schedules() {
    for seed in seeds(0..120) {
        let text = random_workload(seed);
        assert_right(&text, &workload::parse(&text, &[]).unwrap(), seed, 4, |hardware| {
            hardware.software = seed % 2 == 0;
            hardware.f16 &= seed % 3 != 0;
            if seed % 5 == 0 {
                hardware.limits.max_compute_workgroups_per_dimension = 37;
            }
        });
    }
}

#[test]
fn examples_at_awkward_sizes() {
    let shapes = [[3, 8, 13, 24], [16, 7, 12, 37], [1, 20, 9, 64]];
    for (seed, (_, text)) in seeds(0..24).zip(EXAMPLES.iter().cycle()) {
        let names = workload::parse(text, &[]).unwrap().sizes.into_iter().rev().map(|(name, _)| name);
        let sizes: Vec<_> = names.zip(shapes[(seed + seed / 12) as usize % 3].into_iter().rev()).collect();
        let workload = workload::parse(text, &sizes).unwrap();
        assert_right(&format!("{sizes:?}\n{text}"), &workload, seed, 5, |hardware| {
            hardware.software = seed < 12
        });
    }
}

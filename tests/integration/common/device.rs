//! Checks schedules on the real device.

use pollster::block_on;
use stormdrop::device::webgpu::Device;
use stormdrop::kernel_space::KernelSpace;
use stormdrop::measure::{AcceleratorMeasurer, Measurer};
use stormdrop::space::{Point, Space};
use stormdrop::subject::Problem;
use stormdrop::trial::Verdict;
use stormdrop::workload::Workload;

pub fn measurer(workload: &Workload, seed: u64) -> AcceleratorMeasurer {
    AcceleratorMeasurer::new(
        block_on(Device::open(None)).unwrap(),
        &workload.into(),
        seed,
        &Default::default(),
    )
    .unwrap()
}

pub fn assert_passes(measurer: &mut impl Measurer, space: &KernelSpace, point: &Point, context: &str) {
    let program = space.program(point).unwrap();
    let verdict = block_on(async {
        let mut kernel = measurer.load(&program, None).await?;
        measurer.check(&mut kernel).await
    });
    let (parameters, nests) = (space.parameters(point), space.explain(point).unwrap());
    assert_eq!(verdict, Ok(Verdict::Passed), "{context}\n{parameters:?}\n{nests}");
}

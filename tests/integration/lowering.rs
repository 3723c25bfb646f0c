//! The properties of lowering, on native WebGPU.

use pollster::block_on;
use stormdrop::device::Accelerator;
use stormdrop::device::webgpu::Device;
use stormdrop::hardware::{Hardware, Target};
use stormdrop::measure::GpuMeasurer;

use crate::common::hard_values;
use crate::common::properties;
use crate::common::properties::Subject;
use crate::common::sandbox;

/// The seed also hides some of what the device can do.
fn assert_right(subject: &Subject) {
    let (device, seed) = (block_on(Device::open(None)).unwrap(), subject.seed);
    let mut gpu = *device.gpu();
    gpu.f16 &= !seed.is_multiple_of(3);
    gpu.limits.max_storage_buffers_per_shader_stage = 8;
    if seed.is_multiple_of(5) {
        gpu.limits.max_compute_workgroups_per_dimension = 37;
    }
    let hardware = Hardware {
        software: seed.is_multiple_of(2),
        target: Target::WebGpu(gpu),
        ..device.hardware().clone()
    };
    let mut measurer =
        GpuMeasurer::new(device, &(&subject.workload).into(), seed, &Default::default()).unwrap();
    properties::assert_schedules_pass(subject, &mut measurer, &hardware);
}

#[test]
fn random_workloads() {
    properties::random_workloads(&assert_right, 24);
}

#[test]
fn examples_at_awkward_sizes() {
    properties::examples_at_awkward_sizes(&assert_right, 12);
}

#[test]
fn awkward_workloads() {
    properties::awkward_workloads(&assert_right);
}

#[test]
fn convolutions() {
    properties::convolutions(&assert_right, 4);
}

#[test]
fn every_function() {
    properties::every_function(&assert_right);
}

#[test]
fn ranged_sizes() {
    properties::ranged_workloads(&assert_right, 12);
}

#[test]
fn integers() {
    properties::integers(&assert_right, 13);
}

#[test]
fn selections() {
    properties::selections(&assert_right, 16);
}

#[test]
fn hard_values() {
    hard_values::assert_right(&sandbox::Sandbox::new(), "webgpu");
}

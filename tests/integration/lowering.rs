//! The properties of lowering, on native WebGPU.

use pollster::block_on;
use stormdrop::device::Accelerator;
use stormdrop::device::webgpu::Device;
use stormdrop::hardware::{Gpu, Hardware, Target};
use stormdrop::kernel_space::KernelSpace;
use stormdrop::measure::{AcceleratorMeasurer, Measurer};
use stormdrop::space::Space;
use stormdrop::{emit, workload};

use crate::common::device::{assert_passes, measurer};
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
        AcceleratorMeasurer::new(device, &(&subject.workload).into(), seed, &Default::default()).unwrap();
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
    properties::integers(&assert_right, properties::ALL);
}

#[test]
fn selections() {
    properties::selections(&assert_right, properties::ALL);
    properties::split_softmaxes(&assert_right);
}

#[test]
fn hard_values() {
    hard_values::assert_right(&sandbox::Sandbox::new(), "webgpu");
}

#[test]
fn prefetched_tiles_are_right_with_padding_tails_and_narrow_types() {
    let workloads = [
        "input A[19, 150], B[150, 37]: f16\noutput C[i < 19, j < 37] = sum[k < 150](A[i, k] * B[k, j])",
        "input A[9, 200]: u8, B[200, 21]: i8\noutput C[i < 9, j < 21]: i32 = sum[k < 200](A[i, k] * B[k, j])",
        "size K = 1..=150\ninput A[9, K], B[K, 21]\noutput C[i < 9, j < 21] = sum[k < K](A[i, k] * B[k, j])",
        "input A[70, 33], B[5, 70, 3]\n\
         output C[f < 5, x < 33] = sum[k < 70, s < 3]((A[k, x + s - 1] ?? 2) * B[f, k, s])",
    ];
    let schedule = r#"{"stage.A": "workgroup", "stage.B": "workgroup", "prefetch.C": true, "depth.C": 2, "unroll.C.k": 4,
        "split.C": 1, "sharers.C": 1, "merge-reduction.C": false}"#;
    for text in workloads {
        let workload = workload::parse(text, &[]).unwrap();
        let mut measurer = measurer(&workload, 1);
        let space = KernelSpace::new(&workload, measurer.hardware()).unwrap();
        let point = space.nearest(&serde_json::from_str(schedule).unwrap());
        let passes = space.explain(&point).unwrap();
        let [before, after] = ["# after lay out", "# after pipeline"].map(|pass| {
            passes.split(pass).nth(1).unwrap().lines().take_while(|line| !line.starts_with('#')).count()
        });
        assert!(after >= before + 4, "each tile is loaded before its loop and inside it:\n{passes}");
        assert_passes(&mut measurer, &space, &point, text);
    }
}

#[test]
fn a_kernel_that_two_programs_have_is_in_their_source_once() {
    let workload = workload::parse("input X[40]\noutput Y[i < 40] = X[i] + 1", &[]).unwrap();
    let space = KernelSpace::new(&workload, measurer(&workload, 1).hardware()).unwrap();
    let (program, parts) = emit::programs(&[0, 1].map(|_| space.lower(&space.default_point()).unwrap()));
    assert_eq!(program.source.matches("@compute").count(), 1);
    assert_eq!(parts[0].program.launches, parts[1].program.launches);
}

#[test]
fn long_attention_stores_nothing_that_grows_faster_than_its_tokens() {
    for (software, tokens) in [(false, 2048), (true, 2048), (false, 32_768)] {
        let (name, driver, target) = (String::new(), String::new(), Target::WebGpu(Gpu::default()));
        let hardware = Hardware { name, driver, software, emulated: false, target };
        let sizes = [("H".into(), 8.into()), ("T".into(), tokens.into())];
        let workload = workload::parse(include_str!("../../examples/attention.drop"), &sizes).unwrap();
        let space = KernelSpace::new(&workload, &hardware).unwrap();
        let buffers = emit::program(&space.lower(&space.default_point()).unwrap()).buffers;
        let bytes: u64 = buffers.iter().map(|buffer| buffer.bytes).sum();
        assert!(bytes <= 5 * buffers[0].bytes, "{bytes} bytes at {tokens} tokens");
    }
}

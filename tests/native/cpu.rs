//! The properties of lowering on this machine's CPU, and what its space holds.

use std::process::Command;

use serde_json::{Value, json};
use stormdrop::emit::cflags;
use stormdrop::hardware::{Cpu, Hardware, Isa, Target};
use stormdrop::lower::KernelSpace;
use stormdrop::space::Space;
use stormdrop::tuning::Problem;
use stormdrop::workload::{self, EXAMPLES};

use crate::properties::{self, Subject};
use crate::rig::{self, WORKER, output_of};
use crate::sandbox::{Sandbox, text};

/// Some seeds take the narrowest vectors.
fn assert_right(subject: &Subject) {
    let isa = if subject.seed % 5 == 2 && cfg!(target_arch = "x86_64") { "STORMDROP_ISA=sse2" } else { "" };
    rig::assert_right("cpu", &format!("{isa} {WORKER}"), subject);
}

#[test]
fn random_workloads() {
    properties::random_workloads(&assert_right, 20);
}

#[test]
fn examples_at_awkward_sizes() {
    properties::examples_at_awkward_sizes(&assert_right, 12);
}

#[test]
fn awkward_workloads() {
    properties::awkward_workloads(&assert_right);
    properties::every_function(&assert_right);
}

#[test]
#[ignore = "needs clang"]
fn with_clang() {
    let assert_right = |subject: &Subject| rig::assert_right("cpu", &format!("CC=clang {WORKER}"), subject);
    properties::random_workloads(&assert_right, 6);
    properties::every_function(&assert_right);
}

fn hardware(cpu: Cpu) -> Hardware {
    Hardware {
        name: "a CPU".into(),
        driver: "cc".into(),
        software: false,
        emulated: false,
        target: Target::Cpu(cpu),
    }
}

/// Few machines can run it, but any x86 compiler can be asked whether it is sound.
#[cfg(target_arch = "x86_64")]
#[test]
fn avx512_source_compiles() {
    let (cpu, sandbox) =
        (Cpu { isa: Isa::Avx512, fma_latency: 4, cache_line_bytes: 64, ..Cpu::A64FX }, Sandbox::new());
    for (name, workload) in EXAMPLES {
        let space = KernelSpace::new(&workload::parse(workload, &[]).unwrap(), &hardware(cpu)).unwrap();
        sandbox.write("kernel.c", space.program(&space.default_point()).unwrap().source);
        let assembly = output_of(
            Command::new("cc").args(cflags(&cpu)).args(["-S", "-o", "-"]).arg(sandbox.path("kernel.c")),
        );
        assert!(assembly.contains("%zmm"), "{name}");
    }
}

#[test]
fn the_default_matmul_hides_the_latency_of_each_processor() {
    let avx2 = Cpu {
        isa: Isa::Avx2,
        vector_bits: 256,
        fma_latency: 4,
        threads: 8,
        cache_bytes: [32 << 10, 512 << 10, 2 << 20],
        cache_line_bytes: 64,
    };
    let (_, matmul) = EXAMPLES.iter().find(|(name, _)| *name == "matmul").unwrap();
    for cpu in [avx2, Cpu::A64FX] {
        let space = KernelSpace::new(&workload::parse(matmul, &[]).unwrap(), &hardware(cpu)).unwrap();
        let lowered = space.lower(&space.default_point()).unwrap();
        let kernel = lowered.run.last().unwrap();
        let accumulators = kernel.variables.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap() as i64;
        assert!(
            (2 * i64::from(cpu.fma_latency)..cpu.vector_registers()).contains(&accumulators),
            "{accumulators}: {:?}",
            space.parameters(&space.default_point())
        );
        assert!(kernel.workgroups >= cpu.threads.into());
    }
}

#[test]
fn devices_lists_what_there_is_and_says_what_is_missing() {
    let devices = Sandbox::new().json("devices --threads 1");
    let ids: Vec<_> = devices.as_array().unwrap().iter().map(|device| &device["id"]).collect();
    assert_eq!(
        (json!(ids), &devices[0]["hardware"]["threads"]),
        (json!(["cpu", "cuda", "webgpu"]), &Value::from(1))
    );
    assert!(
        devices[1]["hardware"].is_object() || devices[1]["unavailable"].as_str().unwrap().contains("NVIDIA")
    );

    let sandbox = Sandbox::new().with("CC", "no-such-compiler");
    assert!(
        text(&sandbox.succeed("devices").stdout).contains("cpu     unavailable: CC is `no-such-compiler`")
    );
    let output = sandbox.command("tune dense.drop --device cpu").output().unwrap();
    assert!(output.status.code() == Some(1) && text(&output.stderr).contains("no-such-compiler"));
}

#[cfg(target_os = "linux")]
#[test]
fn the_affinity_mask_bounds_the_threads() {
    let launch = format!("taskset -c {} {WORKER}", stormdrop::device::cpu::allowed_cores()[0]);
    let sandbox = Sandbox::new();
    assert_eq!(
        rig::result_of(rig::launching(&sandbox, "devices --json", &launch))[0]["hardware"]["threads"],
        1
    );
    let output = rig::launching(&sandbox, "tune dense.drop --device cpu --threads 2", &launch)
        .wait_with_output()
        .unwrap();
    assert!(text(&output.stderr).contains("2 threads were asked for"));
}

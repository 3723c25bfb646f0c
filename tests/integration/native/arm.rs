//! A64FX and NEON under qemu, with the aarch64 build that `npm test` makes.

use crate::common::properties::{self, Subject};
use crate::common::sandbox::{Sandbox, TUNE, succeeded, text};
use crate::native::exports::CREATING;
use crate::native::rig::{self, assert_all_timed, launching, output_of};

fn worker(processor: &str) -> String {
    let binary = concat!(env!("CARGO_TARGET_TMPDIR"), "/../aarch64-unknown-linux-gnu/debug/stormdrop");
    format!("qemu-aarch64 -cpu {processor} -L /usr/aarch64-linux-gnu '{binary}' worker")
}

/// Seeds take turns on the two processors.
fn assert_right(subject: &Subject) {
    rig::assert_right("cpu", &worker(["a64fx", "cortex-a72"][subject.seed as usize % 2]), subject);
}

#[test]
#[ignore = "needs qemu and an aarch64 build"]
fn random_workloads() {
    properties::random_workloads(&assert_right, 6);
}

#[test]
#[ignore = "needs qemu and an aarch64 build"]
fn examples_at_awkward_sizes() {
    properties::examples_at_awkward_sizes(&assert_right, 12);
    properties::convolutions(&assert_right, 1);
    properties::ranged_workloads(&assert_right, 2);
    properties::integers(&assert_right, properties::ALL);
    // Unlike the Cortex-A72, it has NEON's dot products.
    properties::integers(&|subject| rig::assert_right("cpu", &worker("neoverse-n1"), subject), 4);
    for processor in ["a64fx", "cortex-a72"] {
        properties::every_function(&|subject| rig::assert_right("cpu", &worker(processor), subject));
    }
}

#[test]
#[ignore = "needs qemu and an aarch64 build"]
fn emulated_times_are_marked_wherever_they_appear() {
    let sandbox = Sandbox::new();
    let output =
        succeeded(launching(&sandbox, &format!("{TUNE} --device cpu --trials 4 --json"), &worker("a64fx")));
    let result = serde_json::from_slice(&output.stdout).unwrap();
    assert_all_timed(&result, 4);
    let hardware = &result["hardware"];
    assert_eq!(
        [&hardware["vectorBits"], &hardware["cacheLineBytes"], &hardware["fmaLatency"]],
        [512, 256, 9]
    );
    assert!(hardware["emulated"] == true && hardware["name"] == "Fujitsu A64FX, SVE");
    assert!(sandbox.finished().iter().all(|record| record.hardware.emulated));
    assert!(text(&sandbox.read("export/manifest.json")).contains(r#""emulated": true"#));
    let progress = text(&output.stderr);
    let mut times = progress.lines().filter(|line| line.contains(" µs") || line.contains(" ms")).peekable();
    assert!(times.peek().is_some() && times.all(|line| line.contains("emulated")), "{progress}");
}

#[test]
#[ignore = "needs qemu and an aarch64 build"]
fn an_export_runs_only_where_its_vectors_fit() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", CREATING);
    for (tuned_on, flags, runs) in [
        ("cortex-a72", "-mcpu=neoverse-v1", [("max,sve256=on", 0), ("cortex-a72", 3)]),
        ("a64fx", "-mcpu=a64fx -msve-vector-bits=512", [("a64fx", 0), ("max,sve256=on", 3)]),
    ] {
        succeeded(launching(
            &sandbox,
            "tune dense.drop --device cpu --trials 0 --out export",
            &worker(tuned_on),
        ));
        let sources = ["-O2", "-pthread", "export/kernel.c", "main.c"];
        output_of(sandbox.program("aarch64-linux-gnu-gcc").args(flags.split(' ')).args(sources));
        for (processor, code) in runs {
            let mut emulator = sandbox.program("qemu-aarch64");
            let output =
                emulator.args(["-cpu", processor, "-L", "/usr/aarch64-linux-gnu", "a.out"]).output().unwrap();
            assert_eq!(output.status.code(), Some(code), "{flags} on {processor}");
        }
    }
}

#[test]
#[ignore = "needs qemu and an aarch64 build"]
fn the_manuals_emulated_tuning_runs() {
    crate::native::manual::assert_runs("docs/targets.md");
}

/// The emulator is slow, and this machine's own processor runs all of them.
#[test]
#[ignore = "needs qemu and an aarch64 build"]
fn every_third_of_the_awkward_workloads() {
    properties::awkward_workloads(&|subject| {
        if subject.seed.is_multiple_of(3) {
            assert_right(subject);
        }
    });
}

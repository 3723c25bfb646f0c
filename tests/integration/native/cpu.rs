//! The properties of lowering on this machine's CPU, and how it is described.

use serde_json::{Value, json};

use crate::common::hard_values;
use crate::common::properties::{self, Subject};
use crate::common::sandbox::{Sandbox, text};
use crate::native::rig::{self, WORKER};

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
    properties::convolutions(&assert_right, 5);
    properties::every_function(&assert_right);
}

/// A masked load from a page that is not mapped would take hundreds of cycles.
#[test]
fn a_vector_that_is_wholly_padding_is_not_loaded_from_outside_its_buffer() {
    let sandbox = Sandbox::new();
    let workload = "input X[14, 14, 64]\nweight W[3, 3, 64]\n\
        output Y[y < 14, x < 14, c < 64] = sum[r < 3, s < 3]((X[y + r - 1, x + s - 1, c] ?? 0) * W[r, s, c])";
    sandbox.write("padded.drop", workload);
    sandbox.write(
        "mine.json",
        r#"{"merge.Y": false, "vector.Y": "c", "stage.X": "none", "layout.X": "row-major"}"#,
    );
    sandbox.succeed("tune padded.drop --device cpu --schedule mine.json --out made");
    assert!(!text(&sandbox.read("made/kernel.c")).contains("load_masked"));
}

#[test]
fn ranged_sizes() {
    properties::ranged_workloads(&assert_right, 12);
}

#[test]
fn awkward_types_and_values() {
    properties::integers(&assert_right, properties::ALL);
    properties::packed_convolutions(&assert_right);
    hard_values::assert_right(&Sandbox::new(), "cpu");
}

#[test]
fn selections() {
    properties::selections(&assert_right, properties::ALL);
    properties::split_softmaxes(&assert_right);
}

#[test]
#[ignore = "needs clang"]
fn with_clang() {
    let assert_right = |subject: &Subject| rig::assert_right("cpu", &format!("CC=clang {WORKER}"), subject);
    properties::random_workloads(&assert_right, 6);
    properties::convolutions(&assert_right, 1);
    properties::integers(&assert_right, 3);
    properties::every_function(&assert_right);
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

#[test]
fn the_largest_products_of_bytes_do_not_saturate() {
    let sandbox = Sandbox::new();
    sandbox.save("a", "|u1", "False", "(12, 64)", &[255; 12 * 64]);
    for (range, weight) in [(" in -64..=64", 64i8), (" in -64..=64", -64), (" in -65..=65", 65), ("", -128)] {
        let product = "output C[i < 12, j < 32]: i32 = sum[k < 64](A[i, k] * W[k, j])";
        sandbox.write("bytes.drop", format!("input A[12, 64]: u8\nweight W[64, 32]: i8{range}\n{product}"));
        sandbox.save("w", "|i1", "False", "(64, 32)", &[weight as u8; 64 * 32]);
        sandbox.succeed("tune bytes.drop --device cpu --trials 0 --out export");
        assert!(text(&sandbox.read("export/kernel.c")).contains("= dot_"), "it has no dot product");
        sandbox.succeed("run export --input A=a --input W=w --out results");
        assert_eq!(sandbox.load::<i32>("results/C.npy").1, [64 * 255 * i32::from(weight); 12 * 32]);
    }
}

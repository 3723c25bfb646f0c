//! Each write of an export fails in turn, or the process is killed there.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::common::model::Graph;
use crate::common::sandbox::{Sandbox, text};
use crate::native::rig::output_of;

const NEW: &str = "tune tiny.drop --device cpu --threads 1 --trials 0 --out export";
const MODEL: &str = "tune tiny.onnx --device cpu --threads 1 --trials 0 --out export";
/// Needs no device, so it is over in an instant.
const REPLAY: &str = "tune times.csv --out export";

type Files = BTreeMap<String, Vec<u8>>;

fn furnished() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tiny.drop", "input X[4]\noutput Y[i < 4] = X[i] + 1");
    let graph = Graph::default().input("x", &[3]).weight("w", &[3]).node("y = Mul x w", &[]);
    sandbox.write("tiny.onnx", graph.output("y").file());
    sandbox.write("times.csv", "tile,time\n1,2\n2,1\n");
    sandbox.write("faults.c", include_str!("failing_writes.c"));
    output_of(sandbox.program("cc").args(["-shared", "-fPIC", "faults.c", "-o", "faults.so", "-ldl"]));
    sandbox
}

/// What a reader finds, but for the time that each run measures anew.
fn files(sandbox: &Sandbox) -> Files {
    let read = |name: String| Some((name.clone(), fs::read(sandbox.path("export").join(name)).ok()?));
    let mut files = Files::from_iter(sandbox.list("export").into_iter().filter_map(read));
    for (name, time) in [("manifest.json", "/time"), ("winners.json", "/tuned/time")] {
        if let Some(bytes) = files.get_mut(name) {
            let mut json: Value = serde_json::from_slice(bytes).expect("it is whole");
            json.pointer_mut(time).map(Value::take);
            *bytes = json.to_string().into();
        }
    }
    files
}

/// Faults each call of `command` in turn, over a copy of the directory `old`. Gives what each run left, and
/// last of all what a run without a fault did.
fn sweep(sandbox: &Sandbox, command: &str, variables: &[(&str, &str)], most: usize) -> Vec<Files> {
    let mut left = Vec::new();
    for at in (1..=most).chain([1000]) {
        _ = fs::remove_dir_all(sandbox.path("export"));
        output_of(sandbox.program("cp").args(["-R", "old", "export"]));
        let mut faulty = sandbox.command(command);
        faulty.env("LD_PRELOAD", sandbox.path("faults.so")).env("FAULT_AT", at.to_string());
        let output = faulty.envs(variables.iter().copied()).output().unwrap();
        let (message, found) = (text(&output.stderr), files(sandbox));
        let is_over = !message.contains("a fault was injected");
        assert!(output.status.success() || !is_over, "{message}");
        assert!(
            output.status.code().is_none_or(|code| code == 0 || message.contains("cannot write")),
            "{message}"
        );
        left.push((found, output.status.success()));

        // The next run knows what is its own, and leaves nothing else.
        sandbox.succeed(REPLAY);
        assert_eq!(sandbox.list("export"), [".stormdrop", "manifest.json", "notes.txt"], "after call {at}");
        assert_eq!(sandbox.list("export/.stormdrop"), ["lock", "receipt.json"], "after call {at}");
        if is_over {
            break;
        }
    }
    let new = &left[left.len() - 1].0;
    assert!(left.iter().all(|(found, has_succeeded)| !has_succeeded || found == new));
    left.into_iter().map(|(found, _)| found).collect()
}

/// Makes `export`, with a file of the user's in it, the one that each run replaces.
fn keep_as_old(sandbox: &Sandbox) -> Files {
    sandbox.write("export/notes.txt", "mine");
    let old = files(sandbox);
    fs::rename(sandbox.path("export"), sandbox.path("old")).unwrap();
    old
}

#[track_caller]
fn assert_old_or_new(left: &[Files], old: &Files, names: &[&str]) {
    let new = &left[left.len() - 1];
    assert_eq!(Vec::from_iter(new.keys()), names);
    assert!(&left[0] == old, "the first call left {:?}", left[0].keys());
    for (at, found) in (1..).zip(left) {
        assert!(found == old || found == new, "call {at} left {:?}", found.keys());
    }
}

fn assert_survives(fault: &str) {
    let sandbox = furnished();
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/network-webgpu");
    output_of(sandbox.program("cp").arg("-R").arg(released).arg("export"));
    let old = keep_as_old(&sandbox);
    let left = sweep(&sandbox, NEW, &[("FAULT", fault)], 200);
    assert!(left.len() > 20, "only {} calls were seen", left.len());
    assert_old_or_new(&left, &old, &["kernel.c", "kernel.h", "manifest.json", "notes.txt", "winners.json"]);
}

#[test]
fn a_kill_at_any_write_leaves_one_export_whole() {
    assert_survives("kill");
}

#[test]
fn a_failure_of_any_write_leaves_one_export_whole() {
    assert_survives("once");
}

#[test]
fn a_disk_that_stays_full_leaves_one_export_whole() {
    let sandbox = furnished();
    sandbox.succeed(MODEL);
    let old = keep_as_old(&sandbox);
    assert_old_or_new(
        &sweep(&sandbox, REPLAY, &[("FAULT", "full")], 200),
        &old,
        &["manifest.json", "notes.txt"],
    );
}

#[test]
fn a_fault_in_writing_a_models_weights_leaves_the_old_export() {
    let sandbox = furnished();
    sandbox.succeed(NEW);
    let old = keep_as_old(&sandbox);
    let left = sweep(&sandbox, MODEL, &[("FAULT", "once")], 2);
    assert_old_or_new(
        &left,
        &old,
        &["kernel.c", "kernel.h", "manifest.json", "notes.txt", "weights.bin", "winners.json"],
    );
}

#[test]
fn without_links_a_manifest_is_never_beside_another_exports_files() {
    let sandbox = furnished();
    sandbox.succeed(MODEL);
    let old = keep_as_old(&sandbox);
    let mut left = sweep(&sandbox, REPLAY, &[("FAULT", "kill"), ("NO_LINKS", "1")], 200);
    left.retain(|found| found.contains_key("manifest.json"));
    assert_old_or_new(&left, &old, &["manifest.json", "notes.txt"]);
}

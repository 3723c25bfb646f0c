//! Templates in C, and who may run them.

use serde_json::json;

use crate::rig::{Agent, assert_all_timed};
use crate::sandbox::{Sandbox, text};

const WAVE: &str = "//! size N = 1000
//! tune CHUNK = 10, 64, 125, 500
//! buffer settings = i32(N), f64(0.5)
//! buffer offset = f32(1 / 4)
//! buffer y = f32[N]
//! dispatch N / CHUNK
#include <math.h>
enum { CHUNK = 125 };
struct settings { int count; double gain; };
void wave(struct settings settings, float offset, float y[], int task) {
  if (settings.count != 1000 || settings.gain != 0.5 || offset != 0.25f) __builtin_trap();
  for (int at = task * CHUNK; at < (task + 1) * CHUNK; at++) y[at] += settings.gain * cbrtf(y[at]) + offset;
}
";

#[test]
fn the_example_in_c_matches_its_workload_at_any_size() {
    let sandbox = Sandbox::new();
    sandbox.write("matmul.c", include_str!("../../examples/templates/blocked_matmul.c"));
    let result = sandbox.json("tune matmul.c --size M=13 --size N=41 --size K=70 --trials 6 --out export");
    assert_all_timed(&result, 6);
    assert_eq!(result["best"]["verdict"], "passed");
    let source = text(&sandbox.read("export/kernel.c"));
    assert!(
        source.contains(&format!("#define K 70\n#define ROWS {}\n", result["best"]["parameters"]["ROWS"]))
    );
    assert!(!source.contains("stormdrop"));
}

#[test]
fn values_reach_a_function_and_a_dropped_tail_is_caught() {
    let sandbox = Sandbox::new();
    sandbox.write("wave.c", WAVE);
    let result = sandbox.json("tune wave.c --strategy grid");
    assert_eq!((&result["trials"], &result["failures"]), (&4.into(), &json!({"wrong-result": 1})));
    assert_ne!(result["best"]["parameters"]["CHUNK"], 64);
}

#[test]
fn a_compilers_message_has_the_users_file_and_line() {
    let sandbox = Sandbox::new();
    sandbox.write("wave.c", WAVE.replace("+ offset;", "+ ofset;"));
    sandbox.refuse("tune wave.c", &["wave.c:12:", "ofset"]);
    sandbox.refuse("tune wave.c --device cuda", &["needs the device `cpu`"]);
}

#[test]
fn an_agent_runs_c_only_if_it_was_started_to() {
    let sandbox = Sandbox::new();
    sandbox.write("wave.c", WAVE.replace("y = f32[N]", "y = f32[N](\"y.bin\")").replace(" 64,", ""));
    sandbox.write("y.bin", 1.5f32.to_le_bytes().repeat(1000));
    let [closed, open] = ["--port 0", "--port 0 --allow-source"].map(|flags| Agent::start(&sandbox, flags));
    sandbox.refuse(&format!("tune wave.c --device {}", closed.address), &["--allow-source"]);
    assert_all_timed(&sandbox.json(&format!("tune wave.c --trials 3 --device {}", open.address)), 3);
}

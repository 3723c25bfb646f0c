//! Exports in C, as a user's program and `stormdrop run` call them.

use std::process::Command;

use serde_json::Value;

use crate::rig::{assert_all_timed, output_of};
use crate::sandbox::Sandbox;

/// Its names mean something to C, and its numbers are whole, so that results are exact.
const WORKLOAD: &str = "input int[19, 23]
weight kernel_run[23, 37], kernel_create[37]
output main[i < 19, j < 37] = sum[k < 23](int[i, k] * kernel_run[k, j]) + kernel_create[j]
output total[] = sum[i < 19, j < 37](main[i, j])
";

const PROGRAM: &str = r#"#include "first/kernel.h"
#include "second/kernel.h"

static float room[5][1024] __attribute__((aligned(64)));

static int errors(void *(*create)(const void *const *), void (*run)(void *, const void *const *, void *const *), void (*destroy)(void *)) {
  float *a = room[0] + MISALIGNMENT, *w = room[1] + MISALIGNMENT, *bias = room[2], *y = room[3] + MISALIGNMENT, *total = room[4];
  for (int at = 0; at < 1000; at++) w[at] = at % 5 - 2, bias[at] = at;
  const void *weights[] = {w, bias}, *inputs[] = {a};
  void *outputs[] = {y, total}, *state = create(weights);
  for (int at = 0; at < 1000; at++) w[at] = bias[at] = 99;
  int wrong = 0;
  for (int round = 0; round < 200; round++) {
    for (int at = 0; at < 1000; at++) a[at] = (at + round) % 7, y[at] = -1;
    run(state, inputs, outputs);
    for (int at = 0; at < 19 * 37; at++) {
      float sum = at % 37;
      for (int k = 0; k < 23; k++) sum += a[at / 37 * 23 + k] * ((k * 37 + at % 37) % 5 - 2);
      wrong += y[at] != sum;
      *total -= sum;
    }
    wrong += *total != 0 || y[19 * 37] != -1;
  }
  destroy(state);
  return wrong;
}

int main(void) { return errors(kernel_create, kernel_run, kernel_destroy) || errors(other_create, other_run, other_destroy); }
"#;

/// Leaves a tuned export in `first`, and an untuned one with another prefix in `second`.
pub fn tune_two(sandbox: &Sandbox, device: &str) {
    sandbox.write("names.drop", WORKLOAD);
    assert_all_timed(&sandbox.json(&format!("tune names.drop --device {device} --trials 6 --out first")), 6);
    sandbox.succeed(&format!("tune names.drop --device {device} --trials 0 --out second --prefix other"));
}

pub fn assert_program_is_right(sandbox: &Sandbox, compile: &mut Command) {
    sandbox.write("main.c", PROGRAM);
    output_of(compile.args(["-o", "program"]).current_dir(sandbox.path("")));
    output_of(&mut Command::new(sandbox.path("program")));
}

pub fn assert_run_is_right(sandbox: &Sandbox) {
    for (name, shape, count, value) in
        [("a", "(19, 23)", 437, 2f32), ("w", "(23, 37)", 851, 3.0), ("b", "(37,)", 37, 4.0)]
    {
        sandbox.save(name, "<f4", "False", shape, &value.to_le_bytes().repeat(count));
    }
    for export in ["first", "second"] {
        sandbox.succeed(&format!(
            "run {export} --input int=a --input kernel_run=w --input kernel_create=b --out {export}"
        ));
        assert_eq!(sandbox.load(&format!("{export}/main.npy")), (vec![19, 37], vec![142f32; 703]));
        assert_eq!(sandbox.load(&format!("{export}/total.npy")), (vec![], vec![142f32 * 703.0]));
    }
}

#[test]
fn a_cpu_export_needs_only_its_flags_and_runs_at_any_alignment() {
    let sandbox = Sandbox::new();
    tune_two(&sandbox, "cpu");
    assert_run_is_right(&sandbox);
    let manifest: Value = serde_json::from_slice(&sandbox.read("first/manifest.json")).unwrap();
    let flags = manifest["cflags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap());
    let strictly = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-DMISALIGNMENT=1"];
    assert_program_is_right(
        &sandbox,
        Command::new("cc").args(flags).args(strictly).args(["first/kernel.c", "second/kernel.c", "main.c"]),
    );
}

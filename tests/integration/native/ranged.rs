//! Exports with ranged sizes, as a user's program and `stormdrop run` call them.

use std::process::Command;

use serde_json::{Value, json};

use crate::common::model::Graph;
use crate::common::sandbox::Sandbox;
use crate::native::rig::output_of;

const WORKLOAD: &str = "size T = 2..=40
input X[T, 24]
weight W[24, 20]
output Y[t < T, j < 20] = sum[k < 24](X[t, k] * W[k, j])
";

const PROGRAM: &str = r#"#include "export/kernel.h"

static float x[41 * 24], w[24 * 20], y[41 * 20];

static int errors(void *state, int length) {
  const void *inputs[] = {x};
  void *outputs[] = {y};
  for (int at = 0; at < 41 * 20; at++) y[at] = -1;
  kernel_run(state, inputs, outputs);
  int wrong = 0;
  for (int at = 0; at < 41 * 20; at++) {
    float sum = 0;
    for (int k = 0; k < 24; k++) sum += x[at / 20 * 24 + k] * w[k * 20 + at % 20];
    wrong += y[at] != (at < length * 20 ? sum : -1);
  }
  return wrong;
}

int main(void) {
  for (int at = 0; at < 41 * 24; at++) x[at] = at % 7, w[at % (24 * 20)] = at % 5 - 2;
  const void *weights[] = {w};
  void *state = kernel_create(weights);
  int wrong = errors(state, 0);
  for (int step = 0; step < 39; step++) {
    int64_t length = 2 + step * 17 % 39, outside[] = {1, 41, -3, ((int64_t)1 << 32) + 5};
    wrong += kernel_resize(state, &length) != 0 || kernel_resize(state, &outside[step % 4]) != 1;
    wrong += errors(state, length);
  }
  kernel_destroy(state);
  return wrong != 0;
}
"#;

fn manifest(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&sandbox.read("export/manifest.json")).unwrap()
}

fn save_rows(sandbox: &Sandbox, name: &str, rows: usize, columns: usize) {
    let ones = 1f32.to_le_bytes().repeat(rows * columns);
    sandbox.save(name, "<f4", "False", &format!("({rows}, {columns})"), &ones);
}

#[test]
fn one_export_serves_every_length_and_refuses_the_rest() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.drop", WORKLOAD);
    let result = sandbox.json("tune rows.drop --device cpu --trials 12 --out export");
    let ranges = result["buckets"].as_array().unwrap().iter().map(|bucket| bucket["sizes"]["T"].clone());
    assert_eq!(Value::from_iter(ranges), json!([[2, 3], [4, 15], [16, 40]]));
    assert_eq!(result["best"]["verdict"], "passed");

    let manifest = manifest(&sandbox);
    assert!(manifest["prepare"].as_array().unwrap().len() <= 1, "the buckets share a reordered weight");
    sandbox.write("main.c", PROGRAM);
    let flags = manifest["cflags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap());
    output_of(sandbox.program("cc").args(flags).args(["export/kernel.c", "main.c", "-o", "program"]));
    output_of(&mut Command::new(sandbox.path("program")));

    save_rows(&sandbox, "w", 24, 20);
    save_rows(&sandbox, "x", 13, 24);
    sandbox.succeed("run export --input X=x --input W=w --out results");
    assert_eq!(sandbox.load("results/Y.npy"), (vec![13, 20], vec![24f32; 260]));
    save_rows(&sandbox, "x", 41, 24);
    sandbox.refuse("run export --input X=x --input W=w --out results", &["41", "2..=40"]);
}

#[test]
fn a_models_shape_arithmetic_follows_the_length_and_a_weight_is_stored_once() {
    let ramp = Vec::from_iter((0..16 * 256).map(|at| (at % 256 % 5) as f32));
    let turned = Vec::from_iter((0..16 * 256).map(|at| (at / 16 % 5) as f32));
    let graph = Graph::default()
        .input("x", &[-1, 16])
        .floats("up", &[16, 256], &ramp)
        .floats("down", &[256, 16], &turned)
        .node("wide = MatMul x up", &[])
        .node("narrow = MatMul wide down", &[])
        .integers("first", &[0])
        .integers("two", &[2])
        .integers("rest", &[-1])
        .node("shape = Shape x", &[])
        .node("rows = Gather shape first", &[])
        .node("doubled = Mul rows two", &[])
        .node("target = Concat doubled rest", &[("axis", &[0])])
        .node("y = Reshape narrow target", &[])
        .output("y");
    let sandbox = Sandbox::new();
    sandbox.write("model.onnx", graph.file());
    sandbox.succeed("tune model.onnx --size batch=1..=9 --device cpu --trials 0 --out export");
    assert_eq!(sandbox.read("export/weights.bin").len(), 4 * ramp.len());

    let expected: f32 = (0..256).map(|column| (16 * (column % 5) * (column % 5)) as f32).sum();
    for rows in [1, 5, 9] {
        save_rows(&sandbox, "x", rows, 16);
        sandbox.succeed("run export --input x=x --out results");
        assert_eq!(sandbox.load("results/y.npy"), (vec![2 * rows as u64, 8], vec![expected; 16 * rows]));
    }
}

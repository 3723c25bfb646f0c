//! Exports that keep state, as a user's program and `stormdrop run` call them.

use std::process::Command;

use serde_json::Value;
use stormdrop::graph::{self, Model};

use crate::common::decoder::Decoder;
use crate::common::sandbox::{Sandbox, text};
use crate::native::cuda::{LIBRARIES, SOURCES};
use crate::native::rig::output_of;

/// Its rows are no whole vectors, and depend on the past.
const WORKLOAD: &str = "past P < 50
size T = 1..=9
input X[T, 3]
state seen[t < T, d < 3] = X[t, d] * (P + t + 1)
output sums[t < T, d < 3] = sum[j < P + T if j <= P + t](seen[j, d])
";

const PROGRAM: &str = r#"#include "export/kernel.h"

static float x[27], y[27], total[3];

static int errors(void *state, int past, int64_t count) {
  const void *inputs[] = {x};
  void *outputs[] = {y};
  for (int at = 0; at < 27; at++) x[at] = (at + past) % 5;
  int wrong = kernel_resize(state, &count) || kernel_run(state, inputs, outputs);
  for (int at = 0; at < 3 * count; at++) wrong += y[at] != (total[at % 3] += x[at] * (past + at / 3 + 1));
  return wrong;
}

int main(void) {
  void *state = kernel_create(0);
  int64_t counts[] = {1, 9, 2, 1, 9, 9, 9, 4}, seven = 7, ten = 10;
  int wrong = kernel_run(state, 0, 0) != 1;
  for (int again = 0; again < 2; again++) {
    for (int at = 0, past = 0; at < 8; past += counts[at++]) wrong += errors(state, past, counts[at]);
    wrong += kernel_resize(state, &seven) != -2 || kernel_resize(state, &ten) != 1;
    wrong += errors(state, 44, 6) + (kernel_run(state, 0, 0) != -2);
    kernel_reset(state);
    total[0] = total[1] = total[2] = 0;
  }
  kernel_destroy(state);
  return wrong != 0;
}
"#;

fn sandbox_for(device: &str) -> Sandbox {
    if device == "cuda" { Sandbox::new().with("LD_LIBRARY_PATH", &*LIBRARIES) } else { Sandbox::new() }
}

/// On the shim, a device's memory is the host's.
fn built(sandbox: &Sandbox, main: &str) -> Command {
    let manifest: Value = serde_json::from_slice(&sandbox.read("export/manifest.json")).unwrap();
    if let Some(flags) = manifest["cflags"].as_array() {
        let flags = flags.iter().map(|flag| flag.as_str().unwrap());
        output_of(sandbox.program("cc").args(flags).args(["-Iexport", "export/kernel.c", main, "-lm"]));
    } else {
        let (shim, driver) = (format!("{SOURCES}/shim.h"), format!("{}/libcuda.so", *LIBRARIES));
        let sources =
            ["-Iexport", "-include", &shim, "-x", "c++", "export/kernel.cu", main, "-x", "none", &driver];
        output_of(sandbox.program("g++").args(sources));
    }
    sandbox.program(sandbox.path("a.out").to_str().unwrap())
}

fn assert_appends(device: &str) {
    let sandbox = sandbox_for(device);
    sandbox.write("sums.drop", WORKLOAD);
    let result = sandbox.json(&format!("tune sums.drop --device {device} --trials 8 --out export"));
    assert_eq!(result["best"]["verdict"], "passed");
    sandbox.write("main.c", PROGRAM);
    output_of(&mut built(&sandbox, "main.c"));

    sandbox.save("x", "<f4", "False", "(2, 3)", &1f32.to_le_bytes().repeat(6));
    sandbox.succeed("run export --input X=x --out results");
    assert_eq!(sandbox.load("results/sums.npy"), (vec![2, 3], vec![1f32, 1.0, 1.0, 3.0, 3.0, 3.0]));
}

#[test]
fn runs_append_to_state_until_it_is_full_and_then_lose_nothing() {
    assert_appends("cpu");
}

#[test]
#[ignore = "needs g++ on Linux"]
fn state_on_cuda() {
    assert_appends("cuda");
    assert_decodes("cuda");
}

/// Its 71 tokens take two pieces.
fn assert_decodes(device: &str) {
    let (sandbox, decoder) = (sandbox_for(device), Decoder::stored());
    sandbox.write("model.onnx", std::fs::read(&decoder.model).unwrap());
    let sizes = format!("--context {} --size sequence_length=1..=64", decoder.context);
    let result = sandbox.json(&format!("tune model.onnx {sizes} --device {device} --trials 0 --out export"));
    assert_eq!(result["best"]["verdict"], "passed");
    assert!(result["generation"]["decodingRate"].as_f64().unwrap() > 0.0);

    let last = decoder.runs.len() - 2;
    let tokens = Vec::from_iter(decoder.runs[..=last].iter().flat_map(|piece| piece.tokens.clone()));
    let bytes = Vec::from_iter(tokens.iter().flat_map(|token| token.to_le_bytes()));
    sandbox.save("ids", "<i4", "False", &format!("(1, {})", tokens.len()), &bytes);
    sandbox.succeed("run export --input input_ids=ids --out results");
    let (_, logits) = sandbox.load::<f32>("results/logits.npy");
    decoder.compare(last, &Vec::from_iter(logits.into_iter().map(f64::from))).unwrap();

    let wanted = &decoder.runs[last].logits;
    let likeliest = (0..wanted.len()).max_by(|&a, &b| wanted[a].total_cmp(&wanted[b])).unwrap();
    sandbox.write("generate.c", include_str!("../../../examples/chat/generate.c"));
    sandbox.write("prompt", String::from_iter(tokens.iter().map(|token| format!("{token} "))));
    let mut program = built(&sandbox, "generate.c");
    let program = program.args(["export/weights.bin", &wanted.len().to_string(), "-1"]);
    let output = program.stdin(std::fs::File::open(sandbox.path("prompt")).unwrap()).output().unwrap();
    let generated = text(&output.stdout);
    assert_eq!((generated.lines().next(), generated.lines().count()), (Some(&*likeliest.to_string()), 2));
    assert!(text(&output.stderr).contains("the context is full"));
}

#[test]
fn a_decoder_takes_a_long_prompt_whole_and_the_example_generates_until_the_context_is_full() {
    assert_decodes("cpu");
}

#[test]
fn what_cannot_keep_state_is_refused_with_the_cause() {
    let (sandbox, decoder) = (Sandbox::new(), Decoder::stored());
    sandbox.write("model.onnx", std::fs::read(&decoder.model).unwrap());
    for (arguments, cause) in [
        ("model.onnx", "--context 2048"),
        ("model.onnx --context 73", "72 positions"),
        ("model.onnx --context 1", "from 2"),
        ("model.onnx --context 8 --size batch=2", "`batch` cannot be 2"),
        ("resnet18 --context 8", "no `past_key_values`"),
        ("matmul --context 8", "no .onnx model"),
    ] {
        sandbox.refuse(&format!("tune {arguments} --device cpu"), &[cause]);
    }
    for (from, to, cause) in [
        ("past P < 50", "size P = 1", "a line such as `past"),
        ("past P < 50\nsize T = 1..=9", "size T = 1..=9\npast P < 50", "before any ranged size"),
        ("past P < 50", "past P < 5", "more rows than"),
        ("seen[t < T, d < 3] = X[t, d]", "seen[t < 2 * T, d < 3] = 1", "a number or one size"),
        ("d < 3] = X", "d < 3]: f16 = X", "four bytes"),
        (
            "sums[t < T, d < 3] = sum[j < P + T if j <= P + t]",
            "sums[j < P + T, d < 3] = ",
            "depends on the past",
        ),
    ] {
        sandbox.write("wrong.drop", WORKLOAD.replace(from, to));
        sandbox.refuse("tune wrong.drop --device cpu", &[cause]);
    }
    let mut model = Model { context: Some(8), ..decoder.onnx() };
    model.outputs.pop();
    assert!(graph::import(model, &[]).err().unwrap().contains("`present.1.value`"));
}

//! Whole networks on the CPU.

use std::process::Command;

use serde_json::Value;

use crate::common::classifying::{assert_classifies, assert_tunes, save_classifier};
use crate::common::model::{Graph, classifier};
use crate::common::sandbox::{Sandbox, await_line, text};
use crate::native::rig::{Agent, output_of, result_of};

fn trials_of_tasks(result: &Value) -> Vec<u64> {
    result["tasks"].as_array().unwrap().iter().map(|task| task["trials"].as_u64().unwrap()).collect()
}

#[test]
fn a_model_is_tuned_through_an_agent_and_its_export_checks_its_weights() {
    let sandbox = Sandbox::new();
    let agent = Agent::start(&sandbox, "--port 0");
    assert_tunes(&sandbox, &agent.address);
    sandbox.write("export/weights.bin", &sandbox.read("export/weights.bin")[4..]);
    sandbox.refuse("run export --input image=image.npy --out results", &["weights.bin", "bytes"]);
}

#[test]
fn an_export_takes_only_its_own_weights() {
    let sandbox = Sandbox::new();
    save_classifier(&sandbox);
    sandbox.succeed("tune model.onnx --device cpu --trials 0 --out export");
    assert_classifies(&sandbox, "export");
    let own = sandbox.read("export/weights.bin");
    sandbox.write("own.bin", &own);
    sandbox.write("export/weights.bin", [&own[4..8], &own[..4], &own[8..]].concat());
    let run = "run export --input image=image.npy --out results";
    sandbox.refuse(run, &["weights.bin", "another model's"]);

    let program = r#"#include "export/kernel.c"
        int main(void) { return !kernel_load("own.bin") || kernel_load("export/weights.bin"); }"#;
    sandbox.write("main.c", program);
    let mut manifest: Value = serde_json::from_slice(&sandbox.read("export/manifest.json")).unwrap();
    let flags = manifest["cflags"].as_array().unwrap().iter().map(|flag| flag.as_str().unwrap());
    output_of(sandbox.program("cc").args(flags).args(["-O0", "-Wall", "-Werror", "main.c"]));
    output_of(&mut sandbox.program("./a.out"));

    sandbox.write("export/weights.bin", own);
    manifest.as_object_mut().unwrap().remove("weightsChecksum").unwrap();
    sandbox.write("export/manifest.json", manifest.to_string());
    assert_classifies(&sandbox, "export");
}

#[test]
fn missing_weights_are_refused_unless_random_ones_are_asked_for_and_then_owned_up_to() {
    let sandbox = Sandbox::new();
    let mut graph = Graph::default().input("x", &[3]).weight("w", &[3]).node("y = Mul x w", &[]).output("y");
    let data = graph.externalise("model.data");
    sandbox.write("model.onnx", graph.file());
    let tune = "tune model.onnx --device cpu --trials 0 --out export";
    sandbox.refuse(tune, &["`model.data`", "--random-weights"]);

    for is_random in [true, false] {
        let output = sandbox.succeed(&format!("{tune} --random-weights --json"));
        let [result, manifest] = [output.stdout, sandbox.read("export/manifest.json")]
            .map(|json| serde_json::from_slice::<Value>(&json).unwrap()["randomWeights"] == true);
        let [summary, source, header] =
            [output.stderr, sandbox.read("export/kernel.c"), sandbox.read("export/kernel.h")]
                .map(|bytes| text(&bytes).contains("are random, so the outputs mean nothing"));
        assert_eq!([result, manifest, summary, source, header], [is_random; 5]);
        sandbox.write("model.data", &data);
    }
}

#[test]
fn a_depthwise_layer_that_is_fused_into_the_next_passes_the_final_check() {
    let sandbox = Sandbox::new();
    let block = Graph::default()
        .input("x", &[1, 32, 99, 101])
        .weight("w", &[32, 1, 3, 3])
        .weight("v", &[8, 32, 1, 1]);
    let block = block.node("a = Conv x w", &[("group", &[32]), ("pads", &[1; 4])]).node("b = Relu a", &[]);
    sandbox.write("block.onnx", block.node("y = Conv b v", &[]).output("y").file());
    let result = sandbox.json("tune block.onnx --device cpu --trials 6");
    assert_eq!(trials_of_tasks(&result), [6], "{result}");
}

#[test]
fn winograd_is_tried_only_where_it_is_asked_for() {
    let sandbox = Sandbox::new();
    let graph = Graph::default().input("x", &[1, 32, 14, 14]).weight("w", &[32, 32, 3, 3]);
    sandbox.write("conv.onnx", graph.node("y = Conv x w", &[]).output("y").file());
    sandbox.write(
        "conv.drop",
        "input X[14, 14, 32]\nweight K[3, 3, 32, 32]
        output Y[y < 12, x < 12, f < 32] = sum[r < 3, s < 3, c < 32](X[y + r, x + s, c] * K[r, s, c, f])",
    );
    sandbox.write("log.jsonl", "");
    let rewritten = || sandbox.finished().iter().filter(|record| record.sketch.contains("winograd")).count();
    for target in ["conv.drop", "conv.onnx"] {
        let (tune, before) = (format!("tune {target} --device cpu --log log.jsonl"), rewritten());
        sandbox.succeed(&format!("{tune} --winograd --trials 8"));
        let asked = rewritten();
        assert!(asked > before);
        sandbox.write("prior.jsonl", sandbox.read("log.jsonl"));
        sandbox.succeed(&format!("{tune} --strategy random --trials 10"));
        let result = sandbox.json(&format!("{tune} --prior prior.jsonl --trials 14"));
        assert_eq!((rewritten(), &result["resumed"]), (asked, &10.into()));
        assert!(!result["best"].to_string().contains("winograd"), "{result}");
    }
    for form in ["written", "winograd4"] {
        sandbox.write("mine.json", format!(r#"{{"form": "{form}"}}"#));
        let result = sandbox.json("tune conv.drop --device cpu --schedule mine.json");
        assert_eq!(result["best"]["parameters"]["form"], form);
    }
}

#[test]
fn a_stopped_tuning_gives_a_whole_model_and_resumes() {
    let sandbox = Sandbox::new();
    save_classifier(&sandbox);
    let tune = "tune model.onnx --device cpu --log log.jsonl --out export";
    let mut child = sandbox.spawn(&format!("{tune} --trials 100000 --json"));
    await_line(&mut child, "trial ");
    output_of(Command::new("kill").args(["-INT", &child.id().to_string()]));
    let stopped = result_of(child);
    assert!(stopped["stop"] == "requested" && trials_of_tasks(&stopped).contains(&0), "{stopped}");
    assert_classifies(&sandbox, "export");

    let before = stopped["trials"].as_u64().unwrap();
    let resumed = sandbox.json(&format!("{tune} --trials {}", before + 3));
    assert_eq!((&resumed["resumed"], sandbox.finished().len() as u64), (&before.into(), before + 3));
}

#[test]
fn a_time_limit_that_is_not_reached_changes_no_budget() {
    let sandbox = Sandbox::new();
    let graph = Graph::default().input("x", &[8, 16]).weight("w", &[16, 16]).node("y = MatMul x w", &[]);
    sandbox.write("model.onnx", graph.output("y").file());
    let result = sandbox.json("tune model.onnx --device cpu --explore 2 --exploit 2 --time 1h");
    assert_eq!((&result["trials"], &result["stop"]), (&4.into(), &"trials".into()));
}

#[test]
fn a_link_may_not_lead_external_data_out_of_the_folder() {
    let (sandbox, mut graph) = (Sandbox::new(), classifier());
    sandbox.write("elsewhere.data", graph.externalise("model.data"));
    sandbox.write("tmp/model.onnx", graph.file());
    std::os::unix::fs::symlink("../elsewhere.data", sandbox.path("tmp/model.data")).unwrap();
    sandbox.refuse("tune tmp/model.onnx --device cpu", &["`model.data`", "outside the model's folder"]);
}

#[test]
fn a_models_names_stay_text() {
    let (sandbox, input, output) = (Sandbox::new(), "*/x\"\\\n#error", "../y/*:0");
    let graph = Graph::default().input(input, &[2]).node(&format!("{output} = Neg {input}"), &[]);
    sandbox.write("names.onnx", graph.output(output).file());
    sandbox.succeed("tune names.onnx --device cpu --trials 0 --out export");
    sandbox.save("x.npy", "<f4", "False", "(2,)", [1f32, -2.0].map(f32::to_le_bytes).as_flattened());
    sandbox.succeed(&format!("run export --input {input}=x.npy --out results"));
    assert_eq!(sandbox.load("results/.._y___0.npy"), (vec![2], vec![-1f32, 2.0]));
    output_of(Command::new("cc").args(["-fsyntax-only", "export/kernel.h"]).current_dir(sandbox.path("")));
}

#[test]
fn the_experiment_takes_prefixes_of_one_storm_and_resumes() {
    let sandbox = Sandbox::new();
    save_classifier(&sandbox);
    let experiment =
        "experiment model.onnx --device simulated --baseline 150 --explore 1,10 --exploit 5 --out out";
    let result = sandbox.json(experiment);
    let entrants = result["models"][0]["entrants"].as_array().unwrap();
    let figures = |name: &str| Vec::from_iter(entrants.iter().map(|entrant| entrant[name].as_f64().unwrap()));
    let (trials, seconds) = (figures("trials"), figures("searchSeconds"));
    assert!(trials[0] == 150.0 && (8.0..=42.0).contains(&trials[1]) && (71.0..=105.0).contains(&trials[2]));
    assert!(seconds[1] < seconds[2] && seconds[2] < seconds[0], "{seconds:?}");
    assert!(text(&sandbox.read("out/table.md")).contains("simulated"));
    assert!(text(&sandbox.read("out/plot.svg")).starts_with("<svg"));

    let storm = sandbox.read("out/model-seed1-storm.jsonl");
    assert_eq!(sandbox.json(experiment)["models"][0]["entrants"][0]["searchSeconds"], seconds[0]);
    assert_eq!(sandbox.read("out/model-seed1-storm.jsonl"), storm);
}

//! Whole networks on the CPU.

use std::process::Command;

use serde_json::Value;

use crate::classifying::{assert_classifies, assert_tunes, save_classifier};
use crate::model::{Graph, classifier};
use crate::rig::{Agent, output_of, result_of};
use crate::sandbox::{Sandbox, await_line, text};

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

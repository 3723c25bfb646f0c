//! The manual's commands and files, run as they are written but for smaller budgets and models.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use stormdrop::graph::zoo;

use crate::common::decoder::Decoder;
use crate::common::model::Graph;
use crate::common::sandbox::Sandbox;
use crate::native::rig::{Agent, output_of};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// These install or build things, or need what those download: `npm test` itself and the tests of the packages cover ours.
const SETTING_UP: [&str; 11] = [
    "npm ",
    "npx ",
    "cargo ",
    "CARGO_",
    "rustup ",
    "sudo apt ",
    "micromamba ",
    "export ",
    "pip ",
    "python -m ",
    "node tokens.js",
];
/// Each drops its own arguments, and runs the worker here.
const STAND_INS: &str = "#!/bin/sh\nwhile [ \"$1\" != stormdrop ]; do shift; done\nexec \"$@\"\n";

#[test]
#[ignore = "needs a WebGPU adapter"]
fn every_page_runs() {
    let pages = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
    let pages = pages.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    // The benchmarks take hours, and the targets' page is among the tests that need an emulator.
    let is_run =
        |page: &String| page.ends_with(".md") && !page.contains("benchmarks") && !page.contains("targets");
    let commands: usize =
        pages.filter(is_run).chain(["README.md".into()]).map(|page| assert_runs(&page)).sum();
    assert!(commands >= 25, "only {commands} commands were found");
}

/// Gives the number of commands that it ran.
pub fn assert_runs(page: &str) -> usize {
    let (sandbox, mut commands) = (furnished(), 0);
    let agent = Agent::start(&sandbox, "--port 0");
    let mut run = |line: &str| {
        commands += 1;
        match line.split(" #").next().unwrap().trim() {
            "stormdrop agent" => assert!(agent.address.starts_with("ws://127.0.0.1:")),
            line => _ = output_of(sandbox.program("sh").args(["-c", &shortened(line, &agent.address)])),
        }
    };
    for block in fs::read_to_string(Path::new(ROOT).join(page)).unwrap().split("```").skip(1).step_by(2) {
        let (heading, body) = block.split_once('\n').unwrap();
        match heading.split(' ').collect::<Vec<_>>()[..] {
            ["sh"] => {
                let lines = body.replace("\\\n", "");
                let is_ours =
                    |line: &&str| !line.is_empty() && !SETTING_UP.iter().any(|start| line.starts_with(start));
                lines.lines().map(str::trim).filter(is_ours).for_each(&mut run);
            }
            ["drop"] => {
                sandbox.write("example.drop", body);
                run("stormdrop tune example.drop --device cpu");
            }
            [language, file] => {
                sandbox.write(file, body);
                if language == "csv" {
                    run(&format!("stormdrop tune {file}"));
                }
            }
            _ => {}
        }
    }
    commands
}

/// Clap refuses a repeated option, so a budget that the line gives is replaced.
fn shortened(line: &str, address: &str) -> String {
    let mut words = Vec::from_iter(line.split_whitespace().map(|word| match word {
        "cuda" => "cpu".into(),
        "ADDRESS1" | "ADDRESS2" => format!("'{address}'"),
        "2048" => Decoder::stored().context.to_string(),
        "conv3x3" => "dense.drop".into(),
        _ if zoo::names().any(|name| name == word) => format!("{word}.onnx"),
        _ => word.replace(":1000", ":3").replace("target/aarch64-unknown-linux-gnu/release", "arm"),
    }));
    let budget = match words[1].as_str() {
        "tune" if line.contains("--schedule") && !line.contains("--trials") => "",
        "tune" => "--trials 3",
        "check" => "--time 1s",
        "compare" => "--trials 3 --seeds 2",
        "experiment" => "--explore 1,2 --exploit 1 --baseline 3",
        "study" => "--trials 2 --seeds 1 --folds 1 --model depth-trees",
        _ if words[2..].starts_with(&["collect".into()]) => "--trials 4",
        _ => "",
    };
    for option in budget.split(' ').step_by(2) {
        words.iter().position(|word| word == option).map(|at| words.drain(at..at + 2));
    }
    format!("{} {budget}", words.join(" "))
}

/// With the programs and the user's files that the manual mentions.
fn furnished() -> Sandbox {
    let sandbox = Sandbox::new();
    let arm = concat!(env!("CARGO_TARGET_TMPDIR"), "/../aarch64-unknown-linux-gnu/debug");
    fs::create_dir(sandbox.path("bin")).unwrap();
    symlink(env!("CARGO_BIN_EXE_stormdrop"), sandbox.path("bin/stormdrop")).unwrap();
    symlink(Path::new(ROOT).join("examples"), sandbox.path("examples")).unwrap();
    symlink(arm, sandbox.path("arm")).unwrap();
    for name in ["bin/ssh", "bin/srun"] {
        sandbox.write(name, STAND_INS);
        fs::set_permissions(sandbox.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    let model = |batch| {
        let graph = Graph::default().input("image", &[batch, 3, 8, 8]).weight("filters", &[4, 3, 3, 3]);
        graph.node("y = Conv image filters", &[]).output("y").file()
    };
    sandbox.write("model.onnx", model(-1));
    fs::create_dir_all(sandbox.path("public/model")).unwrap();
    for name in ["decoder.onnx", "public/model/model.onnx"] {
        sandbox.write(name, fs::read(Decoder::stored().model).unwrap());
    }
    sandbox.write("generate.c", include_str!("../../../examples/chat/generate.c"));
    zoo::names().for_each(|name| sandbox.write(&format!("{name}.onnx"), model(1)));
    for (name, shape, count) in
        [("photo", "(1, 3, 8, 8)", 192), ("a", "(256, 512)", 1 << 17), ("b", "(512, 512)", 1 << 18)]
    {
        sandbox.save(&format!("{name}.npy"), "<f4", "False", shape, &1f32.to_le_bytes().repeat(count));
    }
    for (name, device) in [("recorded.csv", "swiftshader"), ("other.csv", "lavapipe")] {
        let table = fs::read_to_string(format!("{ROOT}/examples/lesson/{device}.csv")).unwrap();
        sandbox.write(name, table.split_inclusive('\n').take(200).collect::<String>());
    }
    let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    sandbox.with("PATH", path)
}

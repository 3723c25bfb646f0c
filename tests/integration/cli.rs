//! The command line, as a user runs it.

use std::process::Command;

use half::f16;
use serde_json::Value;
use stormdrop::workload::{self, Array, DType, Interpreter};

use crate::common::classifying;
use crate::common::sandbox::{DENSE, Sandbox, TUNE, succeeded, text};

#[test]
fn a_tuned_export_runs_and_agrees_with_the_interpreter() {
    let sandbox = Sandbox::new();
    let result = sandbox.json(&format!("{TUNE} --size M=7 --trials 12 --seed 3"));
    assert_eq!((&result["trials"], &result["stop"]), (&12.into(), &"trials".into()));
    assert!(result["best"]["seconds"].as_f64().unwrap() > 0.0);
    assert_eq!(sandbox.finished().len(), 12);
    let manifest: Value = serde_json::from_slice(&sandbox.read("export/manifest.json")).unwrap();
    assert_eq!(manifest["schedule"], result["best"]["parameters"]);
    assert!(text(&sandbox.read("export/kernel.js")).contains("export async function create"));

    // Small whole numbers, whose sums are exact in any order.
    let inputs =
        [("A", "(7, 12)", 84), ("W", "(12, 10)", 120), ("bias", "(10,)", 10)].map(|(name, shape, count)| {
            let array = Array::from_values(DType::F32, (0..count).map(|at| f64::from(at * at % 11 - 4)));
            sandbox.save(&format!("{name}.npy"), "<f4", "False", shape, &array.to_bytes());
            array
        });
    sandbox.succeed("run export --input W=W.npy --input A=A.npy --input bias=bias.npy --out results");
    let (shape, values) = sandbox.load("results/Y.npy");
    let workload = workload::parse(DENSE, &[("M".into(), 7.into())]).unwrap();
    assert_eq!(
        (shape, vec![Array::F32(values)]),
        (vec![7, 10], Interpreter::new(&workload, &inputs).outputs())
    );
}

#[test]
fn integers_compare_exactly_however_far_apart() {
    let sandbox = Sandbox::new();
    let compared =
        "output Y[i < 5] = (a[i] < b[i]) + 2 * (a[i] >= b[i]) + 4 * (a[i] == b[i]) + 8 * (a[i] > i)";
    sandbox.write("compare.drop", format!("input a[5]: i32, b[5]: i32\n{compared}"));
    sandbox.succeed("tune compare.drop --trials 0 --out export");
    let far = 2_000_000_000;
    for (name, values) in
        [("a", [-far, far, i32::MIN, i32::MAX, i32::MAX]), ("b", [far, -far, 0, -1, i32::MAX])]
    {
        sandbox.save(&format!("{name}.npy"), "<i4", "False", "(5,)", &values.map(i32::to_le_bytes).concat());
    }
    sandbox.succeed("run export --input a=a.npy --input b=b.npy --out results");
    assert_eq!(sandbox.load::<f32>("results/Y.npy").1, [1.0, 10.0, 1.0, 10.0, 14.0]);
}

#[test]
fn no_trials_exports_the_default_schedule_of_a_built_in() {
    let sandbox = Sandbox::new();
    let matmul = "tune matmul --size M=8 --size N=8 --size K=8";
    let untuned = sandbox.json(&format!("{matmul} --trials 0"));
    assert_eq!(untuned["trials"], 0);
    assert!(text(&sandbox.read("stormdrop-out/matmul/kernel.wgsl")).contains("@compute"));

    let output = sandbox.succeed(&format!("{matmul} --trials 1 --log log.jsonl"));
    assert_eq!(serde_json::json!(sandbox.finished()[0].parameters), untuned["best"]["parameters"]);
    assert!(text(&output.stdout).contains("stormdrop-out"));
    let progress = text(&output.stderr);
    assert!(progress.contains("trial 1/1") && !progress.contains('\x1b'), "{progress}");
    assert_eq!(progress.contains("software adapter"), untuned["hardware"]["software"] == true);
}

#[test]
fn a_log_resumes_even_with_a_torn_last_line() {
    let sandbox = Sandbox::new();
    sandbox.json(&format!("{TUNE} --trials 4"));
    let earlier = sandbox.finished();
    let log = sandbox.read("log.jsonl");
    sandbox.write("log.jsonl", [&log[..], &log[..90]].concat());

    let result = sandbox.json(&format!("{TUNE} --trials 7"));
    assert_eq!((&result["trials"], &result["resumed"]), (&7.into(), &4.into()));
    let all = sandbox.finished();
    assert_eq!((all.len(), &all[..4]), (7, &earlier[..]));
}

#[test]
fn a_log_whose_line_ends_were_changed_is_not_cut_off_as_torn() {
    let sandbox = Sandbox::new();
    sandbox.json(&format!("{TUNE} --trials 1"));
    let one_line = text(&sandbox.read("log.jsonl")).replace('\n', "\r");
    sandbox.write("log.jsonl", &one_line);
    sandbox.refuse(TUNE, &["log.jsonl", "line 1"]);
    assert_eq!(sandbox.read("log.jsonl"), one_line.as_bytes());
}

#[test]
fn a_prior_is_read_but_neither_resumed_nor_changed() {
    let sandbox = Sandbox::new();
    sandbox.json(&format!("{TUNE} --trials 4"));
    let log = sandbox.read("log.jsonl");
    let result = sandbox.json("tune dense.drop --size M=12 --trials 3 --prior log.jsonl");
    assert_eq!((&result["trials"], &result["resumed"]), (&3.into(), &0.into()));
    assert_eq!(sandbox.read("log.jsonl"), log);
}

#[test]
fn a_killed_tuning_loses_at_most_the_trial_in_flight() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.in_mid_run();
    child.kill().unwrap();
    child.wait().unwrap();
    let earlier = sandbox.finished();
    assert!(earlier.len() >= 5);

    let trials = earlier.len() + 3;
    let result = sandbox.json(&format!("{TUNE} --trials {trials}"));
    assert_eq!(result["trials"], trials);
    assert!(result["resumed"].as_u64().unwrap() >= earlier.len() as u64);
    assert!(result["failures"]["crash"].as_u64().unwrap_or(0) <= 1);
    assert!(sandbox.finished().starts_with(&earlier));
}

#[cfg(unix)]
#[test]
fn a_signal_stops_the_search_and_exports_the_best_so_far() {
    for signal in ["INT", "TERM"] {
        let sandbox = Sandbox::new();
        let child = sandbox.in_mid_run();
        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let result: Value = serde_json::from_slice(&succeeded(child).stdout).unwrap();
        assert_eq!(result["stop"], "requested");
        assert_eq!(result["trials"], sandbox.finished().len());
        assert!(text(&sandbox.read("export/kernel.wgsl")).contains("@compute"));
    }
}

#[test]
fn a_time_limit_ends_the_search() {
    assert_eq!(Sandbox::new().json(&format!("{TUNE} --trials 100000 --time 0.2s"))["stop"], "time");
}

#[test]
fn closed_outputs_do_not_stop_a_tuning() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.spawn(&format!("{TUNE} --trials 2 --json"));
    drop((child.stdout.take(), child.stderr.take()));
    succeeded(child);
    assert!(text(&sandbox.read("export/kernel.wgsl")).contains("@compute"));
}

#[test]
fn a_workload_may_be_saved_by_any_editor() {
    let sandbox = Sandbox::new();
    let plain = sandbox.json("tune dense.drop --trials 0");
    let windows = format!("\u{feff}# größe × 速い\n{DENSE}").replace('\n', "\r\n").replace(' ', "\t");
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for contents in [windows.into_bytes(), utf16, [b"# gr\xf6\xdfe\n", DENSE.as_bytes()].concat()] {
        sandbox.write("saved.drop", contents);
        assert_eq!(sandbox.json("tune saved.drop --trials 0")["workload"], plain["workload"]);
    }
}

#[test]
fn a_bad_workload_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    let nested = format!("{}X[i]{}", "(".repeat(10_000), ")".repeat(10_000));
    for (body, causes) in [
        ("X[i] + * 2", &["bad.drop:2:26", "`*`"][..]),
        ("Z[i]", &["bad.drop:2:19", "`Z`"]),
        ("X[i + 1]", &["`X`", "dimension", "8"]),
        (&nested, &["nest"]),
    ] {
        sandbox.write("bad.drop", format!("input X[8]\noutput Y[i < 8] = {body}\n"));
        sandbox.refuse("tune bad.drop --json", causes);
    }
    sandbox.write("binary.drop", [0x89, 0xff, 0, 7]);
    sandbox.refuse("tune binary.drop", &["binary.drop", "a binary file"]);
    sandbox.refuse("tune dense.drop --size M=0", &["`M`", "zero"]);
    sandbox.refuse("tune dense.drop --size Q=4", &["`Q`"]);
    sandbox.refuse("tune dense.drop --size M=170000000", &["`A`", "8160000000 bytes", "limit"]);
}

#[test]
fn bad_usage_is_refused_before_any_trial() {
    let sandbox = Sandbox::new();
    for (arguments, causes) in [
        ("tune matmull", &["`matmull`", "matmul, gemv"][..]),
        ("tune absent.drop", &["cannot read absent.drop"]),
        ("tune absent.onnx", &["cannot import absent.onnx"]),
        ("tune squeezenet1_1 --record trials.csv", &["a network", "--log"]),
        ("experiment matmul", &["neither a built-in network"]),
        ("tune saxpy.wgsl", &["cannot read saxpy.wgsl"]),
        ("tune cache.json.gz", &["cannot read cache.json.gz"]),
        ("tune dense.drop --device http://127.0.0.1:1/cpu", &["ws://HOST:PORT/DEVICE"]),
        ("tune dense.drop --device abacus", &["`abacus`", "webgpu"]),
        ("tune dense.drop --device wasm", &["JS API"]),
        ("tune dense.drop --size M", &["NAME=N"]),
        ("tune dense.drop --size M=1.5", &["`1.5`"]),
        ("tune dense.drop --strategy luck", &["`luck`", "dpansor"]),
        ("tune dense.drop --strategy ansor --exploit 5", &["exploit", "takes no exploit"]),
        ("tune dense.drop --strategy stormdrop --explore 5", &["dpansor's", "stormdrop takes neither"]),
        ("tune dense.drop --strategy grid", &["too many for grid"]),
        ("tune dense.drop --record trials.txt", &[".csv"]),
        ("tune dense.drop --time soon", &["`soon`"]),
        ("tune dense.drop --prior absent.jsonl", &["cannot read absent.jsonl"]),
        ("tune dense.drop --log dense.drop", &["log dense.drop", "line 1"]),
        ("tune dense.drop --out dense.drop/export --log log.jsonl", &["cannot write", "dense.drop/export"]),
        ("run absent --out results", &["manifest.json"]),
    ] {
        sandbox.refuse(arguments, causes);
    }
    assert_eq!(sandbox.read("dense.drop"), DENSE.as_bytes());
    assert!(!sandbox.path("log.jsonl").exists());
}

#[test]
fn having_no_adapter_is_explained_and_is_not_the_users_fault() {
    let output = Sandbox::new().command(TUNE).env("WGPU_BACKEND", "webgpu").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stderr).contains("no WebGPU adapter"));
}

/// An export that gathers rows of a 2 × 3 table, and good files for its two inputs.
fn gather() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "gather.drop",
        "input table[2, 3], rows[3]: i32
        output Y[i < 3, j < 3]: f16 = table[rows[i], j] ?? -1
        output total[]: i32 = sum[i < 2, j < 3](table[i, j])",
    );
    sandbox.succeed("tune gather.drop --trials 0 --out export");
    sandbox.save("table.npy", "<f4", "False", "(2, 3)", &Array::F32(vec![1., 2., 3., 4., 5., 6.]).to_bytes());
    sandbox.save("rows.npy", "<i4", "False", "(3,)", &Array::I32(vec![1, 0, 7]).to_bytes());
    sandbox
}

const RUN: &str = "run export --out results --input table=table.npy --input rows=rows.npy";

#[test]
fn arrays_are_read_however_numpy_saved_them() {
    let sandbox = gather();
    let assert_right = || {
        sandbox.succeed(RUN);
        let expected = [4., 5., 6., 1., 2., 3., -1., -1., -1.].map(f16::from_f32);
        assert_eq!(sandbox.load("results/Y.npy"), (vec![3, 3], expected.to_vec()));
        assert_eq!(sandbox.load("results/total.npy"), (vec![], vec![21i32]));
    };
    assert_right();
    let by_columns = [1., 4., 2., 5., 3., 6.].map(f64::to_be_bytes);
    sandbox.save("table.npy", ">f8", "True", "(2, 3)", by_columns.as_flattened());
    sandbox.save("rows.npy", "<i8", "False", "(3,)", [1, 0, 7].map(i64::to_le_bytes).as_flattened());
    assert_right();
}

#[test]
fn a_bad_array_is_refused_by_the_tensors_name() {
    let sandbox = gather();
    sandbox.refuse("run export --out results --input table=table.npy", &["`rows`", "missing"]);
    sandbox.refuse(&format!("{RUN} --input Y=rows.npy"), &["`Y`", "table, rows"]);
    sandbox.refuse(&format!("{RUN} --input rows=rows.npy"), &["`rows`", "more than once"]);
    sandbox.refuse(&RUN.replace("rows.npy", "absent.npy"), &["`rows`", "absent.npy"]);
    sandbox.refuse(&RUN.replace("rows.npy", "dense.drop"), &["`rows`", "not a .npy file"]);
    for (descr, shape, data, cause) in [
        ("<i4", "(1, 3)", &[0; 12][..], "[1, 3], but the tensor's is [3]"),
        ("<f4", "(3,)", &[0; 12], "astype(\"int32\")"),
        ("|O", "(3,)", &[0; 24], "dtype"),
        ("<i8", "(3,)", &[1; 24], "does not fit the type i32"),
        ("<i4", "(3,)", &[0; 11], "cut short"),
    ] {
        sandbox.save("rows.npy", descr, "False", shape, data);
        sandbox.refuse(RUN, &["`rows`", cause]);
    }
}

#[test]
fn run_executes_the_exports_own_shader() {
    let sandbox = gather();
    sandbox.write("export/kernel.wgsl", text(&sandbox.read("export/kernel.wgsl")) + "\nconst edited = typo;");
    sandbox.refuse(RUN, &["kernel.wgsl", "typo"]);
}

#[test]
fn a_comparison_on_a_device_times_the_winners_afresh_and_resumes() {
    let sandbox = Sandbox::new();
    let compare = || sandbox.json("compare dense.drop --strategy random:2,genetic:3 --seeds 2 --out out");
    let result = compare();
    let run = &result["strategies"][1]["runs"][1];
    assert!(
        result["relativeTo"] == "default"
            && run["speed"].as_f64() > Some(0.0)
            && run["tuningSeconds"].is_f64()
    );
    let log = sandbox.read("out/genetic-3-seed2.jsonl");
    assert!(compare()["strategies"][1]["runs"][1]["tuningSeconds"].is_null());
    assert_eq!(sandbox.read("out/genetic-3-seed2.jsonl"), log);
}

#[test]
fn a_network_is_tuned_and_runs_on_webgpu() {
    classifying::assert_tunes(&Sandbox::new(), "webgpu");
}

#[test]
fn a_schedule_made_by_hand_is_exported_and_its_manifest_gives_it_again() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "mine.json",
        r#"{"registers.Y.i": "3", "invocations.Y.i": 1, "strided.Y": true, "invocations.Y.j": 1}"#,
    );
    let output = sandbox.succeed(&format!("{TUNE} --schedule mine.json --json"));
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    let best = &result["best"];
    assert!(result["trials"] == 2 && best["parameters"]["registers.Y.i"] == 3 && best["verdict"] == "passed");
    assert!(text(&output.stderr).contains("`strided.Y` has no effect"));

    sandbox.succeed("tune dense.drop --schedule export/manifest.json --out again");
    assert_eq!(sandbox.read("again/kernel.wgsl"), sandbox.read("export/kernel.wgsl"));
    sandbox.refuse(&format!("{TUNE} --schedule export/manifest.json"), &["own inputs"]);
    sandbox.write("large.json", r#"{"registers.C.i": 32, "registers.C.j": 32}"#);
    sandbox.refuse("tune matmul --schedule large.json", &["1024 registers in a tile, and the limit is 512"]);
    sandbox.refuse("tune matmul --schedule absent.json", &["absent.json"]);
}

#[test]
fn a_summary_gives_the_rates_of_its_time() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "scaled.drop",
        "input x[3, 100], W[64, 100]\noutput y[m < 3, n < 64] = sum[k < 100](x[m, k] * (W[n, k] - 8))",
    );
    let result = sandbox.json("tune scaled.drop --device cpu --trials 0");
    let of_one_run = |rate: &str| {
        (result["throughput"][rate].as_f64().unwrap() * result["best"]["seconds"].as_f64().unwrap()).round()
    };
    assert_eq!(
        (of_one_run("operations"), of_one_run("bytes")),
        ((3.0 * 2.0 + 1.0) * 6400.0, 4.0 * (300.0 + 6400.0 + 192.0))
    );
    assert!(result["throughput"]["rooflineShare"].as_f64().is_some_and(|share| share > 0.0));
    let summary = result["summary"].as_str().unwrap();
    assert!(
        ["GFLOP/s", "GB/s", "% of this device's roofline"].iter().all(|part| summary.contains(part)),
        "{summary}"
    );
}

#[test]
fn a_summary_warns_of_samples_that_are_far_apart() {
    for (samples, is_noisy) in [("1;1.01;1.02;1.03;1.04", false), ("1;1.5;2;2.5;3", true)] {
        let sandbox = Sandbox::new();
        sandbox.write("times.csv", format!("tile,samples_ms\n1,{samples}\n2,50\n"));
        let result = sandbox.json("tune times.csv");
        assert_eq!(result["summary"].as_str().unwrap().contains("too noisy"), is_noisy, "{result}");
    }
}

#[test]
fn help_leads_with_tune_and_run_and_a_shell_can_complete_commands() {
    let sandbox = Sandbox::new();
    let help = text(&sandbox.succeed("--help").stdout);
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .filter_map(|line| line.split_whitespace().next());
    assert_eq!(Vec::from_iter(commands.take(2)), ["tune", "run"]);
    assert!(help.contains("Examples:\n  stormdrop tune "));
    assert!(text(&sandbox.succeed("completions fish").stdout).contains("-l trials"));
}

//! `stormdrop export`, which makes an export again from its winners.

use std::fs;

use serde_json::Value;

use crate::common::decoder::Decoder;
use crate::common::model::Graph;
use crate::common::sandbox::{Sandbox, text};

/// Nothing here could open a device, or compile.
fn export(sandbox: &Sandbox, arguments: &str) -> String {
    let mut command = sandbox.command(&format!("export {arguments}"));
    let output = command.env("CC", "false").env("VK_ICD_FILENAMES", "none").output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    text(&output.stderr)
}

#[track_caller]
fn assert_same(sandbox: &Sandbox, first: &str, second: &str) {
    assert_eq!(sandbox.list(first), sandbox.list(second));
    for name in sandbox.list(first).into_iter().filter(|name| name != ".stormdrop") {
        let [first, second] = [first, second].map(|folder| sandbox.read(&format!("{folder}/{name}")));
        assert!(first == second, "{name} differs");
    }
}

fn model(channels: i64) -> Vec<u8> {
    let graph = Graph::default()
        .input("x", &[-1, 3, 9, 9])
        .weight("a", &[channels, 3, 3, 3])
        .weight("b", &[4, channels, 1, 1]);
    graph.node("h = Conv x a", &[]).node("r = Relu h", &[]).node("y = Conv r b", &[]).output("y").file()
}

#[test]
fn every_kind_of_export_is_made_again_byte_for_byte() {
    let sandbox = Sandbox::new();
    sandbox.write("model.onnx", model(8));
    sandbox.write("decoder.onnx", fs::read(Decoder::stored().model).unwrap());
    sandbox.write(
        "state.drop",
        "past P < 64\nsize T = 1..=4\ninput X[T]\nstate S[t < T] = X[t]\noutput y[] = sum[j < P + T](S[j])",
    );
    let decoder = format!("--device cpu --trials 0 --context {}", Decoder::stored().context);
    let cases = [
        ("dense.drop", "--device cpu --trials 6 --size K=40 --prefix dense"),
        ("row_sum", "--trials 4 --size R=8 --size N=4096"),
        ("model.onnx", "--trials 8 --size batch=1..=9"),
        ("state.drop", "--device cpu --trials 4"),
        ("decoder.onnx", &decoder),
    ];
    for (at, (target, options)) in cases.into_iter().enumerate() {
        sandbox.succeed(&format!("tune {target} {options} --out tuned{at}"));
        // As git on Windows may check it out, alone in its directory.
        fs::create_dir(sandbox.path(&format!("made{at}"))).unwrap();
        let winners = text(&sandbox.read(&format!("tuned{at}/winners.json"))).replace('\n', "\r\n");
        sandbox.write(&format!("made{at}/winners.json"), format!("\u{feff}{winners}"));
        assert!(
            !export(&sandbox, &format!("{target} made{at}/winners.json --out made{at}")).contains("warning")
        );
        assert_same(&sandbox, &format!("tuned{at}"), &format!("made{at}"));
    }
    assert!(sandbox.path("made1/fallback.wgsl").exists());
}

#[test]
fn winners_serve_new_weights_and_no_other_shapes() {
    let sandbox = Sandbox::new();
    sandbox.write("old.onnx", model(8));
    sandbox.succeed("tune old.onnx --device cpu --trials 4 --size batch=1 --out old");
    let (mut retrained, weights) = (model(8), sandbox.read("old/weights.bin"));
    let first = retrained.windows(4).position(|bytes| bytes == &weights[..4]).unwrap();
    retrained[first..first + 4].copy_from_slice(&7f32.to_le_bytes());
    sandbox.write("new.onnx", retrained);
    assert!(!export(&sandbox, "new.onnx old/winners.json --out new").contains("warning"));
    assert_eq!(sandbox.read("new/weights.bin"), [&7f32.to_le_bytes(), &weights[4..]].concat());
    sandbox.save("x.npy", "<f4", "False", "(1, 3, 9, 9)", &1f32.to_le_bytes().repeat(243));
    sandbox.succeed("run new --input x=x.npy --out results");
    sandbox.succeed(
        "tune new.onnx --device cpu --trials 0 --size batch=1 --input x=x.npy --expect y=results/y.npy",
    );

    sandbox.write("wide.onnx", model(16));
    sandbox.refuse("export wide.onnx old/winners.json --out new", &["other shapes", "Tune wide.onnx"]);
    sandbox.refuse("export old.onnx old/manifest.json --out new", &["not the winners.json"]);
    let winners: Value = serde_json::from_slice(&sandbox.read("old/winners.json")).unwrap();
    let edited = |pointer, value: Value| {
        let mut winners = winners.clone();
        *winners.pointer_mut(pointer).unwrap() = value;
        sandbox.write("edited.json", winners.to_string());
        "old.onnx edited.json --out edited"
    };
    sandbox.refuse(&format!("export {}", edited("/winners", 2.into())), &["format 2"]);
    sandbox.refuse(&format!("export {}", edited("/prefix", "a(); b".into())), &["`prefix`"]);
    sandbox.refuse(&format!("export {}", edited("/device/threads", 0.into())), &["`device`"]);
    assert!(export(&sandbox, edited("/tuned/sourceHash", "0".into())).contains("not the very kernels"));

    sandbox.write("new/winners.json", "my own notes");
    sandbox.refuse("export new.onnx old/winners.json --out new", &["will not replace", "winners.json"]);
}

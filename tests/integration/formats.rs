//! What version 1 of each format stored must open whole. The files of tests/formats/ are never made again.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde::Serialize;
use serde_json::{Value, json};
use stormdrop::emit::Manifest;
use stormdrop::graph::{self, onnx};
use stormdrop::learn::data;
use stormdrop::learn::model::Model;
use stormdrop::measure::remote::protocol::{Reply, Request};
use stormdrop::record::{Log, Record, WorkloadId, source_hash};
use stormdrop::space::Space;
use stormdrop::subject::{Kind, Subject, built_in};
use stormdrop::tuning::{Prior, read_schedules};
use stormdrop::{recording, workload};

use crate::common::sandbox::{Sandbox, text};

const EXAMPLE_HASHES: [(&str, &str); 12] = [
    ("matmul", "c88f69bb75364101"),
    ("gemv", "8278c0a5288c8e33"),
    ("dense_gelu", "fe978e3d11fc70da"),
    ("conv3x3", "9aaf5b28dc3fa8c8"),
    ("conv7x7_stem", "e016b50d5f7bc206"),
    ("depthwise", "35813d1e0d56b812"),
    ("max_pool", "965ab65597193f70"),
    ("blur", "eaa4497b7df2acf2"),
    ("softmax", "40d571e4bede8b5e"),
    ("layer_norm", "2fd46ad74f2586d2"),
    ("row_sum", "e29563de99fb534d"),
    ("attention", "b0b5956256d4d794"),
];
const TASK_HASHES: [(&str, &str); 7] = [
    ("Conv+Relu", "b49be244f839e4c8"),
    ("MaxPool", "c8940cc019daa8bb"),
    ("Conv+Clip", "cbc342174d3a2eb7"),
    ("Conv+Add", "54de3ba0cb20aeb1"),
    ("GlobalAveragePool", "2e8229b6ba002329"),
    ("Gemm", "353710e0743db0f9"),
    ("Softmax", "fb44d600ad4d875a"),
];
const NETWORK_HASH: &str = "ddf4d06241873e2a";

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(name)
}

fn stored(name: &str) -> String {
    let bytes = fs::read(path(name)).unwrap();
    if !name.ends_with(".gz") {
        return text(&bytes);
    }
    let mut unpacked = String::new();
    GzDecoder::new(&bytes[..]).read_to_string(&mut unpacked).unwrap();
    unpacked
}

/// One that holds a copy of every stored file.
fn sandbox() -> Sandbox {
    fn copy(from: &Path, to: &Path) {
        if from.is_file() {
            fs::copy(from, to).unwrap();
            return;
        }
        fs::create_dir_all(to).unwrap();
        for name in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name()) {
            copy(&from.join(&name), &to.join(&name));
        }
    }
    let sandbox = Sandbox::new();
    copy(&path(""), &sandbox.path(""));
    sandbox
}

/// Every value of the JSON text is in what was read from it, which may have gained fields.
#[track_caller]
fn assert_whole(stored: &str, read: &impl Serialize) {
    fn losses(stored: &Value, read: &Value, place: String) -> Vec<String> {
        match (stored, read) {
            (Value::Object(fields), Value::Object(_)) => fields
                .iter()
                .flat_map(|(key, own)| losses(own, &read[key], format!("{place}.{key}")))
                .collect(),
            (Value::Array(items), Value::Array(others)) if items.len() == others.len() => (0..items.len())
                .flat_map(|at| losses(&items[at], &others[at], format!("{place}[{at}]")))
                .collect(),
            _ => Vec::from_iter((stored != read).then(|| format!("{place} was {stored}, and is {read}"))),
        }
    }
    // Through text, where an f32 has the digits that it was stored with.
    let [stored, read] =
        [stored, &serde_json::to_string(read).unwrap()].map(|text| serde_json::from_str(text).unwrap());
    assert_eq!(losses(&stored, &read, String::new()), [""; 0]);
}

#[track_caller]
fn assert_lines_whole(name: &str, read: &[impl Serialize]) {
    assert_whole(&format!("[{}]", stored(name).trim().replace('\n', ",")), &read);
}

fn log(name: &str) -> Vec<Record> {
    let records = Log::read(stored(name).as_bytes()).unwrap().records;
    assert_lines_whole(name, &records);
    records
}

fn subject(name: &str) -> Subject {
    let text = stored(name);
    Subject::read(Kind::of(&text), &text, &[], &Default::default()).unwrap()
}

fn network() -> Subject {
    let model = onnx::read(fs::read(path("network.onnx")).unwrap().into(), &mut |_| Ok(None)).unwrap();
    Subject::Network(graph::import(model, &[]).unwrap().network)
}

fn hash(text: &str) -> String {
    WorkloadId::of(&workload::parse(text, &[]).unwrap_or_else(|error| panic!("{error}\n{text}"))).hash
}

/// The subject finds each record by its hash, and still has its schedule.
#[track_caller]
fn assert_found(subject: &Subject, records: &[Record]) {
    assert!(!records.is_empty());
    for record in records {
        let id = WorkloadId { cold_weights: record.workload.cold_weights, ..subject.id() };
        assert_eq!(record.workload, id);
        let generate = subject.generator(&record.hardware).unwrap();
        assert!(generate(&record.parameters).is_some(), "{}: {:?}", id.signature, record.parameters);
    }
}

#[test]
fn the_examples_keep_their_hashes() {
    let hashes = EXAMPLE_HASHES.map(|(name, _)| (name, hash(built_in(name).unwrap())));
    assert_eq!(hashes, EXAMPLE_HASHES.map(|(name, pinned)| (name, pinned.to_string())));
}

#[test]
fn every_form_of_the_language_keeps_its_hash() {
    let table = stored("hashes.txt");
    let workloads = Vec::from_iter(table.split("\n\n"));
    assert_eq!(workloads.len(), 31);
    let changed = workloads.iter().filter(|text| !text.starts_with(&format!("# {} ", hash(text))));
    let changed = Vec::from_iter(changed.copied()).join("\n\n");
    assert!(changed.is_empty(), "the logs of these would be orphaned:\n\n{changed}");
}

#[test]
fn a_network_and_its_tasks_keep_their_hashes() {
    let Subject::Network(network) = network() else { unreachable!() };
    let hashes = Vec::from_iter(network.plan.tasks.iter().map(|task| (&*task.operators, hash(&task.text))));
    assert_eq!(hashes, TASK_HASHES.map(|(operators, pinned)| (operators, pinned.to_string())));
    assert_eq!(Subject::Network(network).id().hash, NETWORK_HASH);
}

#[test]
fn a_workloads_log_resumes() {
    let sizes = ["M", "N", "K"].map(|name| (name.to_string(), 16.into()));
    let matmul = Subject::from(&workload::parse(built_in("matmul").unwrap(), &sizes).unwrap());
    let records = log("matmul.jsonl");
    assert_found(&matmul, &records);
    for Record { hardware, parameters, source_hash: logged, .. } in &records {
        assert_eq!(&source_hash(&matmul.generator(hardware).unwrap()(parameters).unwrap()), logged);
    }
}

#[test]
fn a_networks_log_is_found_by_its_tasks() {
    let (Subject::Network(network), records) = (network(), log("network.jsonl")) else { unreachable!() };
    let tasks = Vec::from_iter(records.chunk_by(|a, b| a.workload == b.workload));
    assert_eq!(tasks.len(), network.workloads.len());
    for (workload, records) in network.workloads.iter().zip(tasks) {
        assert_found(&Subject::Workload(workload.clone()), records);
    }
}

#[test]
fn a_template_finds_its_log() {
    assert_found(&subject("scale.c"), &log("scale.jsonl"));
}

#[test]
fn recordings_have_every_trial_and_find_their_log() {
    let trials = log("scale.jsonl");
    for name in ["scale.csv", "scale.t4.json"] {
        let recording = recording::read(&stored(name)).unwrap();
        assert_eq!(recording.domain.configurations(), trials.len());
        for Record { parameters, outcome, .. } in &trials {
            let recorded = recording.domain.outcome(&recording.point(parameters).unwrap()).unwrap();
            assert_eq!(recorded.as_ref().err(), outcome.failure().map(|failure| &failure.kind));
            let samples = recorded.as_ref().map_or(&[][..], |timing| &timing.samples);
            assert_close(samples, &outcome.steady_samples());
        }
    }
    let result = sandbox().json("tune scale.csv --strategy grid --log replay.jsonl");
    assert_eq!((&result["resumed"], &result["trials"]), (&log("replay.jsonl").len().into(), &8.into()));
}

#[track_caller]
fn assert_close<T: Copy + Into<f64> + std::fmt::Debug>(found: &[T], expected: &[T]) {
    let is_close = |(&a, &b): (&T, &T)| (a.into() - b.into()).abs() <= 1e-4 * b.into().abs();
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_close),
        "{found:?}\n{expected:?}"
    );
}

#[test]
fn a_schedule_is_read_from_all_that_holds_one() {
    for (name, place) in
        [("schedule.json", ""), ("layer-cpu/manifest.json", "/schedule"), ("result.json", "/best/parameters")]
    {
        let file: Value = serde_json::from_str(&stored(name)).unwrap();
        assert_eq!(json!(read_schedules(&stored(name)).unwrap()), json!([file.pointer(place).unwrap()]));
    }
}

/// Runs the exports of `layer.drop` and `network.onnx` for a device.
fn assert_exports_run(sandbox: &Sandbox, device: &str) {
    for name in ["layer", "network"].map(|name| stored(&format!("{name}-{device}/manifest.json"))) {
        assert_whole(&name, &Manifest::read(&name).unwrap());
    }
    // Small whole numbers, which f16 holds and whose sums are exact.
    let pattern =
        |count: usize, step: usize| Vec::from_iter((0..count).map(|at| (at * step % 11) as f32 - 4.0));
    let (ids, x, w) = ([2i32, 7, 0], pattern(12, 3), pattern(20, 7));
    sandbox.save("ids.npy", "<i4", "False", "(3,)", bytemuck::cast_slice(&ids));
    sandbox.save("rows.npy", "<f4", "False", "(3, 4)", bytemuck::cast_slice(&x));
    sandbox.save("w.npy", "<f4", "False", "(4, 5)", bytemuck::cast_slice(&w));
    sandbox.succeed(&format!(
        "run layer-{device} --input ids=ids.npy --input X=rows.npy --input W=w.npy --out layer"
    ));
    let element = |at: usize| {
        let term = |k| x.get(ids[at / 5] as usize * 4 + k).unwrap_or(&0.0) * w[k * 5 + at % 5];
        (0..4).map(term).sum::<f32>().max(0.0)
    };
    assert_eq!(sandbox.load("layer/Y.npy"), (vec![3, 5], Vec::from_iter((0..15).map(element))));

    sandbox.succeed(&format!("run network-{device} --input x=x.npy --out network"));
    assert_close::<f32>(&sandbox.load("network/y.npy").1, &sandbox.load("y.npy").1);
}

#[test]
#[cfg(unix)]
fn exports_for_the_cpu_run() {
    let sandbox = sandbox();
    // C for vectors of 128 bits is the same on both architectures.
    if cfg!(target_arch = "aarch64") {
        for name in ["layer-cpu/manifest.json", "network-cpu/manifest.json"] {
            sandbox.write(name, stored(name).replace(r#""sse2""#, r#""neon""#));
        }
    }
    assert_exports_run(&sandbox, "cpu");
}

#[test]
fn exports_for_webgpu_run() {
    assert_exports_run(&sandbox(), "webgpu");
}

#[test]
fn a_data_set_opens_and_its_logs_still_give_its_features() {
    let (data, mut prior) = (data::read(&stored("dataset.jsonl")).unwrap(), Prior::default());
    assert_lines_whole("dataset.jsonl", &data);
    for name in ["matmul.jsonl", "network.jsonl"] {
        prior.read(name, &stored(name)).unwrap();
    }
    let logged = prior.data();
    assert_eq!((logged.len(), data::records(&logged)), (data.len(), data::records(&data)));
    for (old, new) in data.iter().zip(&logged) {
        let column = |series: &data::Series, name| {
            let at = series.features.iter().position(|own| own == name).expect(name);
            Vec::from_iter(series.records.iter().map(|record| (record.seconds, record.features[at])))
        };
        assert_eq!((&old.task, &old.device), (&new.task, &new.device));
        old.features.iter().for_each(|name| assert_eq!(column(old, name), column(new, name), "{name}"));
    }
}

#[test]
fn models_predict_what_they_did() {
    let (mut prior, data) = (Prior::default(), data::read(&stored("dataset.jsonl")).unwrap());
    prior.read("matmul.jsonl", &stored("matmul.jsonl")).unwrap();
    for (name, speeds) in [
        ("trees.json", [0.77687657, 0.77687657, 0.6417098]),
        ("mlp.json.gz", [0.72017497, 0.7208168, 0.69548523]),
        ("bilstm.json.gz", [0.31192774, 0.31111568, 0.56165475]),
    ] {
        // Its checksum shows that it was read whole.
        let model = Model::read(&stored(name)).unwrap();
        for series in [&data[0], &prior.data()[0]] {
            assert_close(&model.predictor().of(series)[..3], &speeds);
        }
    }
}

#[test]
fn a_study_resumes() {
    let study = sandbox().json("study study/data.jsonl --model depth-trees --epochs 2 --folds 1 --out study");
    // It has the seconds that training took, which training again would not repeat.
    assert_whole(&stored("study/study.json"), &study);
}

#[test]
fn the_agents_messages_are_understood() {
    let requests = Vec::from_iter(stored("requests.jsonl").lines().map(|line| Request::read(line).unwrap()));
    assert_lines_whole("requests.jsonl", &requests);
    let opened = requests.iter().filter_map(|request| match request {
        Request::Open(open) => Some(open.subject().unwrap().id().signature),
        _ => None,
    });
    let [layer, network, template] = [subject("layer.drop"), network(), subject("scale.c")];
    let opened = BTreeSet::from_iter(opened);
    assert!([layer, network, template].iter().all(|own| opened.contains(&own.id().signature)), "{opened:?}");

    let replies = stored("replies.jsonl");
    let replies = replies.lines().map(|line| serde_json::from_str::<Reply>(line).unwrap());
    assert_lines_whole("replies.jsonl", &Vec::from_iter(replies));
}

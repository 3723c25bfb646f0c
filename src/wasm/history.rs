//! Logs as the page's History needs them. The JS API does not offer these.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use super::convert::{from_js, to_js};
use super::error::ApiError;
use super::request::Source;
use super::summary::TaskSummary;
use crate::graph;
use crate::hardware::Hardware;
use crate::kernel_space::KernelSpace;
use crate::record::{Log, Record, WorkloadId};
use crate::space::Parameters;
use crate::subject::{self, Kind, Subject};
use crate::tuning::{
    Best, BucketReport, Generation, Speedup, Stop, Strategy, TaskReport, Throughput, logged_point,
};
use crate::workload::Size;

/// What the page adds to each record that it exports.
#[derive(Deserialize)]
struct Tags {
    run: Option<String>,
    /// On a run's last record.
    about: Option<About>,
}

/// What the page knows of a run that its trials do not say.
#[derive(Serialize, Deserialize, Tsify)]
#[serde(rename_all = "camelCase")]
struct About {
    name: String,
    started_at: f64,
    search: Search,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    network: Option<NetworkOutline>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    result: Option<Conclusion>,
}

#[derive(Serialize, Deserialize, Tsify)]
struct Search {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    strategy: Option<Strategy>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seed: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trials: Option<u32>,
    /// In seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    time: Option<f64>,
    /// Made by hand, in place of a search.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    schedule: Option<Parameters>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    winograd: Option<bool>,
}

#[derive(Serialize, Deserialize, Tsify)]
struct NetworkOutline {
    signature: String,
    #[tsify(type = "Record<string, Size>")]
    sizes: BTreeMap<String, Size>,
    operations: f64,
    tasks: Vec<TaskSummary>,
}

/// A result without its export.
#[derive(Serialize, Deserialize, Tsify)]
#[serde(rename_all = "camelCase")]
struct Conclusion {
    stop: Stop,
    best: Best,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    default_seconds: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    speedup: Option<Speedup>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tasks: Option<Vec<TaskReport>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    buckets: Option<Vec<BucketReport>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    generation: Option<Generation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    throughput: Option<Throughput>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    check: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    random_weights: Option<bool>,
}

#[derive(Default, Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
struct LoggedRun {
    #[tsify(type = "LogRecord[]")]
    records: Vec<Record>,
    /// Only a run that the page exported has an id.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    about: Option<About>,
    is_network: bool,
    /// The built-in example that was tuned, if it was one.
    #[serde(skip_serializing_if = "Option::is_none")]
    example: Option<&'static str>,
}

/// What the records of one run have in common.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Tag(String),
    Tasks { device: String },
    Workload { hash: String, device: String },
}

#[wasm_bindgen(js_name = readLog, unchecked_return_type = "LoggedRun[]")]
pub fn read_log(text: &str) -> Result<JsValue, ApiError> {
    let records = Log::read(text.as_bytes()).map_err(ApiError::other)?.records;
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    let mut runs = IndexMap::<_, LoggedRun>::new();
    for (record, (number, line)) in
        records.into_iter().zip(lines.filter(|(_, line)| !line.trim_ascii().is_empty()))
    {
        let Tags { run: id, about } = serde_json::from_str(line.trim_ascii()).map_err(|error| {
            ApiError::other(format!("line {number}: the description of its run is damaged ({error})"))
        })?;
        let device = record.hardware.fingerprint();
        let key = match &id {
            Some(id) => Key::Tag(id.clone()),
            None if is_task(&record.workload) => Key::Tasks { device },
            None => Key::Workload { hash: record.workload.hash.clone(), device },
        };
        let run = runs.entry(key).or_default();
        run.records.push(record);
        // Records that follow a description have outdated its result.
        (run.id, run.about) = (id, about.or(run.about.take().map(|old| About { result: None, ..old })));
    }
    for run in runs.values_mut() {
        let first = &run.records[0].workload;
        run.is_network = match &run.about {
            Some(about) => about.network.is_some(),
            None => first.cold_weights || run.records.iter().any(|record| record.workload.hash != first.hash),
        };
        run.example = example(&run.records).filter(|_| !run.is_network);
    }
    Ok(to_js(&Vec::from_iter(runs.into_values())))
}

fn is_task(WorkloadId { signature, sizes, cold_weights, .. }: &WorkloadId) -> bool {
    let mut names = signature
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| word.starts_with(char::is_alphabetic));
    *cold_weights || (sizes.is_empty() && names.all(graph::is_port_of_task))
}

/// A template's hash is of its data alone, so its code must give the logged source too.
fn example(records: &[Record]) -> Option<&'static str> {
    let last @ Record { workload, hardware, .. } = records.last()?;
    let sizes = Vec::from_iter(workload.sizes.clone());
    let is_it = |text: &str| match Subject::read(Kind::of(text), text, &sizes, &Default::default()) {
        Ok(own) if own.id().hash != workload.hash => false,
        Ok(own @ Subject::Template(_)) => {
            own.problem(hardware, KernelSpace::unrefined).is_ok_and(|problem| {
                [&records[0], last].iter().all(|record| logged_point(&*problem, record).is_some())
            })
        }
        other => other.is_ok(),
    };
    subject::examples().find(|(_, text)| is_it(text)).map(|(name, _)| name)
}

#[derive(Deserialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct ResumableRequest {
    /// One kernel, or its tasks.
    sources: Vec<Source>,
    is_network: bool,
    hardware: Hardware,
    winograd: bool,
    #[tsify(type = "LogRecord[]")]
    records: Vec<Record>,
}

/// The records that a tuning would go on from.
#[wasm_bindgen(unchecked_return_type = "LogRecord[]")]
pub fn resumable(request: Ts<ResumableRequest>) -> Result<JsValue, ApiError> {
    let ResumableRequest { sources, is_network, hardware, winograd, records } = from_js(request)?;
    let mut kept = vec![false; records.len()];
    for source in sources {
        let subject = source.parse()?;
        let id = WorkloadId { cold_weights: is_network, ..subject.id() };
        let own =
            Vec::from_iter(records.iter().enumerate().filter(|(_, record)| record.is_of(&id, &hardware)));
        if own.is_empty() {
            continue;
        }
        let space = |workload: &_, hardware: &_| KernelSpace::with_effort(workload, hardware, 0.0, winograd);
        let problem = subject.problem(&hardware, space)?;
        let mut unchanged = BTreeSet::new();
        for (at, record) in own {
            kept[at] = unchanged.contains(&record.source_hash)
                || (logged_point(&*problem, record).is_some() && unchanged.insert(&record.source_hash));
        }
    }
    let kept = records.iter().zip(kept).filter_map(|(record, is_kept)| is_kept.then_some(record));
    Ok(to_js(&Vec::from_iter(kept)))
}

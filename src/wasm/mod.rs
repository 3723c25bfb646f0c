//! The module that `pkg/src/worker.ts` calls. Everything crosses as plain data that JSON can hold.

mod arrays;
mod conformance;
mod convert;
mod device_check;
mod error;
mod explain;
mod history;
mod host;
mod lesson;
mod model;
mod request;
mod socket;
mod summary;

use std::collections::BTreeMap;

use serde::Serialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use crate::device::Accelerator;
use crate::device::wasm::{self, Runners};
use crate::device::webgpu::Device;
use crate::emit::DEFAULT_PREFIX;
use crate::graph::{warnings, zoo};
use crate::measure::{AnyMeasurer, Run, remote};
use crate::record::Record;
use crate::recording;
use crate::subject::{self, Subject};
use crate::tuning::{self, Event, FinalCheck, Host, Tuned};
use convert::{from_js, to_js};
use error::ApiError;
use host::JsHost;
use request::{RecordRequest, Source, TuneRequest};
use socket::Sockets;
use summary::Summary;

#[derive(Serialize, Tsify)]
struct Example {
    name: &'static str,
    text: &'static str,
}

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
struct Exported {
    #[serde(flatten)]
    tuned: Tuned,
    /// Whether it is of a model whose weights are random.
    random_weights: bool,
    /// The export, by file name.
    #[tsify(type = "Record<string, string>")]
    files: BTreeMap<String, String>,
}

/// A panic would otherwise reach JavaScript as "unreachable".
#[wasm_bindgen(start)]
fn throw_panics() {
    std::panic::set_hook(Box::new(|panic| wasm_bindgen::throw_str(&panic.to_string())));
}

#[wasm_bindgen(unchecked_return_type = "Exported")]
pub async fn tune(
    request: Ts<TuneRequest>,
    mut host: JsHost,
    sockets: Sockets,
    runners: Runners,
) -> Result<JsValue, ApiError> {
    let mut request = from_js(request)?;
    let (imported, missing) = request.source.import()?.unzip();
    let imported = imported.as_ref();
    if let Some((missing, imported)) = missing.zip(imported).filter(|_| !request.random_weights) {
        model::refuse_missing(&missing, imported)?;
    }
    let subject = imported
        .map_or_else(|| request.source.parse(), |imported| Ok(Subject::Network(imported.network.clone())))?;
    let (mut options, data) = (request.take_options()?, request.take_data(&subject)?);
    for message in imported.into_iter().flat_map(warnings) {
        host.report(Event::Warning { message });
    }
    options.inputs =
        tuning::inputs_for_trials(&subject, &data.inputs, request.placement.is_on_agent(), &mut host)
            .map_err(ApiError::option)?;
    let (text, files) =
        (if imported.is_some() { "" } else { request.source.text()? }, request.source.files());
    let (restriction, test_data) = (request.restriction()?, (options.seed, &options.inputs));
    let location = request.placement.location(&subject, restriction, (sockets, &runners))?;
    let mut measurers = location.open(&subject, text, &files, test_data, host.observer()).await?;
    if let AnyMeasurer::Wasm(measurer) = &measurers[0]
        && let Some(message) = measurer.device().shortfall.clone()
    {
        host.report(Event::Warning { message });
    }
    let reference = imported.map(|imported| &imported.reference);
    let check = FinalCheck::new(&subject, reference, &data, options.seed)?;
    let mut tuned = tuning::tune_any(&subject, &mut measurers, &options, &request.log, &mut host).await?;
    // The final check needs their memory.
    drop(measurers);
    if let Some(check) = check {
        let run = async |tuned: &Tuned, runs: &[Run]| {
            model::run(tuned, imported, runs, restriction, &runners).await
        };
        tuned = check.verify(tuned, run, &mut host).await?;
    }
    let (file, weights) = imported.map(model::weights_file).unzip();
    let random_weights = weights.is_some_and(|weights| weights.are_random);
    let result =
        to_js(&Exported { files: tuned.export(&subject, DEFAULT_PREFIX, weights), random_weights, tuned });
    if let Some(file) = file {
        js_sys::Reflect::set(&result, &"weights".into(), &file).expect("the result is a plain object");
    }
    Ok(result)
}

#[wasm_bindgen]
pub fn record(request: Ts<RecordRequest>) -> Result<String, ApiError> {
    let RecordRequest { records, format } = from_js(request)?;
    records.iter().try_for_each(Record::validate).map_err(ApiError::option)?;
    recording::write(&records, format).map_err(ApiError::other)
}

#[wasm_bindgen(unchecked_return_type = "Summary")]
pub fn inspect(source: Ts<Source>) -> Result<JsValue, ApiError> {
    let mut source = from_js(source)?;
    Ok(to_js(&match source.import()? {
        Some((imported, missing)) => Summary::of_network(&imported, missing),
        None => Summary::of(&source.parse()?),
    }))
}

#[wasm_bindgen(unchecked_return_type = "Example[]")]
pub fn examples() -> JsValue {
    to_js(&Vec::from_iter(subject::examples().map(|(name, text)| Example { name, text })))
}

#[wasm_bindgen]
pub fn networks() -> Vec<String> {
    zoo::names().map(String::from).collect()
}

#[wasm_bindgen(js_name = describeDevice, unchecked_return_type = "Hardware")]
pub async fn describe_device() -> Result<JsValue, ApiError> {
    Ok(to_js(Device::open(None).await.map_err(ApiError::other)?.hardware()))
}

#[wasm_bindgen(js_name = describeEngine, unchecked_return_type = "Hardware")]
pub async fn describe_engine(threads: Option<u32>, runners: Runners) -> Result<JsValue, ApiError> {
    Ok(to_js(wasm::Device::open(&runners, threads).await.map_err(ApiError::other)?.hardware()))
}

#[wasm_bindgen(js_name = agentDevices, unchecked_return_type = "AgentDevice[]")]
pub async fn agent_devices(address: String, sockets: Sockets) -> Result<JsValue, ApiError> {
    let agents = [address.parse().map_err(ApiError::option)?];
    let connectors = remote::connectors(&agents, move |url| sockets.link(url)).await?;
    Ok(to_js(&remote::devices(&connectors[0], None).await?))
}

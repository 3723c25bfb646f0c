//! The module that `pkg/src/worker.ts` calls. Everything crosses as plain data that JSON can hold.

mod conformance;
mod fault;
mod host;
mod lesson;
mod request;
mod socket;
mod summary;
mod workbench;

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tsify::Tsify;
use wasm_bindgen::prelude::*;

use crate::agent;
use crate::device::Accelerator;
use crate::device::webgpu::Device;
use crate::emit::DEFAULT_PREFIX;
use crate::graph::{Imported, Weight, zoo};
use crate::record::Record;
use crate::recording;
use crate::tuning::{self, Event, Host, Subject, Tuned};
use fault::Fault;
use host::JsHost;
use request::{RecordRequest, Source, TuneRequest};
use socket::Network;
use summary::Summary;

#[derive(Serialize, Tsify)]
struct Example {
    name: &'static str,
    text: &'static str,
}

#[derive(Serialize, Tsify)]
struct Exported {
    #[serde(flatten)]
    tuned: Tuned,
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
    #[wasm_bindgen(unchecked_param_type = "TuneRequest")] request: JsValue,
    mut host: JsHost,
    network: Network,
) -> Result<JsValue, JsValue> {
    let mut request: TuneRequest = from_js(request)?;
    let imported = request.source.import()?;
    let subject = imported
        .as_ref()
        .map_or_else(|| request.source.parse(), |imported| Ok(Subject::Network(imported.network.clone())))?;
    if let Some(message) = imported.as_ref().and_then(Imported::warning) {
        host.report(Event::Warning { message });
    }
    let options = request.take_options()?;
    let (text, files) =
        (if imported.is_some() { "" } else { request.source.text()? }, request.source.files());
    let mut measurers =
        request.site(&subject, network)?.open(&subject, text, &files, options.seed, &host).await?;
    let tuned = tuning::tune_any(&subject, &mut measurers, &options, &request.log, &mut host)
        .await
        .map_err(Fault::other)?;
    let result = to_js(&Exported { files: subject.export(&tuned, DEFAULT_PREFIX), tuned });
    if let Some(imported) = imported {
        js_sys::Reflect::set(&result, &"weights".into(), &weights_file(&imported))?;
    }
    Ok(result)
}

/// Filled a weight at a time, so that the module's memory never holds them twice.
fn weights_file(Imported { network, weights, .. }: &Imported) -> js_sys::Uint8Array {
    let (file, mut end) = (js_sys::Uint8Array::new_with_length(network.weight_bytes() as u32), 0);
    for bytes in weights.iter().map(Weight::bytes) {
        file.subarray(end, end + bytes.len() as u32).copy_from(&bytes);
        end += bytes.len() as u32;
    }
    file
}

#[wasm_bindgen]
pub fn record(
    #[wasm_bindgen(unchecked_param_type = "RecordRequest")] request: JsValue,
) -> Result<String, JsValue> {
    let RecordRequest { records, format } = from_js(request)?;
    records.iter().try_for_each(Record::validate).map_err(Fault::option)?;
    Ok(recording::write(&records, format).map_err(Fault::other)?)
}

#[wasm_bindgen(unchecked_return_type = "Summary")]
pub fn inspect(#[wasm_bindgen(unchecked_param_type = "Source")] source: JsValue) -> Result<JsValue, JsValue> {
    let mut source: Source = from_js(source)?;
    Ok(to_js(&match source.import()? {
        Some(imported) => Summary::of_network(&imported),
        None => Summary::of(&source.parse()?),
    }))
}

#[wasm_bindgen(unchecked_return_type = "Example[]")]
pub fn examples() -> JsValue {
    to_js(&Vec::from_iter(tuning::examples().map(|(name, text)| Example { name, text })))
}

#[wasm_bindgen]
pub fn networks() -> Vec<String> {
    zoo::names().map(String::from).collect()
}

#[wasm_bindgen(js_name = describeDevice, unchecked_return_type = "Hardware")]
pub async fn describe_device() -> Result<JsValue, JsValue> {
    Ok(to_js(Device::open(None).await.map_err(Fault::other)?.hardware()))
}

#[wasm_bindgen(js_name = agentDevices, unchecked_return_type = "AgentDevice[]")]
pub async fn agent_devices(address: String, network: Network) -> Result<JsValue, JsValue> {
    let agents = [address.parse().map_err(Fault::option)?];
    let dials = agent::dials(&agents, move |url| network.link(url)).await.map_err(Fault::other)?;
    Ok(to_js(&agent::devices(&dials[0], None).await.map_err(Fault::other)?))
}

fn to_js(value: &impl Serialize) -> JsValue {
    value.serialize(&serde_wasm_bindgen::Serializer::json_compatible()).expect("it is plain data")
}

fn from_js<T: DeserializeOwned>(value: JsValue) -> Result<T, Fault> {
    serde_path_to_error::deserialize(serde_wasm_bindgen::Deserializer::from(value)).map_err(|error| {
        // The caller wrote `sizes.N` or `strategy`, and knows nothing of the groups that they travel in.
        let path = error.path().to_string();
        let name = path
            .trim_start_matches("source.")
            .trim_start_matches("options.")
            .replace("priorRecords", "prior");
        let cause = error.inner().to_string();
        Fault::option(format!("`{name}`: {}", cause.trim_start_matches("Error: ")))
    })
}

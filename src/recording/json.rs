//! Kernel Tuner's cache, and the T4 results format.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value as Json;

use super::cells::{self, folded};
use super::{Table, Timing};
use crate::space::{Parameters, Value};

/// The fields of both formats.
#[derive(Deserialize)]
struct File {
    device_name: Option<String>,
    #[serde(default)]
    tune_params_keys: Vec<String>,
    cache: Option<IndexMap<String, BTreeMap<String, Json>>>,

    schema_version: Option<String>,
    #[serde(default)]
    metadata: Json,
    results: Option<Vec<T4Result>>,
}

#[derive(Deserialize)]
struct T4Result {
    configuration: BTreeMap<String, Json>,
    #[serde(default)]
    times: Json,
    invalidity: Option<String>,
    #[serde(default)]
    measurements: Vec<Json>,
}

pub fn is_one(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim_start().starts_with('{')
}

pub fn read(text: &str) -> Result<Table, String> {
    let file: File = serde_json::from_str(text)
        .or_else(|error| if error.is_eof() { closed(text).ok_or(error) } else { Err(error) })
        .map_err(|error| format!("it is neither Kernel Tuner's cache nor T4: {error}"))?;
    match file {
        File { cache: Some(cache), tune_params_keys, device_name, .. } => {
            let mut table = Table { device: device_name, rows: Vec::new() };
            for (key, entry) in &cache {
                table
                    .add_entry(entry, &tune_params_keys)
                    .map_err(|cause| format!("entry `{key}`: {cause}"))?;
            }
            Ok(table)
        }
        File { schema_version: Some(version), .. } if !version.starts_with(['0', '1']) => {
            Err(format!("it is T4 of version {version}, and this Stormdrop reads version 1"))
        }
        File { results: Some(results), metadata, .. } => {
            let mut table =
                Table { device: metadata["device_name"].as_str().map(Into::into), rows: Vec::new() };
            let usual_unit = unit(&metadata["timeunit"])?;
            for (number, result) in (1..).zip(&results) {
                table.add_result(result, usual_unit).map_err(|cause| format!("result {number}: {cause}"))?;
            }
            Ok(table)
        }
        _ => Err("it has neither Kernel Tuner's `cache` nor T4's `results`".into()),
    }
}

/// Kernel Tuner closes its cache only when it finishes, and may be killed in the middle of an entry.
fn closed(text: &str) -> Option<File> {
    let up_to = |(end, _)| serde_json::from_str(&format!("{}}}}}", &text[..=end])).ok();
    text.rmatch_indices('}').take(3).find_map(up_to).filter(|file: &File| file.cache.is_some())
}

impl Table {
    fn add_entry(&mut self, entry: &BTreeMap<String, Json>, names: &[String]) -> Result<(), String> {
        let field = |name: &str| entry.get(name).unwrap_or(&Json::Null);
        if let Some(name) = names.iter().find(|&name| !entry.contains_key(name)) {
            return Err(format!("it has no `{name}`"));
        }
        let parameters = parameters(names.iter().map(|name| (name, field(name))));
        match (field("__error__").as_str().or(field("time").as_str()), field("time").as_f64()) {
            (Some(error), _) => self.add(parameters, None, error),
            (None, time) => self.add(parameters, Timing::new(time, numbers(field("times")), 1e-3)?, ""),
        }
        Ok(())
    }

    fn add_result(&mut self, result: &T4Result, usual_unit: f64) -> Result<(), String> {
        let time = result
            .measurements
            .iter()
            .find(|measurement| measurement["name"] == "time")
            .unwrap_or(&Json::Null);
        let scale = if time["unit"].as_str().is_some_and(|unit| !unit.is_empty()) {
            unit(&time["unit"])? / usual_unit
        } else {
            1.0
        };
        let parameters = parameters(result.configuration.iter());
        match result
            .invalidity
            .as_deref()
            .filter(|&invalidity| invalidity != "correct")
            .or(time["value"].as_str())
        {
            Some(error) => self.add(parameters, None, error),
            None => {
                let mean = time["value"].as_f64().map(|value| value * scale);
                self.add(parameters, Timing::new(mean, numbers(&result.times["runtimes"]), usual_unit)?, "");
            }
        }
        Ok(())
    }

    fn add(&mut self, parameters: Parameters, timing: Option<Timing>, error: &str) {
        self.rows.extend(
            timing.map(Ok).or_else(|| cells::failure(error).map(Err)).map(|outcome| (parameters, outcome)),
        );
    }
}

fn unit(name: &Json) -> Result<f64, String> {
    cells::unit(&folded(name.as_str().unwrap_or_default()))
        .ok_or_else(|| format!("{name} is no unit of time"))
}

fn numbers(list: &Json) -> Vec<f64> {
    list.as_array().into_iter().flatten().filter_map(Json::as_f64).collect()
}

fn parameters<'a>(named: impl Iterator<Item = (&'a String, &'a Json)>) -> Parameters {
    let value = |json: &Json| match json {
        Json::Null => None,
        Json::Bool(flag) => Some(Value::Flag(*flag)),
        Json::Number(number) => number.as_i64().map(Value::Number).or(number.as_f64().map(Value::of)),
        Json::String(text) => Some(Value::Choice(text.clone())),
        Json::Array(_) | Json::Object(_) => Some(Value::Choice(json.to_string())),
    };
    named.filter_map(|(name, json)| Some((name.clone(), value(json)?))).collect()
}

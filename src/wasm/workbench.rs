//! What the page shows of kernels and logs without a device. The JS API does not offer these.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tsify::Tsify;
use wasm_bindgen::prelude::*;

use super::{Fault, Source, from_js, to_js};
use crate::hardware::{Hardware, Target};
use crate::lower::KernelSpace;
use crate::record::{Log, Record, WorkloadId};
use crate::space::{Axis, Parameters};
use crate::tuning::{self, Kind, Subject};

#[derive(Deserialize, Tsify)]
struct ExplainRequest {
    source: Source,
    hardware: Hardware,
    /// The nearest that there is to it is taken. Without one, the default is.
    #[tsify(optional)]
    schedule: Option<Parameters>,
}

/// It has either a `source` or an `obstacle`.
#[derive(Serialize, Tsify)]
struct Explanation {
    parameters: Parameters,
    /// The values that each of those can take.
    axes: Vec<Axis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    /// Of a workload.
    #[serde(skip_serializing_if = "Option::is_none")]
    loops: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    obstacle: Option<String>,
}

/// The records of one workload on one device.
#[derive(Serialize, Tsify)]
struct LoggedRun {
    #[tsify(type = "LogRecord[]")]
    records: Vec<Record>,
    /// The built-in that they are of, if any is.
    #[serde(skip_serializing_if = "Option::is_none")]
    example: Option<&'static str>,
}

#[wasm_bindgen(unchecked_return_type = "Explanation")]
pub fn explain(
    #[wasm_bindgen(unchecked_param_type = "ExplainRequest")] request: JsValue,
) -> Result<JsValue, JsValue> {
    let ExplainRequest { source, hardware, schedule } = from_js(request)?;
    let subject = source.parse()?;
    if hardware.target == Target::Recording && subject.kind() != Kind::Recording {
        return Err(Fault::option("no kernel is generated for a recording").into());
    }
    let space = if schedule.is_some() { KernelSpace::unrefined } else { KernelSpace::new };
    let problem = subject.problem(&hardware, space).map_err(Fault::other)?;
    let point = schedule.and_then(|schedule| problem.adapt(&schedule));
    let point = point.unwrap_or_else(|| problem.default_point());
    let (parameters, obstacle) = (problem.parameters(&point), problem.obstacle(&point));
    Ok(to_js(&Explanation {
        axes: problem.axes().iter().filter(|axis| parameters.contains_key(&axis.name)).cloned().collect(),
        source: problem.program(&point).ok().filter(|_| obstacle.is_none()).map(|program| program.source),
        loops: problem.loops(&point),
        parameters,
        obstacle,
    }))
}

#[wasm_bindgen(js_name = readLog, unchecked_return_type = "LoggedRun[]")]
pub fn read_log(text: &str) -> Result<JsValue, JsValue> {
    let mut runs = IndexMap::<_, Vec<Record>>::new();
    for record in Log::read(text.as_bytes()).map_err(Fault::other)?.records {
        let key = (record.workload.hash.clone(), record.workload.cold_weights, record.hardware.fingerprint());
        runs.entry(key).or_default().push(record);
    }
    let run = |records: Vec<Record>| LoggedRun { example: example(&records[0].workload), records };
    Ok(to_js(&Vec::from_iter(runs.into_values().map(run))))
}

fn example(WorkloadId { hash, sizes, .. }: &WorkloadId) -> Option<&'static str> {
    let sizes = Vec::from_iter(sizes.clone());
    let is_it = |text: &str| {
        Subject::read(Kind::of(text), text, &sizes, &Default::default())
            .is_ok_and(|own| own.id().hash == *hash)
    };
    tuning::examples().find(|(_, text)| is_it(text)).map(|(name, _)| name)
}

//! Random schedules on wasm, or through the browser's own compiler, which refuses shaders that naga accepts.
//! Tests call this; the JS API does not offer it.

use serde::{Deserialize, Serialize};
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use super::convert::{from_js, to_js};
use super::error::ApiError;
use super::request::{Placement, Source};
use super::socket::Sockets;
use crate::device::wasm::Runners;
use crate::device_check::{self, check_program, random_points};
use crate::kernel_space::KernelSpace;
use crate::measure::Measurer;
use crate::space::{Parameters, Space};
use crate::subject::{Problem, Subject};
use crate::trial::Verdict;

#[derive(Deserialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleCheck {
    source: Source,
    placement: Placement,
    /// Of random schedules.
    count: usize,
    seed: u64,
    /// Whether the default schedule follows them, and the likeliest of each rewritten form.
    #[serde(default)]
    with_likeliest: bool,
}

#[derive(Serialize, Tsify)]
struct CheckedSchedule {
    parameters: Parameters,
    /// `passed`, `unchecked`, or the failure's message.
    outcome: String,
}

#[wasm_bindgen(js_name = randomWorkload)]
pub fn random_workload(seed: u32) -> String {
    device_check::random_workload(seed.into())
}

#[wasm_bindgen(js_name = checkSchedules, unchecked_return_type = "CheckedSchedule[]")]
pub async fn check_schedules(
    request: Ts<ScheduleCheck>,
    sockets: Sockets,
    runners: Runners,
) -> Result<JsValue, ApiError> {
    let ScheduleCheck { source, placement, count, seed, with_likeliest } = from_js(request)?;
    let subject = source.parse()?;
    let Subject::Workload(workload) = &subject else {
        return Err(ApiError::other("only a workload has schedules"));
    };
    let (location, test_data) =
        (placement.location(&subject, None, (sockets, &runners))?, (seed, &Default::default()));
    let mut measurer = location
        .open(&subject, source.text()?, &Default::default(), test_data, Default::default())
        .await?
        .remove(0);
    let space = KernelSpace::with_winograd(workload, measurer.hardware()).map_err(ApiError::other)?;
    let mut points = Vec::from_iter(random_points(&space, seed).take(count));
    if with_likeliest {
        points.extend([space.default_point()].into_iter().chain(space.rewrites()));
    }

    let mut checked = Vec::new();
    for point in points {
        let program = space.program(&point).map_err(ApiError::other)?;
        let outcome = match check_program(&mut measurer, &program, None).await {
            Ok(Verdict::Passed) => "passed".into(),
            Ok(Verdict::Unchecked) => "unchecked".into(),
            Err(failure) => failure.message,
        };
        checked.push(CheckedSchedule { parameters: space.parameters(&point), outcome });
    }
    Ok(to_js(&checked))
}

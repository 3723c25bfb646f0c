//! The page's check of a device, and its peaks. The JS API does not offer these.

use serde::Serialize;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;

use super::convert::{from_js, to_js};
use super::error::ApiError;
use super::host::JsHost;
use super::request::Placement;
use super::socket::Sockets;
use crate::device::wasm::Runners;
use crate::device_check::{self, Finding, OPENING_TEXT, Status, USUAL_SECONDS};
use crate::measure::AnyMeasurer;
use crate::tuning::Host;

#[derive(Serialize, Tsify)]
struct CheckReport {
    status: Status,
    markdown: String,
}

#[wasm_bindgen(js_name = checkDevice, unchecked_return_type = "CheckReport")]
pub async fn check_device(
    placement: Ts<Placement>,
    host: JsHost,
    sockets: Sockets,
    runners: Runners,
    #[wasm_bindgen(unchecked_param_type = "(finding: Finding) => void")] show: js_sys::Function,
) -> Result<JsValue, ApiError> {
    let show = |finding: &Finding| _ = show.call1(&JsValue::NULL, &to_js(finding));
    let mut measurer = open(placement, &host, (sockets, &runners)).await?;
    let report = device_check::run(&mut measurer, (0, USUAL_SECONDS), &host, show).await;
    Ok(to_js(&CheckReport { status: report.status(), markdown: report.markdown() }))
}

#[wasm_bindgen(js_name = measurePeaks, unchecked_return_type = "Peaks")]
pub async fn measure_peaks(
    placement: Ts<Placement>,
    host: JsHost,
    sockets: Sockets,
    runners: Runners,
) -> Result<JsValue, ApiError> {
    let mut measurer = open(placement, &host, (sockets, &runners)).await?;
    Ok(to_js(&device_check::measure_peaks(&mut measurer, None, &host).await?))
}

async fn open(
    placement: Ts<Placement>,
    host: &JsHost,
    means: (Sockets, &Runners),
) -> Result<AnyMeasurer, ApiError> {
    let (subject, test_data) = (device_check::opening_subject(), (0, &Default::default()));
    let location = from_js(placement)?.location(&subject, None, means)?;
    Ok(location
        .open(&subject, OPENING_TEXT, &Default::default(), test_data, host.observer())
        .await?
        .remove(0))
}

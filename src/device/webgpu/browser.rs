//! What differs in a browser, on a page or in a worker.

use std::borrow::Cow;

use futures_channel::oneshot::Receiver;
use wasm_bindgen::prelude::*;

use crate::device::user_agent;

pub const NO_ADAPTER: &str = "the browser gave no WebGPU adapter: WebGPU may be missing or turned off, \
    the page may not be on https or localhost, or it may need a reload after losing the GPU. \
    Under Node, install the package `webgpu`, or choose the device \"wasm\"";

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setInterval)]
    fn set_interval(handler: &Closure<dyn Fn()>, milliseconds: u32) -> JsValue;
    #[wasm_bindgen(js_name = clearInterval)]
    fn clear_interval(interval: &JsValue);
}

pub fn instance() -> Option<wgpu::Instance> {
    // wgpu panics where there is no WebGPU at all.
    let has_webgpu = property(&navigator(), "gpu").is_object();
    has_webgpu.then(|| wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle()))
}

pub fn name_and_driver(device: &wgpu::Device) -> (String, String) {
    let info = device.as_webgpu().map(|device| property(device, "adapterInfo")).unwrap_or_default();
    let mut parts = ["vendor", "architecture", "description"].map(|key| text(&info, key)).to_vec();
    parts.retain(|part| !part.is_empty());
    parts.dedup();
    let name = if parts.is_empty() { "unnamed adapter".into() } else { parts.join(" ") };
    (name, browser())
}

pub fn dialect(source: &str) -> Cow<'_, str> {
    source.into()
}

/// What a callback of the device sends, or `None` if the device was lost first.
pub async fn wait<T>(device: &wgpu::Device, callback: Receiver<T>) -> Option<T> {
    thread_local!(static IS_FIREFOX: bool = browser().starts_with("Firefox"));
    let _timer = IS_FIREFOX.with(|&is_firefox| is_firefox.then(|| PollTimer::start(device.queue())));
    callback.await.ok()
}

/// Firefox looks for finished work every 100 ms, and whenever something is submitted. Nothing
/// waits on this timer, so a hidden tab that throttles it is only slower.
struct PollTimer {
    interval: JsValue,
    _handler: Closure<dyn Fn()>,
}

impl PollTimer {
    fn start(queue: wgpu::Queue) -> PollTimer {
        let handler = Closure::<dyn Fn()>::new(move || _ = queue.submit([]));
        PollTimer { interval: set_interval(&handler, 1), _handler: handler }
    }
}

impl Drop for PollTimer {
    fn drop(&mut self) {
        clear_interval(&self.interval);
    }
}

fn browser() -> String {
    user_agent::product(text(&navigator(), "userAgent"))
}

fn navigator() -> JsValue {
    property(&js_sys::global(), "navigator")
}

fn property(object: &JsValue, key: &str) -> JsValue {
    js_sys::Reflect::get(object, &key.into()).unwrap_or_default()
}

fn text(object: &JsValue, key: &str) -> String {
    property(object, key).as_string().unwrap_or_default()
}

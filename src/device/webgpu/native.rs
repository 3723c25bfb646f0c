//! What differs on a native driver.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_channel::oneshot::Receiver;

pub const NO_ADAPTER: &str = "no WebGPU adapter was found: install a Vulkan, Metal or Direct3D 12 driver \
    (on Linux, mesa-vulkan-drivers includes one that needs no GPU)";

pub fn instance() -> Option<wgpu::Instance> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    // A debug build would otherwise time its kernels under the driver's validation layers.
    descriptor.flags = wgpu::InstanceFlags::empty();
    Some(wgpu::Instance::new(descriptor.with_env()))
}

pub fn name_and_driver(device: &wgpu::Device) -> (String, String) {
    let info = device.adapter_info();
    let parts = [info.backend.to_str(), &info.driver, &info.driver_info];
    let driver = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ");
    (info.name, driver)
}

/// naga has subgroups, but rejects the directive that browsers require. Line numbers are kept.
pub fn dialect(source: &str) -> Cow<'_, str> {
    source.replace("enable subgroups;", "").into()
}

/// What a callback of the device sends, or `None` if the device was lost first.
pub async fn wait<T>(device: &wgpu::Device, mut callback: Receiver<T>) -> Option<T> {
    // wgpu panics when the driver reports a loss during the wait.
    let poll = AssertUnwindSafe(|| device.poll(wgpu::PollType::wait_indefinitely()));
    catch_unwind(poll).ok()?.ok()?;
    callback.try_recv().ok()?
}

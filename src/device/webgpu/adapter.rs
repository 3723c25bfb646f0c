//! Chooses an adapter, and describes it.

use wgpu::Features;

use super::{Queue, host};
use crate::hardware::{Gpu, Hardware, Limits, Restriction, Target};

pub async fn request(restriction: Option<Restriction>) -> Result<(Queue, Hardware), String> {
    let options = wgpu::RequestAdapterOptions {
        power_preference: wgpu::PowerPreference::HighPerformance,
        ..Default::default()
    };
    let instance = host::instance().ok_or(host::NO_ADAPTER)?;
    let adapter = instance.request_adapter(&options).await.map_err(|_| host::NO_ADAPTER)?;

    let (info, offered) = (adapter.get_info(), adapter.features());
    let whole = Gpu {
        f16: offered.contains(Features::SHADER_F16),
        subgroup_size: offered.contains(Features::SUBGROUP).then_some(info.subgroup_min_size.max(4)),
        limits: with_limits!(adapter.limits(), Limits::default()),
        multiprocessors: None,
    };
    let gpu = restriction.map_or(whole, |restriction| whole.restricted(&restriction));

    // A browser lets a template both read and write a texture of one 32-bit channel. Natively that needs the second.
    let mut features =
        offered & (Features::TIMESTAMP_QUERY | Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES);
    features.set(Features::SHADER_F16, gpu.f16);
    features.set(Features::SUBGROUP, gpu.subgroup_size.is_some());
    // As in a browser, no device has less than the defaults, which Stormdrop's own buffers and shader rely on.
    let least = with_limits!(Limits::default(), adapter.limits());
    let limits = with_limits!(gpu.limits, adapter.limits()).or_better_values_from(&least);
    let descriptor = wgpu::DeviceDescriptor {
        required_features: features,
        required_limits: limits.or_worse_values_from(&adapter.limits()),
        ..Default::default()
    };
    let (device, queue) = adapter.request_device(&descriptor).await.map_err(no_device)?;

    let (name, driver) = host::name_and_driver(&device);
    let software = info.device_type == wgpu::DeviceType::Cpu || names_software(&name);
    let hardware = Hardware { name, driver, software, emulated: false, target: Target::WebGpu(gpu) };
    Ok((Queue::new(device, queue), hardware))
}

pub fn no_device(cause: impl std::fmt::Display) -> String {
    format!("the WebGPU adapter gave no working device: {cause}")
}

/// Browsers do not flag a software driver that the system gave them as its GPU.
fn names_software(name: &str) -> bool {
    let name = name.to_lowercase();
    ["swiftshader", "llvmpipe", "lavapipe", "software", "basic render", "microsoft warp"]
        .iter()
        .any(|software| name.contains(software))
}

/// The limits that bear on a kernel, from one struct of them to another.
macro_rules! with_limits {
    ($from:expr, $base:expr) => {
        with_limits!(
            $from,
            $base,
            max_compute_workgroup_storage_size,
            max_compute_invocations_per_workgroup,
            max_compute_workgroup_size_x,
            max_compute_workgroups_per_dimension,
            max_storage_buffers_per_shader_stage,
            max_storage_buffer_binding_size,
            max_buffer_size
        )
    };
    ($from:expr, $base:expr, $($limit:ident),*) => {{
        let (from, mut limits) = ($from, $base);
        $(limits.$limit = from.$limit;)*
        limits
    }};
}
use with_limits;

//! Chooses an adapter, and describes it.

use wgpu::Features;

use super::{OpenError, Queue, host};
use crate::hardware::{Gpu, Hardware, Limits, Target};

/// What the device that will run the tuned kernel has, where that is less than the adapter offers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ceiling {
    pub limits: Limits,
    pub f16: bool,
    pub subgroups: bool,
}

pub async fn request(ceiling: Option<Ceiling>) -> Result<(Queue, Hardware), OpenError> {
    let options = wgpu::RequestAdapterOptions {
        power_preference: wgpu::PowerPreference::HighPerformance,
        ..Default::default()
    };
    let instance = host::instance().ok_or(OpenError::NoAdapter)?;
    let adapter = instance.request_adapter(&options).await.map_err(|_| OpenError::NoAdapter)?;

    let mut wanted = Features::TIMESTAMP_QUERY;
    wanted.set(Features::SHADER_F16, ceiling.is_none_or(|ceiling| ceiling.f16));
    wanted.set(Features::SUBGROUP, ceiling.is_none_or(|ceiling| ceiling.subgroups));
    let features = adapter.features() & wanted;
    let descriptor = wgpu::DeviceDescriptor {
        required_features: features,
        required_limits: adapter.limits(),
        ..Default::default()
    };
    let (device, queue) =
        adapter.request_device(&descriptor).await.map_err(|error| OpenError::NoDevice(error.to_string()))?;

    let info = adapter.get_info();
    let (name, driver) = host::name_and_driver(&device);
    let software = info.device_type == wgpu::DeviceType::Cpu || names_software(&name);
    let gpu = Gpu {
        f16: features.contains(Features::SHADER_F16),
        subgroup_size: features.contains(Features::SUBGROUP).then_some(info.subgroup_min_size.max(4)),
        limits: limits(&device.limits(), ceiling.map(|ceiling| ceiling.limits)),
    };
    Ok((
        Queue::new(device, queue),
        Hardware { name, driver, software, emulated: false, target: Target::WebGpu(gpu) },
    ))
}

/// Browsers do not flag a software driver that the system gave them as its GPU.
fn names_software(name: &str) -> bool {
    let name = name.to_lowercase();
    ["swiftshader", "llvmpipe", "lavapipe", "software", "basic render", "microsoft warp"]
        .iter()
        .any(|software| name.contains(software))
}

fn limits(offered: &wgpu::Limits, ceiling: Option<Limits>) -> Limits {
    macro_rules! least {
        ($($limit:ident),*) => {
            Limits { $($limit: ceiling.map_or(offered.$limit, |most| most.$limit.min(offered.$limit))),* }
        };
    }
    least!(
        max_compute_workgroup_storage_size,
        max_compute_invocations_per_workgroup,
        max_compute_workgroup_size_x,
        max_compute_workgroups_per_dimension,
        max_storage_buffers_per_shader_stage,
        max_storage_buffer_binding_size,
        max_buffer_size
    )
}

//! What a device is: its identity, limits and features.

use serde::{Deserialize, Serialize};

/// The lanes of a vector on a GPU.
pub const VECTOR: i64 = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(missing_as_null))]
#[serde(rename_all = "camelCase")]
pub struct Hardware {
    /// The adapter, as a person would name it.
    pub name: String,
    /// The browser and its version, or the native driver and its version. Either changes timings.
    pub driver: String,
    /// The adapter runs on the CPU, so its times say nothing about a GPU.
    pub software: bool,
    pub f16: bool,
    /// The least number of invocations in a subgroup, where the device has subgroups.
    pub subgroup_size: Option<u32>,
    pub limits: Limits,
}

/// The WebGPU limits that bear on a kernel, under their WebGPU names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub max_compute_workgroup_storage_size: u32,
    pub max_compute_invocations_per_workgroup: u32,
    pub max_compute_workgroup_size_x: u32,
    pub max_compute_workgroups_per_dimension: u32,
    pub max_storage_buffers_per_shader_stage: u32,
    pub max_storage_buffer_binding_size: u64,
    pub max_buffer_size: u64,
}

impl Default for Limits {
    /// What every WebGPU device has.
    fn default() -> Limits {
        Limits {
            max_compute_workgroup_storage_size: 16 << 10,
            max_compute_invocations_per_workgroup: 256,
            max_compute_workgroup_size_x: 256,
            max_compute_workgroups_per_dimension: 65_535,
            max_storage_buffers_per_shader_stage: 8,
            max_storage_buffer_binding_size: 128 << 20,
            max_buffer_size: 256 << 20,
        }
    }
}

impl Limits {
    pub fn invocations(&self) -> u32 {
        self.max_compute_invocations_per_workgroup.min(self.max_compute_workgroup_size_x)
    }

    pub fn buffer_bytes(&self) -> u64 {
        self.max_storage_buffer_binding_size.min(self.max_buffer_size)
    }
}

impl Hardware {
    /// Equal for two descriptions exactly when a time measured on one holds on the other.
    pub fn fingerprint(&self) -> String {
        format!("{} | {}", self.name, self.driver)
    }
}

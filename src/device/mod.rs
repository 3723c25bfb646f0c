//! Runs and times a program.

mod accelerator;
#[cfg(not(target_arch = "wasm32"))]
mod batch;
mod clock;
mod cold;
#[cfg(not(target_arch = "wasm32"))]
pub mod cpu;
#[cfg(not(target_arch = "wasm32"))]
pub mod cuda;
#[cfg(not(target_arch = "wasm32"))]
mod emulation;
mod probe;
#[cfg(not(target_arch = "wasm32"))]
pub mod scratch;
#[cfg(target_arch = "wasm32")]
mod user_agent;
#[cfg(target_arch = "wasm32")]
pub mod wasm;
#[cfg(feature = "webgpu")]
pub mod webgpu;
#[cfg(not(feature = "webgpu"))]
pub mod webgpu {
    /// None ever opens, so any accelerator's type will do.
    pub use super::cuda::Device;

    pub async fn open(_: Option<crate::hardware::Restriction>) -> Result<Device, String> {
        Err("this build lacks the `webgpu` feature".into())
    }
}

pub use accelerator::{Accelerator, Kernel};
pub use clock::{Clock, Reading, Repeats};
pub use cold::{ColdMemory, cold_bytes};
#[cfg(not(target_arch = "wasm32"))]
pub use emulation::emulator;
pub use probe::{DeviceKind, Probe};

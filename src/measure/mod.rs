//! Checks and times a candidate kernel, on a local, remote, replayed or simulated device.

mod accelerator;
mod any;
#[cfg(not(target_arch = "wasm32"))]
mod cpu;
mod draws;
mod execute;
mod fixture;
mod location;
mod measurer;
mod network_fixture;
mod noisy_replay;
mod observer;
mod ranged_fixture;
pub mod remote;
mod replay;
#[cfg(not(target_arch = "wasm32"))]
mod simulation;
mod tolerance;

pub use accelerator::{AcceleratorKernel, AcceleratorMeasurer};
pub use any::AnyMeasurer;
#[cfg(not(target_arch = "wasm32"))]
pub use cpu::CpuMeasurer;
pub use draws::Draw;
pub use execute::{Run, execute};
pub use location::Location;
pub use measurer::{Job, Measurer};
pub use noisy_replay::{NoisyReplay, SampleLog};
pub use observer::{Observer, POLL_INTERVAL};
pub use replay::{RecordedSamples, Replay};
#[cfg(not(target_arch = "wasm32"))]
pub use simulation::Simulation;
pub use tolerance::{Precision, Tolerance};

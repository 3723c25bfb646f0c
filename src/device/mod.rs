//! Runs and times a program.

mod clock;
mod probe;
pub mod webgpu;

pub use clock::{Clock, Pace, Reading};
pub use probe::Probe;

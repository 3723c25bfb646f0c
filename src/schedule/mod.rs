//! Derives a workload's schedules from its index expressions. Nothing here knows that a workload is a matmul.
//!
//! `lift` makes a workload a [`Pipeline`] of stages, and `rewrites` gives other [`Forms`] of it. `rules` offers the
//! [`Decisions`] of each form, as far as the target's [`Capabilities`] allow. A point gives each decision a value, and
//! `decode` makes a [`Schedule`] of it.

mod capabilities;
mod decisions;
mod decode;
mod dot;
mod editor;
mod forms;
mod heuristics;
mod lift;
mod moves;
mod pipeline;
mod ranking;
mod rewrites;
mod rounding;
mod rules;
mod sizes;
mod tiling;

pub use capabilities::{Capabilities, CoreModel, DotProduct, MachineModel, Tails};
pub use decisions::Decisions;
pub use forms::{Form, Forms};
pub use heuristics::plain_tiling;
pub use pipeline::{Computation, Key, Pipeline, Reduction, Stage, Weighting};
pub use sizes::ceil_div;
pub use tiling::{
    Layout, LoopAxis, ReductionTiling, Schedule, StageSchedule, Staging, Tile, Tiling, Unrolled,
};

//! Cost models: those that a search fits as it goes, and those that are trained on data sets beforehand.

mod correction;
pub mod data;
mod linear;
pub mod metrics;
pub mod model;
mod online;
mod process;
pub mod replay;
mod shared;
mod trees;

pub use correction::FineTuning;
pub use online::CostModel;
pub use process::{Belief, Process, Relevance, Sample};
pub use shared::{Experience, SharedModel};

#[cfg(test)]
mod tests;

//! Whole networks: from an ONNX file or a built-in name to tasks in the workload language.

mod assembly;
mod bands;
mod batch_norm;
mod concat;
mod constant;
mod decoder;
mod evaluate;
mod extract;
mod formulas;
mod fusion;
mod import;
mod layout;
mod memory;
mod merging;
mod missing_files;
mod model;
mod network;
pub mod onnx;
mod operators;
mod random_weights;
mod reference;
mod sharing;
mod simplify;
mod size_arithmetic;
mod tensor;
mod tensor_graph;
mod text;
mod weight;
pub mod zoo;

pub use assembly::Assembly;
pub use import::{Imported, import};
pub use missing_files::{MissingFiles, warnings};
pub use model::{Dimension, Model};
pub use network::{Layer, Network, Operand, Plan, PlanTensor, Task};
pub use random_weights::uniform;
pub use reference::Reference;
pub use text::is_port_of_task;
pub use weight::Weight;

/// An error is a message for the user.
pub type Result<T> = std::result::Result<T, String>;

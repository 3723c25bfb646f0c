//! What a user brings to be tuned: a workload, a template, a recording or a network, and their own data for it.

mod data;
mod kinds;
mod problem;

pub use data::{Arrays, Data, GivenShape, Port, SharedBuffer, lengths_of, read_arrays};
pub use kinds::{Generator, Kind, Subject, built_in, built_in_names, examples};
pub use problem::{Problem, hashed_program};

//! Joins a problem, a search, a measurer and the log.

mod measurer;

pub use measurer::Measurer;

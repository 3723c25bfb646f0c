//! What several groups of tests share.

pub mod classifying;
pub mod decoder;
pub mod device;
pub mod hard_values;
pub mod model;
pub mod properties;
pub mod sandbox;

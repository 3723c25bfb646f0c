//! What a schedule will cost, worked out with no device: the counts of its kernels, the features that a learned model
//! sees, an analytical estimate of its time, and the default schedule that the estimate leads to.

mod analysis;
mod counter;
mod counts;
mod descent;
mod estimate;
mod features;
mod gpu;

pub use analysis::{Constraints, analyse, describe};
pub use counts::KernelCounts;
pub use descent::{Estimated, ranked, refined_points};
pub use features::FeatureNormaliser;
pub use gpu::{GpuCosts, registers};

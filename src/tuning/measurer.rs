//! What a tuning asks of a device.

use crate::hardware::Hardware;
use crate::program::Program;
use crate::record::{Failure, Verdict};

/// Runs programs of one workload.
#[expect(async_fn_in_trait, reason = "a tuning stays on one thread")]
pub trait Measurer {
    /// A compiled program with its buffers. Dropping it frees them.
    type Kernel;

    fn hardware(&self) -> &Hardware;

    /// Compiles, warms up and probes a program, which is refused as a timeout if one run would
    /// plainly take longer than `hopeless` seconds.
    async fn load(&mut self, program: &Program, hopeless: Option<f64>) -> Result<Self::Kernel, Failure>;

    /// Checks the kernel's outputs. Until then its times do not count.
    async fn check(&mut self, kernel: &mut Self::Kernel) -> Result<Verdict, Failure>;

    /// One fresh sample of the time of one run, in seconds. It is positive.
    async fn time(&mut self, kernel: &mut Self::Kernel) -> Result<f64, Failure>;

    /// Replaces a lost device, which makes every kernel loaded so far useless.
    async fn reopen(&mut self) -> Result<(), Failure>;
}

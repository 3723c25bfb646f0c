//! Joins a problem, a search, a measurer and the log.

mod gpu;
mod host;
mod measurer;
mod options;
mod report;

pub use gpu::{GpuKernel, GpuMeasurer};
pub use host::Host;
pub use measurer::Measurer;
pub use options::{Budget, Options, Strategy, parse_time};
pub use report::{Best, Event, Speedup, Stop, Trial, Tuned};

use crate::lower::Unfit;
use crate::record::{Failure, Record};
use crate::workload::Workload;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Options(String),
    #[error(transparent)]
    Unfit(#[from] Unfit),
    #[error("a logged record cannot be used: {0}")]
    History(String),
    #[error("the log could not be written: {0}")]
    Log(String),
    #[error("no kernel worked ({trials} tried, then {stop}). The first failed with: {first}")]
    NothingWorks { trials: u32, stop: Stop, first: Failure },
}

impl Error {
    /// Whether the fault is in what the user gave.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Error::Options(_) | Error::Unfit(_) | Error::History(_))
    }
}

/// Finds the fastest kernel for a workload on the measurer's device. `history` is the log so far,
/// in order, and may hold other workloads and devices.
pub async fn tune(
    _workload: &Workload,
    _measurer: &mut impl Measurer,
    _options: &Options,
    _history: &[Record],
    _host: &mut impl Host,
) -> Result<Tuned, Error> {
    todo!()
}

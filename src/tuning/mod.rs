//! Joins a problem, a search, a measurer and the log.

#[cfg(not(target_arch = "wasm32"))]
mod cpu;
mod gpu;
mod host;
mod measurer;
mod options;
mod past;
mod problem;
mod report;
mod tuner;

#[cfg(not(target_arch = "wasm32"))]
pub use cpu::CpuMeasurer;
pub use gpu::{GpuKernel, GpuMeasurer};
pub use host::{Host, unless_stopped};
pub use measurer::Measurer;
pub use options::{Budget, Options, Strategy, parse_time};
pub use problem::Problem;
pub use report::{Best, Event, Speedup, Stop, Trial, Tuned};

use crate::lower::{KernelSpace, Unfit};
use crate::record::{Failure, Record, WorkloadId};
use crate::search::Plan;
use crate::workload::Workload;
use past::Past;
use tuner::Tuner;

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
    #[error("nothing was measured: {0}")]
    NothingMeasured(Stop),
}

impl Error {
    /// Whether the fault is in what the user gave.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Error::Options(_) | Error::Unfit(_) | Error::History(_))
    }
}

/// Finds the fastest kernel for a workload. The measurers are of one hardware: the first is open, and
/// the others join as they open. `history` is the log so far, in order, and may hold other workloads
/// and devices.
pub async fn tune(
    workload: &Workload,
    measurers: &mut [impl Measurer],
    options: &Options,
    history: &[Record],
    host: &mut impl Host,
) -> Result<Tuned, Error> {
    let space = KernelSpace::new(workload, measurers[0].hardware())?;
    tune_problem(&space, WorkloadId::of(workload), measurers, options, history, host).await
}

/// [`tune`], for any space of programs.
pub async fn tune_problem(
    problem: &impl Problem,
    workload: WorkloadId,
    measurers: &mut [impl Measurer],
    options: &Options,
    history: &[Record],
    host: &mut impl Host,
) -> Result<Tuned, Error> {
    options.validate()?;
    history.iter().chain(&options.priors).try_for_each(Record::validate).map_err(Error::History)?;
    let budget = options.budget()?;
    let past = Past::recall(problem, &workload, measurers[0].hardware(), history, &options.priors);
    let plan = Plan {
        explore: budget.explore as usize,
        trials: budget.trials as usize,
        suggestions: past.suggestions,
        seed: options.seed,
    };
    let mut tuner = Tuner::new(problem, workload, measurers, host, budget, options.time);
    tuner.replay(past.trials);
    let stop = tuner.search(&plan).await?;
    tuner.conclude(stop, options.seed).await
}

#[cfg(test)]
mod tests;

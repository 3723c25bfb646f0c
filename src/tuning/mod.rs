//! Runs a tuning: a search proposes candidates, measurers check and time them, and the log keeps each trial.

mod export;
mod fallback;
mod final_check;
mod host;
mod manual;
pub mod network;
mod options;
mod report;
mod resume;
mod throughput;
mod transfer;
mod tuner;
mod winners;

pub use crate::search::Strategy;
pub use final_check::FinalCheck;
pub use host::{Host, inputs_for_trials};
pub use manual::{Sizes, read_schedules, read_sizes};
pub use options::{Budget, Options, parse_time};
pub use report::{
    Best, BucketReport, Event, ExportCandidate, Fallback, Generation, Speedup, Stop, TaskReport, Trial, Tuned,
};
pub use resume::logged_point;
pub use throughput::{Throughput, multiply_adds};
pub use transfer::Prior;
pub use winners::{WINNERS_FILE, Winners};

use crate::hardware::Unsupported;
use crate::kernel_space::KernelSpace;
use crate::learn::FineTuning;
use crate::measure::Measurer;
use crate::record::{Record, WorkloadId};
use crate::search::Settings;
use crate::subject::{Problem, Subject};
use crate::trial::Failure;
use resume::Resumed;
use transfer::{Profiler, Transfer};
use tuner::Tuner;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Options(String),
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    #[error("a logged record cannot be used: {0}")]
    History(String),
    #[error("the log could not be written: {0}")]
    Log(String),
    #[error("no kernel worked ({trials} tried, then {stop}). The first failed with: {first}")]
    NothingWorks { trials: u32, stop: Stop, first: Failure },
    #[error("the template fails with the values in its source: {0}")]
    DefaultFails(Failure),
    #[error("nothing was measured: {0}")]
    NothingMeasured(Stop),
    #[error("{0}")]
    Mismatch(String),
}

impl Error {
    /// Whether the fault is in what the user gave.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Error::DefaultFails(failure) => !failure.is_device_lost(),
            _ => matches!(self, Error::Options(_) | Error::Unsupported(_) | Error::History(_)),
        }
    }
}

/// [`tune`], for any subject, and with the fallback that its export needs and the rates that its summary gives.
pub async fn tune_any(
    subject: &Subject,
    measurers: &mut [impl Measurer],
    options: &Options,
    history: &[Record],
    host: &mut impl Host,
) -> Result<Tuned, Error> {
    let tuned = match subject.network()? {
        Some(whole) => {
            Tuned { workload: subject.id(), ..network::tune(whole, measurers, options, history, host).await? }
        }
        None => tune(subject, measurers, options, history, host).await?,
    };
    let fallback = fallback::find(subject, &tuned, options.seed, &mut measurers[0], host).await;
    let can_probe = tuned.stop != Stop::DeviceLost && !tuned.hardware.emulated && !host.should_stop();
    let throughput = Throughput::of(subject, &tuned, measurers.first_mut().filter(|_| can_probe)).await;
    Ok(Tuned { fallback, throughput, ..tuned })
}

/// Finds the fastest kernel for a subject that is not a network. The measurers are of one hardware: the first is open, and
/// the others join as they open. `history` is the log so far, in order, and may hold other workloads
/// and devices.
pub async fn tune(
    subject: impl Into<Subject>,
    measurers: &mut [impl Measurer],
    options: &Options,
    history: &[Record],
    host: &mut impl Host,
) -> Result<Tuned, Error> {
    let subject = subject.into();
    let space = if options.allows_winograd() { KernelSpace::with_winograd } else { KernelSpace::new };
    let problem = subject.problem(measurers[0].hardware(), space)?;
    tune_problem(&*problem, subject.id(), measurers, options, history, host).await
}

/// [`tune`], for any space of programs.
async fn tune_problem(
    problem: &dyn Problem,
    workload: WorkloadId,
    measurers: &mut [impl Measurer],
    options: &Options,
    history: &[Record],
    host: &mut impl Host,
) -> Result<Tuned, Error> {
    validate(options, history)?;
    let budget = options.budget_for(problem)?;
    let given = manual::points(problem, &options.schedules, host)?;
    let hardware = measurers[0].hardware();
    let logged = Resumed::recall(problem, &workload, hardware, history);
    let profiler = Profiler::new(problem, &workload, hardware);
    let transfer = Transfer::new(&options.prior, &logged.elsewhere, &profiler.series);
    let mut advice = transfer.advice(problem, &workload, hardware);
    advice
        .advisers
        .extend(transfer.prior_model(profiler).map(|prior_model| prior_model.adviser(FineTuning::fit(&[]))));
    if !options.prior.is_empty() {
        host.report(Event::Prior { used: !advice.advisers.is_empty() || !advice.prospects.is_empty() });
    }
    let settings = Settings {
        strategy: options.strategy(),
        workers: measurers.len(),
        explore: budget.explore as usize,
        trials: budget.trials as usize,
        advice,
        seed: options.seed,
    };
    let mut tuner = Tuner::new(problem, workload, measurers.iter_mut().collect(), host, budget, options);
    tuner.replay(logged.trials);
    let stop = if options.searches() {
        tuner.search(&given, &settings).await
    } else {
        tuner.measure_only(&given).await
    }?;
    tuner.conclude(stop, options.seed).await
}

fn validate(options: &Options, history: &[Record]) -> Result<(), Error> {
    options.validate()?;
    history.iter().try_for_each(Record::validate).map_err(Error::History)
}

#[cfg(test)]
mod tests;

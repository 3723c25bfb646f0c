//! Tunes a whole network: its tasks share one budget, and their winners become one program.

mod advice;
mod conclusion;
mod deadline;
mod generation;
mod task;
mod task_host;
mod task_search;
#[cfg(all(test, not(target_arch = "wasm32")))]
mod tests;
mod tuner;
mod turns;

pub use deadline::time_left;
pub use tuner::NetworkTuner;

use std::rc::Rc;

use web_time::Instant;

use super::{Error, Event, Host, Options, Stop, Strategy, Tuned, validate};
use crate::graph::Network;
use crate::measure::Measurer;
use crate::record::Record;
use deadline::Deadline;

pub(super) async fn tune(
    network: Rc<Network>,
    measurers: &mut [impl Measurer],
    options: &Options,
    history: &[Record],
    host: &mut impl Host,
) -> Result<Tuned, Error> {
    if !options.schedules.is_empty() {
        return Err(Error::Options(
            "a schedule is of one kernel, and a network or a range of sizes has one for each task and bucket"
                .into(),
        ));
    }
    validate(options, history)?;
    let (start, hardware) = (Instant::now(), measurers[0].hardware().clone());
    let budget = options.budget_of_network(network.workloads.len() as u32)?;
    host.report(Event::Started { hardware: hardware.clone(), budget });
    let mut tuner = NetworkTuner::with_options(network, &hardware, options)?;
    if budget.trials > 0 {
        tuner.learn_from(&options.prior, history, host);
        tuner.recall(history);
    }
    let resumed = tuner.trials();
    tuner.report_replayed(host);
    host.report(Event::Tasks { tasks: tuner.report() });

    tuner.deadline =
        options.time.map(|limit| Deadline::after(time_left(limit, start.elapsed().as_secs_f64())));
    // Under a time limit the storm has the same share of the time as of the trials.
    let storm = (budget.explore as usize, Some(f64::from(budget.explore) / f64::from(budget.trials.max(1))));
    let mut stop = match options.strategy() {
        Strategy::Droplet => Stop::Trials,
        Strategy::Dpansor => tuner.explore(Strategy::Ansor, storm, measurers, host).await?,
        strategy => tuner.explore(strategy, storm, measurers, host).await?,
    };
    if budget.exploit > 0 && !matches!(stop, Stop::Requested | Stop::DeviceLost) {
        stop = tuner.descend((budget.exploit as usize, Some(1.0)), measurers, host).await?;
    }
    tuner.conclude(stop, resumed, measurers, host).await
}

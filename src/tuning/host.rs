//! What a tuning asks of the program that runs it.

use std::pin::pin;
use std::time::Duration;

use futures_timer::Delay;
use futures_util::future::{Either, select};

use super::{Error, Event, Stop};
use crate::record::Record;
use crate::search::Sight;

/// How often a wait for a worker looks whether it should stop.
pub(super) const GLANCE: Duration = Duration::from_millis(100);

#[expect(async_fn_in_trait, reason = "a tuning stays on one thread")]
pub trait Host {
    /// Adds a record to the log, durably by the time it returns. An error ends the tuning.
    async fn append(&mut self, record: &Record) -> Result<(), String>;

    fn report(&mut self, event: Event);

    /// Only a lesson cares for these.
    fn watch(&mut self, _: Sight) {}

    /// Asked before every trial and every sample.
    fn should_stop(&self) -> bool;
}

/// Waits for a tuning's first worker, unless the host tires of it.
pub async fn unless_stopped<T>(waiting: impl Future<Output = T>, host: &impl Host) -> Result<T, Error> {
    let watching = async {
        while !host.should_stop() {
            Delay::new(GLANCE).await;
        }
    };
    match select(pin!(waiting), pin!(watching)).await {
        Either::Left((result, _)) => Ok(result),
        Either::Right(_) => Err(Error::NothingMeasured(Stop::Requested)),
    }
}

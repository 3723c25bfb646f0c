//! What a tuning asks of the program that runs it.

use super::Event;
use crate::record::Record;

#[expect(async_fn_in_trait, reason = "a tuning stays on one thread")]
pub trait Host {
    /// Adds a record to the log, durably by the time it returns. An error ends the tuning.
    async fn append(&mut self, record: &Record) -> Result<(), String>;

    fn report(&mut self, event: Event);

    /// Asked before every trial and every sample.
    fn should_stop(&self) -> bool;
}

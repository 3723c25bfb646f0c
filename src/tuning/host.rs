//! What a tuning asks of the program that runs it.

use std::rc::Rc;

use futures_util::future::LocalBoxFuture;

use super::{Error, Event};
use crate::measure::Observer;
use crate::measure::remote::protocol::MAX_MESSAGE_BYTES;
use crate::record::Record;
use crate::search::Proposal;
use crate::subject::{Arrays, Kind, Subject};

pub trait Host {
    /// Adds a record to the log. An error ends the tuning.
    fn append(&mut self, record: &Record) -> Result<(), String>;

    /// Waits until the records so far are durable, if `append` alone does not see to that.
    fn flushed(&self) -> LocalBoxFuture<'static, ()> {
        Box::pin(async {})
    }

    fn report(&mut self, event: Event);

    /// Receives each proposal of the search, for the page's lesson to draw.
    fn watch(&mut self, _: Proposal) {}

    /// Asked before every trial and every sample.
    fn should_stop(&self) -> bool;

    /// Only the host that opens the measurers is asked.
    fn observer(&self) -> Observer {
        Observer::default()
    }
}

/// The user's inputs that trials run on. A network whose inputs are too large for an agent is timed on random ones instead.
/// So is whatever has ranged sizes, since each bucket has lengths of its own.
pub fn inputs_for_trials(
    subject: &Subject,
    inputs: &Rc<Arrays>,
    is_on_agent: bool,
    host: &mut impl Host,
) -> Result<Rc<Arrays>, Error> {
    // Base64 adds a third, and the message has the subject too.
    const MOST_BYTES: u64 = MAX_MESSAGE_BYTES as u64 / 2;
    let bytes: u64 = inputs.values().map(|array| array.dtype().bytes_of(array.len() as i64)).sum();
    if subject.is_ranged() {
        return Ok(Rc::default());
    } else if bytes <= MOST_BYTES || !is_on_agent {
        return Ok(inputs.clone());
    }
    let cause = format!("the inputs take {bytes} bytes, and an agent takes {MOST_BYTES}");
    if subject.kind() != Kind::Network {
        return Err(Error::Options(format!("{cause}: tune on its own machine, or through --launch")));
    }
    host.report(Event::Warning { message: format!("{cause}, so the model is timed on random ones") });
    Ok(Rc::default())
}

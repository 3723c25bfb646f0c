//! The stations of a tuning, which come and go as devices are lost and workers leave a queue.

use futures_timer::Delay;
use futures_util::future::{Either, LocalBoxFuture, select};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::kernels::Kernels;
use super::station::Station;
use super::{Halt, Tuner};
use crate::record::Failure;
use crate::tuning::host::GLANCE;
use crate::tuning::{Event, Host, Measurer, Stop};

pub struct Crew<'a, M: Measurer> {
    pub open: Vec<Station<'a, M>>,
    opening: FuturesUnordered<LocalBoxFuture<'a, Result<Station<'a, M>, Failure>>>,
}

impl<'a, M: Measurer> Crew<'a, M> {
    /// The first measurer is open, and the others join when they are.
    pub fn new(measurers: &'a mut [M]) -> Self {
        let mut stations = measurers.iter_mut().enumerate().map(|(number, measurer)| Station {
            number,
            measurer,
            kernels: Kernels::new(),
        });
        let mut crew = Crew { open: stations.next().into_iter().collect(), opening: FuturesUnordered::new() };
        stations.for_each(|station| crew.reopen(station));
        crew
    }

    pub fn reopen(&mut self, mut station: Station<'a, M>) {
        station.kernels.clear();
        self.opening.push(Box::pin(async { station.measurer.reopen().await.map(|()| station) }));
    }
}

impl<M: Measurer, H: Host> Tuner<'_, M, H> {
    /// Takes in the stations that have opened, and waits for one if there is none.
    pub(super) async fn muster(&mut self) -> Result<(), Halt> {
        loop {
            if let Some(stop) =
                self.reason_to_stop().filter(|_| self.is_isolated && self.crew.open.is_empty())
            {
                return Err(Halt::Stop(stop));
            }
            let opened = match self.crew.opening.next().now_or_never() {
                Some(Some(opened)) => opened,
                _ if !self.crew.open.is_empty() => break,
                Some(None) => return Err(Halt::Stop(Stop::DeviceLost)),
                None => match select(self.crew.opening.next(), Delay::new(GLANCE)).await {
                    Either::Left((opened, _)) => opened.ok_or(Halt::Stop(Stop::DeviceLost))?,
                    Either::Right(_) => continue,
                },
            };
            match opened {
                Ok(station) => self.crew.open.push(station),
                Err(failure) if self.is_isolated => {
                    self.host.report(Event::Warning { message: failure.message })
                }
                Err(_) => {}
            }
        }
        self.crew.open.sort_by_key(|station| station.number);
        Ok(())
    }
}

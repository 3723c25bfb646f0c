//! The slots of a tuning, which come and go as devices are lost and workers leave a queue.

use futures_timer::Delay;
use futures_util::future::{Either, LocalBoxFuture, select};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use web_time::Instant;

use super::kernel_cache::KernelCache;
use super::slot::MeasurerSlot;
use super::{Halt, Tuner};
use crate::measure::{Measurer, POLL_INTERVAL};
use crate::trial::Failure;
use crate::tuning::{Event, Stop};

pub struct SlotPool<'a, M: Measurer> {
    pub open: Vec<MeasurerSlot<'a, M>>,
    opening: FuturesUnordered<LocalBoxFuture<'a, Result<MeasurerSlot<'a, M>, Failure>>>,
}

impl<'a, M: Measurer> SlotPool<'a, M> {
    /// The first measurer is open, and the others join when they are.
    pub fn new(measurers: Vec<&'a mut M>) -> Self {
        let slot = |(number, measurer)| MeasurerSlot { number, measurer, kernels: KernelCache::new() };
        let mut slots = measurers.into_iter().enumerate().map(slot);
        let mut pool = SlotPool { open: Vec::from_iter(slots.next()), opening: FuturesUnordered::new() };
        slots.for_each(|slot| pool.reopen(slot));
        pool
    }

    pub fn reopen(&mut self, mut slot: MeasurerSlot<'a, M>) {
        slot.kernels.clear();
        self.opening.push(Box::pin(async { slot.measurer.reopen().await.map(|()| slot) }));
    }
}

impl<M: Measurer> Tuner<'_, M> {
    /// Takes in the slots that have opened, and waits for one if there is none.
    pub(super) async fn wait_for_slot(&mut self) -> Result<(), Halt> {
        let start = Instant::now();
        loop {
            let must_wait = self.is_isolated && self.pool.open.is_empty();
            let is_late = self.patience.is_some_and(|patience| start.elapsed() > patience);
            if must_wait && let Some(stop) = self.reason_to_stop().or(is_late.then_some(Stop::DeviceLost)) {
                return Err(Halt::Stop(stop));
            }
            let opened = match self.pool.opening.next().now_or_never() {
                Some(Some(opened)) => opened,
                _ if !self.pool.open.is_empty() => break,
                Some(None) => return Err(Halt::Stop(Stop::DeviceLost)),
                None => match select(self.pool.opening.next(), Delay::new(POLL_INTERVAL)).await {
                    Either::Left((opened, _)) => opened.ok_or(Halt::Stop(Stop::DeviceLost))?,
                    Either::Right(_) => continue,
                },
            };
            match opened {
                Ok(slot) => self.pool.open.push(slot),
                Err(failure) if self.is_isolated => {
                    self.host.report(Event::Warning { message: failure.message })
                }
                Err(_) => {}
            }
        }
        self.pool.open.sort_by_cached_key(|slot| slot.number);
        Ok(())
    }
}

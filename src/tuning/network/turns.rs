//! Runs the tasks' turns, as many at once as there are workers for.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_timer::Delay;
use futures_util::future::{Either, LocalBoxFuture, select};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use web_time::Instant;

use super::task_host::SharedHost;
use super::task_search::Searched;
use super::tuner::NetworkTuner;
use crate::measure::{Measurer, POLL_INTERVAL};
use crate::search::scheduler::Turn;
use crate::search::{Settings, Strategy};
use crate::trial::Failure;
use crate::tuning::{Error, Event, Host, Stop};

/// A turn whose workers have all been away this long ends, so that other workers can take the task.
const PATIENCE: Duration = Duration::from_secs(10);

/// What the next turn is planned from.
#[derive(Default)]
pub struct Occupancy {
    pub running: Vec<Turn>,
    /// The tasks that have had a whole turn.
    pub served: BTreeSet<usize>,
    /// The workers that are open and have no turn.
    pub free: usize,
}

/// Gives no turn if none should begin until one has ended.
pub type Plan<'a> = &'a dyn Fn(&NetworkTuner, &Occupancy) -> Option<Turn>;

enum Outcome<'a, M> {
    Opened(Result<&'a mut M, Failure>),
    Ended {
        turn: Turn,
        measurers: Vec<&'a mut M>,
        searched: Result<Searched, Error>,
        first_trial: Option<f64>,
    },
}

impl Occupancy {
    pub fn workers(&self) -> usize {
        self.free + self.running.iter().map(|turn| turn.workers).sum::<usize>()
    }

    /// The trials that the running turns were given.
    pub fn reserved(&self) -> usize {
        self.running.iter().map(|turn| turn.trials).sum()
    }

    pub fn turns_of(&self, task: usize) -> usize {
        self.running.iter().filter(|turn| turn.task == task).count()
    }
}

impl NetworkTuner {
    /// Until the plan has no more, or `time_share` of the search's time is over. The first measurer is open.
    pub(super) async fn run_turns<M: Measurer>(
        &mut self,
        plan: Plan<'_>,
        (strategy, time_share): (Strategy, Option<f64>),
        measurers: &mut [M],
        host: &mut dyn Host,
    ) -> Result<Stop, Error> {
        let (host, has_others) = (&SharedHost::new(host, self.trials()), measurers.len() > 1);
        let mut free = Vec::from_iter(measurers);
        let mut pending = FuturesUnordered::from_iter(free.drain(1..).map(opening));
        // A task that lost its workers waits for its next ones, in case it is the cause.
        let (mut occupancy, mut stranded, mut stop) = (Occupancy::default(), BTreeSet::new(), None);
        let mut outcome = None;
        loop {
            match outcome.take().or_else(|| pending.next().now_or_never().flatten()) {
                Some(Outcome::Opened(Ok(measurer))) => free.push(measurer),
                Some(Outcome::Opened(Err(failure))) => {
                    host.report(Event::Warning { message: failure.message })
                }
                Some(Outcome::Ended { turn, measurers, searched, first_trial }) => {
                    occupancy
                        .running
                        .iter()
                        .position(|own| *own == turn)
                        .map(|at| occupancy.running.remove(at));
                    let was_informed = self.is_informed();
                    match self.end_turn(turn.task, searched?, first_trial, host) {
                        Stop::Trials if !was_informed => {}
                        Stop::Trials | Stop::Exhausted => _ = occupancy.served.insert(turn.task),
                        Stop::DeviceLost if has_others => _ = stranded.insert(turn.task),
                        other => stop = stop.or(Some(other)),
                    }
                    // Any of them may have been lost, and a worker that is still there opens at once.
                    for measurer in measurers {
                        if measurer.is_isolated() && has_others {
                            pending.push(opening(measurer))
                        } else {
                            free.push(measurer)
                        }
                    }
                }
                None => {
                    occupancy.free = free.len();
                    let next =
                        plan(self, &occupancy).filter(|_| self.is_informed() || occupancy.running.is_empty());
                    let time = time_share.and_then(|share| self.search_left(share));
                    if next.is_some() {
                        stop = stop.or(host.should_stop().then_some(Stop::Requested));
                        stop = stop.or((time == Some(0.0)).then_some(Stop::Time));
                    }
                    match next.filter(|_| stop.is_none()) {
                        Some(mut turn) if !free.is_empty() => {
                            // Under a deadline the first turn is one trial, whose duration shows how much time to set aside.
                            turn.trials = if self.is_informed() { turn.trials } else { 1 };
                            turn.workers = turn.workers.min(turn.trials).clamp(1, free.len());
                            let patience = (has_others && !stranded.remove(&turn.task)).then_some(PATIENCE);
                            let measurers = free.drain(..turn.workers).collect();
                            let others = occupancy.turns_of(turn.task);
                            pending.push(self.begin_turn(
                                (turn, others),
                                strategy,
                                (time, patience),
                                measurers,
                                host,
                            ));
                            occupancy.running.push(turn);
                            continue;
                        }
                        None if occupancy.running.is_empty() => return Ok(stop.unwrap_or(Stop::Trials)),
                        _ if pending.is_empty() => return Ok(Stop::DeviceLost),
                        _ if !occupancy.running.is_empty() => outcome = pending.next().await,
                        // Only workers are waited for, which a stop must not wait for.
                        _ => {
                            if let Either::Left((opened, _)) =
                                select(pending.next(), Delay::new(POLL_INTERVAL)).await
                            {
                                outcome = opened;
                            }
                        }
                    }
                }
            }
        }
    }

    fn is_informed(&self) -> bool {
        self.deadline.as_ref().is_none_or(|deadline| deadline.is_informed())
    }

    fn search_left(&self, share: f64) -> Option<f64> {
        Some(self.deadline.as_ref()?.search_left(share, &self.ending()))
    }

    fn begin_turn<'a, M: Measurer>(
        &mut self,
        (turn, others): (Turn, usize),
        strategy: Strategy,
        (time, patience): (Option<f64>, Option<Duration>),
        mut measurers: Vec<&'a mut M>,
        host: &'a SharedHost,
    ) -> LocalBoxFuture<'a, Outcome<'a, M>> {
        let (trials, start) = (self.tasks[turn.task].trials.len() + turn.trials, Instant::now());
        let explore = if strategy == Strategy::Droplet { 1 } else { trials };
        // Turns that run at once must not draw the same points.
        let (seed, advice) =
            (self.seed ^ ((turn.task as u64) << 48) ^ ((others as u64) << 32), self.advice(turn.task));
        let settings = Settings { strategy, trials, explore, workers: turn.workers, advice, seed };
        self.overheads[0] += start.elapsed().as_secs_f64();
        let search = self.task_search(turn.task, time, patience);
        Box::pin(async move {
            let mut host = host.for_task(Some(turn.task));
            let lent = measurers.iter_mut().map(|measurer| &mut **measurer).collect();
            let searched = search.run(&settings, lent, &mut host).await;
            Outcome::Ended { turn, measurers, searched, first_trial: host.first_trial_seconds }
        })
    }

    fn end_turn(
        &mut self,
        task: usize,
        searched: Searched,
        first_trial: Option<f64>,
        host: &SharedHost,
    ) -> Stop {
        if let Some((deadline, seconds)) = self.deadline.as_mut().zip(first_trial) {
            deadline.note_first_trial(seconds, self.tasks[task].trials.is_empty());
        }
        let stop = self.take_in(task, searched);
        self.tasks[task].is_exhausted = stop == Stop::Exhausted;
        host.report(Event::Tasks { tasks: self.report() });
        stop
    }
}

fn opening<M: Measurer>(measurer: &mut M) -> LocalBoxFuture<'_, Outcome<'_, M>> {
    Box::pin(async move { Outcome::Opened(measurer.reopen().await.map(|()| measurer)) })
}

//! The search's objective on real measurers. It keeps the trials, logs them and reports them to the host.
//!
//! Each worker has a slot. A batch is shared among the open slots, and all comparing is done on one, since times
//! from two workers may differ. A failure is a trial's outcome and never ends the tuning: a lost device is reopened.

mod batch;
mod conclusion;
mod drift;
mod kernel_cache;
mod pool;
mod retiming;
mod slot;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use web_time::Instant;

use super::resume::TrialResult;
use super::{Budget, Error, Event, Host, Options, Stop, Trial};
use crate::hardware::Hardware;
use crate::measure::Measurer;
use crate::program::Program;
use crate::record::{Features, Outcome, Record, VERSION, WorkloadId};
use crate::search::{self, Measured, Objective, Proposal, Settings, Step, Strategy, TrialId};
use crate::space::Point;
use crate::subject::{Problem, hashed_program};
use crate::trial::{Failure, Phase};
use drift::DriftReference;
use pool::SlotPool;
use slot::Losses;

/// The reference kernel is timed again after this many schedules that were made by hand.
const MANUAL_BATCH: usize = 4;

/// The source hashes of the candidates that have been taken up, by any of the tuners that share a task.
pub type Claims = Rc<RefCell<BTreeSet<String>>>;

pub enum Halt {
    Stop(Stop),
    Error(Error),
}

impl Halt {
    fn into_stop(self) -> Result<Stop, Error> {
        match self {
            Halt::Stop(stop) => Ok(stop),
            Halt::Error(error) => Err(error),
        }
    }
}

/// What the tuner keeps of a trial, beyond the point and the time that the search sees.
struct TrialState {
    finished: TrialResult,
    /// Whether this process has checked it. A logged verdict is not enough for a kernel that may be exported.
    is_checked: bool,
    /// Since its last good sample.
    losses: Losses,
    /// Its time without drift, each time that it was refined.
    retimed_seconds: Vec<f64>,
}

pub struct Tuner<'a, M: Measurer> {
    problem: &'a dyn Problem,
    workload: WorkloadId,
    hardware: Hardware,
    pool: SlotPool<'a, M>,
    host: &'a mut dyn Host,
    is_isolated: bool,
    strategy: Strategy,
    budget: Budget,
    time_limit: Option<f64>,
    /// How long it waits when all of its workers are away. Without this, it waits as long as they do.
    pub patience: Option<Duration>,
    began: Instant,

    trials: Vec<Measured>,
    entries: Vec<TrialState>,
    pub claimed: Claims,
    resumed: usize,
    default: Option<TrialId>,
    incumbent: Option<TrialId>,
    /// Without a search, the source hashes of the hand-made schedules, one of which must win.
    manual_sources: Option<BTreeSet<String>>,
    phase: Option<Phase>,
    /// The search is over, so a request to stop only hurries what is left.
    is_concluding: bool,

    reference: Option<DriftReference>,
    /// When the search last got an answer.
    answered: Instant,
    searching: Duration,
    lowering: Duration,
}

impl<'a, M: Measurer> Tuner<'a, M> {
    pub fn new(
        problem: &'a dyn Problem,
        workload: WorkloadId,
        measurers: Vec<&'a mut M>,
        host: &'a mut dyn Host,
        budget: Budget,
        options: &Options,
    ) -> Self {
        let hardware = measurers[0].hardware().clone();
        host.report(Event::Started { hardware: hardware.clone(), budget });
        Tuner {
            problem,
            workload,
            hardware,
            is_isolated: measurers[0].is_isolated(),
            strategy: options.strategy(),
            pool: SlotPool::new(measurers),
            host,
            budget,
            time_limit: options.time,
            patience: None,
            began: Instant::now(),
            trials: Vec::new(),
            entries: Vec::new(),
            claimed: Claims::default(),
            resumed: 0,
            default: None,
            incumbent: None,
            manual_sources: None,
            phase: None,
            is_concluding: false,
            reference: None,
            answered: Instant::now(),
            searching: Duration::ZERO,
            lowering: Duration::ZERO,
        }
    }

    pub fn replay(&mut self, logged: Vec<TrialResult>) {
        let (default_hash, _) = self.lower(&self.problem.default_point());
        for trial in logged {
            let is_default = trial.source_hash == default_hash;
            if is_default {
                self.default = Some(self.trials.len());
                self.pool.open[0].kernels.pin(self.trials.len());
            }
            if is_default || self.budget.trials > 0 {
                self.admit(trial, true);
            }
        }
        self.resumed = self.trials.len();
    }

    pub async fn search(&mut self, given: &[Point], settings: &Settings) -> Result<Stop, Error> {
        let searching = async {
            self.measure_first(given).await?;
            search::search(self.problem, self, settings).await?;
            let is_short = self.trials.len() < settings.trials;
            Ok(if is_short { self.reason_to_stop().unwrap_or(Stop::Exhausted) } else { Stop::Trials })
        };
        searching.await.or_else(Halt::into_stop)
    }

    /// The winner will be one of these, however fast the default is.
    pub async fn measure_only(&mut self, given: &[Point]) -> Result<Stop, Error> {
        self.manual_sources = Some(given.iter().map(|point| self.lower(point).0).collect());
        self.measure_first(given).await.map_or_else(Halt::into_stop, |()| Ok(Stop::Trials))
    }

    /// Ends a network's task's turn: its trials, their incumbent, and the seconds spent searching and lowering.
    pub fn suspend(self) -> (Vec<TrialResult>, Option<TrialId>, [f64; 2]) {
        // Ignore the incumbent if another trial is clearly faster: the search may have stopped before testing it.
        let incumbent =
            self.incumbent.filter(|incumbent| search::front_runners(&self.trials).contains(incumbent));
        let trials = self.entries.into_iter().map(|entry| entry.finished).collect();
        (trials, incumbent, [self.searching, self.lowering].map(|spent| spent.as_secs_f64()))
    }

    /// Measures the default, and then the schedules that were made by hand.
    async fn measure_first(&mut self, given: &[Point]) -> Result<(), Halt> {
        if self.default.is_none() {
            self.try_batch(Phase::Default, &[self.problem.default_point()]).await?;
        }
        let failure = self.default.and_then(|trial| self.outcome(trial).failure());
        if let Some(failure) = failure.filter(|_| self.problem.default_must_pass()) {
            return Err(Halt::Error(Error::DefaultFails(failure.clone())));
        }
        for batch in given.chunks(MANUAL_BATCH) {
            self.try_batch(Phase::Manual, batch).await?;
        }
        self.answered = Instant::now();
        Ok(())
    }

    fn outcome(&self, trial: TrialId) -> &Outcome {
        &self.entries[trial].finished.outcome
    }

    fn reason_to_stop(&self) -> Option<Stop> {
        let is_late = self.time_spent() >= 1.0;
        if self.host.should_stop() { Some(Stop::Requested) } else { is_late.then_some(Stop::Time) }
    }

    fn check_stop(&self) -> Result<(), Halt> {
        self.reason_to_stop().filter(|_| !self.is_concluding).map_or(Ok(()), |stop| Err(Halt::Stop(stop)))
    }

    fn lower(&mut self, point: &Point) -> (String, Result<Program, Failure>) {
        let start = Instant::now();
        let lowered = hashed_program(self.problem, point);
        self.lowering += start.elapsed();
        lowered
    }

    fn admit(&mut self, finished: TrialResult, replayed: bool) {
        let (trial, &TrialResult { ref point, phase, ref outcome, .. }) = (self.trials.len(), &finished);
        self.enter(phase);
        if self.budget.trials > 0 {
            self.host.report(Event::Trial(Trial::of(number(trial), self.problem, &finished, replayed)));
        }
        let seconds = outcome.seconds().unwrap_or(f64::INFINITY);
        let least = outcome.steady_samples().into_iter().fold(seconds, f64::min);
        self.trials.push(Measured { point: point.clone(), seconds, least });
        self.claimed.borrow_mut().insert(finished.source_hash.clone());
        let (losses, retimed_seconds) = Default::default();
        self.entries.push(TrialState { finished, is_checked: !replayed, losses, retimed_seconds });

        let to_beat = self.incumbent.map_or(f64::INFINITY, |incumbent| self.trials[incumbent].seconds);
        let needs_test =
            phase == Phase::Raindrop || (self.strategy == Strategy::Stormdrop && phase != Phase::Manual);
        if seconds < to_beat && (replayed || !needs_test || self.incumbent.is_none()) {
            self.promote(trial);
        }
    }

    fn enter(&mut self, phase: Phase) {
        if self.phase.replace(phase) != Some(phase) {
            self.host.report(Event::Phase { phase });
        }
    }

    fn promote(&mut self, trial: TrialId) {
        let Measured { point, seconds, .. } = &self.trials[trial];
        if self.incumbent.replace(trial) != Some(trial)
            && let Ok(program) = self.problem.program(point)
        {
            self.host.report(Event::Best {
                trial: number(trial),
                seconds: *seconds,
                sketch: self.problem.sketch(point),
                parameters: self.problem.parameters(point),
                source: program.source,
            });
        }
    }

    async fn log(
        &mut self,
        TrialResult { point, phase, source_hash, outcome }: TrialResult,
    ) -> Result<(), Halt> {
        let operations = self.problem.operations().filter(|_| outcome != Outcome::Started);
        let record = Record {
            version: VERSION,
            workload: self.workload.clone(),
            hardware: self.hardware.clone(),
            phase,
            sketch: self.problem.sketch(&point),
            parameters: self.problem.parameters(&point),
            source_hash,
            outcome,
            features: operations
                .and_then(|operations| Some(Features::new(operations, self.problem.describe(&point)?))),
        };
        self.host.append(&record).map_err(|cause| Halt::Error(Error::Log(cause)))?;
        self.host.flushed().await;
        Ok(())
    }
}

impl<M: Measurer> Objective for Tuner<'_, M> {
    type Halt = Halt;

    fn trials(&self) -> &[Measured] {
        &self.trials
    }

    async fn measure(&mut self, phase: Phase, batch: &[Point]) -> Result<(), Halt> {
        self.searching += self.answered.elapsed();
        self.try_batch(phase, batch).await?;
        self.answered = Instant::now();
        Ok(())
    }

    async fn compare(&mut self, trials: &[TrialId]) -> Result<Vec<f64>, Halt> {
        let mut times = Vec::new();
        for &trial in trials {
            times.push(self.retime(trial).await?);
        }
        self.answered = Instant::now();
        Ok(times)
    }

    async fn refine(&mut self, trials: &[TrialId]) -> Result<(), Halt> {
        self.searching += self.answered.elapsed();
        self.refine_times(trials).await?;
        self.answered = Instant::now();
        Ok(())
    }

    fn time_spent(&self) -> f64 {
        self.time_limit.map_or(0.0, |limit| self.began.elapsed().as_secs_f64() / limit)
    }

    fn show(&mut self, proposal: Proposal) {
        self.host.watch(proposal);
    }

    fn report(&mut self, step: Step) {
        match step {
            Step::Start(trial) => {
                if self.strategy != Strategy::Stormdrop {
                    self.enter(Phase::Raindrop);
                }
                self.promote(trial);
            }
            Step::Test { challenger, incumbent, test: search::Test { pairs, speedup, p, passed } } => {
                let (challenger, incumbent) = (number(challenger), number(incumbent));
                self.host.report(Event::Test { challenger, incumbent, pairs, speedup, p, passed });
            }
            Step::Move { from, to, speedup } => {
                let [before, mut changes] =
                    [from, to].map(|trial| self.problem.parameters(&self.trials[trial].point));
                changes.retain(|name, value| before.get(name) != Some(value));
                self.host.report(Event::Move { from: number(from), to: number(to), speedup, changes });
                self.promote(to);
            }
        }
    }
}

/// People count trials from one.
fn number(trial: TrialId) -> u32 {
    trial as u32 + 1
}

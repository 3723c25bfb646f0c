//! The search of a whole network, in which tasks take turns on the devices.

use std::rc::Rc;
use std::time::Duration;

use super::deadline::{Deadline, Ending};
use super::task::TaskState;
use super::task_search::{Searched, TaskSearch};
use super::turns::Occupancy;
use crate::graph::{Assembly, Network};
use crate::hardware::{Hardware, Target};
use crate::kernel_space::KernelSpace;
use crate::measure::Measurer;
use crate::record::{Record, WorkloadId};
use crate::search::Strategy;
use crate::search::scheduler::{self, SHORTEST_TURN, Standing, Turn};
use crate::space::{Point, Space};
use crate::statistics::median;
use crate::subject::Arrays;
use crate::tuning::resume::Resumed;
use crate::tuning::{Error, Event, Host, Options, Stop, TaskReport, Trial};

pub struct NetworkTuner {
    pub assembly: Rc<Assembly>,
    pub hardware: Hardware,
    pub(super) tasks: Vec<TaskState>,
    pub(super) seed: u64,
    /// The user's own inputs, on which the whole network is timed.
    pub(super) inputs: Rc<Arrays>,
    /// Seconds spent choosing candidates, and lowering them.
    pub(super) overheads: [f64; 2],
    pub(super) deadline: Option<Deadline>,
}

impl NetworkTuner {
    pub fn new(network: Rc<Network>, hardware: &Hardware, seed: u64) -> Result<NetworkTuner, Error> {
        NetworkTuner::with_options(network, hardware, &Options { seed, ..Options::default() })
    }

    pub fn with_options(
        network: Rc<Network>,
        hardware: &Hardware,
        options: &Options,
    ) -> Result<NetworkTuner, Error> {
        let assembly = Rc::new(Assembly::with_forms(network.clone(), hardware, options.winograd)?);
        let task = |(at, space): (usize, &Rc<KernelSpace>)| {
            let workload: &Rc<_> = &network.workloads[at];
            let id = WorkloadId { cold_weights: !network.plan.is_workload, ..WorkloadId::of(workload) };
            TaskState::new(id, workload, network.layers_of(at).count(), space)
        };
        let tasks = assembly.spaces.iter().enumerate().map(task).collect();
        let (hardware, seed, inputs) = (hardware.clone(), options.seed, options.inputs.clone());
        Ok(NetworkTuner { assembly, hardware, tasks, seed, inputs, overheads: [0.0; 2], deadline: None })
    }

    /// Forgets all trials, and takes up those of a log.
    pub fn recall(&mut self, history: &[Record]) {
        for (task, space) in self.tasks.iter_mut().zip(&self.assembly.spaces) {
            let logged = Resumed::recall(&**space, &task.id, &self.hardware, history);
            (task.is_exhausted, task.claimed) = Default::default();
            task.update(logged.trials, None, space);
        }
    }

    pub(super) fn report_replayed(&self, host: &mut impl Host) {
        let tasks = (1..).zip(self.tasks.iter().zip(&self.assembly.spaces));
        let trials =
            tasks.flat_map(|(task, (own, space))| own.trials.iter().map(move |trial| (task, space, trial)));
        for (number, (task, space, trial)) in (1..).zip(trials) {
            host.report(Event::Trial(Trial { task: Some(task), ..Trial::of(number, &**space, trial, true) }));
        }
    }

    pub fn workloads(&self) -> Vec<WorkloadId> {
        self.tasks.iter().map(|task| task.id.clone()).collect()
    }

    pub fn trials(&self) -> usize {
        self.tasks.iter().map(|task| task.trials.len()).sum()
    }

    fn raindrops(&self) -> usize {
        self.tasks.iter().map(TaskState::raindrops).sum()
    }

    /// Gives turns by Ansor's gradient rule until there are this many trials. DPAnsor's raindrop trials do not count.
    /// `time_share` is the share of the search's time after which it stops sooner.
    pub async fn explore(
        &mut self,
        strategy: Strategy,
        (until, time_share): (usize, Option<f64>),
        measurers: &mut [impl Measurer],
        host: &mut impl Host,
    ) -> Result<Stop, Error> {
        let until = until + if strategy == Strategy::Ansor { self.raindrops() } else { 0 };
        let plan = |tuner: &NetworkTuner, occupancy: &Occupancy| {
            let left @ 1.. = until.saturating_sub(tuner.trials() + occupancy.reserved()) else { return None };
            let workers = occupancy.workers().max(1);
            let turn = scheduler::next_turn(&tuner.standings(occupancy), workers)?;
            // The last turns get shorter, so that the workers finish together.
            let share = (left + occupancy.reserved() / 2).div_ceil(workers).max(SHORTEST_TURN);
            Some(Turn { trials: turn.trials.min(share).min(left), ..turn })
        };
        let stop = self.run_turns(&plan, (strategy, time_share), measurers, host).await?;
        Ok(if stop == Stop::Trials && self.trials() < until { Stop::Exhausted } else { stop })
    }

    /// Gives every task this many trials, whatever its weight.
    pub async fn survey(
        &mut self,
        each: usize,
        measurers: &mut [impl Measurer],
        host: &mut impl Host,
    ) -> Result<Stop, Error> {
        let plan = |tuner: &NetworkTuner, occupancy: &Occupancy| {
            let workers = occupancy.workers().div_ceil(tuner.tasks.len());
            let turn = |(task, state): (_, &TaskState)| Turn {
                task,
                trials: each.saturating_sub(state.trials.len()),
                workers,
            };
            first_due(tuner.tasks.iter().enumerate().map(turn), occupancy)
        };
        self.run_turns(&plan, (Strategy::Stormdrop, None), measurers, host).await
    }

    /// A raindrop for each task, heaviest first, with this many trials in all, shared as the time is.
    pub async fn descend(
        &mut self,
        (total, time_share): (usize, Option<f64>),
        measurers: &mut [impl Measurer],
        host: &mut impl Host,
    ) -> Result<Stop, Error> {
        let shares = scheduler::shares(total, &self.standings(&Occupancy::default()));
        let mut shares = Vec::from_iter(shares.into_iter().enumerate());
        shares.sort_by_cached_key(|&(_, share)| std::cmp::Reverse(share));
        let until = self.trials() + total.saturating_sub(self.raindrops());
        let plan = |tuner: &NetworkTuner, occupancy: &Occupancy| {
            let left = until.saturating_sub(tuner.trials() + occupancy.reserved());
            let turn = |&(task, share): &(usize, usize)| Turn {
                task,
                trials: share.saturating_sub(tuner.tasks[task].raindrops()).min(left),
                workers: (occupancy.workers() * share).div_ceil(total.max(1)),
            };
            first_due(shares.iter().map(turn), occupancy)
        };
        self.run_turns(&plan, (Strategy::Droplet, time_share), measurers, host).await
    }

    pub(super) fn task_search(
        &self,
        task: usize,
        time: Option<f64>,
        patience: Option<Duration>,
    ) -> TaskSearch {
        let (assembly, TaskState { id, trials, claimed, .. }) = (self.assembly.clone(), &self.tasks[task]);
        let (id, trials, claimed) = (id.clone(), trials.clone(), claimed.clone());
        TaskSearch { assembly, task, id, trials, claimed, seed: self.seed, time, patience }
    }

    pub(super) fn take_in(&mut self, task: usize, searched: Searched) -> Stop {
        let Searched { stop, began_with, changed, incumbent, overheads: [searching, lowering] } = searched;
        self.overheads = [self.overheads[0] + searching, self.overheads[1] + lowering];
        self.tasks[task].merge(began_with, changed, incumbent, &self.assembly.spaces[task]);
        stop
    }

    /// The times of each task's default and winner. An untried task gets its estimate, scaled to match measured ones.
    fn seconds(&self) -> Vec<[f64; 2]> {
        let estimated = |task: &TaskState| libm::exp(task.baseline.estimate.into());
        let measured = |task: &TaskState| task.default_outcome()?.seconds();
        let scales: Vec<_> =
            self.tasks.iter().filter_map(|task| Some(measured(task)? / estimated(task))).collect();
        let scale = if scales.is_empty() { 1e-9 } else { median(&scales) };
        let both = |task: &TaskState| {
            let before = measured(task).unwrap_or(scale * estimated(task));
            [before, task.winner().and_then(|winner| winner.outcome.seconds()).unwrap_or(before)]
        };
        self.tasks.iter().map(both).collect()
    }

    pub(super) fn ending(&self) -> Ending {
        let layers =
            self.tasks.iter().zip(self.seconds()).map(|(task, [before, _])| task.layers as f64 * before);
        let untried = self.tasks.iter().filter(|task| task.trials.is_empty()).count();
        let may_need_fallback = matches!(self.hardware.target, Target::WebGpu(_) | Target::Wasm(_));
        Ending { tasks: self.tasks.len(), untried, seconds: layers.sum(), may_need_fallback }
    }

    fn standings(&self, occupancy: &Occupancy) -> Vec<Standing> {
        // A gain counts by its share of its bucket's time, so that short lengths matter as much as long ones.
        let (seconds, count) = (self.seconds(), self.assembly.network.plan.tasks.len());
        let whole = |first: usize| {
            (first..first + count).map(|at| self.tasks[at].layers as f64 * seconds[at][1]).sum::<f64>()
        };
        // A longer bucket's rate is out of reach, since it uses each weight more often.
        let similar = |at: usize| {
            Vec::from_iter(self.similar(at).into_iter().filter(|other| other / count == at / count))
        };
        let input = |(at, (task, &[_, seconds])): (usize, (&TaskState, &[f64; 2]))| Standing {
            layers: task.layers as f64 * whole(0) / whole(at - at % count),
            operations: task.operations,
            trials: task.times(),
            seconds,
            similar: if task.trials.is_empty() { Vec::new() } else { similar(at) },
            is_exhausted: task.is_exhausted,
            running: occupancy.turns_of(at),
            is_advised: task.prior_model.is_some(),
        };
        self.tasks.iter().zip(&seconds).enumerate().map(input).collect()
    }

    pub fn report(&self) -> Vec<TaskReport> {
        let network = &self.assembly.network;
        let report = |(at, (task, [default_seconds, seconds])): (usize, (&TaskState, [f64; 2]))| TaskReport {
            operators: network.task(at).operators.clone(),
            signature: task.id.signature.clone(),
            layers: network.layers_of(at).map(|layer| layer.name.clone()).collect(),
            operations: task.operations,
            trials: task.trials.len() as u32,
            default_seconds,
            seconds,
            measured: task.incumbent.is_some(),
        };
        self.tasks.iter().zip(self.seconds()).enumerate().map(report).collect()
    }

    /// The best so far of each task, which is its default until it has had a trial.
    pub fn winners(&self) -> Vec<Point> {
        let winner = |at: usize| self.tasks[at].winner().map(|trial| trial.point.clone());
        let spaces = self.assembly.spaces.iter().enumerate();
        spaces.map(|(at, space)| winner(at).unwrap_or_else(|| space.default_point())).collect()
    }
}

/// Of turns of which each task gets one.
fn first_due(mut turns: impl Iterator<Item = Turn>, occupancy: &Occupancy) -> Option<Turn> {
    turns.find(|turn| {
        turn.trials > 0 && occupancy.turns_of(turn.task) == 0 && !occupancy.served.contains(&turn.task)
    })
}

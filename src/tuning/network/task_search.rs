//! One turn of a task's search. Its tuner starts afresh from the task's trials, just as it does from a log.

use std::rc::Rc;
use std::time::Duration;

use crate::graph::Assembly;
use crate::measure::{Job, Measurer};
use crate::record::WorkloadId;
use crate::search::Settings;
use crate::subject::Subject;
use crate::tuning::resume::TrialResult;
use crate::tuning::tuner::{Claims, Tuner};
use crate::tuning::{Budget, Error, Host, Options, Stop};

/// It borrows nothing from the network's tuner, so that several can run at once.
pub struct TaskSearch {
    pub assembly: Rc<Assembly>,
    pub task: usize,
    pub id: WorkloadId,
    pub trials: Vec<TrialResult>,
    pub claimed: Claims,
    pub seed: u64,
    /// The seconds after which it stops.
    pub time: Option<f64>,
    /// How long it waits when all of its workers are away.
    pub patience: Option<Duration>,
}

pub struct Searched {
    pub stop: Stop,
    /// How many trials the task had when the turn began.
    pub began_with: usize,
    /// The new trials, and the earlier ones that were timed again.
    pub changed: Vec<TrialResult>,
    /// Its source hash.
    pub incumbent: Option<String>,
    /// Seconds spent choosing candidates, and lowering them.
    pub overheads: [f64; 2],
}

impl TaskSearch {
    pub async fn run<M: Measurer>(
        self,
        settings: &Settings,
        mut measurers: Vec<&mut M>,
        host: &mut dyn Host,
    ) -> Result<Searched, Error> {
        let Assembly { network, spaces } = &*self.assembly;
        let job = Job {
            subject: Subject::Workload(network.workloads[self.task].clone()),
            text: &network.task(self.task).text,
            cold_bytes: (!network.plan.is_workload).then(|| network.weight_bytes()),
            seed: self.seed,
            inputs: &Rc::default(),
        };
        measurers.iter_mut().try_for_each(|measurer| measurer.switch_to(&job))?;
        let budget = Budget { trials: settings.trials as u32, explore: settings.explore as u32, exploit: 0 };
        let options = Options { strategy: Some(settings.strategy), time: self.time, ..Options::default() };
        let mut tuner = Tuner::new(&*spaces[self.task], self.id, measurers, host, budget, &options);
        (tuner.patience, tuner.claimed) = (self.patience, self.claimed);
        tuner.replay(self.trials.clone());
        let stop = tuner.search(&[], settings).await?;
        let (trials, incumbent, overheads) = tuner.suspend();
        let incumbent = incumbent.map(|incumbent| trials[incumbent].source_hash.clone());
        let is_changed = |(at, trial): &(usize, TrialResult)| self.trials.get(*at) != Some(trial);
        let changed = trials.into_iter().enumerate().filter(is_changed).map(|(_, trial)| trial).collect();
        Ok(Searched { stop, began_with: self.trials.len(), changed, incumbent, overheads })
    }
}

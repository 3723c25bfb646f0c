//! A network on many workers, in simulated time.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::pin::pin;
use std::rc::Rc;

use futures_channel::oneshot;
use futures_util::FutureExt;

use super::NetworkTuner;
use crate::graph::{self, zoo};
use crate::hardware::{Hardware, Unsupported};
use crate::measure::{Job, Measurer, Simulation};
use crate::program::Program;
use crate::record::Record;
use crate::trial::{Failure, FailureKind, Verdict};
use crate::tuning::{Event, Host, Stop, Strategy};

/// A worker starts a process for each task that it opens.
const OPENING_SECONDS: f64 = 0.2;

#[derive(Default)]
struct Timeline {
    now: f64,
    timers: Vec<(f64, oneshot::Sender<()>)>,
}

/// Takes as long as its simulation says.
struct Worker {
    simulation: Simulation,
    timeline: Rc<RefCell<Timeline>>,
    /// The seconds that it has spent on kernels, and on opening tasks.
    busy: [f64; 2],
    is_stale: bool,
    /// It goes away for good after this many kernels. With none, it never leaves the cluster's queue.
    kernels_left: usize,
}

impl Worker {
    async fn wait(&self, seconds: f64) {
        let (sender, timer) = oneshot::channel();
        let end = self.timeline.borrow().now + seconds;
        self.timeline.borrow_mut().timers.push((end, sender));
        timer.await.unwrap();
    }

    async fn work<T>(&mut self, result: T) -> T {
        let opening = if std::mem::take(&mut self.is_stale) { OPENING_SECONDS } else { 0.0 };
        let seconds = self.simulation.clock.take();
        self.busy = [self.busy[0] + seconds, self.busy[1] + opening];
        self.wait(opening + seconds).await;
        result
    }
}

impl Measurer for Worker {
    type Kernel = f64;

    fn is_isolated(&self) -> bool {
        true
    }

    fn hardware(&self) -> &Hardware {
        self.simulation.hardware()
    }

    async fn load(&mut self, program: &Program, hopeless: Option<f64>) -> Result<f64, Failure> {
        if self.kernels_left == 1 {
            return Err(Failure::new(FailureKind::DeviceLost, "it is gone"));
        }
        self.kernels_left -= 1;
        let kernel = self.simulation.load(program, hopeless).await;
        self.work(kernel).await
    }

    async fn check(&mut self, kernel: &mut f64) -> Result<Verdict, Failure> {
        let verdict = self.simulation.check(kernel).await;
        self.work(verdict).await
    }

    async fn time(&mut self, kernel: &mut f64) -> Result<f64, Failure> {
        let seconds = self.simulation.time(kernel).await;
        self.work(seconds).await
    }

    async fn reopen(&mut self) -> Result<(), Failure> {
        match self.kernels_left {
            0 => std::future::pending().await,
            1 => Err(Failure::new(FailureKind::DeviceLost, "it is gone")),
            _ => self.work(Ok(())).await,
        }
    }

    fn switch_to(&mut self, job: &Job) -> Result<(), Unsupported> {
        self.is_stale = true;
        self.simulation.switch_to(job)
    }
}

#[derive(Default)]
struct Trials {
    records: Vec<Record>,
    numbers: Vec<u32>,
}

impl Host for Trials {
    fn append(&mut self, record: &Record) -> Result<(), String> {
        self.records.push(record.clone());
        Ok(())
    }

    fn report(&mut self, event: Event) {
        if let Event::Trial(trial) = event {
            self.numbers.push(trial.number);
        }
    }

    fn should_stop(&self) -> bool {
        false
    }
}

/// Gives the mean number of workers that were busy with a kernel, and with opening a task.
fn explore(lifetimes: &[usize], trials: usize, expected: Stop) -> [f64; 2] {
    let timeline = Rc::<RefCell<Timeline>>::default();
    let worker = |(seed, &kernels_left)| Worker {
        simulation: Simulation::new(seed),
        timeline: timeline.clone(),
        busy: [0.0; 2],
        is_stale: false,
        kernels_left,
    };
    let (mut workers, mut host) = (Vec::from_iter((0..).zip(lifetimes).map(worker)), Trials::default());
    let network = graph::import(zoo::build("resnet18").unwrap(), &[]).unwrap().network;
    let mut tuner = NetworkTuner::new(network, workers[0].hardware(), 1).unwrap();
    let stop = {
        let mut search = pin!(tuner.explore(Strategy::Stormdrop, (trials, None), &mut workers, &mut host));
        loop {
            // One poll may leave some futures that are ready for the next.
            if let Some(stop) = (0..4).find_map(|_| search.as_mut().now_or_never()) {
                break stop.unwrap();
            }
            let mut timeline = timeline.borrow_mut();
            timeline.timers.sort_by(|a, b| b.0.total_cmp(&a.0));
            let (end, timer) = timeline.timers.pop().expect("nothing waits for a worker that never comes");
            (timeline.now, _) = (end, timer.send(()));
        }
    };
    assert_eq!(stop, expected);
    let kernels = BTreeSet::from_iter(host.records.iter().map(|own| (&own.workload.hash, &own.source_hash)));
    assert_eq!((kernels.len(), host.numbers), (tuner.trials(), Vec::from_iter(1..=tuner.trials() as u32)));
    assert_eq!(tuner.trials() == trials, expected == Stop::Trials);
    [0, 1].map(|work| workers.iter().map(|worker| worker.busy[work]).sum::<f64>() / timeline.borrow().now)
}

#[test]
fn a_network_keeps_most_of_32_workers_busy() {
    let [measuring, opening] = explore(&[usize::MAX; 32], 1600, Stop::Trials);
    println!("of 32 workers, {measuring:.1} were busy with a kernel and {opening:.1} with opening a task");
    // One turn at a time for each task cannot pass 21, which is the number of tasks.
    assert!(measuring > 21.0 && measuring + opening > 24.0, "{measuring}, {opening}");
}

#[test]
fn workers_that_leave_or_never_come_cost_no_trial() {
    explore(&[5, 0, usize::MAX, 9], 48, Stop::Trials);
    explore(&[5, 9], 48, Stop::DeviceLost);
}

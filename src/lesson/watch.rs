//! One search, as the moments at which it sees or decides something.

use serde::Serialize;

use super::noisy::NoisyRecording;
use crate::measure::SampleLog;
use crate::record::Record;
use crate::recording::Recording;
use crate::search::{Candidate, Proposal, significance_level};
use crate::space::{Grid, Parameters, Point, Space};
use crate::tuning::{Error, Event, Host, Options, Strategy, Trial};

/// More than any descent takes before it is trapped.
const DESCENT_TRIALS: u32 = 400;

/// A kernel of a recording, as the index of its value for each decision.
pub type Place = Vec<u16>;

#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Moment {
    /// A trial that failed has no samples.
    Trial { at: Place, samples: Vec<f64> },
    /// The storm's population, and those of it that are measured next.
    Bred { picked: Vec<Prediction>, others: Vec<Prediction> },
    /// This kernel now leads, so a raindrop is at it.
    Arrived { at: Place, neighbours: Vec<Place> },
    /// The raindrop measures these next.
    Neighbours { of: Place, next: Vec<Place> },
    /// Each pair has a fresh sample of the incumbent, then one of the challenger. It passes if `p <= level`.
    Test { challenger: Place, pairs: Vec<(f64, f64)>, speedup: f64, p: f64, level: f64, passed: bool },
    /// The raindrop has tried every neighbour. Watching ends here, though a tuning would look further.
    Trapped { at: Place },
}

#[derive(Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Prediction {
    pub at: Place,
    pub seconds: f64,
}

impl NoisyRecording {
    pub async fn watch(&self, options: &Options) -> Result<Vec<Moment>, Error> {
        let (recording, sample_log) = (&*self.recording, &SampleLog::default());
        let (trials, moments, fastest) = (Vec::new(), Vec::new(), f64::INFINITY);
        let mut watcher = Watcher { recording, sample_log, trials, leader: 0, tests: 0, fastest, moments };
        self.tune(options, sample_log, &mut watcher).await?;
        Ok(watcher.moments)
    }

    /// A raindrop's fall from the default, as far as the first point with no neighbour left to try.
    pub async fn descent(&self, seed: u64) -> Result<Vec<Moment>, Error> {
        let (strategy, trials) = (Some(Strategy::Droplet), Some(DESCENT_TRIALS));
        self.watch(&Options { strategy, trials, seed, ..Options::default() }).await
    }
}

struct Watcher<'a> {
    recording: &'a Grid<Recording>,
    /// It is emptied after each trial.
    sample_log: &'a SampleLog,
    trials: Vec<Parameters>,
    leader: usize,
    /// The tests that the leader has faced.
    tests: u32,
    /// What the storm's predictions are relative to.
    fastest: f64,
    moments: Vec<Moment>,
}

impl Watcher<'_> {
    fn place(&self, trial: usize) -> Place {
        self.recording.point(&self.trials[trial]).expect("it was recorded").0
    }

    fn lead(&mut self, trial: usize) {
        (self.leader, self.tests) = (trial, 0);
        let at = self.place(trial);
        let neighbours = self.recording.neighbours(&Point(at.clone()));
        let neighbours = neighbours.into_iter().map(|point| point.0).collect();
        self.moments.push(Moment::Arrived { at, neighbours });
    }

    /// A trial's samples in the log, oldest first.
    fn samples(&self, trial: usize) -> Vec<f64> {
        let sample_log = self.sample_log.borrow();
        sample_log.iter().filter(|(of, _)| **of == self.trials[trial]).map(|(_, seconds)| *seconds).collect()
    }
}

impl Host for Watcher<'_> {
    fn append(&mut self, _: &Record) -> Result<(), String> {
        Ok(())
    }

    fn report(&mut self, event: Event) {
        match event {
            // A tuning ends by timing its best few again, which is no part of a descent.
            _ if self.should_stop() => {}
            Event::Trial(Trial { parameters, seconds, .. }) => {
                let trial = self.trials.len();
                self.trials.push(parameters);
                self.fastest = self.fastest.min(seconds.unwrap_or(f64::INFINITY));
                self.moments.push(Moment::Trial { at: self.place(trial), samples: self.samples(trial) });
                self.sample_log.take();
            }
            Event::Test { challenger, incumbent, pairs, speedup, p, passed } => {
                let [incumbent, challenger] = [incumbent, challenger].map(|number| number as usize - 1);
                // The earlier samples chose the challenger, and are no part of its test.
                let [before, after] = [incumbent, challenger].map(|trial| {
                    let mut samples = self.samples(trial);
                    samples.split_off(samples.len() - pairs as usize)
                });
                let (challenger, pairs) = (self.place(challenger), before.into_iter().zip(after).collect());
                self.tests += 1;
                let level = significance_level(self.tests);
                self.moments.push(Moment::Test { challenger, pairs, speedup, p, level, passed });
            }
            Event::Best { trial, .. } => self.lead(trial as usize - 1),
            _ => {}
        }
    }

    fn watch(&mut self, proposal: Proposal) {
        let predict = |Candidate { point, cost, .. }: &Candidate| Prediction {
            at: point.0.clone(),
            seconds: self.fastest * libm::exp((*cost).into()),
        };
        let moment = match proposal {
            Proposal::Population { picked, others } => Moment::Bred {
                picked: picked.iter().map(predict).collect(),
                others: others.iter().map(predict).collect(),
            },
            Proposal::Neighbours { centre, next } if centre == self.leader => Moment::Neighbours {
                of: self.place(centre),
                next: next.iter().map(|step| step.0.clone()).collect(),
            },
            Proposal::Neighbours { .. } | Proposal::Surrounded => {
                Moment::Trapped { at: self.place(self.leader) }
            }
        };
        self.moments.push(moment);
    }

    fn should_stop(&self) -> bool {
        matches!(self.moments.last(), Some(Moment::Trapped { .. }))
    }
}

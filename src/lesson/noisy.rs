//! Searches of a recording that is replayed with added noise.

use std::rc::Rc;

use serde::Serialize;

use crate::measure::{AnyMeasurer, NoisyReplay, SampleLog};
use crate::recording::Recording;
use crate::space::{Grid, Parameters, Point};
use crate::study::convergence::Convergence;
use crate::subject::Subject;
use crate::tuning::{self, Error, Host, Options, Tuned};

pub struct NoisyRecording {
    pub recording: Rc<Grid<Recording>>,
    /// The standard deviation of the logarithm of a factor on each sample.
    pub noise: f64,
}

/// How well a search did, judged by the recorded times, which it never sees.
#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct SearchRun {
    /// After each trial, the leader's share of the optimum's speed.
    pub shares: Vec<f64>,
    /// The same share for the kernel that the search returned.
    pub share: f64,
}

impl NoisyRecording {
    pub fn starting_at(&mut self, start: Point) -> &NoisyRecording {
        Rc::make_mut(&mut self.recording).default = start;
        self
    }

    pub async fn run(&self, options: &Options) -> Result<SearchRun, Error> {
        let (optimum, mut convergence) = (self.recording.domain.optimum(), Convergence::default());
        let tuned = self.tune(options, &SampleLog::default(), &mut convergence).await?;
        let share = |parameters: &Parameters| optimum / self.recording.seconds(parameters);
        let shares = convergence.curve(|leader| share(&leader.parameters));
        Ok(SearchRun { shares, share: share(&tuned.best.parameters) })
    }

    pub async fn tune(
        &self,
        options: &Options,
        log: &SampleLog,
        host: &mut impl Host,
    ) -> Result<Tuned, Error> {
        let replay = NoisyReplay::new(self.recording.clone(), self.noise, options.seed, log.clone());
        let measurer = AnyMeasurer::NoisyReplay(replay);
        tuning::tune(Subject::Recording(self.recording.clone()), &mut [measurer], options, &[], host).await
    }
}

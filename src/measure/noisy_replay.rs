//! A replay that adds noise, and keeps the samples that it gave.

use std::cell::RefCell;
use std::f64::consts::TAU;
use std::rc::Rc;

use rand::{RngExt, SeedableRng};

use super::{Measurer, RecordedSamples, Replay};
use crate::hardware::Hardware;
use crate::program::Program;
use crate::recording::Recording;
use crate::space::{Grid, Parameters, Rng};
use crate::trial::{Failure, Verdict};

/// The samples that were taken, each with its kernel's parameters.
pub type SampleLog = Rc<RefCell<Vec<(Rc<Parameters>, f64)>>>;

pub struct NoisyReplay {
    replay: Replay,
    noise: f64,
    rng: Rng,
    log: SampleLog,
}

impl NoisyReplay {
    /// `noise` is the standard deviation of the logarithm of a factor on each sample.
    pub fn new(recording: Rc<Grid<Recording>>, noise: f64, seed: u64, log: SampleLog) -> NoisyReplay {
        // The noise has another random stream than the search and the replay.
        NoisyReplay {
            replay: Replay::new(recording, seed),
            noise,
            rng: Rng::seed_from_u64(seed ^ 1 << 63),
            log,
        }
    }
}

/// A standard normal variate, by Box and Muller's transform.
fn normal(rng: &mut Rng) -> f64 {
    let [radius, turn]: [f64; 2] = rng.random();
    (-2.0 * libm::log(1.0 - radius)).sqrt() * libm::cos(TAU * turn)
}

impl Measurer for NoisyReplay {
    type Kernel = (Rc<Parameters>, RecordedSamples);

    fn hardware(&self) -> &Hardware {
        self.replay.hardware()
    }

    fn is_isolated(&self) -> bool {
        true
    }

    async fn load(&mut self, program: &Program, hopeless: Option<f64>) -> Result<Self::Kernel, Failure> {
        Ok((program.schedule.clone().into(), self.replay.load(program, hopeless).await?))
    }

    async fn check(&mut self, (_, samples): &mut Self::Kernel) -> Result<Verdict, Failure> {
        self.replay.check(samples).await
    }

    async fn time(&mut self, (parameters, samples): &mut Self::Kernel) -> Result<f64, Failure> {
        let seconds = self.replay.time(samples).await? * libm::exp(self.noise * normal(&mut self.rng));
        self.log.borrow_mut().push((parameters.clone(), seconds));
        Ok(seconds)
    }

    async fn reopen(&mut self) -> Result<(), Failure> {
        self.replay.reopen().await
    }
}

//! How fast each run's winner really is, whatever its search measured.

use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::{Baseline, Comparison};
use crate::error::Error;
use crate::kernel_space::KernelSpace;
use crate::measure::Measurer;
use crate::recording::Recording;
use crate::space::{Grid, Point, Rng};
use crate::study::rounds::without_drift;
use crate::subject::{Problem, Subject};
use crate::trial::Failure;
use crate::tuning::Host;

const ROUNDS: usize = 41;
/// The winners that are loaded at once, which must be few enough for a worker to keep.
const BATCH: usize = 20;

impl Comparison {
    /// Takes each speed from the recording, as a share of the optimum's.
    pub fn look_up_winners(&mut self, recording: &Grid<Recording>) {
        let optimum = recording.domain.optimum();
        for run in self.rows.iter_mut().flat_map(|row| &mut row.runs) {
            run.speed = optimum / recording.seconds(&run.parameters);
            run.curve = run.convergence.curve(|leader| optimum / recording.seconds(&leader.parameters));
        }
        self.baseline = Baseline::Optimum;
    }

    /// Times the winners again, beside the default schedule. The curves keep the searches' own times.
    pub async fn time_winners(
        &mut self,
        subject: &Subject,
        mut measurer: impl Measurer,
        host: &impl Host,
    ) -> Result<(), Error> {
        let problem = subject.problem(measurer.hardware(), KernelSpace::new)?;
        let mut runs = Vec::from_iter(self.rows.iter_mut().flat_map(|row| &mut row.runs));
        // Each batch then has some runs of every strategy.
        runs.sort_by_cached_key(|run| run.seed);
        for batch in runs.chunks_mut(BATCH) {
            let winners = batch.iter().map(|run| problem.point(&run.parameters).expect("it was tried"));
            let failed = |failure| Error::Other(format!("the winners could not be timed again: {failure}"));
            let speeds = speedups(&*problem, &mut measurer, winners.collect(), host).await.map_err(failed)?;
            for (run, speed) in batch.iter_mut().zip(speeds) {
                let first = run.convergence.leaders[0].seconds;
                (run.speed, run.curve) = (speed, run.convergence.curve(|leader| first / leader.seconds));
            }
        }
        Ok(())
    }
}

/// Each point's speed over the default's, from rounds in shuffled order.
async fn speedups(
    problem: &dyn Problem,
    measurer: &mut impl Measurer,
    points: Vec<Point>,
    host: &impl Host,
) -> Result<Vec<f64>, Failure> {
    let mut kernels = Vec::new();
    for point in [problem.default_point()].iter().chain(&points) {
        kernels.push(measurer.load(&problem.program(point)?, None).await?);
    }
    let (mut samples, mut rng) = (vec![Vec::new(); kernels.len()], Rng::seed_from_u64(0));
    for _ in (0..ROUNDS).take_while(|&round| round < 3 || !host.should_stop()) {
        let mut order = Vec::from_iter(0..kernels.len());
        order.shuffle(&mut rng);
        for at in order {
            samples[at].push(measurer.time(&mut kernels[at]).await?);
        }
    }
    let (ratios, _) = without_drift(&samples);
    Ok(ratios[1..].iter().map(|ratio| ratios[0] / ratio).collect())
}

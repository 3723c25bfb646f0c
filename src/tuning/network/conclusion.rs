//! The end of a network's tuning: what had no trial is checked, and the whole is timed beside its default.

use std::rc::Rc;

use web_time::Instant;

use super::generation::generation;
use super::task_host::SharedHost;
use super::tuner::NetworkTuner;
use crate::graph::{Assembly, Network};
use crate::measure::{Job, Measurer};
use crate::program::Program;
use crate::search::{Settings, Strategy};
use crate::space::{Point, Space};
use crate::statistics::median;
use crate::subject::Subject;
use crate::trial::{Failure, Verdict};
use crate::tuning::report::count_failures;
use crate::tuning::{
    Best, BucketReport, Error, Event, ExportCandidate, Host, Speedup, Stop, TaskReport, Tuned,
};
use crate::workload::{Size, ranged, typical_lengths};

/// A race times whole networks in turns. These are its most rounds, its time limit, and its fewest rounds.
const ROUNDS: usize = 21;
const SECONDS: f64 = 10.0;
const LEAST_ROUNDS: usize = 3;
/// Near a deadline it begins none after this many seconds, however few it has had.
const LATE_SECONDS: f64 = 1.0;

/// A whole network's verdict, and its time in each round.
pub type RaceResult = Result<(Verdict, Vec<f64>), Failure>;

/// How the race of one bucket ended.
struct Raced {
    sizes: Vec<(String, Size)>,
    points: Vec<Point>,
    samples: Vec<f64>,
    /// The default schedules' samples, if they work.
    default: Option<Vec<f64>>,
}

impl Raced {
    fn report(&self) -> BucketReport {
        BucketReport {
            sizes: ranged(&self.sizes).cloned().collect(),
            lengths: ranged(&self.sizes)
                .map(|(name, _)| name.clone())
                .zip(typical_lengths(&self.sizes))
                .collect(),
            seconds: median(&self.samples),
            default_seconds: self.default.as_deref().map(median),
        }
    }
}

impl NetworkTuner {
    /// A race this many times longer than normal can show a difference of 3%.
    pub const PATIENT: usize = 8;

    pub async fn conclude(
        mut self,
        mut stop: Stop,
        resumed: usize,
        measurers: &mut [impl Measurer],
        host: &mut impl Host,
    ) -> Result<Tuned, Error> {
        host.report(Event::Stopped { reason: stop, message: stop.to_string() });
        let trials = self.trials() as u32;
        let failures = count_failures(self.tasks.iter().flat_map(|task| &task.trials));
        let counts: Vec<_> = self.tasks.iter().map(|task| task.trials.len() as u32).collect();
        if stop != Stop::DeviceLost && self.check_untried(measurers, host).await? == Stop::DeviceLost {
            stop = Stop::DeviceLost;
        }
        let broken = self.tasks.iter().filter(|task| task.incumbent.is_none());
        let mut causes = broken.filter_map(|task| task.default_outcome()?.failure());
        if let Some(first) = causes.find(|failure| !failure.is_device_lost()) {
            return Err(Error::NothingWorks { trials, stop, first: first.clone() });
        }
        let mut tasks = self.report();
        tasks.iter_mut().zip(counts).for_each(|(task, trials)| task.trials = trials);
        host.report(Event::Tasks { tasks: tasks.clone() });

        let (defaults, winners, mut raced) = (self.working_defaults(), self.winners(), Vec::new());
        for (at, bucket) in self.assembly.by_bucket()?.iter().enumerate() {
            let own = at * bucket.spaces.len()..(at + 1) * bucket.spaces.len();
            let schedules = [&defaults[own.clone()], &winners[own.clone()]];
            let race = self.race_bucket(bucket, schedules, &mut tasks[own], &mut stop, measurers, host);
            raced.push(race.await?.map_err(|first| Error::NothingWorks { trials, stop, first })?);
        }

        let points = Vec::from_iter(raced.iter().flat_map(|bucket| bucket.points.clone()));
        let (program, Raced { samples, default, .. }) =
            (self.assembly.program(&points)?, &raced[raced.len() - 1]);
        let has_other_default = points != defaults && raced.iter().all(|bucket| bucket.default.is_some());
        let untuned = default.as_ref().filter(|_| has_other_default).map(|samples| {
            self.assembly
                .program(&defaults)
                .map(|program| ExportCandidate { best: summary(&program, samples), program }.into())
        });
        let best = summary(&program, samples);
        let buckets =
            Vec::from_iter(raced.iter().filter(|_| self.assembly.network.is_ranged()).map(Raced::report));
        let measurer = measurers.first_mut().filter(|_| stop != Stop::DeviceLost && !host.should_stop());
        let generation = generation(&self.assembly.network, &buckets, measurer).await;
        Ok(Tuned {
            trials,
            resumed: resumed as u32,
            stop,
            workload: Subject::Network(self.assembly.network.clone()).id(),
            best: if stop == Stop::DeviceLost {
                Best { provisional: true, samples: 0, ..best }
            } else {
                best
            },
            default_seconds: default.as_ref().map(|default| median(default)),
            speedup: default.as_ref().map(|default| Speedup::of(default, samples)),
            hardware: self.hardware,
            program,
            failures,
            search_seconds: self.overheads[0],
            lowering_seconds: self.overheads[1],
            tasks,
            buckets,
            generation,
            throughput: None,
            check: None,
            default: untuned.transpose()?,
            fallback: None,
        })
    }

    /// Races a bucket's default schedules against its winners. If the device is lost, the winners stand.
    async fn race_bucket(
        &self,
        bucket: &Assembly,
        schedules: [&[Point]; 2],
        tasks: &mut [TaskReport],
        stop: &mut Stop,
        measurers: &mut [impl Measurer],
        host: &mut impl Host,
    ) -> Result<Result<Raced, Failure>, Error> {
        let mut schedules = Vec::from(schedules);
        schedules.dedup();
        let programs: Vec<_> =
            schedules.iter().map(|points| bucket.program(points)).collect::<Result<_, _>>()?;
        let results = match stop {
            Stop::DeviceLost => Vec::new(),
            _ => self.race(&bucket.network, &programs, 1, measurers, host).await?,
        };
        Ok(choose(&results, host).map(|(chosen, samples)| {
            // The default may win as a whole, whatever its layers lost one by one.
            if chosen == Some(0) && programs.len() > 1 {
                tasks.iter_mut().for_each(|task| task.seconds = task.default_seconds);
            }
            *stop = if chosen.is_some() { *stop } else { Stop::DeviceLost };
            let summed = tasks.iter().map(|task| task.seconds * task.layers.len() as f64).sum();
            Raced {
                sizes: bucket.network.plan.sizes.clone(),
                points: schedules[chosen.unwrap_or(schedules.len() - 1)].into(),
                samples: if chosen.is_some() { samples.into() } else { vec![summed] },
                default: results
                    .first()
                    .and_then(|own| own.as_ref().ok())
                    .map(|(_, samples)| samples.clone()),
            }
        }))
    }

    /// Checks and times the default of each task that had no trial. This is not logged, and counts as no trial.
    async fn check_untried(
        &mut self,
        measurers: &mut [impl Measurer],
        host: &mut impl Host,
    ) -> Result<Stop, Error> {
        let (strategy, advice) = (Strategy::Random, Default::default());
        let settings = Settings { strategy, trials: 1, explore: 1, workers: 1, advice, seed: 0 };
        for at in 0..self.tasks.len() {
            if self.tasks[at].trials.is_empty() && !host.should_stop() {
                let shared = SharedHost::new(&mut *host, 0);
                let search = self.task_search(at, None, None);
                let searched =
                    search.run(&settings, vec![&mut measurers[0]], &mut shared.for_task(None)).await?;
                let stop = self.take_in(at, searched);
                if stop == Stop::DeviceLost {
                    return Ok(stop);
                }
            }
        }
        Ok(Stop::Trials)
    }

    fn working_defaults(&self) -> Vec<Point> {
        let mut points = self.winners();
        for ((point, task), space) in points.iter_mut().zip(&self.tasks).zip(&self.assembly.spaces) {
            if task.default_outcome().is_none_or(|outcome| outcome.failure().is_none()) {
                *point = space.default_point();
            }
        }
        points
    }

    /// Times whole networks in turns, end to end. Each must give the results of the first that works.
    /// `length` multiplies the rounds and the time limit.
    pub async fn race(
        &self,
        network: &Rc<Network>,
        programs: &[Program],
        length: usize,
        measurers: &mut [impl Measurer],
        host: &impl Host,
    ) -> Result<Vec<RaceResult>, Error> {
        let (measurer, subject) = (&mut measurers[0], Subject::Network(network.clone()));
        let (seed, inputs) = (self.seed, &self.inputs);
        measurer.switch_to(&Job { subject, text: "", cold_bytes: None, seed, inputs })?;
        // A failure here shows again as each is loaded.
        _ = measurer.precompile(&Vec::from_iter(programs)).await;
        let mut timed = Vec::new();
        for program in programs {
            let loaded = async {
                let mut kernel = measurer.load(program, None).await?;
                Ok((measurer.check(&mut kernel).await?, kernel, Vec::new()))
            };
            timed.push(loaded.await);
        }
        let start = Instant::now();
        let goes_on = |&round: &usize| {
            let seconds = start.elapsed().as_secs_f64();
            if self.deadline.as_ref().is_some_and(|deadline| deadline.is_near(&self.ending())) {
                return round == 0 || (round < LEAST_ROUNDS && seconds < LATE_SECONDS);
            }
            round < LEAST_ROUNDS || (seconds < length as f64 * SECONDS && !host.should_stop())
        };
        for round in (0..length * ROUNDS).take_while(goes_on) {
            for at in (0..timed.len()).map(|turn| (turn + round) % programs.len()) {
                let Ok((_, kernel, samples)) = &mut timed[at] else { continue };
                match measurer.time(kernel).await {
                    Ok(seconds) => samples.push(seconds),
                    Err(failure) => timed[at] = Err(failure),
                }
            }
        }
        Ok(timed.into_iter().map(|program| program.map(|(verdict, _, samples)| (verdict, samples))).collect())
    }
}

/// Only the final check, which has the real weights, can pass a network.
fn summary(program: &Program, samples: &[f64]) -> Best {
    Best { sketch: "network".into(), ..Best::of(program.schedule.clone(), samples) }
}

/// The faster of those that work, with its samples. There is none if the device was lost.
fn choose<'a>(
    results: &'a [RaceResult],
    host: &mut impl Host,
) -> Result<(Option<usize>, &'a [f64]), Failure> {
    let mut failures = results.iter().filter_map(|result| result.as_ref().err());
    for failure in failures.clone() {
        host.report(Event::Warning { message: format!("a program for the whole network failed: {failure}") });
    }
    let working = results.iter().enumerate().filter_map(|(at, result)| Some((at, &result.as_ref().ok()?.1)));
    match working.min_by(|a, b| median(a.1).total_cmp(&median(b.1))) {
        Some((at, samples)) => Ok((Some(at), samples)),
        None => failures.find(|failure| !failure.is_device_lost()).cloned().map_or(Ok((None, &[])), Err),
    }
}

//! The end of a tuning: choosing the winner, and measuring it afresh beside the default.

use rand::SeedableRng;

use super::{Halt, Tuner};
use crate::measure::Measurer;
use crate::record::Outcome;
use crate::search::{Objective, TrialId, front_runners, race, ranking};
use crate::space::Rng;
use crate::statistics::median;
use crate::tuning::report::count_failures;
use crate::tuning::{Best, Error, Event, ExportCandidate, Speedup, Stop, Tuned};

/// How much the final measurement may sample. It takes less when the tuning is late or was asked to stop.
struct SampleLimits {
    rounds: u32,
    least_pairs: usize,
    /// No more pairs are begun once the samples add up to this.
    seconds: f64,
}

const THOROUGH: SampleLimits = SampleLimits { rounds: 9, least_pairs: 3, seconds: 4.0 };
const HURRIED: SampleLimits = SampleLimits { rounds: 2, least_pairs: 2, seconds: 0.5 };
const MOST_PAIRS: usize = 15;

struct FinalSamples {
    winner: TrialId,
    samples: Vec<f64>,
    /// Empty if the default schedule failed.
    default_samples: Vec<f64>,
}

impl<M: Measurer> Tuner<'_, M> {
    pub async fn conclude(mut self, mut stop: Stop, seed: u64) -> Result<Tuned, Error> {
        self.host.report(Event::Stopped { reason: stop, message: stop.to_string() });
        self.is_concluding = true;
        let fresh = match stop {
            Stop::DeviceLost => Err(Halt::Stop(stop)),
            _ => self.fresh_samples(&mut Rng::seed_from_u64(seed)).await,
        };
        let provisional = fresh.is_err();
        let timings = fresh.or_else(|halt| {
            stop = halt.into_stop()?;
            Ok::<_, Error>(self.logged_samples())
        })?;
        if let Some(timings) = timings {
            return Ok(self.summarise(stop, self.or_default(timings), provisional));
        }
        let mut manual_sources = (0..self.entries.len()).filter(|&trial| self.may_win(trial));
        let first = manual_sources.find_map(|trial| self.outcome(trial).failure());
        let first = first.ok_or(Error::NothingMeasured(stop))?.clone();
        Err(Error::NothingWorks { trials: self.entries.len() as u32, stop, first })
    }

    fn limits(&self) -> SampleLimits {
        if self.reason_to_stop().is_some() { HURRIED } else { THOROUGH }
    }

    fn working_default(&self) -> Option<TrialId> {
        self.default.filter(|&trial| self.trials()[trial].seconds.is_finite())
    }

    /// The fastest hand-made schedule if one must win, or else the incumbent and its close rivals.
    fn finalists(&self) -> Option<Vec<TrialId>> {
        if self.manual_sources.is_some() {
            return Some(vec![self.fastest_allowed()?]);
        }
        let (incumbent, mut finalists) = (self.incumbent?, front_runners(self.trials()));
        finalists.retain(|&trial| trial != incumbent);
        finalists.insert(0, incumbent);
        Some(finalists)
    }

    fn may_win(&self, trial: TrialId) -> bool {
        let source = &self.entries[trial].finished.source_hash;
        self.manual_sources.as_ref().is_none_or(|sources| sources.contains(source))
    }

    fn fastest_allowed(&self) -> Option<TrialId> {
        let works = |&trial: &TrialId| self.trials()[trial].seconds.is_finite();
        ranking(self.trials()).into_iter().filter(works).find(|&trial| self.may_win(trial))
    }

    /// It starts over whenever a kernel fails, and is `None` once they all have.
    async fn fresh_samples(&mut self, rng: &mut Rng) -> Result<Option<FinalSamples>, Halt> {
        while let Some(finalists) = self.finalists() {
            let SampleLimits { rounds, seconds, .. } = self.limits();
            let round_seconds: f64 = finalists.iter().map(|&trial| self.trials()[trial].seconds).sum();
            let rounds = ((seconds / round_seconds) as u32).clamp(1, rounds);
            if let Some(winner) = race(self, rng, &finalists, rounds).await?
                && let Some(timings) = self.time_beside_default(winner).await?
            {
                return Ok(Some(timings));
            }
        }
        Ok(None)
    }

    async fn time_beside_default(&mut self, winner: TrialId) -> Result<Option<FinalSamples>, Halt> {
        let default = self.working_default();
        let mut order: Vec<_> =
            [winner].into_iter().chain(default.filter(|&trial| trial != winner)).collect();
        let mut timings = FinalSamples { winner, samples: Vec::new(), default_samples: Vec::new() };
        let mut spent = 0.0;
        for pair in 0..MOST_PAIRS {
            let limits = self.limits();
            if pair >= limits.least_pairs && spent >= limits.seconds {
                break;
            }
            for (&trial, seconds) in order.iter().zip(self.compare(&order).await?) {
                timings.samples.extend((trial == winner).then_some(seconds));
                timings.default_samples.extend((Some(trial) == default).then_some(seconds));
                spent += seconds;
            }
            if spent.is_infinite() {
                return Ok(None);
            }
            order.reverse();
        }
        Ok(Some(timings))
    }

    /// What the search saw, for when the device is gone.
    fn logged_samples(&self) -> Option<FinalSamples> {
        let samples = |trial: TrialId| self.outcome(trial).steady_samples();
        let default_samples = self.default.map(samples).unwrap_or_default();
        // Ignore the incumbent if another trial is clearly faster: the search may have stopped before testing it.
        let front = front_runners(self.trials());
        let incumbent =
            self.incumbent.filter(|incumbent| self.manual_sources.is_none() && front.contains(incumbent));
        let winner = incumbent.or(self.fastest_allowed())?;
        Some(FinalSamples { winner, samples: samples(winner), default_samples })
    }

    /// A search's result is never slower than the default schedule.
    fn or_default(&self, timings: FinalSamples) -> FinalSamples {
        match self.working_default().filter(|_| self.manual_sources.is_none()) {
            Some(winner) if median(&timings.default_samples) <= median(&timings.samples) => {
                FinalSamples { winner, samples: timings.default_samples.clone(), ..timings }
            }
            _ => timings,
        }
    }

    fn summarise(&mut self, stop: Stop, timings: FinalSamples, provisional: bool) -> Tuned {
        let FinalSamples { winner, samples, default_samples } = &timings;
        self.promote(*winner);
        let ExportCandidate { best, program } = self.result(*winner, samples, provisional);
        let default =
            self.working_default().filter(|default| default != winner && self.manual_sources.is_none());
        let default = default.map(|default| self.result(default, default_samples, provisional).into());
        let count = |trials: usize| if self.budget.trials == 0 { 0 } else { trials as u32 };
        let has_default = !default_samples.is_empty();
        Tuned {
            trials: count(self.entries.len()),
            resumed: count(self.resumed),
            stop,
            workload: self.workload.clone(),
            hardware: self.hardware.clone(),
            best,
            default_seconds: has_default.then(|| median(default_samples)),
            speedup: has_default.then(|| Speedup::of(default_samples, samples)),
            program,
            failures: count_failures(self.entries.iter().map(|entry| &entry.finished)),
            search_seconds: self.searching.as_secs_f64(),
            lowering_seconds: self.lowering.as_secs_f64(),
            tasks: Vec::new(),
            buckets: Vec::new(),
            generation: None,
            throughput: None,
            check: None,
            default,
            fallback: None,
        }
    }

    fn result(&self, trial: TrialId, samples: &[f64], provisional: bool) -> ExportCandidate {
        let point = &self.trials()[trial].point;
        let Outcome::Timed { verdict, .. } = self.outcome(trial).clone() else {
            unreachable!("it has a time")
        };
        let summary = Best::of(self.problem.parameters(point), samples);
        let best = Best { provisional, sketch: self.problem.sketch(point), verdict, ..summary };
        ExportCandidate { best, program: self.problem.program(point).expect("a winner has a program") }
    }
}

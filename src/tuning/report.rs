//! What a tuning tells its host, as it goes and at the end.

use std::collections::BTreeMap;
use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::resume::TrialResult;
use super::{Budget, Throughput};
use crate::hardware::Hardware;
use crate::program::Program;
use crate::record::WorkloadId;
use crate::space::{Parameters, Space};
use crate::statistics::{TrimmedMean, median, spread};
use crate::trial::{Failure, FailureKind, Phase, Verdict};
use crate::workload::Size;

/// As a share of the time.
const MAX_QUIET_SPREAD: f64 = 0.1;

/// Trials are numbered from one, and their seconds are corrected for the machine's drift.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(rename = "TuningEvent"))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event {
    Started {
        hardware: Hardware,
        budget: Budget,
    },
    Phase {
        phase: Phase,
    },
    Trial(Trial),
    /// The new incumbent, which is the best kernel so far. A trial with lucky samples may show a lower time.
    Best {
        trial: u32,
        seconds: f64,
        sketch: String,
        parameters: Parameters,
        source: String,
    },
    /// The search tested the trial `challenger` against the trial `incumbent` on fresh pairs.
    Test {
        challenger: u32,
        incumbent: u32,
        pairs: u32,
        speedup: f64,
        p: f64,
        passed: bool,
    },
    /// Another trial became the incumbent. `changes` has the decisions' new values.
    Move {
        from: u32,
        to: u32,
        speedup: f64,
        changes: Parameters,
    },
    /// How a network's tasks stand, at the start and after each one's turn.
    Tasks {
        tasks: Vec<TaskReport>,
    },
    /// Whether the prior has anything that applies to this target, so that a useless one is not silently ignored.
    Prior {
        used: bool,
    },
    /// Something went wrong that the tuning carries on from.
    Warning {
        message: String,
    },
    /// What the tuning waits for, or nothing when it goes on. A wait that is given up ends with `Stopped` instead.
    Waiting {
        #[cfg_attr(target_arch = "wasm32", tsify(type = "string | null"))]
        message: Option<String>,
    },
    /// The search is over, and the final measurement begins.
    Stopped {
        reason: Stop,
        message: String,
    },
}

/// It has either `seconds` or a `failure`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Trial {
    pub number: u32,
    /// In a network, the number of its task, from one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<u32>,
    pub phase: Phase,
    pub sketch: String,
    pub parameters: Parameters,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// It comes from the log, and was not measured again.
    pub replayed: bool,
}

/// One of a network's tasks. Its times are those of one layer, by itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct TaskReport {
    /// As in `Conv+Relu`.
    pub operators: String,
    pub signature: String,
    /// The names of the layers that run it.
    pub layers: Vec<String>,
    pub operations: f64,
    pub trials: u32,
    pub default_seconds: f64,
    pub seconds: f64,
    /// Until it is measured, its times are the analytical model's estimates.
    pub measured: bool,
}

/// The time of a whole run at the typical lengths of one bucket.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct BucketReport {
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Record<string, Size>"))]
    pub sizes: IndexMap<String, Size>,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "Record<string, number>"))]
    pub lengths: IndexMap<String, i64>,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_seconds: Option<f64>,
}

/// A decoder's speed, in tokens a second.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Generation {
    /// The tokens that the cache held.
    pub past: i64,
    pub prompt_tokens: i64,
    pub prompt_rate: f64,
    pub decoding_rate: f64,
    /// The weights and the cache that one token reads.
    pub token_bytes: u64,
    /// The bytes a second at which a plain product streams its weights on this device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bandwidth: Option<f64>,
}

/// Why the search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    Trials,
    Time,
    Requested,
    Exhausted,
    DeviceLost,
}

impl fmt::Display for Stop {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Stop::Trials => "all the trials were spent",
            Stop::Time => "the time ran out",
            Stop::Requested => "it was asked to stop",
            Stop::Exhausted => "no untried candidate was left within reach",
            Stop::DeviceLost => "the device was lost and would not reopen; reload or restart, then resume",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Tuned {
    /// Distinct candidates, failed and resumed ones included.
    pub trials: u32,
    /// How many of them came from the log.
    pub resumed: u32,
    pub stop: Stop,
    pub workload: WorkloadId,
    pub hardware: Hardware,
    pub best: Best,
    /// Timed side by side with the best. Absent, like `speedup`, if the default schedule failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_seconds: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speedup: Option<Speedup>,
    pub program: Program,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "{ [kind in FailureKind]?: number }"))]
    pub failures: BTreeMap<FailureKind, u32>,
    /// Spent choosing candidates and training the model.
    pub search_seconds: f64,
    /// Spent turning the chosen candidates into programs.
    pub lowering_seconds: f64,
    /// Of a network.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<TaskReport>,
    /// With ranged sizes, shortest first. The times above are those of the last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buckets: Vec<BucketReport>,
    /// Of a decoder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<Generation>,
    /// Of all but a recording.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub throughput: Option<Throughput>,
    /// After a final check: what the program matches, or why it is unchecked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    #[serde(skip)]
    pub default: Option<Box<ExportCandidate>>,
    #[serde(skip)]
    pub fallback: Option<Box<Fallback>>,
}

/// A checked program for WebGPU devices that lack a feature or a limit which the winner needs.
#[derive(Clone, Debug, PartialEq)]
pub struct Fallback {
    pub program: Program,
    /// On the device that was tuned on.
    pub seconds: f64,
}

/// The default schedule's result, where that works and did not win.
#[derive(Clone, Debug, PartialEq)]
pub struct ExportCandidate {
    pub best: Best,
    pub program: Program,
}

impl Trial {
    pub(super) fn of(number: u32, space: &dyn Space, result: &TrialResult, replayed: bool) -> Trial {
        let TrialResult { point, phase, outcome, .. } = result;
        Trial {
            number,
            task: None,
            phase: *phase,
            sketch: space.sketch(point),
            parameters: space.parameters(point),
            seconds: outcome.seconds(),
            failure: outcome.failure().cloned(),
            replayed,
        }
    }
}

impl Tuned {
    /// Gives up the winner for the default schedule, if that works and is another.
    pub(super) fn revert_to_default(&mut self) -> bool {
        let Some(default) = self.default.take() else { return false };
        self.throughput = self.throughput.map(|own| own.times(self.best.seconds / default.best.seconds));
        (self.best, self.program) = (default.best, default.program);
        self.speedup = Some(Speedup { ratio: 1.0, low: 1.0, high: 1.0 });
        self.tasks.iter_mut().for_each(|task| task.seconds = task.default_seconds);
        self.buckets
            .iter_mut()
            .for_each(|bucket| bucket.seconds = bucket.default_seconds.unwrap_or(bucket.seconds));
        true
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Best {
    /// The median of fresh samples, unless it is provisional.
    pub seconds: f64,
    /// No device was left to time it afresh, so its times are the search's, which are biased low by selection.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub provisional: bool,
    /// The samples' standard deviation, in seconds, estimated so that a spike does not count.
    pub spread: f64,
    /// The samples are too far apart for the time, or the choice of a winner, to be trusted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub noisy: bool,
    pub samples: u32,
    pub parameters: Parameters,
    pub sketch: String,
    pub verdict: Verdict,
}

/// How many times faster the best is than the default schedule, with a 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Speedup {
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
}

impl Best {
    /// A summary of fresh samples, which is unchecked and names no sketch.
    pub(super) fn of(parameters: Parameters, samples: &[f64]) -> Best {
        Best {
            seconds: median(samples),
            provisional: false,
            spread: spread(samples),
            noisy: spread(samples) > MAX_QUIET_SPREAD * median(samples),
            samples: samples.len() as u32,
            parameters,
            sketch: String::new(),
            verdict: Verdict::Unchecked,
        }
    }
}

/// How many of the trials failed in each way.
pub(super) fn count_failures<'a>(
    trials: impl Iterator<Item = &'a TrialResult>,
) -> BTreeMap<FailureKind, u32> {
    let mut counts = BTreeMap::new();
    for failure in trials.filter_map(|trial| trial.outcome.failure()) {
        *counts.entry(failure.kind).or_default() += 1;
    }
    counts
}

impl Speedup {
    /// From samples that were taken in pairs.
    pub fn of(before: &[f64], after: &[f64]) -> Speedup {
        let ratio = median(before) / median(after);
        let gains: Vec<_> =
            before.iter().zip(after).map(|(before, after)| libm::log(before / after)).collect();
        let margin = match gains.len() {
            _ if before == after => 1.0,
            // One pair, left by a lost device, says nothing of the noise.
            ..2 => 2.0,
            _ => libm::exp(TrimmedMean::of(&gains).margin()),
        };
        Speedup { ratio, low: ratio / margin, high: ratio * margin }
    }
}

//! What a person sees of a tuning: a bar on a terminal, and plain lines anywhere else.

use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::json;

use super::console::{BARS, say};
use super::terminal::{show_wait, show_warning};
use crate::space::Parameters;
use crate::subject::Kind;
use crate::trial::{FailureKind, Verdict};
use crate::tuning::{BucketReport, Event, Generation, Speedup, TaskReport, Trial, Tuned};

pub struct Progress {
    bar: ProgressBar,
    /// Trials of the log that have not been mentioned yet.
    replayed: u32,
    /// The log's trials of this target and device. It is cleared once the tuning has shown how many count.
    pub logged: Option<usize>,
    /// A network's tasks that have had no trial.
    untried: usize,
    search_is_over: bool,
    /// A note that is printed after every time.
    time_note: &'static str,
}

impl Progress {
    pub fn new() -> Progress {
        let style = ProgressStyle::with_template("{prefix:8} {bar:30} {pos}/{len} {elapsed} {wide_msg}");
        Progress {
            bar: BARS.add(ProgressBar::no_length().with_style(style.expect("the template is valid"))),
            replayed: 0,
            logged: None,
            untried: 0,
            search_is_over: false,
            time_note: "",
        }
    }

    pub fn show(&mut self, event: Event, kind: Kind) {
        match event {
            Event::Started { hardware, budget } => {
                self.bar.set_length(budget.trials.into());
                say(format!("Tuning on {}, with {}", hardware.name, hardware.driver));
                if hardware.software {
                    say("This is a software adapter: its times and its best kernel say nothing about a GPU.");
                }
                if hardware.emulated {
                    self.time_note = " (emulated)";
                    say("This device is emulated: kernels are checked, but their times say nothing.");
                }
            }
            Event::Warning { .. } | Event::Prior { .. } => show_warning(&event),
            Event::Waiting { message } => show_wait(message),
            Event::Phase { phase } => self.bar.set_prefix(word(phase)),
            Event::Trial(trial) => self.trial(trial, kind),
            // The summary tells of a leader that the final measurement chose.
            Event::Best { .. } if self.search_is_over => {}
            Event::Best { trial, seconds, .. } => {
                let best = format!("best so far: {}{} (trial {trial})", duration(seconds), self.time_note);
                if self.bar.is_hidden() && self.replayed == 0 {
                    say(&best);
                }
                self.bar.set_message(best);
            }
            Event::Test { .. } => self.bar.tick(),
            Event::Tasks { tasks } => {
                let trials: u32 = tasks.iter().map(|task| task.trials).sum();
                self.bar.set_position(trials.into());
                if self.logged.is_some() {
                    self.replayed = trials;
                    self.mention_replayed();
                }
                self.untried = tasks.iter().filter(|task| task.trials == 0).count();
                let all = duration(tasks.iter().map(total_seconds).sum());
                let (measured, count) = (tasks.iter().filter(|task| task.measured).count(), tasks.len());
                let status = format!(
                    "the layers add up to {all}{}, with {measured} of {count} tasks measured",
                    self.time_note
                );
                if self.bar.is_hidden() {
                    say(&status);
                }
                self.bar.set_message(status);
                if self.search_is_over {
                    self.step("Compiling and timing the whole model");
                }
            }
            Event::Move { speedup, changes, .. } => {
                say(format!("Gained {speedup:.2}x with {}", decisions(&changes)));
            }
            Event::Stopped { message, .. } => {
                self.search_is_over = true;
                self.mention_replayed();
                say(format!("The search ended: {message}."));
                self.bar.set_message("measuring the best afresh");
                if let count @ 1.. = self.untried {
                    self.step(&format!(
                        "Checking the default kernels of the {count} tasks that had no trial"
                    ));
                }
            }
        }
    }

    fn trial(&mut self, trial: Trial, kind: Kind) {
        let Trial { number, task, phase, parameters, seconds, failure, replayed, .. } = trial;
        self.bar.set_position(number.into());
        if replayed {
            self.replayed += 1;
            return;
        }
        self.mention_replayed();
        let task = task.map(|task| format!("task {task}, ")).unwrap_or_default();
        let heading = format!("trial {number}/{} ({task}{})", self.bar.length().unwrap_or(0), word(phase));
        match (failure, seconds) {
            (Some(_), _) if kind == Kind::Recording && !self.bar.is_hidden() => {}
            (Some(failure), _) if failure.kind == FailureKind::WrongResult && kind != Kind::Template => {
                say(format!(
                    "{heading}: WRONG RESULT, a bug of Stormdrop or the driver: {failure}\n  with {}",
                    decisions(&parameters)
                ))
            }
            (Some(failure), _) if self.bar.is_hidden() || failure.kind != FailureKind::Timeout => {
                say(format!("{heading}: {}: {failure}", failure.kind));
            }
            (_, Some(seconds)) if self.bar.is_hidden() => {
                say(format!("{heading}: {}{}", duration(seconds), self.time_note))
            }
            _ => {}
        }
    }

    fn mention_replayed(&mut self) {
        if let stale @ 1.. = self.logged.take().unwrap_or(0).saturating_sub(self.replayed as usize) {
            say(format!(
                "{stale} trials of the log do not count: their kernels are no longer those that Stormdrop generates, or they need --winograd"
            ));
        }
        if self.replayed > 0 {
            say(format!("Trials resumed from the log: {}", self.replayed));
            self.replayed = 0;
        }
    }

    /// Announces work that may take long.
    pub fn step(&self, work: &str) {
        say(format!("{work}."));
        self.bar.set_message(work.to_lowercase());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// What a tuning left on the disk.
pub struct Written<'a> {
    pub out: &'a Path,
    pub log: Option<&'a Path>,
    pub has_random_weights: bool,
    /// The time of an earlier export that stays, as it is faster.
    pub kept_seconds: Option<f64>,
    pub fallback_seconds: Option<f64>,
}

pub fn summary(tuned: &Tuned, kind: Kind, written: &Written) -> String {
    let Written { out, log, has_random_weights, kept_seconds, fallback_seconds } = *written;
    let Tuned { best, hardware, trials, .. } = tuned;
    let (seconds, spread) = (duration(best.seconds), duration(best.spread));
    let mut rows = vec![("Best", format!("{seconds} ± {spread} on {}", hardware.label()))];
    if let Some((Speedup { ratio, low, high }, default)) = tuned.speedup.zip(tuned.default_seconds) {
        let default = duration(default) + if hardware.emulated { " (emulated)" } else { "" };
        let gain = format!("{ratio:.2}x ({low:.2} to {high:.2}) over the default schedule's {default}");
        rows.push(("Speed-up", gain));
    }
    let at_length = |BucketReport { sizes, lengths, seconds, default_seconds }: &BucketReport| {
        let lengths = lengths
            .iter()
            .zip(sizes.values())
            .map(|((name, length), size)| format!("{name} = {length} (of {size})"));
        let gain = default_seconds.map(|default| format!(", {:.2}x", default / seconds)).unwrap_or_default();
        format!("{}{gain} at {}", duration(*seconds), Vec::from_iter(lengths).join(", "))
    };
    let by_length = Vec::from_iter(tuned.buckets.iter().map(at_length)).join(&format!("\n{:10}", ""));
    rows.extend((!by_length.is_empty()).then_some(("Lengths", by_length)));
    if let Some(Generation { past, prompt_tokens, prompt_rate, decoding_rate, token_bytes, bandwidth }) =
        tuned.generation
    {
        let read = decoding_rate * token_bytes as f64;
        let share = bandwidth.map(|most| format!(", {:.0}% of the memory's bandwidth", 100.0 * read / most));
        rows.push((
            "Prompt",
            format!("{prompt_rate:.0} tokens a second, for {prompt_tokens} tokens after {past}"),
        ));
        rows.push((
            "Decoding",
            format!(
                "{decoding_rate:.1} tokens a second after {past}: {:.1} GB/s{}",
                read / 1e9,
                share.unwrap_or_default()
            ),
        ));
    }
    rows.extend(fallback_seconds.map(|seconds| {
        (
            "Fallback",
            format!(
                "{} here, for devices without the features or limits that the best needs",
                duration(seconds)
            ),
        )
    }));
    rows.extend(best.provisional.then(|| {
        ("Warning", "no device was left to time it afresh, so these are the search's own times".into())
    }));
    let why_unchecked = match kind {
        Kind::Workload => Some("unchecked, as the reference was too costly to compute, or not finite"),
        Kind::Template => Some("unchecked, as the reference changes no output to a finite value"),
        Kind::Network | Kind::Recording => None,
    };
    rows.extend(match (&best.verdict, &tuned.check) {
        (Verdict::Passed, check) => check.as_ref().map(|check| ("Check", format!("passed: {check}"))),
        (Verdict::Unchecked, Some(reason)) => Some(("Warning", format!("unchecked: {reason}"))),
        (Verdict::Unchecked, None) => why_unchecked.map(|why_unchecked| ("Warning", why_unchecked.into())),
    });
    rows.extend(
        has_random_weights.then(|| ("Warning", "the weights are random, so the outputs mean nothing".into())),
    );
    let failures = tuned.failures.iter().map(|(kind, count)| format!(", {count} {kind}"));
    rows.push(("Trials", format!("{trials} in all{}", failures.collect::<String>())));
    rows.push(match kind {
        Kind::Network => (
            "Heaviest",
            heaviest(&tuned.tasks[tuned.tasks.len() - tuned.tasks.len() / tuned.buckets.len().max(1)..]),
        ),
        _ => ("Schedule", decisions(&best.parameters)),
    });
    rows.extend(log.map(|log| ("Log", log.display().to_string())));
    let kept = kept_seconds.map(|seconds| {
        format!(" keeps its earlier export, whose {} this unfinished search did not beat", duration(seconds))
    });
    rows.push(("Export", format!("{}{}", out.display(), kept.unwrap_or_default())));
    rows.iter().map(|(label, value)| format!("{label:9} {value}")).collect::<Vec<_>>().join("\n")
}

/// A line for each of the tasks that take longest.
fn heaviest(tasks: &[TaskReport]) -> String {
    const SHOWN: usize = 8;
    let (all, mut sorted) = (tasks.iter().map(total_seconds).sum::<f64>(), Vec::from_iter(tasks));
    sorted.sort_by(|a, b| total_seconds(b).total_cmp(&total_seconds(a)));
    let line = |task: &&TaskReport| {
        let TaskReport { operators, signature, layers, default_seconds, seconds, .. } = task;
        let (share, gain) = (100.0 * total_seconds(task) / all, default_seconds / seconds);
        format!("{share:3.0}%, {gain:.2}x: {} of {operators}, {signature}", layers.len())
    };
    Vec::from_iter(sorted.iter().take(SHOWN).map(line)).join(&format!("\n{:10}", ""))
}

fn total_seconds(task: &TaskReport) -> f64 {
    task.seconds * task.layers.len() as f64
}

fn decisions(parameters: &Parameters) -> String {
    let pairs = parameters.iter().map(|(name, value)| format!("{name}={value}"));
    Vec::from_iter(pairs).join(" ").replace(char::is_control, " ")
}

/// A value as the log spells it.
fn word(value: impl Serialize) -> String {
    json!(value).to_string().trim_matches('"').into()
}

fn duration(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.2} s"),
        0.001.. => format!("{:.2} ms", seconds * 1e3),
        _ => format!("{:.2} µs", seconds * 1e6),
    }
}

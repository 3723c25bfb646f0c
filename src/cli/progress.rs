//! What a person sees of a tuning: a bar on a terminal, and plain lines anywhere else.

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::json;

use super::console::{BARS, say};
use super::terminal::{show_wait, show_warning};
use crate::space::Parameters;
use crate::subject::Kind;
use crate::trial::FailureKind;
use crate::tuning::{Event, TaskReport, Trial};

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

pub fn total_seconds(task: &TaskReport) -> f64 {
    task.seconds * task.layers.len() as f64
}

pub fn decisions(parameters: &Parameters) -> String {
    let pairs = parameters.iter().map(|(name, value)| format!("{name}={value}"));
    Vec::from_iter(pairs).join(" ").replace(char::is_control, " ")
}

/// A value as the log spells it.
fn word(value: impl Serialize) -> String {
    json!(value).to_string().trim_matches('"').into()
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.2} s"),
        0.001.. => format!("{:.2} ms", seconds * 1e3),
        _ => format!("{:.2} µs", seconds * 1e6),
    }
}

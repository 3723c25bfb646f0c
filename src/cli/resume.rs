//! Which log a tuning goes on from, and why the trials of a log may not count.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::files::unusable;
use crate::error::Error;
use crate::hardware::{Hardware, Restriction};
use crate::record::{LogFile, Record, WorkloadId, hash, hash_of_bytes};
use crate::subject::{Arrays, Kind, Subject};
use crate::trial::FailureKind;
use crate::tuning::{Options, Strategy};

/// The target and the device that a logged trial must match, to count in this tuning.
pub struct TrialFilter<'a> {
    subject: &'a Subject,
    hardware: &'a Hardware,
    /// The hash of the subject, or of each of a network's tasks.
    workloads: BTreeSet<String>,
    cold_weights: bool,
}

/// The logs that are kept when there is no `--log`: one for each search, device and number of trials.
pub struct DefaultLogs {
    directory: PathBuf,
    /// Their names are `SEARCH-DEVICE-TRIALS.jsonl`, with hashes for the first two.
    search: String,
    device: String,
    trials: u32,
}

impl<'a> TrialFilter<'a> {
    pub fn new(subject: &'a Subject, hardware: &'a Hardware) -> TrialFilter<'a> {
        let workloads = match subject.network() {
            Ok(Some(network)) => network.workloads.iter().map(|task| WorkloadId::of(task).hash).collect(),
            _ => BTreeSet::from([subject.id().hash]),
        };
        let cold_weights = subject.kind() == Kind::Network;
        TrialFilter { subject, hardware, workloads, cold_weights }
    }

    /// Gives `None` where a log would save nothing: there is no search, or it is of a recording, which is quick.
    pub fn default_logs(
        &self,
        directory: PathBuf,
        options: &Options,
        (priors, inputs, restriction): (&[PathBuf], &Arrays, Option<Restriction>),
    ) -> Result<Option<DefaultLogs>, Error> {
        let Options { explore, exploit, seed, winograd, schedules, .. } = options;
        let trials = match self.subject.network() {
            Ok(Some(network)) => options.budget_of_network(network.workloads.len() as u32)?.trials,
            _ if options.strategy() == Strategy::Grid => options.trials.unwrap_or(u32::MAX),
            _ => options.budget()?.trials,
        };
        let inputs =
            Vec::from_iter(inputs.iter().map(|(name, array)| (name, hash_of_bytes(&array.to_bytes()))));
        let target = (self.subject.id().hash, self.hardware.target.name());
        let search =
            (target, options.strategy(), explore, exploit, seed, winograd, schedules, priors, inputs);
        let restriction = restriction.map(|own| serde_json::json!(own).to_string()).unwrap_or_default();
        let [search, device] =
            [format!("{search:?}{restriction}"), self.hardware.fingerprint()].map(|text| short_hash(&text));
        let is_kept = trials > 0 && options.searches() && self.subject.kind() != Kind::Recording;
        Ok(is_kept.then_some(DefaultLogs { directory, search, device, trials }))
    }

    /// The trials of this target on this device that ended in a time or a failure other than a lost device.
    pub fn count(&self, records: &[Record]) -> usize {
        let fingerprint = self.hardware.fingerprint();
        let has_ended = |Record { outcome, .. }: &&Record| {
            outcome.seconds().is_some()
                || outcome.failure().is_some_and(|failure| failure.kind != FailureKind::DeviceLost)
        };
        let own = self.of_subject(records).filter(|Record { hardware, workload, .. }| {
            hardware.fingerprint() == fingerprint && workload.cold_weights == self.cold_weights
        });
        BTreeSet::from_iter(own.filter(has_ended).map(|record| (&record.workload.hash, &record.source_hash)))
            .len()
    }

    /// Why trials that the user may have meant to resume do not count.
    pub fn reasons(&self, records: &[Record]) -> BTreeSet<String> {
        let id = self.subject.id();
        let own = Vec::from_iter(self.of_subject(records));
        if !own.is_empty() {
            return own.iter().filter_map(|record| differences(&record.hardware, self.hardware)).collect();
        }
        let reason = |Record { workload: other, .. }: &Record| {
            let differing = |sizes: &WorkloadId| {
                let differing = sizes.sizes.iter().filter(|(name, _)| id.sizes[*name] != other.sizes[*name]);
                Vec::from_iter(differing.map(|(name, size)| format!("{name}={size}"))).join(" ")
            };
            match other.sizes.keys().eq(id.sizes.keys()) && other.sizes != id.sizes {
                true => format!("their sizes were {}, and these are {}", differing(other), differing(&id)),
                false => "they are of another target, of other sizes, or from before it was edited".into(),
            }
        };
        records.iter().map(reason).collect()
    }

    fn of_subject<'r>(&self, records: &'r [Record]) -> impl Iterator<Item = &'r Record> {
        records.iter().filter(|record| self.workloads.contains(&record.workload.hash))
    }
}

/// The parts of the fingerprint that differ, if any do.
fn differences(then: &Hardware, now: &Hardware) -> Option<String> {
    let parts = |hardware: &Hardware| {
        let threads = hardware.cpu().map_or("none".into(), |cpu| cpu.threads.to_string());
        let emulation = if hardware.emulated { "on" } else { "off" };
        [hardware.name.clone(), hardware.driver.clone(), threads, emulation.into()]
    };
    let labels = ["the device", "the driver or compiler", "the number of threads", "emulation"];
    let changed = labels.iter().zip(parts(then)).zip(parts(now)).filter(|((_, then), now)| then != now);
    let phrases =
        Vec::from_iter(changed.map(|((what, then), now)| format!("{what} was `{then}`, and is now `{now}`")));
    (!phrases.is_empty()).then(|| phrases.join("; "))
}

impl DefaultLogs {
    /// The log of this exact command. If there is none, the longest log that fits in its trials is renamed to be it.
    pub fn choose(&self, filter: &TrialFilter) -> Result<PathBuf, Error> {
        let own = self.directory.join(format!("{}-{}-{}.jsonl", self.search, self.device, self.trials));
        if !own.exists() {
            let counted = |path: PathBuf| Some((filter.count(&LogFile::read(&path).ok()?), path));
            let logs = self.on_this_device().into_iter().filter_map(counted);
            if let Some((_, longest)) = logs.filter(|(count, _)| *count <= self.trials as usize).max() {
                fs::rename(&longest, &own)
                    .map_err(|error| unusable("cannot use the log", &longest, error))?;
            }
        }
        Ok(own)
    }

    /// The logs of this search on this device.
    pub fn on_this_device(&self) -> Vec<PathBuf> {
        self.logs_on(|device| device == self.device)
    }

    /// The records of this search on other devices.
    pub fn on_other_devices(&self) -> Vec<Record> {
        let logs = self.logs_on(|device| device != self.device);
        logs.iter().flat_map(|path| LogFile::read(path).unwrap_or_default()).collect()
    }

    fn logs_on(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let is_log = |name: &str| match Vec::from_iter(name.split(['-', '.']))[..] {
            [search, device, _, "jsonl"] => search == self.search && is_wanted(device),
            _ => false,
        };
        let entries = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        let logs = entries.filter(|entry| is_log(&entry.file_name().to_string_lossy()));
        logs.map(|entry| entry.path()).collect()
    }
}

/// Where nothing worked, the fault was likely the machine's, and a rerun should try again.
pub fn forget_failed_workloads(records: &mut Vec<Record>) {
    let timed = records.iter().filter(|record| record.outcome.seconds().is_some());
    let working = BTreeSet::from_iter(timed.map(|record| record.workload.hash.clone()));
    records.retain(|record| working.contains(&record.workload.hash));
}

/// Renames a log that has trials, from `NAME.jsonl` to the first free `NAME.N.jsonl`, and gives that path.
pub fn set_aside(path: &Path) -> Result<Option<PathBuf>, Error> {
    // Opening proves that it is a log, and that no other tuning has it.
    if LogFile::open(path).map_err(|error| unusable("cannot use the log", path, error))?.1.is_empty() {
        return Ok(None);
    }
    let path = if path.is_symlink() { &path.canonicalize().unwrap_or(path.into()) } else { path };
    let numbered = |number: u32| {
        path.with_extension(number.to_string()).with_added_extension(path.extension().unwrap_or_default())
    };
    let free =
        (1..).map(numbered).find(|path| path.symlink_metadata().is_err()).expect("numbers do not run out");
    fs::rename(path, &free).map_err(|error| unusable("cannot rename the log", path, error))?;
    Ok(Some(free))
}

pub fn short_hash(text: &str) -> String {
    hash(format_args!("{text}")).split_off(8)
}

//! What was measured of one workload on one device, elsewhere or earlier.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use indexmap::IndexMap;

use super::profile;
use crate::cost::FeatureNormaliser;
use crate::hardware::Hardware;
use crate::learn::CostModel;
use crate::learn::data::{Device, Measurement, Series};
use crate::record::{Features, Outcome, Record, WorkloadId};
use crate::recording::Recording;
use crate::search::Adviser;
use crate::space::{Description, Grid, Parameters, Point, Space, Value};
use crate::statistics::sort_by_float;
use crate::subject::Problem;
use crate::trial::Phase;

/// The fewest trials that a run needs to give advice, and the most that its cost model is trained on.
const LEAST_TRIALS: usize = 8;
const MOST_EXAMPLES: usize = 2000;
/// The least share of a winner's decisions that a problem must have, to start from it.
const LEAST_OVERLAP: f64 = 0.75;

#[derive(Clone, Debug)]
pub struct PastRun {
    workload: WorkloadId,
    hardware: Hardware,
    trials: Trials,
}

/// Fastest first, and failures last.
#[derive(Clone, Debug)]
enum Trials {
    Logged(Vec<PastTrial>),
    /// The numbers of a recording's configurations. They stay packed, since a map for each takes fifty times its text.
    Recorded(Rc<Grid<Recording>>, Vec<u32>),
}

#[derive(Clone, Debug)]
struct PastTrial {
    parameters: Parameters,
    /// Infinite for a failure.
    seconds: f64,
    features: Option<Features>,
    is_default: bool,
}

impl PastRun {
    /// An emulator's times say nothing, and make no run.
    pub fn all_of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Vec<PastRun> {
        let mut runs = IndexMap::new();
        let is_measured = |record: &&Record| !record.hardware.emulated && record.outcome != Outcome::Started;
        for record in records.into_iter().filter(is_measured) {
            let key = (&record.workload.hash, record.workload.cold_weights, record.hardware.fingerprint());
            let (_, sources) = runs.entry(key).or_insert_with(|| (record, IndexMap::new()));
            sources.insert(&record.source_hash, record);
        }
        let trial = |Record { parameters, outcome, features, phase, hardware, .. }: &Record| PastTrial {
            parameters: parameters.clone(),
            seconds: outcome.seconds().unwrap_or(f64::INFINITY),
            features: features.as_ref().and_then(|own| FeatureNormaliser::upgraded(own, hardware)),
            is_default: *phase == Phase::Default,
        };
        let runs = runs.into_values().map(|(Record { workload, hardware, .. }, sources)| {
            let mut trials = Vec::from_iter(sources.into_values().map(trial));
            sort_by_float(&mut trials, |trial| trial.seconds);
            PastRun { workload: workload.clone(), hardware: hardware.clone(), trials: Trials::Logged(trials) }
        });
        runs.collect()
    }

    /// `name` stands for the device, unless the recording names one.
    pub fn of_recording(name: &str, recording: Grid<Recording>) -> PastRun {
        let Recording { id, hardware, device, .. } = &recording.domain;
        let hardware = Hardware { name: device.as_deref().unwrap_or(name).into(), ..hardware.clone() };
        let (workload, ranking) = (id.clone(), recording.domain.ranking());
        PastRun { workload, hardware, trials: Trials::Recorded(recording.into(), ranking) }
    }

    fn trials(&self) -> Box<dyn Iterator<Item = Cow<'_, PastTrial>> + '_> {
        match &self.trials {
            Trials::Logged(trials) => Box::new(trials.iter().map(Cow::Borrowed)),
            Trials::Recorded(recording, ranking) => Box::new(ranking.iter().map(|&number| {
                let (point, seconds) = recording.domain.configuration(number);
                let parameters = recording.parameters(&point);
                Cow::Owned(PastTrial { parameters, seconds, features: None, is_default: false })
            })),
        }
    }

    /// The features of its default schedule, or else of its slowest. Only a run of generated kernels has any.
    fn default_features(&self) -> Option<&Features> {
        let Trials::Logged(trials) = &self.trials else { return None };
        let counted = trials.iter().filter(|trial| trial.features.is_some());
        counted.max_by_key(|trial| trial.is_default)?.features.as_ref()
    }

    pub fn is_of_generated_kernels(&self) -> bool {
        self.default_features().is_some()
    }

    pub fn is_on(&self, hardware: &Hardware) -> bool {
        self.hardware.fingerprint() == hardware.fingerprint()
    }

    pub fn is_of(&self, workload: &WorkloadId) -> bool {
        self.workload.hash == workload.hash
    }

    pub fn series(&self) -> Series {
        let measurement = |trial: &PastTrial, features: Vec<f32>| Measurement {
            seconds: Some(trial.seconds).filter(|seconds| seconds.is_finite()),
            features: features.iter().map(|value| (value * 1e3).round() / 1e3).collect(),
        };
        let Some(baseline) = self.default_features() else {
            let names = BTreeSet::from_iter(
                self.trials().flat_map(|trial| trial.into_owned().parameters.into_keys()),
            );
            let features = |trial: Cow<PastTrial>| {
                let feature = |name| profile::feature(trial.parameters.get(name).unwrap_or(&Value::ABSENT));
                measurement(&trial, names.iter().map(feature).collect())
            };
            let series = profile::series_of_parameters(&self.workload, &self.hardware, names.iter());
            return series.with(self.trials().map(features).collect());
        };
        let description = |own: &Features| Description::new(own.counts.clone(), own.estimate);
        let normaliser = FeatureNormaliser::new(&self.hardware, baseline.operations, description(baseline));
        let counted = |trial: Cow<PastTrial>| {
            Some(measurement(&trial, normaliser.features(&description(trial.features.as_ref()?))))
        };
        let task = profile::task(&self.workload, baseline.operations);
        Series::new(task, Device::of(&self.hardware), normaliser.names())
            .with(self.trials().filter_map(counted).collect())
    }

    /// How different this run is from a problem, or `None` if they share too few decisions.
    pub fn distance(&self, problem: &dyn Problem, workload: &WorkloadId, hardware: &Hardware) -> Option<f64> {
        let winner = &self.trials().next().filter(|best| best.seconds.is_finite())?.parameters;
        let shared =
            problem.decisions().iter().filter(|decision| winner.contains_key(&decision.name)).count();
        let overlap = shared as f64 / winner.len().max(1) as f64;
        let sizes = |id: &WorkloadId| {
            let numbers =
                id.signature.rsplit(['[', ']', ',', ' ']).filter_map(|word| word.parse::<u64>().ok());
            Vec::from_iter(numbers.map(|size| libm::log(size.max(1) as f64)))
        };
        let gaps =
            Vec::from_iter(sizes(&self.workload).iter().zip(sizes(workload)).map(|(a, b)| (a - b).abs()));
        let operator = |id: &WorkloadId| profile::task(id, 0.0).operator;
        let unlike = [
            (4.0, gaps.iter().sum::<f64>() / gaps.len().max(1) as f64),
            (8.0, 1.0 - overlap),
            (2.0, f64::from(operator(&self.workload) != operator(workload))),
            (2.0, f64::from(self.hardware.target.name() != hardware.target.name())),
            (1.0, f64::from(self.hardware.lanes() != hardware.lanes())),
        ];
        (overlap >= LEAST_OVERLAP).then(|| unlike.iter().map(|(weight, gap)| weight * gap).sum())
    }

    /// Its fastest points as a problem has them, where they are valid there.
    pub fn winners(&self, problem: &dyn Problem, count: usize) -> Vec<Point> {
        let fastest = self.trials().take(count).filter(|trial| trial.seconds.is_finite());
        let points = fastest.filter_map(|trial| problem.adapt(&trial.parameters));
        points.filter(|point| problem.describe(point).is_some()).collect()
    }

    /// Gives each of a problem's points its speed in this run, or a cost model's prediction if it was not tried.
    pub fn adviser(&self, problem: &dyn Problem) -> Option<Adviser> {
        let known =
            || self.trials().filter_map(|trial| Some((problem.point(&trial.parameters)?, trial.seconds)));
        let (_, best) = known().next().filter(|(_, seconds)| seconds.is_finite())?;
        // Points are kept as hashes, because a recording may have millions.
        let (hasher, mut speeds, mut count) =
            (BuildHasherDefault::<DefaultHasher>::new(), BTreeMap::new(), 0usize);
        for (point, seconds) in known() {
            speeds.insert(hasher.hash_one(point), (best / seconds) as f32);
            count += 1;
        }
        if count < LEAST_TRIALS {
            return None;
        }
        let examples = known().step_by(count.div_ceil(MOST_EXAMPLES));
        let examples = Vec::from_iter(
            examples.filter_map(|(point, seconds)| Some((problem.describe(&point)?, seconds))),
        );
        let model = CostModel::train(&Vec::from_iter(examples.iter().map(|(own, seconds)| (own, *seconds))));
        Some(Box::new(move |point, description| {
            let predicted = || libm::expf(-model.predict(description).max(0.0));
            1.0 - speeds.get(&hasher.hash_one(point)).copied().unwrap_or_else(predicted)
        }))
    }
}

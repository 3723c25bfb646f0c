//! All that an export needs besides its workload or model: the winning schedules, and the device that they won on.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Fallback;
use super::export::Generated;
use crate::graph::Assembly;
use crate::hardware::Hardware;
use crate::kernel_space::KernelSpace;
use crate::program::{Program, Weights};
use crate::record::{WorkloadId, source_hash};
use crate::space::{Parameters, Point, Space};
use crate::subject::{Problem, Subject};
use crate::workload::{Size, context};

pub const WINNERS_FILE: &str = "winners.json";
const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Winners {
    /// The format's version, under a key that tells the file from any other.
    winners: u64,
    pub device: Hardware,
    sizes: IndexMap<String, Size>,
    pub prefix: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub random_weights: bool,
    tuned: Schedules,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fallback: Option<Schedules>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Schedules {
    /// In seconds.
    time: f64,
    /// Of the program that was checked.
    source_hash: String,
    /// For one bucket after another.
    tasks: Vec<Task>,
}

#[derive(Serialize, Deserialize)]
struct Task {
    signature: String,
    schedule: Parameters,
}

pub struct Rebuilt {
    pub files: BTreeMap<String, String>,
    /// Whether its kernels are the very ones that were checked.
    pub is_as_checked: bool,
}

impl Winners {
    pub(super) fn of(
        Generated { subject, hardware, program, seconds, fallback, prefix, weights }: &Generated,
    ) -> Winners {
        let (signatures, has_tasks) = (signatures(subject), subject.network().is_ok_and(|own| own.is_some()));
        let schedules = |program: &Program, time| {
            let task = |(at, signature): (usize, &String)| Task {
                signature: signature.clone(),
                schedule: if has_tasks {
                    Assembly::of_task(&program.schedule, at)
                } else {
                    program.schedule.clone()
                },
            };
            Schedules {
                time,
                source_hash: source_hash(program),
                tasks: signatures.iter().enumerate().map(task).collect(),
            }
        };
        Winners {
            winners: FORMAT,
            device: (*hardware).clone(),
            sizes: subject.sizes().into_iter().collect(),
            prefix: prefix.to_string(),
            random_weights: weights.is_some_and(|weights| weights.are_random),
            tuned: schedules(program, *seconds),
            fallback: fallback.map(|own| schedules(&own.program, own.seconds)),
        }
    }

    pub fn read(text: &str) -> Result<Winners, String> {
        // The version is read alone, because the rest of a newer file may not parse.
        let whole: serde_json::Value =
            serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
        match whole["winners"].as_u64() {
            None => Err(format!("it is not the {WINNERS_FILE} that a tuning leaves in its export")),
            Some(..=FORMAT) => serde_json::from_str(text).map_err(|error| format!("it is corrupt: {error}")),
            Some(format) => Err(format!(
                "it has format {format}, but this Stormdrop reads format {FORMAT}: use a newer one"
            )),
        }
    }

    /// Those to read the workload or the model with, and the context of any state.
    pub fn sizes(&self) -> (Vec<(String, Size)>, Option<i64>) {
        let sizes = Vec::from_iter(self.sizes.clone());
        (sizes.clone(), context(&sizes))
    }

    pub fn rebuild(&self, subject: &Subject, weights: Option<Weights>) -> Result<Rebuilt, String> {
        let (program, hardware) = (&self.tuned.program(subject, &self.device)?, &self.device);
        let fallback = self.fallback.as_ref().zip(subject.fallback_hardware(hardware));
        let fallback = fallback.map(|(own, least)| {
            own.program(subject, &least).map(|program| Fallback { program, seconds: own.time })
        });
        let (fallback, prefix) = (fallback.transpose()?, &self.prefix);
        let generated = Generated {
            subject,
            hardware,
            program,
            seconds: self.tuned.time,
            fallback: fallback.as_ref(),
            prefix,
            weights,
        };
        let hashes = |own: &Winners| {
            Vec::from_iter(own.fallback.iter().chain([&own.tuned]).map(|own| own.source_hash.clone()))
        };
        Ok(Rebuilt {
            files: generated.files(),
            is_as_checked: hashes(&Winners::of(&generated)) == hashes(self),
        })
    }
}

impl Schedules {
    fn program(&self, subject: &Subject, hardware: &Hardware) -> Result<Program, String> {
        let signatures = signatures(subject);
        match (subject.network().map_err(|unfit| unfit.0)?, subject) {
            (Some(network), _) => {
                let assembly = Assembly::unrefined(network, hardware).map_err(|unfit| unfit.0)?;
                let points = assembly
                    .spaces
                    .iter()
                    .enumerate()
                    .map(|(at, space)| self.point(space, &signatures[..=at]));
                assembly.program(&points.collect::<Result<Vec<_>, _>>()?).map_err(|unfit| unfit.0)
            }
            (None, Subject::Workload(workload)) => {
                let space = KernelSpace::unrefined(workload, hardware).map_err(|unfit| unfit.0)?;
                space.program(&self.point(&space, &signatures)?).map_err(|failure| failure.message)
            }
            _ => Err("only a workload or a model has winners".into()),
        }
    }

    /// That of the last of these tasks. Other weights can join or part tasks, so they go by their signatures.
    fn point(&self, space: &KernelSpace, signatures: &[String]) -> Result<Point, String> {
        let signature = &signatures[signatures.len() - 1];
        let alike = self.tasks.iter().filter(|task| task.signature == *signature);
        let task = alike.take(signatures.iter().filter(|own| *own == signature).count()).last();
        let Task { schedule, .. } =
            task.ok_or(format!("it has no schedule for {signature}, so it is of other shapes"))?;
        let point = space.point(schedule).unwrap_or_else(|| space.nearest(schedule));
        space.describe(&point).map(|_| point).ok_or(format!("its schedule for {signature} no longer fits"))
    }
}

fn signatures(subject: &Subject) -> Vec<String> {
    let Ok(Some(network)) = subject.network() else { return vec![subject.id().signature] };
    let signature = |(at, workload): (usize, &_)| {
        format!("{}, {}", network.task(at).operators, WorkloadId::of(workload).signature)
    };
    network.workloads.iter().map(|workload| &**workload).enumerate().map(signature).collect()
}

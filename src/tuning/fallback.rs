//! A WebGPU or wasm winner may need features and limits that an app's visitors lack. Its export then carries a second
//! program, which needs none and takes the same weights.

use super::{Event, Fallback, Host, Stop, Tuned};
use crate::graph::Assembly;
use crate::hardware::{Hardware, Unsupported};
use crate::kernel_space::KernelSpace;
use crate::measure::{Job, Measurer};
use crate::program::Program;
use crate::space::{Parameters, Point, Space};
use crate::statistics::median;
use crate::subject::{Problem, Subject};
use crate::trial::Failure;

/// The share of the usual effort for its default schedule, which is seldom the one that is used.
const EFFORT: f64 = 0.15;
const SAMPLES: usize = 3;

/// A program, and what has to be checked for it: each bucket's part of it with that bucket's network, or else itself.
struct Candidate {
    program: Program,
    buckets: Vec<(Subject, Program)>,
}

/// `None` if the result needs no fallback, or if none works, which the host is told.
pub async fn find(
    subject: &Subject,
    tuned: &Tuned,
    seed: u64,
    measurer: &mut impl Measurer,
    host: &mut impl Host,
) -> Option<Box<Fallback>> {
    let hardware = subject.fallback_hardware(&tuned.hardware)?;
    // The final check may yet put the default schedule in the winner's place.
    let mut programs =
        [&tuned.program].into_iter().chain(tuned.default.iter().map(|default| &default.program));
    programs.find(|program| !program.fits(&hardware.target))?;

    let mut cause = "the device was lost".to_string();
    match (tuned.stop != Stop::DeviceLost).then(|| candidates(subject, &hardware, &tuned.best.parameters)) {
        Some(Ok(candidates)) => {
            for candidate in candidates {
                match candidate.check_and_time(seed, measurer).await {
                    Ok(seconds) => return Some(Fallback { program: candidate.program, seconds }.into()),
                    Err(failure) => cause = failure.message,
                }
            }
        }
        Some(Err(unfit)) => cause = unfit.0,
        None => {}
    }
    host.report(warning(&cause));
    None
}

pub fn warning(cause: &str) -> Event {
    let message =
        format!("the export has no fallback for devices with default limits and no features: {cause}");
    Event::Warning { message }
}

/// The winner, as far as it fits the device, and then the default schedule.
fn candidates(
    subject: &Subject,
    hardware: &Hardware,
    winner: &Parameters,
) -> Result<Vec<Candidate>, Unsupported> {
    let adapted = |space: &KernelSpace, winner: &Parameters| -> Point {
        Some(space.nearest(winner))
            .filter(|point| space.describe(point).is_some())
            .unwrap_or(space.default_point())
    };
    let mut candidates = match (subject.network()?, subject) {
        (Some(network), _) => {
            let assembly = Assembly::with_effort(network, hardware, true, |_| EFFORT)?;
            let spaces = assembly.spaces.iter().enumerate();
            let nearest =
                spaces.map(|(task, space)| adapted(space, &Assembly::of_task(winner, task))).collect();
            let all: [Vec<_>; 2] =
                [nearest, assembly.spaces.iter().map(|space| space.default_point()).collect()];
            all.iter().map(|points| Candidate::of_network(&assembly, points)).collect::<Result<_, _>>()?
        }
        (None, Subject::Workload(workload)) => {
            let space = KernelSpace::with_effort(workload, hardware, EFFORT, true)?;
            let points = [adapted(&space, winner), space.default_point()];
            let programs = points.iter().filter_map(|point| space.program(point).ok());
            Vec::from_iter(programs.map(|program| Candidate { program, buckets: Vec::new() }))
        }
        (None, _) => Vec::new(),
    };
    candidates.dedup_by(|a, b| a.program == b.program);
    Ok(candidates)
}

impl Candidate {
    fn of_network(assembly: &Assembly, points: &[Point]) -> Result<Candidate, Unsupported> {
        let part = |(bucket, points): (Assembly, _)| {
            Ok((Subject::Network(bucket.network.clone()), bucket.program(points)?))
        };
        let buckets = if assembly.network.is_ranged() { assembly.by_bucket()? } else { Vec::new() };
        let buckets = buckets.into_iter().zip(points.chunks(assembly.network.plan.tasks.len())).map(part);
        Ok(Candidate {
            program: assembly.program(points)?,
            buckets: buckets.collect::<Result<_, Unsupported>>()?,
        })
    }

    /// Gives the time of the last bucket.
    async fn check_and_time(&self, seed: u64, measurer: &mut impl Measurer) -> Result<f64, Failure> {
        let mut seconds = None;
        for (subject, program) in &self.buckets {
            let job = Job {
                subject: subject.clone(),
                text: "",
                cold_bytes: None,
                seed,
                inputs: &Default::default(),
            };
            measurer.switch_to(&job).map_err(|unfit| Failure::illegal(unfit.0))?;
            seconds = Some(check_and_time(program, measurer).await?);
        }
        if let Some(seconds) = seconds { Ok(seconds) } else { check_and_time(&self.program, measurer).await }
    }
}

async fn check_and_time(program: &Program, measurer: &mut impl Measurer) -> Result<f64, Failure> {
    let (mut kernel, mut samples) = (measurer.load(program, None).await?, Vec::new());
    measurer.check(&mut kernel).await?;
    for _ in 0..SAMPLES {
        samples.push(measurer.time(&mut kernel).await?);
    }
    Ok(median(&samples))
}

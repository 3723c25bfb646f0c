//! Compares the time that a device reports for a long kernel with how long the host waited for it.

use web_time::Instant;

use super::{Finding, Status, open_space, recovering};
use crate::measure::Measurer;
use crate::space::Space;
use crate::subject::Problem;
use crate::trial::Failure;
use crate::tuning::multiply_adds;

const TERMS: i64 = 16384;
/// The most makes a kernel that is long on any GPU.
const MOST_POINTS: i64 = 1 << 24;
/// A sample of a kernel that takes this many seconds is one run on every kind of device.
const LONG: f64 = 0.06;
const SAMPLES: usize = 5;

/// Both in seconds.
#[derive(Clone, Copy)]
struct Sample {
    reported: f64,
    waited: f64,
}

pub(super) async fn test(measurer: &mut impl Measurer) -> Finding {
    match recovering(long_samples(measurer).await, measurer).await {
        Ok((latency, samples)) => judge(latency, &samples),
        Err(failure) => Finding::new(Status::Failed, format!("its kernel failed: {failure}")),
    }
}

/// The wait for a sample of next to no work, and the samples of the first kernel that is long by either clock.
async fn long_samples(measurer: &mut impl Measurer) -> Result<(f64, Vec<Sample>), Failure> {
    let least =
        |samples: &[Sample], of: fn(&Sample) -> f64| samples.iter().map(of).fold(f64::INFINITY, f64::min);
    let latency = least(&sample(measurer, &multiply_adds(4, 4).0).await?, |sample| sample.waited);
    let mut points = 16;
    loop {
        let samples = sample(measurer, &multiply_adds(points, TERMS).0).await?;
        let is_long = least(&samples, |sample| sample.reported) > LONG
            || least(&samples, |sample| sample.waited) > latency + 4.0 * LONG;
        if is_long || points == MOST_POINTS {
            return Ok((latency, samples));
        }
        points *= 4;
    }
}

async fn sample(measurer: &mut impl Measurer, text: &str) -> Result<Vec<Sample>, Failure> {
    let (space, mut samples) = (open_space(measurer, text)?, Vec::new());
    let mut kernel = measurer.load(&space.program(&space.default_point())?, None).await?;
    for _ in 0..SAMPLES {
        let start = Instant::now();
        let reported = measurer.time(&mut kernel).await?;
        samples.push(Sample { reported, waited: start.elapsed().as_secs_f64() });
    }
    Ok(samples)
}

/// A busy host only adds to a wait, so the sample with the least added to it decides.
fn judge(latency: f64, samples: &[Sample]) -> Finding {
    let share = |sample: &&Sample| sample.reported / sample.waited;
    let best = samples.iter().max_by(|a, b| share(a).total_cmp(&share(b))).expect("there are samples");
    let agrees = (0.5 * (best.waited - latency)..=1.1 * best.waited).contains(&best.reported);
    let [reported, waited, latency] = [best.reported, best.waited, latency].map(|seconds| 1e3 * seconds);
    let summary = format!(
        "the device timed a kernel at {reported:.1} ms, and the host waited {waited:.1} ms for it, or {latency:.1} ms for a tiny one"
    );
    Finding::new(Status::of(agrees), summary)
}

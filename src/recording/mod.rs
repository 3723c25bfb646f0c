//! A table of measured configurations: read from a file as a space to replay, or written from a log.

mod cells;
mod csv;
mod json;
mod write;

pub use write::{Format, write};

use std::collections::BTreeSet;

use crate::hardware::{Hardware, Target};
use crate::record::{FailureKind, WorkloadId, hash};
use crate::space::{Axis, Grid, Parameters, Point, Points, Rng, Rule, Space, Value, below};

pub const MAX_BYTES: usize = 512 << 20;
const MAX_PARAMETERS: usize = 256;

/// What a file holds, whatever its format.
#[derive(Default)]
struct Table {
    device: Option<String>,
    rows: Vec<(Parameters, Result<Timing, FailureKind>)>,
}

/// In seconds, and all positive.
#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    /// The recorded time, which only judges a search and is never shown to one.
    pub mean: f64,
    /// At least one.
    pub samples: Vec<f64>,
}

#[derive(Clone)]
pub struct Recording {
    /// Sorted by point, so that neither the order of rows nor that of columns changes a search.
    rows: Vec<(Point, Result<Timing, FailureKind>)>,
    pub hardware: Hardware,
    /// As the file names it.
    pub device: Option<String>,
    pub id: WorkloadId,
}

/// Whether a text is meant as a recording, be it sound or not.
pub fn is_one(text: &str) -> bool {
    json::is_one(text) || csv::is_one(text)
}

/// Reads CSV, Kernel Tuner's cache or T4. The first configuration that works is the default.
pub fn read(text: &str) -> Result<Grid<Recording>, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("the recording is longer than the limit of {MAX_BYTES} bytes"));
    }
    let text = text.trim_start_matches('\u{feff}');
    let Table { device, rows } = if json::is_one(text) { json::read(text) } else { csv::read(text) }?;
    let axes = axes(&rows)?;
    let position = |axis: &Axis, parameters: &Parameters| {
        let value = parameters.get(&axis.name);
        axis.values.partition_point(|known| known.order(value.unwrap_or(&Value::ABSENT)).is_lt()) as u16
    };
    let point = |parameters: &Parameters| Point(axes.iter().map(|axis| position(axis, parameters)).collect());
    let mut rows: Vec<_> =
        rows.into_iter().map(|(parameters, outcome)| (point(&parameters), outcome)).collect();
    let default =
        rows.iter().find(|(_, outcome)| outcome.is_ok()).ok_or("no configuration has a time")?.0.clone();
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    let rows: Vec<_> =
        rows.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0.clone(), pooled(same))).collect();

    let names: Vec<_> = axes.iter().map(|axis| axis.name.as_str()).collect();
    let id = WorkloadId {
        cold_weights: false,
        hash: hash(format_args!("{axes:?}{rows:?}")),
        signature: format!("{} configurations of {}", rows.len(), names.join(", ")),
        sizes: Default::default(),
    };
    let hardware = Hardware {
        name: device.clone().unwrap_or("a recorded device".into()),
        driver: "a replay of recorded times".into(),
        software: false,
        emulated: false,
        target: Target::Recording,
    };
    Ok(Grid::new(axes, default, Recording { rows, hardware, device, id }))
}

fn axes<T>(rows: &[(Parameters, T)]) -> Result<Vec<Axis>, String> {
    let names: BTreeSet<_> = rows.iter().flat_map(|(parameters, _)| parameters.keys()).collect();
    match names.len() {
        _ if rows.is_empty() => return Err("the recording has no configuration".into()),
        0 => return Err("the recording has no parameter".into()),
        count if count > MAX_PARAMETERS => {
            return Err(format!("the recording has {count} parameters, and the limit is {MAX_PARAMETERS}"));
        }
        _ => {}
    }
    let axis = |name: &String| {
        let mut values: Vec<_> = rows
            .iter()
            .map(|(parameters, _)| parameters.get(name).cloned().unwrap_or(Value::ABSENT))
            .collect();
        values.sort_by(Value::order);
        values.dedup();
        if values.len() > u16::MAX.into() {
            return Err(format!("`{name}` has {} values, and the limit is {}", values.len(), u16::MAX));
        }
        Ok(Axis { name: name.clone(), values })
    };
    let mut axes = names.into_iter().map(axis).collect::<Result<Vec<_>, _>>()?;
    axes.sort_by_key(|axis| axis.name.to_lowercase());
    Ok(axes)
}

/// A configuration that was measured several times has all their samples, and fails only if all did.
fn pooled(rows: &[(Point, Result<Timing, FailureKind>)]) -> Result<Timing, FailureKind> {
    let timings: Vec<_> = rows.iter().flat_map(|(_, outcome)| outcome).collect();
    if timings.is_empty() {
        return rows[0].1.clone();
    }
    Ok(Timing {
        mean: timings.iter().map(|timing| timing.mean).sum::<f64>() / timings.len() as f64,
        samples: timings.iter().flat_map(|timing| timing.samples.iter().copied()).collect(),
    })
}

impl Timing {
    /// From whichever of the two a file has, in its own unit. `None` if it has neither.
    fn new(mean: Option<f64>, mut samples: Vec<f64>, seconds_a_unit: f64) -> Result<Option<Timing>, String> {
        /// Kernel Tuner once wrote 1e20 for a failure.
        const FAILED: f64 = 1e19;
        let of_samples = || (!samples.is_empty()).then(|| samples.iter().sum::<f64>() / samples.len() as f64);
        let Some(mean) = mean.or_else(of_samples).filter(|&mean| mean < FAILED) else { return Ok(None) };
        samples.extend(samples.is_empty().then_some(mean));
        if let Some(time) = samples.iter().chain([&mean]).find(|time| !(1e-15..FAILED).contains(*time)) {
            return Err(format!("a time must be positive, and {time} is not"));
        }
        samples.iter_mut().for_each(|sample| *sample *= seconds_a_unit);
        Ok(Some(Timing { mean: mean * seconds_a_unit, samples }))
    }
}

impl Recording {
    /// `None` for a configuration that was not recorded.
    pub fn outcome(&self, point: &Point) -> Option<&Result<Timing, FailureKind>> {
        self.rows.binary_search_by(|(known, _)| known.cmp(point)).ok().map(|row| &self.rows[row].1)
    }

    pub fn configurations(&self) -> usize {
        self.rows.len()
    }

    /// The least recorded time.
    pub fn optimum(&self) -> f64 {
        self.rows.iter().flat_map(|(_, outcome)| outcome).map(|timing| timing.mean).fold(f64::MAX, f64::min)
    }
}

impl Grid<Recording> {
    /// The recorded time, which is infinite for a configuration that failed or is absent.
    pub fn seconds(&self, parameters: &Parameters) -> f64 {
        let timing = self.point(parameters).and_then(|point| self.rule.outcome(&point)?.as_ref().ok());
        timing.map_or(f64::INFINITY, |timing| timing.mean)
    }
}

impl Rule for Recording {
    fn admits(&self, point: &Point) -> bool {
        self.outcome(point).is_some()
    }

    fn draw(&self, rng: &mut Rng) -> Point {
        self.rows[below(rng, self.rows.len())].0.clone()
    }

    fn points(&self) -> Points<'_> {
        Box::new(self.rows.iter().map(|(point, _)| point.clone()))
    }
}

//! A trial's outcome, and the log's format.

mod canonical;
#[cfg(not(target_arch = "wasm32"))]
mod file;
mod identity;
mod log;

#[cfg(not(target_arch = "wasm32"))]
pub use file::{FileError, LogFile};
pub use identity::{WorkloadId, hash, hash_of_bytes, ranges, source_hash, unlowered_hash};
pub use log::{Log, LogError, VERSION};

use serde::{Deserialize, Serialize};

use crate::hardware::Hardware;
use crate::space::{Description, Parameters};
use crate::statistics::median;
use crate::trial::{Failure, Phase, Verdict};

/// One line of the log. It stands alone, so logs can be joined and filtered line by line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(rename = "LogRecord"))]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub version: u32,
    pub workload: WorkloadId,
    pub hardware: Hardware,
    pub phase: Phase,
    pub sketch: String,
    pub parameters: Parameters,
    pub source_hash: String,
    pub outcome: Outcome,
    /// Of a generated kernel whose trial has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub features: Option<Features>,
}

/// The version of what [`Features`] count. Each has all the features of the one before, so old logs stay usable.
pub const FEATURE_VERSION: u32 = 1;

/// What a cost model learns from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct Features {
    pub version: u32,
    /// The workload's number of arithmetic operations.
    pub operations: f64,
    /// This and the counts are logarithms, as in a [`Description`].
    #[serde(rename = "guess")]
    pub estimate: f32,
    pub counts: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(tag = "status", rename_all = "camelCase")]
pub enum Outcome {
    /// Written before compiling, which can end the process. A later record says how it went.
    Started,
    Timed {
        /// In seconds, as measured.
        samples: Vec<f64>,
        /// How many times slower than usual the reference kernel ran at that moment.
        drift: f64,
        verdict: Verdict,
        /// A better estimate of its time without drift, from later samples beside its rivals.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        retimed: Option<f64>,
    },
    Failed {
        failure: Failure,
    },
}

impl Record {
    /// Whether its time holds for this workload on this device.
    pub fn is_of(&self, workload: &WorkloadId, hardware: &Hardware) -> bool {
        (&self.workload.hash, self.workload.cold_weights) == (&workload.hash, workload.cold_weights)
            && self.hardware.fingerprint() == hardware.fingerprint()
    }
}

impl Features {
    pub fn new(operations: f64, Description { features, estimate, .. }: Description) -> Features {
        // More digits would only lengthen the log.
        let rounded = |value: f32| (value * 1e3).round() / 1e3;
        let counts = features.into_iter().map(rounded).collect();
        Features { version: FEATURE_VERSION, operations, estimate: rounded(estimate), counts }
    }
}

impl Outcome {
    /// The median time, corrected for drift, unless later samples gave a better estimate.
    pub fn seconds(&self) -> Option<f64> {
        let Outcome::Timed { samples, retimed, .. } = self else { return None };
        retimed.or_else(|| (!samples.is_empty()).then(|| median(&self.steady_samples())))
    }

    /// The trial's own samples, corrected for drift.
    pub fn steady_samples(&self) -> Vec<f64> {
        let Outcome::Timed { samples, drift, .. } = self else { return Vec::new() };
        samples.iter().map(|sample| sample / drift).collect()
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let Outcome::Failed { failure } = self { Some(failure) } else { None }
    }
}

//! A trial's outcome, and the log's format.

use serde::{Deserialize, Serialize};

/// Why a candidate has no time. It ends a trial, never a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    Illegal,
    CompileError,
    /// Refused by the probe as hopelessly slow.
    Timeout,
    /// The process or page ended while the candidate was in flight.
    Crash,
    DeviceLost,
    WrongResult,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Passed,
    /// The reference was not finite on any inputs tried, so nothing could be compared.
    Unchecked,
}

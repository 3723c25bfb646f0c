//! The messages between a tuning and a worker, which docs/protocol.md describes. Each request gets
//! one reply.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::hardware::Hardware;
use crate::record::{Failure, Verdict};
use crate::space::Parameters;
use crate::workload::Workload;

pub const VERSION: u32 = 1;
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
pub const HEARTBEAT: Duration = Duration::from_secs(2);
pub const MAX_WORKERS: u32 = 256;
/// The most kernels in one `compile`.
pub const MAX_BATCH: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Request {
    Devices {
        protocol: u32,
        threads: Option<u32>,
    },
    Open(Open),
    /// Compiles at once what will be loaded next.
    Compile {
        kernels: Vec<Kernel>,
    },
    Load {
        kernel: Kernel,
        hopeless: Option<f64>,
    },
    Check {
        kernel: Kernel,
    },
    Time {
        kernel: Kernel,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Open {
    pub protocol: u32,
    pub device: String,
    pub threads: Option<u32>,
    /// Its text.
    pub workload: String,
    #[serde(default)]
    pub sizes: BTreeMap<String, i64>,
    #[serde(default)]
    pub seed: u64,
}

/// The worker generates the source itself, and the hash shows that it is the client's.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kernel {
    pub schedule: Parameters,
    pub source_hash: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Reply {
    /// An agent says this first, unasked.
    Hello {
        protocol: u32,
        version: String,
        workers: u32,
    },
    Devices {
        devices: Vec<Device>,
    },
    Opened {
        hardware: Hardware,
    },
    /// No reply yet, but the worker is there. It says so every [`HEARTBEAT`].
    Working,
    Done,
    Checked {
        verdict: Verdict,
    },
    Timed {
        seconds: f64,
    },
    /// The kernel's fault.
    Failed {
        failure: Failure,
    },
    /// The request's fault.
    Refused {
        reason: String,
    },
    /// The machine's fault.
    Unavailable {
        reason: String,
    },
    /// An agent says this last, when the connection's worker has gone.
    Ended {
        reason: String,
    },
}

/// It has either `hardware` or the reason why it is `unavailable`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(rename = "AgentDevice"))]
pub struct Device {
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hardware: Option<Hardware>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unavailable: Option<String>,
}

impl Open {
    /// `workload` was parsed from `text`, perhaps with other sizes.
    pub fn new(device: &str, threads: Option<u32>, text: &str, workload: &Workload, seed: u64) -> Open {
        let sizes = workload.sizes.iter().cloned().collect();
        Open { protocol: VERSION, device: device.into(), threads, workload: text.into(), sizes, seed }
    }
}

impl Request {
    /// The error is the reply to give.
    pub fn read(text: &str) -> Result<Request, Reply> {
        // The version is read alone, because the rest of a newer message may not parse.
        #[derive(Deserialize)]
        struct Versioned {
            protocol: u32,
        }
        if let Ok(Versioned { protocol }) = serde_json::from_str(text)
            && protocol != VERSION
        {
            return Err(Reply::refused(format!(
                "the client speaks protocol {protocol}, and this Stormdrop speaks {VERSION}"
            )));
        }
        serde_json::from_str(text)
            .map_err(|error| Reply::refused(format!("the message is malformed: {error}")))
    }
}

impl Reply {
    pub fn refused(reason: impl ToString) -> Reply {
        Reply::Refused { reason: reason.to_string() }
    }

    pub fn unavailable(reason: impl ToString) -> Reply {
        Reply::Unavailable { reason: reason.to_string() }
    }
}

/// As one line of JSON, without its end.
pub fn text(message: &impl Serialize) -> String {
    serde_json::to_string(message).expect("a message is plain data")
}

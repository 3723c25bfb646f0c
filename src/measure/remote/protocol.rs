//! The messages between a tuning and a worker, which docs/protocol.md describes. Each request gets
//! one reply.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::graph::{Network, Plan};
use crate::hardware::{Hardware, Restriction};
use crate::space::Parameters;
use crate::subject::{Arrays, Kind, Port, Subject, read_arrays};
use crate::template::{self, Files, Language};
use crate::trial::{Failure, Verdict};
use crate::workload::{Array, Size};

pub const VERSION: u32 = 1;
/// Over a WebSocket. A pipe has only its owner at the other end, and may carry a template's large files.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
pub const MAX_LINE_BYTES: usize = 1 << 30;
pub const HEARTBEAT: Duration = Duration::from_secs(2);
/// The longest that either end waits for a whole handshake, or for a message to be written.
pub const IO_TIMEOUT: Duration = Duration::from_secs(10);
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
#[serde(rename_all = "camelCase")]
pub struct Open {
    pub protocol: u32,
    pub device: String,
    pub threads: Option<u32>,
    /// The text of the workload or the template.
    pub workload: String,
    /// The files that a template names, in base64.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    /// The user's own inputs, as their elements' bytes in base64.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, String>,
    #[serde(default)]
    pub sizes: BTreeMap<String, Size>,
    #[serde(default)]
    pub seed: u64,
    /// A whole network, in place of `workload`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<Box<Plan>>,
    /// The bytes of all the weights of the network that the workload is a layer of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cold_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restriction: Option<Restriction>,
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
        hardware: Box<Hardware>,
        /// What tells a hardware GPU from the machine's others.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        gpu: Option<String>,
    },
    /// No reply yet, but the worker is there. It says so every [`HEARTBEAT`].
    Working {
        /// What keeps it from starting on the request.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        waiting: Option<String>,
    },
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
    /// `subject` was read from `text`, perhaps with other sizes.
    pub fn new(
        device: &str,
        threads: Option<u32>,
        text: &str,
        subject: &Subject,
        seed: u64,
        inputs: &Arrays,
    ) -> Open {
        let encoded =
            |(name, array): (&String, &Array)| (name.clone(), BASE64_STANDARD.encode(array.to_bytes()));
        let network = if let Subject::Network(network) = subject { Some(network) } else { None };
        Open {
            protocol: VERSION,
            device: device.into(),
            threads,
            workload: text.into(),
            files: BTreeMap::new(),
            inputs: inputs.iter().map(encoded).collect(),
            sizes: subject.sizes().into_iter().collect(),
            seed,
            network: network.map(|network| network.plan.clone().into()),
            cold_bytes: None,
            restriction: None,
        }
    }

    pub fn with_files(self, files: &Files) -> Open {
        let encoded = files.iter().map(|(name, file)| (name.clone(), BASE64_STANDARD.encode(file)));
        Open { files: encoded.collect(), ..self }
    }

    pub fn inputs(&self, subject: &Subject) -> Result<Rc<Arrays>, String> {
        let decode = |text: &&String, port: Port| match BASE64_STANDARD.decode(text) {
            Ok(bytes) if bytes.len() as u64 == port.bytes() => {
                Ok(Array::from_start(port.dtype, &bytes, port.elements()))
            }
            _ => Err(format!("the input `{}` is not the base64 of {} elements", port.name, port.elements())),
        };
        let texts = Vec::from_iter(self.inputs.iter().map(|(name, text)| (name.clone(), text)));
        read_arrays("input", &subject.ports().0, &texts, decode).map(Rc::new)
    }

    /// Whether it would run the client's own code outside any sandbox. WGSL has one.
    pub fn has_native_source(&self) -> bool {
        template::is_one(&self.workload) && Language::of(&self.workload) != Language::Wgsl
    }

    pub fn subject(&self) -> Result<Subject, String> {
        if let Some(plan) = &self.network {
            return Ok(Subject::Network(Network::new(*plan.clone())?.into()));
        }
        let decoded = |(name, file): (&String, &String)| {
            let file = BASE64_STANDARD.decode(file).map_err(|error| format!("the file `{name}`: {error}"))?;
            Ok((name.clone(), file))
        };
        let files = self.files.iter().map(decoded).collect::<Result<_, String>>()?;
        let kind = if template::is_one(&self.workload) { Kind::Template } else { Kind::Workload };
        let sizes = Vec::from_iter(self.sizes.clone());
        Subject::read(kind, &self.workload, &sizes, &files).map_err(|error| error.to_string())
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

//! What JavaScript asks for.

use std::collections::BTreeMap;
use std::mem::take;

use bytes::Bytes;
use serde::Deserialize;
use serde_bytes::ByteBuf;
use tsify::Tsify;

use super::arrays::GivenArray;
use super::error::{ApiError, ModelNeeds};
use super::socket::Sockets;
use crate::device::wasm::{self, Runners};
use crate::device::webgpu::Device;
use crate::file_kind::describe_unsupported;
use crate::graph::{self, Imported, MissingFiles, Model, onnx, zoo};
use crate::hardware::Restriction;
use crate::measure::Location;
use crate::measure::remote::{self, Address};
use crate::record::Record;
use crate::recording::Format;
use crate::subject::{Data, Kind, Subject, built_in, built_in_names};
use crate::template::{self, Files};
use crate::tuning::{Options, Prior, read_schedules};
use crate::workload::Size;

#[derive(Deserialize, Tsify)]
pub struct Source {
    /// Its text, or the name of a built-in one.
    workload: String,
    /// An ONNX file, in place of the text.
    #[tsify(optional, type = "Uint8Array | undefined")]
    model: Option<ByteBuf>,
    #[tsify(type = "Record<string, Size>")]
    sizes: BTreeMap<String, Size>,
    /// Of a decoder.
    #[tsify(optional, type = "number | undefined")]
    context: Option<i64>,
    #[serde(default)]
    #[tsify(type = "Record<string, Uint8Array>")]
    files: BTreeMap<String, ByteBuf>,
}

#[derive(Deserialize, Tsify)]
pub struct RecordRequest {
    #[tsify(type = "readonly LogRecord[]")]
    pub records: Vec<Record>,
    #[tsify(type = "RecordingFormat")]
    pub format: Format,
}

/// Where kernels run.
#[derive(Deserialize, Tsify)]
pub struct Placement {
    /// The agents' addresses. With none, the device is this machine's.
    agents: Vec<String>,
    /// It is then the CPU, and not WebGPU.
    wasm: bool,
    threads: Option<u32>,
}

#[derive(Deserialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct TuneRequest {
    pub source: Source,
    options: Options,
    #[tsify(type = "LogRecord[]")]
    prior_records: Vec<Record>,
    /// The text of each file of the prior.
    prior_texts: Vec<String>,
    /// The schedules that were made by hand, as JSON.
    schedules: Option<String>,
    #[tsify(type = "Record<string, number> | undefined")]
    limits: Option<BTreeMap<String, u64>>,
    features: Option<Vec<String>>,
    pub placement: Placement,
    /// Whether a model whose external weights are missing is exported with random ones.
    pub random_weights: bool,
    inputs: Vec<(String, GivenArray)>,
    expected: Vec<(String, GivenArray)>,
    #[tsify(type = "LogRecord[]")]
    pub log: Vec<Record>,
}

impl Source {
    /// Gives `None` if this is not a network. The model and its files are moved out, as they may be large.
    pub fn import(&mut self) -> Result<Option<(Imported, MissingFiles)>, ApiError> {
        let mut missing = MissingFiles::default();
        let model = match (self.model.take(), zoo::build(&self.workload)) {
            (Some(file), _) => {
                let shared = |(name, file): (String, ByteBuf)| (name, Bytes::from(file.into_vec()));
                let files = BTreeMap::from_iter(take(&mut self.files).into_iter().map(shared));
                let mut external = |path: &str| {
                    if !files.contains_key(path) {
                        missing.note(path);
                    }
                    Ok(files.get(path).cloned())
                };
                onnx::read(file.into_vec().into(), &mut external).map_err(|cause| ApiError::Model {
                    message: missing.explain(cause),
                    needs: ModelNeeds::of(&Default::default(), &missing),
                })?
            }
            (None, Some(model)) => model,
            (None, None) if self.context.is_some() => {
                return Err(ApiError::option("`context` is only for a model"));
            }
            (None, None) => return Ok(None),
        };
        let needs = ModelNeeds::of(&model, &missing);
        let imported =
            graph::import(Model { context: self.context, ..model }, &Vec::from_iter(self.sizes.clone()));
        Ok(Some((imported.map_err(|message| ApiError::Model { message, needs })?, missing)))
    }

    pub fn parse(&self) -> Result<Subject, ApiError> {
        let (text, sizes) = (self.text()?, Vec::from_iter(self.sizes.clone()));
        Subject::read(Kind::of(text), text, &sizes, &self.files()).map_err(|error| {
            let what = describe_unsupported("", text.as_bytes()).filter(|_| !text.trim().is_empty());
            let message = what.map(|what| format!("this is no workload: {what}"));
            message.map_or(error.into(), |message| ApiError::Workload { message, span: None })
        })
    }

    /// The given files that the text names.
    pub fn files(&self) -> Files {
        let given = |name: &str| Some((name.into(), self.files.get(name)?.to_vec()));
        template::files(&self.workload).into_iter().filter_map(given).collect()
    }

    /// One word is never a workload's text, so it is a name.
    pub fn text(&self) -> Result<&str, ApiError> {
        let word = self.workload.as_str();
        if word.is_empty() || !word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c)) {
            return Ok(word);
        }
        built_in(word).ok_or_else(|| {
            let names = built_in_names();
            let message = format!("`{word}` is neither a workload's text nor one of the built-in {names}");
            ApiError::Workload { message, span: None }
        })
    }
}

impl TuneRequest {
    pub fn take_options(&mut self) -> Result<Options, ApiError> {
        let mut options = take(&mut self.options);
        let schedules = self.schedules.as_deref().map(read_schedules).transpose();
        options.schedules =
            schedules.map_err(|cause| ApiError::option(format!("`schedule`: {cause}")))?.unwrap_or_default();
        options.validate().map_err(ApiError::option)?;
        let (mut prior, refusal) = (Prior::default(), |cause| ApiError::option(format!("`prior`: {cause}")));
        prior.add_records(&take(&mut self.prior_records)).map_err(refusal)?;
        for (number, text) in (1..).zip(take(&mut self.prior_texts)) {
            prior.read(&format!("recording {number}"), &text).map_err(refusal)?;
        }
        options.prior = prior.into();
        Ok(options)
    }

    pub fn take_data(&mut self, subject: &Subject) -> Result<Data, ApiError> {
        let [inputs, expected] = [&mut self.inputs, &mut self.expected].map(take);
        Data::read(subject, &inputs, &expected, (GivenArray::shape, GivenArray::read))
            .map_err(ApiError::option)
    }

    /// As in `requestDevice`, a limit that is not given has its default, and a feature is absent.
    pub fn restriction(&self) -> Result<Option<Restriction>, ApiError> {
        let TuneRequest { limits, features, .. } = self;
        let restriction =
            || Restriction::new(&limits.clone().unwrap_or_default(), features.as_deref().unwrap_or_default());
        let restriction = (limits.is_some() || features.is_some()).then(restriction).transpose();
        restriction.map_err(|cause| ApiError::option(format!("`limits`: {cause}")))
    }
}

impl Placement {
    pub fn is_on_agent(&self) -> bool {
        !self.agents.is_empty()
    }

    pub fn location<'a>(
        &self,
        subject: &'a Subject,
        restriction: Option<Restriction>,
        (sockets, runners): (Sockets, &'a Runners),
    ) -> Result<Location<'a, ApiError>, ApiError> {
        let agents: Result<Vec<Address>, _> = self.agents.iter().map(|address| address.parse()).collect();
        let agents = agents.map_err(|cause| ApiError::option(format!("`device`: {cause}")))?;
        if self.wasm {
            let threads = self.threads;
            return Ok(Location::Wasm(Box::pin(async move {
                subject.check_device("wasm")?;
                wasm::Device::open(runners, threads).await.map_err(ApiError::other)
            })));
        }
        if agents.is_empty() {
            return Ok(Location::Here(Box::pin(async move {
                let refusal = |cause| ApiError::other(format!("{cause}: tune it through an agent"));
                subject.check_device("webgpu").map_err(refusal)?;
                Device::open(restriction).await.map_err(ApiError::other)
            })));
        }
        // An app may pass its own device's limits whichever device it tunes on.
        let restriction = restriction.filter(|_| agents[0].device == "webgpu");
        let connectors = async move {
            Ok((agents[0].device.clone(), remote::connectors(&agents, move |url| sockets.link(url)).await?))
        };
        Ok(Location::Workers { connectors: Box::pin(connectors), threads: self.threads, restriction })
    }
}

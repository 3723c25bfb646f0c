//! The four kinds of subject, and how each is read.

use std::rc::Rc;

use serde::Serialize;

use super::Problem;
use crate::graph::{Assembly, Network, zoo};
use crate::hardware::{Engine, Hardware, Restriction, Target, Unsupported};
use crate::kernel_space::KernelSpace;
use crate::program::Program;
use crate::record::{WorkloadId, hash, ranges};
use crate::recording::{self, Recording};
use crate::space::{Grid, Parameters};
use crate::template::{self, Files, Template};
use crate::workload::{self, Error, Role, Size, Sizes, Workload, describe_shape};

#[derive(Clone)]
pub enum Subject {
    Workload(Rc<Workload>),
    Template(Rc<Grid<Template>>),
    Recording(Rc<Grid<Recording>>),
    Network(Rc<Network>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Workload,
    Template,
    Recording,
    Network,
}

/// Makes the program of a schedule, or gives `None` if the schedule is not one of its subject's.
pub type Generator = dyn Fn(&Parameters) -> Option<Program>;

/// The name and text of each built-in workload and template.
pub fn examples() -> impl Iterator<Item = (&'static str, &'static str)> {
    workload::EXAMPLES.into_iter().chain(template::EXAMPLES)
}

pub fn built_in(name: &str) -> Option<&'static str> {
    examples().find(|(known, _)| *known == name).map(|(_, text)| text)
}

pub fn built_in_names() -> String {
    examples().map(|(name, _)| name).chain(zoo::names()).collect::<Vec<_>>().join(", ")
}

impl Kind {
    /// What a text is meant as, where no file name says.
    pub fn of(text: &str) -> Kind {
        if template::is_one(text) {
            Kind::Template
        } else if recording::is_one(text) && workload::parse(text, &[]).is_err() {
            Kind::Recording
        } else {
            Kind::Workload
        }
    }
}

impl Subject {
    /// Each of `sizes` replaces the definition of the size that it names.
    pub fn read(kind: Kind, text: &str, sizes: &Sizes, files: &Files) -> Result<Subject, Error> {
        let plain = |message| Error { message, span: None };
        Ok(match kind {
            Kind::Workload => Subject::Workload(workload::parse(text, sizes)?.into()),
            Kind::Template => Subject::Template({
                let fixed = |(name, size): &(String, Size)| match size {
                    Size::Fixed(value) => Ok((name.clone(), *value)),
                    Size::Ranged(..) => {
                        Err(plain(format!("a template's sizes are fixed, so `{name}` cannot be {size}")))
                    }
                };
                template::read(text, &sizes.iter().map(fixed).collect::<Result<Vec<_>, _>>()?, files)?.into()
            }),
            Kind::Recording if !sizes.is_empty() => {
                return Err(plain("a recording has no size to override".into()));
            }
            Kind::Recording => Subject::Recording(recording::read(text).map_err(plain)?.into()),
            Kind::Network => unreachable!("a network is imported, and has no text"),
        })
    }

    pub fn kind(&self) -> Kind {
        match self {
            Subject::Workload(_) => Kind::Workload,
            Subject::Template(_) => Kind::Template,
            Subject::Recording(_) => Kind::Recording,
            Subject::Network(_) => Kind::Network,
        }
    }

    pub fn id(&self) -> WorkloadId {
        match self {
            Subject::Workload(workload) => WorkloadId::of(workload),
            Subject::Template(template) => template.domain.id.clone(),
            Subject::Recording(recording) => recording.domain.id.clone(),
            Subject::Network(network) => {
                let plan = &network.plan;
                let list = |role| {
                    let tensors = plan.tensors.iter().filter(|tensor| tensor.role == role);
                    Vec::from_iter(
                        tensors
                            .map(|own| format!("{}{}", own.name, describe_shape(&own.extents, &own.shape))),
                    )
                    .join(", ")
                };
                WorkloadId {
                    hash: hash(format_args!("{:?}{:?}", plan.tasks, plan.layers)),
                    signature: format!(
                        "{} -> {}{}",
                        list(Role::Input),
                        list(Role::Output),
                        ranges(&plan.sizes)
                    ),
                    sizes: plan.sizes.iter().cloned().collect(),
                    cold_weights: false,
                }
            }
        }
    }

    /// In declaration order, after overrides.
    pub fn sizes(&self) -> Vec<(String, Size)> {
        match self {
            Subject::Workload(workload) => workload.sizes.clone(),
            Subject::Template(template) => {
                template.domain.sizes.iter().map(|(name, size)| (name.clone(), (*size).into())).collect()
            }
            Subject::Recording(_) => Vec::new(),
            Subject::Network(network) => network.plan.sizes.clone(),
        }
    }

    pub fn is_ranged(&self) -> bool {
        self.sizes().iter().any(|(_, size)| size.is_ranged())
    }

    /// The same with fixed sizes, as one run has them.
    pub fn at(&self, lengths: &[i64]) -> Result<Subject, String> {
        Ok(match self {
            _ if lengths.is_empty() => self.clone(),
            Subject::Workload(workload) => {
                Subject::from(&workload.narrowed(lengths).map_err(|error| error.message)?)
            }
            Subject::Network(network) => Subject::Network(network.narrowed(lengths)?.into()),
            Subject::Template(_) | Subject::Recording(_) => self.clone(),
        })
    }

    /// The tasks that it is tuned as, if it is a network or has ranged sizes.
    pub fn network(&self) -> Result<Option<Rc<Network>>, Unsupported> {
        match self {
            Subject::Workload(workload) => {
                Ok(Network::of_ranged(workload).transpose().map_err(Unsupported)?.map(Rc::new))
            }
            Subject::Network(network) => Ok(Some(network.clone())),
            Subject::Template(_) | Subject::Recording(_) => Ok(None),
        }
    }

    /// The one kind of device that can run it, if it cares.
    pub fn device(&self) -> Option<&'static str> {
        if let Subject::Template(template) = self { Some(template.domain.language.device()) } else { None }
    }

    pub fn check_device(&self, device: &str) -> Result<(), Unsupported> {
        let Some(wanted) = self.device().filter(|&wanted| wanted != device) else { return Ok(()) };
        Err(Unsupported(format!("this template's language needs the device `{wanted}`, and not `{device}`")))
    }

    /// `space` builds the space of a workload. A template or a recording is its own.
    pub fn problem(
        &self,
        hardware: &Hardware,
        space: impl FnOnce(&Workload, &Hardware) -> Result<KernelSpace, Unsupported>,
    ) -> Result<Rc<dyn Problem>, Unsupported> {
        Ok(match self {
            Subject::Workload(workload) => Rc::new(space(workload, hardware)?),
            Subject::Template(template) => template.clone(),
            Subject::Recording(recording) => recording.clone(),
            Subject::Network(_) => {
                return Err(Unsupported(
                    "a network is no one space: `stormdrop experiment` compares searches of it".into(),
                ));
            }
        })
    }

    /// Makes programs of schedules that were chosen elsewhere.
    pub fn generator(&self, hardware: &Hardware) -> Result<Box<Generator>, Unsupported> {
        if let Subject::Network(network) = self {
            let assembly = Assembly::unrefined(network.clone(), hardware)?;
            return Ok(Box::new(move |schedule| assembly.program(&assembly.points(schedule)?).ok()));
        }
        let problem = self.problem(hardware, KernelSpace::unrefined)?;
        Ok(Box::new(move |schedule| problem.program(&problem.point(schedule)?).ok()))
    }

    /// The device that a generated kernel's fallback is for: wasm without relaxed SIMD, or WebGPU with no features and its
    /// default limits. Tensors that are too large for those need larger buffers whatever the schedule is.
    pub fn fallback_hardware(&self, hardware: &Hardware) -> Option<Hardware> {
        let target = match (&hardware.target, self.kind()) {
            (Target::WebGpu(gpu), Kind::Workload | Kind::Network) => {
                Target::WebGpu(gpu.restricted(&self.least_restriction()))
            }
            (&Target::Wasm(engine), _) => Target::Wasm(Engine { relaxed_simd: false, ..engine }),
            _ => return None,
        };
        Some(Hardware { target, ..hardware.clone() })
    }

    fn least_restriction(&self) -> Restriction {
        let largest = self.shared_buffers().iter().map(|buffer| buffer.bytes).max().unwrap_or(0);
        let mut least = Restriction::default();
        for limit in [&mut least.limits.max_storage_buffer_binding_size, &mut least.limits.max_buffer_size] {
            *limit = largest.next_multiple_of(4).max(*limit);
        }
        least
    }

    /// What a measurer is opened with: the subject itself, or a network's first task.
    pub fn opening<'a>(&'a self, text: &'a str) -> (Subject, &'a str) {
        match self {
            Subject::Network(network) => {
                (Subject::Workload(network.workloads[0].clone()), &network.task(0).text)
            }
            _ => (self.clone(), text),
        }
    }
}

impl From<&Workload> for Subject {
    fn from(workload: &Workload) -> Subject {
        Subject::Workload(workload.clone().into())
    }
}

impl From<&Subject> for Subject {
    fn from(subject: &Subject) -> Subject {
        subject.clone()
    }
}

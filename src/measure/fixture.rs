//! The data that kernels run on, and the check of their outputs.
//!
//! Outputs are filled with a poison value before a checked run, so that an element left unwritten shows.

use std::borrow::Cow;
use std::rc::Rc;

use super::network_fixture::NetworkFixture;
use super::ranged_fixture::RangedFixture;
use crate::check::Checker;
use crate::program::Program;
use crate::subject::{Arrays, Subject};
use crate::template::TemplateFixture;
use crate::trial::{Failure, Verdict};
use crate::workload::{Array, Role, Tensor, Workload};

/// The contents of each output, with its position among the shared buffers.
pub type Outputs = Vec<(usize, Vec<u8>)>;

pub enum Fixture {
    Workload { tensors: Vec<Tensor>, checker: Checker },
    Template(TemplateFixture),
    Network(NetworkFixture),
    Ranged(RangedFixture),
}

impl Fixture {
    /// Allocates every input, so see first that the subject fits the device.
    pub fn new(subject: &Subject, seed: u64, inputs: &Rc<Arrays>) -> Result<Fixture, String> {
        Ok(match subject {
            _ if subject.is_ranged() => Fixture::Ranged(RangedFixture::new(subject, seed)?),
            Subject::Workload(workload) => {
                let mut checker = Checker::new(workload, seed).with_wide_integers(seed);
                if !inputs.is_empty() {
                    let drawn = subject.ports().0.into_iter().zip(&checker.cases()[0].inputs);
                    let all =
                        drawn.map(|(port, drawn)| inputs.get(port.name).unwrap_or(drawn).clone()).collect();
                    checker = checker.with_inputs(all, seed);
                }
                Fixture::of_checker(workload, checker)
            }
            Subject::Template(template) => Fixture::Template(TemplateFixture::new(template.clone(), seed)),
            Subject::Network(network) => {
                Fixture::Network(NetworkFixture::new(network.clone(), seed, inputs.clone()))
            }
            Subject::Recording(_) => unreachable!("a recording is replayed, and runs on no device"),
        })
    }

    pub fn brief(workload: &Workload, seed: u64) -> Fixture {
        Fixture::of_checker(workload, Checker::brief(workload, seed))
    }

    fn of_checker(workload: &Workload, checker: Checker) -> Fixture {
        let tensors = workload.tensors.iter().filter(|tensor| tensor.role != Role::Temporary);
        Fixture::Workload { tensors: tensors.cloned().collect(), checker }
    }

    /// A kernel is right if it passes them all. The first suits timing.
    pub fn cases(&self) -> usize {
        match self {
            Fixture::Workload { checker, .. } => checker.cases().len(),
            Fixture::Template(fixture) => fixture.cases(),
            Fixture::Network(_) => 1,
            Fixture::Ranged(fixture) => fixture.cases(),
        }
    }

    /// What a buffer holds before a run. `None` for a generated kernel's output, which gets poisoned.
    pub fn contents(&self, case: usize, at: usize) -> Option<Cow<'_, [u8]>> {
        match self {
            Fixture::Workload { tensors, checker } => {
                let input = tensors[..at].iter().filter(|tensor| tensor.role != Role::Output).count();
                (tensors[at].role != Role::Output)
                    .then(|| checker.cases()[case].inputs[input].to_bytes().into())
            }
            Fixture::Template(fixture) => Some(fixture.contents(case, at)),
            Fixture::Network(fixture) => fixture.contents(at).map(Cow::from),
            Fixture::Ranged(fixture) => fixture.contents(case, at),
        }
    }

    /// A template may read its outputs, so they are restored before each sample too.
    pub fn is_template(&self) -> bool {
        matches!(self, Fixture::Template(_))
    }

    /// Whether a part of a grid does that share of the work.
    pub fn allows_probing(&self) -> bool {
        !matches!(self, Fixture::Template(fixture) if fixture.template().reads_grid)
    }

    /// A program whose outputs on the first case must be [stored](Fixture::set_expected) before any are checked.
    pub fn reference_program(&self) -> Option<Program> {
        if let Fixture::Template(fixture) = self { fixture.wanted_example() } else { None }
    }

    pub fn set_expected(&mut self, outputs: Outputs) {
        if let Fixture::Template(fixture) = self {
            fixture.learn(outputs);
        }
    }

    pub fn verify(&mut self, case: usize, outputs: &Outputs) -> Result<Verdict, Failure> {
        match self {
            Fixture::Workload { tensors, checker } => {
                let array = |(at, bytes): &(usize, Vec<u8>)| {
                    Array::from_start(tensors[*at].dtype, bytes, tensors[*at].elements() as usize)
                };
                checker.judge(case, &Vec::from_iter(outputs.iter().map(array)))
            }
            Fixture::Template(fixture) => fixture.judge(case, outputs),
            Fixture::Network(fixture) => fixture.verify(outputs),
            Fixture::Ranged(fixture) => fixture.verify(case, outputs),
        }
    }
}

//! Data on which a whole network is timed, and on which one program for it is compared with another.

use std::rc::Rc;

use rand::SeedableRng;

use super::fixture::Outputs;
use super::{Draw, Precision, Tolerance};
use crate::graph::{self, Network};
use crate::program::POISON;
use crate::space::Rng;
use crate::subject::{Arrays, Port, Subject};
use crate::trial::{Failure, FailureKind, Verdict};
use crate::workload::{Array, DType, Role};

pub struct NetworkFixture {
    network: Rc<Network>,
    seed: u64,
    /// The user's own inputs.
    inputs: Rc<Arrays>,
    /// The outputs of the first program that was checked.
    reference: Option<Vec<Array>>,
}

impl NetworkFixture {
    pub fn new(network: Rc<Network>, seed: u64, inputs: Rc<Arrays>) -> NetworkFixture {
        NetworkFixture { network, seed, inputs, reference: None }
    }

    /// Weights are random, and of the scale of the real ones, which stay with the user.
    pub fn contents(&self, at: usize) -> Option<Vec<u8>> {
        let tensor = &self.network.plan.tensors[at];
        let (port, (mean, deviation)) = (Port::from(tensor), tensor.moments);
        let floats = || {
            let rng = &mut Rng::seed_from_u64(self.seed ^ at as u64);
            graph::uniform(port.elements() as i64, mean.into(), deviation.into(), rng)
        };
        Some(match (tensor.role, tensor.dtype) {
            (Role::Output | Role::Temporary | Role::Lengths, _) => return None,
            (Role::Input, _) => match self.inputs.get(port.name) {
                Some(given) => given.to_bytes(),
                None => Draw::Varied.array(port, self.seed, at).to_bytes(),
            },
            (Role::Weight | Role::State, DType::F32) => floats(),
            (Role::Weight | Role::State, DType::F16) => {
                let floats = Array::from_bytes(DType::F32, &floats());
                Array::from_values(DType::F16, (0..floats.len()).map(|at| floats.get(at))).to_bytes()
            }
            (Role::Weight, dtype) if dtype.is_narrow() => {
                let drawn = Draw::Varied.array(port, self.seed, at);
                self.network.declarations_of(at).fold(drawn, |values, own| own.clamped(values)).to_bytes()
            }
            (Role::Weight | Role::State, _) => Draw::Plain.array(port, self.seed, at).to_bytes(),
        })
    }

    /// The first program has nothing to be compared with, but must write every float. Integers are left to the
    /// final check: rounding may move one any distance, and any bytes may be a right one. So are the values of a network
    /// that quantises its activations.
    pub fn verify(&mut self, outputs: &Outputs) -> Result<Verdict, Failure> {
        let precision = Precision::of(&Subject::Network(self.network.clone()));
        let (mut arrays, mut verdict) = (Vec::new(), Verdict::Unchecked);
        for (at, bytes) in outputs {
            let tensor = &self.network.plan.tensors[*at];
            let (port, bytes) = (Port::from(tensor), &bytes[..tensor.bytes() as usize]);
            let wrong = |what| Failure::new(FailureKind::WrongResult, format!("`{}` {what}", port.name));
            if port.dtype.is_integer() {
                continue;
            }
            if bytes.as_chunks().0.contains(&POISON.to_le_bytes()) {
                return Err(wrong("has an element that was never computed".into()));
            }
            let got = Array::from_bytes(tensor.dtype, bytes);
            if let Some(wanted) = self
                .reference
                .as_ref()
                .filter(|_| !self.network.quantises())
                .map(|reference| &reference[arrays.len()])
            {
                let tolerance = Tolerance::new(port, wanted, precision);
                for at in (0..got.len()).filter(|&at| wanted.get(at).is_finite()) {
                    if !tolerance.allows(got.get(at), wanted.get(at)) {
                        let [got, wanted] = [&got, wanted].map(|array| array.get(at) as f32);
                        let position = port.position(at);
                        return Err(wrong(format!("at {position:?} is {got:?} and not {wanted:?}")));
                    }
                    verdict = Verdict::Passed;
                }
            }
            arrays.push(got);
        }
        self.reference.get_or_insert(arrays);
        Ok(verdict)
    }
}

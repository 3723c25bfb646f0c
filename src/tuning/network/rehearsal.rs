//! Data on which a whole network is timed, and on which one program for it is compared with another.

use std::rc::Rc;

use rand::SeedableRng;

use crate::check::POISON;
use crate::graph::{self, Network};
use crate::record::{Failure, FailureKind, Verdict};
use crate::space::Rng;
use crate::tuning::fixture::Outputs;
use crate::workload::{Array, DType, Role};

/// Of an output's largest magnitude.
const TOLERANCE: f64 = 1e-3;
const HALF_TOLERANCE: f64 = 1e-2;

pub struct Rehearsal {
    network: Rc<Network>,
    seed: u64,
    /// Those of the first program that was judged.
    reference: Option<Vec<Array>>,
}

impl Rehearsal {
    pub fn new(network: Rc<Network>, seed: u64) -> Rehearsal {
        Rehearsal { network, seed, reference: None }
    }

    /// Random, and of the scale of the real ones, which stay with the user. Ones suit both a mask and an index.
    pub fn contents(&self, at: usize) -> Option<Vec<u8>> {
        let tensor = Some(&self.network.plan.tensors[at]).filter(|tensor| tensor.role != Role::Output)?;
        let (count, (mean, deviation)) = (tensor.shape.iter().product(), tensor.moments);
        let floats = || {
            graph::uniform(
                count,
                mean.into(),
                deviation.into(),
                &mut Rng::seed_from_u64(self.seed ^ at as u64),
            )
        };
        Some(match tensor.dtype {
            DType::F32 => floats(),
            DType::F16 => {
                let floats = Array::from_bytes(DType::F32, &floats());
                Array::from_values(DType::F16, (0..floats.len()).map(|at| floats.get(at))).to_bytes()
            }
            dtype => Array::from_values(dtype, (0..count).map(|_| 1.0)).to_bytes(),
        })
    }

    /// The first program has nothing to be compared with, but must write every element.
    pub fn judge(&mut self, outputs: &Outputs) -> Result<Verdict, Failure> {
        let tensors = outputs.iter().map(|(at, _)| &self.network.plan.tensors[*at]);
        let (mut arrays, mut verdict) = (Vec::new(), Verdict::Unchecked);
        for (number, (tensor, (_, bytes))) in tensors.zip(outputs).enumerate() {
            let wrong = |what| Failure {
                kind: FailureKind::WrongResult,
                message: format!("`{}` {what}", tensor.name),
            };
            let bytes = &bytes[..tensor.bytes() as usize];
            if bytes.as_chunks().0.contains(&POISON.to_le_bytes()) {
                return Err(wrong("has an element that was never computed".into()));
            }
            arrays.push(Array::from_bytes(tensor.dtype, bytes));
            // Rounding may move a position or a truth any distance.
            let Some(expected) = self.reference.as_ref().filter(|_| tensor.dtype != DType::I32) else {
                continue;
            };
            let pairs =
                (0..arrays[number].len()).map(|at| (arrays[number].get(at), expected[number].get(at)));
            let pairs = pairs.filter(|(_, expected)| expected.is_finite());
            let scale = pairs.clone().map(|(_, expected)| expected.abs()).fold(0.0, f64::max);
            let allowed = scale * if tensor.dtype == DType::F16 { HALF_TOLERANCE } else { TOLERANCE };
            match pairs.map(|(got, expected)| (got - expected).abs()).max_by(f64::total_cmp) {
                Some(error) if error <= allowed => verdict = Verdict::Passed,
                Some(error) => {
                    return Err(wrong(format!("is off by {error:.1e}, where its scale is {scale:.1e}")));
                }
                None => {}
            }
        }
        self.reference.get_or_insert(arrays);
        Ok(verdict)
    }
}

//! The neural networks, as they are stored and run.

mod layers;
mod student;

pub(super) use student::Student;

use std::collections::BTreeMap;

use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::VarBuilder;
use serde::{Deserialize, Serialize};

use super::{Kind, Loss};
use layers::Layers;

/// The rows that are predicted at once.
const BATCH: usize = 512;
/// In standard deviations. A device or a task far from all that were seen counts as only this far.
const FURTHEST: f32 = 5.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameters {
    loss: Loss,
    /// Each column's mean in the training rows, and one over its deviation, or zero if it never varied.
    scaling: Vec<(f32, f32)>,
    /// Each with its shape.
    weights: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
}

pub struct Neural {
    loss: Loss,
    scaling: Vec<(f32, f32)>,
    layers: Layers,
}

impl Neural {
    pub fn load(kind: Kind, width: usize, parameters: &Parameters) -> std::result::Result<Neural, String> {
        let Parameters { loss, scaling, weights } = parameters;
        let fills = |(shape, values): &(Vec<usize>, Vec<f32>)| {
            shape.iter().try_fold(1, |all: usize, &extent| all.checked_mul(extent)) == Some(values.len())
        };
        if scaling.len() != width || !weights.values().all(fills) {
            return Err("its weights do not fill their shapes".into());
        }
        let tensor = |(name, (shape, values)): (&String, &(Vec<usize>, Vec<f32>))| {
            Ok((name.clone(), Tensor::from_slice(values, &shape[..], &Device::Cpu)?))
        };
        let layers = weights.iter().map(tensor).collect::<Result<_>>().and_then(|tensors| {
            Layers::new(kind, width, &VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu))
        });
        Ok(Neural {
            loss: *loss,
            scaling: scaling.clone(),
            layers: layers.map_err(|error| error.to_string())?,
        })
    }

    pub fn predict(&self, rows: &[Vec<f32>]) -> Vec<f32> {
        let batch = |rows: &[Vec<f32>]| -> Result<Vec<f32>> { self.outputs(rows.iter())?.to_vec1() };
        let outputs = rows.chunks(BATCH).flat_map(|rows| batch(rows).expect("the shapes were checked"));
        // A rank has no scale of its own.
        let speed =
            |output: f32| if self.loss == Loss::Rmse { output } else { 1.0 / (1.0 + libm::expf(-output)) };
        outputs.map(speed).map(|speed| if speed.is_finite() { speed } else { 0.0 }).collect()
    }

    fn outputs<'a>(&self, rows: impl ExactSizeIterator<Item = &'a Vec<f32>>) -> Result<Tensor> {
        let shape = (rows.len(), self.scaling.len());
        let values = rows.flat_map(|row| row.iter().zip(&self.scaling));
        let scaled = values.map(|(value, (mean, scale))| ((value - mean) * scale).clamp(-FURTHEST, FURTHEST));
        self.layers.forward(&Tensor::from_vec(scaled.collect(), shape, &Device::Cpu)?)?.squeeze(1)
    }
}

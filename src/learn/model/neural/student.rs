//! A network in training.

use std::collections::BTreeMap;

use candle_core::{DType, Device, Result, Tensor, Var};
use candle_nn::{AdamW, Optimizer, ParamsAdamW, VarBuilder, VarMap};
use rand::{RngExt, SeedableRng};

use super::layers::Layers;
use super::{Neural, Parameters};
use crate::learn::model::training::Learner;
use crate::learn::model::{Body, Loss, Table, Training};
use crate::space::{Rng, shuffle};

/// The paper's is 16, with which an epoch takes three times as long.
const BATCH: usize = 64;
const LEARNING_RATE: f64 = 1e-3;

pub struct Student {
    network: Neural,
    variables: BTreeMap<String, Var>,
    adam: AdamW,
    rng: Rng,
}

impl Student {
    pub fn new(training: &Training, table: &Table) -> Student {
        Student::try_new(training, table).expect("the shapes are consistent")
    }

    fn try_new(&Training { kind, loss, seed, .. }: &Training, table: &Table) -> Result<Student> {
        let (map, mut rng, width) = (VarMap::new(), Rng::seed_from_u64(seed), table.rows[0].len());
        let layers = Layers::new(kind, width, &VarBuilder::from_varmap(&map, DType::F32, &Device::Cpu))?;
        let variables = BTreeMap::from_iter(map.data().lock().expect("nothing shares it").clone());
        // Candle's own first values cannot be seeded.
        for variable in variables.values() {
            let reach = variable.dims().get(1).map_or(0.01, |&inputs| (3.0 / inputs as f32).sqrt());
            let values = (0..variable.elem_count()).map(|_| rng.random_range(-reach..reach)).collect();
            variable.set(&Tensor::from_vec(values, variable.shape(), &Device::Cpu)?)?;
        }
        let settings = ParamsAdamW { lr: LEARNING_RATE, weight_decay: 0.0, ..ParamsAdamW::default() };
        let adam = AdamW::new(variables.values().cloned().collect(), settings)?;
        let scaling = (0..width).map(|at| scaling(table.rows.iter().map(|row| f64::from(row[at])))).collect();
        Ok(Student { network: Neural { loss, scaling, layers }, variables, adam, rng })
    }

    fn step(&mut self, table: &Table, batch: &[usize]) -> Result<()> {
        let outputs = self.network.outputs(batch.iter().map(|&row| &table.rows[row]))?;
        let loss = match self.network.loss {
            Loss::Rmse => {
                let speeds = Tensor::from_iter(batch.iter().map(|&row| table.speeds[row]), &Device::Cpu)?;
                ((outputs - speeds)?.sqr()?.mean_all()? + 1e-8)?.sqrt()?
            }
            Loss::Ranking => {
                let beats = |a: usize, b: usize| {
                    table.series[a] == table.series[b] && table.speeds[a] > table.speeds[b]
                };
                let wins = Vec::from_iter(
                    batch.iter().flat_map(|&a| batch.iter().map(move |&b| f32::from(beats(a, b)))),
                );
                let pairs = f64::from(wins.iter().sum::<f32>().max(1.0));
                let wins = Tensor::from_vec(wins, (batch.len(), batch.len()), &Device::Cpu)?;
                let deficits = outputs.unsqueeze(0)?.broadcast_sub(&outputs.unsqueeze(1)?)?;
                // Softplus, in the form that cannot overflow.
                let costs = (deficits.relu()? + (deficits.abs()?.neg()?.exp()? + 1.0)?.log()?)?;
                ((costs * wins)?.sum_all()? / pairs)?
            }
        };
        self.adam.backward_step(&loss)
    }
}

impl Learner for Student {
    fn epoch(&mut self, training: &Table, validating: &Table) -> Vec<f32> {
        let mut rows = Vec::from_iter(0..training.rows.len());
        shuffle(&mut self.rng, &mut rows);
        if self.network.loss == Loss::Ranking {
            // Only records of one series make pairs.
            rows.sort_by_key(|&row| training.series[row]);
        }
        let mut batches = Vec::from_iter(rows.chunks(BATCH));
        shuffle(&mut self.rng, &mut batches);
        batches
            .into_iter()
            .try_for_each(|batch| self.step(training, batch))
            .expect("the shapes are consistent");
        self.network.predict(&validating.rows)
    }

    fn body(&self) -> Body {
        let weight = |(name, variable): (&String, &Var)| {
            let values = variable.flatten_all().and_then(|flat| flat.to_vec1()).expect("it holds f32");
            (name.clone(), (variable.dims().to_vec(), values))
        };
        let Neural { loss, scaling, .. } = &self.network;
        let weights = self.variables.iter().map(weight).collect();
        Body::Network(Parameters { loss: *loss, scaling: scaling.clone(), weights })
    }
}

fn scaling(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f32, f32) {
    let count = values.len() as f64;
    let mean = values.clone().sum::<f64>() / count;
    let deviation = (values.map(|value| (value - mean) * (value - mean)).sum::<f64>() / count).sqrt();
    (mean as f32, if deviation > 1e-4 { (1.0 / deviation) as f32 } else { 0.0 })
}

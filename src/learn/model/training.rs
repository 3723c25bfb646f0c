//! Trains any kind of model an epoch at a time, and keeps its best.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use rand::SeedableRng;
use serde::{Deserialize, Serialize};

use super::neural::Trainer;
use super::{BASE_SCORE, Body, Model, Table};
use crate::learn::data::{MAX_FEATURES, Series, records};
use crate::learn::trees::{Booster, Example, FEATURE_CYCLE, TreeLimits};
use crate::space::{Rng, shuffle};

const LEAST_RECORDS: usize = 20;
/// One in this many records says when to stop.
const VALIDATION_ONE_IN: usize = 10;
/// The epochs that may pass with no gain.
const PATIENCE: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Boosted trees grown by depth, like XGBoost's
    DepthTrees,
    /// Boosted trees grown by leaf, like LightGBM's
    LeafTrees,
    /// A multi-layer perceptron
    Mlp,
    /// The paper's bidirectional LSTM with attention
    Bilstm,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    Rmse,
    /// Pairwise and logistic; only for the neural networks
    Ranking,
}

#[derive(Clone, Copy, Debug)]
pub struct Training {
    pub kind: Kind,
    pub loss: Loss,
    /// The most that are run. For boosted trees, an epoch adds three trees.
    pub epochs: u32,
    pub seed: u64,
}

/// Is told each epoch's RMSE on the validating records, and says whether there may be another.
type OnEpoch<'a> = dyn FnMut(f64) -> bool + 'a;

pub(super) trait Learner {
    /// Gives its predictions for the validating rows afterwards.
    fn epoch(&mut self, training: &Table, validating: &Table) -> Vec<f32>;

    fn body(&self) -> Body;
}

impl Kind {
    pub const ALL: [Kind; 4] = [Kind::DepthTrees, Kind::LeafTrees, Kind::Mlp, Kind::Bilstm];

    pub fn name(self) -> &'static str {
        match self {
            Kind::DepthTrees => "depth-trees",
            Kind::LeafTrees => "leaf-trees",
            Kind::Mlp => "mlp",
            Kind::Bilstm => "bilstm",
        }
    }

    pub fn can_learn_from(data: &[Series]) -> bool {
        records(data) >= LEAST_RECORDS
    }

    pub fn is_neural(self) -> bool {
        matches!(self, Kind::Mlp | Kind::Bilstm)
    }
}

impl Training {
    /// The kind that predicts best, and as many epochs as a tuning can wait for.
    pub const USUAL: Training = Training { kind: Kind::DepthTrees, loss: Loss::Rmse, epochs: 60, seed: 0 };

    pub fn run(&self, data: &[Series], watcher: &mut OnEpoch) -> Result<Model, String> {
        match (self.kind.is_neural(), self.loss) {
            (true, _) => self.fit_epochs(data, watcher, &|table| Box::new(Trainer::new(self, table))),
            (false, Loss::Rmse) => self.grow(data, watcher),
            (false, Loss::Ranking) => Err("the ranking loss is for mlp and bilstm".into()),
        }
    }

    /// Apart from `run`, so that the wasm need not hold the networks' gradients.
    pub fn grow(&self, data: &[Series], watcher: &mut OnEpoch) -> Result<Model, String> {
        let limits = if self.kind == Kind::LeafTrees { TreeLimits::BY_LEAF } else { TreeLimits::BY_DEPTH };
        self.fit_epochs(data, watcher, &|table| Box::new(Forest::new(limits, table)))
    }

    fn fit_epochs(
        &self,
        data: &[Series],
        watcher: &mut OnEpoch,
        start: &dyn Fn(&Table) -> Box<dyn Learner>,
    ) -> Result<Model, String> {
        let names = IndexSet::<_>::from_iter(data.iter().flat_map(|series| &series.features));
        let (features, count) = (Vec::from_iter(names.into_iter().cloned()), records(data));
        if !Kind::can_learn_from(data) {
            return Err(format!("training needs {LEAST_RECORDS} records, and there are {count}"));
        }
        if features.len() > MAX_FEATURES {
            return Err(format!("there are {} features, and the limit is {MAX_FEATURES}", features.len()));
        }
        let (all, mut rows) = (Table::new(&features, data), Vec::from_iter(0..count));
        shuffle(&mut Rng::seed_from_u64(self.seed), &mut rows);
        let [validating, training] = <[_; 2]>::from(rows.split_at(count / VALIDATION_ONE_IN))
            .map(|rows| all.part(&rows.iter().copied().collect()));

        let mut learner = start(&training);
        let (mut body, mut least, mut best_epoch) = (learner.body(), f64::INFINITY, 0);
        for epoch in 0..self.epochs {
            let predictions = learner.epoch(&training, &validating);
            let squares =
                predictions.iter().zip(&validating.speeds).map(|(a, b)| f64::from((a - b) * (a - b)));
            let rmse = (squares.sum::<f64>() / predictions.len() as f64).sqrt();
            let error = if self.loss == Loss::Rmse { rmse } else { -validating.score(&predictions).pairwise };
            if error < least {
                (body, least, best_epoch) = (learner.body(), error, epoch);
            }
            if !watcher(rmse) || epoch >= best_epoch + PATIENCE {
                break;
            }
        }
        let devices = BTreeSet::from_iter(data.iter().map(|series| series.device.name.clone()));
        Ok(Model { kind: self.kind, devices: devices.into_iter().collect(), features, body })
    }
}

struct Forest {
    booster: Booster,
    predictions: Vec<f32>,
}

impl Forest {
    fn new(limits: TreeLimits, Table { rows, speeds, .. }: &Table) -> Forest {
        let examples = rows.iter().zip(speeds).map(|(features, speed)| Example {
            features,
            target: speed - BASE_SCORE,
            weight: 1.0,
        });
        Forest { booster: Booster::new(&Vec::from_iter(examples), limits), predictions: Vec::new() }
    }
}

impl Learner for Forest {
    fn epoch(&mut self, _: &Table, validating: &Table) -> Vec<f32> {
        (0..FEATURE_CYCLE).for_each(|_| self.booster.add_tree());
        self.predictions.resize(validating.rows.len(), BASE_SCORE);
        for (prediction, row) in self.predictions.iter_mut().zip(&validating.rows) {
            *prediction += self.booster.trees.predict_with_last(FEATURE_CYCLE, row);
        }
        self.predictions.clone()
    }

    fn body(&self) -> Body {
        Body::Trees(self.booster.trees.rounded())
    }
}

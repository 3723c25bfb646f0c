//! Trained cost models. Each predicts a kernel's speed as a share of its task's best, from the kernel's features and
//! those of its task and device.

mod neural;
mod training;

pub use training::{Kind, Loss, Training};

use std::collections::BTreeSet;

use rand::SeedableRng;
use serde::{Deserialize, Serialize};

use super::data::{self, CONTEXT, MAX_FEATURES, Series};
use super::metrics::{Scores, score};
use super::trees::Trees;
use crate::record::{FEATURE_VERSION, hash};
use crate::space::{Rng, shuffle};
use crate::statistics::sort_by_float;
use neural::{Neural, Parameters};

/// The version of the format that is written, and the newest that is read.
const FORMAT: u32 = 1;
/// What trees predict before the first of them.
const BASE_SCORE: f32 = 0.5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub kind: Kind,
    /// The devices that it learnt from.
    pub devices: Vec<String>,
    /// The names of a kernel's features. [`CONTEXT`] follows them in a row.
    pub features: Vec<String>,
    body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Body {
    Trees(Trees),
    Network(Parameters),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct File<T> {
    model: u32,
    feature_version: u32,
    checksum: String,
    contents: T,
}

/// A model that is ready to run.
pub struct Predictor {
    features: Vec<String>,
    engine: Engine,
}

enum Engine {
    Trees(Trees),
    Network(Neural),
}

/// Puts the features of one series in a model's order. What the series lacks is zero.
pub struct Layout {
    positions: Vec<Option<usize>>,
    context: [f32; CONTEXT.len()],
}

impl Model {
    pub fn read(text: &str) -> Result<Model, String> {
        let (text, corrupt) =
            (text.trim_start_matches('\u{feff}'), |cause: String| format!("the model is corrupt: {cause}"));
        let header: File<serde::de::IgnoredAny> =
            serde_json::from_str(text).map_err(|error| corrupt(error.to_string()))?;
        data::check_versions("model", (header.model, FORMAT), header.feature_version)?;
        let File::<Model> { checksum, contents: model, .. } =
            serde_json::from_str(text).map_err(|error| corrupt(error.to_string()))?;
        if checksum != model.checksum() {
            return Err(corrupt("its contents do not match its checksum".into()));
        }
        model.engine().map_err(corrupt).map(|_| model)
    }

    pub fn write(&self) -> String {
        let checksum = self.checksum();
        let file = File { model: FORMAT, feature_version: FEATURE_VERSION, checksum, contents: self };
        serde_json::to_string(&file).expect("it is plain data") + "\n"
    }

    fn checksum(&self) -> String {
        hash(format_args!("{}", serde_json::to_string(self).expect("it is plain data")))
    }

    fn engine(&self) -> Result<Engine, String> {
        let width = self.features.len() + CONTEXT.len();
        match &self.body {
            _ if self.features.len() > MAX_FEATURES => Err(format!("it has over {MAX_FEATURES} features")),
            Body::Trees(trees) if trees.are_sound(width) => Ok(Engine::Trees(trees.clone())),
            Body::Trees(_) => Err("a tree leads nowhere".into()),
            Body::Network(parameters) => Neural::load(self.kind, width, parameters).map(Engine::Network),
        }
    }

    pub fn predictor(&self) -> Predictor {
        let engine = self.engine().expect("it was trained or checked");
        Predictor { features: self.features.clone(), engine }
    }

    pub fn score(&self, data: &[Series]) -> Scores {
        let predictor = self.predictor();
        score(data.iter().map(|series| series.speeds().into_iter().zip(predictor.of(series)).collect()))
    }

    /// How much the RMSE grows when each feature is shuffled among all the records, most first.
    pub fn importance(&self, data: &[Series]) -> Vec<(String, f64)> {
        let (predictor, rng) = (self.predictor(), &mut Rng::seed_from_u64(0));
        let table = Table::new(&self.features, data);
        let unshuffled = table.score(&predictor.predict(&table.rows)).rmse;
        let names = self.features.iter().map(String::as_str).chain(CONTEXT);
        let mut importance = Vec::from_iter(names.enumerate().map(|(at, name)| {
            let (mut rows, mut column) =
                (table.rows.clone(), Vec::from_iter(table.rows.iter().map(|row| row[at])));
            shuffle(rng, &mut column);
            rows.iter_mut().zip(column).for_each(|(row, value)| row[at] = value);
            (name.to_string(), table.score(&predictor.predict(&rows)).rmse - unshuffled)
        }));
        sort_by_float(&mut importance, |feature| -feature.1);
        importance
    }
}

impl Predictor {
    pub fn layout(&self, series: &Series) -> Layout {
        Layout::new(&self.features, series)
    }

    /// Takes rows that a [`Layout`] made.
    pub fn predict(&self, rows: &[Vec<f32>]) -> Vec<f32> {
        match &self.engine {
            Engine::Trees(trees) => rows.iter().map(|row| BASE_SCORE + trees.predict(row)).collect(),
            Engine::Network(network) => network.predict(rows),
        }
    }

    pub fn of(&self, series: &Series) -> Vec<f32> {
        self.predict(&Table::new(&self.features, std::slice::from_ref(series)).rows)
    }
}

impl Layout {
    fn new(features: &[String], series: &Series) -> Layout {
        let position = |name| series.features.iter().position(|own| own == name);
        Layout { positions: features.iter().map(position).collect(), context: series.context() }
    }

    pub fn row(&self, features: &[f32]) -> Vec<f32> {
        self.positions.iter().map(|at| at.map_or(0.0, |at| features[at])).chain(self.context).collect()
    }
}

/// A data set as a model sees it.
#[derive(Default)]
struct Table {
    rows: Vec<Vec<f32>>,
    speeds: Vec<f32>,
    /// The position of each row's series. The rows of one series are adjacent.
    series: Vec<usize>,
}

impl Table {
    fn new(features: &[String], data: &[Series]) -> Table {
        let mut table = Table::default();
        for (at, series) in data.iter().enumerate() {
            let layout = Layout::new(features, series);
            table.rows.extend(series.records.iter().map(|record| layout.row(&record.features)));
            table.speeds.extend(series.speeds());
            table.series.resize(table.rows.len(), at);
        }
        table
    }

    /// These rows, which are in order.
    fn part(&self, rows: &BTreeSet<usize>) -> Table {
        Table {
            rows: rows.iter().map(|&row| self.rows[row].clone()).collect(),
            speeds: rows.iter().map(|&row| self.speeds[row]).collect(),
            series: rows.iter().map(|&row| self.series[row]).collect(),
        }
    }

    fn score(&self, predictions: &[f32]) -> Scores {
        let mut pairs = self.speeds.iter().copied().zip(predictions.iter().copied());
        score(self.series.chunk_by(|a, b| a == b).map(|same| pairs.by_ref().take(same.len()).collect()))
    }
}

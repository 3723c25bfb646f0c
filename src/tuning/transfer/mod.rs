//! Turns experience from other devices and workloads into advice for a search.

mod prior;
mod profile;
mod run;

pub use prior::Prior;
pub use profile::Profiler;

use std::rc::Rc;

use indexmap::IndexSet;

use crate::hardware::Hardware;
use crate::learn::FineTuning;
use crate::learn::data::{self, Series};
use crate::learn::model::{Layout, Predictor, Training};
use crate::record::{Record, WorkloadId};
use crate::search::{Advice, Adviser};
use crate::space::{Description, Point};
use crate::statistics::sort_by_float;
use crate::subject::Problem;
use run::PastRun;

/// How many of the most similar runs have their winners tried at once, and how many are used at all.
const SUGGESTING: usize = 4;
const CONSULTED: usize = 8;
/// How many of each run's fastest points the search is given to consider.
const PROSPECTS: usize = 32;
/// The least and the most records from which a model is trained before a search.
const EXAMPLES: (usize, usize) = (48, 8000);

pub struct Transfer<'a> {
    given: &'a [PastRun],
    logged: Vec<PastRun>,
    models: Vec<Rc<Predictor>>,
}

/// The prior's trained models, set up to predict the speed of one problem's points.
#[derive(Clone)]
pub struct PriorModel {
    profiler: Profiler,
    models: Rc<[(Rc<Predictor>, Layout)]>,
}

impl<'a> Transfer<'a> {
    /// `elsewhere` has the log's records of other workloads and devices. `wanted` names this problem's features.
    pub fn new(prior: &'a Prior, elsewhere: &[&Record], wanted: &Series) -> Transfer<'a> {
        let logged = PastRun::all_of(elsewhere.iter().copied());
        // Only generated kernels train a model. A run of a template or a recording advises directly, in `advice`.
        let generated = prior.runs.iter().chain(&logged).filter(|run| run.is_of_generated_kernels());
        let mut data = Vec::from_iter(generated.map(PastRun::series).chain(prior.series.iter().cloned()));
        let knows = |features: &[String]| features.iter().any(|name| wanted.features.contains(name));
        // Data from another kind of device is used only if there is none from this kind. Older data has fewer features.
        let is_alike = |series: &Series| {
            knows(&series.features) && series.features.iter().all(|name| wanted.features.contains(name))
        };
        let has_alike = data.iter().any(is_alike);
        data.retain(|series| if has_alike { is_alike(series) } else { knows(&series.features) });
        let trained = match data::records(&data) {
            count if count < EXAMPLES.0 => None,
            count if count <= EXAMPLES.1 => Some(data),
            count => Some(data::prune(&data, EXAMPLES.1 as f64 / count as f64)),
        };
        let trained = trained.and_then(|data| Training::USUAL.grow(&data, &mut |_| true).ok());
        let models = prior.models.iter().chain(&trained).filter(|model| knows(&model.features));
        let models = models.map(|model| Rc::new(model.predictor())).collect();
        Transfer { given: &prior.runs, logged, models }
    }

    /// The advice of the most similar runs, without that of trained models.
    pub fn advice(&self, problem: &dyn Problem, workload: &WorkloadId, hardware: &Hardware) -> Advice {
        let runs = self.given.iter().chain(&self.logged);
        let mut similar =
            Vec::from_iter(runs.filter_map(|run| Some((run.distance(problem, workload, hardware)?, run))));
        sort_by_float(&mut similar, |own| own.0);
        let similar = Vec::from_iter(similar.into_iter().take(CONSULTED).map(|(_, run)| run));
        let winners = Vec::from_iter(similar.iter().map(|run| run.winners(problem, PROSPECTS)));
        let firsts = IndexSet::<_>::from_iter(winners.iter().filter_map(|points| points.first().cloned()));
        let direct = similar.iter().filter(|run| !run.is_of_generated_kernels());
        let advisers = Vec::from_iter(direct.filter_map(|run| run.adviser(problem)));
        Advice {
            suggestions: firsts.into_iter().take(SUGGESTING).collect(),
            prospects: winners.concat(),
            recalls_speeds: !advisers.is_empty(),
            advisers,
            estimator: None,
        }
    }

    /// `None` where there is no model.
    pub fn prior_model(&self, profiler: Profiler) -> Option<PriorModel> {
        let models: Rc<[_]> =
            self.models.iter().map(|model| (model.clone(), model.layout(&profiler.series))).collect();
        (!models.is_empty()).then_some(PriorModel { profiler, models })
    }
}

impl PriorModel {
    /// A point's features, and the mean of the speeds that are predicted for it.
    pub fn predict(&self, point: &Point, description: &Description) -> (Vec<f32>, f32) {
        let features = self.profiler.features(point, description);
        let speeds = self.models.iter().map(|(model, layout)| model.predict(&[layout.row(&features)])[0]);
        let speed = speeds.sum::<f32>() / self.models.len() as f32;
        (features, speed)
    }

    pub fn adviser(self, tuning: FineTuning) -> Adviser {
        Box::new(move |point, description| {
            let (features, speed) = self.predict(point, description);
            1.0 - tuning.predict(&features, speed)
        })
    }
}

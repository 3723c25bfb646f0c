//! A tuning replayed on a data set: each round picks each task's most promising records, and learns their times.

use rand::SeedableRng;

use super::FineTuning;
use super::data::Series;
use super::model::Model;
use crate::space::{Rng, shuffle};

pub const ROUNDS: usize = 16;

/// After a round.
#[derive(Clone, Copy)]
pub struct Progress {
    pub trials: usize,
    /// The sum of each task's best so far. A task that has only failed counts its slowest record.
    pub seconds: f64,
}

/// The series are of one device, with the same features. With no model, the first round is random.
pub fn replay(data: &[Series], model: Option<&Model>, learns: bool, seed: u64) -> Vec<Progress> {
    let (rng, predictor) = (&mut Rng::seed_from_u64(seed), model.map(Model::predictor));
    let candidates = |series: &Series| {
        let speeds =
            predictor.as_ref().map_or(vec![0.0; series.records.len()], |predictor| predictor.of(series));
        let records = series.records.iter().zip(speeds);
        let mut all = Vec::from_iter(records.map(|(record, speed)| {
            (record.features.clone(), speed, record.seconds.unwrap_or(f64::INFINITY))
        }));
        shuffle(rng, &mut all);
        all
    };
    let mut untried: Vec<_> = data.iter().map(candidates).collect();
    let mut tried = vec![Vec::new(); data.len()];
    let round = |_| {
        let tuning = FineTuning::fit(if learns { &tried } else { &[] });
        let mut seconds = 0.0;
        for ((series, untried), tried) in data.iter().zip(&mut untried).zip(&mut tried) {
            let mut ranked =
                Vec::from_iter(untried.drain(..).map(|own| (tuning.predict(&own.0, own.1), own)));
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            untried.extend(ranked.into_iter().map(|(_, own)| own));
            // No more than half of a series is ever tried, or any order would find its best.
            let picks = (series.records.len() / (2 * ROUNDS)).clamp(1, 4);
            tried.extend(untried.drain(untried.len().saturating_sub(picks)..));
            let slowest = series.records.iter().filter_map(|record| record.seconds).fold(0.0, f64::max);
            seconds += tried.iter().map(|own| own.2).fold(slowest, f64::min);
        }
        Progress { trials: tried.iter().map(Vec::len).sum(), seconds }
    };
    (0..ROUNDS).map(round).collect()
}

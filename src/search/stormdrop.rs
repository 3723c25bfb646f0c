//! The default strategy: storm and raindrop take turns, and one forecast chooses for both. Nothing
//! depends on the budget, so a short run is the start of a long one.

use std::collections::BTreeSet;
use std::ops::Range;

use super::descents::Descents;
use super::evolution::{self, Candidate, ELITE, Population};
use super::forecast::Forecaster;
use super::title::Title;
use super::{Advice, BARREN_ROUNDS, Lab, Measured, Plan, opening, ranking};
use crate::record::Phase;
use crate::space::{Description, Point, Rng, Space};

/// The trials before the first forecast, unless there are advisers, and before the first raindrop.
const OPENING: usize = 13;
const FIRST_STORM: usize = 20;
/// Speeds that are recalled from elsewhere hold the search in one region, so the opening is only put off until these.
const LATE_OPENING: Range<usize> = 25..37;
/// A round has this many trials, and twice as many once each tells less.
const ROUND: usize = 4;
const DOUBLED_FROM: usize = 100;

pub async fn run<L: Lab>(space: &dyn Space, lab: &mut L, rng: &mut Rng, plan: &Plan) -> Result<(), L::Halt> {
    let tried = lab.trials().iter().map(|trial| trial.point.clone()).collect();
    let mut weather = Weather { tried, ..Weather::default() };
    let advice = &plan.advice;
    let mut suggestions =
        if advice.suggestions.is_empty() { space.landmarks() } else { advice.suggestions.clone() };
    suggestions.extend(space.rewrites());
    let mut seen = weather.tried.clone();
    suggestions.retain(|point| seen.insert(point.clone()));
    let (mut title, mut barren_rounds) = (Title::default(), 0);
    while lab.trials().len() < plan.trials && barren_rounds < BARREN_ROUNDS {
        title.fill(lab, rng).await?;
        let known = lab.trials().len();
        let count = (if known < DOUBLED_FROM { ROUND } else { 2 * ROUND }).max(plan.workers);
        let (phase, mut batch) = match std::mem::take(&mut suggestions) {
            suggestions if !suggestions.is_empty() => (Phase::Storm, suggestions),
            _ => weather.propose(space, lab.trials(), advice, count, rng),
        };
        batch.truncate(plan.trials - known);
        lab.measure(phase, &batch).await?;
        weather.tried.extend(batch);
        title.defend(lab, rng, known).await?;
        barren_rounds = if lab.trials().len() == known { barren_rounds + 1 } else { 0 };
    }
    Ok(())
}

#[derive(Default)]
struct Weather {
    tried: BTreeSet<Point>,
    forecaster: Forecaster,
    survivors: Vec<Candidate>,
    descents: Descents,
    has_just_rained: bool,
}

impl Weather {
    fn propose(
        &mut self,
        space: &dyn Space,
        trials: &[Measured],
        advice: &Advice,
        count: usize,
        rng: &mut Rng,
    ) -> (Phase, Vec<Point>) {
        let is_opening = if advice.advisers.is_empty() {
            trials.len() < OPENING
        } else {
            advice.recalls_speeds && LATE_OPENING.contains(&trials.len())
        };
        let forecast = (!is_opening).then(|| self.forecaster.forecast(space, trials)).flatten();
        let cost = |point: &Point, description: &Description| {
            forecast.as_ref().map_or(description.guess, |forecast| forecast.cost(point, description))
        };
        let population = || Population::new(space, &cost, &self.tried);

        self.has_just_rained = !self.has_just_rained && trials.len() >= FIRST_STORM;
        if let Some(forecast) = forecast.as_ref().filter(|_| self.has_just_rained) {
            let steps = self.descents.next_steps(space, trials, &self.tried, count, rng);
            let batch = forecast.take(&mut population().of(steps), count);
            if !batch.is_empty() {
                return (Phase::Raindrop, batch);
            }
        }

        let elite: Vec<_> =
            ranking(trials).into_iter().take(ELITE).map(|trial| &trials[trial].point).collect();
        let mut survivors = std::mem::take(&mut self.survivors);
        survivors.retain(|survivor| !self.tried.contains(&survivor.point));
        let mut population = population().evolve(survivors, &advice.prospects, &elite, rng);
        let batch = match &forecast {
            Some(forecast) => forecast.take(&mut population, count),
            None => opening::take(space, trials, &mut population, count, rng),
        };
        self.survivors = evolution::survivors(population);
        (Phase::Storm, batch)
    }
}

//! AutoTVM's four tuners, which the paper compares with.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;

use super::advice::{Advice, Advised};
use super::training_set::TrainingSet;
use super::{MAX_EMPTY_ROUNDS, Measured, Objective, ranking};
use crate::space::{Point, Rng, Space, below};
use crate::statistics::sort_by_float;
use crate::trial::Phase;

const ROUND: usize = 8;
/// The draws in a row that may be invalid or tried before chance is given up.
const DRAWS: usize = 2000;
/// The same for a walk through the space in order.
const PATIENCE: usize = 200_000;

/// Proposes a point at a time. One that is invalid or tried is passed over.
pub trait Baseline {
    fn begin_round(&mut self, _: &dyn Space, _: &[Measured], _: &BTreeSet<Point>, _: &mut Rng) {}

    fn propose(&mut self, space: &dyn Space, rng: &mut Rng) -> Option<Point>;
}

/// When the baseline finds nothing new, the next point in order stands in.
pub async fn run<L: Objective>(
    space: &dyn Space,
    objective: &mut L,
    rng: &mut Rng,
    until: usize,
    baseline: &mut dyn Baseline,
) -> Result<(), L::Halt> {
    let mut tried: BTreeSet<_> = objective.trials().iter().map(|trial| trial.point.clone()).collect();
    let (mut in_order, mut empty_rounds) = (space.points(), 0);
    while objective.trials().len() < until && empty_rounds < MAX_EMPTY_ROUNDS {
        let (known, mut batch) = (objective.trials().len(), Vec::new());
        baseline.begin_round(space, objective.trials(), &tried, rng);
        while batch.len() < ROUND.min(until - known) {
            let proposals = std::iter::from_fn(|| baseline.propose(space, rng)).take(DRAWS);
            let points = proposals.chain(in_order.by_ref().take(PATIENCE + tried.len()));
            let is_new = |point: &Point| !tried.contains(point) && space.describe(point).is_some();
            let Some(point) = points.map(|point| space.canonical(point)).find(is_new) else { break };
            tried.insert(point.clone());
            batch.push(point);
        }
        if batch.is_empty() {
            break;
        }
        objective.measure(Phase::Baseline, &batch).await?;
        empty_rounds = if objective.trials().len() == known { empty_rounds + 1 } else { 0 };
    }
    Ok(())
}

pub struct InOrder;

impl Baseline for InOrder {
    fn propose(&mut self, _: &dyn Space, _: &mut Rng) -> Option<Point> {
        None
    }
}

pub struct Random;

impl Baseline for Random {
    fn propose(&mut self, space: &dyn Space, rng: &mut Rng) -> Option<Point> {
        Some(space.sample(rng))
    }
}

/// A random first generation. Then the last one and the three fastest trials breed, with chances in
/// proportion to their speeds, by one-point crossover and a mutation of one gene in ten.
pub struct Genetic {
    population: usize,
    parents: Vec<(Point, f64)>,
}

impl Genetic {
    /// AutoTVM's population of 100 would leave a small budget no second generation.
    pub fn new(trials: usize) -> Genetic {
        Genetic { population: (trials / 10).clamp(16, 100), parents: Vec::new() }
    }
}

impl Baseline for Genetic {
    fn begin_round(&mut self, _: &dyn Space, trials: &[Measured], _: &BTreeSet<Point>, _: &mut Rng) {
        let born = trials.len() / self.population * self.population;
        let elite = ranking(&trials[..born]).into_iter().take(3);
        let parents = (born.saturating_sub(self.population)..born).chain(elite).map(|trial| &trials[trial]);
        self.parents = parents.map(|parent| (parent.point.clone(), 1.0 / parent.seconds)).collect();
    }

    fn propose(&mut self, space: &dyn Space, rng: &mut Rng) -> Option<Point> {
        let Ok(roulette) = WeightedIndex::new(self.parents.iter().map(|(_, speed)| speed)) else {
            return Some(space.sample(rng));
        };
        let [mother, father] = [(); 2].map(|()| &self.parents[rng.sample(&roulette)].0);
        let span = space.span(mother);
        let cut = span.start + below(rng, span.len() + 1);
        let father = if space.span(father) == span { father } else { mother };
        let mut child = [&mother.0[..cut], &father.0[cut..]].concat();
        for (gene, decision) in child[span.clone()].iter_mut().zip(&space.decisions()[span]) {
            if rng.random_ratio(1, 10) {
                *gene = below(rng, decision.values.len()) as u16;
            }
        }
        Some(Point(child))
    }
}

/// Chains of simulated annealing on the cost model, whose best finds are measured. One pick in twenty
/// is random, and so is the first round.
#[derive(Default)]
pub struct Annealing {
    training_set: TrainingSet,
    chains: Vec<Point>,
    /// The cheapest comes last.
    finds: Vec<(f32, Point)>,
}

impl Annealing {
    const CHAINS: usize = 16;
    const STEPS: usize = 48;
    /// At the first step, in the model's unit, the logarithm of time.
    const TEMPERATURE: f32 = 0.3;
}

impl Baseline for Annealing {
    fn begin_round(
        &mut self,
        space: &dyn Space,
        trials: &[Measured],
        tried: &BTreeSet<Point>,
        rng: &mut Rng,
    ) {
        self.finds.clear();
        if trials.len() < ROUND {
            return;
        }
        let model = self.training_set.cost_model(&Advised { space, advice: &Advice::default() }, trials);
        let cost = |point: &Point| space.describe(point).map_or(f32::INFINITY, |known| model.predict(&known));
        self.chains.resize_with(Annealing::CHAINS, || space.sample(rng));
        for point in &mut self.chains {
            let mut current = cost(point);
            for left in (1..=Annealing::STEPS).rev() {
                let temperature = Annealing::TEMPERATURE * left as f32 / Annealing::STEPS as f32;
                let step = space.mutate(point, rng);
                let proposed = cost(&step);
                if proposed.is_finite() && !tried.contains(&step) {
                    self.finds.push((proposed, step.clone()));
                }
                if rng.random::<f32>() < libm::expf((current - proposed) / temperature) {
                    (*point, current) = (step, proposed);
                }
            }
        }
        sort_by_float(&mut self.finds, |find| -find.0);
    }

    fn propose(&mut self, space: &dyn Space, rng: &mut Rng) -> Option<Point> {
        let found = if rng.random_ratio(1, 20) { None } else { self.finds.pop() };
        Some(found.map_or_else(|| space.sample(rng), |(_, point)| point))
    }
}

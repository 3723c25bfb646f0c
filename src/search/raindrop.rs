//! The raindrop: Droplet Search, which steps to a neighbour once it is proved faster.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use rand::seq::SliceRandom;

use super::advice::Advised;
use super::comparison::{CHALLENGERS, SCREENING_ROUNDS, race};
use super::incumbent::Incumbent;
use super::{Measured, Objective, Proposal, TrialId, WITHIN_NOISE, ranking};
use crate::space::{Point, Rng};
use crate::statistics::sort_by_float;
use crate::trial::Phase;

/// A point can have 80 neighbours, so waiting for them all would leave a budget one or two moves.
const BATCH: usize = 8;
/// Where a direction that was never tried ranks, as a ratio of times: behind only real gains.
const UNTRIED: f64 = 0.97;

/// The decisions that a step changes, and which way.
type Direction = Vec<(usize, Ordering)>;

/// Descends from the fastest trial, within its sketch, until the objective has `until` trials.
pub async fn run<L: Objective>(
    space: &Advised<'_>,
    objective: &mut L,
    rng: &mut Rng,
    until: usize,
) -> Result<(), L::Halt> {
    let mut state = State::new(objective.trials());
    let mut incumbent = Incumbent::default();
    while objective.trials().len() < until {
        incumbent.choose_first(objective, rng).await?;
        let known = objective.trials().len();
        let Some((centre, mut batch)) = state.next_steps(space, objective.trials(), incumbent.trial(), rng)
        else {
            objective.show(Proposal::Surrounded);
            break;
        };
        batch.truncate(BATCH.min(until - known));
        objective.show(Proposal::Neighbours { centre, next: &batch });
        objective.measure(Phase::Raindrop, &batch).await?;
        state.seen.extend(batch);
        state.learn(&objective.trials()[centre], &objective.trials()[known..]);

        let Some(best) = incumbent.trial() else { continue };
        if let Some(challenger) = screen(objective, rng, best, known).await? {
            incumbent.challenge(objective, rng, challenger).await?;
        }
    }
    Ok(())
}

/// The trial, from `first` on, that wins a short race with the incumbent.
async fn screen<L: Objective>(
    objective: &mut L,
    rng: &mut Rng,
    incumbent: TrialId,
    first: TrialId,
) -> Result<Option<TrialId>, L::Halt> {
    let trials = objective.trials();
    let challengers = ranking(&trials[first..]).into_iter().map(|offset| first + offset);
    let close = challengers.filter(|&trial| trials[trial].seconds < trials[incumbent].seconds * WITHIN_NOISE);
    let candidates: Vec<_> = [incumbent].into_iter().chain(close.take(CHALLENGERS)).collect();
    Ok(race(objective, rng, &candidates, SCREENING_ROUNDS).await?.filter(|&winner| winner != incumbent))
}

/// Where the raindrop has been, and how each direction went.
struct State {
    /// Tried, or found invalid.
    seen: BTreeSet<Point>,
    /// Trials with no neighbour left to try.
    exhausted: BTreeSet<TrialId>,
    /// The time after the latest step in each direction, over the time before it.
    time_ratios: BTreeMap<Direction, f64>,
}

impl State {
    fn new(trials: &[Measured]) -> State {
        let seen = trials.iter().map(|trial| trial.point.clone()).collect();
        State { seen, exhausted: BTreeSet::new(), time_ratios: BTreeMap::new() }
    }

    /// A trial and its untried neighbours: the incumbent while it has any, and then the fastest
    /// trial of its sketch that has, which takes the search further out.
    fn next_steps(
        &mut self,
        space: &Advised,
        trials: &[Measured],
        incumbent: Option<TrialId>,
        rng: &mut Rng,
    ) -> Option<(TrialId, Vec<Point>)> {
        let sketch = |trial: TrialId| space.sketch(&trials[trial].point);
        let best_sketch = incumbent.map(sketch);
        for centre in incumbent.into_iter().chain(ranking(trials)) {
            if self.exhausted.contains(&centre)
                || best_sketch.as_ref().is_some_and(|best_sketch| *best_sketch != sketch(centre))
            {
                continue;
            }
            let steps = self.untried_neighbours(space, &trials[centre].point, rng);
            if !steps.is_empty() {
                return Some((centre, steps));
            }
            self.exhausted.insert(centre);
        }
        None
    }

    /// Directions that gained come first, then new ones by their estimate, then those that lost. So
    /// every decision gets its turn, however often the incumbent moves.
    fn untried_neighbours(&mut self, space: &Advised, centre: &Point, rng: &mut Rng) -> Vec<Point> {
        let mut steps = Vec::new();
        for point in BTreeSet::from_iter(space.neighbours(centre)) {
            if self.seen.contains(&point) {
                continue;
            }
            match space.describe(&point) {
                Some(description) => {
                    let ratio = self.time_ratios.get(&direction(centre, &point)).copied().unwrap_or(UNTRIED);
                    steps.push((ratio, description.estimate, point));
                }
                None => drop(self.seen.insert(point)),
            }
        }
        steps.shuffle(rng);
        sort_by_float(&mut steps, |step| step.1);
        sort_by_float(&mut steps, |step| step.0);
        steps.into_iter().map(|(.., point)| point).collect()
    }

    fn learn(&mut self, centre: &Measured, steps: &[Measured]) {
        if centre.seconds.is_finite() {
            let ratio =
                |step: &Measured| (direction(&centre.point, &step.point), step.seconds / centre.seconds);
            self.time_ratios.extend(steps.iter().map(ratio));
        }
    }
}

fn direction(from: &Point, to: &Point) -> Direction {
    let changes = to.0.iter().zip(&from.0).map(|(to, from)| to.cmp(from));
    changes.enumerate().filter(|(_, way)| way.is_ne()).collect()
}

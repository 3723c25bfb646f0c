//! The raindrop: Droplet Search, which steps to a neighbour once it is proved faster.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use rand::seq::SliceRandom;

use super::contest::{CHALLENGERS, SCREENING_ROUNDS, WITHIN_NOISE, race};
use super::title::Title;
use super::{Lab, Measured, Sight, TrialId, ranking};
use crate::record::Phase;
use crate::space::{Point, Rng, Space};

/// A point can have 80 neighbours, so waiting for them all would leave a budget one or two moves.
const BATCH: usize = 8;
/// Where a direction that was never tried ranks, as a ratio of times: behind only real gains.
const UNTRIED: f64 = 0.97;

/// The axes that a step changes, and which way.
type Direction = Vec<(usize, Ordering)>;

/// Descends from the fastest trial, within its sketch, until the lab has `until` trials.
pub async fn run<L: Lab>(space: &dyn Space, lab: &mut L, rng: &mut Rng, until: usize) -> Result<(), L::Halt> {
    let mut terrain = Terrain::new(lab.trials());
    let mut title = Title::default();
    while lab.trials().len() < until {
        title.fill(lab, rng).await?;
        let known = lab.trials().len();
        let Some((centre, mut batch)) = terrain.next_steps(space, lab.trials(), title.holder(), rng) else {
            lab.show(Sight::Surrounded);
            break;
        };
        batch.truncate(BATCH.min(until - known));
        lab.show(Sight::Neighbours { centre, next: &batch });
        lab.measure(Phase::Raindrop, &batch).await?;
        terrain.seen.extend(batch);
        terrain.learn(&lab.trials()[centre], &lab.trials()[known..]);

        let Some(incumbent) = title.holder() else { continue };
        if let Some(challenger) = screen(lab, rng, incumbent, known).await? {
            title.contest(lab, rng, challenger).await?;
        }
    }
    Ok(())
}

/// The trial, from `first` on, that wins a short race with the incumbent.
async fn screen<L: Lab>(
    lab: &mut L,
    rng: &mut Rng,
    incumbent: TrialId,
    first: TrialId,
) -> Result<Option<TrialId>, L::Halt> {
    let trials = lab.trials();
    let challengers = ranking(&trials[first..]).into_iter().map(|offset| first + offset);
    let close = challengers.filter(|&trial| trials[trial].seconds < trials[incumbent].seconds * WITHIN_NOISE);
    let entrants: Vec<_> = [incumbent].into_iter().chain(close.take(CHALLENGERS)).collect();
    Ok(race(lab, rng, &entrants, SCREENING_ROUNDS).await?.filter(|&winner| winner != incumbent))
}

/// Where the raindrop has been, and how each direction went.
struct Terrain {
    /// Tried, or found invalid.
    seen: BTreeSet<Point>,
    /// Trials with no neighbour left to try.
    surrounded: BTreeSet<TrialId>,
    /// The time after the latest step in each direction, over the time before it.
    slopes: BTreeMap<Direction, f64>,
}

impl Terrain {
    fn new(trials: &[Measured]) -> Terrain {
        let seen = trials.iter().map(|trial| trial.point.clone()).collect();
        Terrain { seen, surrounded: BTreeSet::new(), slopes: BTreeMap::new() }
    }

    /// A trial and its untried neighbours: the incumbent while it has any, and then the fastest
    /// trial of its sketch that has, which takes the search further out.
    fn next_steps(
        &mut self,
        space: &dyn Space,
        trials: &[Measured],
        incumbent: Option<TrialId>,
        rng: &mut Rng,
    ) -> Option<(TrialId, Vec<Point>)> {
        let sketch = |trial: TrialId| space.sketch(&trials[trial].point);
        let home = incumbent.map(sketch);
        for centre in incumbent.into_iter().chain(ranking(trials)) {
            if self.surrounded.contains(&centre) || home.as_ref().is_some_and(|home| *home != sketch(centre))
            {
                continue;
            }
            let steps = self.untried_neighbours(space, &trials[centre].point, rng);
            if !steps.is_empty() {
                return Some((centre, steps));
            }
            self.surrounded.insert(centre);
        }
        None
    }

    /// Directions that gained come first, then new ones by their guess, then those that lost. So
    /// every axis gets its turn, however often the incumbent moves.
    fn untried_neighbours(&mut self, space: &dyn Space, centre: &Point, rng: &mut Rng) -> Vec<Point> {
        let mut steps = Vec::new();
        for point in BTreeSet::from_iter(space.neighbours(centre)) {
            if self.seen.contains(&point) {
                continue;
            }
            match space.describe(&point) {
                Some(description) => {
                    let slope = self.slopes.get(&direction(centre, &point)).copied().unwrap_or(UNTRIED);
                    steps.push((slope, description.guess, point));
                }
                None => drop(self.seen.insert(point)),
            }
        }
        steps.shuffle(rng);
        steps.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        steps.into_iter().map(|(.., point)| point).collect()
    }

    fn learn(&mut self, centre: &Measured, steps: &[Measured]) {
        if centre.seconds.is_finite() {
            let slope =
                |step: &Measured| (direction(&centre.point, &step.point), step.seconds / centre.seconds);
            self.slopes.extend(steps.iter().map(slope));
        }
    }
}

fn direction(from: &Point, to: &Point) -> Direction {
    to.0.iter()
        .zip(&from.0)
        .map(|(to, from)| to.cmp(from))
        .enumerate()
        .filter(|(_, way)| way.is_ne())
        .collect()
}

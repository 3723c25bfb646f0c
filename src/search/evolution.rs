//! Breeding points that the cost model expects to be fast.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;

use super::advice::Advised;
use crate::space::{Description, Point, Rng, below};
use crate::statistics::sort_by_float;

/// The fastest trials, which breed too.
pub const ELITE: usize = 12;
// Describing a point is the cost of a round, which describes at most 96 + 4 × 80 of them.
const FRESH_SAMPLES: usize = 96;
const GENERATIONS: usize = 4;
const CHILDREN: usize = 80;
const PARENTS: usize = 32;
/// The samples that found a population, or that look for the last untried points of a space.
const INITIAL_SAMPLES: usize = 1000;

pub struct Candidate {
    pub point: Point,
    pub sketch: String,
    pub description: Description,
    /// The model's prediction.
    pub cost: f32,
}

type Cost<'a> = dyn Fn(&Point, &Description) -> f32 + 'a;

/// One round's untried, valid points.
pub struct Population<'a> {
    space: &'a Advised<'a>,
    cost: &'a Cost<'a>,
    tried: &'a BTreeSet<Point>,
    considered: BTreeSet<Point>,
    members: Vec<Candidate>,
}

impl<'a> Population<'a> {
    pub fn new(space: &'a Advised<'a>, cost: &'a Cost<'a>, tried: &'a BTreeSet<Point>) -> Self {
        Population { space, cost, tried, considered: BTreeSet::new(), members: Vec::new() }
    }

    /// Breeds from the last round's survivors, some prospects, the elite of the measured points and random ones.
    /// The result is cheapest first, and empty only when the space seems exhausted.
    pub fn evolve(
        mut self,
        survivors: Vec<Candidate>,
        prospects: &[Point],
        elite: &[&Point],
        rng: &mut Rng,
    ) -> Vec<Candidate> {
        let samples = if survivors.is_empty() { INITIAL_SAMPLES } else { FRESH_SAMPLES };
        for survivor in survivors {
            self.considered.insert(survivor.point.clone());
            self.members
                .push(Candidate { cost: (self.cost)(&survivor.point, &survivor.description), ..survivor });
        }
        prospects.iter().for_each(|prospect| self.admit(prospect.clone()));
        for _ in 0..samples {
            self.admit(self.space.sample(rng));
        }
        for _ in 0..GENERATIONS {
            self.sort();
            let bred: Vec<_> = fittest(&self.members).map(|at| &self.members[at].point).collect();
            let mut children = Vec::new();
            for _ in 0..CHILDREN {
                let parents = if bred.is_empty() || rng.random_ratio(2, 5) { elite } else { &bred };
                children.extend(favouring_first(parents, rng).map(|parent| self.space.mutate(parent, rng)));
            }
            children.into_iter().for_each(|child| self.admit(child));
        }
        // Chance is slow to find the last points of a small space.
        for point in self.tried {
            if !self.members.is_empty() {
                break;
            }
            self.space.neighbours(point).into_iter().for_each(|neighbour| self.admit(neighbour));
        }
        self.sort();
        self.members
    }

    /// The candidates among just these points, with no breeding.
    pub fn of(mut self, points: impl IntoIterator<Item = Point>) -> Vec<Candidate> {
        points.into_iter().for_each(|point| self.admit(point));
        self.members
    }

    fn admit(&mut self, point: Point) {
        if !self.tried.contains(&point)
            && self.considered.insert(point.clone())
            && let Some(description) = self.space.describe(&point)
        {
            let (sketch, cost) = (self.space.sketch(&point), (self.cost)(&point, &description));
            self.members.push(Candidate { point, sketch, description, cost });
        }
    }

    fn sort(&mut self) {
        sort_by_float(&mut self.members, |member| member.cost);
    }
}

/// Those of a sorted population that are worth carrying into the next round.
pub fn survivors(population: Vec<Candidate>) -> Vec<Candidate> {
    let fittest: BTreeSet<_> = fittest(&population).collect();
    (0..).zip(population).filter_map(|(at, member)| fittest.contains(&at).then_some(member)).collect()
}

/// The positions of the first members, with no sketch allowed to crowd out the others.
pub fn fittest(sorted: &[Candidate]) -> impl Iterator<Item = usize> {
    let mut counts = BTreeMap::new();
    let has_room = move |&at: &usize| {
        let count = counts.entry(&sorted[at].sketch).or_insert(0);
        *count += 1;
        *count <= PARENTS / 4
    };
    (0..sorted.len()).filter(has_room).take(PARENTS)
}

/// The winner of a tournament of two.
fn favouring_first<'a>(ranked: &[&'a Point], rng: &mut Rng) -> Option<&'a Point> {
    let mut draw = || below(rng, ranked.len().max(1));
    ranked.get(draw().min(draw())).copied()
}

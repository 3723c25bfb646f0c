//! Random points, mutations and neighbours.

use rand::RngExt;

use super::Decisions;
use super::decisions::{Kind, Knob};
use crate::hardware::Target;
use crate::space::{Point, Rng, Value, below};

/// The tile levels of one kernel are no further apart than this among the axes.
const FELLOWS: usize = 12;

impl Decisions {
    pub fn sample(&self, rng: &mut Rng) -> Point {
        self.canonical(&self.draw(rng))
    }

    pub fn mutate(&self, point: &Point, rng: &mut Rng) -> Point {
        let effective = self.effective(point);
        let live: Vec<_> = (0..self.axes.len()).filter(|&axis| effective[axis].is_some()).collect();
        if live.is_empty() {
            return point.clone();
        }
        // A change may wake axes that had no effect, and those take drawn values.
        let drawn = self.draw(rng);
        let mut child =
            Point(effective.iter().zip(&drawn.0).map(|(kept, drawn)| kept.unwrap_or(*drawn)).collect());
        for _ in 0..rng.random_range(1..=2u32) {
            let axis = live[below(rng, live.len())];
            let up = rng.random_bool(0.5);
            let other = live[below(rng, live.len())];
            let levels: Vec<_> = live.iter().filter(|&&other| self.are_levels(axis, other)).collect();
            let changed = match rng.random_range(0..4u32) {
                0 if !levels.is_empty() => self.move_factor(&child, axis, *levels[below(rng, levels.len())]),
                // A tile of the same size and another shape, or the same work shared differently.
                1 if other != axis => self.move_factor(&child, axis, other),
                2 => self.step(&child, axis, up),
                _ => None,
            };
            child = changed.unwrap_or_else(|| {
                let count = self.axes[axis].values.len();
                child.with(axis, (usize::from(child.0[axis]) + 1 + below(rng, count - 1)) % count)
            });
        }
        self.canonical(&child)
    }

    pub fn neighbours(&self, point: &Point) -> Vec<Point> {
        let effective = self.effective(point);
        let live: Vec<_> = (0..self.axes.len()).filter(|&axis| effective[axis].is_some()).collect();
        let mut found = Vec::new();
        for &axis in &live {
            if let Value::Number(_) = self.axes[axis].values[0] {
                for up in [true, false] {
                    let steps =
                        std::iter::successors(self.step(point, axis, up), |last| self.step(last, axis, up));
                    found.extend(steps.map(|step| self.canonical(&step)).find(|step| step != point));
                }
            } else {
                found.extend(
                    (0..self.axes[axis].values.len()).map(|at| self.canonical(&point.with(axis, at))),
                );
            }
        }
        for &from in &live {
            let levels = live.iter().filter(|&&to| self.are_levels(from, to));
            found.extend(
                levels
                    .filter_map(|&to| self.move_factor(point, from, to))
                    .map(|moved| self.canonical(&moved)),
            );
        }
        let sketch = self.sketch(point);
        let mut seen = std::collections::BTreeSet::from([point.clone()]);
        found.retain(|neighbour| self.sketch(neighbour) == sketch && seen.insert(neighbour.clone()));
        found
    }

    /// Every other value of an axis, and a factor moved from it to each of its fellows. The points
    /// are not canonical, so axes that wake keep the values they had.
    pub fn line(&self, point: &Point, axis: usize) -> Vec<Point> {
        let effective = self.effective(point);
        if effective[axis].is_none() {
            return Vec::new();
        }
        let values = (0..self.axes[axis].values.len()).map(|at| point.with(axis, at));
        let is_level = |axis: usize| effective[axis].is_some() && matches!(self.kinds[axis], Kind::Level(_));
        let fellows = (axis.saturating_sub(FELLOWS)..self.axes.len().min(axis + FELLOWS))
            .filter(|&to| to != axis && is_level(to));
        values.chain(fellows.filter_map(|to| self.move_factor(point, axis, to))).collect()
    }

    /// Sets a knob to the value at a position, or to its last.
    pub(super) fn choose(&self, point: &mut Point, knob: Knob, position: usize) {
        knob.into_iter()
            .for_each(|axis| point.0[axis] = position.min(self.axes[axis].values.len() - 1) as u16);
    }

    /// Sets a knob to its largest value that does not exceed `limit`, and gives that value.
    pub(super) fn set_at_most(&self, point: &mut Point, knob: Knob, limit: i64) -> i64 {
        knob.map_or(1, |axis| {
            point.0[axis] = self.count_at_most(axis, limit).max(1) as u16 - 1;
            self.number(axis, point.0[axis])
        })
    }

    pub(super) fn count_at_most(&self, axis: usize, limit: i64) -> usize {
        self.axes[axis]
            .values
            .partition_point(|value| matches!(value, Value::Number(number) if *number <= limit))
    }

    fn are_levels(&self, a: usize, b: usize) -> bool {
        a != b && matches!(self.kinds[a], Kind::Level(_)) && self.kinds[a] == self.kinds[b]
    }

    fn step(&self, point: &Point, axis: usize, up: bool) -> Option<Point> {
        let position = usize::from(point.0[axis]).checked_add_signed(if up { 1 } else { -1 })?;
        (position < self.axes[axis].values.len()).then(|| point.with(axis, position))
    }

    /// Moves the smallest factor that leaves both axes on one of their values.
    fn move_factor(&self, point: &Point, from: usize, to: usize) -> Option<Point> {
        let (source, target) = (self.number(from, point.0[from]), self.number(to, point.0[to]));
        let position = |axis: usize, number| {
            self.axes[axis].values.iter().position(|value| *value == Value::Number(number))
        };
        [2, 3, 5, 7].into_iter().filter(|factor| source % factor == 0).find_map(|factor| {
            Some(point.with(from, position(from, source / factor)?).with(to, position(to, target * factor)?))
        })
    }

    /// A value for every axis, whether it has an effect or not.
    fn draw(&self, rng: &mut Rng) -> Point {
        let mut point = Point(self.axes.iter().map(|axis| below(rng, axis.values.len()) as u16).collect());
        // Staging pays for several tensors together or not at all.
        let staging = below(rng, 3);
        for knobs in self.order.iter().map(|id| &self.stages[id.0]) {
            let mut draw_flag = |knob: Knob, chance| {
                knob.into_iter().for_each(|axis| point.0[axis] = rng.random_bool(chance).into());
            };
            draw_flag(knobs.root, if knobs.read_once { 0.1 } else { 0.4 });
            draw_flag(knobs.vector_loads, 0.7);
            if let Some(axis) = knobs.staging {
                let last = self.axes[axis].values.len() - 1;
                point.0[axis] = if rng.random_bool(0.7) { staging.min(last) as u16 } else { 0 };
            }
            match &self.target {
                Target::Cpu(cpu) => self.draw_cpu_tiles(knobs, cpu, &mut point, rng),
                _ => self.draw_gpu_tiles(knobs, &mut point, rng),
            }
        }
        point
    }

    /// Shares a total out at random, as a product of the knobs.
    pub(super) fn share(&self, point: &mut Point, mut knobs: Vec<Knob>, mut total: i64, rng: &mut Rng) {
        while !knobs.is_empty() {
            let Some(axis) = knobs.swap_remove(below(rng, knobs.len())) else { continue };
            let fitting = self.count_at_most(axis, total).max(1);
            point.0[axis] = if knobs.is_empty() { fitting - 1 } else { below(rng, fitting) } as u16;
            total /= self.number(axis, point.0[axis]);
        }
    }
}

pub(super) fn power_of_two_between(rng: &mut Rng, least: i64, most: i64) -> i64 {
    1 << rng.random_range(least.min(most).ilog2()..=most.ilog2())
}

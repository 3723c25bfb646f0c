//! Finds the best schedules of one form with no device, by coordinate descent on the estimate from a few starting
//! points.

use rustc_hash::FxHashMap;

use crate::hardware::{Result, Unsupported};
use crate::schedule::{Decisions, Form};
use crate::space::{Description, Point};
use crate::statistics::sort_by_float;

/// How many of the best starting points are refined.
const REFINED_POINTS: usize = 4;
/// A change that gains less than this is as likely to be the formula's error.
const MARGIN: f32 = 0.01;

/// The logarithm of an estimated time, and its point.
pub type Estimated = (f32, Point);

/// Describes a point, or says why it is not valid.
pub type Describe<'a> = &'a dyn Fn(&Point) -> Result<Description>;

/// The valid points, best first. There is at least one.
pub fn ranked(points: Vec<Point>, describe: Describe) -> Result<Vec<Estimated>> {
    let (mut starts, mut refusal) = (Vec::new(), Unsupported(String::new()));
    for start in points {
        match describe(&start) {
            Ok(description) => starts.push((description.estimate, start)),
            Err(cause) => refusal = cause,
        }
    }
    sort_by_float(&mut starts, |start| start.0);
    starts.dedup_by_key(|(estimate, _)| *estimate);
    if starts.is_empty() { Err(refusal) } else { Ok(starts) }
}

/// Where the most promising starting points lead, best first. `effort` is the number of stages to lower in all.
pub fn refined_points(
    form: &Form,
    ranked: Vec<Estimated>,
    describe: Describe,
    effort: usize,
) -> Vec<Estimated> {
    let effort = effort / REFINED_POINTS / form.pipeline.order.len();
    let estimate = |point: &Point| describe(point).map_or(f32::MAX, |own| own.estimate);
    let starts = ranked.into_iter().take(REFINED_POINTS);
    let mut refined = Vec::from_iter(starts.map(|start| descend(&form.decisions, start, estimate, effort)));
    refined.iter_mut().for_each(|(_, point)| *point = form.decisions.canonical(point));
    sort_by_float(&mut refined, |own| own.0);
    refined.dedup_by_key(|(estimate, _)| *estimate);
    refined
}

/// Stops when no move gains, or when `effort` points have been estimated.
fn descend(
    decisions: &Decisions,
    start: Estimated,
    estimate: impl Fn(&Point) -> f32,
    effort: usize,
) -> Estimated {
    let ((mut best, mut point), mut known) = (start, FxHashMap::default());
    loop {
        let before = best;
        for id in 0..decisions.all.len() {
            for moved in decisions.line(&point, id) {
                if known.len() >= effort {
                    return (best, point);
                }
                let time = *known.entry(decisions.canonical(&moved)).or_insert_with_key(&estimate);
                if time < best - MARGIN {
                    (best, point) = (time, moved);
                }
            }
        }
        if best == before {
            return (best, point);
        }
    }
}

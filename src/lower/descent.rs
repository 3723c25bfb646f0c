//! The best schedules of one form that can be found with no device, by descending on the guessed time.

use rustc_hash::FxHashMap;

use super::{Unfit, features, plan};
use crate::hardware::Hardware;
use crate::schedule::Form;
use crate::space::{Description, Point};

/// The starts that are refined.
const REFINED_STARTS: usize = 4;
/// A change that gains less than this is as likely to be the formula's error.
const MARGIN: f32 = 0.01;

/// A point, after its guess.
pub type Guessed = (f32, Point);

pub fn describe(form: &Form, point: &Point, hardware: &Hardware) -> Result<Description, Unfit> {
    let (_, tallies) = plan(&form.graph, form.decisions.schedule(point), hardware, &mut |_, _| {})?;
    Ok(features::describe(&tallies, hardware))
}

/// The valid ones, best first. There is at least one.
pub fn starts(form: &Form, hardware: &Hardware) -> Result<Vec<Guessed>, Unfit> {
    let (mut starts, mut refusal) = (Vec::new(), Unfit(String::new()));
    for start in form.decisions.starts() {
        match describe(form, &start, hardware) {
            Ok(description) => starts.push((description.guess, start)),
            Err(unfit) => refusal = unfit,
        }
    }
    starts.sort_by(|a, b| a.0.total_cmp(&b.0));
    starts.dedup_by_key(|(guess, _)| *guess);
    if starts.is_empty() { Err(refusal) } else { Ok(starts) }
}

/// Where the most promising starts lead, best first. `effort` is the number of stages to lower in all.
pub fn refined_starts(form: &Form, hardware: &Hardware, effort: usize) -> Result<Vec<Guessed>, Unfit> {
    let effort = effort / REFINED_STARTS / form.graph.order.len();
    let starts = starts(form, hardware)?.into_iter().take(REFINED_STARTS);
    let mut refined = Vec::from_iter(starts.map(|start| refine(form, hardware, start, effort)));
    refined.iter_mut().for_each(|(_, point)| *point = form.decisions.canonical(point));
    refined.sort_by(|a, b| a.0.total_cmp(&b.0));
    refined.dedup_by_key(|(guess, _)| *guess);
    Ok(refined)
}

fn refine(form: &Form, hardware: &Hardware, (mut guess, mut point): Guessed, effort: usize) -> Guessed {
    let guess_of =
        |point: &Point| describe(form, point, hardware).map_or(f32::MAX, |description| description.guess);
    let mut known = FxHashMap::default();
    loop {
        let before = guess;
        for axis in 0..form.decisions.axes().len() {
            for moved in form.decisions.line(&point, axis) {
                if known.len() >= effort {
                    return (guess, point);
                }
                let moved_guess = *known.entry(form.decisions.canonical(&moved)).or_insert_with_key(guess_of);
                if moved_guess < guess - MARGIN {
                    (guess, point) = (moved_guess, moved);
                }
            }
        }
        if guess == before {
            return (guess, point);
        }
    }
}

//! The `require` lines, and ways through a space that may be far too large to list.

use std::iter::from_fn;

use super::constants::Constants;
use super::directives::Directives;
use crate::space::{Point, Rng, below};
use crate::workload::error::{Result, fail};
use crate::workload::{Division, Formula};

/// The plain draws, which are uniform, before a point is searched for.
const DRAWS: usize = 32;
/// The values that one such search may try, and that a walk in order may try between two points.
const SEARCHING_STEPS: usize = 2_000;
const WALKING_STEPS: usize = 20_000_000;

pub struct Constraints {
    /// For each decision, the constraints that depend on it and on no later one.
    by_decision: Vec<Vec<Formula>>,
}

impl Constraints {
    /// If the default configuration breaks one, this changes those of its values that the source leaves open.
    pub fn new(directives: &Directives, constants: &mut Constants) -> Result<Constraints> {
        let (mut by_decision, mut broken) = (vec![Vec::new(); constants.decisions.len()], None);
        for place in directives.places("require").iter().flat_map(|line| directives.items(line)) {
            let formula = directives.formula(&place, Division::Floors)?;
            if !holds(&formula, &constants.variables(&constants.default)) {
                broken.get_or_insert(place);
            }
            by_decision[formula.last_variable().unwrap_or(0)].push(formula);
        }
        let constraints = Constraints { by_decision };
        if let Some(place) = broken {
            let open = |decision: usize| constants.are_open[decision];
            let Some(valid) =
                constraints.walk(constants, constants.default.clone(), open, WALKING_STEPS).next()
            else {
                let message = "the values in the source are the default configuration, and they break this";
                return fail(&place, message);
            };
            constants.default = valid;
        }
        Ok(constraints)
    }

    pub fn admit(&self, constants: &Constants, point: &Point) -> bool {
        let variables = constants.variables(point);
        self.by_decision.iter().flatten().all(|formula| holds(formula, &variables))
    }

    pub fn draw(&self, constants: &Constants, rng: &mut Rng) -> Option<Point> {
        let mut draw =
            || Point(constants.numbers.iter().map(|numbers| below(rng, numbers.len()) as u16).collect());
        let plain = (0..DRAWS).map(|_| draw()).find(|point| self.admit(constants, point));
        plain.or_else(|| self.walk(constants, draw(), |_| true, SEARCHING_STEPS).next())
    }

    pub fn in_order(&self, constants: &Constants) -> impl Iterator<Item = Point> {
        self.walk(constants, Point(vec![0; constants.decisions.len()]), |_| true, WALKING_STEPS)
    }

    /// The valid points, by backtracking, with each decision that `varies` going round from its position in `start`.
    fn walk(
        &self,
        constants: &Constants,
        start: Point,
        varies: impl Fn(usize) -> bool,
        patience: usize,
    ) -> impl Iterator<Item = Point> {
        // The values that have been tried for each decision down to the current one.
        let mut tried = vec![0];
        let (mut point, mut variables) = (start.clone(), vec![0.0; start.0.len()]);
        from_fn(move || {
            for _ in 0..patience {
                let decision = tried.len().checked_sub(1)?;
                let numbers = &constants.numbers[decision];
                if tried[decision] == if varies(decision) { numbers.len() } else { 1 } {
                    tried.pop();
                    continue;
                }
                let at = (usize::from(start.0[decision]) + tried[decision]) % numbers.len();
                (point.0[decision], variables[decision]) = (at as u16, numbers[at]);
                tried[decision] += 1;
                if self.by_decision[decision].iter().all(|formula| holds(formula, &variables)) {
                    if decision + 1 == variables.len() {
                        return Some(point.clone());
                    }
                    tried.push(0);
                }
            }
            None
        })
    }
}

fn holds(formula: &Formula, variables: &[f64]) -> bool {
    formula.value(variables).is_some_and(|value| value != 0.0)
}

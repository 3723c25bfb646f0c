//! The range of an index where the conditions around it hold.
//!
//! The conditions are split into cases, each a system of linear inequalities whose unknowns are
//! atoms, and Fourier-Motzkin elimination bounds the index in each. Forgetting an inequality only
//! widens a range, so whatever would grow too large is forgotten.

use std::collections::BTreeMap;

use super::{Atom, BinaryOp, Condition, Index, Range, Var, limits};

const MOST_CASES: usize = 32;
const MOST_INEQUALITIES: usize = 256;
/// Stands for the index being bounded.
const TARGET: Atom = unknown(u32::MAX);

/// A condition, and whether it holds.
pub type Guard = (Condition, bool);

#[derive(Default)]
pub struct Prover {
    steps_spent: usize,
}

/// Inequalities `linear part + constant >= 0`, with the tightest constant for each linear part.
#[derive(Clone, Default)]
struct System {
    inequalities: BTreeMap<Index, i64>,
    /// The unknown that stands for each atom. Atoms can be large trees, and unknowns compare quickly.
    unknowns: BTreeMap<Atom, Atom>,
    is_contradictory: bool,
}

impl Prover {
    /// Once its steps are spent, ranges are still sound but take no account of guards.
    pub fn is_exhausted(&self) -> bool {
        self.steps_spent >= limits::PROOF_STEPS
    }

    /// `None` if the guards never hold together.
    pub fn range(&mut self, index: &Index, guards: &[Guard]) -> Option<Range> {
        let mut cases = vec![System::default()];
        for (condition, holds) in guards {
            cases = self.assume(cases, condition, *holds);
        }
        let ranges = cases.iter_mut().filter_map(|case| self.bound(case, index));
        ranges.reduce(Range::with)
    }

    fn assume(&mut self, mut cases: Vec<System>, condition: &Condition, holds: bool) -> Vec<System> {
        if !self.spend(cases.iter().map(|case| case.inequalities.len() + case.unknowns.len() + 1).sum()) {
            return cases;
        }
        match (condition, holds) {
            (Condition::NonNegative(index), _) => {
                let fact = if holds { index.clone() } else { -index.clone() - 1 };
                cases.retain_mut(|case| {
                    self.add(case, &fact);
                    self.bound(case, &Index::default()).is_some()
                });
                cases
            }
            (Condition::Compare(..), _) => cases,
            (Condition::Not(inner), _) => self.assume(cases, inner, !holds),
            (Condition::And(a, b), true) | (Condition::Or(a, b), false) => {
                let cases = self.assume(cases, a, holds);
                self.assume(cases, b, holds)
            }
            (Condition::And(a, b), false) | (Condition::Or(a, b), true) => {
                let mut either = self.assume(cases.clone(), a, holds);
                either.extend(self.assume(cases.clone(), b, holds));
                if either.len() <= MOST_CASES { either } else { cases }
            }
        }
    }

    fn add(&mut self, system: &mut System, fact: &Index) {
        let fact = self.linearised(system, fact);
        system.add(&fact);
    }

    /// `index` in terms of the system's unknowns, which it adds to as needed.
    fn linearised(&mut self, system: &mut System, index: &Index) -> Index {
        let mut linear = Index::from(index.offset());
        for (atom, factor) in index.terms() {
            if !system.unknowns.contains_key(atom) {
                system.unknowns.insert(atom.clone(), unknown(system.unknowns.len() as u32));
                self.describe(system, atom);
            }
            linear.add_term(&system.unknowns[atom], *factor);
        }
        linear
    }

    /// Adds what is known of an atom: its range, and how it relates to its operands.
    fn describe(&mut self, system: &mut System, atom: &Atom) {
        if !self.spend(1) {
            return;
        }
        let mut this = Index::default();
        this.add_term(atom, 1);
        let mut range = atom.range();
        if let Atom::Op(op, operands) = atom {
            let [a, b] = &**operands;
            if let (Some(a), Some(b)) = (self.bound(system, a), self.bound(system, b)) {
                range = op.range(a, b);
            }
            relations(*op, &this, a, b).iter().for_each(|fact| self.add(system, fact));
        }
        self.add(system, &(this.clone() - range.min));
        self.add(system, &(-this + range.max));
    }

    /// `None` if the system has no solution.
    fn bound(&mut self, system: &mut System, index: &Index) -> Option<Range> {
        let mut range = index.range();
        if !self.spend(system.inequalities.len() + 1) {
            return Some(range);
        }
        let linear = self.linearised(system, index);
        let mut system =
            System { inequalities: system.inequalities.clone(), unknowns: BTreeMap::new(), ..*system };
        system.add(&(Index::from(TARGET) - linear.clone()));
        system.add(&(linear - TARGET));
        while let Some(atom) = system.cheapest_unknown() {
            system = self.eliminate(system, &atom);
        }
        for (linear, constant) in &system.inequalities {
            if coefficient(linear, &TARGET) > 0 {
                range.min = range.min.max(-constant);
            } else {
                range.max = range.max.min(*constant);
            }
        }
        (!system.is_contradictory && range.min <= range.max).then_some(range)
    }

    /// What the system implies of its other unknowns.
    fn eliminate(&mut self, system: System, atom: &Atom) -> System {
        let mut rest = System { is_contradictory: system.is_contradictory, ..System::default() };
        let (mut lower, mut upper) = (Vec::new(), Vec::new());
        for (linear, constant) in system.inequalities {
            match coefficient(&linear, atom) {
                _ if !self.spend(linear.terms().len()) => {}
                0 => rest.add(&(linear + constant)),
                factor if factor > 0 => lower.push((linear + constant, factor)),
                factor => upper.push((linear + constant, -factor)),
            }
        }
        for (low, low_factor) in &lower {
            for (high, high_factor) in &upper {
                if self.spend(low.terms().len() + high.terms().len()) {
                    rest.add(&(low.clone() * *high_factor + high.clone() * *low_factor));
                }
            }
        }
        rest
    }

    fn spend(&mut self, steps: usize) -> bool {
        self.steps_spent = self.steps_spent.saturating_add(steps);
        !self.is_exhausted()
    }
}

/// Quantities that are never negative, given that `result` is `a op b`.
fn relations(op: BinaryOp, result: &Index, a: &Index, b: &Index) -> Vec<Index> {
    let [result, a, b] = [result, a, b].map(Index::clone);
    match (op, b.as_constant()) {
        (BinaryOp::Min, _) => vec![a - result.clone(), b - result],
        (BinaryOp::Max, _) => vec![result.clone() - a, result - b],
        (BinaryOp::Div, Some(divisor)) => {
            let remainder = a - result * divisor;
            vec![remainder.clone(), b - remainder - 1]
        }
        (BinaryOp::Mod, Some(divisor)) => {
            let zero = a.div_mod(divisor).0 * divisor + result - a;
            vec![zero.clone(), -zero]
        }
        (BinaryOp::Mod, None) if b.range().min > 0 => vec![b - result - 1],
        _ => Vec::new(),
    }
}

impl System {
    /// Records that `fact` is not negative.
    fn add(&mut self, fact: &Index) {
        if let Some(constant) = fact.as_constant() {
            self.is_contradictory |= constant < 0;
            return;
        }
        // The unknowns are whole, so dividing through may round the constant down.
        let (fact, _) = fact.split_multiples(fact.common_factor());
        // Combining two facts with small numbers cannot overflow.
        let mut numbers = fact.terms().iter().map(|(_, factor)| *factor).chain([fact.offset()]);
        if numbers.all(|n| n.unsigned_abs() < 1 << 31) && self.inequalities.len() < MOST_INEQUALITIES {
            let constant = fact.offset();
            let tightest = self.inequalities.entry(fact - constant).or_insert(constant);
            *tightest = constant.min(*tightest);
        }
    }

    /// The unknown whose elimination makes the fewest new inequalities.
    fn cheapest_unknown(&self) -> Option<Atom> {
        let mut sides: BTreeMap<&Atom, [usize; 2]> = BTreeMap::new();
        for (atom, factor) in self.inequalities.keys().flat_map(Index::terms) {
            sides.entry(atom).or_default()[usize::from(*factor > 0)] += 1;
        }
        sides.remove(&TARGET);
        sides.into_iter().min_by_key(|(_, [upper, lower])| upper * lower).map(|(atom, _)| atom.clone())
    }
}

/// Only its id matters: its bounds are among the inequalities.
const fn unknown(id: u32) -> Atom {
    Atom::Var(Var { id, extent: i64::MAX })
}

fn coefficient(index: &Index, atom: &Atom) -> i64 {
    index.terms().iter().find(|(other, _)| other == atom).map_or(0, |(_, factor)| *factor)
}

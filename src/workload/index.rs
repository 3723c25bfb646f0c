//! Exact integer expressions, kept in a canonical form that their constructors simplify.

use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use super::buckets::middle;
use super::{BinaryOp, DType, Length, Range, TensorId};

/// A variable that runs over `0..extent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var {
    pub id: u32,
    pub extent: i64,
}

/// `constant + Σ coefficient × atom`, with the atoms sorted and distinct and no coefficient zero.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Index {
    terms: Vec<(Atom, i64)>,
    constant: i64,
}

/// A part of an index that is not a sum.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    Var(Var),
    /// An operation that is not linear, other than `Pow` and `Fmod`. A divisor is positive, and a shift is by 0 to 31.
    Op(BinaryOp, Arc<[Index; 2]>),
    Gather(Arc<Gather>),
    Length(Length),
}

/// An element of an integer tensor.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gather {
    pub tensor: TensorId,
    pub dtype: DType,
    pub indices: Vec<Index>,
    /// The value where an index is out of range: the right side of `??`.
    pub fallback: Option<Index>,
}

impl BinaryOp {
    /// The operation on two indices. A divisor below one counts as one: it only arises where the result is discarded.
    pub fn of_indices(self, a: i64, b: i64) -> i64 {
        match self {
            BinaryOp::Mul => a.saturating_mul(b),
            BinaryOp::Div => a.div_euclid(b.max(1)),
            BinaryOp::Mod => a.rem_euclid(b.max(1)),
            BinaryOp::ShiftLeft => a.saturating_mul(1 << b.clamp(0, 32)),
            BinaryOp::ShiftRight => a >> b.clamp(0, 32),
            _ => self.of_integers(a, b),
        }
    }

    /// Bounds on [`Self::of_indices`], for the operations that an atom may have.
    pub fn range(self, a: Range, b: Range) -> Range {
        match self {
            BinaryOp::Mod => Range { min: 0, max: b.max.max(1) - 1 },
            BinaryOp::And if a.min >= 0 || b.min >= 0 => {
                let masks = [a, b].into_iter().filter(|mask| mask.min >= 0);
                Range { min: 0, max: masks.fold(i64::MAX, |max, mask| max.min(mask.max)) }
            }
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
                let Range { min, max } = a.with(b);
                let ones = u64::MAX.unbounded_shr(max.max(!min).leading_zeros()) as i64;
                Range { min: if min < 0 { !ones } else { 0 }, max: ones }
            }
            _ => {
                let corners = [(a.min, b.min), (a.min, b.max), (a.max, b.min), (a.max, b.max)];
                let [p, q, r, s] = corners.map(|(a, b)| self.of_indices(a, b));
                Range { min: p.min(q).min(r).min(s), max: p.max(q).max(r).max(s) }
            }
        }
    }
}

impl Atom {
    pub fn range(&self) -> Range {
        match self {
            Atom::Var(var) => Range { min: 0, max: var.extent - 1 },
            Atom::Op(op, operands) => op.range(operands[0].range(), operands[1].range()),
            Atom::Gather(gather) => match (gather.dtype.range(), &gather.fallback) {
                (own, Some(fallback)) if gather.dtype != DType::I32 => own.with(fallback.range()),
                (own, _) => own,
            },
            &Atom::Length(Length { min, max, .. }) => Range { min, max },
        }
    }

    pub fn for_each_var(&self, visit: &mut impl FnMut(Var)) {
        match self {
            Atom::Var(var) => visit(*var),
            Atom::Length(_) => {}
            Atom::Op(_, operands) => operands.iter().for_each(|index| index.for_each_var(visit)),
            Atom::Gather(gather) => {
                gather.indices.iter().chain(&gather.fallback).for_each(|index| index.for_each_var(visit))
            }
        }
    }

    /// Visits the gathers that this is computed from, but not those in their own indices.
    pub fn for_each_gather(&self, visit: &mut impl FnMut(&Gather)) {
        match self {
            Atom::Var(_) | Atom::Length(_) => {}
            Atom::Op(_, operands) => operands.iter().for_each(|index| index.for_each_gather(visit)),
            Atom::Gather(gather) => {
                visit(gather);
                gather.fallback.iter().for_each(|index| index.for_each_gather(visit));
            }
        }
    }

    pub fn has_gather(&self) -> bool {
        let mut found = false;
        self.for_each_gather(&mut |_| found = true);
        found
    }
}

impl Index {
    /// The linear part, without the constant.
    pub fn terms(&self) -> &[(Atom, i64)] {
        &self.terms
    }

    pub fn offset(&self) -> i64 {
        self.constant
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn range(&self) -> Range {
        let mut total = Range { min: self.constant, max: self.constant };
        for (atom, coefficient) in &self.terms {
            let Range { min, max } = atom.range();
            let (a, b) = (min.saturating_mul(*coefficient), max.saturating_mul(*coefficient));
            total.min = total.min.saturating_add(a.min(b));
            total.max = total.max.saturating_add(a.max(b));
        }
        total
    }

    pub fn for_each_var(&self, visit: &mut impl FnMut(Var)) {
        self.terms.iter().for_each(|(atom, _)| atom.for_each_var(visit));
    }

    pub fn for_each_gather(&self, visit: &mut impl FnMut(&Gather)) {
        self.terms().iter().for_each(|(atom, _)| atom.for_each_gather(visit));
    }

    pub fn has_gather(&self) -> bool {
        self.terms().iter().any(|(atom, _)| atom.has_gather())
    }

    /// How many of its terms are not a multiple of a variable or of a length.
    pub fn nonlinear_terms(&self) -> usize {
        self.terms.iter().filter(|(atom, _)| !matches!(atom, Atom::Var(_) | Atom::Length(_))).count()
    }

    pub fn uses(&self, wanted: impl Fn(Var) -> bool) -> bool {
        let mut found = false;
        self.for_each_var(&mut |var| found |= wanted(var));
        found
    }

    /// The value at a point, for estimating strides. A gather's value is not known, so it counts as an arbitrary large
    /// number that changes with its indices. A length is in the middle of its range.
    pub fn probe(&self, value: &impl Fn(Var) -> i64) -> i64 {
        self.terms.iter().fold(self.constant, |total, (atom, coefficient)| {
            let atom = match atom {
                Atom::Var(var) => value(*var),
                Atom::Length(length) => middle(length.min, length.max),
                Atom::Op(op, operands) => op.of_indices(operands[0].probe(value), operands[1].probe(value)),
                Atom::Gather(gather) => gather.indices.iter().map(|index| index.probe(value) % 61 * 67).sum(),
            };
            total.saturating_add(atom.saturating_mul(*coefficient))
        })
    }

    /// The terms that pass the test, and the others with the constant.
    pub fn partition(&self, test: impl Fn(&Atom, i64) -> bool) -> (Index, Index) {
        let (passed, failed) = self.terms.iter().cloned().partition(|(atom, k)| test(atom, *k));
        (Index { terms: passed, constant: 0 }, Index { terms: failed, constant: self.constant })
    }

    /// Replaces the variables for which `value` has an answer, and simplifies again.
    pub fn substitute(&self, value: &impl Fn(Var) -> Option<Index>) -> Index {
        let mut total = Index::from(self.constant);
        for (atom, coefficient) in &self.terms {
            let replaced = match atom {
                Atom::Var(var) => value(*var),
                Atom::Length(_) => None,
                Atom::Op(op, operands) => {
                    let [a, b] = &**operands;
                    Some(Index::binary(*op, a.substitute(value), b.substitute(value)))
                }
                Atom::Gather(gather) => Some(Index::from(Gather {
                    indices: gather.indices.iter().map(|index| index.substitute(value)).collect(),
                    fallback: gather.fallback.as_ref().map(|index| index.substitute(value)),
                    ..**gather
                })),
            };
            match replaced {
                Some(index) => total.add_scaled(&index, *coefficient),
                None => total.add_term(atom, *coefficient),
            }
        }
        total
    }

    pub fn binary(op: BinaryOp, a: Index, b: Index) -> Index {
        match (op, a.as_constant(), b.as_constant()) {
            (BinaryOp::Add, ..) => a + b,
            (BinaryOp::Sub, ..) => a - b,
            (_, Some(a), Some(b)) => op.of_indices(a, b).into(),
            (BinaryOp::Mul, Some(a), _) => b * a,
            (BinaryOp::Mul, _, Some(b)) => a * b,
            // Past a few terms, multiplying out again and again would take exponential time.
            (BinaryOp::Mul, ..) if (a.is_size() || b.is_size()) && a.terms.len() * b.terms.len() <= 16 => {
                a.expanded_product(&b)
            }
            (BinaryOp::Div, _, None) if b.is_size() => {
                a.exact_quotient(&b).unwrap_or_else(|| Index::opaque(op, a, b))
            }
            (BinaryOp::Div, _, Some(b)) => a.div_mod(b.max(1)).0,
            (BinaryOp::Mod, _, Some(b)) => a.div_mod(b.max(1)).1,
            (BinaryOp::ShiftLeft, _, Some(bits @ 0..31)) => a * (1 << bits),
            (BinaryOp::ShiftRight, _, Some(bits @ 0..31)) => a.div_mod(1 << bits).0,
            (BinaryOp::And, _, Some(mask @ 0..0x4000_0000)) if mask & (mask + 1) == 0 => {
                a.div_mod(mask + 1).1
            }
            (BinaryOp::Min | BinaryOp::Max, ..) => {
                let gap = (b.clone() - a.clone()).range();
                match (op == BinaryOp::Min, gap.min >= 0, gap.max <= 0) {
                    (true, true, _) | (false, _, true) => a,
                    (false, true, _) | (true, _, true) => b,
                    _ => Index::opaque(op, a, b),
                }
            }
            _ => Index::opaque(op, a, b),
        }
    }

    /// The floored quotient and remainder for a positive divisor. Whatever cannot carry into the
    /// quotient stays linear, so `(4q + 1) % 56` is `4(q % 14) + 1` and is still seen to be aligned.
    pub fn div_mod(&self, divisor: i64) -> (Index, Index) {
        let (whole, rest) = self.split_multiples(divisor);
        let Range { min, max } = rest.range();
        let carry = min.div_euclid(divisor);
        if carry == max.div_euclid(divisor) {
            return (whole + carry, rest - carry * divisor);
        }
        let common_factors = rest.terms.iter().map(|(_, coefficient)| gcd(*coefficient, divisor));
        let carry_free = common_factors
            .filter(|&factor| factor > 1)
            .map(|factor| (factor, rest.split_multiples(factor)))
            .filter(|(factor, (_, low))| low.range().is_within(*factor))
            .max_by_key(|(factor, _)| *factor);
        if let Some((factor, (high, low))) = carry_free {
            let (quotient, remainder) = high.div_mod(divisor / factor);
            return (whole + quotient, remainder * factor + low);
        }
        let quotient = Index::opaque(BinaryOp::Div, rest.clone(), divisor.into());
        (whole + quotient, Index::opaque(BinaryOp::Mod, rest, divisor.into()))
    }

    /// `(high, low)` with `self = high × factor + low`, and as much as is exact in `high`.
    pub fn split_multiples(&self, factor: i64) -> (Index, Index) {
        let (mut high, mut low) = self.partition(|_, coefficient| coefficient % factor == 0);
        high.terms.iter_mut().for_each(|(_, coefficient)| *coefficient /= factor);
        high.constant = self.constant.div_euclid(factor);
        low.constant = self.constant.rem_euclid(factor);
        (high, low)
    }

    /// Rewrites each `n(a / n) + a % n` as `a`, so that merged axes address memory linearly.
    pub fn recombined(self) -> Index {
        for (atom, coefficient) in &self.terms {
            let Atom::Op(BinaryOp::Mod, operands) = atom else { continue };
            let Some(divisor) = operands[1].as_constant() else { continue };
            let quotient = (Atom::Op(BinaryOp::Div, operands.clone()), coefficient * divisor);
            if self.terms.contains(&quotient) {
                let (_, mut rest) = self.partition(|other, _| other == atom || *other == quotient.0);
                rest.add_scaled(&operands[0], *coefficient);
                return rest.recombined();
            }
        }
        self
    }

    /// An index that is non-negative where this is, with one division fewer: that of a dividend with a wanted variable.
    pub fn undivided(&self, wanted: impl Fn(Var) -> bool) -> Option<Index> {
        self.terms.iter().find_map(|(atom, sign)| {
            let (Atom::Op(BinaryOp::Div, operands), -1 | 1) = (atom, sign) else { return None };
            let divisor = operands[1].as_constant().filter(|_| operands[0].uses(&wanted))?;
            let mut scaled =
                self.partition(|other, _| other == atom).1 * divisor + (divisor - 1) * i64::from(*sign < 0);
            scaled.add_scaled(&operands[0], *sign);
            let Range { min, max } = scaled.range();
            (max.saturating_sub(min) < 1 << 30 && !scaled.has_gather()).then_some(scaled)
        })
    }

    /// `(a, b, is_negated)` such that `self >= 0` is `a >= b`, or its negation. Terms stay on their own sides, since the
    /// difference of two gathered values may overflow. The common factor is divided out, so that neighbours share a comparison.
    pub fn sides(&self) -> (Index, Index, bool) {
        let (scaled, _) = self.split_multiples(self.common_factor().max(1));
        let (above, below) = (scaled.clone() - scaled.offset()).partition(|_, coefficient| coefficient > 0);
        let (below, offset) = (-below, scaled.offset());
        match (above.as_constant(), below.as_constant()) {
            (_, Some(_)) => (above, (-offset).into(), false),
            (None, None) if offset < 0 => (below + (-offset - 1), above, true),
            _ => (above + offset, below, false),
        }
    }

    /// The greatest common divisor of the coefficients; zero for a constant.
    pub fn common_factor(&self) -> i64 {
        self.terms.iter().fold(0, |factor, (_, coefficient)| gcd(factor, *coefficient))
    }

    pub fn add_scaled(&mut self, other: &Index, factor: i64) {
        self.constant = self.constant.saturating_add(other.constant.saturating_mul(factor));
        for (atom, coefficient) in &other.terms {
            self.add_term(atom, coefficient.saturating_mul(factor));
        }
    }

    pub fn add_term(&mut self, atom: &Atom, coefficient: i64) {
        match self.terms.binary_search_by(|(other, _)| other.cmp(atom)) {
            Ok(at) => {
                self.terms[at].1 = self.terms[at].1.saturating_add(coefficient);
                if self.terms[at].1 == 0 {
                    self.terms.remove(at);
                }
            }
            Err(at) if coefficient != 0 => self.terms.insert(at, (atom.clone(), coefficient)),
            Err(_) => {}
        }
    }

    pub(super) fn opaque(op: BinaryOp, a: Index, b: Index) -> Index {
        Atom::Op(op, Arc::new([a, b])).into()
    }
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.saturating_abs() } else { gcd(b, a % b) }
}

impl From<i64> for Index {
    fn from(constant: i64) -> Index {
        Index { terms: Vec::new(), constant }
    }
}

impl From<&Index> for Index {
    fn from(index: &Index) -> Index {
        index.clone()
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Index {
        match atom.range() {
            Range { min, max } if min == max => min.into(),
            _ => Index { terms: vec![(atom, 1)], constant: 0 },
        }
    }
}

impl From<Var> for Index {
    fn from(var: Var) -> Index {
        Atom::Var(var).into()
    }
}

impl From<Gather> for Index {
    fn from(gather: Gather) -> Index {
        Atom::Gather(Arc::new(gather)).into()
    }
}

impl<T: Into<Index>> Add<T> for Index {
    type Output = Index;

    fn add(mut self, other: T) -> Index {
        self.add_scaled(&other.into(), 1);
        self
    }
}

impl<T: Into<Index>> Sub<T> for Index {
    type Output = Index;

    fn sub(mut self, other: T) -> Index {
        self.add_scaled(&other.into(), -1);
        self
    }
}

impl Mul<i64> for Index {
    type Output = Index;

    fn mul(mut self, factor: i64) -> Index {
        if factor == 0 {
            return Index::default();
        }
        self.constant = self.constant.saturating_mul(factor);
        for (_, coefficient) in &mut self.terms {
            *coefficient = coefficient.saturating_mul(factor);
        }
        self
    }
}

impl Neg for Index {
    type Output = Index;

    fn neg(self) -> Index {
        self * -1
    }
}

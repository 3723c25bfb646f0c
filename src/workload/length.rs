//! Indices that depend on the lengths which a run gives to ranged sizes.

use std::collections::BTreeMap;

use super::{Atom, BinaryOp, Index, Size, Var};

/// The name of the buffer that holds them.
pub const LENGTHS: &str = "lengths of the ranged sizes";

/// The length of a ranged size in the run at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Length {
    /// Its position among the ranged sizes.
    pub number: usize,
    pub min: i64,
    pub max: i64,
}

/// The bounds of the variables whose bounds depend on lengths. [`Var::extent`] is the most that one can be.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bounds(pub BTreeMap<u32, Index>);

impl Length {
    /// The value of a size, given how many ranged ones come before it.
    pub fn of(size: Size, number: usize) -> Index {
        let [min, max] = size.ends();
        Atom::Length(Length { number, min, max }).into()
    }

    /// What a generated text calls the one at this position.
    pub fn name(number: usize) -> String {
        if number == 0 { "L".into() } else { format!("L{}", number + 1) }
    }
}

impl Bounds {
    /// A new variable that runs up to a bound.
    pub fn declare(&mut self, id: u32, bound: &Index) -> Var {
        self.0.extend(bound.has_length().then(|| (id, bound.clone())));
        Var { id, extent: bound.range().max }
    }

    pub fn of(&self, var: Var) -> Index {
        self.0.get(&var.id).cloned().unwrap_or(var.extent.into())
    }

    pub fn is_ranged(&self, var: Var) -> bool {
        self.0.contains_key(&var.id)
    }

    /// Whether an index is always in `0..extent`, as far as that shows without a search for a proof.
    pub fn keeps_within(&self, index: &Index, extent: &Index) -> bool {
        index.range().min >= 0 && (extent.clone() - self.greatest(index)).range().min > 0
    }

    /// What an index never exceeds, in terms of lengths alone.
    pub fn greatest(&self, index: &Index) -> Index {
        let of_atom = |atom: &Atom| match atom {
            Atom::Var(var) => self.of(*var) - 1,
            Atom::Op(op, operands) => match (op, &**operands) {
                (BinaryOp::Mul, [a, b]) if a.range().min >= 0 && b.range().min >= 0 => {
                    Index::binary(*op, self.greatest(a), self.greatest(b))
                }
                (BinaryOp::Div, [a, b]) if b.as_constant().is_some() => {
                    Index::binary(*op, self.greatest(a), b.clone())
                }
                (BinaryOp::Mod, [_, b]) if b.is_size() && b.range().min > 0 => b.clone() - 1,
                (BinaryOp::Min, [size, _] | [_, size]) if size.is_size() => size.clone(),
                _ => atom.range().max.into(),
            },
            Atom::Gather(_) | Atom::Length(_) => atom.range().max.into(),
        };
        index.terms().iter().fold(index.offset().into(), |total: Index, (atom, factor)| {
            let own = Index::from(atom.clone());
            total
                + if own.is_size() {
                    own
                } else if *factor > 0 {
                    of_atom(atom)
                } else {
                    atom.range().min.into()
                } * *factor
        })
    }
}

impl Index {
    pub fn has_length(&self) -> bool {
        self.terms().iter().any(|(atom, _)| match atom {
            Atom::Var(_) => false,
            Atom::Op(_, operands) => operands.iter().any(Index::has_length),
            Atom::Gather(gather) => gather.indices.iter().chain(&gather.fallback).any(Index::has_length),
            Atom::Length(_) => true,
        })
    }

    pub fn has_past(&self) -> bool {
        self.terms().iter().any(|(atom, _)| match atom {
            Atom::Op(_, operands) => operands.iter().any(Index::has_past),
            _ => matches!(atom, Atom::Length(Length { min: 0, .. })),
        })
    }

    /// The most that a size can be, where the past and the length after it are together within the context.
    pub fn most_in_context(&self) -> i64 {
        let beyond = match self.terms() {
            [(Atom::Length(Length { min: 0, .. }), past @ 1..), (Atom::Length(new), own @ 1..)] => {
                past.min(own) * (new.max - 1)
            }
            _ => 0,
        };
        self.range().max - beyond
    }

    /// Whether it depends on nothing but lengths, and so can be an extent.
    pub fn is_size(&self) -> bool {
        !self.uses(|_| true) && !self.has_gather()
    }

    pub fn is_one(&self) -> bool {
        self.as_constant() == Some(1)
    }

    /// Rounds up. The divisor is positive.
    pub fn ceil_div(&self, divisor: i64) -> Index {
        (self.clone() + (divisor - 1)).div_mod(divisor).0
    }

    /// Multiplies out, with each term's factors in order, so that equal polynomials are equal indices.
    pub fn expanded_product(&self, other: &Index) -> Index {
        let mut total = self.clone() * other.offset() + (other.clone() - other.offset()) * self.offset();
        for ((a, left), (b, right)) in
            self.terms().iter().flat_map(|a| other.terms().iter().map(move |b| (a, b)))
        {
            total.add_scaled(&monomial([factors(a), factors(b)].concat()), left.saturating_mul(*right));
        }
        total
    }

    /// The quotient by a size of one term, if each of its own terms is a multiple of that.
    pub fn exact_quotient(&self, divisor: &Index) -> Option<Index> {
        let (removed, scale) = match (divisor.terms(), divisor.offset()) {
            _ if self == divisor => return Some(1.into()),
            ([], constant @ 1..) => (Vec::new(), constant),
            ([(atom, scale)], 0) => (factors(atom), *scale),
            _ => return None,
        };
        let terms = self.terms().iter().map(|(atom, factor)| (factors(atom), *factor));
        let mut terms = terms.chain([(Vec::new(), self.offset())]).filter(|(_, factor)| *factor != 0);
        terms.try_fold(Index::default(), |total, (mut own, factor)| {
            for atom in &removed {
                own.remove(own.iter().position(|known| known == atom)?);
            }
            (factor % scale == 0).then(|| total + monomial(own) * (factor / scale))
        })
    }
}

/// The product of some extents.
pub fn product<'a>(extents: impl IntoIterator<Item = &'a Index>) -> Index {
    extents.into_iter().fold(1.into(), |product: Index, extent| product.expanded_product(extent))
}

fn factors(atom: &Atom) -> Vec<Atom> {
    let single = |index: &Index| match (index.terms(), index.offset()) {
        ([(atom, 1)], 0) => Some(factors(atom)),
        _ => None,
    };
    match atom {
        Atom::Op(BinaryOp::Mul, operands) => {
            single(&operands[0]).zip(single(&operands[1])).map(|(a, b)| [a, b].concat())
        }
        _ => None,
    }
    .unwrap_or_else(|| vec![atom.clone()])
}

fn monomial(mut factors: Vec<Atom>) -> Index {
    factors.sort();
    factors.into_iter().map(Index::from).reduce(|a, b| Index::opaque(BinaryOp::Mul, a, b)).unwrap_or(1.into())
}

//! An extent that depends on ranged sizes, in the form that exports and workers are given.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::ops::function_name;
use super::size::{Sizes, ranged};
use super::syntax::InfixOp;
use super::{Atom, BinaryOp, Index};

/// As JSON: `384`, `"T"` or `["div", "T", 2]`. `tensors.js` evaluates these too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Extent {
    Number(i64),
    Size(String),
    Op(BinaryOp, Box<Extent>, Box<Extent>),
}

impl Extent {
    pub fn of(size: &Index, sizes: &Sizes) -> Extent {
        let op = |op, a, b| Extent::Op(op, Box::new(a), Box::new(b));
        let term = |(atom, factor): &(Atom, i64)| {
            let atom = match atom {
                Atom::Length(length) => {
                    Extent::Size(ranged(sizes).nth(length.number).expect("it is ranged").0.clone())
                }
                Atom::Op(own, operands) => {
                    op(*own, Extent::of(&operands[0], sizes), Extent::of(&operands[1], sizes))
                }
                Atom::Var(_) | Atom::Gather(_) => unreachable!("an extent depends only on sizes"),
            };
            if *factor == 1 { atom } else { op(BinaryOp::Mul, Extent::Number(*factor), atom) }
        };
        let constant = (size.offset() != 0).then_some(Extent::Number(size.offset()));
        let terms = size.terms().iter().map(term).chain(constant);
        terms.reduce(|a, b| op(BinaryOp::Add, a, b)).unwrap_or(Extent::Number(0))
    }

    /// One for each dimension, or none if the shape is fixed.
    pub fn of_shape(extents: &[Index], sizes: &Sizes) -> Vec<Extent> {
        let is_ranged = extents.iter().any(Index::has_length);
        extents.iter().filter(|_| is_ranged).map(|extent| Extent::of(extent, sizes)).collect()
    }

    /// `None` if it names what is not among the sizes, or has an operation that no index has.
    pub fn index(&self, sizes: &Sizes) -> Option<Index> {
        Some(match self {
            Extent::Number(number) => (*number).into(),
            Extent::Size(name) => {
                let at = sizes.iter().position(|(known, _)| known == name)?;
                Some(sizes[at].1).filter(|size| size.is_past() || size.check(name).is_ok())?;
                super::Length::of(sizes[at].1, ranged(&sizes[..at]).count())
            }
            Extent::Op(BinaryOp::Pow | BinaryOp::Fmod, ..) => return None,
            Extent::Op(op, a, b) => Index::binary(*op, a.index(sizes)?, b.index(sizes)?),
        })
    }

    pub fn renamed(&self, rename: &impl Fn(&str) -> String) -> Extent {
        match self {
            Extent::Number(_) => self.clone(),
            Extent::Size(name) => Extent::Size(rename(name)),
            Extent::Op(op, a, b) => Extent::Op(*op, a.renamed(rename).into(), b.renamed(rename).into()),
        }
    }

    /// Whether this size is its first term, as the past is of a state's rows.
    pub fn begins_with(&self, size: &str) -> bool {
        match self {
            Extent::Op(BinaryOp::Add, first, _) => first.begins_with(size),
            _ => matches!(self, Extent::Size(name) if name == size),
        }
    }

    fn names(&self, size: &str) -> bool {
        match self {
            Extent::Number(_) => false,
            Extent::Size(name) => name == size,
            Extent::Op(_, a, b) => a.names(size) || b.names(size),
        }
    }

    /// The most that each extent can be at these sizes.
    pub fn shape(extents: &[Extent], sizes: &Sizes) -> Option<Vec<i64>> {
        extents.iter().map(|extent| Some(extent.index(sizes)?.range().max)).collect()
    }
}

/// The length of each ranged size, as far as it follows from the values that some extents are known to have.
/// Each comes with the name of its tensor.
pub fn infer_lengths(sizes: &Sizes, known: &[(&str, Extent, i64)]) -> Result<Vec<Option<i64>>, String> {
    let mut settled = sizes.to_vec();
    for _ in ranged(sizes) {
        for (tensor, extent, value) in known {
            let open = Vec::from_iter(
                (0..sizes.len()).filter(|&at| settled[at].1.is_ranged() && extent.names(&sizes[at].0)),
            );
            let [at] = open[..] else { continue };
            let mut trial = settled.clone();
            let mut value_at = |length: i64| {
                trial[at].1 = length.into();
                extent.index(&trial).map_or(0, |index| index.offset())
            };
            // An extent is taken to grow with its size. One that does not settles nothing.
            let length = (0..31)
                .rev()
                .fold(0, |below, bit| below + (i64::from(value_at(below + (1 << bit) - 1) < *value) << bit));
            if value_at(length) != *value || value_at(length + 1) == *value {
                continue;
            }
            let (name, size) = &sizes[at];
            if !size.contains(length) {
                return Err(format!(
                    "the shape of `{tensor}` makes `{name}` {length}, which is outside its range, {size}"
                ));
            }
            settled[at].1 = length.into();
        }
    }
    let lengths = sizes.iter().zip(settled).filter(|((_, size), _)| size.is_ranged());
    Ok(lengths.map(|(_, (_, size))| (!size.is_ranged()).then_some(size.ends()[0])).collect())
}

impl fmt::Display for Extent {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let operand = |extent: &Extent| match extent {
            Extent::Op(..) => format!("({extent})"),
            _ => extent.to_string(),
        };
        match self {
            Extent::Number(number) => write!(out, "{number}"),
            Extent::Size(name) => write!(out, "{name}"),
            Extent::Op(BinaryOp::Add, a, b) if matches!(**b, Extent::Number(..0)) => {
                write!(out, "{} - {}", operand(a), b.to_string().trim_start_matches('-'))
            }
            Extent::Op(op, a, b) => match InfixOp::Binary(*op).notation() {
                Some((symbol, _)) => write!(out, "{} {symbol} {}", operand(a), operand(b)),
                None => write!(out, "{}({a}, {b})", function_name(op)),
            },
        }
    }
}

/// As `[T, 384]`. `shape` stands in where there are no extents.
pub fn describe_shape(extents: &[Extent], shape: &[i64]) -> String {
    match extents {
        [] => format!("{shape:?}"),
        _ => format!("[{}]", Vec::from_iter(extents.iter().map(Extent::to_string)).join(", ")),
    }
}

//! Bounds inference: the part of a tensor that some reads touch as the inner variables run.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::bind::{Bindings, restated};
use super::level::Level;
use super::nest::Block;
use super::view::View;
use crate::schedule::ceil_div;
use crate::workload::{Atom, BinaryOp, DType, Index, Var, gcd};

/// A dense tile that holds every element read, and few others.
pub struct Region {
    /// The tile's own axes. The last is the one to vectorise: see [`Region::cover`].
    pub block: Block,
    /// The element of the tensor at each point of the block, given the outer variables.
    pub coordinates: Vec<Index>,
    /// For each read, its place in the tile.
    pub places: Vec<Vec<Index>>,
}

/// One axis of the tile.
struct Side {
    extent: i64,
    source: SideSource,
    /// For each read, its position along the side.
    places: Vec<Index>,
}

#[derive(Clone, Copy, PartialEq)]
enum SideSource {
    /// Evenly spaced coordinates of one dimension, however many variables overlap to reach them.
    Run { dimension: usize, step: i64 },
    /// A variable that is used in several dimensions, or not linearly.
    Var(Var),
}

/// Reads further apart than this get tiles of their own.
const NEAR: i64 = 16;

/// Whether two reads differ only by small constants, as those of a stencil do.
pub fn are_near(a: &[Index], b: &[Index]) -> bool {
    a.iter().zip(b).all(|(a, b)| a.terms() == b.terms() && a.offset().abs_diff(b.offset()) <= NEAR as u64)
}

impl Region {
    /// Covers reads that [`are_near`]. The tile's axes are in the order of the tensor's memory,
    /// except that one which runs along the reader's vectors comes last.
    pub fn cover(view: &View, reads: &[&[Index]], is_inner: impl Fn(Var) -> bool, reader: &Block) -> Region {
        let irregular = irregular_vars(reads[0], &is_inner);
        let alone = |&var: &Var| Side {
            extent: var.extent,
            source: SideSource::Var(var),
            places: vec![var.into(); reads.len()],
        };
        let mut sides: Vec<_> = irregular.iter().map(alone).collect();
        let is_regular =
            |atom: &Atom| matches!(atom, Atom::Var(var) if is_inner(*var) && !irregular.contains(var));
        let origins: Vec<_> =
            (0..reads[0].len()).map(|dimension| runs(reads, dimension, is_regular, &mut sides)).collect();

        let along_vector = |side: &Side| {
            let lane = reader.vector.map(|var| (Atom::Var(var), 1));
            lane.is_some_and(|lane| side.places[0].terms().contains(&lane)) && side.extent % reader.lanes == 0
        };
        sides.sort_by_cached_key(|side| (along_vector(side), Reverse(stride(view, reads[0], side.source))));

        let vars: Vec<_> =
            sides.iter().enumerate().map(|(at, side)| Level::Unrolled.var(at, side.extent)).collect();
        let renamed =
            |var| Some(vars[sides.iter().position(|side| side.source == SideSource::Var(var))?].into());
        let mut coordinates = origins;
        if !irregular.is_empty() {
            coordinates.iter_mut().for_each(|coordinate| *coordinate = coordinate.substitute(&renamed));
        }
        for (side, &var) in sides.iter().zip(&vars) {
            if let SideSource::Run { dimension, step } = side.source {
                coordinates[dimension].add_term(&Atom::Var(var), step);
            }
        }
        let vector = vars.last().copied().filter(|_| sides.last().is_some_and(along_vector));
        let places =
            (0..reads.len()).map(|read| sides.iter().map(|side| side.places[read].clone()).collect());
        let lanes = if vector.is_some() { reader.lanes } else { 0 };
        Region {
            block: Block { vars, vector, lanes, ..Block::default() },
            coordinates,
            places: places.collect(),
        }
    }

    /// A side for each inner variable of a read, in the order in which they change. Walking the loops
    /// then walks the tile from end to end. Elements that are read twice are there twice. Narrow integers are kept in words that run
    /// along a reduction, so that each lane of a vector loads one.
    pub fn by_use(read: &[Index], dtype: DType, is_inner: impl Fn(Var) -> bool, reader: &Block) -> Region {
        let mut used = BTreeSet::new();
        read.iter()
            .for_each(|index| index.for_each_var(&mut |var| used.extend(is_inner(var).then_some(var))));
        let mut used = Vec::from_iter(used);
        // A block ends with its reduction's variables, which are the slowest to change.
        let fills_word = |&var: &Var| {
            Level::of(var) == Level::Unrolled && var.extent == dtype.per_word() && Some(var) != reader.vector
        };
        let word =
            reader.word.or_else(|| used.iter().copied().rfind(fills_word)).filter(|_| dtype.is_narrow());
        used.sort_by_cached_key(|&var| match Level::of(var) {
            Level::Unrolled => (Some(var) == word, Some(var) == reader.vector, Some(Reverse(var))),
            _ => (false, false, None),
        });
        let mut block = Block::default();
        let (mut renamed, mut places) = (Bindings::new(), Vec::new());
        for var in used {
            let run = constant_run(read, var);
            let side = block.push(ceil_div(var.extent, run));
            places.extend(side.as_constant().is_none().then(|| Index::from(var).div_mod(run).0));
            renamed.push((var, side * run));
        }
        Region { block, coordinates: restated(read, &renamed), places: vec![places] }
    }
}

/// For how many of a variable's steps a read stays the same, as that of a block's scale does.
fn constant_run(read: &[Index], var: Var) -> i64 {
    let atoms = read
        .iter()
        .flat_map(Index::terms)
        .filter(|(atom, _)| Index::from(atom.clone()).uses(|used| used == var));
    let run = |(atom, _): &(Atom, i64)| match atom {
        Atom::Op(BinaryOp::Div, operands) if operands[0] == var.into() => {
            operands[1].as_constant().unwrap_or(1)
        }
        _ => 1,
    };
    atoms.map(run).fold(0, gcd).max(1)
}

fn irregular_vars(read: &[Index], is_inner: &impl Fn(Var) -> bool) -> Vec<Var> {
    let (mut linear, mut irregular) = (Vec::new(), Vec::new());
    for (atom, _) in read.iter().flat_map(Index::terms) {
        atom.for_each_var(&mut |var| {
            let regular = matches!(atom, Atom::Var(_)) && !linear.contains(&var);
            let list = if regular { &mut linear } else { &mut irregular };
            list.extend((is_inner(var) && !list.contains(&var)).then_some(var));
        });
    }
    irregular
}

/// Adds the sides that one dimension needs, and gives the coordinate at which they start.
fn runs(
    reads: &[&[Index]],
    dimension: usize,
    is_regular: impl Fn(&Atom) -> bool,
    sides: &mut Vec<Side>,
) -> Index {
    let (inner, mut origin) = reads[0][dimension].partition(|atom, _| is_regular(atom));
    let side = |step, extent, places| Side { extent, source: SideSource::Run { dimension, step }, places };
    let mut parts = Vec::new();
    for (atom, coefficient) in inner.terms() {
        let (var, last) = (Index::from(atom.clone()), atom.range().max);
        origin = origin + last * coefficient.min(&0);
        let place = if *coefficient > 0 { var } else { -var + last };
        parts.push((coefficient.abs(), last + 1, vec![place; reads.len()]));
    }
    let offsets = || reads.iter().map(|read| read[dimension].offset());
    let least = offsets().min().unwrap_or(0);
    origin = origin + (least - reads[0][dimension].offset());
    let step = offsets().fold(0, |step, offset| gcd(step, offset - least));
    if step > 0 {
        let extent = (offsets().max().unwrap_or(0) - least) / step + 1;
        parts.push((step, extent, offsets().map(|offset| ((offset - least) / step).into()).collect()));
    }

    parts.sort_by_cached_key(|(step, ..)| *step);
    let mut parts = parts.into_iter();
    let Some((mut step, mut extent, mut places)) = parts.next() else { return origin };
    for (next_step, next_extent, next_places) in parts {
        let ratio = next_step / step;
        if next_step % step == 0 && ratio <= extent {
            extent += ratio * (next_extent - 1);
            places.iter_mut().zip(&next_places).for_each(|(place, next)| place.add_scaled(next, ratio));
        } else {
            sides.push(side(step, extent, places));
            (step, extent, places) = (next_step, next_extent, next_places);
        }
    }
    sides.push(side(step, extent, places));
    origin
}

/// How far apart in memory the first two elements along a side are.
fn stride(view: &View, read: &[Index], source: SideSource) -> i64 {
    match source {
        SideSource::Run { dimension, step } => step.saturating_mul(view.pitch(dimension)),
        SideSource::Var(moved) => view.stride(read, moved),
    }
}
